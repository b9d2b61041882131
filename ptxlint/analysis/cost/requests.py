"""What the memory system makes of one warp's request.

Global memory moves in sectors of 32 bytes. Shared memory has 32 banks of 4-byte words: lanes that want different words
of one bank take turns, called wavefronts, and lanes that want the same word share it. A 64-bit access is served half a
warp at a time, and a 128-bit one a quarter. A plain load is served twice as many lanes at a time if they come in
pairs that want one address.

The executor counts the requests that a kernel makes. This counts those that it would make after an edit, or after ptxas
has widened an access. A test holds the two equal.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptxlint.core.gpu import WARP_SIZE
from ptxlint.execute.results import Sample

Vector = NDArray[np.int64]
Mask = NDArray[np.bool_]

SECTOR_BYTES = 32
WORD_BYTES = 4
ROW_OF_BANKS = 32 * WORD_BYTES
_IDLE = np.iinfo(np.int64).max


class Request(NamedTuple):
    """One warp's, at one run of an access."""

    addresses: Vector
    active: Mask
    step: int
    """The commonest distance between neighbouring lanes that have different addresses."""
    is_regular: bool
    """True if two in three of those distances are the same."""

    @classmethod
    def of(cls, addresses: Vector, active: Mask) -> "Request":
        """Where no two such lanes are both active, it takes each active lane and the next."""
        lanes = zip(np.flatnonzero(active).tolist(), addresses[active].tolist(), strict=True)
        gaps = [(right - left, abs(b - a)) for (left, a), (right, b) in pairwise(lanes) if a != b]
        steps = [distance for lanes_apart, distance in gaps if lanes_apart == 1] or [distance for _, distance in gaps]
        step, times = Counter(steps).most_common(1)[0] if steps else (0, 0)
        return cls(addresses, active, step, 3 * times >= 2 * len(steps))

    @property
    def alone(self) -> "Requests":
        return Requests(self.addresses[None], self.active[None])

    def lanes(self, numbers: Vector) -> tuple[int | None, ...]:
        """Returns `numbers`, with None for each idle lane."""
        return tuple(number if is_on else None for number, is_on in zip(numbers.tolist(), self.active, strict=True))


class Requests(NamedTuple):
    """Both arrays have a row of 32 lanes for each request."""

    addresses: Vector
    active: Mask

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Requests":
        addresses = np.frombuffer(b"".join(sample.packed for sample in samples), np.int64).reshape(-1, WARP_SIZE)
        return cls(addresses, lanes_of([sample.mask for sample in samples]))

    def row(self, number: int) -> Request:
        return Request.of(self.addresses[number], self.active[number])


def lanes_of(masks: Sequence[int]) -> Mask:
    return (np.array(masks, np.int64)[:, None] >> np.arange(WARP_SIZE) & 1).astype(np.bool_)


def count(space: str, requests: Requests, width: int, *, may_pair: bool = False) -> tuple[Vector, Vector]:
    """Returns each request's sectors or wavefronts, and the fewest that the same lanes could take at other addresses.

    The executor's ideal is lower where the active lanes of a wide shared access would fit fewer parts of the warp.
    """
    addresses, active = requests
    if space == "global":
        return _sectors(addresses, active, width)
    cell_bytes = min(max(width, WORD_BYTES), 16)
    cells, banks = np.where(active, addresses >> cell_bytes.bit_length() - 1, _IDLE), ROW_OF_BANKS // cell_bytes
    taken, ideal = _wavefronts(cells, banks, banks)
    if may_pair and banks < WARP_SIZE and (is_paired := _is_paired(cells, 1) | _is_paired(cells, 2)).any():
        taken[is_paired], ideal[is_paired] = _wavefronts(cells[is_paired], banks, 2 * banks)
    return taken, ideal


def _sectors(addresses: Vector, active: Mask, width: int) -> tuple[Vector, Vector]:
    ordered = np.sort(np.where(active, addresses, _IDLE))
    is_used = ordered != _IDLE
    elements, sectors = (np.count_nonzero(_is_new(unit) & is_used, axis=1) for unit in (ordered, ordered >> 5))
    return sectors, np.minimum(-(-elements * width // SECTOR_BYTES), sectors)


def _wavefronts(cells: Vector, banks: int, lanes_at_once: int) -> tuple[Vector, Vector]:
    phases = np.sort(cells.reshape(-1, lanes_at_once))
    slots = (phases & banks - 1) + banks * np.arange(len(phases))[:, None]
    wanted = np.bincount(slots[_is_new(phases) & (phases != _IDLE)], minlength=banks * len(phases))
    turns = wanted.reshape(len(cells), -1, banks).max(axis=2)
    return turns.sum(axis=1), np.count_nonzero(turns, axis=1)


def _is_paired(cells: Vector, distance: int) -> Mask:
    partners = cells[:, np.arange(WARP_SIZE) ^ distance]
    is_paired: Mask = ((cells == partners) | (cells == _IDLE) | (partners == _IDLE)).all(axis=1)
    return is_paired


def _is_new(ordered: Vector) -> Mask:
    is_new = np.ones(ordered.shape, np.bool_)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
    return is_new
