"""Pairs findings with the baseline entries that excuse them.

The surest pairs are made first, so that of two identical lines it is the new one that is left over: the same line, then
for an old entry another place that the finding names or another rule for its fault, then the same code after a move,
reformatting or renaming, and last the same line under another rule for its fault.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ptxlint.core.finding import Finding, Frame
from ptxlint.core.sources import NEVER_INCLUDED_SUFFIXES, suffix
from ptxlint.engine.triage.baseline_file import Entry
from ptxlint.engine.triage.identity import Identifier, Identity
from ptxlint.engine.triage.relocate import FunctionCode
from ptxlint.source.outline import Function
from ptxlint.source.regions import Region

_SPLIT_ACCESS = "split-access"
_RULES_OF_ONE_FAULT = (
    ("uncoalesced-access", _SPLIT_ACCESS),
    ("divergent-branch", "divergent-loop", "missed-predication"),
)
"""Each of these rules yields to another that explains a fault better, and releases differ in which one does."""


class Current(NamedTuple):
    """A finding of this run."""

    finding: Finding
    entry: Entry
    """As it would be written."""
    kernel_path: str
    """The file that defines its kernel."""


class Pair(NamedTuple):
    entry: Entry
    is_same_context: bool = False


class Matcher:
    def __init__(self, entries: Sequence[Entry], identifier: Identifier, is_settled: Callable[[str], bool]) -> None:
        """`is_settled` says whether an entry's input was checked or is gone."""
        self._identifier, self._is_settled = identifier, is_settled
        self._entries = entries
        self._unused = dict(enumerate(entries))
        self._kernels: dict[Identity, set[str]] = defaultdict(set)
        for entry in entries:
            self._kernels[entry.identity.key()].update(entry.kernels or ())
        self._code: dict[tuple[Region, Function], FunctionCode] = {}
        self._pairs: dict[int, Pair] = {}

    def pair(
        self, current: Sequence[Current], was_looked_for: Callable[[Entry], bool]
    ) -> tuple[dict[int, Pair], list[Entry]]:
        """The entry of each finding that has one, by the finding's index, and the entries that are left over.

        `was_looked_for` says whether this run would have found an entry's own finding.
        """
        self._pair_same_lines(current, lambda one: [(one.entry.identity, one.entry.context)], self._unused)
        early = {number: entry for number, entry in self._unused.items() if entry.kernels is None}
        if early:
            self._pair_same_lines(current, self._other_places, early)
        self._share_lines(current)
        self._pair_changed_code(current)
        self._share_calls(current)
        self._share_elements(current)
        self._pair_within_kernels(current)
        stale = {number: entry for number, entry in self._unused.items() if was_looked_for(entry)}
        self._pair_same_lines(current, _under_other_rules, stale)
        return self._pairs, list(self._unused.values())

    def has_code(self, entry: Entry) -> bool:
        """Whether the entry's code still stands in its function. True also where there is no source to tell."""
        path, name, _, code = entry.identity
        if not name or not self._identifier.regions(self._absolute(path)):
            return True
        return any(self._function_code(*found).find(code) for found in self._functions_named(path, name))

    def _pair_same_lines(
        self,
        current: Sequence[Current],
        places: Callable[[Current], list[tuple[Identity, str]]],
        entries: dict[int, Entry],
    ) -> None:
        by_identity = defaultdict(list)
        for number, entry in entries.items():
            by_identity[entry.identity.key()].append(number)
        candidates = []
        for index, one in enumerate(current):
            for identity, context in () if index in self._pairs else places(one):
                for number in by_identity.get(identity.key(), ()):
                    entry = entries[number]
                    candidates.append((entry.context != context, entry.severity != one.entry.severity, index, number))
        for is_other_context, _, index, number in sorted(candidates):
            self._try(index, current[index], number, not is_other_context)

    def _other_places(self, one: Current) -> list[tuple[Identity, str]]:
        """Where an earlier release may have put the finding: in a header, at a call, at its cause, in another rule."""
        return [(self._identifier.identity(moved), self._identifier.context(moved)) for moved in _moved(one.finding)]

    def _share_lines(self, current: Sequence[Current]) -> None:
        """Early releases made one finding of all the faults that a rule found on a line."""
        early = {
            _line(current[index].finding): pair for index, pair in self._pairs.items() if pair.entry.kernels is None
        }
        for index, one in enumerate(current):
            if index not in self._pairs and (pair := early.get(_line(one.finding))):
                self._pairs[index] = pair

    def _share_elements(self, current: Sequence[Current]) -> None:
        """Early releases made one finding of an element whose fields are moved on several lines."""
        elements = {
            index: _element(one.finding) for index, one in enumerate(current) if one.finding.rule == _SPLIT_ACCESS
        }
        paired = ((key, self._pairs.get(index)) for index, key in elements.items())
        early = {key: pair for key, pair in paired if pair and pair.entry.kernels is None}
        for index, key in elements.items():
            if index not in self._pairs and key in early:
                self._pairs[index] = early[key]

    def _pair_within_kernels(self, current: Sequence[Current]) -> None:
        """A note that stands for a whole kernel is the same note, whichever of the kernel's lines it names."""
        for index, one in enumerate(current):
            if index not in self._pairs and one.finding.likelihood is not None:
                numbers = [number for number, entry in enumerate(self._entries) if _is_of_same_kernel(entry, one.entry)]
                if numbers:
                    number = next((number for number in numbers if number in self._unused), numbers[0])
                    self._unused.pop(number, None)
                    self._pairs[index] = Pair(self._entries[number])

    def _pair_changed_code(self, current: Sequence[Current]) -> None:
        waiting = defaultdict(list)
        for number, entry in self._unused.items():
            waiting[entry.identity.rule, entry.identity.function].append(number)
        spans: dict[tuple[int, Hashable], list[tuple[int, bool]]] = defaultdict(list)
        for index, one in enumerate(current) if waiting else ():
            for finding in () if index in self._pairs else (one.finding, *_moved(one.finding)):
                identity = self._identifier.identity(finding)
                for number in waiting.get((identity.rule, identity.function), ()):
                    entry = self._entries[number]
                    if (finding is one.finding or entry.kernels is None) and self._may_stand_in(entry, identity.path):
                        is_same_context = entry.context == self._identifier.context(finding)
                        for span in self._spans(entry, finding, identity):
                            spans[number, (finding.path, identity.function, span, finding.call_lines)].append(
                                (index, is_same_context)
                            )
        # A line that a formatter has split may give several findings, so an entry excuses one on each of its lines.
        for (number, _), found in sorted(spans.items(), key=lambda item: not any(same for _, same in item[1])):
            lines: set[int] = set()
            for index, is_same_context in found:
                line = current[index].finding.line
                if not lines:
                    if self._try(index, current[index], number, is_same_context):
                        lines.add(line)
                elif index not in self._pairs and (line not in lines or self._entries[number].kernels is None):
                    self._pairs[index] = Pair(self._entries[number])
                    lines.add(line)

    def _share_calls(self, current: Sequence[Current]) -> None:
        """Two calls on a line give one finding, and become two when a formatter breaks the line between them."""

        def key(one: Current) -> Hashable:
            innermost, *calls = _chain(one.finding)
            return one.entry.identity.rule, one.entry.kernels, innermost[:2], tuple(map(self._statement, calls))

        is_inlined = [bool(one.finding.inlined_at or one.finding.inlined_from) for one in current]
        waiting = [index for index in range(len(current)) if is_inlined[index] and index not in self._pairs]
        changed = (index for index, pair in self._pairs.items() if is_inlined[index] and not pair.is_same_context)
        shared = {key(current[index]): self._pairs[index] for index in changed} if waiting else {}
        for index in waiting if shared else ():
            if pair := shared.get(key(current[index])):
                self._pairs[index] = pair

    def _statement(self, frame: Frame) -> Hashable:
        region = self._identifier.region(frame)
        function = region and region.outline.function_at(frame.line)
        tokens = self._function_code(region, function).statement_at(*frame[1:3]) if region and function else None
        return (frame.path, function, tokens) if tokens else frame

    def _spans(self, entry: Entry, finding: Finding, identity: Identity) -> list[range]:
        """Each occurrence of the entry's code that holds the finding."""
        region = None if finding.in_ptx else self._identifier.region(finding.frame)
        function = region and region.outline.function_at(finding.line)
        is_same_line = entry.identity.key().code == identity.key().code
        if region and function:
            code = self._function_code(region, function)
            extent = code.extent(finding.line, finding.column)
            spans = [
                span for span in code.find(entry.identity.code) if span.start < extent.stop and extent.start < span.stop
            ]
            if spans:
                return spans
        return [range(-finding.line, 0)] if is_same_line else []

    def _may_stand_in(self, entry: Entry, path: str) -> bool:
        """An entry follows its function to another file only if the function has left the old one."""
        old, name = entry.identity[:2]
        if old == path:
            return True
        if self._identifier.regions(self._absolute(old)):
            return bool(name) and not any(self._functions_named(old, name))
        return not os.path.lexists(self._absolute(old)) and all(map(self._is_settled, entry.inputs))

    def _try(self, index: int, one: Current, number: int, is_same_context: bool) -> bool:
        entry = self._unused.get(number)
        if index in self._pairs or entry is None or not self._has_same_caller(entry, one, is_same_context):
            return False
        self._pairs[index] = Pair(self._unused.pop(number), is_same_context)
        return True

    def _has_same_caller(self, entry: Entry, one: Current, is_same_context: bool) -> bool:
        """A fault in a device function is a new one for each kernel and file that calls it."""
        finding = one.finding
        if entry.kernels is not None and not self._kernels[entry.identity.key()].issuperset(one.entry.kernels or ()):
            return False
        is_in_kernel = finding.in_ptx or (finding.path == one.kernel_path and not finding.inlined_from)
        if is_in_kernel or entry.library or not set(entry.inputs).isdisjoint(one.entry.inputs):
            return True
        is_shared_kernel = suffix(one.kernel_path) not in NEVER_INCLUDED_SUFFIXES and not _is_same_file(
            one.kernel_path, finding.input
        )
        if entry.kernels is None and not all(os.path.lexists(self._absolute(input)) for input in entry.inputs):
            return True  # An input was renamed, and an early entry has nothing else to tell its callers by.
        is_same_call = entry.kernels is not None or is_same_context
        return is_same_call and (is_shared_kernel or all(map(self._is_settled, entry.inputs)))

    def _functions_named(self, path: str, name: str) -> Iterator[tuple[Region, Function]]:
        for region in self._identifier.regions(self._absolute(path)):
            yield from ((region, function) for function in region.outline.functions if function.name == name)

    def _function_code(self, region: Region, function: Function) -> FunctionCode:
        if (region, function) not in self._code:
            self._code[region, function] = FunctionCode(region, function)
        return self._code[region, function]

    def _absolute(self, path: str) -> str:
        return os.path.join(self._identifier.root, path)


def _moved(finding: Finding) -> Iterator[Finding]:
    """The finding at each other place that it names, and under each other rule for its fault."""
    chain = _chain(finding)
    places = [chain[depth:] for depth in range(len(chain)) if depth != len(finding.inlined_from)]
    places += [(label.frame,) for label in finding.related]
    if finding.origin:
        places.append((finding.origin.frame, *finding.origin.inlined_at))
    for frame, *calls in () if finding.in_ptx else places:
        yield replace(finding, **frame._asdict(), inlined_at=tuple(calls))
    for rule in _rules_alike(finding.rule):
        for depth in range(len(chain)) if rule != finding.rule else ():
            yield replace(finding, rule=rule, **chain[depth]._asdict(), inlined_at=chain[depth + 1 :])


def _under_other_rules(one: Current) -> list[tuple[Identity, str]]:
    identity = one.entry.identity
    others = (rule for rule in _rules_alike(identity.rule) if rule != identity.rule)
    return [(identity._replace(rule=rule), one.entry.context) for rule in others]


def _is_of_same_kernel(old: Entry, new: Entry) -> bool:
    """An early entry names no kernels, but only the function that holds its line."""
    if old.identity.rule != new.identity.rule or set(old.inputs).isdisjoint(new.inputs):
        return False
    if old.kernels is None:
        return old.identity.function in (new.identity.function, *(new.kernels or ()))
    return not set(old.kernels).isdisjoint(new.kernels or ())


def _rules_alike(rule: str) -> tuple[str, ...]:
    return next((rules for rules in _RULES_OF_ONE_FAULT if rule in rules), (rule,))


def _element(finding: Finding) -> Hashable:
    """The line that stands for a split element. Each of its other lines has no cost, and points there."""
    first = finding.related[0].frame if finding.related and not finding.cost else finding.frame
    return first[:2], finding.call_lines


def _chain(finding: Finding) -> tuple[Frame, ...]:
    return (*finding.inlined_from, finding.frame, *finding.inlined_at)


def _line(finding: Finding) -> Hashable:
    return _rules_alike(finding.rule), finding.path, finding.line, finding.call_lines


def _is_same_file(first: str, second: str) -> bool:
    return os.path.abspath(first) == os.path.abspath(second)
