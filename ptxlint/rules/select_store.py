"""Memory is read only to be written back unchanged, where a conditional store would leave it alone.

## What it finds

A store whose value is, on one side of a condition, what was just loaded from the same place: `a[i] = c ? x : a[i]`. The
compiler may make a select of it, a branch around the load, or a select of two addresses, and each is found.

It is silent on real updates, where the old value feeds the other side or the condition, as in `min`, `max` and a clamp.
It is a note in shared memory, where it is under 2% of its kernel's work, and where the old value has another use, since
then only the store can be saved.

## Why it matters

The form is written to avoid a branch, but `if (c) a[i] = x` has none either: ptxas turns it into one predicated store.
The select makes every thread read and write memory, even in warps where nothing changes.

## Measured cost

On an H100, with 1% of the elements changing, the CUDA sample takes 2.0 times as long as the fixed version from DRAM and
1.6 times in L2. The Numba sample takes 1.4 and 1.2 times as long. The gain shrinks as more elements change.

## Bad

```cuda
image[i] = dead[i] ? fill : image[i];
```

## Good

```cuda
if (dead[i]) image[i] = fill;
```

`--fix` turns a statement that selects and stores into an `if`.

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
from ptxlint.analysis.patterns.write_backs import Test, find_write_backs
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import StoreUnderIf
from ptxlint.rules.rule import Advice, Checks, Diagnosis, EditKind
from ptxlint.rules.statements import C_LANGUAGES, statement_of
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import of_array

_ADVICE = Advice(
    "store only where the value changes: a short `if` becomes a predicated store, with no branch",
    cuda="write `if (c) a[i] = x;`, one for each component of a vector: it becomes a predicated store, with no branch",
    numba="write `if c: a[i] = x` with no `else`: it becomes a predicated store, with no branch",
    opencl="write `if (c) a[i] = x;` in place of `select()`, one for each component: it becomes a predicated store",
    ptx="drop the load and the select, and guard the store: `@p st`",
    warp="write `if c: a[i] = x` in place of `wp.where`: it becomes a predicated store, with no branch",
)
_IF_BETTER = "it becomes a predicated store. Unlike a minimum or a maximum, it never replaces a NaN"
_FOR_EXTREME = Advice(
    f"compare first, and store only a value that wins: {_IF_BETTER}",
    cuda=f"store only a value that wins, as in `if (x < a[i]) a[i] = x;`: {_IF_BETTER}",
    numba=f"store only a value that wins, as in `if x < a[i]: a[i] = x`: {_IF_BETTER}",
    opencl=f"store only a value that wins, as in `if (x < a[i]) a[i] = x;`: {_IF_BETTER}",
    ptx="compare with `setp`, and guard the store: `@p st`",
)
_CONFIDENCES = {
    Test.OTHER_DATA: Confidence.PROVEN,
    # A running minimum changes less often with each step. A clamp may as well change most elements as few.
    Test.OLD_AGAINST_DATA: Confidence.LIKELY,
    Test.OLD_AGAINST_BOUND: Confidence.POSSIBLE,
}


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    return weighed(launched, _diagnoses(launched.kernel))


def _diagnoses(kernel: Kernel) -> Iterator[tuple[Diagnosis, Waste]]:
    for store, load, is_load_needed, test in find_write_backs(kernel):
        moved = f"writes {store.size} bytes" if is_load_needed else f"reads {load.size} bytes and writes {store.size}"
        rewrite = _rewrite(kernel, store)
        diagnosis = Diagnosis(
            store.instruction,
            _CONFIDENCES[test],
            f"on one side of a condition, an element{of_array(kernel, store)} is written back unchanged",
            rewrite or (_ADVICE if test is Test.OTHER_DATA else _FOR_EXTREME),
            label="stores in every thread",
            related=((load.instruction, "the old value is loaded here"),),
            evidence=(Evidence("note", f"a thread that changes nothing still {moved}"),),
            edit=EditKind.NONE if store.space == "shared" else EditKind.LOCAL,
        )
        if rewrite:
            diagnosis = diagnosis._replace(cause=diagnosis.as_cause("select", StoreUnderIf()))
        yield diagnosis, partial(_waste, [store] if is_load_needed else [load, store])


def _rewrite(kernel: Kernel, store: Access) -> Advice | None:
    """The user's own statement as an `if`, where the statement itself is the select."""
    statement, is_c = statement_of(kernel, store.instruction), kernel.language in C_LANGUAGES
    kept = statement and statement.source.kept_element()
    if not kept:
        return None
    condition = kept.condition
    if kept.is_negated:
        condition = f"!({condition})" if is_c else f"not ({condition})"
    assignment = f"{kept.target} = {kept.value}"
    written = f"if ({condition}) {assignment};" if is_c else f"if {condition}: {assignment}"
    return Advice(f"write `{written}`: it becomes a predicated store, with no branch")


def _waste(accesses: list[Access], work: Work) -> float:
    """A warp's adjacent elements of `size` bytes span `size` sectors."""
    return work.saving(sum(map(work.traffic, accesses), Demand()))


CHECKS = Checks(check_and_weigh=check_and_weigh)
