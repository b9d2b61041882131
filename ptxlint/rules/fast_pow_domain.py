"""An approximate power has a base that may be negative, which gives NaN.

## What it finds

`__powf`, or a plain power in a fast-math build, which is computed as `exp2(y * log2(x))`. It is an error where the base
is always negative, and a warning where the code gives it either sign (a difference, a sine), or raises loaded data
to a whole power. It is a note for an unknown exponent, and where only an argument or an added constant decides the
sign.

Under `ptxlint run` it is an error where a thread gets NaN and uses it, and an accurate power has a result.

It is silent on bases that cannot be negative, and on a fractional constant exponent, for which an accurate power gives
NaN too.

## Why it matters

The logarithm of a negative number is NaN, so `(-1) ** n` and `(x - mean) ** 2` are NaN where an accurate power gives
the right answer.

## Measured cost

On an H100, half of the bad samples' results are NaN. The fixed versions, which multiply, are right and no slower.

## Bad

```cuda
term[i] = __powf(x[i] - mean, 3.0f);
```

## Good

```cuda
float deviation = x[i] - mean;
term[i] = deviation * deviation * deviation;
```

`--fix` writes a small whole power as a product, turns a power of -1 into a select, and otherwise calls `powf` for
`__powf`.

## When to ignore it

When the data keeps the base positive. `fmaxf(x, 0.0f)` or `fabsf(x)` says so in the code, and ends the finding.
"""

from collections.abc import Iterator

from ptxlint.analysis.faults.inaccuracies import bad_powers
from ptxlint.analysis.float_sources import is_from_integer, signed_data, signed_step
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.approximations import Power
from ptxlint.analysis.ranges.intervals import Interval
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import ExpandPower, Remedy, SelectSign, UseAccurateCall
from ptxlint.rules.power_causes import may_be_expanded, rewriting
from ptxlint.rules.rule import Advice, Checks, Diagnosis
from ptxlint.rules.run_wording import actor_name, witness
from ptxlint.rules.statements import is_intrinsic_call
from ptxlint.rules.wording import fast_math_cause, pointing_at
from ptxlint.source.powers import small_exponent

_FOR_SIGN = Advice(
    "choose the sign by the exponent's lowest bit",
    cuda="write the sign as `n & 1 ? -1.0f : 1.0f`",
    numba="write the sign as `-1 if n & 1 else 1`",
    opencl="write the sign as `n & 1 ? -1.0f : 1.0f`",
    warp="write the sign as `wp.where(n % 2 == 0, 1.0, -1.0)`",
)
_LABEL = "computed as exp2(y * log2(x))"
_FOR_SPECIAL_BASE = Advice("test for this case first, or use an accurate power")
_FOR_FRACTION = Advice("a negative number has no fractional power, however accurate: raise the base's absolute value")
_FOR_ANY = Advice(
    "raise the base's absolute value and set the sign yourself, or use an accurate power",
    cuda="raise `fabsf(x)` and set the sign yourself, or call `powf` in a build without `--use_fast_math`",
    numba="raise `abs(x)` and set the sign yourself, or compile this kernel without `fastmath`",
    warp="raise `wp.abs(x)` and set the sign yourself, or turn off the module's `fast_math`",
    opencl="use `pow` or `pown` in a build without `-cl-fast-relaxed-math`",
)


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for power in kernel.approximations.powers():
        base, exponent = kernel.ranges.real(power.base, power.logarithm.block), power.exponent
        is_whole = exponent is not None and exponent.is_integer()
        if base.low >= 0 or (exponent is not None and not is_whole and base.high >= 0):
            continue
        step = None if base.high < 0 else _signed_source(kernel, power, is_whole=is_whole)
        if base.high < 0:
            confidence, message = (
                Confidence.PROVEN,
                "the base of this approximate power is negative, so it is always NaN",
            )
        elif step is not None:
            confidence = Confidence.LIKELY
            message = "the base of this approximate power has either sign; NaN if negative"
        else:
            confidence, message = Confidence.POSSIBLE, "this approximate power is NaN if its base is ever negative"
        advice, remedy = _fix(kernel, power, base)
        diagnosis = Diagnosis(
            power.logarithm.instruction,
            confidence,
            message,
            advice,
            label=_LABEL,
            related=pointing_at(step, "this may be negative"),
            evidence=(Evidence("range", f"the base is {base}"), *fast_math_cause(kernel, "power")),
        )
        yield diagnosis._replace(cause=diagnosis.as_cause("power", remedy))


def _signed_source(kernel: Kernel, power: Power, *, is_whole: bool) -> Value | None:
    """A whole power is expected to work for either sign, so ordinary loaded data counts as signed there."""
    step = signed_step(kernel, power.base, with_offsets=is_whole)
    if step is None and (is_whole or (power.factor is not None and is_from_integer(power.factor))):
        return signed_data(kernel, power.base)
    return step


def check_run(run: Run) -> Iterator[Diagnosis]:
    kernel = run.kernel
    for fault, power in bad_powers(run):
        base, exponent = fault.operands
        advice, remedy = _fix(kernel, power, kernel.ranges.real(power.base, power.logarithm.block))
        account = f"raises {base:.7g} to the power {exponent:.7g} and gets NaN, where {fault.accurate:.7g} is right"
        diagnosis = Diagnosis(
            power.logarithm.instruction,
            Confidence.OBSERVED,
            "the base of this approximate power is negative, so it is NaN"
            if base < 0
            else f"this approximate power is NaN for a base of {base:.7g}",
            advice if base < 0 or remedy else _FOR_SPECIAL_BASE,
            label=_LABEL,
            evidence=(witness(fault, f"{actor_name(run, fault.actor)} {account}"), *fast_math_cause(kernel, "power")),
        )
        yield diagnosis._replace(cause=diagnosis.as_cause("power", remedy))


def _fix(kernel: Kernel, power: Power, base: Interval) -> tuple[Advice, Remedy | None]:
    if power.exponent is not None and not power.exponent.is_integer():
        return _FOR_FRACTION, None
    if base == (-1, -1):
        return _FOR_SIGN, SelectSign()
    if power.exponent is not None and (exponent := small_exponent(power.exponent)):
        advice = f"{rewriting(kernel, power.logarithm, exponent, is_double=False)}, which is right for either sign"
        converts_base = power.base.op == "cvt" and power.base.opcode.type != "f32"
        remedy = ExpandPower(is_approximate=True, converts_base=converts_base)
        return Advice(advice), remedy if may_be_expanded(kernel) else None
    if is_intrinsic_call(kernel, power.logarithm, "__powf"):
        return Advice("call `powf` in place of `__powf`"), UseAccurateCall("pow")
    return _FOR_ANY, None


CHECKS = Checks(check=check, check_run=check_run)
