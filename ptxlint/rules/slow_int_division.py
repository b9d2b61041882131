"""An integer is divided by a run-time value in a loop, or in 64 bits.

## What it finds

A `/` or `%` of integers whose divisor is no constant. It is a warning in a loop that only loads and computes. It is
a note in other loops, for a single 64-bit division, and where all divisions by one value are under 2% of the kernel's
work.

It is silent on constant divisors, on a single 32-bit division, and on the divisions with which Numba's `range` and the
compiler's unroller count a loop's trips.

## Why it matters

The GPU has no instruction for it. A 32-bit division takes about 20 instructions and a 64-bit one several times as many,
while a division by a constant is a multiplication. Numba does all index arithmetic in 64 bits.

## Measured cost

On an H100 the CUDA sample takes 1.64 times as long as the fixed version when its data is cached, and 1.06 times from
DRAM. The Numba sample takes 1.48 and 1.24 times as long.

## Bad

```cuda
for (int k = 0; k < taps; ++k) sum += weight[k] * signal[(i + k) % n];
```

## Good

```cuda
for (int k = 0; k < taps; ++k) sum += weight[k] * signal[i + k < n ? i + k : i + k - n];
```

## When to ignore it

When the kernel waits for memory anyway, as most that split a flat index once for each element do.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.divisions import SlowDivision, find_divisions
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import parameter_text

_LABEL = "no instruction does this"
_WASTED_SLOTS = 12
"""As many as the estimate of a kernel's work counts for a division."""


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    return weighed(launched, _diagnoses(launched.kernel))


def _diagnoses(kernel: Kernel) -> Iterator[tuple[Diagnosis, Waste]]:
    by_divisor: dict[Value, list[SlowDivision]] = defaultdict(list)
    for found in find_divisions(kernel):
        by_divisor[found.divisor].append(found)
    for divisor, divisions in by_divisor.items():
        parameter = kernel.parameters.get(divisor.name) if divisor.op == "param" else None
        name = parameter_text(parameter) if parameter else None
        worst = max(divisions, key=lambda found: (found.in_computing_loop, found.value.block.loop is not None)).value
        advice = _advice([division.value for division in divisions], name or "the divisor")
        cause = Decision(worst.instruction, f"divisor {name}", _message(worst, name), advice, _LABEL)
        for division, _, start, in_computing_loop in divisions:
            diagnosis = Diagnosis(
                division.instruction,
                Confidence.PROVEN,
                _message(division, name),
                advice,
                label=_LABEL,
                evidence=(Evidence("note", f"`{division.opcode.text}` has a divisor that is unknown when compiling"),),
                cause=cause,
                edit=EditKind.LOCAL if in_computing_loop else EditKind.NONE,
            )
            yield diagnosis, partial(Work.share_each_run, block=start, slots=_WASTED_SLOTS)


def _message(division: Value, divisor: str | None) -> str:
    how = "is a long subroutine" if division.block.loop is None else "runs in every iteration"
    return f"a {division.opcode.bits}-bit integer division by {divisor or 'a run-time value'} {how}"


def _advice(divisions: list[Value], divisor: str) -> Advice:
    """`divisions` share their divisor."""
    constant = Advice(
        f"make {divisor} a compile-time constant",
        cuda=f"make {divisor} a template parameter",
        numba=f"make {divisor} a global or closure constant",
    )
    if all(division.block.loop is None for division in divisions):
        return Advice(
            f"divide in 32 bits if the numbers fit, or {constant.plain}",
            cuda=f"divide as `unsigned` if the numbers fit, or {constant.cuda}",
            numba=f"{constant.numba}, or launch a 2D grid in place of splitting a flat index",
        )
    if all(division.op == "rem" for division in divisions):
        step = f"step the index and wrap it with a comparison to {divisor}"
    else:
        step = "keep the quotient and the remainder as counters of their own"
    return Advice(*(text and f"{step}, or {text}" for text in constant))


CHECKS = Checks(check_and_weigh=check_and_weigh)
