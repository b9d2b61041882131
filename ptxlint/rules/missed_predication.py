"""A short choice between values stays a real branch, where a select would do.

## What it finds

A branch at which lanes diverge, that ptxas keeps, and whose arms are short and could safely run in every lane: nested
`if`s that only choose a value, two arms that each hold a division, or a `&&` chain with a load in each operand.

It is a warning where the branch has two arms, which cost 2% of the kernel's work or more, and is inside a loop
or has 12 or more PTX instructions. It is a note otherwise, and where the source already says `c ? a : b`.

It is silent on everything that ptxas predicates, which is most small `if`s: on sm_90, arms of up to five operations.

Under `ptxlint run` the splits are counted, and a branch is reported if a quarter of the warps that meet it split.

## Why it matters

A divergent branch runs both arms anyway, and pays to split and rejoin the warp too. With a select the arms are
straight-line code, which the scheduler can overlap, and a costly step that both arms share runs once.

## Measured cost

On an H100 the CUDA sample takes 1.85 times as long as its fixed version when it computes in registers, and 1.05 times
when it streams from DRAM. The Numba sample takes 1.21 and 1.05 times as long.

## Bad

```cuda
if (own < other) sum += own / other;
else sum += other / own;
```

## Good

```cuda
float smaller = own < other ? own : other;
float larger = own < other ? other : own;
sum += smaller / larger;
```

## When to ignore it

When lanes nearly always agree, or when an operand of `&&` guards the next one against a bad index. Never trade an `if`
around a store for `a[i] = c ? x : a[i]`: see `select-store`.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.branches import LONG_ARM, DivergentBranch
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.divergence import Divergence, estimated_divergence
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.observed.divergence import measured_divergence
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence
from ptxlint.rules.branch_wording import branch_diagnosis, is_written_as_select, reported_branches
from ptxlint.rules.rule import Checks, Diagnosis, EditKind


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    return _diagnoses(launched, launched.once(estimated_divergence))


def check_run(run: Run) -> Iterator[Diagnosis]:
    return _diagnoses(run.typical, run.once(measured_divergence))


def _diagnoses(launched: Launched, divergence: Divergence) -> Iterator[Diagnosis]:
    for branch in reported_branches(divergence):
        if branch.could_be_select:
            edit = EditKind.LOCAL if _would_gain(launched.kernel, branch) else EditKind.NONE
            yield branch_diagnosis(launched, divergence, branch, _confidence(launched.kernel, branch), edit)


def _confidence(kernel: Kernel, branch: DivergentBranch) -> Confidence:
    if branch.split.is_measured:
        return Confidence.OBSERVED
    is_likely = branch.split.decider in (Decider.DATA, Decider.INDEX) and branch.split.is_common
    return Confidence.LIKELY if is_likely and kernel.machine is not None else Confidence.POSSIBLE


def _would_gain(kernel: Kernel, branch: DivergentBranch) -> bool:
    """Without ptxas, the branch may be predicated already."""
    if kernel.machine is None or branch.outer or not branch.is_two_sided:
        return False
    if is_written_as_select(kernel, branch) and not all(arm.subroutines for arm in branch.arms):
        return False
    return branch.block.loop is not None or branch.longest + branch.shortest >= LONG_ARM


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
