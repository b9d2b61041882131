"""An unbounded exponential overflows, and the infinity spoils a result that is truly finite.

## What it finds

An exponential that nothing bounds, with or without fast math: `expf`, `__expf`, `exp2f`, `expm1f`, `sinhf`, `coshf`,
`hexp`, `math.exp` or `tl.exp`. Its infinity is reported where it meets:

- another in a quotient, as in a hand-made tanh or logistic function, or a softmax that subtracts no maximum;
- a zero: its own reciprocal, as in a logistic's slope; a mask, as in `(x < 0) * exp(x)`; `exp(-b)`; or
  `exp(-exp(x))`;
- another in a difference, as in `cosh(x) - sinh(x)`;
- a logarithm, as in a softplus, a log-sigmoid or a log-sum-exp.

The exponentials may pass through an array. Boltzmann weights count too: where every energy is large, their sum
underflows, and zero over zero is NaN.

Accurate exponentials fill the formulas of physics, whose exponents have bounds that the code does not show. So these
are notes: decays, ratios of a few different exponentials, longer formulas, and exponents that the arguments alone give.
A double is a note too, unless it is in a logistic form with a steep or run-time factor.

Under `ptxlint run` it is an error where an approximate exponential overflows in a quotient or a logarithm, or meets its
own reciprocal, and the thread uses the result.

It is silent on `1 / (1 + exp(-x))`, on exponents that are bounded or have something subtracted, on Gaussian weights,
where a condition replaces the result for large arguments, where a minimum or a maximum drops the NaN, and on a softplus
inside a tanh. It does not follow `pow`, `erfc`, the hyperbolic functions of doubles, or OpenCL's doubles.

## Why it matters

`exp(x)` is infinite above x = 88.7 in float32, 11.1 in float16 and 709.8 in float64. Infinity over infinity, infinity
times zero and infinity minus infinity are NaN, where the true result is often close to 0 or 1. The logarithm of
infinity is infinite, where a softplus is close to x.

## Measured cost

On an H100, with large logits, 12% of the CUDA sample's results are NaN and 14% of the Numba sample's. The fixed
versions are right.

## Bad

```cuda
float a = __expf(yes[i]), b = __expf(no[i]);
chance[i] = a / (a + b);
```

## Good

```cuda
float top = fmaxf(yes[i], no[i]);
float a = __expf(yes[i] - top), b = __expf(no[i] - top);
chance[i] = a / (a + b);
```

## When to ignore it

When the data keeps every exponent below 88. A clamp with `fminf` says so in the code, and ends the finding.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.faults.inaccuracies import overflowed_results
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.exponentials.forms import Form, Overflow
from ptxlint.analysis.patterns.exponentials.overflows import overflows
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis
from ptxlint.rules.run_wording import actor_name, witness
from ptxlint.rules.wording import fast_math_cause, pointing_at

_FOR_SHARES = Advice("subtract the largest exponent from each exponent first")
_FOR_LOGISTIC = Advice(
    "keep the exponential in a divisor alone: write `s = 1 / (1 + exp(-x))` for a logistic, `s * (1 - s)` for its "
    "slope, or `1 - 2 / (exp(2 * x) + 1)` for tanh"
)
_FOR_TANH = Advice("call `tanh(x)`, or divide both sides by the larger exponential, `exp(abs(x))`")
_FOR_SOFTPLUS = Advice(
    "write the softplus as `max(x, 0) + log1p(exp(-abs(x)))`",
    cuda="write the softplus as `fmaxf(x, 0.0f) + log1pf(__expf(-fabsf(x)))`",
    numba="write the softplus as `max(x, float32(0)) + math.log1p(math.exp(-abs(x)))`",
    warp="write the softplus as `wp.max(x, 0.0) + wp.log(1.0 + wp.exp(-wp.abs(x)))`",
    triton="write the softplus as `tl.maximum(x, 0.0) + tl.log(1.0 + tl.exp(-tl.abs(x)))`",
    ptx="compute the softplus as max(x, 0) + log(1 + exp(-|x|))",
)
_FOR_LOGARITHM = Advice("subtract the largest exponent from each exponent first, and add it to the logarithm")


class _Wording(NamedTuple):
    message: str
    label: str
    advice: Advice


_WORDING = {
    Form.QUOTIENT: _Wording(
        "both sides of this quotient are infinite for a large exponent, and it is then NaN",
        "infinity over infinity",
        _FOR_SHARES,
    ),
    Form.LOGARITHM: _Wording(
        "this logarithm is infinite for a large exponent, since the exponential overflows",
        "the logarithm of infinity",
        _FOR_LOGARITHM,
    ),
    Form.RECIPROCAL: _Wording(
        "this product is NaN for a large exponent: the exponential is infinite, and its reciprocal is zero",
        "infinity times zero",
        _FOR_SHARES,
    ),
    Form.MASK: _Wording(
        "this product is NaN where the exponential overflows and its other factor is zero",
        "infinity times zero",
        Advice(
            "choose the result with a condition, since a factor of zero does not remove an infinity",
            cuda="choose the result with `keep ? value : 0.0f`, since a factor of zero does not remove an infinity",
            triton="choose the result with `tl.where`, since a factor of zero does not remove an infinity",
        ),
    ),
    Form.UNDERFLOW: _Wording(
        "this product is NaN where one exponential overflows and the other underflows",
        "infinity times zero",
        Advice("take one exponential of the whole exponent: `exp(a - b)` for `exp(a) * exp(-b)`"),
    ),
    Form.DIFFERENCE: _Wording(
        "both sides of this difference are infinite for a large exponent, and it is then NaN",
        "infinity minus infinity",
        Advice("cancel the exponentials by hand, or take the larger out as a factor: `exp(a) * (1 - exp(b - a))`"),
    ),
}


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    causes: dict[Value, Decision] = {}
    for overflow in overflows(kernel):
        evidence = Evidence("range", f"the exponent is {overflow.exponential.exponent(kernel)}")
        confidence = Confidence.POSSIBLE if overflow.is_doubtful else Confidence.LIKELY
        yield _diagnosis(kernel, overflow, confidence, _message(overflow), evidence, causes)


def _message(overflow: Overflow) -> str:
    if overflow.is_decay and overflow.form in (Form.LOGARITHM, Form.QUOTIENT):
        result = "logarithm is infinite" if overflow.form is Form.LOGARITHM else "quotient is NaN"
        return f"this {result} where one exponential overflows, or all of them underflow"
    return _WORDING[overflow.form].message


def check_run(run: Run) -> Iterator[Diagnosis]:
    causes: dict[Value, Decision] = {}
    for fault, overflow in overflowed_results(run):
        account = f"{actor_name(run, fault.actor)} takes the exponential of {fault.operands[0] * math.log(2):.5g}"
        if overflow.form is Form.LOGARITHM:
            message = "the exponential overflows, so this logarithm is infinite"
        elif overflow.form is Form.QUOTIENT:
            message = "both sides of this quotient overflow, so it is NaN"
        else:
            message = "the exponential overflows and its reciprocal is zero, so this product is NaN"
        yield _diagnosis(run.kernel, overflow, Confidence.OBSERVED, message, witness(fault, account), causes)


def _diagnosis(
    kernel: Kernel,
    overflow: Overflow,
    confidence: Confidence,
    message: str,
    evidence: Evidence,
    causes: dict[Value, Decision],
) -> Diagnosis:
    exponential = overflow.exponential
    related = pointing_at(exponential.value, f"this overflows above {exponential.threshold:.1f}")
    if overflow.form in (Form.MASK, Form.UNDERFLOW):
        related += pointing_at(overflow.total, "this can be zero")
    diagnosis = Diagnosis(
        overflow.result.instruction,
        confidence,
        message,
        _advice(overflow),
        label="the logarithm of zero" if overflow.is_inverse else _WORDING[overflow.form].label,
        related=related,
        evidence=(evidence, *(fast_math_cause(kernel, "exponential") if exponential.is_approximate else ())),
    )
    # The shares of one softmax have one divisor.
    return diagnosis._replace(cause=causes.setdefault(overflow.total, diagnosis.as_cause("exponential")))


def _advice(overflow: Overflow) -> Advice:
    if overflow.is_hyperbolic and overflow.form in (Form.QUOTIENT, Form.RECIPROCAL) and not overflow.is_logistic:
        return _FOR_TANH
    if not overflow.is_logistic:
        return _WORDING[overflow.form].advice
    if overflow.is_inverse:
        return _FOR_SOFTPLUS.within("`log(1 / (1 + exp(x)))` is minus a softplus; {}")
    return _FOR_SOFTPLUS if overflow.form is Form.LOGARITHM else _FOR_LOGISTIC


CHECKS = Checks(check=check, check_run=check_run)
