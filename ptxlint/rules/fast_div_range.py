"""An approximate division has a divisor that can pass 2^126, where it gives 0.

## What it finds

`__fdividef`, or a plain division in a fast-math build. It is a warning where the code's own constants and types take
both operands that high, and a note where the divisor is merely unknown.

Under `ptxlint run` it is an error where a thread gets 0 for a quotient above 1.5e-8, and uses it.

It is silent on bounded divisors, and where the true quotient would be next to nothing anyway: a small bounded
numerator, or a divisor that is large only through an exponential, as in a sigmoid.

## Why it matters

The division multiplies by a reciprocal, and the reciprocal of a number between 2^126 (8.5e37) and 2^128 is flushed to
zero. So `1e38 / 1e38` is 0, not 1.

## Measured cost

On an H100, 24% of the bad samples' results are wrong: 0 where they should be 1. The fixed versions are right.

## Bad

```cuda
float fourth = (x * x) * (x * x);
bound[i] = __fdividef(fourth, 1e32f + fourth);
```

## Good

```cuda
x *= 1e-8f;
float fourth = (x * x) * (x * x);
bound[i] = __fdividef(fourth, 1.0f + fourth);
```

`--fix` calls `__fdiv_rn` for `__fdividef`, unless the divisor itself overflows.

## When to ignore it

When the data stays far below 1e37, as most data does.
"""

from collections.abc import Iterator

from ptxlint.analysis.faults.inaccuracies import bad_divisions
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.exponentials.infinities import exponentials_behind
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import UseAccurateCall
from ptxlint.rules.rule import Advice, Checks, Diagnosis
from ptxlint.rules.run_wording import actor_name, witness
from ptxlint.rules.statements import is_intrinsic_call
from ptxlint.rules.wording import fast_math_cause

_LARGEST_DIVISOR = 2.0**126
_FAR_PAST_FLOAT32 = 2.0**129
"""Such a divisor is infinite, which no exact division mends."""
_SMALL_DIVIDEND = 2.0**100
_SCALE = "scale both operands down first"
_FOR_INTRINSIC = Advice(f"{_SCALE}, or divide with `/` in place of `__fdividef`")
_ADVICE = Advice(
    f"{_SCALE}, or use an exact division",
    cuda=f"{_SCALE}, or divide exactly with `__fdiv_rn`",
    numba=f"{_SCALE}, or compile this kernel without `fastmath`",
    ptx=f"{_SCALE}, or use `div.full.f32`",
    warp=f"{_SCALE}, or turn off the module's `fast_math`",
)


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for division in kernel.approximations.of("div"):
        dividend, divisor = (kernel.ranges.real(operand, division.block) for operand in division.args)
        if divisor.magnitude <= _LARGEST_DIVISOR or dividend.magnitude <= _SMALL_DIVIDEND:
            continue
        is_built_in = (divisor.is_bounded and dividend.is_bounded) or divisor.least_magnitude > _LARGEST_DIVISOR
        if not exponentials_behind(kernel, division.args[1]):
            yield _diagnosis(
                kernel,
                division,
                Confidence.LIKELY if is_built_in else Confidence.POSSIBLE,
                "the divisor of this approximate division can pass 2^126, where the result is 0"
                if is_built_in
                else "this approximate division gives 0 if its divisor ever passes 2^126",
                Evidence("range", f"the divisor is {divisor}"),
            )


def check_run(run: Run) -> Iterator[Diagnosis]:
    for fault, division in bad_divisions(run):
        dividend, divisor = fault.operands
        account = (
            f"divides {dividend:.7g} by {divisor:.7g} and gets {fault.result:g}, where {fault.accurate:.7g} is right"
        )
        message = "the divisor of this approximate division passes 2^126, so the result is 0"
        yield _diagnosis(
            run.kernel,
            division,
            Confidence.OBSERVED,
            message,
            witness(fault, f"{actor_name(run, fault.actor)} {account}"),
        )


def _diagnosis(kernel: Kernel, division: Value, confidence: Confidence, message: str, evidence: Evidence) -> Diagnosis:
    is_intrinsic = is_intrinsic_call(kernel, division, "__fdividef")
    divisor = kernel.ranges.real(division.args[1], division.block)
    exact_division = _FOR_INTRINSIC if is_intrinsic else _ADVICE
    overflows = divisor.is_bounded and divisor.magnitude > _FAR_PAST_FLOAT32
    diagnosis = Diagnosis(
        division.instruction,
        confidence,
        message,
        Advice(_SCALE) if overflows else exact_division,
        label="multiplies by a reciprocal",
        evidence=(evidence, *fast_math_cause(kernel, "division")),
    )
    remedy = UseAccurateCall("divide") if is_intrinsic and not overflows else None
    return diagnosis._replace(cause=diagnosis.as_cause("division", remedy))


CHECKS = Checks(check=check, check_run=check_run)
