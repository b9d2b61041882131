"""Fixes for a person to read: the lines that one changes, a diff for `git apply`, and what the diff leaves alone."""

import difflib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.core.paths import project_root, relative_to, shown_path
from ptxlint.core.report import Cause, Fix
from ptxlint.core.sources import Sources
from ptxlint.report.paths import position
from ptxlint.report.style import printable


class ChangedLine(NamedTuple):
    frame: Frame
    text: str
    is_new: bool


def changed_lines(fix: Fix, sources: Sources) -> Iterator[ChangedLine]:
    """What a fix removes and adds, each line with its number in its own version of the file."""
    for path, edits in groupby(fix.edits, lambda edit: edit.path):
        old = sources.lines(path) or []
        new = list(old)
        for _, (first, start), (last, end), text in reversed(list(edits)) if old else ():
            written = new[first - 1][: start - 1] + text + new[last - 1][end - 1 :]
            new[first - 1 : last] = re.split(r"\r\n?|\n", written)
        for kind, *bounds in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            for lines, span in ((old, bounds[:2]), (new, bounds[2:])) if kind != "equal" else ():
                yield from (
                    ChangedLine(Frame(shown_path(path), it + 1), lines[it], lines is new) for it in range(*span)
                )


def unified_diff(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> bytes:
    """In the files' own bytes. Paths count from the project's root, as git's do."""
    lines: list[bytes] = []
    for path in sorted(after):
        name = os.fsencode(relative_to(path, project_root()) or path)
        # A tab ends a name that has a space in it.
        old_name, new_name = (side + name + b"\t" * (b" " in name) for side in (b"a/", b"b/"))
        old, new = (io.BytesIO(contents[path]).readlines() for contents in (before, after))
        lines += difflib.diff_bytes(difflib.unified_diff, old, new, old_name, new_name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def left_alone(causes: Iterable[Cause]) -> Iterator[str]:
    """Yields one line for each cause that a diff does not fix, with the reason."""
    for cause in sorted(causes, key=lambda cause: cause.frame):
        reason = f"the fix ({cause.offer.title}) needs --unsafe-fixes" if cause.offer else cause.why_unfixed
        yield printable(f"{position(cause.frame._replace(column=0))}: {cause.rule}: {reason}")
