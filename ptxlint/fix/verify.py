"""Compiles and checks a proposed fix under an overlay, and accepts it only if its cause is gone and nothing is worse.

Every rule runs, whatever was selected, and suppressions and the baseline play no part: a fix must not bring a fault
that this report happens not to show. An edit that passes is then run.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property

from ptxlint.core.finding import Finding, Frame, Severity
from ptxlint.core.overlay import overlay
from ptxlint.core.paths import shown_path
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import AddBarrier, PadArray, SwapAxes
from ptxlint.core.report import Cause, Edit, Fix
from ptxlint.engine.check.outcome import Outcome
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.config.names import expand
from ptxlint.engine.pipeline import outcomes_of
from ptxlint.engine.schedule.memo import Memo
from ptxlint.engine.triage.causes import is_bug
from ptxlint.fix.draft import NoFixError
from ptxlint.fix.propose import Proposal, proposals
from ptxlint.fix.running import run_fix
from ptxlint.fix.versions import changed_kernels
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Family

_Place = tuple[str, int]
_Site = tuple[str, tuple[_Place, ...]]
"""A rule, and the lines of a finding and of the calls that lead to it."""


class WithheldError(NoFixError):
    """A fix removes its cause, but a run showed that it does harm."""

    def __init__(self, title: str, reason: str) -> None:
        super().__init__(reason)
        self.title = title


def checked_fix(cause: Cause, configuration: Configuration, memo: Memo | None = None) -> Fix:
    """`cause` is from a report made under the present overlay. That check's `memo` spares a compile.

    An editor has shown the first proposal's title, so an unsafe one never stands in for a safe one that fails.
    """
    found = proposals(cause, configuration)
    is_safe = found[0].fix.is_safe
    alike = [candidate for candidate in found if candidate.fix.is_safe == is_safe]
    return first_verified(cause, alike, configuration, memo or Memo(), unsafe=not is_safe).fix


def first_verified(
    cause: Cause, candidates: Sequence[Proposal], configuration: Configuration, memo: Memo, *, unsafe: bool
) -> Proposal:
    """`unsafe` allows a fix that turns out not to be safe. Raises the reason of the candidate that got furthest."""
    refusals = []
    for proposal in candidates:
        try:
            return _verified(cause, proposal, configuration, memo, unsafe=unsafe)
        except NoFixError as refusal:
            refusals.append(refusal)
    raise max(refusals, key=lambda refusal: isinstance(refusal, WithheldError))


def _verified(cause: Cause, proposal: Proposal, configuration: Configuration, memo: Memo, *, unsafe: bool) -> Proposal:
    unfiltered, fix = configuration.unfiltered(), proposal.fix
    # A changed header stands for every file that includes it.
    paths = [*proposal.inputs, *map(shown_path, proposal.contents)]
    before = outcomes_of(paths, unfiltered, memo)
    with overlay(proposal.contents):
        after = outcomes_of(paths, unfiltered, memo)
    comparison = _Comparison(before, after, fix.edits)
    if not comparison.checks_as_much():
        raise NoFixError(f"with the fix ({fix.title}), some code that uses it cannot be compiled or checked")
    if not comparison.removes(cause):
        raise NoFixError(f"with the fix ({fix.title}), the finding stays")
    if rules := comparison.new_faults(cause, expand(configuration.for_file(cause.path).ignore)):
        raise NoFixError(f"with the fix ({fix.title}), there is a new finding of {listed(sorted(rules))}")
    inputs = {outcome.input: unfiltered.for_file(outcome.input) for outcome in before if outcome.kernels}
    verdict = run_fix(cause, fix.edits, changed_kernels(inputs, proposal.contents, memo))
    if verdict.changes_rounding:
        if not unsafe:
            raise WithheldError(fix.title, "it changes how some results are rounded, so it needs --unsafe-fixes")
        fix = fix._replace(title=f"{fix.title}, which changes how some results are rounded", is_safe=False)
    elif verdict.harm is not None:
        raise WithheldError(fix.title, verdict.harm)
    return proposal._replace(fix=fix._replace(doubt=verdict.doubt))


class _Comparison:
    def __init__(self, before: Sequence[Outcome], after: Sequence[Outcome], edits: Sequence[Edit]) -> None:
        self._before, self._after, self._edits = before, after, edits
        self._real = cache(os.path.realpath)

    def checks_as_much(self) -> bool:
        """A cause also vanishes when its kernel fails to compile, or can no longer be analysed."""
        for old, new in zip(self._before, self._after, strict=False):
            # A file that does not compile here cannot show that the fix leaves it working.
            is_blind = new.errors and not new.kernels
            if is_blind or _doubts(new) > _doubts(old) or len(new.kernels) != len(old.kernels):
                return False
        return len(self._before) == len(self._after)

    def removes(self, cause: Cause) -> bool:
        key = next(site.origin.key for site in cause.sites if site.origin)

        def belongs(finding: Finding, place: Callable[[Frame], _Place]) -> bool:
            origin = finding.origin
            return origin is not None and origin.key == key and place(origin.frame) == self._old_place(cause.frame)

        sites = [finding for finding in _findings(self._before) if belongs(finding, self._old_place)]
        if not sites or any(belongs(finding, self._new_place) for finding in _findings(self._after)):
            return False
        # Nor may its sites live on under another cause. Half of a bug's fix is none, if nothing can finish it.
        apart = (finding for finding in _findings(self._before) if finding not in sites)
        others = self._counted(
            (finding for finding in apart if not is_bug(finding.rule) or _may_be_fixed(finding)), self._old_place
        )
        left = (
            finding
            for finding in _findings(self._after)
            if is_bug(finding.rule) or finding.severity.rank >= cause.severity.rank
        )
        return self._counted(sites, self._old_place).keys().isdisjoint(self._counted(left, self._new_place) - others)

    def new_faults(self, cause: Cause, ignored: Iterable[str]) -> set[str]:
        """Returns the rules of any new warning, and of any new doubt about synchronisation or memory safety."""
        cheap = {rule for rule in ignored if not is_bug(rule)}

        def is_warning(finding: Finding) -> bool:
            return finding.severity is not Severity.NOTE and finding.rule not in cheap

        def is_hazard(finding: Finding) -> bool:
            # A product that a compiler hoists has no fixed line, and no edit here makes one narrower.
            return all_rules()[finding.rule].family in (Family.SYNC, Family.SAFETY) and finding.rule != "index-overflow"

        after = [
            finding
            for finding in _findings(self._after)
            if not (self._is_rest_of_a_race(finding) or self._is_larger_share_of_less(finding, cause))
        ]
        rules = set()
        for matters in (is_warning, is_hazard):
            old = self._counted(filter(matters, _findings(self._before)), self._old_place)
            new = self._counted(filter(matters, after), self._new_place)
            rules |= {rule for rule, _ in new.keys() - old.keys()}
        return rules

    def _is_larger_share_of_less(self, finding: Finding, cause: Cause) -> bool:
        """True for an old cost, whose share grows as the kernel gets quicker.

        Only a fix that moves threads or data can make the other code itself slower.
        """
        if finding.cost is None or cause.cost is None or isinstance(cause.remedy, SwapAxes | PadArray):
            return False
        return self._counted([finding], self._new_place).keys() <= self._earlier_sites.keys()

    @cached_property
    def _earlier_sites(self) -> Counter[_Site]:
        return self._counted(_findings(self._before), self._old_place)

    def _is_rest_of_a_race(self, finding: Finding) -> bool:
        """A store and a load in a loop may need two barriers. The second is reported once the first is there."""
        lines = _racing_lines(finding, self._new_place)
        earlier = (_racing_lines(old, self._old_place) for old in _findings(self._before))
        return bool(lines) and _may_be_fixed(finding) and lines in earlier

    @staticmethod
    def _counted(findings: Iterable[Finding], place: Callable[[Frame], _Place]) -> Counter[_Site]:
        return Counter((finding.rule, tuple(map(place, (finding.frame, *finding.inlined_at)))) for finding in findings)

    def _old_place(self, frame: Frame) -> _Place:
        return self._collapsed(frame, lambda edit: edit.end[0] - edit.start[0])

    def _new_place(self, frame: Frame) -> _Place:
        return self._collapsed(frame, lambda edit: len(f"{edit.text}.".encode(errors="replace").splitlines()) - 1)

    def _collapsed(self, frame: Frame, extra_lines: Callable[[Edit], int]) -> _Place:
        """Counts the lines of each edit as one, which gives a line the same number before the edits and after."""
        path, line, replaced = self._real(frame.path), frame.line, 0
        for edit in self._edits:
            if edit.path == path:
                first = edit.start[0] - replaced
                line = max(line - extra_lines(edit), first) if line > first else line
                replaced += edit.end[0] - edit.start[0]
        return path, line


def _racing_lines(finding: Finding, place: Callable[[Frame], _Place]) -> set[_Place]:
    races = (evidence.race for evidence in finding.evidence if evidence.race)
    return {place(side.frame) for race in races for side in (race.first, race.second) if side.frame}


def _may_be_fixed(finding: Finding) -> bool:
    remedy = finding.origin and finding.origin.remedy
    return remedy.all_arrive if isinstance(remedy, AddBarrier) else remedy is not None


def _doubts(outcome: Outcome) -> int:
    """A module that ptxas rejects, as it does too large a tile, is only a notice with a shortfall."""
    notices = [notice for notice in outcome.notices if notice.transient or notice.shortfall]
    return len(outcome.errors) + len(outcome.skipped) + len(notices)


def _findings(outcomes: Iterable[Outcome]) -> Iterable[Finding]:
    return (finding for outcome in outcomes for finding in outcome.findings if finding.likelihood != 0)
