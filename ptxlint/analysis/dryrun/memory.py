"""The memory of a dry run. Shared and local memory are real; everywhere else an address holds a hash of itself.

Every space has a window of its own in one range of addresses, so `cvta` changes nothing.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ptxlint.analysis.dryrun.inputs import ARRAY_SPACING, DATA_RANGE, Register
from ptxlint.analysis.dryrun.operations import Array, is_real_type, reader, writer
from ptxlint.analysis.dryrun.taint import DATA
from ptxlint.analysis.dryrun.trace import Mask, Placed
from ptxlint.ptx.model import Variable

SHARED_WINDOW, LOCAL_WINDOW, _OTHER_WINDOW = 1 << 28, 2 << 28, 3 << 28
MOST_SHARED_BYTES = 256 << 10
"""More than any GPU gives a block."""
_WINDOW_BYTES = 1 << 28
_MOST_LOCAL_BYTES = 4 << 10
_PLACEMENT = 1 << 10
_UNSIGNED: dict[int, Any] = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.int64}
_MIXER = -0x61C8864680B583EB


def scrambled(numbers: Array) -> Array:
    """Numbers from 0 to 2**24 - 1 that look random, and are equal where `numbers` are."""
    mixed = numbers * _MIXER
    result: Array = (mixed ^ mixed >> 29) * _MIXER >> 38 & 0xFFFFFF
    return result


def made_up_data(keys: Array, type: str, limit: int = DATA_RANGE) -> Array:
    """Plausible contents for a register of this type: a small index, a float around 0, or an array's address."""
    noise = scrambled(keys)
    if is_real_type(type):
        return writer(type)(noise / (1 << 23) - 0.75)
    if type == "pointer":
        address: Array = noise * (ARRAY_SPACING >> 12) + (ARRAY_SPACING << 13)
        return address
    if type == "pred":
        return noise & 1
    noise = (noise & limit - 1) + 1
    return writer(type)(noise) if type[1:] == "8" else noise


class Layout:
    """Where each variable lies. All `extern __shared__` arrays share the place after the static ones."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self.placed: dict[str, Placed] = {}
        self.ends = {"shared": SHARED_WINDOW, "local": LOCAL_WINDOW, "": _OTHER_WINDOW}
        addresses: dict[object, int] = {}
        for name, variable in sorted(variables.items(), key=lambda item: (not item[1].size, item[0])):
            window = variable.space if variable.space in self.ends else ""
            is_dynamic = variable.is_dynamic_shared
            key = None if is_dynamic else variable if window == "shared" else name
            if key not in addresses:
                step = 16 if window == "local" else _PLACEMENT
                addresses[key] = self.ends[window]
                self.ends[window] += MOST_SHARED_BYTES if is_dynamic else (variable.size // step + 1) * step
            self.placed[name] = Placed(variable, addresses[key])


def space_of(address: int) -> str:
    """Of a generic address."""
    return {SHARED_WINDOW: "shared", LOCAL_WINDOW: "local"}.get(address & -_WINDOW_BYTES, "global")


class OnChip:
    """Shared memory; or local memory, of which each thread has a copy. Each word has one taint for all threads.

    An address outside it wraps around. The bounds are judged elsewhere, from the addresses themselves.
    """

    def __init__(self, window: int, end: int, copies: int) -> None:
        wanted = min(end - window, _MOST_LOCAL_BYTES if copies > 1 else 2 * MOST_SHARED_BYTES)
        self._size = 1 << max(wanted - 1, 15).bit_length()
        self._wraps = DATA if end - window > self._size else 0
        self._starts = np.arange(copies) * self._size
        self._bytes = np.zeros(self._size * copies, np.uint8)
        if copies == 1:
            self._bytes.view(np.uint32).reshape(-1, min(self._size // 4, _NOISE.size))[:] = _NOISE[: self._size // 4]
        self._taints = np.full(self._size // 4, DATA, np.uint16)

    def load(self, addresses: Array, size: int, mask: Mask) -> Register:
        offsets = addresses & (self._size - 1)
        taints = self._taints[(offsets[mask] if offsets.size > 1 else offsets) >> 2]
        taint = int(np.bitwise_or.reduce(taints)) | self._wraps
        return self._bytes.view(_UNSIGNED[size])[(offsets + self._starts) // size], taint

    def store(self, addresses: Array, size: int, mask: Mask, data: Array, taint: int, *, is_certain: bool) -> None:
        """With `is_certain`, the words lose the taint that they had."""
        offsets = addresses & (self._size - 1)
        self._bytes.view(_UNSIGNED[size])[(offsets + self._starts)[mask] // size] = data[mask]
        words = offsets[mask] >> 2
        is_whole = is_certain and size >= 4 and (self._starts.size == 1 or mask.all())
        for half in range(max(size // 4, 1)):
            index = words + half & self._taints.size - 1
            self._taints[index] = taint if is_whole else self._taints[index] | taint

    def keep_extreme(self, addresses: Array, mask: Mask, data: Array, type: str, extreme: np.ufunc) -> None:
        """An atomic minimum or maximum of integers. It leaves the taints alone."""
        words = reader(type)(data)
        offsets = (addresses & (self._size - 1)) + self._starts
        extreme.at(self._bytes.view(words.dtype), offsets[mask] // words.itemsize, words[mask])

    def smear(self, taint: int, placed: Placed | None) -> None:
        """Something may have been written anywhere in this variable, or in any."""
        start = (placed.address & (self._size - 1)) // 4 if placed else 0
        end = start + -(-placed.variable.size // 4) if placed and placed.variable.size else None
        self._taints[start:end] |= taint


_NOISE = made_up_data(np.arange(1 << 10), "u32")
