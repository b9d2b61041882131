"""Applies suppression comments to findings, and tells which comments suppress nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ptxlint.core.finding import Confidence, Finding, Frame, Impact
from ptxlint.core.paths import shown_path
from ptxlint.core.report import Notice
from ptxlint.core.sources import NEVER_INCLUDED_SUFFIXES, Sources, suffix
from ptxlint.engine.check.outcome import Outcome, any_sources
from ptxlint.engine.config.directives import MARKER, Directive, read_directives
from ptxlint.engine.config.names import UNUSED_SUPPRESSION, expand
from ptxlint.engine.triage.coverage import Coverage
from ptxlint.rules.severity import severity_for
from ptxlint.source.regions import Region, region_at, regions


@dataclass
class _File:
    path: str
    input: str
    """The first input that led here."""
    directives: list[Directive]
    regions: list[Region] = field(default_factory=list)
    """Empty for the PTX itself."""
    used: set[Directive] = field(default_factory=set)
    compiled_lines: set[int] = field(default_factory=set)
    kernel_lines: set[int] = field(default_factory=set)


class Suppressions:
    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.notices: list[Notice] = []
        self._sources: dict[str, _File] = {}
        self._ptx = {outcome.input: _File(outcome.input, outcome.input, outcome.ptx_directives) for outcome in outcomes}
        self._kernel_frames: dict[tuple[str, str], Frame] = {}
        for outcome in outcomes:
            for path, lines in outcome.compiled_lines.items():
                self._source(path, outcome.input).compiled_lines |= lines
            for kernel in outcome.kernels:
                if kernel.frame and not kernel.library:
                    self._kernel_frames[outcome.input, kernel.name] = kernel.frame
                    self._source(kernel.frame.path, outcome.input).kernel_lines.add(kernel.frame.line)

    def apply(self, finding: Finding, input: str, cause_rule: str) -> Finding | None:
        """The finding for the kernels in which it is not suppressed; None if there are none.

        `cause_rule` is the rule that its cause is reported under. Naming that on the cause's line covers every site.
        """
        ptx = self._ptx[input]
        frames = () if finding.in_ptx else (*finding.inlined_from, finding.frame, *finding.inlined_at)
        # Every comment that applies counts as used, so no search here stops at the first.
        everywhere = [self._use(self._source(frame.path, input), finding.rule, frame.line) for frame in frames]
        if origin := finding.origin:
            for frame in (origin.frame, *origin.inlined_at):
                file = ptx if finding.in_ptx else self._source(frame.path, input)
                everywhere += [self._use(file, rule, frame.line, ("line",)) for rule in (finding.rule, cause_rule)]
        everywhere.append(self._use(ptx, finding.rule, finding.ptx_line, ("line", "file")))
        kernels = tuple(name for name in finding.kernels if not self._in_kernel(finding, input, name))
        if any(everywhere) or (finding.kernels and not kernels):
            return None
        return replace(finding, kernels=kernels)

    def unused(self, coverage: Coverage) -> Iterator[Finding]:
        for file in [*self._ptx.values(), *self._sources.values()]:
            excused = [other for other in file.directives if other.name == UNUSED_SUPPRESSION]
            for directive in file.directives:
                if (
                    directive not in file.used
                    and expand([directive.name]) <= coverage.rules(file.input)
                    and not any(other.first <= directive.first <= other.last for other in excused)
                    and _was_checked(directive, file, coverage)
                ):
                    yield _unused_note(directive, file)

    def _in_kernel(self, finding: Finding, input: str, kernel: str) -> bool:
        """Numba keeps no call sites, so the kernel's own position stands in for the outermost frame."""
        ptx = self._ptx[input]
        named = [one for one in ptx.directives if one.function == kernel and finding.rule in expand([one.name])]
        ptx.used.update(named)
        frame = self._kernel_frames.get((input, kernel))
        in_source = frame and self._use(self._source(frame.path, input), finding.rule, frame.line, ("kernel", "file"))
        return bool(named or in_source)

    @staticmethod
    def _use(file: _File, rule: str, line: int, scopes: tuple[str, ...] = ("line", "kernel", "file")) -> bool:
        applying = [
            directive
            for directive in file.directives
            if directive.first <= line <= directive.last
            and directive.scope in scopes
            and rule in expand([directive.name])
        ]
        file.used.update(applying)
        return bool(applying)

    def _source(self, path: str, input: str) -> _File:
        real = real_path(path)
        if real not in self._sources:
            file = self._sources[real] = _File(path, input, [])
            sources = any_sources(real)
            if suffix(path) != ".ptx" and any(MARKER in line for line in sources.lines(real) or ()):
                file.regions = regions(real, sources)
            for region in file.regions:
                directives, faults = read_directives(region.outline, is_ptx=False)
                file.directives += directives
                self.notices += [Notice(input, f"{_position(path, line, sources)}: {fault}") for line, fault in faults]
        return self._sources[real]


def _position(path: str, line: int, sources: Sources) -> str:
    notebook = sources.notebook(real_path(path))
    cell, line = notebook.in_cell(line) if notebook else (0, line)
    return Frame(shown_path(path), line, 0, cell).position


def real_path(path: str) -> str:
    return os.path.realpath(path.replace("\0", ""))


def _was_checked(directive: Directive, file: _File, coverage: Coverage) -> bool:
    """Whether all the code that the directive could apply to was compiled and checked, in every use of it."""
    region = region_at(file.regions, directive.line)
    if region is None:
        return coverage.checked(file.input)
    function = None if directive.scope == "file" else region.outline.function_at(directive.first)
    first, last = (function.first, function.last) if function else (0, max(file.compiled_lines, default=0))
    if not any(first <= line <= last for line in file.compiled_lines):
        return False
    if directive.scope == "line" and directive.first not in file.compiled_lines:
        body = "\n".join(region.outline.code(line) for line in range(first, last + 1))
        if re.search(r"^# ?if|\bif constexpr\b", body, re.MULTILINE):
            return False
    if suffix(file.path) in NEVER_INCLUDED_SUFFIXES:
        return coverage.checked(file.input)
    is_kernel = any(first <= line <= last for line in file.kernel_lines)
    return (is_kernel and coverage.checked(file.path)) or coverage.checked_around(file.path)


def _unused_note(directive: Directive, file: _File) -> Finding:
    where = {"line": "on this line", "kernel": "in this kernel", "file": "in this file"}[directive.scope]
    return Finding(
        rule=UNUSED_SUPPRESSION,
        severity=severity_for(Confidence.PROVEN, Impact.LOW),
        confidence=Confidence.PROVEN,
        impact=Impact.LOW,
        message=f"there is no {directive.name} finding to suppress {where}",
        help=f"remove `{directive.name}` from the comment, or move the comment to the line that the finding is on",
        input=file.input,
        kernels=(),
        path=file.path,
        line=directive.line,
        column=directive.column,
        ptx_line=0 if file.regions else directive.line,
        opcode=directive.name,
        in_ptx=not file.regions,
    )
