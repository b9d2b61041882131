"""A short choice between values stays a real branch, where a select would do.

## What it finds

A branch at which lanes diverge, that ptxas keeps, and whose arms are short and could safely run in every lane: nested
`if`s that only choose a value, two arms that each hold a division, or a `&&` chain with a load in each operand.

It is a warning where the branch has two arms, which cost a twentieth of the kernel's work or more, and is inside a loop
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
from ptxlint.analysis.cost.divergence import Divergence, estimated_divergence
from ptxlint.analysis.cost.splits import Decider
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.observed.divergence import measured_divergence
from ptxlint.analysis.observed.run import Run
from ptxlint.rules.branch_wording import branch_diagnosis, is_written_as_select
from ptxlint.rules.rule import Diagnosis, Family

FAMILY = Family.BRANCH


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    return _diagnoses(launched, launched.once(estimated_divergence))


def check_run(run: Run) -> Iterator[Diagnosis]:
    return _diagnoses(run.typical, run.once(measured_divergence))


def _diagnoses(launched: Launched, divergence: Divergence) -> Iterator[Diagnosis]:
    for branch in divergence.branches.values():
        if branch.could_be_select:
            yield branch_diagnosis(launched, divergence, branch, is_warning=_is_costly(launched.kernel, branch))


def _is_costly(kernel: Kernel, branch: DivergentBranch) -> bool:
    is_likely = branch.split.is_measured or branch.split.decider in (Decider.DATA, Decider.INDEX)
    if not is_likely or not branch.split.is_common or branch.outer:
        return False
    if kernel.machine is None or not branch.is_costly or not branch.is_two_sided:
        return False
    if is_written_as_select(kernel, branch) and not all(arm.subroutines for arm in branch.arms):
        return False
    return branch.block.loop is not None or branch.longest + branch.shortest >= LONG_ARM
