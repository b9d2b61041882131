"""Lanes leave a loop after different numbers of trips, so the warp runs as long as its slowest lane.

## What it finds

A loop with an exit that ptxas keeps and that the lanes of a warp take at different times. All exits of one loop share a
cause.

It is a warning where the count follows from the lane's index, and the waiting lanes cost 2% of the kernel's
work or more. It is a note where each lane's data decides (a row's length, a search, a test for convergence), since
neighbours often agree and the loop is usually the algorithm itself.

It is silent on grid-stride loops, on loops whose exit is a vote, on retries of an atomic, on padding at the edge of the
data, and inside math functions.

Under `ptxlint run` the trips are counted, and a loop is reported if lanes are idle for a quarter of it. One that data
decides is a warning if that costs 15% of the work, and a warp makes 32 iterations or more on average.

## Why it matters

A lane that has left the loop stays idle until the last lane of its warp has left too. One long row among 31 short ones
costs as much as 32 long ones.

## Measured cost

On an H100, with long and uneven trip counts, the CUDA sample takes 6.0 times as long as a version that gives each
item to a whole warp, and the Numba sample 4.7 times; the active lanes rise from 6 to 30. With only a few trips an item
that fix is 25 times slower than the original, so use it only for long loops.

## Bad

```cuda
int count = panels[arc];                      // one thread an arc
for (int k = 0; k < count; ++k) sum += f(k);
```

## Good

```cuda
int count = panels[arc];                      // one warp an arc
for (int k = lane; k < count; k += 32) sum += f(k);
```

## When to ignore it

When the trip counts of neighbouring threads are nearly equal, or are all small.
"""

from collections.abc import Iterator, Sequence

from ptxlint.analysis.cost.branches import unrolling
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.trips import UnevenLoop, uneven_loops
from ptxlint.analysis.ir.arms import Lowering
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.observed.divergence import measured_divergence
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.branch_wording import loop_cause, who_decides
from ptxlint.rules.causes import differs_from
from ptxlint.rules.rule import Checks, Diagnosis, EditKind
from ptxlint.rules.wording import ptxas_assumptions

_FEWEST_TRIPS_TO_SHARE = 32
"""With fewer, a warp that shared one item's loop would have idle lanes too."""


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    return _diagnoses(launched, launched.once(uneven_loops))


def check_run(run: Run) -> Iterator[Diagnosis]:
    return _diagnoses(run.typical, run.once(measured_divergence).loops)


def _diagnoses(launched: Launched, loops: Sequence[UnevenLoop]) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    for loop in loops:
        exits = [it for it in loop.exits if kernel.arms.lowering(it, kernel.machine) is not Lowering.PREDICATED]
        cause = loop_cause(loop)
        for block in exits:
            if block.branch is not None and block.condition is not None:
                yield Diagnosis(
                    block.branch,
                    _confidence(loop),
                    cause.message,
                    cause.advice,
                    label=cause.label,
                    related=differs_from(launched, block.condition, block.branch),
                    evidence=(_trips(kernel, loop),),
                    assumes=ptxas_assumptions(kernel),
                    cost=loop.cost / len(exits),
                    cause=cause,
                    edit=_edit(kernel, loop),
                    saving=loop.cost,
                )


def _confidence(loop: UnevenLoop) -> Confidence:
    if loop.mean_trips is not None:
        return Confidence.OBSERVED
    return Confidence.LIKELY if loop.is_exact else Confidence.POSSIBLE


def _edit(kernel: Kernel, loop: UnevenLoop) -> EditKind:
    if loop.is_exact or loop.decider is Decider.INDEX:
        return EditKind.LOCAL
    if loop.mean_trips is not None and loop.mean_trips[1] * unrolling(kernel, loop.loop) < _FEWEST_TRIPS_TO_SHARE:
        return EditKind.NONE
    return EditKind.STRUCTURAL


def _trips(kernel: Kernel, loop: UnevenLoop) -> Evidence:
    factor = unrolling(kernel, loop.loop)
    unit = f"trips of {factor} unrolled iterations each" if factor > 1 else "trips"
    if loop.mean_trips is not None:
        of_lane, of_warp = (f"{trips:,.0f}" if trips >= 10 else f"{trips:.2g}" for trips in loop.mean_trips)
        trips = f"on average a lane makes {of_lane} {unit} and its warp {of_warp}"
    elif loop.trips is not None:
        trips = f"the lanes of one warp make {loop.trips[0]} to {loop.trips[1]} {unit}"
    else:
        return who_decides(loop.decider)
    return Evidence("note", f"{trips}, and lanes are idle for {loop.idle_share:.0%} of the loop")


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
