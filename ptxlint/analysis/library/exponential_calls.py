"""Where the kernel takes an exponential, and of what.

An approximate one is an `ex2`. An accurate one is inlined, and is known by the step that makes it infinite:

    expf, exp10f    ex2(fma(x, low, fma(x, high, -n))), which is then scaled by 2^n
    sinhf, coshf    ex2(log2(e) * fma(n, low, fma(n, high, |x|))), scaled likewise
    expm1f          n > 128 ? infinity : ...,  where n = rint(log2(e) * x)
    exp in libclc   x < 88.72 ? ... : infinity
    exp of doubles  x < 0 ? 0 : x + infinity,  on the path for large arguments

`pow`, the hyperbolic functions of doubles, and libclc's functions of doubles are not recognised.
"""

import math
from typing import NamedTuple

from ptxlint.analysis.facts import Facts
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.library.approximations import Approximations
from ptxlint.analysis.ranges.floats import whole_rounding
from ptxlint.analysis.ranges.intervals import Interval, multiply

_LOG2_E = math.log2(math.e)
_FIRST_INFINITE_POWER = {16: 16, 32: 128, 64: 1024}
_LIBCLC_SCALES = {"88.723": _LOG2_E, "-88.723": -_LOG2_E, "128": 1.0, "-128": -1.0}
"""By the argument at which `exp` or `exp2` overflows. The compiler folds a negation into that test."""
_MOST_STEPS_IN_EXPM1 = 8


class Exponential(NamedTuple):
    """Two to the power of `scale * argument`."""

    value: Value
    """The step whose infinity goes on to the function's result."""
    argument: Value
    scale: float = 1.0
    bits: int = 32
    """Of the type that holds the result."""
    is_approximate: bool = False

    @property
    def threshold(self) -> float:
        """The natural logarithm of the least result that overflows."""
        return _FIRST_INFINITE_POWER[self.bits] / _LOG2_E

    def exponent(self, kernel: Facts) -> Interval:
        """Returns the range of the result's natural logarithm."""
        argument = kernel.ranges.real(self.argument, self.value.block, max(self.value.opcode.bits, 32))
        return multiply(argument, Interval(self.scale / _LOG2_E, self.scale / _LOG2_E))

    def has_test(self, kernel: Facts, test: Value) -> bool:
        """True for a comparison within the function, by which it picks one of its own special cases."""
        if self.value.op == "add":
            return any(self.value in select.args for select in kernel.users[test])
        places = (value.instruction.position if value.instruction else None for value in (self.value, test))
        return self.value.op == "selp" and len(set(places)) == 1


def find_exponentials(kernel: Facts, approximations: Approximations) -> dict[Value, Exponential]:
    found = [_from_ex2(kernel, approximations, value) for value in kernel.values_of("ex2")]
    found += (_from_select(kernel, value) for value in kernel.values_of("selp") if value.opcode.is_float)
    return {exponential.value: exponential for exponential in found if exponential}


def _from_ex2(kernel: Facts, approximations: Approximations, value: Value) -> Exponential | None:
    operand, users = inside(value.args[0]), kernel.users[value]
    if value.opcode.type != "f32":
        return Exponential(value, operand, bits=32 if value.opcode.type.startswith("bf") else 16)
    if any(user.op in ("mul", "fma") and any(side.op == "shl" for side in user.args) for user in users):
        return _accurate(value, operand)
    if whole_rounding(operand):  # A power of two, by which the `erf` of doubles scales its polynomial.
        return None
    narrowed_to = {user.opcode.result_type if user.op == "cvt" else "" for user in users}
    if narrowed_to in ({"f16"}, {"bf16"}):
        return Exponential(value, operand, bits=16 if narrowed_to == {"f16"} else 32)
    return Exponential(value, operand, is_approximate=True) if approximations.is_the_users(value) else None


def _accurate(value: Value, reduced: Value) -> Exponential | None:
    if reduced.op == "fma" and (first := reduced.args[2]).op == "fma" and first.args[0] is reduced.args[0]:
        scale = first.args[1].real(32)
        return Exponential(value, inside(first.args[0]), scale) if scale else None
    if reduced.op == "mul" and (last := reduced.args[0]).op == "fma" and last.args[2].op == "fma":
        magnitude = inside(last.args[2].args[2])
        return Exponential(value, magnitude, _LOG2_E) if magnitude.op == "abs" else None
    return None


def _from_select(kernel: Facts, select: Value) -> Exponential | None:
    chosen, other, test = select.args
    if test.op != "setp" or not test.opcode.is_float:
        return None
    subject, bound = map(inside, test.args[:2])
    if select.opcode.bits == 64:
        if chosen.real(64) == 0 and other.op == "add" and other.args[1].real(64) == math.inf:
            return Exponential(other, inside(other.args[0]), _LOG2_E, 32 if _is_narrowed(kernel, select) else 64)
    elif other.real(32) == math.inf and (scale := _LIBCLC_SCALES.get(f"{bound.real(32) or 0:.5g}")):
        return Exponential(select, subject, scale)
    elif chosen.real(32) == math.inf and bound.real(32) == _FIRST_INFINITE_POWER[32]:
        steps = behind(subject, lambda step: step.op in ("selp", "add", "cvt"), _MOST_STEPS_IN_EXPM1)
        return next((Exponential(select, step) for step in steps if step.op == "mul"), None)
    return None


def _is_narrowed(kernel: Facts, select: Value) -> bool:
    """True if a double's exponential is only kept as a float."""
    users = [user for join in kernel.users[select] for user in kernel.users[join]]
    return bool(users) and all(user.op == "cvt" and user.opcode.result_type == "f32" for user in users)
