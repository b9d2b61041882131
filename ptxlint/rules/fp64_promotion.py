"""Float32 data is widened to double, computed on, and narrowed again.

## What it finds

Double arithmetic between a conversion from float32 and one back to it. The usual cause is a literal such as `0.5`,
which is a double in C++ and in Python, or a Python float that is passed as an argument. A single step outside any loop
is a note.

It is silent where doubles are loaded or stored, on a sum in a C++ variable that was declared double, on the reduction
of an angle's range, and on the slow paths of math functions.

## Why it matters

Each conversion is an instruction of its own, and a slow one. Double arithmetic runs at half the float32 rate on
data-centre cards, and at a 32nd or a 64th of it on most others.

## Measured cost

On an H100 the CUDA sample takes 13 times as long as its twin when it computes in registers, and 1.01 times when it
streams from DRAM. The Numba sample takes 1.22 and 1.03 times as long. No card with slow doubles was measured.

## Bad

```cuda
temperature = 0.999 * temperature + 0.02;
```

## Good

```cuda
temperature = 0.999f * temperature + 0.02f;
```

## When to ignore it

When you want the extra digits, as in a long sum or a difference of nearly equal numbers.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.promotions import find_promotions
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import parameter_text, pointing_at

FAMILY = Family.MATH

_SUFFIX = "give each literal an `f`, as in `0.5f`"
_FOR_LITERALS = Advice(
    "keep the constants and the arithmetic in float32",
    cuda=f"{_SUFFIX}, and call the float functions, such as `sqrtf`",
    numba="wrap each literal and integer in the formula, and each sum's start, in `float32(...)`",
    opencl=_SUFFIX,
)


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for promotion in find_promotions(kernel):
        first = promotion.first
        parameter = kernel.parameters.get(promotion.parameter.name) if promotion.parameter else None
        advice = _FOR_LITERALS
        if parameter is not None:
            advice = Advice(*(text and f"pass {parameter_text(parameter)} as a float32; {text}" for text in advice))
        yield Diagnosis(
            first.instruction,
            Severity.WARNING if first.block.loop is not None or promotion.steps > 1 else Severity.NOTE,
            "float32 data is computed on in double precision here, and then narrowed again",
            advice,
            label="in double",
            related=pointing_at(promotion.narrowing, "narrowed to float32 here"),
            evidence=(Evidence("note", f"`{first.opcode.text}` lies between `cvt.f64.f32` and `cvt.f32.f64`"),),
        )
