"""Keeps outcomes in memory while fixes are tried, so that no state of a file is compiled twice."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ptxlint.core.overlay import overlaid
from ptxlint.core.settings import Settings, checking_settings
from ptxlint.engine.check.outcome import Outcome


class _Entry(NamedTuple):
    overlay: Mapping[str, bytes]
    outcome: Outcome


class Memo:
    """Outcomes kept in memory. They follow the overlay, but go stale if a file changes on disk."""

    def __init__(self) -> None:
        self.started_ns = time.time_ns()
        self._entries: dict[str, list[_Entry]] = defaultdict(list)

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


def _key(path: str, settings: Settings) -> str:
    return repr((path, checking_settings(settings)))


def _rests_on(outcome: Outcome, files: set[str]) -> bool:
    return not files.isdisjoint(map(os.path.realpath, [outcome.input, *outcome.dependencies]))
