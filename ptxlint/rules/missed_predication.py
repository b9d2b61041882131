"""A test holds up the code behind it, where straight-line code would be quicker.

## What it finds

A branch that skips only code which every lane could run:

- Loads behind `&&`, `and`, nested `if`s or early returns, each of which waits for the test before it. One load behind a
  test of a flag is a note.
- Short arms that only choose a value, or that each have the same store or a division. They are a note outside a loop,
  unless the index or a random number decides.
- An early exit that skips only further tests. It is a note unless it is in a loop and skips a few instructions.

A warning must save 5% of the kernel's time. A grid-stride loop counts as no loop: it runs once for each element.

Unless a load waits, it is silent on all that ptxas predicates, which is most small `if`s: on sm_90, arms of up to five
operations. It never asks for a load that an earlier test guards, a gather, or a division or a root that only some lanes
need.

Under `ptxlint run` the real data counts. A choice that splits a quarter of the warps need not be in a loop, and a
condition whose first test rejects whole warps is left alone.

## Why it matters

The loads of `a[i] > 0 && b[i] > 0` go to memory one after the other, and those of `(a[i] > 0) & (b[i] > 0)` together.

A divergent branch runs both arms anyway, and pays to split and rejoin the warp too. With a select the arms are
straight-line code, which the scheduler can overlap, and a costly step that both arms share runs once.

## Measured cost

On an H100 the CUDA sample takes 1.85 times as long as its fixed version when it computes in registers, and 1.05 times
when it streams from DRAM. The Numba sample takes 1.21 and 1.05 times as long. Four arrays behind `&&`, with tests that
four elements in five pass, take 1.39 times as long as with `&`.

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

`--fix` writes `&` for `&&`, and a select for arms that each assign one target. A new unconditional load needs
`--unsafe-fixes`.

## When to ignore it

When lanes nearly always agree, when the first test rejects nearly every element, or when it says whether a later array
exists. Never trade an `if` around a store for `a[i] = c ? x : a[i]`: see `select-store`.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.divergence import Divergence
from ptxlint.analysis.cost.selects import MissedSelect, missed_selects
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.speculation import Chain, ShortChoice
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence
from ptxlint.core.language import Language
from ptxlint.core.phrases import counted
from ptxlint.core.remedy import AssignOnce, JoinOperands, Remedy
from ptxlint.rules.branch_wording import Words, lanes_at_branch, reported_branches
from ptxlint.rules.causes import differs_from
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.wording import ptxas_assumptions

_SHORT_TESTS = 11
"""PTX instructions. A warp that could have skipped these loses no more than a branch costs one that splits."""
_UNLESS_A_GUARD = "but not after a test that guards an index or a pointer"
_JOIN_IN_C = f"write `&` for `&&` and `|` for `||`, each comparison in brackets, {_UNLESS_A_GUARD}"
_JOIN_OPERANDS = Advice(
    f"compute all the operands and branch once, {_UNLESS_A_GUARD}",
    cuda=_JOIN_IN_C,
    numba=f"write `&` for `and` and `|` for `or`, each comparison in brackets, {_UNLESS_A_GUARD}",
    opencl=_JOIN_IN_C,
    ptx=f"join the operands with `and.pred` or `or.pred` and branch once, {_UNLESS_A_GUARD}",
    warp=f"compute each test into a variable of its own before the first branch, {_UNLESS_A_GUARD}",
)
_JOIN_TESTS = Advice(
    f"compute all the tests first, join them with `&` or `|`, and branch once, {_UNLESS_A_GUARD}",
    ptx=_JOIN_OPERANDS.ptx,
    warp=_JOIN_OPERANDS.warp,
)
_SELECTS = Advice(
    "a select",
    cuda="`c ? a : b`",
    numba="`cuda.selp(c, a, b)`",
    opencl="`c ? a : b`",
    ptx="`selp`",
    warp="`wp.where(c, a, b)`",
)


def check_counts(subject: Run | Launched) -> Iterator[Diagnosis]:
    kernel, divergence = subject.kernel, subject.once(Divergence)
    reported = {branch.block for branch in reported_branches(divergence)}
    for select in subject.once(missed_selects):
        branch = select.branch
        if not select.saving or (branch and branch.block not in reported):
            continue
        message, advice, label = _words(kernel, select)
        diagnosis = Diagnosis(
            select.instruction,
            Confidence.LIKELY if _pays_with_ordinary_data(kernel, select) else Confidence.POSSIBLE,
            message,
            advice,
            label=label,
            related=[(load.instruction, "this load waits for the test before it") for load in select.waiting_loads],
            assumes=ptxas_assumptions(kernel),
            cost=select.saving,
            depends_on_data=branch is None or branch.split.is_invented,
            # Without ptxas, the branch may be predicated already.
            edit=EditKind.LOCAL if kernel.machine else EditKind.NONE,
        )
        if branch and not select.waiting_loads:
            diagnosis = diagnosis._replace(
                related=differs_from(divergence.launched, branch.condition, branch.instruction),
                evidence=(lanes_at_branch(divergence, branch),),
            )
        cause = Decision(select.shape.head.branch, "select", message, advice, label, _remedy(kernel, select))
        yield diagnosis._replace(cause=cause)


def _pays_with_ordinary_data(kernel: Kernel, select: MissedSelect) -> bool:
    """Elsewhere the edit pays only if the data does split warps, which is a coin toss."""
    if isinstance(select.shape, Chain) and select.waiting_loads:
        return len(select.waiting_loads) > 1 or not select.shape.starts_with_a_flag
    if select.branch is None or not select.branch.split.is_invented:
        return True
    if isinstance(select.shape, Chain) and _size(kernel, select.shape) > _SHORT_TESTS:
        return False
    return select.is_in_hot_loop and select.branch.split.is_common


def _remedy(kernel: Kernel, select: MissedSelect) -> Remedy | None:
    if isinstance(select.shape, Chain):
        has_boolean_and = kernel.language is not Language.WARP  # Warp's `&` takes only integers.
        return JoinOperands() if has_boolean_and and _is_one_condition(kernel, select.shape) else None
    return AssignOnce()


def _size(kernel: Kernel, shape: Chain | ShortChoice) -> int:
    return sum(kernel.arms.own(block).size for block in (shape.operands if isinstance(shape, Chain) else shape.arms))


def _words(kernel: Kernel, select: MissedSelect) -> Words:
    if isinstance(select.shape, ShortChoice):
        return _for_choice(kernel, select, select.shape)
    is_one_condition = _is_one_condition(kernel, select.shape)
    advice = _JOIN_OPERANDS if is_one_condition else _JOIN_TESTS
    if waits := len(select.waiting_loads):
        where = "of this condition" if is_one_condition else "of these tests"
        message = f"each load {where} waits for the test before it"
        return Words(message, advice, f"{waits + 1} trips to memory, one after another")
    if is_one_condition:
        return Words("each operand of this condition is a branch of its own", advice, "stays a branch")
    label = f"a branch around {counted(_size(kernel, select.shape), 'instruction')}"
    return Words("this branch only skips further tests, which a divergent warp runs anyway", advice, label)


def _is_one_condition(kernel: Kernel, chain: Chain) -> bool:
    """True if the first two tests are operands of one statement's `&&` or `||`, or if there is no source to say."""
    operand = chain.operands[0]
    first, second = kernel.source(chain.head.branch), kernel.source(operand.branch or operand.instructions[-1])
    return first is None or second is None or (first.has_short_circuit() and first.first_line == second.first_line)


def _for_choice(kernel: Kernel, select: MissedSelect, choice: ShortChoice) -> Words:
    line = kernel.source(select.instruction)
    label = f"a branch around {counted(_size(kernel, choice), 'instruction')}"
    is_select = line is not None and line.has_select()
    message = (
        "this choice stays a branch, at which lanes diverge"
        if is_select
        else "lanes diverge at a branch that a select could replace"
    )
    if choice.subroutines:
        advice = Advice("choose the operands first, then divide or take the root once")
    elif is_select:
        advice = Advice("compute every operand and condition of the choice beforehand, each into a variable of its own")
    elif choice.stores:
        message = "each arm has its own store, so a warp that splits stores several times"
        advice = _SELECTS.within("compute the values first, choose with {}, and store once")
    else:
        advice = _SELECTS.within("compute the values before the condition, and choose with {}")
    return Words(message, advice, label)


CHECKS = Checks(check_launch=check_counts, check_run=check_counts)
