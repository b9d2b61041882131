"""A subnormal number feeds an instruction that flushes it to zero.

## What it finds

A float32 constant below 1.18e-38 as an operand of an `.ftz` instruction. `-ftz=true`, `--use_fast_math` and Numba's
`fastmath` make every float32 instruction one.

Under `ptxlint run` it is an error where any subnormal number, a constant or data, is flushed and then divided by, or
its logarithm taken. It is silent on a mere underflow to zero, which is what the option asks for.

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

from ptxlint.analysis.faults.inaccuracies import harmful_flushes
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.phrases import listed
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis
from ptxlint.rules.run_wording import actor_name, witness
from ptxlint.rules.statements import statement_of
from ptxlint.rules.wording import pointing_at

_LEAST_NORMAL = 2.0**-126
_NORMAL = "use a normal number"
_ADVICE = Advice(
    f"{_NORMAL}: 1.18e-38 or more",
    cuda=f"{_NORMAL}: `FLT_MIN` (1.18e-38) or more",
    numba=f"{_NORMAL}: `np.finfo(np.float32).tiny` (1.18e-38) or more",
    opencl=f"{_NORMAL}: `FLT_MIN` (1.18e-38) or more",
)
_FOR_DATA = Advice("scale the data up, or keep it at 1.18e-38 or more, or build without flushing")


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    causes: dict[float, Decision] = {}
    for value in kernel.values_of("add", "sub", "mul", "fma", "div", "min", "max", "setp"):
        if "ftz" not in value.opcode.qualifiers or value.opcode.type != "f32":
            continue
        for number in filter(None, (operand.real(32) for operand in value.args)):
            if abs(number) < _LEAST_NORMAL and not kernel.library.owns(value):
                diagnosis = Diagnosis(
                    value.instruction,
                    Confidence.LIKELY,
                    f"the constant {number:.2g} is subnormal, and is flushed to zero here",
                    _ADVICE,
                    label="acts as 0",
                    evidence=(
                        Evidence("range", f"`{value.opcode.text}` reads anything below 1.18e-38 as 0"),
                        *_why(kernel),
                    ),
                )
                own = diagnosis.as_cause(f"subnormal {number:.2g}")
                cause = own if _is_written_in_place(kernel, value) else causes.setdefault(abs(number), own)
                yield diagnosis._replace(cause=cause)


def check_run(run: Run) -> Iterator[Diagnosis]:
    for fault, value, victim in harmful_flushes(run):
        small = next(
            (number for number in (*fault.operands, fault.accurate) if 0 < abs(number) < _LEAST_NORMAL), fault.accurate
        )
        is_constant = any(operand.real(32) == small for operand in value.args)
        subject = f"the constant {small:.2g}" if is_constant else "a subnormal number"
        operands = listed([f"{operand:.7g}" for operand in fault.operands])
        account = (
            f"gives `{value.opcode.name}` {operands}, and gets {fault.result:g} where {fault.accurate:.7g} is right"
        )
        yield Diagnosis(
            value.instruction,
            Confidence.OBSERVED,
            f"{subject} is flushed to zero here, so a result is infinite or NaN",
            _ADVICE if is_constant else _FOR_DATA,
            label="acts as 0",
            related=pointing_at(victim, "this is infinite for 0"),
            evidence=(witness(fault, f"{actor_name(run, fault.actor)} {account}"), *_why(run.kernel)),
        )


def _why(kernel: Kernel) -> tuple[Evidence, ...]:
    flag = kernel.fast_math_flag
    return (Evidence("note", f"`{flag}` makes float32 instructions flush"),) if flag else ()


def _is_written_in_place(kernel: Kernel, value: Value) -> bool:
    """False for a named constant, where one edit fixes all the uses."""
    statement = statement_of(kernel, value.instruction)
    return statement is not None and any(0 < number.value < _LEAST_NORMAL for number in statement.source.numbers())


CHECKS = Checks(check=check, check_run=check_run)
