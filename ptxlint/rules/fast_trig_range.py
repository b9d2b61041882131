"""An approximate sine or cosine has a large argument, and loses its digits.

## What it finds

`__sinf` and `__cosf`, or a plain sine or cosine in a fast-math build, of an angle that is always above 4,096 radians (a
warning), or that grows with an index, an unbounded integer or a running sum (a note).

Under `ptxlint run` it is a warning where a thread's angle is above 4,096 radians, unless the result seeds a hash.

It is silent on bounded angles, on `2 * pi * i / n`, and on angles that are merely unknown data.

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

`--fix` calls `sinf` or `cosf` for the intrinsic, unless the angle is a large product, whose digits are already lost.

## When to ignore it

When the launch keeps the angle small, or when the sine is only a source of noise, as in a shader's hash.
"""

from collections.abc import Iterator
from typing import Literal

from ptxlint.analysis.faults.inaccuracies import bad_waves
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.float_sources import growing_step
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import UseAccurateCall
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, Harm
from ptxlint.rules.run_wording import actor_name, witness
from ptxlint.rules.statements import is_intrinsic_call
from ptxlint.rules.wording import fast_math_cause, pointing_at

_LARGE = 4096
_REDUCE = "drop whole turns while the angle is still exact, as an integer or a double"
_ADVICE = Advice(
    f"{_REDUCE}, or use an accurate sine",
    cuda=f"{_REDUCE}, or call `sinpif`, which fast math leaves accurate",
    numba=f"{_REDUCE}, or compile this kernel without `fastmath`",
    opencl=f"{_REDUCE}, or call `sinpi`",
)


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    causes: dict[Value, Decision] = {}
    for wave in kernel.approximations.of("sin", "cos"):
        angle = kernel.ranges.real(wave.args[0], wave.block)
        step = growing_step(kernel, wave.args[0], _LARGE) if angle.magnitude > _LARGE else None
        is_large = angle.least_magnitude > _LARGE
        if is_large or step is not None:
            confidence = Confidence.PROVEN if is_large else Confidence.POSSIBLE
            diagnosis = _diagnosis(kernel, wave, confidence, Evidence("range", f"the angle is {angle}"), causes)
            yield diagnosis._replace(related=pointing_at(step, "the angle grows with this"))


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
    is_lone_call = is_alone and is_intrinsic_call(kernel, wave, f"__{function}f")
    problem = (
        "can grow large, and its error grows with it"
        if confidence is Confidence.POSSIBLE
        else "is so large that its digits are lost"
    )
    diagnosis = Diagnosis(
        wave.instruction,
        confidence,
        f"the angle of this approximate {'sine' if wave.op == 'sin' else 'cosine'} {problem}",
        Advice(f"{_REDUCE}, or if the float is exact too, call `{function}f` for `__{function}f`")
        if is_lone_call
        else _ADVICE,
        label="accurate only for small angles",
        evidence=(evidence, *fast_math_cause(kernel, "sine or cosine")),
        harm=Harm.FORGIVEN,
    )
    # A sine and a cosine of one angle need one reduction.
    own = diagnosis.as_cause("angle", UseAccurateCall(function) if is_lone_call else None)
    return diagnosis._replace(cause=causes.setdefault(wave.args[0], own))


CHECKS = Checks(check=check, check_run=check_run)
