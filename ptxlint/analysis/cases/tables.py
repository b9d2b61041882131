"""The numbers that invented memory holds. Each table is made once, from a fixed seed, and serves every array."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlint.execute.controls import Table

ITEMS = 4093
"""A prime, so that no usual stride meets the same item again. As a range of indices it is below every large size."""
_ROWS = 4096
"""A power of two, so that an array's first element is the table's."""
_POINTER_SPACING = 1 << 24
_cached = lru_cache(maxsize=256)


@_cached
def reals(bits: int, scale: float) -> Table:
    """A 32-bit item is also a plausible pair of halves, since a copy does not show which it moves."""
    numbers = (_noise(ITEMS) / 2**63 - 0.75) * scale
    if bits == 64:
        return _table(numbers)
    if bits == 32 and scale != 1:
        return _table(numbers.astype(np.float32))
    high_halves = (numbers.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return _table(high_halves if bits == 16 else high_halves.astype(np.uint32) << 16 | high_halves[::-1])


@_cached
def indices(bits: int, count: int) -> Table:
    """Each number below `count` comes once, so that neighbouring threads collide only in a short range.

    In a short table one comes twice, or all the rows of a matrix of that width would be equal.
    """
    numbers = _noise(count).argsort()
    return _integers(numbers if count == ITEMS else np.append(numbers, numbers[count // 2]), bits)


@_cached
def booleans() -> Table:
    """Three in four are true, so that a chain of several tests is passed too."""
    return _integers(_noise(ITEMS) % np.uint64(4) != 0, 8)


@_cached
def fields(bits: int) -> Table:
    return _integers(_noise(ITEMS) >> np.uint64(65 - bits), bits)


@_cached
def row_starts(bits: int, longest_row: int) -> Table:
    lengths = _noise(_ROWS) % np.uint64(longest_row) + np.uint64(1)
    return _integers(lengths.cumsum() - lengths, bits)


@_cached
def pointers(start: int) -> Table:
    return _integers(start + _noise(ITEMS).argsort() * _POINTER_SPACING, 64)


def constant(item: bytes) -> Table:
    return Table(len(item), item)


@_cached
def shortened(table: Table, count: int | None) -> Table:
    """Its first `count` items, which then repeat. None keeps them all."""
    return Table(table.item_bytes, table.items[: count * table.item_bytes]) if count else table


@_cached
def half_replaced(table: Table, item: bytes) -> Table:
    items = np.resize(np.frombuffer(table.items, f"<u{table.item_bytes}"), ITEMS)
    items[_noise(ITEMS, seed=1) % 2 == 0] = int.from_bytes(item, "little")
    return _table(items)


@_cached
def _noise(count: int, seed: int = 0) -> NDArray[np.uint64]:
    return np.frombuffer(Random(seed).randbytes(8 * count), "<u8")


def _integers(numbers: NDArray[Any] | Sequence[int], bits: int) -> Table:
    return _table(np.asarray(numbers).astype(f"<u{bits // 8}"))


def _table(items: NDArray[Any]) -> Table:
    return Table(items.itemsize, items.tobytes())
