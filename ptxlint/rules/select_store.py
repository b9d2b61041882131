"""Memory is read only to be written back unchanged, where a conditional store would leave it alone.

## What it finds

A store whose value is, on one side of a condition, what was just loaded from the same place: `a[i] = c ? x : a[i]`. The
compiler may make a select of it, a branch around the load, or a select of two addresses, and each is found.

So is the blend `a[i] = c * x + (1 - c) * a[i]`, where `c` is the outcome of a comparison. A running minimum or maximum,
`d[i] = min(d[i], x)`, and the replacement of a NaN are the same fault, though only their store can be saved.

It is a note for a clamp to constants or arguments, in shared memory, and under 5% of its kernel's time. It is silent
where the old value feeds the new one, and where about half of the elements must change: in a ReLU, and in a step of a
reduction or a sort.

## Why it matters

The form is written to avoid a branch, but `if (c) a[i] = x` has none either: ptxas turns it into one predicated store.
The select makes every thread read and write memory, even in warps where nothing changes.

## Measured cost

On an H100, with 1% of the elements changing, the CUDA sample takes 2.0 times as long as the fixed version from DRAM and
1.6 times in L2. The Numba sample takes 1.4 and 1.2 times as long. The gain shrinks as more elements change. A
shortest-path step that always stores its minimum takes 1.4 times as long from DRAM, and no longer in L2.

## Bad

```cuda
image[i] = dead[i] ? fill : image[i];
```

## Good

```cuda
if (dead[i]) image[i] = fill;
```

`--fix` turns a statement that selects and stores into an `if`, and so a `min` or a `max` of integers.

## When to ignore it

When about half of the elements or more change, scattered evenly, so that every sector is written anyway. One wide store
of a vector can then beat a conditional store for each component. Also in code that must hide which elements change.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.write_backs import ChangeTest, find_write_backs
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import StoreUnderIf
from ptxlint.rules.rule import Advice, Checks, Diagnosis, EditKind
from ptxlint.rules.statements import C_LANGUAGES, statement_of
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import of_array
from ptxlint.source.expressions import KeptElement

_ADVICE = Advice(
    "store only where the value changes: a short `if` becomes a predicated store, with no branch",
    cuda="write `if (c) a[i] = x;` (for a vector, by component): it becomes a predicated store, with no branch",
    numba="write `if c: a[i] = x` with no `else`: it becomes a predicated store, with no branch",
    opencl="write `if (c) a[i] = x;` in place of `select()`, one for each component: it becomes a predicated store",
    ptx="drop the load and the select, and guard the store: `@p st`",
    warp="write `if c: a[i] = x` in place of `wp.where`: it becomes a predicated store, with no branch",
)
_IF_BETTER = "it becomes a predicated store, but keeps an old NaN"
_FOR_EXTREME = Advice(
    f"compare first, and store only a new minimum or maximum: {_IF_BETTER}",
    cuda=f"store only a new minimum or maximum, as in `if (x < a[i]) a[i] = x;`: {_IF_BETTER}",
    numba=f"store only a new minimum or maximum, as in `if x < a[i]: a[i] = x`: {_IF_BETTER}",
    opencl=f"store only a new minimum or maximum, as in `if (x < a[i]) a[i] = x;`: {_IF_BETTER}",
    warp=f"store only a new minimum or maximum, as in `if x < a[i]: a[i] = x`: {_IF_BETTER}",
    ptx="compare with `setp`, and guard the store: `@p st`",
)
_CONFIDENCES = {
    ChangeTest.OTHER_DATA: Confidence.PROVEN,
    # A running minimum changes less often with each step. A clamp may as well change most elements as few.
    ChangeTest.OLD_AGAINST_DATA: Confidence.LIKELY,
    ChangeTest.OLD_AGAINST_BOUND: Confidence.POSSIBLE,
    ChangeTest.OLD_IS_NOT_FINITE: Confidence.LIKELY,
}


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    return weighed(launched, _diagnoses(launched.kernel))


def _diagnoses(kernel: Kernel) -> Iterator[tuple[Diagnosis, Waste]]:
    for store, load, is_load_needed, test, compares_floats in find_write_backs(kernel):
        moved = f"writes {store.size} bytes" if is_load_needed else f"reads {load.size} bytes and writes {store.size}"
        statement = statement_of(kernel, store.instruction)
        kept = statement.source.kept_element() if statement else None
        keeps_nan = kept is not None and kept.is_extreme and compares_floats
        advice = _FOR_EXTREME if test in (ChangeTest.OLD_AGAINST_DATA, ChangeTest.OLD_AGAINST_BOUND) else _ADVICE
        diagnosis = Diagnosis(
            store.instruction,
            _CONFIDENCES[test],
            f"on one side of a condition, an element{of_array(kernel, store)} is written back unchanged",
            _as_if(kernel, kept, keeps_nan=keeps_nan) if kept else advice,
            label="stores in every thread",
            related=((load.instruction, "the old value is loaded here"),),
            evidence=(Evidence("note", f"a thread that changes nothing still {moved}"),),
            edit=EditKind.NONE if store.space == "shared" else EditKind.LOCAL,
        )
        if kept and not keeps_nan:
            diagnosis = diagnosis._replace(cause=diagnosis.as_cause("select", StoreUnderIf()))
        yield diagnosis, partial(_waste, [store] if is_load_needed else [load, store])


def _as_if(kernel: Kernel, kept: KeptElement, *, keeps_nan: bool) -> Advice:
    """The user's own statement as an `if`."""
    is_c = kernel.language in C_LANGUAGES
    condition = kept.condition
    if kept.is_negated:
        condition = f"!({condition})" if is_c else f"not ({condition})"
    assignment = f"{kept.target} = {kept.value}"
    written = f"if ({condition}) {assignment};" if is_c else f"if {condition}: {assignment}"
    return Advice(f"write `{written}`: {_IF_BETTER if keeps_nan else 'it becomes a predicated store, with no branch'}")


def _waste(accesses: list[Access], work: Work) -> float:
    """The traffic that is saved where few elements change."""
    return work.saving(sum(map(work.traffic, accesses), Demand()))


CHECKS = Checks(check_and_weigh=check_and_weigh)
