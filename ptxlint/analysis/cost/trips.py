"""Which loops the lanes of a warp leave at different times.

A grid-stride loop has at most two counts in a warp, so it is even. A loop that waits on an atomic or a volatile value
is meant to be uneven.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.frequency import Frequency
from ptxlint.analysis.cost.splits import BranchSplit, branch_splits
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import MADE_UP
from ptxlint.analysis.dryrun.trace import LoopRun
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.threads.vectors import WARP_SIZE

_FEWEST_COUNTS = 3
LEAST_IDLE_SHARE = 0.25
_IDLE_BY_DATA = 0.5
_MOST_SAMPLED = 8


class UnevenLoop(NamedTuple):
    loop: Loop
    exits: list[Block]
    """The exits at which lanes diverge."""
    decider: Decider
    idle_share: float
    cost: float
    trips: tuple[int, int] | None = None
    """The fewest and the most in one warp, where the index decides."""
    is_exact: bool = False
    """No made-up number went into `trips`."""
    mean_trips: tuple[float, float] | None = None
    """Those of a lane, and those of its warp, where a real launch measured them."""


def uneven_loops(launched: Launched) -> list[UnevenLoop]:
    return list(_find(launched))


def _find(launched: Launched) -> Iterator[UnevenLoop]:
    kernel, splits, frequency = launched.kernel, launched.once(branch_splits), launched.once(Frequency)
    runs: dict[Loop, list[LoopRun]] = defaultdict(list)
    for run in launched.once(dry_run).loops:
        if not frequency.is_at_edge(run.entry) and not kernel.counters.of(run.loop).is_remainder:
            runs[run.loop].append(run)
    for loop, own in runs.items():
        ways_out = {
            block: splits.get(block, BranchSplit(Decider.NOTHING)).decider for block in loop.exits if block.loop is loop
        }
        if Decider.ATOMIC in ways_out.values():
            continue
        exits = [block for block, decider in ways_out.items() if decider in (Decider.DATA, Decider.SMOOTH)]
        if exits:
            found = UnevenLoop(loop, exits, ways_out[exits[0]], _IDLE_BY_DATA, 0)
        elif counted := _counted(
            own[:_MOST_SAMPLED],
            [block for block, decider in ways_out.items() if decider is Decider.INDEX] or list(ways_out)[-1:],
        ):
            found = counted
        else:
            continue
        if exits := own_exits(kernel, found.exits):
            yield found._replace(exits=exits, cost=found.idle_share * launched.once(Work).share_of_loop(loop))


def own_exits(kernel: Kernel, exits: list[Block]) -> list[Block]:
    """Without those of the math library, and the checks for errors."""
    return [block for block in exits if not kernel.library.owns_branch(block) and not kernel.arms.is_error_check(block)]


def _counted(runs: list[LoopRun], exits: list[Block]) -> UnevenLoop | None:
    runs = [run for run in runs if run.is_counted]
    if not runs or not exits:
        return None
    trips = np.sort(np.array([run.trips for run in runs]).reshape(-1, WARP_SIZE))
    counts = np.count_nonzero(np.diff(trips, prepend=0), axis=1)
    if counts.max() < _FEWEST_COUNTS:
        return None
    idle_share = 1 - float(trips.sum() / (trips[:, -1] @ np.count_nonzero(trips, axis=1)))
    if idle_share < LEAST_IDLE_SHARE:
        return None
    worst = trips[counts.argmax()]
    extremes = int(worst[worst > 0][0]), int(worst[-1])
    is_exact = not any(run.taint & MADE_UP for run in runs)
    return UnevenLoop(runs[0].loop, exits, Decider.INDEX, idle_share, 0, extremes, is_exact)
