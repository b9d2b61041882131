"""The `text` format: each finding with its code, its cause and its evidence."""

from collections.abc import Iterator

from ptxlint.core.finding import Evidence, Finding, Frame, Label
from ptxlint.core.report import Report
from ptxlint.core.sources import Sources
from ptxlint.report.concise import closing_lines
from ptxlint.report.names import KernelNames
from ptxlint.report.paths import position, shown_path
from ptxlint.report.snippet import Line, Mark, quote
from ptxlint.report.spans import span
from ptxlint.report.style import Style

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
        self.finding, self.sources, self.style = finding, sources, style
        self.quoted: dict[str, dict[int, Line]] = {}
        """By path and line number; the offending file comes first."""
        self.unquoted: list[Label] = []
        self.has_source = not finding.in_ptx and self._mark(finding.frame, finding.label, finding.severity)
        self.ptx = [] if self.has_source else self._ptx_lines()
        for label in finding.related:
            if not self._mark(label.frame, label.text, "gutter"):
                self.unquoted.append(label)
        numbers = [number for lines in self.quoted.values() for number in lines] + [line.number for line in self.ptx]
        self.gutter = max(len(str(max(numbers, default=0))), 2)

    def _mark(self, frame: Frame, text: str, role: str) -> bool:
        """Underline a place, if its line can be quoted."""
        finding = self.finding
        code, path = self.sources.line(frame.path, frame.line), frame.path
        if finding.in_ptx and path == finding.path:
            code = dict(finding.ptx_excerpt).get(frame.line, code)
        if code is None or not code.strip():
            return False
        line = self.quoted.setdefault(path, {}).setdefault(frame.line, Line(frame.line, code, []))
        line.marks.append(Mark(*span(code, frame.column, self._language_of(path)), text, role))
        return True

    def _language_of(self, path: str) -> str:
        return "module.ptx" if self.finding.in_ptx and path == self.finding.path else path

    def _ptx_lines(self) -> list[Line]:
        """The instructions round the offending one. Where they are the finding's own file, they join `quoted`."""
        finding = self.finding
        lines = [
            Line(number, code, [])
            for number, code in finding.ptx_excerpt
            if abs(number - finding.ptx_line) <= _PTX_CONTEXT_LINES and code.strip()
        ]
        if finding.in_ptx:
            if lines:
                self.quoted[finding.path] = {line.number: line for line in lines}
            self.has_source = self._mark(finding.frame, finding.label, finding.severity)
            return []
        for line in lines:
            if line.number == finding.ptx_line:
                line.marks.append(Mark(*span(line.text, 0, "module.ptx"), finding.label, finding.severity))
        return lines

    def lines(self, kernels: str) -> Iterator[str]:
        finding, style = self.finding, self.style
        title = f"{finding.severity}[{finding.rule}]"
        first, *rest = style.wrap(finding.message, len(title) + 2)
        yield f"{style.paint(title, finding.severity)}{style.paint(f': {first}', 'strong')}"
        yield from (" " * (len(title) + 2) + style.paint(text, "strong") for text in rest)
        yield self._pointer("-->", position(finding.frame) + (f" in {kernels}" if kernels else ""))
        if self.ptx:
            yield self._pointer(":::", f"that source cannot be shown; this is the PTX of {shown_path(finding.input)}")
            yield from self._quote(self.ptx, "module.ptx")
        for path, lines in self.quoted.items():
            ordered = sorted(lines.values())
            if path != finding.path or self.ptx:
                yield self._pointer(":::", position(Frame(path, ordered[0].number)))
            yield from self._quote(ordered, self._language_of(path))
        yield from self._notes()

    def _pointer(self, arrow: str, text: str) -> str:
        return f"{' ' * self.gutter}{self.style.paint(arrow, 'gutter')} {self.style.plain(text)}"

    def _quote(self, lines: list[Line], path: str) -> Iterator[str]:
        yield self.style.paint(f"{' ' * self.gutter} |", "gutter")
        yield from quote(lines, path, self.gutter, self.style)

    def _notes(self) -> Iterator[str]:
        finding = self.finding
        if finding.label and not self.has_source and not self.ptx:
            yield from self._note("note", finding.label)
        for label in self.unquoted:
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
