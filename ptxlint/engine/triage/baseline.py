"""Pairs findings with a baseline's entries. An entry excuses one finding, and outlives a run that cannot see it."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ptxlint.core.settings import Settings
from ptxlint.engine.triage.baseline_file import Baseline, Entry, read_baseline
from ptxlint.engine.triage.coverage import Coverage
from ptxlint.engine.triage.identity import Identity


class Comparison(NamedTuple):
    known: set[int]
    """The indices of the findings that the baseline excuses."""
    stale: int
    updated: Baseline
    """Every current finding, and the old entries that this run could not judge."""


def starting_baseline(settings: Settings, project_root: str) -> Baseline | None:
    """The file that is about to be rewritten is read first, so that a damaged or newer one is refused."""
    target = settings.write_baseline
    if target is None:
        return read_baseline(settings.baseline, project_root) if settings.baseline else None
    for path in (target, settings.baseline):
        if path and os.path.isfile(path) and os.path.getsize(path):
            return read_baseline(path, project_root)
    return Baseline(project_root)


def compare(baseline: Baseline, current: Sequence[Entry], coverage: Coverage, settings: Settings) -> Comparison:
    def unseen_inputs(entry: Entry) -> tuple[str, ...]:
        if entry.identity.rule not in coverage.rules or (entry.library and not settings.include_libraries):
            return entry.inputs
        paths = {input: os.path.join(baseline.root, input) for input in entry.inputs}
        return tuple(input for input, path in paths.items() if not _is_settled(input, path, coverage))

    pairs, leftovers = _pair(baseline.entries, current)
    kept = [entry._replace(inputs=inputs) for entry in leftovers if (inputs := unseen_inputs(entry))]
    updated = list(current)
    for index, old in pairs.items():
        entry, unseen = current[index], unseen_inputs(old)
        severity = max(entry.severity, old.severity, key=lambda level: level.rank) if unseen else entry.severity
        updated[index] = entry._replace(inputs=tuple(sorted({*entry.inputs, *unseen})), severity=severity)
    known = {index for index, old in pairs.items() if current[index].severity.rank <= old.severity.rank}
    return Comparison(known, len(leftovers) - len(kept), Baseline(baseline.root, (*updated, *kept)))


def _is_settled(input: str, path: str, coverage: Coverage) -> bool:
    is_gone = not os.path.lexists(path) and not input.startswith(".../") and input != "-"
    return coverage.checked(path) or (is_gone and coverage.walked(path))


def _pair(entries: Sequence[Entry], current: Sequence[Entry]) -> tuple[dict[int, Entry], list[Entry]]:
    """The surest pairs are made first, so that of two identical lines it is the new one that is left over."""
    keys: list[Callable[[Entry], tuple[Identity | str, ...]]] = [
        lambda entry: (entry.identity.key(), entry.context, entry.severity),
        lambda entry: (entry.identity.key(), entry.context),
        lambda entry: (entry.identity.key(), entry.severity),
        lambda entry: (entry.identity.key(),),
    ]
    pairs: dict[int, Entry] = {}
    leftovers = list(entries)
    for key in keys:
        waiting = defaultdict(list)
        for entry in leftovers:
            waiting[key(entry)].append(entry)
        for index, entry in enumerate(current):
            if index not in pairs and (candidates := waiting.get(key(entry))):
                pairs[index] = candidates.pop()
        leftovers = [entry for candidates in waiting.values() for entry in candidates]
    return pairs, leftovers
