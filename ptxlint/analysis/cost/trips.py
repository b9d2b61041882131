"""Which loops the lanes of a warp leave at different times, and for how long they then wait.

A lane that makes no trip leaves at the guard which the compiler puts before the loop, and waits as the others do.
"""

from statistics import fmean
from typing import NamedTuple

from ptxlint.analysis.cost.deciders import Decider, decider_of
from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.cost.unrolling import guards_of
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import Trial

LEAST_IDLE_SHARE = 0.25
"""Of the lanes, in an arm or a loop that is called divergent."""


class Trips(NamedTuple):
    """Means over the times that a warp comes to a loop."""

    of_lane: float
    of_warp: float
    partings: float
    """How often some lanes leave while others go on."""

    @property
    def idle_share(self) -> float:
        return 1 - self.of_lane / self.of_warp

    @property
    def has_two_counts(self) -> bool:
        """True if lanes part once at the most, as they do at the ragged end of a grid-stride loop."""
        return self.partings <= 1


_BY_INVENTED_DATA = Trips(of_lane=15, of_warp=30, partings=15)
"""Invented data may end a search at once in every lane, or never. So lanes are taken to be idle for half of it."""


class UnevenLoop(NamedTuple):
    loop: Loop
    exits: list[Block]
    """The exits at which lanes diverge."""
    decider: Decider
    trips: Trips
    is_invented: bool
    """True if invented data decided, so that `trips` means little."""
    cost: float


def uneven_loops(subject: Run | Launched) -> list[UnevenLoop]:
    work, found = subject.once(Work), []
    for loop in subject.kernel.graph.loops:
        counted = work.counted(loop.header)
        if counted and not counted.is_at_edge and (uneven := _uneven(subject.typical, counted.run, loop, work)):
            found.append(uneven)
    return found


def _uneven(launched: Launched, run: Run, loop: Loop, work: Work) -> UnevenLoop | None:
    kernel, flow = run.kernel, run.once(Flow)
    ways_out = [block for block in loop.exits if block.loop is loop and not kernel.library.owns_branch(block)]
    ways_out = [block for block in ways_out if not kernel.arms.is_error_check(block)]
    tests = [block for block in (*ways_out, *guards_of(loop)) if not run.is_real or flow.splits_at(block)]
    if not ways_out or not tests or kernel.counters.of(loop).is_remainder:
        return None
    deciders = {block: decider_of(launched, block.condition, run) for block in tests if block.condition}
    # A loop that waits on an atomic is meant to be uneven.
    if Decider.ATOMIC in deciders.values():
        return None
    by_data = [block for block, decider in deciders.items() if decider is not Decider.INDEX]
    decider, is_invented = deciders[by_data[0]] if by_data else Decider.INDEX, bool(by_data) and not run.is_real
    exits = [block for block in ways_out if block in by_data or flow.splits_at(block)] or ways_out[-1:]
    trips = _BY_INVENTED_DATA if is_invented else _trips(run, loop, exits)
    if trips is None or trips.idle_share < LEAST_IDLE_SHARE or (not by_data and trips.has_two_counts):
        return None
    return UnevenLoop(loop, exits, decider, trips, is_invented, trips.idle_share * work.share_of_loop(loop))


def _trips(run: Run, loop: Loop, exits: list[Block]) -> Trips | None:
    if isinstance(run, Trial) and run.has_cut(loop):
        counts = run.iterations_by_lane(loop)
        return Trips(fmean(counts), max(counts), len(set(counts)) - 1) if counts else None
    flow = run.once(Flow)
    guards, entries = guards_of(loop), flow.along(loop.header.predecessors[0], loop.header)
    arrivals, trips = flow.through(guards[-1]) if guards else entries, flow.through(loop.header)
    if not entries.warps or not arrivals.lanes:
        return None
    partings = round(sum(map(flow.splits_at, exits))) / entries.warps
    return Trips(trips.lanes / arrivals.lanes, trips.warps / arrivals.warps, partings)
