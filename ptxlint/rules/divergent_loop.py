"""Lanes leave a loop after different numbers of trips, so the warp runs as long as its slowest lane.

## What it finds

A loop with an exit that ptxas keeps and that the lanes of a warp take at different times. All exits of one loop share a
cause.

It is a warning where the count follows from the lane's index, lanes are idle for a quarter of the loop, and that costs
2% of the kernel's work or more. It is a note where each lane's data decides (a row's length, a search, convergence),
since neighbours often agree and the loop is usually the algorithm itself.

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

from collections.abc import Iterator

from ptxlint.analysis.cases.case import is_invented
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.divergence import Divergence
from ptxlint.analysis.cost.trips import UnevenLoop
from ptxlint.analysis.cost.unrolling import unroll_factor
from ptxlint.analysis.ir.arms import Lowering
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.branch_wording import who_decides
from ptxlint.rules.causes import differs_from
from ptxlint.rules.loop_wording import loop_cause, loop_edit
from ptxlint.rules.rule import Checks, Diagnosis
from ptxlint.rules.wording import ptxas_assumptions


def check_counts(subject: Run | Launched) -> Iterator[Diagnosis]:
    kernel, divergence = subject.kernel, subject.once(Divergence)
    for loop in divergence.loops:
        exits = [
            block for block in loop.exits if kernel.arms.lowering(block, kernel.machine) is not Lowering.PREDICATED
        ]
        cause = loop_cause(kernel, loop)
        for block in exits:
            if block.branch is not None and block.condition is not None:
                yield Diagnosis(
                    block.branch,
                    _confidence(divergence.launched, loop),
                    cause.message,
                    cause.advice,
                    label=cause.label,
                    related=differs_from(divergence.launched, block.condition, block.branch),
                    evidence=(_trips(kernel, loop),),
                    assumes=ptxas_assumptions(kernel),
                    cost=loop.cost / len(exits),
                    cause=cause,
                    edit=loop_edit(kernel, loop).kind,
                    saving=loop.cost,
                )


def _confidence(launched: Launched, loop: UnevenLoop) -> Confidence:
    """The trips are likely if they follow from random numbers, the thread's position, or what the launch gives."""
    if loop.decider is Decider.RANDOM:
        return Confidence.LIKELY
    sources = launched.kernel.dependence.of(*(block.condition for block in loop.exits))
    is_guessed = any(source.op != "special" and is_invented(launched, source) for source in sources)
    return Confidence.POSSIBLE if loop.is_invented or is_guessed else Confidence.LIKELY


def _trips(kernel: Kernel, loop: UnevenLoop) -> Evidence:
    if loop.is_invented:
        return who_decides(loop.decider)
    factor = unroll_factor(kernel, loop.loop)
    unit = f"trips of {factor} unrolled iterations each" if factor > 1 else "trips"
    of_lane, of_warp = (f"{trips:,.0f}" if trips >= 10 else f"{trips:.2g}" for trips in loop.trips[:2])
    trips = f"on average a lane makes {of_lane} {unit} and its warp {of_warp}"
    return Evidence("note", f"{trips}, and lanes are idle for {loop.trips.idle_share:.0%} of the loop")


CHECKS = Checks(check_launch=check_counts, check_run=check_counts)
