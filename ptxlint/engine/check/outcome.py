"""Checks one input, and keeps what the later steps need of its PTX, which is then let go."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from ptxlint.core.errors import describe_failure
from ptxlint.core.finding import Finding, Frame
from ptxlint.core.listing import Profile
from ptxlint.core.report import CheckedKernel, Notice, Report, Skipped, Unchecked, Uncompiled
from ptxlint.core.settings import Settings
from ptxlint.core.sources import SOURCE_SUFFIXES, Sources, suffix
from ptxlint.engine.check.merge import merge_findings
from ptxlint.engine.config.directives import MARKER, Directive, read_directives
from ptxlint.inputs.record import record_path
from ptxlint.inputs.unit import Dependency, Loaded, Problem, Reached, Remark, Skip, Unit
from ptxlint.ptx.body import file_directives
from ptxlint.source.outline import Outline


@dataclass
class Outcome:
    """All that one input gave, before suppressions, the baseline and severities. This is what the cache holds."""

    input: str
    findings: list[Finding] = field(default_factory=list)
    kernels: list[CheckedKernel] = field(default_factory=list)
    errors: list[Unchecked] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    reached: set[tuple[str, int]] = field(default_factory=set)
    """The functions, by file and line, that a loader found in the kernels."""
    notices: list[Notice] = field(default_factory=list)
    ptx_directives: list[Directive] = field(default_factory=list)
    compiled_lines: dict[str, set[int]] = field(default_factory=dict)
    """For each source file with a suppression comment, the lines that gave code."""
    dependencies: set[str] = field(default_factory=set)
    is_census_only: bool = False
    """The file was read for its kernels' names and never compiled."""
    error_frames: dict[str, Frame] = field(default_factory=dict)
    """By an error's message, the place in the source that caused it, where that is known."""
    uncompiled: dict[str, Uncompiled] = field(default_factory=dict)
    """By an error's message, the kernel whose own fault it is."""
    profiles: list[Profile] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return not self.errors and not any(notice.transient for notice in self.notices)

    def units(self, load: Callable[[], Iterable[Loaded]]) -> Iterator[Unit]:
        """Yields the modules that `load` gives, and records all else, a failure too."""
        self.dependencies.add(record_path())
        try:
            for item in load():
                match item:
                    case Problem(message, frame, uncompiled):
                        self.errors.append(Unchecked(self.input, message))
                        self.error_frames |= {message: frame} if frame else {}
                        self.uncompiled |= {message: uncompiled} if uncompiled else {}
                    case Skip(path, line, reason, is_part, kernel, brief):
                        path = os.path.abspath(path)
                        self.skipped.append(Skipped(self.input, path, line, reason, not is_part, 0, kernel, brief))
                    case Reached(path, line):
                        self.reached.add((os.path.realpath(path), line))
                    case Remark(message, transient):
                        self.notices.append(Notice(self.input, message, transient))
                    case Dependency(path):
                        self.dependencies.add(os.path.abspath(path))
                    case Unit():
                        self._survey(item)
                        yield item
        except Exception as error:
            self.errors.append(Unchecked(self.input, describe_failure(error)))

    def add(self, shares: list[Report]) -> None:
        """Takes the results for one module, in an order that does not tell how it was shared out."""
        self.findings += merge_findings(sorted((found for share in shares for found in share.findings), key=by_place))
        self.kernels += sorted((kernel for share in shares for kernel in share.kernels), key=_kernel_order)
        self.errors += sorted({error for share in shares for error in share.errors})
        self.skipped += sorted({skipped for share in shares for skipped in share.skipped})
        self.notices += sorted({notice for share in shares for notice in share.notices})
        self.profiles += [profile for share in shares for profile in share.profiles]

    def _survey(self, unit: Unit) -> None:
        if unit.ptxas:
            self.dependencies.add(unit.ptxas)
        if MARKER in unit.text:
            directives, faults = read_directives(Outline(unit.text, ".ptx"), is_ptx=True)
            self.ptx_directives += directives
            self.notices += [Notice(self.input, f"{unit.name}:{line}: {fault}") for line, fault in faults]
        for number, name in file_directives(unit.text).items():
            path = os.path.abspath(os.path.join(unit.folder, name))
            if suffix(path) in SOURCE_SUFFIXES and "\0" not in path:
                # Findings are worded from these files, which a PTX input does not otherwise depend on.
                self.dependencies.add(path)
                if any(MARKER in line for line in any_sources(path).lines(path) or ()):
                    lines = re.findall(rf"(?:\.loc|inlined_at)\s+{number}\s+(\d{{1,9}})", unit.text)
                    self.compiled_lines.setdefault(path, set()).update(map(int, lines))


def any_sources(path: str) -> Sources:
    """Reads a source file wherever it lies. For suppressions only, which quote nothing."""
    return Sources([os.path.dirname(os.path.realpath(path))])


def check_input(input: str, load: Callable[[], Iterable[Loaded]], settings: Settings) -> Outcome:
    outcome = Outcome(input)
    results = [check_share(unit, settings, (0, 1)) for unit in outcome.units(load)]
    for result in results:
        outcome.add([result])
    return outcome


def check_share(unit: Unit, settings: Settings, shard: tuple[int, int]) -> Report:
    # A run that the cache answers never needs the analysis.
    from ptxlint.engine.check.unit import check_unit

    try:
        return check_unit(unit, settings, shard)
    except Exception as error:
        return Report(errors=[Unchecked(unit.input, describe_failure(error))])


def by_place(finding: Finding) -> tuple[object, ...]:
    return (finding.frame, finding.rule, finding.input, finding.ptx_line, finding.kernels, finding.message)


def _kernel_order(kernel: CheckedKernel) -> tuple[object, ...]:
    return (kernel.frame or (), kernel.name)
