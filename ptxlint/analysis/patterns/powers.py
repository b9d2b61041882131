"""Calls of the accurate `pow` whose exponent is a small constant, or steps with a loop.

libdevice inlines the power of floats. It multiplies the base's logarithm by the exponent, and tests that product
against 152 for overflow. The power of doubles is a call, which loses any argument that is one constant throughout the
module. The test for infinities that follows it adds the base to the exponent, and so still has both.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value, inside, is_arithmetic
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.ptx.libraries import is_power_routine
from ptxlint.source.powers import small_exponent

_OVERFLOWING_PRODUCT = 152.0
_ROOT_OF_A_HALF = 0x3F3504F3
_MOST_VISITED = 80


class SlowPower(NamedTuple):
    value: Value
    """The call, or the product of the logarithm and the exponent."""
    base: Value | None
    """None for a constant."""
    exponent: Fraction | None
    """None if it steps."""

    @property
    def is_double(self) -> bool:
        return self.value.op == "call"

    @property
    def converts_base(self) -> bool:
        base = self.base
        return base is not None and base.op == "cvt" and base.opcode.type != base.opcode.result_type


def find_slow_powers(kernel: Kernel) -> list[SlowPower]:
    found = []
    for value, base, exponent in (*_float_powers(kernel), *_double_powers(kernel)):
        if value.instruction is None or kernel.library.is_in_library_source(value.instruction):
            continue
        if (number := exponent.real(64 if value.op == "call" else 32)) is not None:
            if base is not None and (small := small_exponent(number)):
                found.append(SlowPower(value, base, small))
        elif _steps_up(kernel, value, exponent) and (base is None or _is_invariant(base, value)):
            found.append(SlowPower(value, base, None))
    return found


def _float_powers(kernel: Kernel) -> Iterator[tuple[Value, Value | None, Value]]:
    for test in kernel.values_of("setp"):
        size = test.args[0]
        if test.opcode.type != "f32" or test.args[1].real(32) != _OVERFLOWING_PRODUCT or size.op != "abs":
            continue
        product = size.args[0]
        if product.op == "mul" and "rn" in product.opcode.qualifiers:
            logarithm, exponent = product.args
            yield product, _base_of(kernel, logarithm), inside(exponent)


def _base_of(kernel: Kernel, logarithm: Value) -> Value | None:
    """The logarithm splits the base's bits around the root of a half, after a select that scales a subnormal."""
    kernel.budgets["floats"].spend(_MOST_VISITED // 8)
    for step in behind(logarithm, lambda value: is_arithmetic(value) and value.op != "abs", _MOST_VISITED):
        if step.op == "add" and step.args[1].op == "const" and step.args[1].number == -_ROOT_OF_A_HALF:
            size = inside(step.args[0])
            base = _without_abs(size.args[1] if size.op == "selp" else size)
            return None if base.op == "const" else base
    return None


def _double_powers(kernel: Kernel) -> Iterator[tuple[Value, Value | None, Value]]:
    for call in kernel.values_of("call"):
        # The first argument of a `call` stands for the callee.
        arguments = [inside(argument) for argument in call.args[1:]] if is_power_routine(call.name) else []
        if len(arguments) == 2:
            base = _without_abs(arguments[0])
            yield call, None if base.op == "const" else base, arguments[1]
        elif arguments and (lost := _constant_beside(kernel, call, arguments[0])):
            is_base = arguments[0].op == "abs"
            yield (call, _without_abs(arguments[0]), lost) if is_base else (call, None, arguments[0])


def _constant_beside(kernel: Kernel, call: Value, operand: Value) -> Value | None:
    """Returns the argument that the call has lost, from the first sum after it whose bits are tested."""
    sums = [
        user
        for form in (operand, _without_abs(operand))
        for user in kernel.users[form]
        if user.op == "add" and user.order > call.order and any(test.op == "unpack" for test in kernel.users[user])
    ]
    first = min(sums, key=lambda total: total.order, default=None)
    return next((side for side in first.args if side.op == "const"), None) if first else None


def _without_abs(value: Value) -> Value:
    value = inside(value)
    return inside(value.args[0]) if value.op == "abs" else value


def _steps_up(kernel: Kernel, power: Value, exponent: Value) -> bool:
    """True if the exponent is an integer that grows by a constant in each iteration of the power's loop."""

    def terms(value: Value) -> list[Value]:
        if value.op in ("add", "cvt"):
            return value.args
        is_scaled = value.op in ("shl", "mul") and value.args[1].op == "const" and value.args[1].number > 0
        return value.args[:1] if is_scaled or value.op in ("sub", "selp") else []

    loop = power.block.loop
    if loop is None:
        return False
    found = list(walk([exponent], terms, _MOST_VISITED))
    moving = [value for value in found if not terms(value) and not _is_invariant(value, power)]
    counters = [kernel.counters.linear(value) for value in moving]
    return bool(counters) and all(
        counter and not counter.step.terms and counter.step.constant > 0 for counter in counters
    )


def _is_invariant(value: Value, power: Value) -> bool:
    loop = power.block.loop
    return value.op in ("const", "param") or loop is None or value.block not in loop
