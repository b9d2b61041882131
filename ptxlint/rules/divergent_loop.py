"""Lanes leave a loop after different numbers of trips, so the warp runs as long as its slowest lane.

## What it finds

A loop with an exit that ptxas keeps, and whose lanes are idle for a quarter of it or more. All exits of one loop share
a cause. The advice depends on how the count arises:

| The count comes from | The edit | It is |
| --- | --- | --- |
| Random numbers: rejection, a walk | Merge it with the loop over the samples | A warning from 15% of the time |
| The lane's index | Give a warp's lanes equal counts | A warning from 5% |
| A loaded length, such as a row's | Sort the items; share a long loop among a warp | A note |
| A search or convergence | Seldom any | A note |

Random numbers are known by the generator's arithmetic: congruential, xorshift, XORWOW, xoroshiro, PCG, Philox and
hashes. Numbers that were drawn before the launch count as data.

A note that costs under 2% is dropped. The rule is silent on grid-stride loops, on loops whose exit is a vote, on
retries of an atomic, on padding at the edge of the data, and inside math functions.

Under `ptxlint run` the trips are counted. A loaded length is then a warning from 15%, if a warp makes 32 iterations or
more on average.

## Why it matters

A lane that has left the loop stays idle until the last lane of its warp has left too. One long row among 31 short ones
costs as much as 32 long ones.

## Measured cost

On an H100, a kernel that draws directions by rejection takes 3.7 times as long as one that uses a direct formula.
Merging the loop of a random walk with the loop over its trials made a Feynman-Kac solver 2.65 times as fast.

## Bad

```cuda
for (int point = 0; point < points; ++point) {
    do square = draw(state); while (square >= 1.0f);
    sum += square;
}
```

## Good

```cuda
for (int point = 0; point < points;) {
    float square = draw(state);
    if (square < 1.0f) sum += square, ++point;
}
```

## When to ignore it

When the trip counts of neighbouring threads are nearly equal, or are all small. Do not give a whole warp to an item
that has only a few trips: most of its lanes are then idle.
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
