"""The `text` format: each finding with its code, its cause and its evidence."""

from collections.abc import Iterator

from ptxlint.core.finding import Evidence, Finding, Frame
from ptxlint.core.report import Report
from ptxlint.core.sources import Sources
from ptxlint.report.concise import closing_lines
from ptxlint.report.excerpts import PTX, Excerpts, Line
from ptxlint.report.names import KernelNames
from ptxlint.report.paths import position
from ptxlint.report.snippet import quote
from ptxlint.report.style import Style
from ptxlint.report.summary import input_name

_PTX_CONTEXT_LINES = 2
_LANE_TABLE_WIDTH = 80


def render(report: Report, style: Style) -> str:
    sources, names = Sources(report.roots), KernelNames(report)
    lines: list[str] = []
    for finding in report.findings:
        lines += _Diagnostic(finding, sources, style).lines(names.phrase(finding))
        lines.append("")
    lines += closing_lines(report, style, spaced=True)
    return "\n".join(lines) + "\n"


class _Diagnostic:
    def __init__(self, finding: Finding, sources: Sources, style: Style) -> None:
        self.finding, self.style = finding, style
        self.excerpts = Excerpts(finding, sources, source_context=0, ptx_context=_PTX_CONTEXT_LINES)
        self.files = self.excerpts.files
        self.ptx = [] if self.excerpts.has_source else [line for line in self.excerpts.ptx if line.text.strip()]
        numbers = [line.number for lines in (self.ptx, *self.files.values()) for line in lines]
        self.gutter = max(len(str(max(numbers, default=0))), 2)

    def lines(self, kernels: str) -> Iterator[str]:
        finding, style = self.finding, self.style
        title = f"{finding.severity}[{finding.rule}]"
        first, *rest = style.wrap(finding.message, len(title) + 2)
        yield f"{style.paint(title, finding.severity)}{style.paint(f': {first}', 'strong')}"
        yield from (" " * (len(title) + 2) + style.paint(text, "strong") for text in rest)
        yield self._pointer("-->", position(finding.frame) + (f" in {kernels}" if kernels else ""))
        if self.ptx:
            if not finding.in_ptx:
                yield self._pointer(
                    ":::", f"that source cannot be shown; this is the PTX of {input_name(finding.input)}"
                )
            yield from self._quote(self.ptx, PTX)
        for path, lines in self.files.items():
            if path != finding.path or self.ptx:
                yield self._pointer(":::", position(Frame(path, lines[0].number)))
            yield from self._quote(lines, path)
        yield from self._notes()

    def _pointer(self, arrow: str, text: str) -> str:
        return f"{' ' * self.gutter}{self.style.paint(arrow, 'gutter')} {self.style.plain(text)}"

    def _quote(self, lines: list[Line], path: str) -> Iterator[str]:
        yield self.style.paint(f"{' ' * self.gutter} |", "gutter")
        yield from quote(lines, path, self.gutter, self.style)

    def _notes(self) -> Iterator[str]:
        finding = self.finding
        if finding.label and not self.excerpts.has_source and not self.ptx:
            yield from self._note("note", finding.label)
        for label in self.excerpts.unquoted:
            yield from self._note("note", f"{position(label.frame)}: {label.text}")
        if finding.inlined_at:
            yield from self._note("inlined at", ", then ".join(position(frame) for frame in finding.inlined_at))
        for evidence in finding.evidence:
            yield from self._evidence(evidence)
        if finding.assumes:
            yield from self._note("assumes", "; ".join(finding.assumes))
        if finding.help:
            yield from self._note("help", finding.help)

    def _heading(self, kind: str) -> tuple[str, int]:
        """`= kind: `, and how wide it is."""
        heading = f"{' ' * self.gutter} {self.style.paint('=', 'gutter')} {self.style.paint(f'{kind}:', 'strong')} "
        return heading, self.gutter + len(kind) + 5

    def _note(self, kind: str, text: str) -> Iterator[str]:
        heading, indent = self._heading(kind)
        first, *rest = self.style.wrap(text, indent)
        yield heading + first
        yield from (" " * indent + line for line in rest)

    def _evidence(self, evidence: Evidence) -> Iterator[str]:
        style = self.style
        heading, indent = self._heading(evidence.kind)
        if evidence.kind == "lanes" and evidence.lanes:
            picture = heading + style.paint(style.lanes(evidence.lanes), self.finding.severity)
            caption = "; ".join(filter(None, [evidence.text, "_ is idle" if None in evidence.lanes else ""]))
            if not caption:
                yield picture
            elif style.width is None or indent + len(evidence.lanes) + len(caption) + 5 <= style.width:
                yield f"{picture}   ({style.plain(caption)})"
            else:
                yield picture
                yield from (" " * indent + line for line in style.wrap(f"({caption})", indent))
            return
        yield from self._note(evidence.kind, evidence.text)
        if evidence.kind in ("sectors", "banks"):
            room = min(style.width or _LANE_TABLE_WIDTH + indent, _LANE_TABLE_WIDTH + indent) - indent
            yield from (" " * indent + row for row in _lane_table(evidence, room, self.finding.severity, style))


def _lane_table(evidence: Evidence, room: int, role: str, style: Style) -> list[str]:
    """Active lanes above the sector or bank of each: as many as fit, and the last."""
    is_banks = evidence.kind == "banks"
    columns = [
        (str(lane), str(value % 32 if is_banks else value))
        for lane, value in enumerate(evidence.lanes)
        if value is not None
    ]
    if not columns:
        return []
    name = "bank" if is_banks else "sector"

    def rows(shown: list[tuple[str, str]]) -> list[str]:
        return [" ".join(cells[row].rjust(max(*map(len, cells), 2)) for cells in shown) for row in (0, 1)]

    lanes, values = rows(columns)
    for count in range(len(columns) - 2, 1, -1):
        if len(name) + 1 + len(lanes) <= room:
            break
        lanes, values = rows([*columns[:count], (style.ellipsis, style.ellipsis), columns[-1]])
    return [
        style.paint(f"{'lane':<{len(name)}} {lanes}", "faint"),
        f"{style.paint(name, 'faint')} {style.paint(values, role)}",
    ]
