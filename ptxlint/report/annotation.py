"""What the three CI formats share: the prose of a finding or a cause, and the range of code that it covers."""

from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.core.finding import Evidence, Finding, Frame
from ptxlint.core.report import Cause, Report
from ptxlint.core.sources import Sources
from ptxlint.report.causes import as_finding, cost_line, fix_note, listed_sites
from ptxlint.report.evidence import caption, race_steps
from ptxlint.report.names import KernelNames
from ptxlint.report.paths import Repository
from ptxlint.report.style import Style, printable
from ptxlint.source.spans import span


class Region(NamedTuple):
    """Part of one line. Columns count characters from 1, and the end is past the last."""

    path: str
    line: int
    start_column: int
    end_column: int


class Annotator:
    def __init__(self, report: Report) -> None:
        self.repository = Repository()
        self._sources = Sources(report.roots)
        self._all_sites = report.all_sites
        self._names = KernelNames(report)

    def region(self, frame: Frame) -> Region:
        if frame.cell:
            # The file's line is JSON, whose columns are not the code's.
            notebook = self._sources.notebook(frame.path)
            return Region(
                self.repository.path(frame.path), notebook.file_line(frame.cell, frame.line) if notebook else 1, 1, 2
            )
        code = self._sources.line(frame.path, frame.line)
        column = max(frame.column, 1)
        start, end = span(code, frame.column, frame.path) if code else (column - 1, column)
        return Region(self.repository.path(frame.path), max(frame.line, 1), start + 1, end + 1)

    def position(self, frame: Frame) -> str:
        return frame._replace(path=self.repository.path(frame.path), column=0).position

    def cause_details(self, cause: Cause) -> list[str]:
        sites, more = listed_sites(cause, self._sources, all_sites=self._all_sites)
        cost = cost_line(cause)
        lines = [": ".join(cost)] if cost else []
        lines += ["  " + ": ".join(filter(None, [self.position(site.frame), site.code, site.brief])) for site in sites]
        details = self.details(as_finding(cause), [*lines, f"  and {more:,} more" if more else ""])
        if note := fix_note(cause):
            details.append(printable(": ".join(note)))
        return details

    def details(self, finding: Finding, of_cause: Sequence[str] = ()) -> list[str]:
        """The printable lines that follow the message."""
        kernels = self._names.phrase(finding)
        place = [f"in {kernels}"] if kernels else []
        if self.repository.anchor(finding) != finding.frame or finding.cell:
            place.append(f"at {self.position(finding.frame)}")
        lines = [": ".join(filter(None, [" ".join(place), finding.label]))]
        lines += [f"{self.position(label.frame)}: {label.text}" for label in finding.related]
        if finding.inlined_from:
            lines.append(f"inlined from {self.position(finding.inlined_from[0])}")
        if finding.inlined_at:
            lines.append(f"inlined at {', then '.join(self.position(frame) for frame in finding.inlined_at)}")
        lines += of_cause
        lines += [f"{evidence.kind}: {self._evidence(evidence)}" for evidence in finding.evidence]
        lines.append(f"confidence: {finding.confidence}")
        if finding.launch:
            lines.append(f"seen in: {finding.launch.text}")
        if finding.assumes:
            lines.append(f"assumes: {'; '.join(finding.assumes)}")
        if finding.help:
            lines.append(f"help: {finding.help}")
        return [printable(line) for line in lines if line]

    def _evidence(self, evidence: Evidence) -> str:
        if evidence.race:
            return evidence.text or "; ".join(race_steps(evidence.race, self.position))
        if evidence.kind == "lanes" and evidence.lanes:
            return f"{Style(unicode=False).lanes(evidence.lanes)} (# {evidence.sides[0]}) {evidence.text}".rstrip()
        return caption(evidence)
