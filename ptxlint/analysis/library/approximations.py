"""The approximate functions that the user asked for, apart from the `.approx` steps inside accurate ones.

Accurate `expf` scales its `ex2` by a power of two, `cbrtf` refines a first guess from `lg2`, and so on. These steps are
known by the instructions around them, since libdevice is inlined under the user's own line.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.facts import Facts
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.analysis.library.ownership import Library

_FOLDED_EXPONENTS = {"add": 2.0, "neg": -1.0}
"""The compiler writes `2 * x` as `x + x`."""


class Power(NamedTuple):
    """`ex2(exponent * lg2(base))`."""

    logarithm: Value
    base: Value
    exponent: float | None
    """Where it is a constant."""
    factor: Value | None = None
    """The exponent's value, unless the compiler folded it."""


class Approximations:
    def __init__(self, kernel: Facts, library: Library) -> None:
        self._library = library
        self._kernel = kernel

    def of(self, *ops: Op) -> list[Value]:
        return [value for value in self._kernel.values_of(*ops) if self.is_the_users(value)]

    def is_the_users(self, value: Value) -> bool:
        code = value.opcode
        if "approx" not in code.qualifiers or code.type != "f32" or len(value.args) != 1 + (value.op == "div"):
            return False
        is_step = _STEPS.get(value.op)
        return not (is_step and is_step(value, self._kernel.users[value])) and not self._library.owns(value)

    def powers(self) -> Iterator[Power]:
        for logarithm in self.of("lg2"):
            for product in self._kernel.users[logarithm]:
                if not any(user.op == "ex2" for user in self._kernel.users[product]):
                    continue
                others = [factor for factor in product.args if inside(factor) is not logarithm]
                if product.op == "mul" and others:
                    yield Power(logarithm, logarithm.args[0], others[0].real(32), inside(others[0]))
                elif product.op in _FOLDED_EXPONENTS and not others:
                    yield Power(logarithm, logarithm.args[0], _FOLDED_EXPONENTS[product.op])

    def logarithms(self) -> list[Value]:
        """The logarithms that are not part of a power."""
        of_powers = {power.logarithm for power in self.powers()}
        return [logarithm for logarithm in self.of("lg2") if logarithm not in of_powers]


def _is_exponential_step(value: Value, users: list[Value]) -> bool:
    argument = value.args[0]
    is_scaled = any(user.op in ("mul", "fma") and any(side.op == "shl" for side in user.args) for user in users)
    source = argument.args[0].args[0] if argument.op == "mul" and argument.args[0].op == "lg2" else argument
    seeds_a_double = source.op == "cvt" and source.opcode.bits == 64 and all(user.op == "cvt" for user in users)
    is_expm1 = argument.op == "selp" and {user.op for user in users} == {"add", "fma"}
    is_erf = argument.op == "fma" and argument.args[1] is argument.args[2] and argument.args[1].op == "selp"
    return is_scaled or seeds_a_double or is_expm1 or is_erf


def _is_logarithm_step(value: Value, users: list[Value]) -> bool:
    argument = value.args[0]
    seeds_a_cube_root = argument.op == "cvt" and argument.args[0].op == "pack"
    # The inverse error functions choose a polynomial by the logarithm's size.
    is_tested = any(user.op == "setp" and (user.args[1].real(32) or 0) < -8 for user in users)
    return seeds_a_cube_root or (is_tested and any(user.op == "neg" for user in users))


def _is_division_step(value: Value, users: list[Value]) -> bool:
    """`fmodf` and `remainderf` estimate a whole quotient."""
    return all(side.op == "abs" for side in value.args) and all(user.op == "cvt" for user in users)


_STEPS = {"ex2": _is_exponential_step, "lg2": _is_logarithm_step, "div": _is_division_step}
