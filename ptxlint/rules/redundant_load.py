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

On an H100 the samples reload 16 values in every iteration of a loop. The CUDA one takes 2.2 times as long as its twin
when its data is in L1, and 1.4 times from DRAM; the Numba one 1.7 and 1.3 times. A single reload costs 2% or 3%, since
the L1 cache serves it, which is why this is a note.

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

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.reloads import find_reloads
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import of_array

FAMILY = Family.MEMORY


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for load, earlier, store in find_reloads(kernel):
        read, written = of_array(kernel, load), of_array(kernel, store)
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
