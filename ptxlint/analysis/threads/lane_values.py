"""The abstract value of a register across a block, and arithmetic on it.

    value in thread t  =  base + offsets[t] + U[unknown[t]]        (modulo the register's width)

`U` holds one unknown multiple of `2 ** zero_bits` for each class of the partition `unknown`. So `%ctaid.x * 256 +
%tid.x` is `tid` plus one unknown multiple of 256, and its low five bits, or its quotient by 32, are still understood.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ptxlint.analysis.threads.vectors import ALL_ZERO_BITS, Threads, Vector, low_zero_bits
from ptxlint.ptx.integers import IntegerType, Semantics


class LaneValue(NamedTuple):
    base: int
    offsets: Vector
    """`offsets[0]` is 0."""
    unknown: Vector | None = None
    """None where the value is exact."""
    zero_bits: int = ALL_ZERO_BITS

    @property
    def is_constant(self) -> bool:
        return self.unknown is None and self.offsets.is_constant

    @property
    def is_block_uniform(self) -> bool:
        return self.offsets.is_constant and (self.unknown is None or self.unknown.is_constant)

    @property
    def is_warp_uniform(self) -> bool:
        return self.offsets.is_warp_uniform and self.has_known_spread

    @property
    def has_known_spread(self) -> bool:
        """Within a warp, the differences between lanes are exact."""
        return self.unknown is None or self.unknown.is_warp_uniform

    @property
    def known_zero_bits(self) -> int:
        return min(self.zero_bits, low_zero_bits(self.base), self.offsets.zero_bits)


def truth(threads: Threads, predicate: LaneValue) -> int:
    """The threads in which an exact predicate holds."""
    if predicate.offsets.is_constant:
        return threads.all if predicate.base else 0
    return predicate.offsets.highest


class Arithmetic:
    def __init__(self, threads: Threads) -> None:
        self.threads = threads
        self._zero = threads.zero
        self.undefined = LaneValue(0, self._zero, threads.by_block, 0)
        """Recognised by identity: a select may take it to be its other operand."""

    def constant(self, number: int) -> LaneValue:
        return LaneValue(number, self._zero)

    def exact(self, numbers: Sequence[int]) -> LaneValue:
        return LaneValue(*self.threads.split_off_base(numbers))

    def inexact(self, base: int, offsets: Vector, unknown: Vector, zero_bits: int) -> LaneValue:
        zero_bits = min(zero_bits, ALL_ZERO_BITS)
        return LaneValue(base & ((1 << zero_bits) - 1), offsets, unknown, zero_bits)

    def unknown(self, partition: Vector, zero_bits: int = 0) -> LaneValue:
        return self.inexact(0, self._zero, partition, zero_bits)

    def classes(self, value: LaneValue) -> Vector:
        """Threads of one class hold the same value."""
        return self.threads.meet(value.unknown or self._zero, value.offsets)

    def function_of(self, operands: Sequence[LaneValue], zero_bits: int = 0) -> LaneValue:
        """All that is known of a result is that equal operands give equal results."""
        partition, meet = self._zero, self.threads.meet
        for operand in operands:
            if operand.unknown is not None:
                partition = operand.unknown if partition is self._zero else meet(partition, operand.unknown)
            if operand.offsets is not self._zero:
                partition = meet(partition, operand.offsets)
        return self.inexact(0, self._zero, partition, zero_bits)

    def add(self, a: LaneValue, b: LaneValue) -> LaneValue:
        offsets = a.offsets if b.offsets is self._zero else self.threads.sum(a.offsets, b.offsets)
        unknown = self.threads.meet(a.unknown, b.unknown) if a.unknown and b.unknown else a.unknown or b.unknown
        if unknown is None:
            return LaneValue(a.base + b.base, offsets)
        return self.inexact(a.base + b.base, offsets, unknown, min(a.zero_bits, b.zero_bits))

    def scale(self, value: LaneValue, factor: int) -> LaneValue:
        offsets = self.threads.scaled(value.offsets, factor)
        if value.unknown is None or factor == 0:
            return LaneValue(value.base * factor, offsets)
        return self.inexact(value.base * factor, offsets, value.unknown, value.zero_bits + low_zero_bits(factor))

    def read(self, value: LaneValue, type: IntegerType) -> LaneValue:
        """As a number of that width and sign. An inexact index is taken not to wrap between one thread and the next."""
        base, offsets = value.base, value.offsets
        if value.unknown is None:
            if type.holds(base + offsets.low, base + offsets.high):
                return value
            return self.apply(Semantics(int, (type,), type), (value,))
        if offsets.high - offsets.low >> max(type.bits - 2, 0):
            return self.function_of((value,), min(value.known_zero_bits, type.bits))
        if value.zero_bits > type.bits:
            return self.inexact(base, offsets, value.unknown, type.bits)
        return value

    def apply(self, operation: Semantics, operands: Sequence[LaneValue]) -> LaneValue:
        """Evaluates the operation in each thread. The operands must be exact."""
        if all(operand.offsets is self._zero for operand in operands):
            number = operation.evaluate([operand.base for operand in operands])
            return self.function_of(operands) if number is None else self.constant(number)
        try:
            return LaneValue(*self.threads.memoised(_apply, operation, *[operand[:2] for operand in operands]))
        except ZeroDivisionError:
            return self.function_of(operands)

    def low_part(self, value: LaneValue) -> LaneValue:
        """The known part; it has the value's own low `zero_bits` bits."""
        return LaneValue(value.base, value.offsets)

    def shift_right(self, value: LaneValue, count: int) -> LaneValue:
        """For an inexact value, rounding down."""
        if value.unknown is None or value.offsets is self._zero:
            return self.function_of((value,), max(value.known_zero_bits - count, 0))
        exact_count = min(count, value.zero_bits)
        low = self.apply(_SHIFT_RIGHT, (self.low_part(value), self.constant(exact_count)))
        result = self.inexact(low.base, low.offsets, value.unknown, value.zero_bits - exact_count)
        return result if exact_count == count else self.function_of((result,))

    def select(self, if_true: LaneValue, if_false: LaneValue, condition: LaneValue) -> LaneValue:
        if if_true is self.undefined or if_false is self.undefined:
            return if_false if if_true is self.undefined else if_true
        # Two unknown numbers may be described alike and yet differ.
        if if_true is if_false or (if_true == if_false and if_true.unknown is None):
            return if_true
        if condition.is_constant:
            return if_true if condition.base else if_false
        if condition.unknown is not None:
            return self.join(if_true, if_false, self.classes(condition))
        known = self.apply(_SELECT, (self.low_part(if_true), self.low_part(if_false), condition))
        if if_true.unknown is None and if_false.unknown is None:
            return known
        unknown = self.threads.memoised(_selected_classes, if_true.unknown, if_false.unknown, *condition[:2])
        return self.inexact(known.base, known.offsets, unknown, min(if_true.zero_bits, if_false.zero_bits))

    def join(self, a: LaneValue, b: LaneValue, choosers: Vector) -> LaneValue:
        """One or the other; threads of one class of `choosers` make the same choice."""
        if a is self.undefined or b is self.undefined:
            return b if a is self.undefined else a
        if a.unknown is None and a[:3] == b[:3]:
            return a
        meet = self.threads.meet
        zero_bits = min(a.zero_bits, b.zero_bits, low_zero_bits(a.base - b.base))
        unknown = meet(meet(choosers, a.unknown or self._zero), b.unknown or self._zero)
        if a.offsets is b.offsets:
            return self.inexact(a.base, a.offsets, unknown, zero_bits)
        zero_bits = min(zero_bits, a.offsets.zero_bits, b.offsets.zero_bits)
        return self.inexact(a.base, self._zero, meet(meet(unknown, a.offsets), b.offsets), zero_bits)


def unbounded(function: Callable[..., int], operand_count: int) -> Semantics:
    """Returns an operation on the known parts of values, which belong to no register and so do not wrap."""
    wide = IntegerType(128, True)
    return Semantics(function, (wide,) * operand_count, wide)


_SHIFT_RIGHT = unbounded(int.__rshift__, 2)
_SELECT = unbounded(lambda a, b, condition: a if condition else b, 3)


def _apply(threads: Threads, operation: Semantics, *operands: tuple[int, Vector]) -> tuple[int, Vector]:
    """`Semantics.evaluate` for each thread. It skips the wrapping of numbers that fit, which is most of the cost."""
    columns: list[Sequence[int]] = []
    for type, (base, offsets) in zip(operation.operand_types, operands, strict=True):
        if offsets is threads.zero:
            columns.append([type.read(base)] * threads.count)
        elif type.holds(base + offsets.low, base + offsets.high):
            columns.append([base + offset for offset in offsets.items] if base else offsets.items)
        else:
            columns.append([type.read(base + offset) for offset in offsets.items])
    results = list(map(operation.function, *columns))
    fits = operation.result_type.holds(min(results), max(results))
    return threads.split_off_base(results if fits else map(operation.result_type.read, results))


def _selected_classes(threads: Threads, a: Vector | None, b: Vector | None, base: int, truth: Vector) -> Vector:
    sides = [(b or threads.zero).items, (a or threads.zero).items]
    taken = [bool(base + offset) for offset in truth.items]
    return threads.partition((side, sides[side][thread]) for thread, side in enumerate(taken))
