"""An approximate sine or cosine has a large argument, and loses its digits.

## What it finds

`__sinf` and `__cosf`, or a plain sine or cosine in a fast-math build. It is a warning where the angle is always above
4,096 radians, or passes that as it grows with a thread's index in the grid. A grid that the launch leaves open is taken
to have 4 million threads, or 512 along each of several axes, and an unknown factor to be 1.

It is a note where the angle grows with another integer or a running sum, or is a product of two unknowns.

Under `ptxlint run` it is a warning where a thread's angle is above 4,096 radians, unless the result seeds a hash.

It is silent on bounded angles, on a remainder by a constant, and on angles that are merely unknown data. It is silent
on `2 * pi * i / n`, unless a frequency multiplies it and another count than `n` bounds `i`.

## Why it matters

The hardware does not reduce the angle exactly. Its error grows with the angle: about 7e-6 at 100 radians, 7e-4 at
10,000, and 0.1 at a million.

## Measured cost

On an H100, 99% of the bad samples' results are wrong: one is 0.098 where it should be -0.049. The fixed versions are
right.

## Bad

```cuda
wave[i] = __sinf(phase * (6.2831853f / PERIOD));
```

## Good

```cuda
wave[i] = __sinf(phase % PERIOD * (6.2831853f / PERIOD));
```

`--fix` calls `sinf` or `cosf` for the intrinsic, unless the kernel computes the angle as a float, whose digits are
then already lost.

## When to ignore it

When the launch keeps the angle small, or when the sine is only a source of noise, as in a shader's hash.
"""

from collections.abc import Iterator
from typing import Literal

from ptxlint.analysis.faults.inaccuracies import bad_waves
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.angles import growing_step, is_noise, is_rounded, ordinary_angle
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import UseAccurateCall
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, Harm
from ptxlint.rules.run_wording import actor_name, witness
from ptxlint.rules.statements import is_intrinsic_call
from ptxlint.rules.wording import fast_math_cause, pointing_at

_LARGE = 4096
_REDUCE = "drop whole turns while the angle is still exact, as an integer or a double"
_FOR_ROUNDED = Advice(
    _REDUCE,
    cuda="count the turns in a `double`, and take `6.2831853f * (float)(turns - rint(turns))` as the angle",
    numba="count the turns in a float64, and take `float32(2 * math.pi * (turns - math.floor(turns)))` as the angle",
).within("{}; an accurate sine is not enough, since a float32 this large has already lost digits")
_FOR_EXACT = Advice(
    f"{_REDUCE}, or use an accurate sine",
    cuda=f"{_REDUCE}, or call `sinf` in a build without `--use_fast_math`",
    numba=f"{_REDUCE}, or compile this kernel without `fastmath`",
    opencl=f"{_REDUCE}, or call `sin` in a build without `-cl-fast-relaxed-math`",
    warp=f"{_REDUCE}, or turn off the module's `fast_math`",
)
_PROBLEMS = {
    Confidence.POSSIBLE: "can grow large, and its error grows with it",
    Confidence.LIKELY: "grows with the thread's index, until its digits are lost",
}


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    causes: dict[Value, Decision] = {}
    for wave in kernel.approximations.of("sin", "cos"):
        angle = kernel.ranges.real(wave.args[0], wave.block)
        step = growing_step(kernel, wave.args[0], _LARGE) if angle.magnitude > _LARGE else None
        if angle.least_magnitude > _LARGE:
            confidence = Confidence.PROVEN
        elif step is None:
            continue
        elif ordinary_angle(launched, wave.args[0], step) > _LARGE and not is_noise(kernel, wave):
            confidence = Confidence.LIKELY
        else:
            confidence = Confidence.POSSIBLE
        diagnosis = _diagnosis(kernel, wave, confidence, Evidence("range", f"the angle is {angle}"), causes)
        yield diagnosis._replace(related=pointing_at(step, "the angle grows with this"), holds_for_any_block=True)


def check_run(run: Run) -> Iterator[Diagnosis]:
    causes: dict[Value, Decision] = {}
    for fault, wave in bad_waves(run):
        error = abs(fault.result - fault.accurate)
        account = f"has an angle of {fault.operands[0]:,.7g} radians, where the result may be off by {error:.1g}"
        evidence = witness(fault, f"{actor_name(run, fault.actor)} {account}")
        yield _diagnosis(run.kernel, wave, Confidence.OBSERVED, evidence, causes)


def _diagnosis(
    kernel: Kernel, wave: Value, confidence: Confidence, evidence: Evidence, causes: dict[Value, Decision]
) -> Diagnosis:
    function: Literal["sin", "cos"] = "sin" if wave.op == "sin" else "cos"
    is_alone = not any(user.op in ("sin", "cos") and user is not wave for user in kernel.users[wave.args[0]])
    remedy = None
    if is_rounded(kernel, wave.args[0]):
        advice = _FOR_ROUNDED
    elif is_alone and is_intrinsic_call(kernel, wave, f"__{function}f"):
        advice, remedy = Advice(f"{_REDUCE}, or call `{function}f` for `__{function}f`"), UseAccurateCall(function)
    else:
        advice = _FOR_EXACT
    problem = _PROBLEMS.get(confidence, "is so large that its digits are lost")
    diagnosis = Diagnosis(
        wave.instruction,
        confidence,
        f"the angle of this approximate {'sine' if wave.op == 'sin' else 'cosine'} {problem}",
        advice,
        label="accurate only for small angles",
        evidence=(evidence, *fast_math_cause(kernel, "sine or cosine")),
        harm=Harm.FORGIVEN,
    )
    # A sine and a cosine of one angle need one reduction.
    own = diagnosis.as_cause("angle", remedy)
    return diagnosis._replace(cause=causes.setdefault(wave.args[0], own))


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
