"""What each pure instruction does to lane values: sums keep their form, and `ptx.integers` evaluates the rest."""

import operator
from collections.abc import Callable, Sequence
from functools import cache

from ptxlint.analysis.threads.lane_values import Arithmetic, LaneValue, unbounded
from ptxlint.ptx.integers import IntegerType, is_plain_integer, semantics
from ptxlint.ptx.opcodes import Opcode

Operation = Callable[[Arithmetic, Opcode, Sequence[LaneValue]], LaneValue]


@cache
def operation(code: Opcode) -> Operation:
    if code.name == "cvta":
        return _address_conversion
    if not is_plain_integer(code) or "hi" in code.qualifiers:
        return _any
    return _OPERATIONS.get(code.name, _any)


def _any(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    concrete = semantics(code)
    if concrete is None or len(operands) != len(concrete.operand_types):
        return math.function_of(operands)
    is_exact = all(operand.unknown is None for operand in operands)
    return math.apply(concrete, operands) if is_exact else math.function_of(operands)


def _address_conversion(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    """Each space is a window at a round address, so distances and alignment are kept."""
    return operands[0]


def _add(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    return math.add(operands[0], operands[1])


def _subtract(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    return math.add(operands[0], math.scale(operands[1], -1))


def _negate(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    return math.scale(operands[0], -1)


def _complement(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    if code.bits == 1 and operands[0].unknown is not None:
        return math.function_of(operands)
    return math.add(math.scale(operands[0], -1), math.constant(1 if code.bits == 1 else -1))


def _multiply(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    type = IntegerType(code.bits, code.is_signed or "wide" not in code.qualifiers)
    a, b = math.read(operands[0], type), math.read(operands[1], type)
    if a.is_constant or b.is_constant:
        product = math.scale(b, a.base) if a.is_constant else math.scale(a, b.base)
    elif a.unknown is None and b.unknown is None:
        product = math.apply(_PRODUCT, (a, b))
    else:
        product = math.function_of((a, b), a.known_zero_bits + b.known_zero_bits)
    return math.add(product, operands[2]) if len(operands) > 2 else product


def _shift_left(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    value, count = operands
    if count.is_constant and 0 <= count.base < code.bits:
        return math.scale(math.read(value, IntegerType(code.bits, True)), 1 << count.base)
    if value.unknown is None and count.unknown is None:
        return _any(math, code, operands)
    return math.function_of(operands, value.known_zero_bits)


def _shift_right(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    value, count = operands
    if value.unknown is None or not count.is_constant or not 0 <= count.base < code.bits:
        return _any(math, code, operands)
    return math.shift_right(math.read(value, IntegerType(code.bits, code.is_signed)), count.base)


def _convert(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    value = math.read(operands[0], IntegerType(code.bits, code.is_signed))
    if value.unknown is not None and code.result_bits < 32 and not value.offsets.is_constant:
        # Narrow integers wrap in earnest.
        return math.function_of((value,), min(value.known_zero_bits, code.result_bits))
    return math.read(value, IntegerType(code.result_bits, code.result_type.startswith("s")))


def _bitwise(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    value, bits = operands if operands[1].unknown is None else operands[::-1]
    if value.unknown is None:
        return _any(math, code, operands)
    if code.bits == 1:
        if bits.unknown is not None or code.name == "xor":
            return math.function_of(operands)
        decided = math.constant(int(code.name == "or"))
        return math.select(value, decided, bits) if code.name == "and" else math.select(decided, value, bits)
    if bits.unknown is None:
        bits = math.read(bits, IntegerType(code.bits, True))
        low, high = bits.base + bits.offsets.low, bits.base + bits.offsets.high
        above = low >> value.zero_bits
        if above == high >> value.zero_bits and above in (0, -1) and not (above and code.name == "xor"):
            # The known operand is all zeros, or all ones, over the bits that the unknown part can touch.
            known = math.apply(_BITWISE[code.name], (math.low_part(value), bits))
            if (code.name == "and") == (above == 0):
                return known
            return math.inexact(*known[:2], value.unknown, value.zero_bits)
    combine = max if code.name == "and" else min
    return math.function_of(operands, combine(value.known_zero_bits, bits.known_zero_bits))


def _compare(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    a, b = operands[::-1] if code.comparison in ("gt", "le") else operands
    type = IntegerType(code.bits, code.is_signed)
    if a.unknown is None and b.unknown is None:
        (a_low, a_high), (b_low, b_high) = (
            (operand.base + operand.offsets.low, operand.base + operand.offsets.high) for operand in (a, b)
        )
        if (a_high < b_low or b_high < a_low) and type.holds(min(a_low, b_low), max(a_high, b_high)):
            # The two do not overlap, so the first thread speaks for all.
            operands = [math.constant(operand.base) for operand in operands]
        return _any(math, code, operands)
    difference = math.add(math.read(a, type), math.scale(math.read(b, type), -1))
    if code.comparison in ("eq", "ne"):
        return math.function_of((difference,))
    # Only the sign of the difference matters, and the known low bits cannot change it.
    return math.function_of((math.shift_right(difference, difference.zero_bits),))


def _divide(math: Arithmetic, code: Opcode, operands: Sequence[LaneValue]) -> LaneValue:
    value, divisor = operands
    is_power_of_two = divisor.is_constant and divisor.base > 0 and divisor.base.bit_count() == 1
    if value.unknown is None or code.is_signed or not is_power_of_two or divisor.base >> code.bits:
        return _any(math, code, operands)
    count = divisor.base.bit_length() - 1
    if code.name == "div":
        return math.shift_right(math.read(value, IntegerType(code.bits, False)), count)
    if count > value.zero_bits:
        return math.function_of(operands)
    return math.apply(_BITWISE["and"], (math.low_part(value), math.constant(divisor.base - 1)))


_PRODUCT = unbounded(operator.mul, 2)
_BITWISE = {"and": unbounded(operator.and_, 2), "or": unbounded(operator.or_, 2), "xor": unbounded(operator.xor, 2)}
_OPERATIONS: dict[str, Operation] = {
    "add": _add,
    "and": _bitwise,
    "cvt": _convert,
    "div": _divide,
    "mad": _multiply,
    "mul": _multiply,
    "neg": _negate,
    "not": _complement,
    "or": _bitwise,
    "rem": _divide,
    "setp": _compare,
    "shl": _shift_left,
    "shr": _shift_right,
    "sub": _subtract,
    "xor": _bitwise,
}
