"""Lanes leave a loop after different numbers of trips, so the warp runs as long as its slowest lane.

## What it finds

A loop with an exit that ptxas keeps and that the lanes of a warp take at different times: because each lane's data
decides (a row's length, a search, a test for convergence), or because the count grows with the lane's index.

It is a note where a floating-point function of the index decides, since neighbours then mostly agree, and for a bare
`return` from the middle of a loop.

It is silent on grid-stride loops, on loops whose exit is a vote, on retries of an atomic, on padding at the edge of the
data, and inside math functions.

## Why it matters

A lane that has left the loop stays idle until the last lane of its warp has left too. One long row among 31 short ones
costs as much as 32 long ones.

## Measured cost

On an H100, with long and uneven trip counts, the CUDA sample takes 6.0 times as long as its twin that gives each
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

from collections.abc import Iterator

from ptxlint.analysis.cost.branches import Branches
from ptxlint.analysis.cost.trips import UnevenExit
from ptxlint.analysis.ir.arms import Lowering
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.typical.causes import cause_of
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.warps import Warps
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import ptxas_assumptions, who_decides

FAMILY = Family.BRANCH

_FOR_DATA = Advice(
    "if the counts are large and differ much, let a whole warp share each item's loop, or sort the items by their count"
)
_FOR_INDEX = Advice(
    "give every lane the same number of trips, by pairing a long item with a short one or by sharing each"
)


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for way_out in launched.once(Branches).uneven_exits:
        if (
            lowering := launched.kernel.arms.lowering(way_out.block, launched.kernel.machine)
        ) is not Lowering.PREDICATED:
            # Numba's hidden checks for an exception look like this too.
            is_early_return = lowering is Lowering.EXIT and len(way_out.loop.exits) > 1
            is_exact = way_out.split is Split.PATTERN
            yield Diagnosis(
                way_out.block.branch,
                Severity.NOTE if way_out.split is Split.SMOOTH or is_early_return else Severity.WARNING,
                "lanes leave this loop at different times, and each warp waits for its slowest lane",
                _FOR_INDEX if is_exact else _FOR_DATA,
                label="each lane has its own trip count",
                related=cause_of(launched.once(Warps).typical.samples, way_out.test),
                evidence=(_trips(way_out) if is_exact else who_decides(way_out.split),),
                assumes=ptxas_assumptions(launched.kernel),
            )


def _trips(way_out: UnevenExit) -> Evidence:
    counts = [count for count in way_out.trips if count is not None]
    idle = f"lanes are idle for {way_out.idle_share:.0%} of the loop"
    return Evidence("note", f"the lanes of one warp make {min(counts)} to {max(counts)} trips, and {idle}")
