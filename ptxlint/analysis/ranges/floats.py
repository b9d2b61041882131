"""The least and greatest number that a float can be, if it is no NaN.

Intervals flow forward as in `integers`, narrowed by guards, and a cycle is widened to zero and then to infinity.
A few relations are read off the code: `x * x`, `x - floor(x)`, `x - max(x, y)`, and `a - b` under `a > b`.
The sign of zero is not followed, so the reciprocal of what cannot be negative is taken not to be minus infinity.
"""

import math
from collections.abc import Sequence

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ranges import intervals
from ptxlint.analysis.ranges.guards import Guards, Place, Relation
from ptxlint.analysis.ranges.integers import IntegerRanges
from ptxlint.analysis.ranges.intervals import ANYTHING, INFINITY, NOT_NEGATIVE, NOT_POSITIVE, Interval
from ptxlint.analysis.ranges.spans import unsigned

_FRACTIONS = {"rni": Interval(-0.5, 0.5), "rmi": Interval(0.0, 1.0), "rpi": Interval(-1.0, 0.0), "rzi": Interval(-1, 1)}
_EXPONENT_SHIFT = 23


def whole_rounding(value: Value) -> str | None:
    """The mode of a `floor`, `ceil`, `trunc` or `rint`."""
    is_float_to_float = value.op == "cvt" and value.opcode.is_float and value.opcode.result_type == value.opcode.type
    return next((mode for mode in _FRACTIONS if mode in value.opcode.qualifiers), None) if is_float_to_float else None


class FloatRanges(Solver[Interval]):
    def __init__(self, integers: IntegerRanges, guards: Guards, budget: Budget) -> None:
        super().__init__(budget)
        self._integers = integers
        self._guards = guards

    def at(self, value: Value, block: Block | None, bits: int) -> Interval:
        place = Place(block)
        for source in self._sources(value, place):
            self.of(source)
        return self._read(value, bits, place)

    def inputs(self, value: Value) -> Sequence[Value]:
        return [source for pair in self._operands(value) for source in self._sources(*pair)]

    def transfer(self, value: Value) -> Interval:
        if value.op == "phi":
            return self._phi(value)
        operands = [self._read(operand, value.opcode.bits, place) for operand, place in self._operands(value)]
        if value.op == "cvt":
            result = self._converted(value, operands)
        elif not operands:
            return NOT_NEGATIVE if _is_power_of_two(value) else ANYTHING
        elif value.op in ("selp", "exit", "shfl"):
            result = intervals.hull(operands)
        elif value.op in ("mul", "fma", "mad"):
            is_square = inside(value.args[0]) is inside(value.args[1])
            result = intervals.square(operands[0]) if is_square else intervals.multiply(*operands[:2])
            result = intervals.add(result, operands[2]) if len(operands) > 2 else result
        else:
            result = intervals.OPERATIONS[value.op, len(operands)](*operands)
            if value.op == "sub":
                result = intervals.clipped(result, self._difference(value))
        return intervals.saturated(result) if "sat" in value.opcode.qualifiers else result

    def _operands(self, value: Value) -> list[tuple[Value, Place]]:
        op, code, count = value.op, value.opcode, len(value.args)
        if op in ("selp", "exit", "shfl"):
            count = 2 if op == "selp" else 1
        elif op != "phi":
            is_known = (op, count) in intervals.OPERATIONS or (op, count) in _OWN_OPERATIONS
            if not is_known or code.type not in ("f32", "f64") or _changes_signs(value):
                return []
        if op == "shfl":
            return [(value.args[0], Place(None))]
        return list(zip(value.args[:count], self._guards.places(value), strict=False))

    def _converted(self, value: Value, operands: list[Interval]) -> Interval:
        code = value.opcode
        if code.result_type not in ("f32", "f64") or (code.is_float and not operands):
            return ANYTHING
        if operands:
            return intervals.rounded(operands[0]) if whole_rounding(value) else operands[0]
        span = self._integers.at(value.args[0], value.block, code.bits)
        low, high = (span if code.is_signed else unsigned(span))[:2]
        # The bound of a 64-bit type says nothing about the index that it holds.
        return Interval(low if low >= -1 << 32 else -INFINITY, high if high <= 1 << 32 else INFINITY)

    def _difference(self, value: Value) -> Interval:
        left, right = map(inside, value.args)
        if (mode := whole_rounding(right)) and inside(right.args[0]) is left:
            return _FRACTIONS[mode]
        if _changes_signs(left) or _changes_signs(right):
            return ANYTHING
        if right.op in ("max", "min") and left in map(inside, right.args):
            return NOT_POSITIVE if right.op == "max" else NOT_NEGATIVE
        if left.op in ("max", "min") and right in map(inside, left.args):
            return NOT_NEGATIVE if left.op == "max" else NOT_POSITIVE
        for relation in self._relations(left, Place(value.block)):
            if relation.other is right and relation.comparison[0] in "gl":
                return NOT_NEGATIVE if relation.comparison[0] == "g" else NOT_POSITIVE
        return ANYTHING

    def _phi(self, phi: Value) -> Interval:
        bits = max((argument.opcode.result_bits for argument in phi.args), default=0)
        arriving = [
            self._read(argument, bits, place)
            for argument, place in self._operands(phi)
            if argument.op != "undefined" and all(source in self.facts for source in self._sources(argument, place))
        ]
        old = self.facts.get(phi)
        if not arriving or old is None:
            return intervals.hull(arriving) if arriving else ANYTHING
        new = intervals.hull([old, *arriving])
        if not (phi.block.is_header or phi.block.is_irreducible):
            return new
        return Interval(
            old.low if new.low == old.low else 0.0 if new.low >= 0 else -INFINITY,
            old.high if new.high == old.high else 0.0 if new.high <= 0 else INFINITY,
        )

    def _relations(self, value: Value, place: Place) -> list[Relation]:
        return [each for each in self._guards.on(value, place) if each.test.opcode.type in ("f32", "f64")]

    def _sources(self, value: Value, place: Place) -> list[Value]:
        value = inside(value)
        return [value, *(relation.other for relation in self._relations(value, place))]

    def _read(self, value: Value, bits: int, place: Place) -> Interval:
        value = inside(value)
        result = self._fact(value, bits)
        for _, comparison, other, test in self._relations(value, place):
            bound = self._fact(other, test.opcode.bits)
            if comparison != "ne":
                low = bound.low if comparison[0] != "l" else -INFINITY
                result = intervals.clipped(result, Interval(low, bound.high if comparison[0] != "g" else INFINITY))
        return result

    def _fact(self, value: Value, bits: int) -> Interval:
        if value.op != "const":
            return self.facts[value]
        number = value.real(bits if bits in (32, 64) else 64 if abs(value.number) >> 32 else 32)
        return ANYTHING if number is None or math.isnan(number) else Interval(number, number)


_OWN_OPERATIONS = frozenset((("mul", 2), ("fma", 3), ("mad", 3), ("cvt", 1)))


def _changes_signs(value: Value) -> bool:
    """`min.abs` and `max.xorsign.abs` compare magnitudes."""
    return "abs" in value.opcode.qualifiers


def _is_power_of_two(value: Value) -> bool:
    """Accurate `exp` builds its scale by shifting an integer into the exponent's place."""
    return value.op == "shl" and value.args[1].op == "const" and value.args[1].number == _EXPONENT_SHIFT
