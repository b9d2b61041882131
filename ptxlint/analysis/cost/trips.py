"""Which loops the lanes of a warp leave at different times.

Where an exit compares exact numbers, each lane's trip count follows from the first iterations. A grid-stride loop has
at most two counts in a warp, so it is even. A loop that waits on an atomic or a volatile value is meant to be uneven.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.threads.lane_values import LaneValue, truth
from ptxlint.analysis.threads.vectors import WARP_SIZE, members
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.samples import Samples
from ptxlint.analysis.typical.warps import Warps

_FEWEST_COUNTS = 3
_LEAST_IDLE_SHARE = 0.25
_MOST_FOLLOWED = 34
_LARGEST_FOLLOWED_LOOP = 60


class UnevenExit(NamedTuple):
    loop: Loop
    block: Block
    split: Split
    test: Value
    trips: tuple[int | None, ...] = ()
    """Of each lane of the most uneven warp, where they are exact."""
    idle_share: float = 0


def uneven_exits(warps: Warps) -> Iterator[UnevenExit]:
    kernel, moment = warps.kernel, warps.typical
    for loop in kernel.graph.loops:
        for block in loop.exits:
            if block.condition is None or block.branch is None or block.loop is not loop:
                continue
            condition = moment.conditions.of(block.condition)
            if condition.split in (Split.DATA, Split.SMOOTH):
                found = None
                if moment.varies(condition.test, moment.active(block)):
                    found = UnevenExit(loop, block, condition.split, condition.test)
            elif condition.split in (Split.PATTERN, Split.BOUNDARY) and condition.test is _bare(block.condition):
                found = _counted(warps, loop, block, condition.test)
            else:
                continue
            if found and found.split is Split.PATTERN and warps.is_at_edge(loop.header):
                continue
            if found and not kernel.library.owns_branch(block) and not kernel.arms.is_error_check(block):
                yield found


def _bare(condition: Value) -> Value:
    return condition.args[0] if condition.op == "not" else condition


def _counted(warps: Warps, loop: Loop, block: Block, test: Value) -> UnevenExit | None:
    if test.op != "setp" or test.opcode.is_float:
        return None
    if loop.header.forbids_unrolling and any(it.op == "phi" and _is_remainder(it.args[0]) for it in loop.header.values):
        return None
    if any(side.name.startswith("%nctaid") for side in test.args):
        # The sampled grid is tiny, and real ones are not.
        return None
    first = warps.typical.samples
    trips = _linear_trips(first, loop, test) or _followed_trips(first, loop, block)
    if trips is None:
        return None
    active = warps.typical.active(loop.header)
    by_warp = [
        tuple(trips[start + lane] if lanes >> lane & 1 else None for lane in range(min(WARP_SIZE, len(trips) - start)))
        for start, lanes in zip(warps.threads.warp_starts, warps.threads.warps_of(active), strict=True)
        if lanes
    ]
    counts = [[count for count in warp if count is not None] for warp in by_warp]
    if not counts or max(len(set(warp)) for warp in counts) < _FEWEST_COUNTS:
        return None
    idle_share = 1 - sum(map(sum, counts)) / sum(max(warp) * len(warp) for warp in counts)
    if idle_share < _LEAST_IDLE_SHARE:
        return None
    worst = max(by_warp, key=lambda warp: len(set(warp)))
    return UnevenExit(loop, block, Split.PATTERN, test, worst, idle_share)


def _is_remainder(count: Value) -> bool:
    """What an unrolled loop leaves over: `trips & 3`, or its negative."""
    count = count.args[0] if count.op == "neg" else count
    return count.op == "and" and count.args[1].op == "const"


def _linear_trips(first: Samples, loop: Loop, test: Value) -> Sequence[int] | None:
    """Where the two sides of `test` approach each other by the same step in each iteration."""
    math = first.math

    def gap(samples: Samples) -> LaneValue:
        return math.add(samples.of(test.args[0]), math.scale(samples.of(test.args[1]), -1))

    second = first.next_iteration(loop)
    gaps = [gap(first), gap(second), gap(second.next_iteration(loop))]
    if any(each.unknown is not None for each in gaps):
        return None
    step, again = (math.add(gaps[k + 1], math.scale(gaps[k], -1)) for k in (0, 1))
    if step[:2] != again[:2]:
        return None
    if not step.base or (step.is_constant and abs(step.base) >= gaps[0].offsets.high - gaps[0].offsets.low):
        return [1] * math.threads.count
    math.threads.budget.spend(math.threads.count // 4)
    return [
        1 + max(0, -((gaps[0].base + distance) // (step.base + own or 1)))
        for distance, own in zip(gaps[0].offsets.items, step.offsets.items, strict=True)
    ]


def _followed_trips(samples: Samples, loop: Loop, block: Block) -> Sequence[int] | None:
    """By running a small loop, such as one that halves a lane's index."""
    if block.condition is None or sum(len(each.instructions) for each in loop.blocks) > _LARGEST_FOLLOWED_LOOP:
        return None
    threads = samples.threads
    trips, staying = [0] * threads.count, threads.all
    for _ in range(_MOST_FOLLOWED):
        decision = samples.of(block.condition)
        if decision.unknown is not None:
            return None
        for thread in members(staying):
            trips[thread] += 1
        holds = truth(threads, decision)
        staying &= holds if block.successors[0] in loop else ~holds
        if not staying:
            return trips
        samples = samples.next_iteration(loop)
    return None
