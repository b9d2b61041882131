"""Hot code calls the general `pow` with a small constant or stepping exponent.

## What it finds

`pow`, `powf` or `**` where a few products and one root would do: a whole or half exponent up to 8, a quarter, or a
third. It also finds an exponent that counts up with a loop while the base stays the same, as in Adam's bias correction.
A kernel's constant powers are one cause. Where the exponent alone makes a float32 power double, `fp64-promotion` is
part of that cause.

It is a warning where the edit would save 5% of the kernel's time. A single float32 power outside any loop is a note,
since a kernel that waits for memory hides much of it.

It is silent on other exponents, on `__powf` and fast-math builds, whose power takes three instructions, on powers that
are under 1% of the kernel's time, and on Numba's `x ** 2` with an integer, which is a product already. OpenCL's `pow`
is not recognised.

## Why it matters

The compiler does not simplify `pow`, not even for a square. The routine takes a logarithm and an exponential in
extended precision and handles each special case: about 80 instructions for a float, and 300 for a double. In C++
`pow(x, 2)` computes in double even where `x` is a float, and so do `x ** 2.0` and `math.pow(x, 2)` in Numba.

## Measured cost

On an H100 the CUDA sample takes 14.8 times as long as its fixed version when its data is in L1, and 1.2 times from
DRAM. On an H200, HeCBench's Adam optimiser takes 2.08 times as long with `powf(beta, t)` as with a running product.

## Bad

```cuda
for (int k = 0; k < count; ++k) total += powf(x[i] - centre[k], 2.0f);
```

## Good

```cuda
for (int k = 0; k < count; ++k) {
    float distance = x[i] - centre[k];
    total += distance * distance;
}
```

`--fix --unsafe-fixes` writes the products and roots for constant exponents.

## When to ignore it

When the last digits matter: each product rounds once, so a running product drifts over thousands of iterations.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.issue import DOUBLE_POWER_SLOTS
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.patterns.powers import SlowPower
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.power_causes import LABEL, power_causes
from ptxlint.rules.rule import Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.weighing import Waste, weighed

_LOGARITHM_SLOTS, _EXPONENTIAL_SLOTS = 36, 40
"""The two halves of a float's power. The compiler takes the first out of a loop that keeps the base."""
_ROOT_SLOTS = 14
_NEGLIGIBLE = 0.01


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    causes = launched.kernel.once(power_causes)
    for cause in dict.fromkeys(causes.values()):
        powers = [power for power in causes if causes[power] is cause]
        yield from weighed(launched, _diagnoses(powers, cause), _NEGLIGIBLE)


def _diagnoses(powers: list[SlowPower], cause: Decision) -> Iterator[tuple[Diagnosis, Waste]]:
    is_slight = len(powers) == 1 and not powers[0].is_double and powers[0].value.block.loop is None
    for power in powers:
        diagnosis = Diagnosis(
            power.value.instruction,
            Confidence.PROVEN,
            "this power runs the general routine, where products would do",
            cause.advice,
            label=LABEL,
            evidence=(Evidence("note", f"the power is computed in {'double' if power.is_double else 'float32'}"),),
            cause=cause,
            edit=EditKind.NONE if is_slight else EditKind.LOCAL,
        )
        yield diagnosis, partial(Work.share_each_run, block=power.value.block, slots=_saved_slots(power))


def _saved_slots(power: SlowPower) -> int:
    if power.exponent is None:
        return DOUBLE_POWER_SLOTS if power.is_double else _EXPONENTIAL_SLOTS
    routine = DOUBLE_POWER_SLOTS if power.is_double else _LOGARITHM_SLOTS + _EXPONENTIAL_SLOTS
    roots = power.exponent.denominator // 2 + (power.exponent < 0)
    return routine - int(abs(power.exponent)) - roots * _ROOT_SLOTS * (2 if power.is_double else 1)


CHECKS = Checks(check_and_weigh=check_and_weigh)
