"""Only some threads of a block reach a barrier that waits for all of them.

## What it finds

A block barrier or a grid sync under a condition that differs between threads, or in a loop that threads leave at
different times, also through calls that were not inlined. A named barrier that waits for more threads than can come is
found too.

It is an error where the code and a known block shape alone decide who stays away. It is a warning where data or a
run-time bound decides. Where the absent threads have merely returned it is a note, since a block barrier does not wait
for them; a grid sync does.

It is silent on conditions that the whole block shares, on named barriers whose counts match, and on whole warps that
wait for the same barrier at different instructions.

## Why it matters

The threads that skip the barrier run ahead, or meet the others at the next barrier instead. The kernel then reads
shared memory that is not yet written, or hangs.

## Measured cost

On an H100, 88% of the CUDA sample's results are wrong, and all of the Numba sample's. Their twins are right.

## Bad

```cuda
if (t < half) {
    partial[t] += partial[t + half];
    __syncthreads();
}
```

## Good

```cuda
if (t < half) partial[t] += partial[t + half];
__syncthreads();
```

## When to ignore it

When every launch makes the condition the same across each block, as a size that is a multiple of the block's does.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.safety.barriers import Absence, Attendance
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import lanes_at_sync

FAMILY = Family.SYNC
FINDS_WRONG_RESULTS = True

_FOR_BRANCH = Advice("keep the work under the condition, and move the barrier out of it")
_FOR_LOOP = Advice("let every thread make the same number of trips, and put only the work under its own bound")
_FOR_RETURN = Advice("if these threads have a share of the block's work, keep them and guard only their own accesses")


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    attendance = launched.once(Attendance)
    for absence in attendance.at_barriers():
        yield _absent(launched, absence)
    for barrier, count, arrivals in attendance.short_counts():
        yield Diagnosis(
            barrier.instruction,
            Severity.ERROR if launched.is_known else Severity.WARNING,
            f"this barrier waits for {count} threads, but at most {arrivals} reach it",
            Advice("make the barrier's count the number of threads that arrive at it"),
            label="never completes",
            evidence=(Evidence("note", f"{arrivals} threads are in the warps that name this barrier"),),
        )


def _absent(launched: Launched, absence: Absence) -> Diagnosis:
    is_grid = absence.sync.op == "call"
    barrier = "grid sync" if is_grid else "barrier"
    if absence.have_exited and not is_grid:
        severity, message, advice = Severity.NOTE, "some threads return before this barrier", _FOR_RETURN
    else:
        severity = Severity.ERROR if absence.is_certain and launched.is_known else Severity.WARNING
        message, advice = f"only some threads of a block reach this {barrier}", _FOR_BRANCH
        if absence.is_loop_exit:
            message, advice = f"threads reach this {barrier} different numbers of times", _FOR_LOOP
    return Diagnosis(
        absence.sync.instruction,
        severity,
        message,
        advice,
        label="not reached by every thread",
        related=((absence.turn, "the others turn off here"),) if absence.turn else (),
        evidence=(lanes_at_sync(launched, absence),),
    )
