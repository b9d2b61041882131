"""Joins the causes that a reader would mend with one edit, or with the same edit made twice.

    copies      kernels of one file with the same fault and advice, in code that reads nearly alike
    instances   one line of a template, whose instances waste in different ways
    launches    one instruction under several launches, or several launches with the same fault

This is the last step before a report is shown. Suppressions, baselines, fixes and the editor work on each place by
itself, so mending one twin does not change how the other is known.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import pairwise

from ptxlint.core.finding import Frame
from ptxlint.core.report import Cause, Fix, Report
from ptxlint.core.sources import PYTHON_SUFFIXES, Sources, suffix
from ptxlint.engine.triage.causes import cause_rank, is_bug, with_causes
from ptxlint.engine.triage.kernels import template_names
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Family
from ptxlint.source.regions import region_at, regions

_LEAST_LIKENESS = 0.8
"""The share of its tokens, or of a function's pairs of tokens, that an edited copy has in common with the original."""
_QUOTED = r"`[^`]*`"


class _Code:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._regions = cache(lambda path: regions(path, sources))
        self._pairs_in_function = cache(self._count_pairs)

    def lines_are_alike(self, first: Frame, second: Frame) -> bool:
        one, other = self._tokens(first), self._tokens(second)
        return bool(one and other) and SequenceMatcher(None, one, other, autojunk=False).ratio() >= _LEAST_LIKENESS

    def functions_are_alike(self, first: Frame, second: Frame) -> bool:
        one, other = self._pairs_in_function(first), self._pairs_in_function(second)
        return bool(one and other) and 2 * (one & other).total() >= _LEAST_LIKENESS * (one.total() + other.total())

    def _count_pairs(self, frame: Frame) -> Counter[tuple[str, str]]:
        """A notebook's outline counts lines otherwise than its report, so its functions are not compared."""
        region = None if frame.cell else region_at(self._regions(frame.path), frame.line)
        function = region.outline.function_at(frame.line) if region else None
        lines = range(function.first, function.last + 1) if function else ()
        return Counter(pairwise(token for line in lines for token in self._tokens(frame._replace(line=line))))

    def _tokens(self, frame: Frame) -> list[str]:
        comment = "#" if suffix(self._sources.language_at(frame)) in PYTHON_SUFFIXES else "//"
        return re.findall(r"\w+|\S", (self._sources.line_at(frame) or "").partition(comment)[0])


def with_twins_joined(report: Report) -> Report:
    report = with_causes(report)
    causes = _grouped(report.causes, partial(_is_the_same_code, templates=template_names(report.kernels)))
    causes = _grouped(causes, partial(_is_a_copy, code=_Code(Sources(report.roots))))
    if len(causes) == len(report.causes):
        return report
    renamed = {id(site): replace(site, cause=cause.id) for cause in causes for site in cause.sites}
    causes = [replace(cause, sites=tuple(renamed[id(site)] for site in cause.sites)) for cause in causes]
    findings = [renamed[id(finding)] for finding in report.findings]
    return replace(report, findings=findings, causes=sorted(causes, key=cause_rank))


def _grouped(causes: Sequence[Cause], are_twins: Callable[[Cause, Cause], bool]) -> list[Cause]:
    """Joins each cause to the first earlier one that it is a twin of. A place in PTX has no code to compare."""
    joined: list[Cause] = []
    candidates: dict[Hashable, list[int]] = defaultdict(list)
    for cause in causes:
        earlier = [] if cause.sites[0].in_ptx or cause.rule not in all_rules() else candidates[cause.rule, cause.path]
        twin = next((index for index in earlier if are_twins(cause, joined[index])), None)
        if twin is None:
            earlier.append(len(joined))
            joined.append(cause)
        else:
            joined[twin] = _joined(joined[twin], cause)
    return joined


def _is_the_same_code(cause: Cause, other: Cause, templates: Mapping[str, str]) -> bool:
    """True for other launches and other instances."""
    if all_rules()[cause.rule].family is Family.LAUNCH:
        is_another_size = cause.kernels == other.kernels and _without_numbers(cause) == _without_numbers(other)
        return _wording(cause) == _wording(other) or (is_another_size and not is_bug(cause.rule))
    if is_bug(cause.rule):
        return False
    if _instructions(cause) <= _instructions(other) or _instructions(other) <= _instructions(cause):
        return True
    own, others = ({templates.get(kernel, kernel) for kernel in one.kernels} for one in (cause, other))
    return set(cause.kernels).isdisjoint(other.kernels) and own == others and _lines(cause) == _lines(other)


def _wording(cause: Cause) -> tuple[Hashable, frozenset[str]]:
    """Its message and advice without the code that they quote or the lines that they cite, and the message's names."""
    phrases = (re.sub(rf"{_QUOTED}|\blines? \d[\d, and]*", "", text) for text in (cause.message, cause.help))
    return tuple(phrases), frozenset(re.findall(_QUOTED, cause.message))


def _without_numbers(cause: Cause) -> str:
    return re.sub(r"\d[\d,]*", "", cause.message)


def _instructions(cause: Cause) -> set[Hashable]:
    return {(site.input, site.kernels, site.frame, site.ptx_line or id(site)) for site in cause.sites}


def _lines(cause: Cause) -> set[Frame]:
    return {site.frame._replace(column=0) for site in cause.sites}


def _is_a_copy(cause: Cause, other: Cause, code: _Code) -> bool:
    """Of the same names, alike lines and alike functions, a copy has at least two. Each bug has a witness to read."""
    if is_bug(cause.rule) or not set(cause.kernels).isdisjoint(other.kernels):
        return False
    (phrases, names), (other_phrases, other_names) = _wording(cause), _wording(other)
    if phrases != other_phrases:
        return False
    # The deciding line may be one that every kernel has, such as the thread's index, so a site must be alike too.
    worst = cause.sites[0].frame
    if code.lines_are_alike(cause.frame, other.frame) and any(
        code.lines_are_alike(worst, site.frame) for site in other.sites
    ):
        return names == other_names or code.functions_are_alike(cause.frame, other.frame)
    return bool(names) and names == other_names and code.functions_are_alike(cause.frame, other.frame)


def _joined(first: Cause, twin: Cause) -> Cause:
    """The first speaks for both. A twin is another kernel or another launch, so their costs do not add up."""
    lines = {frame._replace(column=0): frame for frame in (*twin.twins, twin.frame, *first.twins, first.frame)}
    return replace(
        first,
        sites=(*first.sites, *twin.sites),
        twins=tuple(sorted(frame for frame in lines.values() if frame != first.frame)),
        fix=_joined_fixes(first.fix, twin.fix) if first.fix and twin.fix else first.fix or twin.fix,
        offer=first.offer or twin.offer,
    )


def _joined_fixes(first: Fix, second: Fix) -> Fix:
    """Only the first, if the two change the same text in different ways."""
    edits = sorted({*first.edits, *second.edits})
    added = set(second.edits).difference(first.edits)
    if any(
        old.path == new.path and old.start <= new.end and new.start <= old.end for old in first.edits for new in added
    ):
        return first
    return Fix(first.title, tuple(edits), first.is_safe and second.is_safe, first.doubt or second.doubt)
