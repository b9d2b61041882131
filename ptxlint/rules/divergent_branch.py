"""Lanes of a warp take different paths, so the warp runs one path after the other.

## What it finds

A branch that ptxas keeps, at which the lanes of a warp part, and whose arms hold real work. The lanes part either by a
pattern of their index (`i % 2`, `lane < 16`), which the finding draws, or by their own data.

It is a warning where an arm has 12 or more PTX instructions. It is a note where the arms are shorter, where the idle
lanes merely return and the rest run no loop, where only a prefix or a few lanes work, where an outer branch has already
split the warp, and where neighbours mostly agree, as at a check of an index.

It is silent on tail and bounds guards, on single-lane leaders, on conditions that whole warps share, on whatever ptxas
predicates, and on the branches inside math functions.

## Why it matters

A warp issues one instruction at a time for all of its lanes. When they disagree, it runs one arm with some lanes idle,
then the other arm with the rest idle.

## Measured cost

On an H100 the CUDA sample takes 2.0 times as long as its fixed twin when it computes in registers, and 1.6 times when
it streams from DRAM. The Numba sample takes 2.0 and 2.1 times as long. Short arms cost nothing beside a DRAM access.

## Bad

```cuda
if (thread % 2 == 0) out[thread] = first_method(x);
else out[thread] = second_method(x);
```

## Good

```cuda
out[2 * i] = first_method(x);
out[2 * i + 1] = second_method(x);
```

## When to ignore it

When you know that neighbouring elements nearly always agree, as in sorted data or large regions of an image, or when
the branch skips more work than the idle lanes cost. Do not replace it by arithmetic that runs both arms in every lane.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.branches import LONG_ARM, Branches, DivergentBranch
from ptxlint.analysis.ir.arms import Lowering
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.typical.causes import cause_of
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.warps import Warps
from ptxlint.core.finding import Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import counted, lanes_at_branch, ptxas_assumptions

FAMILY = Family.BRANCH

_EVEN_LANES = 0x55555555


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for branch in launched.once(Branches).divergent:
        if not branch.could_be_select:
            yield Diagnosis(
                branch.instruction,
                Severity.WARNING if _is_costly(branch) else Severity.NOTE,
                _message(branch),
                _advice(branch),
                label=_label(branch),
                related=cause_of(launched.once(Warps).typical.samples, branch.division.test),
                evidence=(lanes_at_branch(branch.division),),
                assumes=ptxas_assumptions(launched.kernel),
            )


def _is_costly(branch: DivergentBranch) -> bool:
    division = branch.division
    if branch.longest < LONG_ARM or branch.is_nested:
        return False
    if branch.lowering is Lowering.EXIT and not any(arm.loops for arm in branch.arms):
        return False
    if division.split is Split.PATTERN:
        return branch.is_two_sided or not (division.is_prefix or division.is_few)
    return division.split is Split.DATA and not branch.is_check


def _message(branch: DivergentBranch) -> str:
    division = branch.division
    if division.split is not Split.PATTERN:
        if branch.is_two_sided:
            return "lanes take different paths by their data, and a warp that splits runs both"
        return "only some lanes run this code, by their data, while the rest of their warp waits"
    is_parity = _EVEN_LANES in (division.when_true, division.when_false) and branch.is_two_sided
    if branch.is_two_sided:
        who = "even and odd lanes" if is_parity else "lanes"
        return f"{who} take different paths, so {'every' if division.splits_all else 'a split'} warp runs both"
    return "only some lanes of a warp run this code, while the rest wait"


def _label(branch: DivergentBranch) -> str:
    shorter, longer = sorted(arm.size for arm in branch.arms)
    looping = ", some in a loop" if any(arm.loops for arm in branch.arms) else ""
    if branch.is_two_sided:
        return f"{counted(shorter, 'instruction')} on one side, {longer} on the other{looping}"
    return f"{counted(longer, 'instruction')} for some lanes{looping}"


def _advice(branch: DivergentBranch) -> Advice:
    if branch.division.split is not Split.PATTERN:
        if branch.is_two_sided:
            return Advice(
                "move the work that both arms share out of them, or sort the elements so that neighbours agree"
            )
        return Advice("if few elements pass, gather their indices into a list first and give each to a thread")
    if branch.is_two_sided:
        return Advice("let each thread handle one element of each kind, or give each kind to whole warps")
    return Advice("give the work to consecutive threads, so that whole warps either work or skip it")
