"""How many wavefronts a shared access takes, and which layout of its array would take the fewest.

Shared memory has 32 banks of 4-byte words. Lanes that want different words of one bank take turns, and lanes that want
the same word share it. A 64-bit access is served half a warp at a time, and a 128-bit one a quarter.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.cost.footprints import Footprint, Request, Spread, footprints, lane_step, requests
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE, Threads, Vector
from ptxlint.analysis.typical.samples import VARIABLE_ADDRESS
from ptxlint.analysis.typical.warps import Warps
from ptxlint.ptx.model import Variable

BANKS, WORD_BYTES = 32, 4
ROW_OF_BANKS = BANKS * WORD_BYTES
_LEAST_EXCESS = 1.9
_MOST_PATTERNS = 48


class Layout(NamedTuple):
    """Rows of `row` bytes, each followed by `padding` bytes, or with its `unit`-byte columns xor-ed with its number."""

    row: int
    padding: int = 0
    unit: int = 0

    def moved(self, address: int) -> int:
        number, column = divmod(address, self.row)
        if self.padding:
            return address + number * self.padding
        return number * self.row + (column ^ number // self.rows_alike % self.columns * self.unit)

    @property
    def rows_alike(self) -> int:
        return max(ROW_OF_BANKS // self.row, 1)

    @property
    def columns(self) -> int:
        return min(self.row, ROW_OF_BANKS) // self.unit


class Wavefronts(NamedTuple):
    spread: Spread
    width: int
    """The bytes that a lane moves at once."""
    taken: float = 0
    ideal: float = 0
    """Both are averages over requests."""
    worst: Request = ()

    @property
    def is_conflict(self) -> bool:
        return self.taken >= _LEAST_EXCESS * self.ideal > 0


class _Pattern(NamedTuple):
    start: int
    offsets: Vector
    active: int
    width: int


class Banks:
    def __init__(self, launched: Launched) -> None:
        self._warps = launched.once(Warps)
        self._kernel = launched.kernel
        self._served: dict[object, Wavefronts | None] = {}
        self._remedies: dict[tuple[Variable | None, int], Layout | None] = {}

    def wavefronts(self, access: Access) -> Wavefronts | None:
        """None where ptxas merged it into another access, or no thread runs it."""
        as_written = self._wavefronts(access, access.size)
        if as_written is None or not (as_written.is_conflict or as_written.spread is Spread.GATHER):
            return as_written
        width = self._width(access)
        return self._wavefronts(access, width) if width else None

    def remedy(self, access: Access, conflict: Wavefronts) -> Layout | None:
        """A layout under which no access to the same array conflicts."""
        key = self._kernel.pointers.variable(access.base), lane_step(conflict.worst)
        if key not in self._remedies:
            patterns = self._patterns_of_variable(key[0]) or self._placed(access, conflict.width)
            unit = max(pattern.width for pattern in patterns)
            layouts = _layouts(key[1], max(unit, WORD_BYTES))
            self._remedies[key] = next((each for each in layouts if self._mends(each, patterns)), None)
        return self._remedies[key]

    def _mends(self, layout: Layout, patterns: list[_Pattern]) -> bool:
        counts = (self._warps.threads.memoised(_count, pattern, layout) for pattern in patterns)
        return all(taken < _LEAST_EXCESS * ideal for taken, ideal, _, _ in counts)

    def _wavefronts(self, access: Access, width: int) -> Wavefronts | None:
        key = access.base, access.value.block, access.value.guard, width, access.offset % max(width, WORD_BYTES)
        if key not in self._served:
            self._served[key] = self._measure(access, width)
        return self._served[key]

    def _measure(self, access: Access, width: int) -> Wavefronts | None:
        seen = footprints(self._warps, access)
        if not seen:
            return None
        spread = seen[0].spread
        if spread is Spread.GATHER and not self._warps.typical.varies(access.base, seen[0].active):
            spread = Spread.UNKNOWN
        if spread in (Spread.GATHER, Spread.UNKNOWN):
            return Wavefronts(spread, width)
        # Moving every lane by whole words moves no two of them into one bank.
        patterns = _patterns(seen, access, width, period=max(width, WORD_BYTES))
        counts = [self._warps.threads.memoised(_count, pattern, None) for pattern in patterns]
        taken, ideal, total = map(sum, zip(*(count[:3] for count in counts), strict=True))
        worst = max(counts, key=lambda count: count[0] / count[1])[3]
        return Wavefronts(spread, width, taken / total, ideal / total, worst)

    def _placed(self, access: Access, width: int) -> list[_Pattern]:
        return _patterns(footprints(self._warps, access), access, width, period=VARIABLE_ADDRESS)

    def _patterns_of_variable(self, variable: Variable | None) -> list[_Pattern]:
        found: dict[_Pattern, None] = {}
        for access in self._by_variable[variable] if variable else ():
            found |= dict.fromkeys(self._placed(access, access.size))
        return list(found)[:: len(found) // _MOST_PATTERNS + 1]

    @cached_property
    def _by_variable(self) -> dict[Variable | None, list[Access]]:
        groups = defaultdict(list)
        for access in self._kernel.accesses:
            if access.space == "shared":
                groups[self._kernel.pointers.variable(access.base)].append(access)
        return groups

    def _width(self, access: Access) -> int:
        """ptxas merges adjacent floats where it can prove their alignment. The estimate is that it always can."""
        if (machine := self._kernel.machine) is not None:
            return machine.shared_widths.get(access.instruction.line, 0)
        beside = self._offsets_in_block[access.value.block, access.base, access.kind]
        for width in (16, 8):
            first = access.offset // width * width
            if access.size == WORD_BYTES and beside.issuperset(range(first, first + width, WORD_BYTES)):
                return width if first == access.offset else 0
        return access.size

    @cached_property
    def _offsets_in_block(self) -> dict[object, set[int]]:
        offsets: dict[object, set[int]] = defaultdict(set)
        for access in self._kernel.accesses:
            if access.space == "shared":
                offsets[access.value.block, access.base, access.kind].add(access.offset)
        return offsets


def _patterns(seen: list[Footprint], access: Access, width: int, period: int) -> list[_Pattern]:
    return [
        _Pattern((address.base + access.offset) % period // width * width, address.offsets, active, width)
        for address, active in seen
        if address.has_known_spread
    ]


def _layouts(step: int, unit: int) -> Iterator[Layout]:
    """The simplest first. Lanes that are less than half the banks apart are taken to walk a flat array."""
    is_row = step >= ROW_OF_BANKS // 2 and step % unit == 0
    if is_row:
        yield from (Layout(step, padding=unit * count) for count in (1, 2, 4))
    if is_row and step.bit_count() == 1:
        yield Layout(step, unit=unit)
    yield from (Layout(ROW_OF_BANKS, padding=unit * count) for count in (1, 2, 4))


def _count(threads: Threads, pattern: _Pattern, layout: Layout | None) -> tuple[int, int, int, Request]:
    """Wavefronts, ideal wavefronts, requests, and the request with the most wavefronts."""
    lanes_at_once = WARP_SIZE * WORD_BYTES // max(pattern.width, WORD_BYTES)
    cell = max(pattern.width, WORD_BYTES)
    taken = ideal = most = 0
    worst: Request = ()
    warps = requests(threads, pattern.offsets, pattern.active)
    for offsets in warps:
        request = [None if offset is None else pattern.start + offset for offset in offsets]
        if layout is not None:
            request = [None if address is None else layout.moved(address) for address in request]
        turns = 0
        for first in range(0, len(request), lanes_at_once):
            cells = {address // cell for address in request[first : first + lanes_at_once] if address is not None}
            turns += max(Counter(each % lanes_at_once for each in cells).values(), default=0)
            ideal += bool(cells)
        taken += turns
        if turns > most:
            most, worst = turns, tuple(request)
    return taken, ideal, len(warps), worst
