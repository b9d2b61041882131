"""A subnormal constant feeds an instruction that flushes it to zero.

## What it finds

A float32 constant below 1.18e-38 as an operand of an `.ftz` instruction. `-ftz=true`, `--use_fast_math` and Numba's
`fastmath` make every float32 instruction one.

## Why it matters

Such a constant is nearly always a guard: an epsilon that keeps a divisor from zero, or a floor under a logarithm.
Flushed, it guards nothing, and the result is NaN or infinite in just the case that it was written for.

## Measured cost

On an H100, 10% of the bad samples' results are NaN: each one whose input is zero. The fixed versions are right.

## Bad

```cuda
cosine[i] = x * rsqrtf(x * x + y * y + 1e-40f);
```

## Good

```cuda
cosine[i] = x * rsqrtf(x * x + y * y + 1e-30f);
```

## When to ignore it

When zero does as well as the constant.
"""

from collections.abc import Iterator

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Decision, Diagnosis, Family
from ptxlint.rules.statements import numbers_in, statement_of

FAMILY = Family.MATH
FINDS_WRONG_RESULTS = True

_LEAST_NORMAL = 2.0**-126
_NORMAL = "use a normal number"
_ADVICE = Advice(
    f"{_NORMAL}: 1.18e-38 or more",
    cuda=f"{_NORMAL}: `FLT_MIN` (1.18e-38) or more",
    numba=f"{_NORMAL}: `np.finfo(np.float32).tiny` (1.18e-38) or more",
    opencl=f"{_NORMAL}: `FLT_MIN` (1.18e-38) or more",
)


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    flag = kernel.fast_math_flag
    causes: dict[float, Decision] = {}
    why = (Evidence("note", f"`{flag}` makes float32 instructions flush"),) if flag else ()
    for value in kernel.values_of("add", "sub", "mul", "fma", "div", "min", "max", "setp"):
        if "ftz" not in value.opcode.qualifiers or value.opcode.type != "f32":
            continue
        for number in filter(None, (operand.real(32) for operand in value.args)):
            if abs(number) < _LEAST_NORMAL and not kernel.library.owns(value):
                diagnosis = Diagnosis(
                    value.instruction,
                    Severity.WARNING,
                    f"the constant {number:.2g} is subnormal, and is flushed to zero here",
                    _ADVICE,
                    label="acts as 0",
                    evidence=(Evidence("range", f"`{value.opcode.text}` reads anything below 1.18e-38 as 0"), *why),
                )
                own = diagnosis.as_cause(f"subnormal {number:.2g}")
                cause = own if _is_written_in_place(kernel, value) else causes.setdefault(abs(number), own)
                yield diagnosis._replace(cause=cause)


def _is_written_in_place(kernel: Kernel, value: Value) -> bool:
    """False for a named constant, where one edit fixes all the uses."""
    statement = statement_of(kernel, value.instruction)
    return statement is not None and any(0 < each.value < _LEAST_NORMAL for each in numbers_in(kernel, statement))
