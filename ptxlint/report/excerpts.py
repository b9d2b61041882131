"""The lines of source and of PTX that a finding quotes, and what is underlined in them."""

from typing import NamedTuple

from ptxlint.core.finding import Finding, Frame, Label
from ptxlint.core.sources import Sources
from ptxlint.source.spans import span

PTX = "module.ptx"
"""Stands for the path of any PTX, whose real name need not tell its language."""


class Mark(NamedTuple):
    start: int
    end: int
    text: str
    role: str
    """A severity for the offending code, or "cause"."""


class Line(NamedTuple):
    number: int
    text: str
    marks: list[Mark]


class Excerpts:
    def __init__(self, finding: Finding, sources: Sources, *, source_context: int, ptx_context: int) -> None:
        """A context is how many lines to show on each side of the offending one."""
        self._finding, self._sources = finding, sources
        self._ptx_text = dict(finding.ptx_excerpt)
        self._files: dict[Frame, dict[int, Line]] = {}
        self._ptx: dict[int, Line] = {}
        self.has_source = not finding.in_ptx and self._mark(finding.frame, finding.label, finding.severity)
        if self.has_source:
            for number in range(finding.line - source_context, finding.line + source_context + 1):
                if (text := sources.line_at(finding.frame._replace(line=number))) is not None:
                    self._files[finding.frame.file].setdefault(number, Line(number, text, []))
        ptx_line = finding.line if finding.in_ptx else finding.ptx_line
        if self._mark_ptx(ptx_line, "" if self.has_source else finding.label, finding.severity):
            for number, text in finding.ptx_excerpt:
                if abs(number - ptx_line) <= ptx_context:
                    self._ptx.setdefault(number, Line(number, text, []))
        self.unquoted: list[Label] = [
            label for label in finding.related if not self._mark(label.frame, label.text, "cause")
        ]
        """The causes whose lines cannot be shown."""

    @property
    def files(self) -> dict[Frame, list[Line]]:
        """By file or cell. The offending file is first."""
        return {file: sorted(lines.values()) for file, lines in self._files.items()}

    @property
    def ptx(self) -> list[Line]:
        return sorted(self._ptx.values())

    def _mark(self, frame: Frame, label: str, role: str) -> bool:
        if self._finding.in_ptx and frame.path == self._finding.path:
            return self._mark_ptx(frame.line, label, role)
        text = self._sources.line_at(frame)
        if not text or text.isspace():
            return False
        line = self._files.setdefault(frame.file, {}).setdefault(frame.line, Line(frame.line, text, []))
        line.marks.append(Mark(*span(text, frame.column, self._sources.language_at(frame)), label, role))
        return True

    def _mark_ptx(self, number: int, label: str, role: str) -> bool:
        text = self._ptx_text.get(number)
        if text is None and self._finding.in_ptx:
            text = self._sources.line(self._finding.path, number)
        if not text:
            return False
        self._ptx.setdefault(number, Line(number, text, [])).marks.append(Mark(*span(text, 0, PTX), label, role))
        return True
