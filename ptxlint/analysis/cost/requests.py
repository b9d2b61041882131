"""What the memory system makes of one warp's request. Each function takes a row of 32 lanes for each of many warps.

Global memory moves in sectors of 32 bytes. Shared memory has 32 banks of 4-byte words: lanes that want different words
of one bank take turns, called wavefronts, and lanes that want the same word share it. A 64-bit access is served half a
warp at a time, and a 128-bit one a quarter. A plain load is served twice as many lanes at a time if they come in
pairs that want one address.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.dryrun.trace import Mask, Vector
from ptxlint.analysis.threads.vectors import WARP_SIZE

SECTOR_BYTES = 32
WORD_BYTES = 4
ROW_OF_BANKS = 32 * WORD_BYTES
_IDLE = np.iinfo(np.int64).max


class Request(NamedTuple):
    """One warp's, of one execution."""

    warp: int
    addresses: Vector
    active: Mask

    @property
    def step(self) -> int:
        """The commonest distance from one active lane to the next that has another address."""
        steps = self._steps
        return max(steps, key=steps.count, default=0)

    @property
    def is_regular(self) -> bool:
        """Two in three of those distances are the same."""
        steps = self._steps
        return 3 * steps.count(self.step) >= 2 * len(steps)

    @property
    def _steps(self) -> list[int]:
        return [abs(b - a) for a, b in pairwise(self.addresses[self.active].tolist()) if a != b]

    def lanes(self, numbers: Vector) -> tuple[int | None, ...]:
        """`numbers`, with None for each idle lane."""
        return tuple(number if is_on else None for number, is_on in zip(numbers.tolist(), self.active, strict=True))


def count(space: str, addresses: Vector, active: Mask, width: int, *, may_pair: bool = False) -> tuple[Vector, Vector]:
    """For each warp: its sectors or wavefronts, and the fewest that could serve as many bytes."""
    addresses, active = addresses.reshape(-1, WARP_SIZE), active.reshape(-1, WARP_SIZE)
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
    elements, sectors = (np.count_nonzero(_is_new(it) & is_used, axis=1) for it in (ordered, ordered >> 5))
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
