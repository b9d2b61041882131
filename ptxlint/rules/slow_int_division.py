"""An integer is divided by a run-time value in hot code.

## What it finds

A `/` or `%` of integers whose divisor is no constant. The divisions by one value are one cause, and so are those that
split one flat index. The advice depends on the divisor:

- a power of two, such as a stride that doubles, needs only a mask or a shift;
- an index that steps through a loop, or a neighbour's index, can wrap with a comparison;
- an argument can be a constant, or a template parameter.

It is a warning where such an edit would save 5% of the kernel's time. Outside a loop it takes several divisions, and
15%. It is a note where the divisor changes with the data or the iteration, since no cheap edit removes that.

It is silent on constant divisors, on a single 32-bit division outside a loop, on divisions that are under 1% of the
kernel's time (5% outside a loop), and on those with which Numba's `range` and the compiler's unroller count a loop's
trips.

## Why it matters

The GPU has no integer divide. A 32-bit division takes about 20 instructions and a 64-bit one several times as many,
while a division by a constant is a multiplication. Numba does all index arithmetic in 64 bits. A load whose address
comes from a division waits for it, so even a kernel that streams from memory gains.

## Measured cost

On an H100 the CUDA sample takes 1.64 times as long as the fixed version when its data is cached, and 1.06 times from
DRAM. The Numba sample takes 1.48 and 1.24 times as long. A block sum that picks its threads with `tid % (2 * s)` takes
twice as long as with a mask.

## Bad

```cuda
for (int k = 0; k < taps; ++k) sum += weight[k] * signal[(i + k) % n];
```

## Good

```cuda
for (int k = 0; k < taps; ++k) sum += weight[k] * signal[i + k < n ? i + k : i + k - n];
```

`--fix` writes a mask for a `%` whose divisor is a power of two.

## When to ignore it

When the divisor takes too many values to compile a kernel for each, and the index does not step.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.issue import division_slots, issue_slots
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.divisions import (
    Divisor,
    SlowDivision,
    allows_a_mask,
    find_divisions,
    is_in_a_long_loop,
    is_repeated,
    picks_threads,
    steps_in_its_loop,
    wraps_a_neighbour,
)
from ptxlint.analysis.pointees import field_at
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import MaskRemainder
from ptxlint.rules.causes import PICKS_THREADS
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.statements import statement_of
from ptxlint.rules.weighing import Waste, heat, weighed
from ptxlint.rules.wording import parameter_text

_LABEL = "the GPU has no integer divide"
_REPLACEMENT_SLOTS = 4
"""For each 32 bits: a multiplication and shifts, or a comparison and a select."""
_NEGLIGIBLE_IN_A_LOOP, _NEGLIGIBLE_ONCE = 0.01, 0.05
"""Shares of a kernel. A real loop may be much longer than an invented one."""
_MOST_NAMED = 6
_WHY_BITS_DO = {
    Divisor.POWER_OF_TWO: "the divisor is a power of two, so",
    Divisor.PART_OF_BLOCK: "if the block's size is a power of two,",
    Divisor.VARYING: "if the divisor is a power of two,",
}


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    for group in find_divisions(kernel):
        if is_repeated(group) or any(division.value.opcode.bits == 64 for division in group):
            is_in_a_loop = any(division.start.loop for division in group)
            least = _NEGLIGIBLE_IN_A_LOOP if is_in_a_loop else _NEGLIGIBLE_ONCE
            yield from weighed(launched, _diagnoses(kernel, group), least)


def _diagnoses(kernel: Kernel, group: list[SlowDivision]) -> Iterator[tuple[Diagnosis, Waste]]:
    worst = max(group, key=lambda division: heat(division.written))
    names = _divisor_names(kernel, group)
    advice = _advice(kernel, group, worst, names)
    if advice is None:
        advice, edit = _without_cheap_edit(worst), EditKind.NONE
    elif worst.start.loop is not None:
        edit = EditKind.LOCAL
    else:
        edit = EditKind.STRUCTURAL if is_repeated(group) else EditKind.NONE
    key = PICKS_THREADS if picks_threads(kernel, worst) else f"divisor {' '.join(names)}"
    remedy = MaskRemainder() if all(allows_a_mask(kernel, division) for division in group) else None
    cause = Decision(worst.value.instruction, key, _message(worst, names), advice, _LABEL, remedy)
    reciprocals = {division: _repeated_reciprocal(kernel, division) for division in group}
    for division in group:
        value = division.value
        diagnosis = Diagnosis(
            value.instruction,
            Confidence.PROVEN,
            _message(division, _divisor_names(kernel, [division])),
            advice,
            label=_LABEL,
            evidence=(Evidence("note", f"`{value.opcode.text}` has a divisor that is unknown when compiling"),),
            cause=cause,
            edit=edit,
        )
        yield diagnosis, partial(_waste, division, reciprocals)


def _repeated_reciprocal(kernel: Kernel, division: SlowDivision) -> int:
    """`Work` leaves out the divisor's reciprocal, which ptxas takes before a loop. That helps only if it is long."""
    value = division.usual_path
    return 0 if is_in_a_long_loop(kernel, division) else issue_slots(value.opcode) - division_slots(value)


def _waste(division: SlowDivision, reciprocals: dict[SlowDivision, int], work: Work) -> float:
    value = division.usual_path
    saved = division_slots(value) + reciprocals[division] - _REPLACEMENT_SLOTS * max(value.opcode.bits // 32, 1)
    left_out = work.share(sum(work.runs(other.start) * slots for other, slots in reciprocals.items()))
    return work.share_each_run(division.start, saved) / (1 + left_out)


def _divisor_names(kernel: Kernel, divisions: list[SlowDivision]) -> list[str]:
    """Returns the parameters behind the divisors, or else the divisors as the source writes them."""
    names = []
    for division in divisions:
        parameters = [_parameter_name(kernel, source) for source in division.sources]
        if parameters and all(parameters):
            names += parameters
        elif written := _divisor_as_written(kernel, division):
            names.append(f"`{written}`")
        else:
            names += filter(None, (_owner_name(kernel, source) for source in division.sources))
    return list(dict.fromkeys(names))


def _parameter_name(kernel: Kernel, source: Value) -> str:
    """Returns nothing for a field of a struct, whose name the PTX lacks."""
    parameter = kernel.parameters.get(source.name) if source.op == "param" else None
    return parameter_text(parameter) if parameter and kernel.variables[source.name].type != "b8" else ""


def _owner_name(kernel: Kernel, source: Value) -> str:
    parameter = kernel.parameters.get(source.name) if source.op == "param" else None
    if parameter is None:
        return ""
    if parameter.name and (field := field_at(kernel, parameter, source.number)):
        return f"`{parameter.name}.{field}`"
    return _parameter_name(kernel, source) or f"the divisor in {parameter_text(parameter)}"


def _divisor_as_written(kernel: Kernel, division: SlowDivision) -> str | None:
    """The compiler turns `i / n * n` into a remainder, and takes a remainder from a quotient."""
    is_remainder = division.value.op == "rem"
    own = _as_written(kernel, division, is_remainder=is_remainder)
    return own or _as_written(kernel, division, is_remainder=not is_remainder)


def _as_written(kernel: Kernel, division: SlowDivision, *, is_remainder: bool) -> str | None:
    """Returns the divisor, if all remainders or all quotients of the statement have the same one."""
    statement = statement_of(kernel, division.written.instruction)
    written = statement.source.divisions() if statement else []
    alike = {operator.divisor for operator in written if operator.is_remainder == is_remainder}
    return alike.pop() if len(alike) == 1 else None


def _message(division: SlowDivision, names: list[str]) -> str:
    bits, where = division.value.opcode.bits, "thread" if division.start.loop is None else "iteration"
    if names[1:] and len(division.sources) < len(names):
        return f"{bits}-bit integer divisions by {listed(names)} run in every {where}"
    divisor = names[0] if len(names) == 1 else "a run-time value"
    return f"a {bits}-bit integer division by {divisor} runs in every {where}"


def _advice(kernel: Kernel, group: list[SlowDivision], worst: SlowDivision, names: list[str]) -> Advice | None:
    """Returns None if no cheap edit removes the divisions."""
    is_stride_of_a_tree = worst.kind is Divisor.VARYING and picks_threads(kernel, worst)
    if worst.kind in (Divisor.POWER_OF_TWO, Divisor.PART_OF_BLOCK) or is_stride_of_a_tree:
        return Advice(_with_bits(kernel, group, worst))
    divisor = listed(names, _MOST_NAMED) or "the divisor"
    counting = _with_comparisons(group) if names[1:] else _with_a_comparison(kernel, group, worst, divisor)
    if worst.kind is Divisor.VARYING:
        return Advice(counting) if counting else None
    if names[1:]:
        constant = Advice(
            f"make {divisor} compile-time constants",
            cuda=f"make {divisor} template parameters",
            numba=f"make {divisor} global or closure constants",
        )
    else:
        constant = Advice(
            f"make {divisor} a compile-time constant",
            cuda=f"make {divisor} a template parameter",
            numba=f"make {divisor} a global or closure constant",
        )
    if counting is None:
        return constant
    # In a grid-stride loop a thread has few iterations, so counters would save little.
    if wraps_a_neighbour(worst) or steps_in_its_loop(kernel, worst, by_little=True):
        return Advice(*(text and f"{counting}, or {text}" for text in constant))
    return Advice(*(text and f"{text}, or if the loop is long, {counting}" for text in constant))


def _with_a_comparison(kernel: Kernel, group: list[SlowDivision], worst: SlowDivision, divisor: str) -> str | None:
    is_all_remainders = all(division.value.op == "rem" for division in group)
    if steps_in_its_loop(kernel, worst):
        if is_all_remainders:
            return f"step the index and wrap it with a comparison to {divisor}"
        return "keep the quotient and the remainder as counters of their own"
    if worst.kind is Divisor.FIXED and is_all_remainders and any(map(wraps_a_neighbour, group)):
        return f"wrap the index with a comparison if it stays under twice {divisor}"
    return None


def _with_comparisons(group: list[SlowDivision]) -> str | None:
    """For several divisors, as where each axis of a lattice wraps around."""
    is_all_fixed_remainders = all(division.value.op == "rem" and division.kind is Divisor.FIXED for division in group)
    if is_all_fixed_remainders and any(map(wraps_a_neighbour, group)):
        return "wrap each index with a comparison if it stays under twice its divisor"
    return None


def _with_bits(kernel: Kernel, group: list[SlowDivision], worst: SlowDivision) -> str:
    edits = []
    # The compiler computes a remainder from the quotient where it has both.
    written = next(filter(None, (_as_written(kernel, division, is_remainder=True) for division in group)), None)
    if written or any(division.value.op == "rem" for division in group):
        quotient_by = None if written else _as_written(kernel, worst, is_remainder=False)
        if quotient_by and worst.value.op == "rem":
            edits.append(f"round down with a mask, `& ~({quotient_by} - 1)`")
        else:
            edits.append(f"take the remainder with a mask, `& ({written or 'divisor'} - 1)`")
    if any(division.value.op == "div" for division in group):
        edits.append("keep the divisor's exponent and divide with a shift")
    alternative = ", or give the work to consecutive threads" if picks_threads(kernel, worst) else ""
    return f"{_WHY_BITS_DO[worst.kind]} {', and '.join(edits)}{alternative}"


def _without_cheap_edit(division: SlowDivision) -> Advice:
    if division.value.opcode.bits < 64:
        return Advice("if one divisor serves many divisions, multiply by its precomputed reciprocal")
    return Advice(
        "divide in 32 bits if the numbers fit",
        cuda="divide as `unsigned` if the numbers fit",
        numba="convert both numbers with `uint32(...)` if they fit",
    )


CHECKS = Checks(check_and_weigh=check_and_weigh)
