"""A short choice between values stays a real branch, where a select would do.

## What it finds

A branch at which lanes part, that ptxas keeps, and whose arms are short and could safely run in every lane: nested
`if`s that only choose a value, two arms that each hold a division, or a `&&` chain with a load in each operand.

It is a warning inside a loop, or where the arms together have 12 or more PTX instructions. Otherwise it is a note.

It is silent on everything that ptxas predicates, which is most small `if`s: on sm_90, arms of up to five operations.

## Why it matters

A divergent branch runs both arms anyway, and pays for parting and joining the lanes too. With a select the arms are
straight-line code, which the scheduler can overlap, and a costly step that both arms share runs once.

## Measured cost

On an H100 the CUDA sample takes 1.85 times as long as its fixed twin when it computes in registers, and 1.05 times when
it streams from DRAM. The Numba sample takes 1.21 and 1.05 times as long.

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
round a store for `a[i] = c ? x : a[i]`: see `select-store`.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.branches import LONG_ARM, Branches, DivergentBranch
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.typical.causes import cause_of
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.warps import Warps
from ptxlint.core.finding import Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import counted, lanes_at_branch, ptxas_assumptions

FAMILY = Family.BRANCH

_CHAIN = "if every operand is safe to evaluate, join them with"
_FOR_CHAIN = Advice(
    "if every operand is safe to evaluate, compute them all and branch once",
    cuda=f"{_CHAIN} `&` and `|` in place of `&&` and `||`",
    numba=f"{_CHAIN} `&` and `|` in place of `and` and `or`, each comparison in brackets",
    opencl=f"{_CHAIN} `&` and `|` in place of `&&` and `||`",
    ptx=f"{_CHAIN} `and.pred` and `or.pred`, and branch once",
)
_SELECTS = Advice("a select", cuda="`c ? a : b`", numba="`cuda.selp(c, a, b)`", opencl="`c ? a : b`", ptx="`selp`")


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for branch in launched.once(Branches).divergent:
        if branch.could_be_select:
            size = sum(arm.size for arm in branch.arms)
            yield Diagnosis(
                branch.instruction,
                Severity.WARNING if _is_costly(branch, size) and launched.kernel.machine is not None else Severity.NOTE,
                "each operand of this condition is a branch of its own, at which lanes part"
                if branch.is_chain
                else "lanes part at a branch that a select could replace",
                _FOR_CHAIN if branch.is_chain else _advice(branch),
                label="stays a branch" if branch.is_chain else f"a branch round {counted(size, 'instruction')}",
                related=cause_of(launched.once(Warps).typical.samples, branch.division.test),
                evidence=(lanes_at_branch(branch.division),),
                assumes=ptxas_assumptions(launched.kernel),
            )


def _is_costly(branch: DivergentBranch, size: int) -> bool:
    if branch.division.split not in (Split.DATA, Split.PATTERN) or branch.is_check or branch.is_nested:
        return False
    return (branch.is_two_sided or branch.is_chain) and (branch.block.loop is not None or size >= LONG_ARM)


def _advice(branch: DivergentBranch) -> Advice:
    if all(arm.subroutines for arm in branch.arms):
        return Advice(*(f"choose the operands with {select}, then divide or take the root once" for select in _SELECTS))
    return Advice(*(f"compute both values before the condition, and choose one with {select}" for select in _SELECTS))
