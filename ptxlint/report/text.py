"""The `text` format: each cause with its code, its worst sites and its evidence, in the order to fix them."""

from collections.abc import Iterator

from ptxlint.core.finding import Evidence, Frame, Severity
from ptxlint.core.phrases import counted
from ptxlint.core.report import Cause, Fix, Report
from ptxlint.core.sources import Sources
from ptxlint.engine.triage.causes import is_bug
from ptxlint.report.causes import Site, as_finding, cost_line, fix_note, listed_sites, short_facts
from ptxlint.report.concise import closing_lines, one_line
from ptxlint.report.diff import changed_lines
from ptxlint.report.evidence import BANKS, caption, race_steps, words_a_lane, worst_phase
from ptxlint.report.excerpts import PTX, Excerpts, Line
from ptxlint.report.names import KernelNames
from ptxlint.report.paths import position
from ptxlint.report.possible import possible_cost_lines
from ptxlint.report.snippet import quote
from ptxlint.report.style import Style, display_width
from ptxlint.report.summary import input_name

_PTX_CONTEXT_LINES = 2
_LANE_TABLE_WIDTH = 80
_LONGEST_SITE_CODE = 48
_MOST_CAUSES_IN_SHORT_REPORT = 10
_CAUSES_IN_FULL = 5
_MOST_BUGS_IN_FULL = 20
_CAUSES_TO_FIX_FIRST = 3


def render(report: Report, style: Style) -> str:
    sources, names, causes = Sources(report.roots), KernelNames(report), report.causes
    is_long = len(causes) > _MOST_CAUSES_IN_SHORT_REPORT
    in_full = _count_in_full(causes) if is_long and not report.all_sites else len(causes)
    lines: list[str] = []
    for cause in causes[:in_full]:
        lines += [*_Diagnostic(cause, sources, style, report.all_sites).lines(names), ""]
    if rest := causes[in_full:]:
        lines.append(style.paint(f"{counted(len(rest), 'more cause')} (--all-sites shows each in full):", "strong"))
        lines += [*(_line(cause, style) for cause in rest), ""]
    if is_long:
        # A terminal leaves only the end of a long report in view.
        lines.append(style.paint("Fix these first:", "strong"))
        lines += [
            *(f"{rank}. {_line(cause, style)}" for rank, cause in enumerate(causes[:_CAUSES_TO_FIX_FIRST], 1)),
            "",
        ]
    lines += possible_cost_lines(report, style)
    lines += closing_lines(report, style, spaced=True)
    return "\n".join(lines) + "\n"


def cause_notes(cause: Cause, sources: Sources, style: Style) -> list[str]:
    """What follows a cause's code: its cost, sites, evidence and help."""
    return list(_Diagnostic(cause, sources, style, all_sites=False).notes())


def _count_in_full(causes: list[Cause]) -> int:
    bugs = sum(
        cause.severity is Severity.ERROR or (cause.severity is Severity.WARNING and is_bug(cause.rule))
        for cause in causes
    )
    return max(min(bugs, _MOST_BUGS_IN_FULL), _CAUSES_IN_FULL)


def _line(cause: Cause, style: Style) -> str:
    return one_line(cause, short_facts(cause), style)


class _Diagnostic:
    def __init__(self, cause: Cause, sources: Sources, style: Style, all_sites: bool) -> None:
        self.cause, self.finding, self.sources, self.style = cause, as_finding(cause), sources, style
        self.sites, self.more_sites = listed_sites(cause, sources, all_sites=all_sites)
        self.excerpts = Excerpts(self.finding, sources, source_context=0, ptx_context=_PTX_CONTEXT_LINES)
        self.files = self.excerpts.files
        self.ptx = [] if self.excerpts.has_source else [line for line in self.excerpts.ptx if line.text.strip()]
        numbers = [line.number for lines in (self.ptx, *self.files.values()) for line in lines]
        self.gutter = max(len(str(max(numbers, default=0))), 2)

    def lines(self, names: KernelNames) -> Iterator[str]:
        finding, style = self.finding, self.style
        title = f"{finding.severity}[{finding.rule}]"
        first, *rest = style.wrap(finding.message, len(title) + 2)
        yield f"{style.paint(title, finding.severity)}{style.paint(f': {first}', 'strong')}"
        yield from (" " * (len(title) + 2) + style.paint(text, "strong") for text in rest)
        kernels = names.phrase(finding)
        yield self._pointer("-->", position(finding.frame) + (f" in {kernels}" if kernels else ""))
        if self.ptx:
            if not finding.in_ptx:
                yield self._pointer(
                    ":::", f"that source cannot be shown; this is the PTX of {input_name(finding.input)}"
                )
            yield from self._quote(self.ptx, PTX)
        for file, lines in self.files.items():
            if file != finding.frame.file or self.ptx:
                yield self._pointer(":::", position(file._replace(line=lines[0].number)))
            yield from self._quote(lines, self.sources.language_at(file))
        yield from self.notes()

    def _pointer(self, arrow: str, text: str) -> str:
        return f"{' ' * self.gutter}{self.style.paint(arrow, 'gutter')} {self.style.plain(text)}"

    def _quote(self, lines: list[Line], path: str) -> Iterator[str]:
        yield self.style.paint(f"{' ' * self.gutter} |", "gutter")
        yield from quote(lines, path, self.gutter, self.style)

    def notes(self) -> Iterator[str]:
        finding = self.finding
        if finding.label and not self.excerpts.has_source and not self.ptx:
            yield from self._note("note", finding.label)
        for label in self.excerpts.unquoted:
            yield from self._note("note", f"{position(label.frame)}: {label.text}")
        if finding.inlined_from:
            yield from self._note("inlined from", position(finding.inlined_from[0]))
        if finding.inlined_at:
            yield from self._note("inlined at", ", then ".join(position(frame) for frame in finding.inlined_at))
        if cost := cost_line(self.cause):
            yield from self._note(*cost)
            yield from self._site_table()
        for evidence in finding.evidence:
            yield from self._evidence(evidence)
        yield from self._note("confidence", finding.confidence)
        if finding.launch:
            yield from self._note("seen in", finding.launch.text)
        if finding.assumes:
            yield from self._note("assumes", "; ".join(finding.assumes))
        if finding.help:
            yield from self._note("help", finding.help)
        if fix := self.cause.fix:
            yield from self._note("fix", fix.title + ("" if fix.is_safe else " (unsafe)"))
            yield from self._changed_lines(fix)
        elif note := fix_note(self.cause):
            yield from self._note(*note)

    def _changed_lines(self, fix: Fix) -> Iterator[str]:
        style, indent = self.style, " " * self._heading("fix")[1]
        rows = list(changed_lines(fix, self.sources))
        places = [style.plain(self._nearby(row.frame)) for row in rows]
        for row, place in zip(rows, places, strict=True):
            sign = style.paint("+", "good") if row.is_new else style.paint("-", "error")
            number = style.paint(place.rjust(max(map(len, places))), "gutter")
            yield f"{indent}{number} {sign} {style.code(style.plain(row.text.expandtabs(4)), row.frame.path)}"

    def _site_table(self) -> Iterator[str]:
        style, indent = self.style, " " * self._heading("cost")[1]
        places = [style.plain(self._nearby(site.frame)) for site in self.sites]
        codes = [self._site_code(site) for site in self.sites]
        place_width, code_width = (max(map(display_width, column), default=0) for column in (places, codes))
        for site, place, code in zip(self.sites, places, codes, strict=True):
            brief = site.brief + (f", called at {self._nearby(site.call, 'line ')}" if site.call else "")
            left = f"{indent}{style.paint(place.rjust(place_width), 'gutter')}  "
            quoted = style.code(code, self.sources.language_at(site.frame))
            if style.width is None or len(indent) + place_width + code_width + len(brief) + 4 <= style.width:
                gap = " " * (code_width - display_width(code) + 2) if code_width else ""
                yield f"{left}{quoted}{gap}{style.plain(brief)}"
            else:
                yield left + quoted
                margin = len(indent) + place_width + 4
                yield from (" " * margin + style.paint(text, "faint") for text in style.wrap(brief, margin))
        if self.more_sites:
            yield f"{indent}... and {self.more_sites:,} more (--all-sites)"

    def _site_code(self, site: Site) -> str:
        code, ellipsis = self.style.plain(site.code), self.style.ellipsis
        return code if len(code) <= _LONGEST_SITE_CODE else code[: _LONGEST_SITE_CODE - len(ellipsis)] + ellipsis

    def _nearby(self, frame: Frame, word: str = "") -> str:
        """A line's number alone where it is in the cause's file."""
        return f"{word}{frame.line}" if frame.file == self.finding.frame.file else position(frame._replace(column=0))

    def _heading(self, kind: str) -> tuple[str, int]:
        """`= kind: `, and how wide it is."""
        heading = f"{' ' * self.gutter} {self.style.paint('=', 'gutter')} {self.style.paint(f'{kind}:', 'strong')} "
        return heading, self.gutter + len(kind) + 5

    def _note(self, kind: str, *paragraphs: str) -> Iterator[str]:
        heading, indent = self._heading(kind)
        first, *rest = (line for text in paragraphs for line in self.style.wrap(text, indent))
        yield heading + first
        yield from (" " * indent + line for line in rest)

    def _evidence(self, evidence: Evidence) -> Iterator[str]:
        style = self.style
        heading, indent = self._heading(evidence.kind)
        if evidence.race:
            steps = race_steps(evidence.race, lambda frame: self._nearby(frame, "line "))
            yield from self._note(evidence.kind, *([evidence.text] if evidence.text else steps))
        elif evidence.kind == "lanes" and evidence.lanes:
            picture = heading + style.paint(style.lanes(evidence.lanes), self.finding.severity)
            legend = f"{style.lanes((1,))} {evidence.sides[0]}" + (", _ is idle" if None in evidence.lanes else "")
            text = "; ".join(filter(None, [legend, evidence.text]))
            if style.width is None or indent + len(evidence.lanes) + len(text) + 5 <= style.width:
                yield f"{picture}   ({style.plain(text)})"
            else:
                yield picture
                yield from (" " * indent + line for line in style.wrap(f"({text})", indent))
        else:
            yield from self._note(evidence.kind, caption(evidence))
            # Sectors that are a run-time stride apart have no numbers to give.
            if evidence.kind in ("sectors", "banks") and not evidence.stride:
                room = min(style.width or _LANE_TABLE_WIDTH + indent, _LANE_TABLE_WIDTH + indent) - indent
                yield from (" " * indent + row for row in _lane_table(evidence, room, self.finding.severity, style))


def _lane_table(evidence: Evidence, room: int, role: str, style: Style) -> list[str]:
    """Active lanes above the sector or the banks of each: as many as fit, and the last."""
    is_banks, last_word = evidence.kind == "banks", words_a_lane(evidence) - 1
    phase = worst_phase(evidence) if is_banks else range(len(evidence.lanes))

    def target(value: int) -> str:
        if not is_banks:
            return str(value)
        return f"{value % BANKS}-{(value + last_word) % BANKS}" if last_word else str(value % BANKS)

    columns = [
        (str(lane), target(value)) for lane, value in enumerate(evidence.lanes) if value is not None and lane in phase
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
