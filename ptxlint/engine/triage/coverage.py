"""What a run looked at in full. Only there does the lack of a finding mean that the fault is gone."""

import os
from collections.abc import Iterable, Sequence

from ptxlint.core.paths import relative_to
from ptxlint.core.report import Shortfall
from ptxlint.core.settings import Settings
from ptxlint.engine.check.outcome import Outcome
from ptxlint.engine.triage.causes import is_bug
from ptxlint.rules.registry import selected_rules

_NEED_PTXAS = frozenset({"register-spill"})


class Coverage:
    def __init__(self, outcomes: Sequence[Outcome], folders: Iterable[str], settings: Settings) -> None:
        """`folders` are those that were walked."""
        self._folders = tuple(folders)
        self._is_filtered = settings.kernel is not None
        self._all_complete = all(outcome.is_complete for outcome in outcomes)
        compiled = (outcome for outcome in outcomes if outcome.is_complete and not outcome.is_census_only)
        self._complete = {os.path.realpath(outcome.input) for outcome in compiled}
        self._selected = {rule.name for rule in selected_rules(settings.select, settings.ignore)}
        self._everywhere = {Shortfall.NO_PTXAS} if settings.ptxas == "off" else set()
        self._shortfalls = {
            os.path.realpath(outcome.input): {notice.shortfall for notice in outcome.notices} for outcome in outcomes
        }

    def rules(self, path: str) -> set[str]:
        """The rules that could find something in an input."""
        rules = self._selected - _NEED_PTXAS if self.falls_short(path, Shortfall.NO_PTXAS) else self._selected
        return set(filter(is_bug, rules)) if self.falls_short(path, Shortfall.DEBUG_BUILD) else rules

    def falls_short(self, path: str, shortfall: Shortfall) -> bool:
        return shortfall in self._everywhere or shortfall in self._shortfalls.get(os.path.realpath(path), ())

    def checked(self, path: str) -> bool:
        """The file was an input, and every kernel in it was checked."""
        return not self._is_filtered and os.path.realpath(path) in self._complete

    def walked(self, path: str) -> bool:
        return any(relative_to(path, folder) is not None for folder in self._folders)

    def checked_around(self, path: str) -> bool:
        """Every kernel in a folder that holds the file was checked, and with them whatever may include or import it."""
        return not self._is_filtered and self._all_complete and self.walked(path)
