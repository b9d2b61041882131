"""An approximate logarithm of `1 + x` loses the digits of a small `x`.

## What it finds

`__logf`, or a plain logarithm in a fast-math build, of one plus or minus something. It is a warning where that is
always below 0.001, and a note where it may be. It is also a note on a ratio that is usually near 1, such as
`price[i + 1] / price[i]`.

Under `ptxlint run` it is a warning where a thread's result may be off by 0.1% or more, unless it only goes into a sum.

It is silent where the sum stays away from 1, and on `1 + n` for an integer, which is exact.

## Why it matters

Near 1 the approximation is off by up to 1e-7 whatever the result, and the sum has already rounded `x` by as much. The
relative error is 1% at x = 1e-5, and 94% at 1e-7.

## Measured cost

On an H100, 96% of the bad samples' results are wrong: one is 2.10e-6 where it should be 2.00e-6. The fixed versions are
right, and take up to 1.35 times as long.

## Bad

```cuda
rate[i] = __logf(1.0f + growth);
```

## Good

```cuda
rate[i] = log1pf(growth);
```

`--fix` calls `log1pf` or `math.log1p`, where the 1 is added inside the call.

## When to ignore it

When only the absolute error matters, as when the result is added to something much larger.
"""

from collections.abc import Iterator

from ptxlint.analysis.faults.inaccuracies import bad_logarithms
from ptxlint.analysis.float_sources import distance_from_one, ratio_near_one
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import UseAccurateCall
from ptxlint.rules.rule import Advice, Checks, Diagnosis, Harm
from ptxlint.rules.run_wording import actor_name, witness
from ptxlint.rules.wording import fast_math_cause, pointing_at

_SMALL = 1e-3
_ADVICE = Advice(
    "use a `log1p`, which never forms the sum",
    cuda="call `log1pf(x)`, which never forms the sum",
    numba="call `math.log1p(x)`, which never forms the sum",
    opencl="call `log1p(x)`, which never forms the sum",
    ptx=f"where |x| is below {_SMALL:g}, compute x - x * x / 2 instead, which never forms the sum",
    warp=f"where `wp.abs(x) < {_SMALL:g}`, compute `x - 0.5 * x * x` instead, which never forms the sum",
)
_FOR_RATIO = Advice(
    "compute the logarithm of `a / b` as `log1p((a - b) / b)`",
    cuda="compute the logarithm of `a / b` as `log1pf((a - b) / b)`",
    numba="compute the logarithm of `a / b` as `math.log1p((a - b) / b)`",
    ptx=f"where x = (a - b) / b is below {_SMALL:g} in size, compute the logarithm of a / b as x - x * x / 2",
    warp=f"where `x = (a - b) / b` is below {_SMALL:g} in size, compute the logarithm of `a / b` as `x - 0.5 * x * x`",
)
_LABEL = "off by up to 1e-7 near 1"


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for logarithm in kernel.approximations.logarithms():
        added = distance_from_one(kernel, logarithm.args[0], logarithm.block)
        if added is not None and added.least_magnitude < _SMALL:
            is_small = added.magnitude <= _SMALL
            yield _diagnosis(
                kernel,
                logarithm,
                Confidence.PROVEN if is_small else Confidence.POSSIBLE,
                "x" if is_small else "any small x",
                Evidence("range", f"x is {added}"),
            )
        elif ratio := ratio_near_one(kernel, logarithm.args[0], logarithm.block):
            yield Diagnosis(
                logarithm.instruction,
                Confidence.POSSIBLE,
                "this approximate logarithm loses its digits where the ratio is near 1",
                _FOR_RATIO,
                label=_LABEL,
                related=pointing_at(ratio, "the two sides may be close"),
                evidence=fast_math_cause(kernel, "logarithm"),
                harm=Harm.FORGIVEN,
            )


def check_run(run: Run) -> Iterator[Diagnosis]:
    for fault, logarithm in bad_logarithms(run):
        error = abs(fault.result / fault.accurate - 1)
        account = f"has x = {fault.operands[0] - 1:.2g}, where the result may be off by {error:.1%}"
        yield _diagnosis(
            run.kernel, logarithm, Confidence.OBSERVED, "x", witness(fault, f"{actor_name(run, fault.actor)} {account}")
        )


def _diagnosis(kernel: Kernel, logarithm: Value, confidence: Confidence, lost: str, evidence: Evidence) -> Diagnosis:
    diagnosis = Diagnosis(
        logarithm.instruction,
        confidence,
        f"this approximate logarithm of 1 + x loses the digits of {lost}",
        _ADVICE,
        label=_LABEL,
        related=pointing_at(logarithm.args[0], "1 is added here"),
        evidence=(evidence, *fast_math_cause(kernel, "logarithm")),
        harm=Harm.FORGIVEN,
    )
    return diagnosis._replace(cause=diagnosis.as_cause("logarithm", UseAccurateCall("log1p")))


CHECKS = Checks(check=check, check_run=check_run)
