"""Which of the approximate results that went wrong in a launch are the user's own, and matter.

The executor reports every instruction, also the `.approx` steps inside accurate functions, and every underflow that
`.ftz` was asked to flush. It follows each wrong result, and one that the thread discards is left out here.
"""

import math
from collections.abc import Iterator

from ptxlint.analysis.float_sources import distance_from_one
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.approximations import Power
from ptxlint.analysis.patterns.angles import is_noise
from ptxlint.analysis.patterns.exponentials.forms import Overflow
from ptxlint.analysis.patterns.exponentials.overflows import spoiled_results
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Inaccuracy

_KEEPING_ZERO: frozenset[Op] = frozenset(("sqrt", "abs", "neg", "mul"))


def bad_powers(run: Run) -> Iterator[tuple[Inaccuracy, Power]]:
    for fault, product in _used(run, "mul", "add", "neg"):
        if fault.kind == "nan":
            sources = set(map(inside, product.args))
            yield from ((fault, power) for power in run.kernel.approximations.powers() if power.logarithm in sources)


def bad_divisions(run: Run) -> Iterator[tuple[Inaccuracy, Value]]:
    for fault, division in _approximations(run, "div"):
        if abs(fault.operands[1]) > 2.0**126 and fault.kind == "error":
            yield fault, division


def overflowed_results(run: Run) -> Iterator[tuple[Inaccuracy, Overflow]]:
    """An infinite exponential on one side only gives the right limit, as in a sigmoid."""
    for fault, exponential in _approximations(run, "ex2"):
        if fault.kind == "infinity":
            results = run.kernel.once(spoiled_results).get(exponential, ())
            yield from ((fault, overflow) for overflow in results if _was_reached(run, overflow.result))


def bad_logarithms(run: Run) -> Iterator[tuple[Inaccuracy, Value]]:
    """Of `1 + x`. The absolute error is tiny, so it is lost in any sum that the result goes into."""
    kernel = run.kernel
    for fault, logarithm in _approximations(run, "lg2"):
        if fault.kind != "error":
            continue
        is_of_a_sum = distance_from_one(kernel, logarithm.args[0], logarithm.block) is not None
        if is_of_a_sum and logarithm in kernel.approximations.logarithms() and not _is_only_added(kernel, logarithm):
            yield fault, logarithm


def bad_waves(run: Run) -> Iterator[tuple[Inaccuracy, Value]]:
    for fault, wave in _approximations(run, "sin", "cos"):
        if fault.kind == "error" and not is_noise(run.kernel, wave):
            yield fault, wave


def harmful_flushes(run: Run) -> Iterator[tuple[Inaccuracy, Value, Value]]:
    """Each with the instruction that then gives an infinity or a NaN. To flush an underflow is what was asked for."""
    kernel = run.kernel
    for fault, value in _used(run):
        if fault.kind != "flush" or not math.isfinite(fault.accurate) or not kernel.once(_is_built_to_flush):
            continue
        victim = value if not math.isfinite(fault.result) else _pole(kernel, value) if fault.result == 0 else None
        if victim is not None and _was_reached(run, victim) and not kernel.library.owns(victim):
            yield fault, value, victim


def _used(run: Run, *ops: Op) -> Iterator[tuple[Inaccuracy, Value]]:
    for fault in run.execution.faults:
        if isinstance(fault, Inaccuracy) and fault.use != "none":
            values = [value for value in run.values(fault.actor.site) if not ops or value.op in ops]
            yield from ((fault, value) for value in values[:1])


def _approximations(run: Run, *ops: Op) -> Iterator[tuple[Inaccuracy, Value]]:
    return ((fault, value) for fault, value in _used(run, *ops) if run.kernel.approximations.is_the_users(value))


def _was_reached(run: Run, value: Value) -> bool:
    return value.instruction is not None and run.has_reached(value.instruction)


def _is_only_added(kernel: Kernel, logarithm: Value) -> bool:
    def passes(value: Value) -> bool:
        return value is logarithm or value.op in ("mul", "neg", "selp", "phi", "cvt")

    results = walk([logarithm], lambda value: kernel.users[value] if passes(value) else ())
    ends = [value for value in results if not passes(value)]
    return all(end.op in ("add", "sub", "fma", "atom", "red") for end in ends)


def _is_built_to_flush(kernel: Kernel) -> bool:
    """In any other build, only the inside of an accurate function has `.ftz`."""
    arithmetic = kernel.values_of("add", "sub", "mul", "fma", "div", "setp")
    return bool(kernel.fast_math_flag) or any("ftz" in value.opcode.qualifiers for value in arithmetic)


def _pole(kernel: Kernel, zero: Value) -> Value | None:
    """An instruction that surely divides by `zero`, or takes its logarithm."""

    def following(value: Value) -> list[Value]:
        return [user for user in kernel.users[value] if user.block is zero.block and user.guard is None]

    for value in walk([zero], lambda source: (user for user in following(source) if user.op in _KEEPING_ZERO)):
        for user in following(value):
            is_pole = user.op in ("rcp", "rsqrt") or (user.op == "div" and user.args[1] is value)
            if is_pole or (user.op == "lg2" and user in kernel.approximations.logarithms()):
                # A select may put another result in its place.
                return None if any(test.op == "setp" for test in kernel.users[value] + kernel.users[zero]) else user
    return None
