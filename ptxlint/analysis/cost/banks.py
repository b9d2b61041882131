"""Which shared accesses take far more wavefronts than they need, and which layout of their array would not.

A layout is tried by moving the sampled requests of every access to the array, and counting them again.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.merges import Merges
from ptxlint.analysis.cost.occupancy import occupancy_of
from ptxlint.analysis.cost.paths import Path, Paths
from ptxlint.analysis.cost.requests import ROW_OF_BANKS, WORD_BYTES, Requests, Vector
from ptxlint.analysis.cost.traffic import AccessTraffic, Traffic, Usage, Waste
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.programs import Program
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import DEFAULT_SHARED_BYTES
from ptxlint.execute.translate import SHARED_SLOT_BYTES
from ptxlint.ptx.model import Variable
from ptxlint.ptx.opcodes import Form
from ptxlint.ptx.tiles import MATRIX_ROW_BYTES

_MOST_LAYOUTS = 6
_MOST_LEFT = 0.5
_SHORTEST_ROW = 16
_LEVELS_OF_A_TREE = 4
_FEWEST_WARPS_KEPT = 0.7
"""Padding must leave this share of the resident warps."""
_MOST_COLUMNS_ASIDE = 0.25
"""A step that is within this share of a row's length is taken to lead to the next row."""


class Layout(NamedTuple):
    """Rows of `row` bytes, each followed by `padding` bytes, or with its `unit`-byte columns xor-ed with its number."""

    row: int
    padding: int = 0
    unit: int = 0
    is_flat: bool = False
    """True if the array has no such rows. They are only stretches of it that fill the banks once."""

    def moved(self, requests: Requests, start: int | Vector) -> Requests:
        """`start` is where the first row lies."""
        offsets = (requests.addresses - start) % SHARED_SLOT_BYTES
        number, column = offsets // self.row, offsets % self.row
        if self.padding:
            return requests._replace(addresses=offsets + number * self.padding)
        swizzled = column ^ number // self.rows_alike % self.columns * self.unit
        return requests._replace(addresses=number * self.row + swizzled)

    @property
    def rows_alike(self) -> int:
        return max(ROW_OF_BANKS // self.row, 1)

    @property
    def columns(self) -> int:
        return min(self.row, ROW_OF_BANKS) // self.unit


class TriedLayout(NamedTuple):
    layout: Layout
    left: dict[Access, Usage]
    """The conflicts that there would still be."""
    saving: float
    """The share of the kernel's time that it would save."""


class Tile(NamedTuple):
    """A shared array, or one of the arrays that a kernel carves out of its dynamic buffer."""

    variable: Variable | None
    offset: int
    """In the variable."""
    start: int
    """In the block's shared memory."""
    accesses: tuple[AccessTraffic, ...]

    def has_fixed_rows(self, worst: "Conflict") -> bool:
        """False where only a stride that changes, as in a tree or a cyclic reduction, puts the lanes a row apart."""
        factors = (scaling.factor for scaling in worst.path.scalings)
        if any(factor.op != "const" and factor.block.loop for factor in factors):
            return False
        # Once its loop is unrolled, a tree has a constant stride at each level.
        steps = {traffic.worst.step for traffic in self.accesses}
        return not any(step and all(step << level in steps for level in range(_LEVELS_OF_A_TREE)) for step in steps)


class Conflict(NamedTuple):
    waste: Waste
    path: Path
    is_fixed: bool
    """True if neither data nor a run-time stride decides it."""

    @property
    def access(self) -> Access:
        return self.waste.access

    @property
    def cost(self) -> float:
        return self.waste.cost

    @property
    def step(self) -> int:
        """The usual distance between neighbouring lanes, in bytes."""
        return self.waste.traffic.worst.step

    @property
    def only_has_idle_lanes(self) -> bool:
        """True if no lanes meet in a bank. A wide access takes a wavefront for each part of the warp that has any."""
        traffic, width = self.waste.traffic, self.waste.usage.width
        return width > WORD_BYTES and not traffic.recounted(traffic.worst.alone, width).excess

    @property
    def is_of_own_elements(self) -> bool:
        """True if each thread has a few adjacent elements, which the threads could take in turns instead."""
        return self.waste.traffic.worst.is_regular and self.waste.usage.width < self.step <= ROW_OF_BANKS // 2

    @property
    def has_adjacent_lanes(self) -> bool:
        return self.step <= self.waste.usage.width


class Banks:
    def __init__(self, subject: Run | Launched) -> None:
        self._kernel = subject.kernel
        self._traffic = subject.once(Traffic)
        self._work = subject.once(Work)

    @cached_property
    def conflicts(self) -> list[Conflict]:
        return [
            Conflict(waste, self._paths.to(waste.access.base), self._paths.is_fixed(waste.access.base))
            for waste in self._traffic.wastes("shared")
        ]

    def tile(self, conflict: Conflict) -> Tile:
        return self._tiles[conflict.waste.traffic]

    def remedy(self, conflict: Conflict) -> TriedLayout | None:
        """Returns the simplest layout that clears the tile, or else one that removes most of its waste.

        The tile's gathers are ignored, since no layout changes them.
        """
        traffic, tile = conflict.waste.traffic, self.tile(conflict)
        indexed = [other for other in tile.accesses if self._paths.to(other.access.base).load is None]
        worst = traffic.worst.alone
        layouts = self._layouts(conflict, max(WORD_BYTES, *map(_alignment, tile.accesses)))
        fitting = (layout for layout in layouts if self._has_room_for(tile, layout))
        promising = (layout for layout in fitting if not traffic.recounted(layout.moved(worst, tile.start)).is_wasteful)
        best, least = None, _MOST_LEFT * sum(other.written.excess for other in indexed if other.written.is_wasteful)
        for layout in islice(promising, _MOST_LAYOUTS):
            if layout.is_flat and best and tile.has_fixed_rows(conflict):
                break  # Padding rows that exist is a far smaller edit than rewriting every index.
            after = {other.access: other.recounted(layout.moved(other.samples, tile.start)) for other in indexed}
            left = {access: usage for access, usage in after.items() if usage.is_wasteful}
            if not left:
                return TriedLayout(layout, left, self._saving(tile, indexed, layout))
            excess = sum(usage.excess for usage in left.values())
            if not layout.is_flat and excess < least:
                best, least = TriedLayout(layout, left, self._saving(tile, indexed, layout)), excess
        return best

    @cached_property
    def _paths(self) -> Paths:
        return self._traffic.launched.once(Paths)

    def _has_room_for(self, tile: Tile, layout: Layout) -> bool:
        """False if the padding would pass the limit on static shared memory, or cost many of the resident warps."""
        launched, machine = self._traffic.launched, self._kernel.machine
        added = (tile.variable.size if tile.variable else 0) * layout.padding // layout.row
        if not added or machine is None:
            return True
        before, after = occupancy_of(launched), occupancy_of(launched, added)
        keeps_its_warps = before is None or after is None or after.warps >= _FEWEST_WARPS_KEPT * before.warps
        return keeps_its_warps and machine.shared_bytes + added <= DEFAULT_SHARED_BYTES

    def _saving(self, tile: Tile, accesses: Sequence[AccessTraffic], layout: Layout) -> float:
        """ptxas can no longer merge the accesses to a row that the layout leaves unaligned."""
        widths = {traffic: self._kernel.once(Merges).width(traffic.access) for traffic in accesses}
        is_aligned = all((layout.padding or layout.unit) % width == 0 for width in widths.values() if width)
        saved = 0.0
        for traffic, width in widths.items():
            if width:
                saved += traffic.recounted(traffic.samples, width).taken
            if width or not is_aligned:
                moved = layout.moved(traffic.samples, tile.start)
                saved -= traffic.recounted(moved, width if is_aligned else traffic.access.size).taken
        return self._work.saving(Demand(wavefronts=max(saved, 0)))

    def _layouts(self, conflict: Conflict, unit: int) -> Iterator[Layout]:
        """The simplest come first. Lanes that are less than half the banks apart are taken to walk a flat array."""
        step, terms = conflict.step, self._kernel.addresses.at(conflict.access).terms
        scales = sorted({abs(scale) for _, scale in terms})
        if step >= ROW_OF_BANKS // 2:
            step = _row_near(step, self._whole_rows(self.tile(conflict)) or scales)
            rows = [step]
        else:
            rows = [scale for scale in scales if scale > max(step, _SHORTEST_ROW - 1) and conflict.has_adjacent_lanes]
        for row in (row for row in rows if row % unit == 0):
            paddings = range(unit, ROW_OF_BANKS + 1, unit)
            yield from (Layout(row, padding) for padding in (paddings[:4] if row == step else paddings))
            if row.bit_count() == 1:
                yield Layout(row, unit=unit)
        yield from (Layout(ROW_OF_BANKS, unit * times, is_flat=True) for times in (1, 2, 4))

    def _whole_rows(self, tile: Tile) -> list[int]:
        """Returns the strides of the tile's indices that divide its array evenly, as a diagonal's does not."""
        size = tile.variable.size if tile.variable else 0
        addresses = (self._kernel.addresses.at(traffic.access) for traffic in tile.accesses)
        scales = {abs(scale) for address in addresses for _, scale in address.terms}
        return sorted(scale for scale in scales if size and size % scale == 0)

    @cached_property
    def _tiles(self) -> dict[AccessTraffic, Tile]:
        by_variable: dict[Variable | None, list[AccessTraffic]] = defaultdict(list)
        for traffic in self._traffic.in_space("shared"):
            by_variable[self._kernel.pointers.variable(traffic.access.base)].append(traffic)
        tiles: dict[AccessTraffic, Tile] = {}
        for variable, accesses in by_variable.items():
            base = self._kernel.once(Program).shared_offset(variable) if variable else 0
            for start, own in [(base, accesses)] if variable and variable.size else _overlapping(accesses):
                tiles |= dict.fromkeys(own, Tile(variable, start - base, start, tuple(own)))
        return tiles


def better_pitch(conflicts: Sequence[Conflict], pitch: int) -> int | None:
    """Returns the least one above `pitch` that keeps the rows aligned, and at which none of these tiles conflicts."""

    def remains(traffic: AccessTraffic, layout: Layout) -> bool:
        first_rows = traffic.samples.addresses[:, :1]
        return traffic.recounted(layout.moved(traffic.samples, first_rows)).excess > 0

    for padding in range(MATRIX_ROW_BYTES, ROW_OF_BANKS, MATRIX_ROW_BYTES):
        if not any(remains(conflict.waste.traffic, Layout(pitch, padding)) for conflict in conflicts):
            return pitch + padding
    return None


def _row_near(step: int, scales: Sequence[int]) -> int:
    """Lanes that go down a diagonal, or through swizzled columns, are a row and a few columns apart."""
    nearest = min(scales, key=lambda scale: abs(scale - step), default=step)
    return nearest if _MOST_COLUMNS_ASIDE * nearest >= abs(nearest - step) else step


def _alignment(traffic: AccessTraffic) -> int:
    """Returns what the distance between rows must be a multiple of."""
    return MATRIX_ROW_BYTES if traffic.access.form in (Form.ROWS, Form.TILE) else traffic.access.size


def _overlapping(accesses: list[AccessTraffic]) -> list[tuple[int, list[AccessTraffic]]]:
    """Returns the groups of accesses whose ranges of addresses overlap, each with its lowest address."""
    extents = {traffic: _extent(traffic) for traffic in accesses}
    parts: list[tuple[int, list[AccessTraffic]]] = []
    end = 0
    for traffic in sorted(accesses, key=extents.__getitem__):
        low, high = extents[traffic]
        if not parts or low >= end:
            parts.append((low, []))
        parts[-1][1].append(traffic)
        end = max(end, high)
    return parts


def _extent(traffic: AccessTraffic) -> tuple[int, int]:
    used = np.concatenate([requests.addresses[requests.active] for requests in (traffic.worst, traffic.samples)])
    offsets = used % SHARED_SLOT_BYTES
    return int(offsets.min()), int(offsets.max()) + traffic.access.size
