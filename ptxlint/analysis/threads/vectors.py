"""Vectors over the threads of one block. Few distinct ones occur, so they are interned and their operations memoised.

A set of threads is an int with bit `t` for thread `t`. A partition is a vector that numbers each thread's class.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from ptxlint.analysis.ir.budget import Budget
from ptxlint.core.block import BlockShape
from ptxlint.core.gpu import WARP_SIZE as WARP_SIZE
from ptxlint.ptx.integers import FULL_WARP as FULL_WARP

ALL_ZERO_BITS = 64
Result = TypeVar("Result")


def low_zero_bits(number: int) -> int:
    return min((number & -number).bit_length() - 1, ALL_ZERO_BITS) if number else ALL_ZERO_BITS


def members(threads: int) -> Iterator[int]:
    return (index for index, digit in enumerate(f"{threads:b}"[::-1]) if digit == "1")


def sides_of(when_true: int, when_false: int) -> tuple[int | None, ...]:
    """For each lane of a warp: 1, 0, or None if it is in neither set."""
    return tuple(1 if when_true >> lane & 1 else 0 if when_false >> lane & 1 else None for lane in range(WARP_SIZE))


class Vector:
    """Compared by identity."""

    def __init__(self, items: tuple[int, ...]) -> None:
        self.items = items
        self.low = min(items)
        self.high = max(items)
        self.is_constant = self.low == self.high
        self.is_warp_uniform = self.is_constant or all(
            len(set(items[start : start + WARP_SIZE])) == 1 for start in range(0, len(items), WARP_SIZE)
        )

    @cached_property
    def zero_bits(self) -> int:
        return min(map(low_zero_bits, set(self.items)))

    @cached_property
    def highest(self) -> int:
        """The threads that hold `high`."""
        return sum(1 << thread for thread, item in enumerate(self.items) if item == self.high)

    def __repr__(self) -> str:
        return f"[{' '.join(map(str, self.items[:4]))} ... {self.items[-1]}]"


class Threads:
    def __init__(self, shape: BlockShape, budget: Budget) -> None:
        self.shape = shape
        self.count = shape[0] * shape[1] * shape[2]
        self.all = (1 << self.count) - 1
        self.warp_starts = range(0, self.count, WARP_SIZE)
        self.budget = budget
        self._vectors: dict[tuple[int, ...], Vector] = {}
        self._memo: dict[Hashable, Any] = {}
        self.zero = self.by_block = self.vector([0] * self.count)
        self.by_thread = self.vector(range(self.count))
        self.by_warp = self.vector(thread // WARP_SIZE for thread in range(self.count))

    def vector(self, items: Iterable[int]) -> Vector:
        key = tuple(items)
        if key not in self._vectors:
            self._vectors[key] = Vector(key)
        return self._vectors[key]

    def memoised(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """`compute(self, *arguments)`, which may cost a step a thread."""
        key = (compute, arguments)
        try:
            result: Result = self._memo[key]
        except KeyError:
            self.budget.spend(self.count // 8)
            result = self._memo[key] = compute(self, *arguments)
        return result

    def split_off_base(self, items: Iterable[int]) -> tuple[int, Vector]:
        """The first thread's number, and each thread's distance from it."""
        numbers = list(items)
        base = int(numbers[0])
        return base, self.vector([number - base for number in numbers])

    def sum(self, a: Vector, b: Vector) -> Vector:
        return a if b is self.zero else b if a is self.zero else self.memoised(_sum, a, b)

    def scaled(self, vector: Vector, factor: int) -> Vector:
        return vector if vector is self.zero or factor == 1 else self.memoised(_scaled, vector, factor)

    def meet(self, partition: Vector, vector: Vector) -> Vector:
        """The classes of `partition`, split where `vector` differs."""
        if vector is self.zero or vector is partition or partition is self.by_thread:
            return partition
        return self.memoised(_meet, partition, vector)

    def merge(self, a: Vector, b: Vector) -> Vector:
        """The finest partition in which each class of `a`, and each of `b`, lies within one class."""
        if a is b or b is self.by_thread:
            return a
        return b if a is self.by_thread else self.memoised(_merge, a, b)

    def partition(self, keys: Iterable[Hashable]) -> Vector:
        classes: dict[Hashable, int] = {}
        return self.vector([classes.setdefault(key, len(classes)) for key in keys])

    def warps_of(self, threads: int) -> list[int]:
        """Each warp's lanes."""
        return [threads >> start & FULL_WARP for start in self.warp_starts]

    def whole_warps(self, threads: int) -> int:
        """All the lanes of each warp that has one of `threads`."""
        return sum(FULL_WARP << start for start in self.warp_starts if threads >> start & FULL_WARP)


def _sum(threads: Threads, a: Vector, b: Vector) -> Vector:
    return threads.vector([x + y for x, y in zip(a.items, b.items, strict=True)])


def _scaled(threads: Threads, vector: Vector, factor: int) -> Vector:
    return threads.vector([item * factor for item in vector.items])


def _meet(threads: Threads, a: Vector, b: Vector) -> Vector:
    return threads.partition(zip(a.items, b.items, strict=True))


def _merge(threads: Threads, a: Vector, b: Vector) -> Vector:
    parents: dict[int, int] = {}

    def root(number: int) -> int:
        while parents.setdefault(number, number) != number:
            parents[number] = number = parents[parents[number]]
        return number

    firsts: dict[int, int] = {}
    for own, other in zip(a.items, b.items, strict=True):
        parents[root(own)] = root(firsts.setdefault(other, own))
    return threads.partition(map(root, a.items))
