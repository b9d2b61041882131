"""How each conditional branch splits the warps that meet it, summed over the dry run."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.frequency import Frequency
from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import ATOMIC, CHOSEN, DATA, LANE_DATA, SMOOTH, UNKNOWN
from ptxlint.analysis.dryrun.trace import Branch, Mask
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons, without_negations
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.vectors import WARP_SIZE

_NEARLY_INFINITE = {16: 65504.0, 32: 3.4e38, 64: 1.7e308}
_LEAST_SHARE = 0.25
_LEAST_MINORITY = 0.1


class BranchSplit(NamedTuple):
    decider: Decider
    share: float = 0
    """Of the warps that meet the branch, those that split."""
    idle: tuple[float, float] = (0, 0)
    """For each side: the share of lanes that wait while a warp runs it."""
    taken: Mask | None = None
    active: Mask | None = None
    """Both are of the most evenly split warp."""
    is_measured: bool = False
    """The figures are those of a real launch, and not of the dry run."""

    @property
    def is_by_data(self) -> bool:
        return self.decider in (Decider.SMOOTH, Decider.DATA, Decider.ATOMIC)

    @property
    def is_made_up(self) -> bool:
        """True if the dry run's data decided, so that the figures and the lanes mean little."""
        return self.is_by_data and not self.is_measured

    @property
    def is_common(self) -> bool:
        """Many warps split. By made-up data, many lanes go each way too, which tells a choice from a check."""
        return self.share >= _LEAST_SHARE and (not self.is_made_up or min(self.idle) >= _LEAST_MINORITY)

    def lanes(self, side: int) -> tuple[int | None, ...]:
        """1 for each lane that goes to the successor `side`, 0 for the rest, and None for those that are not there."""
        if self.taken is None or self.active is None:
            return ()
        return tuple(
            int(it != side) if is_on else None for it, is_on in zip(self.taken.tolist(), self.active, strict=True)
        )


def branch_events(launched: Launched) -> dict[Block, list[Branch]]:
    """A branch that only threads at the edge of the data reach is left out."""
    frequency, trace = launched.once(Frequency), launched.once(dry_run)
    events: dict[Block, list[Branch]] = defaultdict(list)
    for event in trace.events:
        if isinstance(event, Branch) and not frequency.is_at_edge(event.visit):
            events[event.visit.block].append(event)
    return dict(events)


def branch_splits(launched: Launched) -> dict[Block, BranchSplit]:
    return {
        block: summed(launched, own, _who_decides(launched, block.condition, own))
        for block, own in launched.once(branch_events).items()
        if block.condition is not None
    }


def _who_decides(launched: Launched, condition: Value, events: list[Branch]) -> Decider:
    values, taint = launched.once(dry_run).values, 0
    for event in events:
        taint |= event.taint
    decider = _decider(taint)
    if not taint & (DATA | SMOOTH):
        return decider
    tests = [it for it in comparisons(condition) if it in values] or [without_negations(condition).test]
    if decider is Decider.INDEX:
        # The dry run takes lanes that compare equal values to agree. After a choice by data, that may be chance.
        is_chosen = any(values[side][1] & CHOSEN for test in tests for side in test.args if side in values)
        return Decider.DATA if is_chosen and not launched.facts.lanes.of(condition).is_warp_uniform else decider
    deciding = [test for test in tests if test in values and _decider(values[test][1]) is decider]
    return Decider.SPECIAL if deciding and all(map(_tests_for_special_value, deciding)) else decider


def _decider(taint: int) -> Decider:
    if taint & ATOMIC:
        return Decider.ATOMIC
    if taint & LANE_DATA:
        return Decider.DATA
    return Decider.UNKNOWN if taint & UNKNOWN else Decider.SMOOTH if taint & SMOOTH else Decider.INDEX


def summed(launched: Launched, events: list[Branch], decider: Decider) -> BranchSplit:
    frequency = launched.once(Frequency)
    if decider in (Decider.SPECIAL, Decider.UNKNOWN):
        return BranchSplit(decider)
    if decider is Decider.INDEX and all(it.taken.all() or not it.taken.any() for it in events):
        return BranchSplit(Decider.NOTHING)
    if decider is not Decider.INDEX and events[0].visit.may.reshape(-1, WARP_SIZE).sum(axis=1).max() < 2:
        return BranchSplit(Decider.NOTHING)
    active = np.array([event.mask for event in events]).reshape(-1, WARP_SIZE)
    taken = np.array([event.taken for event in events]).reshape(-1, WARP_SIZE)
    weights = np.repeat([frequency.weight(event.visit) for event in events], len(active) // len(events))
    lanes, first = active.sum(axis=1), (active & taken).sum(axis=1)
    fewer = np.minimum(first, lanes - first)
    if not fewer.any():
        return BranchSplit(Decider.NOTHING if decider is Decider.INDEX else decider)
    idle = [
        weights @ ((lanes - side) * (side > 0)) / (weights @ (lanes * (side > 0))) for side in (first, lanes - first)
    ]
    evenest = int(fewer.argmax())
    share = weights @ (fewer > 0) / (weights @ (lanes > 0))
    return BranchSplit(decider, float(share), (float(idle[0]), float(idle[1])), taken[evenest], active[evenest])


def _tests_for_special_value(test: Value) -> bool:
    code = test.opcode
    if test.op == "testp":
        return True
    if not code.is_float or not code.comparison:
        return False
    if code.comparison in ("nan", "num") or test.args[0] is test.args[1]:
        return True
    return any(abs(side.real(code.bits) or 0) >= _NEARLY_INFINITE.get(code.bits, 1) for side in test.args)
