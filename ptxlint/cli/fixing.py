"""The options of `ptxlint check` that make or show fixes."""

import sys
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from ptxlint.cli.terminal import print_error, print_output
from ptxlint.core.errors import UsageError
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.pipeline import Progress
from ptxlint.fix.apply import Session
from ptxlint.inputs.unit import STANDARD_INPUT
from ptxlint.report import summary
from ptxlint.report.diff import left_alone, unified_diff


class Fixing(NamedTuple):
    fix: bool
    diff: bool
    show_fixes: bool
    unsafe_fixes: bool

    def run(self, paths: Sequence[str], configuration: Configuration, progress: Progress | None) -> Session:
        if not (self.fix or self.diff or self.show_fixes):
            raise UsageError("--unsafe-fixes does nothing by itself; add --fix, --diff or --show-fixes")
        if (self.fix or self.diff) and configuration.for_folder().write_baseline:
            raise UsageError("--write-baseline cannot go with --fix or --diff; fix first, then write the baseline")
        if STANDARD_INPUT in paths:
            raise UsageError("PTX on standard input has no source to fix; name the source file")
        session = Session(paths, configuration, progress)
        if self.fix or self.diff:
            session.fix(unsafe=self.unsafe_fixes)
        if self.fix and not self.diff:
            session.write()
        if self.show_fixes and not self.diff:
            session.attach_fixes(unsafe=self.unsafe_fixes)
        session.explain_what_is_left()
        session.report.notices += session.notices()
        return session


def print_diff(session: Session, *, exit_zero: bool) -> NoReturn:
    """Standard output has the diff alone."""
    print_output(unified_diff(session.saved, session.contents))
    for _, lines in summary.folded(session.report.errors):
        print_error("\n".join(lines))
    for _, lines in summary.folded(session.notices()):
        print("notice:", *lines, file=sys.stderr)
    for line in left_alone(session.report.causes):
        print("left alone:", line, file=sys.stderr)
    made = f"Would make {summary.fixes_in_files(session.applied)}." if session.applied else "Nothing to fix."
    print(*filter(None, [made, summary.offered_fixes(session.report)]), file=sys.stderr)
    sys.exit(2 if session.report.exit_code == 2 else int(bool(session.contents) and not exit_zero))
