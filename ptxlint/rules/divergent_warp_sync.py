"""The mask of a shuffle, vote or warp sync names lanes that do not reach it.

## What it finds

A `shfl`, `vote`, `match`, `redux` or `bar.warp` whose mask includes a lane that takes another path. It is an error
where the code and a known block shape alone decide who stays away, and a warning where data or a bound decides.

Lanes that have exited are not waited for, so they are reported only where a shuffle reads one of them, as a note.

It is silent on conditions that whole warps share, on masks from `activemask` or a ballot, and where the other path
runs the same instruction.

## Why it matters

The instruction waits for every lane that its mask names and that has not exited. The result is undefined if one never
comes, and a shuffle that reads an absent lane gets whatever happens to be there.

## Measured cost

On an H100, 97% of the bad samples' results are wrong. Their twins are right.

## Bad

```cuda
if (lane >= offset) sum += __shfl_up_sync(0xffffffff, sum, offset);
```

## Good

```cuda
float below = __shfl_up_sync(0xffffffff, sum, offset);
if (lane >= offset) sum += below;
```

## When to ignore it

When every launch makes the condition the same across each warp, as a size that is a multiple of 32 does.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.safety.barriers import Attendance
from ptxlint.core.finding import Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import lanes_at_sync

FAMILY = Family.SYNC
FINDS_WRONG_RESULTS = True

_NAMES = {"shfl": "shuffle", "vote": "vote", "match": "match", "redux": "warp reduction", "bar": "warp sync"}
_ALL_LANES = "let all lanes run it and put only its use under the condition"
_FOR_BRANCH = Advice(
    f"{_ALL_LANES}, or take the mask from a ballot before the branch",
    cuda=f"{_ALL_LANES}, or take the mask from `__ballot_sync` before the branch",
    numba=f"{_ALL_LANES}, or take the mask from `cuda.ballot_sync` before the branch",
    ptx=f"{_ALL_LANES}, or take the mask from `vote.sync.ballot` before the branch",
)
_FOR_EXITED = Advice("keep those lanes until after the shuffle, holding a neutral value such as 0")


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for absence in launched.once(Attendance).at_warp_syncs():
        if absence.have_exited and not absence.reads_absent_lane:
            continue
        if absence.have_exited:
            severity, message = Severity.NOTE, "this shuffle may read a lane that has returned"
        else:
            severity = Severity.ERROR if absence.is_certain and launched.is_known else Severity.WARNING
            if launched.once(Attendance).rests_on_guessed_extents(absence):
                severity = Severity.NOTE
            message = f"the mask of this {_NAMES[absence.sync.op]} names lanes that do not reach it"
        yield Diagnosis(
            absence.sync.instruction,
            severity,
            message,
            _FOR_EXITED if absence.have_exited else _FOR_BRANCH,
            label="not reached by every lane",
            related=((absence.turn, "the others turn off here"),) if absence.turn else (),
            evidence=(lanes_at_sync(launched, absence),),
        )
