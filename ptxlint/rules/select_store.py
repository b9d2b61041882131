"""Memory is read only to be written back unchanged, where a conditional store would leave it alone.

## What it finds

A store whose value is, on one side of a condition, what was just loaded from the same place: `a[i] = c ? x : a[i]`. The
compiler may make a select of it, a branch round the load, or a select of two addresses, and each is found.

It is silent on real updates, where the old value feeds the other side or the condition, as in `min`, `max` and a clamp.
It is a note in shared memory, and where the old value has another use, since then only the store can be saved.

## Why it matters

The form is written to avoid a branch, but `if (c) a[i] = x` has none either: ptxas turns it into one predicated store.
The select makes every thread read and write memory, even in warps where nothing changes.

## Measured cost

On an H100, with 1% of the elements changing, the CUDA sample takes 2.0 times as long as its `if` twin from DRAM and 1.6
times in L2. The Numba sample takes 1.4 and 1.2 times as long. The gain shrinks as more elements change.

## Bad

```cuda
image[i] = dead[i] ? fill : image[i];
```

## Good

```cuda
if (dead[i]) image[i] = fill;
```

## When to ignore it

When about half of the elements or more change, scattered evenly, so that every sector is written anyway. One wide store
of a vector can then beat a conditional store for each component. Also in code that must hide which elements change.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.write_backs import find_write_backs
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import of_array

FAMILY = Family.MEMORY

_ADVICE = Advice(
    "store only where the value changes: a short `if` becomes a predicated store, with no branch",
    cuda="write `if (c) a[i] = x;`, one for each component of a vector: it becomes a predicated store, with no branch",
    numba="write `if c: a[i] = x` with no `else`: it becomes a predicated store, with no branch",
    opencl="write `if (c) a[i] = x;` in place of `select()`, one for each component: it becomes a predicated store",
    ptx="drop the load and the select, and guard the store: `@p st`",
)


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for store, load, is_load_needed in find_write_backs(kernel):
        moved = f"writes {store.size} bytes" if is_load_needed else f"reads {load.size} bytes and writes {store.size}"
        yield Diagnosis(
            store.instruction,
            Severity.NOTE if is_load_needed or store.space == "shared" else Severity.WARNING,
            f"on one side of a condition, an element{of_array(kernel, store)} is written back unchanged",
            _ADVICE,
            label="stores in every thread",
            related=((load.instruction, "the old value is loaded here"),),
            evidence=(Evidence("note", f"a thread that changes nothing still {moved}"),),
        )
