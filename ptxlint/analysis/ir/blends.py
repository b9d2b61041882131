"""Recognises a choice that is written as arithmetic, `c * x + (1 - c) * y`, where `c` is the outcome of a comparison.

A weight that is loaded is left out, since it may lie between 0 and 1.
"""

from typing import NamedTuple

from ptxlint.analysis.ir.predicates import Term, without_negations
from ptxlint.analysis.ir.values import Value
from ptxlint.ptx.integers import OPPOSITE_COMPARISONS


class Blend(NamedTuple):
    sides: tuple[Value, Value]
    condition: Value


class _Flagged(NamedTuple):
    """The product of `value` and a number that is 1 where `flag` is true, and 0 elsewhere."""

    value: Value
    flag: Term


def blend_of(value: Value) -> Blend | None:
    if value.op in ("fma", "mad"):
        first, second = _flagged(value), _flagged_product(value.args[2])
    elif value.op == "add":
        first, second = map(_flagged_product, value.args[:2])
    else:
        return None
    if first is None or second is None or not _are_opposite(first.flag, second.flag):
        return None
    return Blend((first.value, second.value), first.flag.test)


def _flagged_product(value: Value) -> _Flagged | None:
    product = _before_conversions(value)
    return _flagged(product) if product.op == "mul" else None


def _flagged(product: Value) -> _Flagged | None:
    left, right = product.args[:2]
    for factor, other in ((left, right), (right, left)):
        if flag := _flag(factor):
            return _Flagged(other, flag)
    return None


def _flag(value: Value) -> Term | None:
    """Returns the statement for which the value is 1, if it is 0 otherwise."""
    value, is_inverted = _before_conversions(value), False
    while value.op == "sub" and _constant(value.args[0], value) == 1:
        value, is_inverted = _before_conversions(value.args[1]), not is_inverted
    numbers = [_constant(operand, value) for operand in value.args[:2]]
    if value.op != "selp" or numbers not in ([1, 0], [0, 1]):
        return None
    return without_negations(value.args[2], (numbers[0] == 1) != is_inverted)


def _are_opposite(first: Term, second: Term) -> bool:
    """A compiler may make a second comparison of `1 - c`."""
    if first.test is second.test:
        return first.holds != second.holds
    if first.test.op != "setp" or second.test.op != "setp" or first.holds != second.holds:
        return False
    one, other = (flag.test.opcode.comparison.removesuffix("u") for flag in (first, second))
    return first.test.args == second.test.args and OPPOSITE_COMPARISONS.get(one) == other


def _before_conversions(value: Value) -> Value:
    while value.op == "cvt":
        value = value.args[0]
    return value


def _constant(operand: Value, user: Value) -> float | None:
    if operand.op != "const":
        return None
    return operand.real(user.opcode.bits) if user.opcode.is_float else operand.number
