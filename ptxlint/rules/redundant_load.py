"""A value is loaded again because a store to another array might have changed it.

## What it finds

A global load of an address that the thread has already read, earlier or in the loop's last iteration, with nothing in
between but stores through other pointers.

It is silent on volatile and atomic accesses, on loads across a barrier or a call, and where a store to the same array
may really have changed the value.

## Why it matters

Unless it is told that two arrays do not overlap, the compiler must assume that a store to one changes the other. It
loads the value again, and cannot start that load, or the work that needs it, until the store has been issued.

## Measured cost

Small, which is why this is a note. On an H100 both samples ask for twice the sectors of their fixed twins, but the L1
cache serves the repeats: they take 2% longer from DRAM and 3% longer in L2.

## Bad

```cuda
sum[i] = a[i] + b[i];
difference[i] = a[i] - b[i];
```

## Good

```cuda
float x = a[i], y = b[i];
sum[i] = x + y;
difference[i] = x - y;
```

## When to ignore it

When callers do pass overlapping arrays and the second load must see the store, or when holding the value would make the
kernel spill registers.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ptxlint.analysis.reloads import find_reloads
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family

if TYPE_CHECKING:
    from ptxlint.analysis.kernel import Kernel

FAMILY = Family.MEMORY


def check(kernel: "Kernel") -> Iterator[Diagnosis]:
    for load, earlier, store in find_reloads(kernel):
        read, written = kernel.aliasing.of_array(load), kernel.aliasing.of_array(store)
        again = "again" if earlier else "in every iteration"
        once = f"read the value into a local variable before the {'store' if earlier else 'loop'}"
        related = [(earlier.instruction, "it was loaded here")] if earlier else []
        yield Diagnosis(
            load.instruction,
            Severity.NOTE,
            f"the same value is loaded {again}, because a store might have changed it",
            Advice(
                once,
                cuda=f"{once}, or declare the pointers `__restrict__` if the arrays never overlap",
                opencl=f"{once}, or declare the pointers `restrict` if the arrays never overlap",
                ptx="reuse the first load's register, or use `ld.global.nc` if the kernel never writes this array",
            ),
            label=f"loaded {again}",
            related=(*related, (store.instruction, "this store may alias it")),
            evidence=(
                Evidence("note", f"the stored element{written} is not known to lie apart from the loaded one{read}"),
            ),
        )
