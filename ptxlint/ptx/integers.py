"""What PTX's integer instructions compute for one thread. Every analysis that needs a concrete result asks here.

A number stands for its low bits, whatever its sign, so -1 and 0xFFFFFFFF are the same 32-bit operand. Saturating,
packed and video instructions are not modelled. A test holds all the rest against the executor.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.opcodes import Opcode

MIRRORED_COMPARISONS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
"""The comparison that gives the same result with the operands exchanged."""
OPPOSITE_COMPARISONS = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
FULL_WARP = (1 << WARP_SIZE) - 1
LANE_MASKS: dict[str, Callable[[int], int]] = {
    "%lanemask_eq": lambda lane: 1 << lane,
    "%lanemask_lt": lambda lane: (1 << lane) - 1,
    "%lanemask_le": lambda lane: (2 << lane) - 1,
    "%lanemask_ge": lambda lane: FULL_WARP & -(1 << lane),
    "%lanemask_gt": lambda lane: FULL_WARP & -(2 << lane),
}
_UNMODELLED = frozenset(("sat", "relu", "pack", "f4e", "b4e", "rc8", "ecl", "ecr", "rc16"))


class IntegerType(NamedTuple):
    bits: int
    is_signed: bool

    def read(self, number: int) -> int:
        """Returns the number of this type that has the low bits of `number`."""
        half = self.is_signed << (self.bits - 1)
        return ((number + half) & ((1 << self.bits) - 1)) - half

    def holds(self, low: int, high: int) -> bool:
        """True if `read` changes no number from `low` to `high`."""
        half = self.is_signed << (self.bits - 1)
        return -half <= low and high + half < 1 << self.bits


def as_signed(number: int, bits: int) -> int:
    """Reads the low bits in two's complement: a literal such as 0xFFFFFFFC is -4 to a 32-bit addition."""
    return IntegerType(bits, True).read(number)


_U32, _S32, _S64 = IntegerType(32, False), IntegerType(32, True), IntegerType(64, True)
_PREDICATE = IntegerType(1, False)


class Semantics(NamedTuple):
    """One operation: it reads each operand as its type, applies `function`, and wraps that to the result's type."""

    function: Callable[..., int]
    """It raises ZeroDivisionError where PTX defines no result."""
    operand_types: tuple[IntegerType, ...]
    result_type: IntegerType

    def unwrapped(self, operands: Sequence[int]) -> int:
        """Returns the result that a register with enough bits would hold. Surplus operands are ignored."""
        return self.function(*map(IntegerType.read, self.operand_types, operands))

    def evaluate(self, operands: Sequence[int]) -> int | None:
        """Returns None for a division by zero, and for the wrong number of operands."""
        if len(operands) != len(self.operand_types):
            return None
        try:
            return self.result_type.read(self.unwrapped(operands))
        except ZeroDivisionError:
            return None


PACK_WORDS = Semantics(lambda low, high: high << 32 | low, (_U32, _U32), _S64)
"""`mov.b64 d, {low, high}`."""
HIGH_WORD = Semantics(lambda number: number >> 32, (_S64,), _S32)
"""`mov.b64 {_, d}, number`."""


def is_plain_integer(code: Opcode) -> bool:
    """True if the instruction takes and gives single integers or predicates, and its result wraps."""
    return (
        0 < code.bits <= 64
        and code.result_bits > 0
        and "x" not in code.type
        and code.result_type[:1] in "sbup"
        and not code.result_type.startswith(("bf", "ue"))
        and not code.is_float
        and code.qualifiers.isdisjoint(_UNMODELLED)
    )


@cache
def semantics(code: Opcode) -> Semantics | None:
    """Returns None for an instruction that is not modelled. A `setp` is the comparison alone, of two operands."""
    if not is_plain_integer(code):
        return None
    typed = IntegerType(code.bits, code.is_signed)
    if code.name == "setp":
        is_known = code.comparison in OPPOSITE_COMPARISONS
        return Semantics(getattr(operator, code.comparison), (typed, typed), _PREDICATE) if is_known else None
    if code.name in ("mul", "mad", "mul24", "mad24"):
        return _product(code)
    unsigned = IntegerType(code.bits, False)
    signless = _signless(code.bits)
    table = {
        "abs": Semantics(abs, (typed,), typed),
        "add": Semantics(operator.add, (signless, signless), signless),
        "and": Semantics(operator.and_, (signless, signless), signless),
        "bfe": Semantics(partial(_extract_field, typed), (typed, _U32, _U32), typed),
        "bfi": Semantics(partial(_insert_field, code.bits), (unsigned, unsigned, _U32, _U32), unsigned),
        "bfind": Semantics(partial(_find_top_bit, code), (typed,), _S32),
        "brev": Semantics(lambda a: int(f"{a:0{code.bits}b}"[::-1], 2), (unsigned,), unsigned),
        "clz": Semantics(lambda a: code.bits - a.bit_length(), (unsigned,), _U32),
        "cnot": Semantics(operator.not_, (typed,), typed),
        "cvt": Semantics(int, (typed,), IntegerType(code.result_bits, code.result_type.startswith("s"))),
        "div": Semantics(truncated_quotient, (typed, typed), typed),
        "max": Semantics(max, (typed, typed), typed),
        "min": Semantics(min, (typed, typed), typed),
        "neg": Semantics(operator.neg, (signless,), signless),
        "not": Semantics(operator.invert, (signless,), signless),
        "or": Semantics(operator.or_, (signless, signless), signless),
        "popc": Semantics(int.bit_count, (unsigned,), _U32),
        "prmt": Semantics(_permute_bytes, (_U32, _U32, _U32), _U32),
        "rem": Semantics(lambda a, b: a - b * truncated_quotient(a, b), (typed, typed), typed),
        "shf": Semantics(partial(_funnel_shift, code), (_U32, _U32, _U32), _U32),
        "shl": Semantics(lambda a, count: a << min(count, code.bits), (signless, _U32), signless),
        "shr": Semantics(lambda a, count: a >> min(count, code.bits), (typed, _U32), typed),
        "sub": Semantics(operator.sub, (signless, signless), signless),
        "xor": Semantics(operator.xor, (signless, signless), signless),
    }
    return table.get(code.name)


def truncated_quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def shuffle_source(code: Opcode, lane: int, selector: int, clamp: int) -> int:
    """Returns the lane whose value a `shfl` gives to `lane`. That is its own where the other is out of range."""
    selector &= 31
    segment_mask = clamp >> 8 & 31
    first = lane & segment_mask
    limit = first | (clamp & 31 & ~segment_mask)
    if "up" in code.qualifiers:
        return lane - selector if lane - selector >= limit else lane
    if "down" in code.qualifiers:
        source = lane + selector
    elif "bfly" in code.qualifiers:
        source = lane ^ selector
    else:
        source = first | (selector & ~segment_mask)
    return source if source <= limit else lane


def _signless(bits: int) -> IntegerType:
    """Where the sign does not change the result's bits, numbers are read as signed, so that -4 stays small."""
    return _PREDICATE if bits == 1 else IntegerType(bits, True)


def _product(code: Opcode) -> Semantics:
    result = _signless(code.result_bits)
    if code.name in ("mul24", "mad24"):
        factor = IntegerType(24, code.is_signed)
        high_half = 16
    else:
        factor = result if code.qualifiers.isdisjoint(("hi", "wide")) else IntegerType(code.bits, code.is_signed)
        high_half = code.bits
    dropped_bits = high_half if "hi" in code.qualifiers else 0
    if code.name in ("mul", "mul24"):
        return Semantics(lambda a, b: a * b >> dropped_bits, (factor, factor), result)
    return Semantics(lambda a, b, c: (a * b >> dropped_bits) + c, (factor, factor, result), result)


def _field_amount(bits: int, amount: int) -> int:
    """The 32-bit forms of `bfe` and `bfi` read only the low byte of a position or a length."""
    return min(amount if bits == 64 else amount & 255, bits)


def _extract_field(typed: IntegerType, number: int, position: int, length: int) -> int:
    length = _field_amount(typed.bits, length)
    shifted = number >> _field_amount(typed.bits, position)
    return IntegerType(length, typed.is_signed).read(shifted) if length else 0


def _insert_field(bits: int, field: int, number: int, position: int, length: int) -> int:
    position = _field_amount(bits, position)
    mask = ((1 << _field_amount(bits, length)) - 1) << position
    return number & ~mask | field << position & mask


def _find_top_bit(code: Opcode, number: int) -> int:
    length = max(number, ~number).bit_length()
    return code.bits - length if length and "shiftamt" in code.qualifiers else length - 1


def _funnel_shift(code: Opcode, low: int, high: int, count: int) -> int:
    count = min(count, 32) if "clamp" in code.qualifiers else count & 31
    return (high << 32 | low) >> (32 - count if "l" in code.qualifiers else count)


def _permute_bytes(low: int, high: int, selectors: int) -> int:
    result = 0
    for position in range(4):
        selector = selectors >> 4 * position
        byte = (high << 32 | low) >> 8 * (selector & 7) & 255
        result |= (255 * (byte >> 7) if selector & 8 else byte) << 8 * position
    return result
