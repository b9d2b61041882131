"""Lanes of a warp take different paths, so the warp runs one path after the other.

## What it finds

A branch that ptxas keeps, at which the lanes of a warp diverge, and whose arms hold real work. They split either by a
pattern of their index (`i % 2`, `lane < 16`), which the finding draws, or by their own data. The branches inside one
that has already split the warp share its cause.

It is a warning where the waiting lanes cost a twentieth of the kernel's work or more, and either the index scatters the
working lanes over an arm of 12 or more PTX instructions, or both arms are that long.

The rest are notes: one arm that data decides, a prefix of the lanes, lanes that merely return, an inner branch, a
pattern that an argument selects, and a single lane that runs a long loop. It is silent on tail and bounds guards, on
other leaders, on conditions that whole warps share, on whatever ptxas predicates, and inside math functions.

Under `ptxlint run` the splits are counted, so data and arguments leave no doubt. A branch is reported if a quarter of
the warps that meet it split, with the lanes of one of them. One arm that data decides is a warning if the waiting lanes
cost a quarter of the work. A leader is a note if they cost a twentieth.

## Why it matters

A warp issues one instruction at a time for all of its lanes. When they disagree, it runs one arm with some lanes idle,
then the other arm with the rest idle.

## Measured cost

On an H100 the CUDA sample takes 2.0 times as long as its fixed version when it computes in registers, and 1.6 times
when it streams from DRAM. The Numba sample takes 2.0 and 2.1 times as long. Short arms cost nothing beside DRAM.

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

from ptxlint.analysis.cost.branches import LONG_ARM, DivergentBranch
from ptxlint.analysis.cost.divergence import Divergence, estimated_divergence
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.splits import Decider
from ptxlint.analysis.ir.arms import Lowering
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.observed.divergence import measured_divergence
from ptxlint.analysis.observed.run import Run
from ptxlint.rules.branch_wording import branch_diagnosis
from ptxlint.rules.rule import Diagnosis, Family

FAMILY = Family.BRANCH

_COSTLY_ONE_ARM_BY_DATA = 0.25
"""The cure is a pass that gathers the work first, so it must save more."""


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for branch, diagnosis in _diagnoses(launched, launched.once(estimated_divergence)):
        yield diagnosis._replace(assumes=(*_partner_assumption(launched, branch), *diagnosis.assumes))


def check_run(run: Run) -> Iterator[Diagnosis]:
    return (diagnosis for _, diagnosis in _diagnoses(run.typical, run.once(measured_divergence)))


def _diagnoses(launched: Launched, divergence: Divergence) -> Iterator[tuple[DivergentBranch, Diagnosis]]:
    for branch in divergence.branches.values():
        if not branch.could_be_select:
            yield branch, branch_diagnosis(launched, divergence, branch, is_warning=_is_costly(launched, branch))


def _partner_assumption(launched: Launched, branch: DivergentBranch) -> tuple[str, ...]:
    is_assumed = not branch.split.is_by_data and launched.once(Paths).to(branch.condition).has_made_up_partner
    return ("the distance that the index is xor-ed with is under 32 in some launches",) if is_assumed else ()


def _is_costly(launched: Launched, branch: DivergentBranch) -> bool:
    if not branch.is_costly or branch.longest < LONG_ARM or branch.outer or branch.has_leader:
        return False
    if branch.split.is_measured and branch.split.is_by_data:
        return branch.shortest >= LONG_ARM if branch.is_two_sided else branch.cost >= _COSTLY_ONE_ARM_BY_DATA
    if branch.split.decider is not Decider.INDEX:
        is_likely = branch.split.decider is Decider.DATA and branch.split.is_common
        return is_likely and branch.is_two_sided and branch.shortest >= LONG_ARM
    if branch.lowering is Lowering.EXIT and not any(arm.loops for arm in branch.arms):
        return False
    if not branch.split.is_measured and _is_selected_by_an_argument(launched, branch):
        return False
    return branch.is_two_sided or not branch.is_bound


def _is_selected_by_an_argument(launched: Launched, branch: DivergentBranch) -> bool:
    path = launched.once(Paths).to(branch.condition)
    return path.has_made_up_mask or path.run_time_factor is not None
