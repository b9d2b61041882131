"""What the three CI formats share: a finding's prose, and the range of code that it covers."""

from typing import NamedTuple

from ptxlint.core.finding import Finding, Frame
from ptxlint.core.report import Report
from ptxlint.core.sources import Sources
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
        self._names = KernelNames(report)

    def region(self, frame: Frame) -> Region:
        code = self._sources.line(frame.path, frame.line)
        column = max(frame.column, 1)
        start, end = span(code, frame.column, frame.path) if code else (column - 1, column)
        return Region(self.repository.path(frame.path), max(frame.line, 1), start + 1, end + 1)

    def position(self, frame: Frame) -> str:
        return f"{self.repository.path(frame.path)}:{frame.line}"

    def details(self, finding: Finding) -> list[str]:
        """The printable lines that follow the message."""
        kernels = self._names.phrase(finding)
        place = [f"in {kernels}"] if kernels else []
        if self.repository.anchor(finding) != finding.frame:
            place.append(f"at {self.position(finding.frame)}")
        lines = [": ".join(filter(None, [" ".join(place), finding.label]))]
        lines += [f"{self.position(label.frame)}: {label.text}" for label in finding.related]
        if finding.inlined_at:
            lines.append(f"inlined at {', then '.join(self.position(frame) for frame in finding.inlined_at)}")
        for evidence in finding.evidence:
            picture = Style(unicode=False).lanes(evidence.lanes) if evidence.kind == "lanes" else ""
            lines.append(f"{evidence.kind}: {' '.join(filter(None, [picture, evidence.text]))}")
        if finding.assumes:
            lines.append(f"assumes: {'; '.join(finding.assumes)}")
        if finding.help:
            lines.append(f"help: {finding.help}")
        return [printable(line) for line in lines if line]
