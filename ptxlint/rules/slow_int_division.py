"""An integer is divided by a run-time value in a loop, or in 64 bits.

## What it finds

A `/` or `%` of integers whose divisor is no constant. It is a warning in a loop that only loads and computes, and a
note in other loops and for a single 64-bit division.

It is silent on constant divisors, on a single 32-bit division, and on the divisions with which Numba's `range` and the
compiler's unroller count a loop's trips.

## Why it matters

The GPU has no instruction for it. A 32-bit division takes about 20 instructions and a 64-bit one several times as many,
while a division by a constant is a multiplication. Numba does all index arithmetic in 64 bits.

## Measured cost

On an H100 the CUDA sample takes 1.64 times as long as its twin when its data is cached, and 1.06 times from DRAM. The
Numba sample takes 1.48 and 1.24 times as long.

## Bad

```cuda
for (int k = 0; k < taps; ++k) sum += weight[k] * signal[(i + k) % n];
```

## Good

```cuda
for (int k = 0; k < taps; ++k) sum += weight[k] * signal[i + k < n ? i + k : i + k - n];
```

## When to ignore it

When the kernel waits for memory anyway, as most that split a flat index once for each element do.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.divisions import find_divisions
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import parameter_text

FAMILY = Family.MATH

_STEP = "step the index and wrap it with a comparison, or make the divisor"
_IN_LOOP = Advice(
    f"{_STEP} a compile-time constant",
    cuda=f"{_STEP} a template parameter",
    numba=f"{_STEP} a global or closure constant",
)
_ONCE = Advice(
    "divide in 32 bits if the numbers fit, or make the divisor a compile-time constant",
    cuda="divide as `unsigned` if the numbers fit, or make the divisor a template parameter",
    numba="make the divisor a global or closure constant, or launch a 2D grid in place of splitting a flat index",
)


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for division, divisor, in_computing_loop in find_divisions(kernel):
        is_in_loop = division.block.loop is not None
        parameter = kernel.parameters.get(divisor.name) if divisor.op == "param" else None
        yield Diagnosis(
            division.instruction,
            Severity.WARNING if in_computing_loop else Severity.NOTE,
            f"a {division.opcode.bits}-bit integer division by "
            f"{parameter_text(parameter) if parameter else 'a run-time value'}"
            + (" runs in every iteration" if is_in_loop else " is a long subroutine"),
            _IN_LOOP if is_in_loop else _ONCE,
            label="no instruction does this",
            evidence=(Evidence("note", f"`{division.opcode.text}` has a divisor that is not known when compiling"),),
        )
