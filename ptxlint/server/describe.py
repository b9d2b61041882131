"""Words a report for an editor: one item a cause, one for all that failed, and a hint for each kernel and access."""

import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ptxlint.core.finding import Finding, Frame, Severity
from ptxlint.core.listing import Profile, Request
from ptxlint.core.report import Cause, Offer, Report
from ptxlint.core.sources import Sources, suffix
from ptxlint.engine.check.outcome import Outcome, any_sources
from ptxlint.engine.config.files import Configuration
from ptxlint.fix.offers import offer_for
from ptxlint.report.causes import as_finding, is_at_its_site, site_of
from ptxlint.report.names import KernelNames, short_name
from ptxlint.report.style import Style
from ptxlint.report.summary import folded_notices, unexplained_errors
from ptxlint.report.text import cause_notes
from ptxlint.rules.registry import all_rules
from ptxlint.server.documents import lines_of, whole_line
from ptxlint.server.results import NOT_CHECKED, SKIPPED, Hint, Item, Related, Result, Span
from ptxlint.source.spans import span

_HOVER_STYLE = Style(width=84)


def describe(report: Report, outcome: Outcome, configuration: Configuration) -> Result:
    describer = _Describer(report, outcome.input)
    failures = [(outcome.error_frames.get(error.message), error.message) for error in unexplained_errors(report)]
    skipped_severity = Severity.ERROR if report.strict else Severity.NOTE
    return Result(
        kernels=frozenset(kernel.display_name for kernel in report.kernels),
        causes=[_with_fix(describer.cause(cause), offer_for(cause, configuration)) for cause in report.causes],
        hints=list(describer.hints(outcome.profiles)),
        failure=describer.failure(failures) if failures else None,
        is_incomplete=bool(report.errors),
        skipped=[
            Item(describer.span(skip.frame), SKIPPED, skipped_severity, skip.reason, is_kernel=skip.is_kernel)
            for skip in report.skipped
        ],
        reached={(path, line - 1) for path, line in outcome.reached},
        notices=folded_notices(report),
    )


def failed(path: str, message: str) -> Result:
    """For a fault that has no line of its own."""
    return Result(failure=Item(whole_line(path, "", 0), NOT_CHECKED, Severity.ERROR, message))


class _Describer:
    def __init__(self, report: Report, input: str) -> None:
        self._input = input
        self._sources = Sources(report.roots)
        self._names = KernelNames(report)
        self._display_names = {kernel.name: kernel.display_name for kernel in report.kernels}
        self._texts: dict[str, str] = {}

    def span(self, frame: Frame) -> Span:
        """A place that no editor could open, such as a line of generated PTX, gives the input's first line."""
        return self._in_file(frame) or whole_line(self._input, self._text(self._input), 0)

    def cause(self, cause: Cause) -> Item:
        whole = as_finding(cause)
        labels = [
            *((self._place(site), site_of(site, self._sources).brief) for site in _other_sites(cause)),
            *whole.related,
            *((call, "called here") for site in cause.sites for call in site.inlined_at),
        ]
        related = (Related(place, text) for frame, text in labels if (place := self._in_file(frame)))
        return Item(
            self.span(self._place(whole)),
            cause.rule,
            cause.severity,
            cause.message,
            tuple(dict.fromkeys(related)),
            frozenset(self._display_names.get(name, name) for name in cause.kernels),
            self._hover(cause, whole),
            cause.id,
        )

    def failure(self, failures: Sequence[tuple[Frame | None, str]]) -> Item:
        """It stands in the input, even if the fault is in a header."""
        first, *others = (Related(self.span(frame or Frame(self._input, 1)), message) for frame, message in failures)
        message = first.message + (f" (and {len(others)} more)" if others else "")
        if first.span.path == os.path.realpath(self._input):
            return Item(first.span, NOT_CHECKED, Severity.ERROR, message, tuple(others))
        return Item(self._mention_of(first.span.path), NOT_CHECKED, Severity.ERROR, message, (first, *others))

    def hints(self, profiles: Sequence[Profile]) -> Iterator[Hint]:
        kernels: dict[Frame, list[Profile]] = defaultdict(list)
        accesses: dict[Frame, list[tuple[Request, str, str]]] = defaultdict(list)
        for profile in profiles:
            kernels[_line_of(profile.frame)].append(profile)
            for frame, request, remark in profile.accesses:
                accesses[_line_of(frame)].append((request, remark, profile.name))
        for frame, instances in kernels.items():
            if (place := self._in_file(frame)) and (label := _kernel_label(instances)):
                details = (text for instance in instances for text in _kernel_details(instance))
                yield Hint(place, label, tuple(details), frozenset(instance.name for instance in instances))
        for frame, made in accesses.items():
            if place := self._in_file(frame):
                requests, remarks, names = zip(*made, strict=True)
                yield Hint(place, _access_label(requests), tuple(dict.fromkeys(remarks)), frozenset(names))

    def _place(self, finding: Finding) -> Frame:
        """Whoever has PTX open reads the PTX, whatever source it was made from."""
        return Frame(self._input, finding.ptx_line) if suffix(self._input) == ".ptx" else finding.frame

    def _hover(self, cause: Cause, whole: Finding) -> str:
        kernels = self._names.phrase(whole)
        subject = ": ".join(filter(None, [kernels and f"in {kernels}", whole.label]))
        notes = textwrap.dedent("\n".join(cause_notes(cause, self._sources, _HOVER_STYLE)))
        parts = [f"**{cause.rule}**", fenced([*_HOVER_STYLE.wrap(subject, 0), notes])]
        if rule := all_rules().get(cause.rule):
            parts += [rule.summary, re.sub(r"(?m)^## ", "#### ", rule.manual.strip())]
        return "\n\n".join(parts)

    def _mention_of(self, path: str) -> Span:
        """The line of the input that includes or imports a file, or else its first."""
        name, text = os.path.splitext(os.path.basename(path))[0], self._text(self._input)
        mention = re.compile(rf"\s*(#\s*include|import|from)\b.*\b{re.escape(name)}\b")
        line = next((number for number, code in enumerate(lines_of(text)) if mention.match(code)), 0)
        return whole_line(self._input, text, line)

    def _in_file(self, frame: Frame) -> Span | None:
        text = "" if frame.cell or "\0" in frame.path else self._text(frame.path)
        if not text:
            return None
        place = whole_line(frame.path, text, frame.line - 1)
        code = lines_of(text)[place.line]
        start, end = span(code, frame.column, frame.path)
        return place._replace(start=start, end=min(end, len(code)))

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = "\n".join(any_sources(path).lines(path) or ())
        return self._texts[path]


def fenced(lines: Iterable[str]) -> str:
    """Markdown in which the user's own text stays text."""
    text = "\n".join(filter(None, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _with_fix(item: Item, offer: Offer | None) -> Item:
    if offer is None:
        return item
    return item._replace(fix_title=offer.title[:1].upper() + offer.title[1:], is_fix_safe=offer.is_safe)


def _other_sites(cause: Cause) -> Sequence[Finding]:
    return () if is_at_its_site(cause) else cause.sites


def _line_of(frame: Frame) -> Frame:
    return frame._replace(column=0)


def _kernel_label(instances: Sequence[Profile]) -> str:
    registers = _extent([instance.registers for instance in instances if instance.registers is not None])
    occupancy = _extent([round(100 * instance.occupancy) for instance in instances if instance.occupancy is not None])
    return ", ".join(filter(None, [registers and f"{registers} registers", occupancy and f"{occupancy}% occupancy"]))


def _kernel_details(profile: Profile) -> list[str]:
    return [f"{short_name(profile.name)}, block {profile.block}", *(f"  {remark}" for remark in profile.remarks)]


def _extent(numbers: Sequence[int]) -> str:
    """One number, or a range for a template's instances."""
    return " to ".join(map(str, sorted({min(numbers), max(numbers)}))) if numbers else ""


def _access_label(requests: Sequence[Request]) -> str:
    """The line's worst access to each space."""
    spaces = ([request for request in requests if request.space == space] for space in ("global", "shared"))
    return ", ".join(_request_label(max(in_space, key=_excess)) for in_space in spaces if in_space)


def _excess(request: Request) -> tuple[float, float]:
    return request.taken / max(request.ideal, 1), request.taken


def _request_label(request: Request) -> str:
    ways = float(f"{_excess(request)[0]:.2g}")
    if request.space == "shared":
        return "banks depend on data" if request.is_gather else f"{ways:g}-way conflict" if ways > 1 else "no conflict"
    if request.is_gather:
        return "sectors depend on data"
    sectors = f"{request.taken:g} {'sector' if request.taken == 1 else 'sectors'}"
    return f"{sectors} (ideal {request.ideal:g})" if ways > 1 else sectors
