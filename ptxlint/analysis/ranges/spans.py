"""Interval arithmetic on PTX's wrapping integers, for `integers`, which folds constants by `ptx.integers`."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from ptxlint.ptx.integers import IntegerType, truncated_quotient
from ptxlint.ptx.opcodes import Opcode

SMALL = 1 << 16
"""A factor above this is taken for a hash's, which is meant to overflow."""


class Span(NamedTuple):
    """The integers from `low` to `high`."""

    low: int
    high: int
    bits: int = 0
    """The width at which they are read as signed; 0 for constants, which take the width of their use."""
    is_index: bool = False
    """Computed from thread indices, extents, counters and small constants alone."""

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    @property
    def is_small(self) -> bool:
        return self.low >= -SMALL and self.high <= SMALL


@cache
def anything(bits: int) -> Span:
    """A predicate is 0 or 1. An unknown width is 64."""
    bits = bits or 64
    return Span(0, 1, 1) if bits == 1 else Span(-1 << bits - 1, (1 << bits - 1) - 1, bits)


def wrapped(low: int, high: int, bits: int, is_index: bool = False) -> Span:
    whole = anything(bits)
    if whole.low <= low and high <= whole.high:
        return Span(low, high, bits, is_index)
    start = IntegerType(bits, bits > 1).read(low)
    return Span(start, start + high - low, bits) if start + high - low <= whole.high else whole


def unsigned(span: Span) -> Span:
    """The same bits, as numbers from 0 up."""
    if span.low >= 0:
        return span
    size = 1 << span.bits
    return Span(span.low + size, span.high + size, span.bits) if span.high < 0 else Span(0, size - 1, span.bits)


def hull(spans: Sequence[Span]) -> Span:
    lows, highs, widths, indices = zip(*spans, strict=True)
    return Span(min(lows), max(highs), max(widths), all(indices))


def clipped(span: Span, low: int, high: int) -> Span:
    """Where nothing is left the code cannot run, and any answer is right."""
    low, high = max(low, span.low), min(high, span.high)
    return Span(low, high, span.bits, span.is_index) if low <= high else span


def narrowed(span: Span, comparison: str, other: Span, is_signed: bool) -> Span:
    """`span`, given that it compares so with `other`."""
    if comparison == "eq":
        return clipped(span, other.low, other.high)
    if comparison == "ne":
        gap = other.low if other.is_constant else None
        return clipped(span, span.low + (span.low == gap), span.high - (span.high == gap))
    strict = comparison[1] == "t"
    if comparison[0] == "l":
        if is_signed:
            return clipped(span, span.low, other.high - strict)
        return clipped(span, 0, other.high - strict) if other.low >= 0 else span
    if is_signed or span.low >= 0:
        return clipped(span, (other if is_signed else unsigned(other)).low + strict, span.high)
    return span


def compared(code: Opcode, left: Span, right: Span) -> Span:
    comparison = code.comparison
    if not code.is_signed and comparison not in ("eq", "ne"):
        left, right = unsigned(left), unsigned(right)
    if comparison in ("gt", "ge"):
        left, right = right, left
    if comparison in ("eq", "ne"):
        always = left.is_constant and left[:2] == right[:2]
        never = left.high < right.low or right.high < left.low
        always, never = (always, never) if comparison == "eq" else (never, always)
    elif comparison in ("lt", "gt"):
        always, never = left.high < right.low, left.low >= right.high
    else:
        always, never = left.high <= right.low, left.low > right.high
    return Span(int(always), int(not never), 1)


def _grown(low: int, high: int, bits: int, left: Span, right: Span) -> Span:
    """The result of a step that could overflow. Index arithmetic is taken not to."""
    whole = anything(bits)
    assumed = (left.is_index and (right.is_index or right.is_small)) or (right.is_index and left.is_small)
    if assumed and low < whole.high and high > whole.low:
        return Span(max(low, whole.low), min(high, whole.high), bits, left.is_index and right.is_index)
    return wrapped(low, high, bits)


def add(code: Opcode, left: Span, right: Span) -> Span:
    return _grown(left.low + right.low, left.high + right.high, code.result_bits, left, right)


def _subtract(code: Opcode, left: Span, right: Span) -> Span:
    return _grown(left.low - right.high, left.high - right.low, code.bits, left, right)


def _product(bits: int, left: Span, right: Span) -> Span:
    corners = left.low * right.low, left.low * right.high, left.high * right.low, left.high * right.high
    return _grown(min(corners), max(corners), bits, left, right)


def _multiply(code: Opcode, left: Span, right: Span) -> Span:
    if not code.is_signed and "lo" not in code.qualifiers:
        left, right = unsigned(left), unsigned(right)
    if "hi" not in code.qualifiers:
        return _product(code.result_bits, left, right)
    whole = _product(2 * code.bits + 1, left, right)
    return wrapped(whole.low >> code.bits, whole.high >> code.bits, code.bits, left.is_index)


def _shift_left(code: Opcode, span: Span, count: Span) -> Span:
    count = unsigned(count)
    if count.high >= code.bits:
        return anything(code.bits)
    factor = Span(1 << count.low, 1 << count.high, 0, count.is_constant and 1 << count.low <= SMALL)
    return _product(code.bits, span, factor)


def _shift_right(code: Opcode, span: Span, count: Span) -> Span:
    count, span = unsigned(count), span if code.is_signed else unsigned(span)
    corners = [end >> min(places, code.bits) for end in span[:2] for places in count[:2]]
    return wrapped(min(corners), max(corners), code.bits, span.is_index)


def _and(code: Opcode, left: Span, right: Span) -> Span:
    is_index = left.is_index and right.is_index
    if masks := [span.high for span in (left, right) if span.low >= 0]:
        return Span(0, min(masks), code.bits, is_index)
    return anything(code.bits)


def _or(code: Opcode, left: Span, right: Span) -> Span:
    """The range of an `or` or an `xor`."""
    if left.low < 0 or right.low < 0:
        return anything(code.bits)
    high = min((1 << (left.high | right.high).bit_length()) - 1, left.high + right.high)
    is_index = left.is_index and right.is_index and code.name == "or"
    return Span(max(left.low, right.low) if code.name == "or" else 0, high, code.bits, is_index)


def _not(code: Opcode, span: Span) -> Span:
    ones = 1 if code.bits == 1 else -1
    return Span(ones - span.high, ones - span.low, code.bits, span.is_index)


def _absolute(code: Opcode, span: Span) -> Span:
    low, high = max(span.low, -span.high, 0), max(span.high, -span.low)
    return _grown(low, high, code.bits, span, span)


def _extreme(code: Opcode, left: Span, right: Span) -> Span:
    pick = min if code.name == "min" else max
    if not code.is_signed:
        left, right = unsigned(left), unsigned(right)
    return wrapped(pick(left.low, right.low), pick(left.high, right.high), code.bits, left.is_index and right.is_index)


def _divide(code: Opcode, left: Span, right: Span) -> Span:
    if not code.is_signed:
        left, right = unsigned(left), unsigned(right)
    if right.low < 0:
        size = max(left.high, -left.low)
        return wrapped(-size, size, code.bits)
    corners = [truncated_quotient(end, max(by, 1)) for end in left[:2] for by in right[:2]]
    return wrapped(min(corners), max(corners), code.bits, left.is_index)


def _remainder(code: Opcode, left: Span, right: Span) -> Span:
    if not code.is_signed:
        left, right = unsigned(left), unsigned(right)
    most = max(right.high, -right.low, 1) - 1
    return wrapped(max(min(left.low, 0), -most), min(max(left.high, 0), most), code.bits, left.is_index)


def _convert(code: Opcode, span: Span) -> Span:
    span = span if code.is_signed else unsigned(span)
    bits = code.result_bits
    result = wrapped(span.low, span.high, bits, span.is_index)
    return result if bits > 8 else in_register(result, code.result_type)


def in_register(byte: Span, type_name: str) -> Span:
    """A byte is extended to fill a register, which has 16 bits or more."""
    return (byte if type_name[0] == "s" else unsigned(byte))._replace(bits=16)


def _field(code: Opcode, _source: Span, _start: Span, length: Span) -> Span:
    if length.low < 0 or not 0 < length.high < code.bits:
        return anything(code.bits)
    half = 1 << length.high - 1
    return Span(-half, half - 1, code.bits) if code.is_signed else Span(0, 2 * half - 1, code.bits)


OPERATIONS: dict[str, Callable[..., Span]] = {
    "add": add,
    "sub": _subtract,
    "mul": _multiply,
    "mad": lambda code, left, right, addend: add(code, _multiply(code, left, right), addend),
    "neg": lambda code, span: _subtract(code, Span(0, 0, 0, True), span),
    "abs": _absolute,
    "shl": _shift_left,
    "shr": _shift_right,
    "and": _and,
    "or": _or,
    "xor": _or,
    "not": _not,
    "min": _extreme,
    "max": _extreme,
    "div": _divide,
    "rem": _remainder,
    "cvt": _convert,
    "bfe": _field,
    "setp": compared,
}
