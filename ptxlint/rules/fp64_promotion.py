"""Float32 data is widened to double, computed on, and narrowed again.

## What it finds

Double arithmetic between a conversion from float32 and one back to it. The usual cause is a literal such as `0.5`,
which is a double in C++ and in Python, or a Python float that is passed as an argument. The finding names each such
literal, integer or argument. A single step outside any loop is a note, and so is a formula that is under 5% of its
kernel's time, or that has a cast to double.

It is silent where doubles are loaded or stored, on a sum in a C++ variable that was declared double, on the reduction
of an angle's range, and on the slow paths of math functions.

## Why it matters

Each conversion is an instruction of its own, and a slow one. Double arithmetic runs at half the float32 rate on
data-centre cards, and at a 32nd or a 64th of it on most others.

## Measured cost

On an H100 the CUDA sample takes 13 times as long as the fixed version when it computes in registers, and 1.01 times
when it streams from DRAM. The Numba sample takes 1.22 and 1.03 times as long. No card with slow doubles was measured.

## Bad

```cuda
temperature = 0.999 * temperature + 0.02;
```

## Good

```cuda
temperature = 0.999f * temperature + 0.02f;
```

`--fix --unsafe-fixes` adds `f` suffixes, or `float32(...)` in Numba.

## When to ignore it

When you want the extra digits, as in a long sum or a difference of nearly equal numbers.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.promotions import find_promotions
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.promotion_causes import Promoters
from ptxlint.rules.rule import Checks, Diagnosis, EditKind
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import pointing_at

_CONVERSION_SLOTS, _ARITHMETIC_SLOTS, _SUBROUTINE_SLOTS = 8, 1, 16
"""What a double costs beyond a float, on a card with fast doubles."""


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    return weighed(launched, _diagnoses(launched.kernel))


def _diagnoses(kernel: Kernel) -> Iterator[tuple[Diagnosis, Waste]]:
    promoters, counted = Promoters(kernel), set[Value]()
    for promotion in find_promotions(kernel):
        first = promotion.first
        cause, labels = promoters.of(promotion)
        own = [step for step in (*promotion.formula, promotion.narrowing) if step not in counted]
        counted.update(own)
        is_slight = first.block.loop is None and promotion.steps <= 1
        diagnosis = Diagnosis(
            first.instruction,
            Confidence.PROVEN,
            "float32 data is computed on in double precision here, and then narrowed again",
            cause.advice,
            label="in double",
            related=(*labels, *pointing_at(promotion.narrowing, "narrowed to float32 here")),
            evidence=(Evidence("note", f"`{first.opcode.text}` lies between `cvt.f64.f32` and `cvt.f32.f64`"),),
            cause=cause,
            edit=EditKind.NONE if is_slight or promoters.is_deliberate(promotion) else EditKind.LOCAL,
        )
        yield diagnosis, partial(_waste, own)


def _waste(steps: list[Value], work: Work) -> float:
    return work.share(sum(work.runs(step.block) * _extra_slots(step) for step in steps))


def _extra_slots(step: Value) -> int:
    if step.op == "cvt":
        return _CONVERSION_SLOTS
    if step.op in ("div", "rcp", "sqrt", "rsqrt", "call"):
        return _SUBROUTINE_SLOTS
    return _ARITHMETIC_SLOTS if step.op == step.opcode.name and step.opcode.type == "f64" else 0


CHECKS = Checks(check_and_weigh=check_and_weigh)
