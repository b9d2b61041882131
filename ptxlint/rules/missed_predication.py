"""A short choice between values stays a real branch, where a select would do.

## What it finds

A branch at which lanes diverge, that ptxas keeps, and whose arms are short and could safely run in every lane: nested
`if`s that only choose a value, two arms that each hold a division, or a `&&` chain with a load in each operand.

It is a warning where the branch has two arms that cost 2% of the kernel's work or more, and either the index decides or
the branch is inside a loop. It is a note otherwise.

It is silent on everything that ptxas predicates, which is most small `if`s: on sm_90, arms of up to five operations.

Under `ptxlint run` a branch is reported if a quarter of the warps that meet it split, and it need not be in a loop to
be a warning.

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

from ptxlint.analysis.cost.branches import DivergentBranch
from ptxlint.analysis.cost.divergence import Divergence
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence
from ptxlint.rules.branch_wording import branch_diagnosis, reported_branches
from ptxlint.rules.rule import Checks, Diagnosis, EditKind


def check_counts(subject: Run | Launched) -> Iterator[Diagnosis]:
    divergence = subject.once(Divergence)
    for branch in reported_branches(divergence):
        if branch.could_be_select:
            edit = EditKind.LOCAL if _would_gain(subject.kernel, branch) else EditKind.NONE
            yield branch_diagnosis(divergence, branch, _confidence(branch), edit)


def _confidence(branch: DivergentBranch) -> Confidence:
    """In a loop a select is right whatever the data. Elsewhere it pays only if the data does split warps."""
    is_hot = branch.block.loop is not None and branch.split.is_common
    return Confidence.POSSIBLE if branch.split.is_invented and not is_hot else Confidence.LIKELY


def _would_gain(kernel: Kernel, branch: DivergentBranch) -> bool:
    """Without ptxas, the branch may be predicated already."""
    return kernel.machine is not None and branch.is_two_sided and not branch.outer


CHECKS = Checks(check_launch=check_counts, check_run=check_counts)
