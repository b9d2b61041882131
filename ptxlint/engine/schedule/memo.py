"""Keeps outcomes in memory while fixes are tried, so that no state of a file is compiled twice."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from ptxlint.core.overlay import overlaid
from ptxlint.core.settings import Settings, checking_settings
from ptxlint.core.sources import C_SUFFIXES, PYTHON_SUFFIXES, suffix
from ptxlint.engine.check.outcome import Outcome
from ptxlint.inputs.load import load
from ptxlint.inputs.unit import Loaded, Unit

_MOST_KEPT_COMPILES = 16


class _Entry(NamedTuple):
    overlay: Mapping[str, bytes]
    outcome: Outcome


class Memo:
    """Outcomes kept in memory. They follow the overlay, but go stale if a file changes on disk."""

    def __init__(self) -> None:
        self.started_ns = time.time_ns()
        self._entries: dict[str, list[_Entry]] = defaultdict(list)
        self._compiles: dict[object, list[Loaded]] = {}

    def get(self, path: str, settings: Settings) -> Outcome | None:
        now = overlaid()
        for then, outcome in self._entries[_key(path, settings)]:
            changed = {file for file in {*now, *then} if now.get(file) != then.get(file)}
            # What a failed check read is not known.
            if not changed or (not outcome.errors and not _rests_on(outcome, changed)):
                return outcome
        return None

    def put(self, outcome: Outcome, settings: Settings) -> None:
        self._entries[_key(outcome.input, settings)].append(_Entry(overlaid(), outcome))

    def load(self, path: str, settings: Settings) -> Iterator[Loaded]:
        """Loads an input. The PTX of the latest few sources is kept, so that running a fix costs no compile."""
        if suffix(path) not in C_SUFFIXES | PYTHON_SUFFIXES:
            yield from load(path, settings)
            return
        key = _key(path, settings), frozenset(overlaid().items())
        if key in self._compiles:
            items = self._compiles.pop(key)
        else:
            items = [_finding_launches_once(item) for item in load(path, settings)]
        self._compiles[key] = items
        if len(self._compiles) > _MOST_KEPT_COMPILES:
            del self._compiles[next(iter(self._compiles))]
        yield from items


def _finding_launches_once(item: Loaded) -> Loaded:
    if isinstance(item, Unit) and item.find_launches:
        return item._replace(find_launches=cache(item.find_launches))
    return item


def _key(path: str, settings: Settings) -> str:
    return repr((path, checking_settings(settings)))


def _rests_on(outcome: Outcome, files: set[str]) -> bool:
    return not files.isdisjoint(map(os.path.realpath, [outcome.input, *outcome.dependencies]))
