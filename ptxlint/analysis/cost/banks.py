"""Which shared accesses take far more wavefronts than they need, and which layout of their array would not."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.merges import Merges
from ptxlint.analysis.cost.paths import Path, Paths
from ptxlint.analysis.cost.requests import ROW_OF_BANKS, WORD_BYTES, Request, count
from ptxlint.analysis.cost.traffic import LEAST_EXCESS, Count, Site, Traffic, excess_of, measure, worst_request
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import ATOMIC, MADE_UP, PER_LANE, SCALED, UNKNOWN
from ptxlint.analysis.dryrun.trace import Mask, Vector
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.model import Variable
from ptxlint.ptx.opcodes import Form

_MOST_TRIALS = 6
_MOST_LEFT = 0.5
_MATRIX_ROW_ALIGNMENT = 16
_DEEP_CONFLICT = 4
_SHORTEST_ROW = 16


class Layout(NamedTuple):
    """Rows of `row` bytes, each followed by `padding` bytes, or with its `unit`-byte columns xor-ed with its number."""

    row: int
    padding: int = 0
    unit: int = 0
    is_flat: bool = False
    """The array has no such rows. They are only stretches of it that fill the banks once."""

    def moved(self, offsets: Vector) -> Vector:
        number, column = offsets // self.row, offsets % self.row
        if self.padding:
            return offsets + number * self.padding
        return number * self.row + (column ^ number // self.rows_alike % self.columns * self.unit)

    @property
    def rows_alike(self) -> int:
        return max(ROW_OF_BANKS // self.row, 1)

    @property
    def columns(self) -> int:
        return min(self.row, ROW_OF_BANKS) // self.unit


class Trial(NamedTuple):
    layout: Layout
    left: list[Count]
    """The conflicts that there would still be."""


class Tile(NamedTuple):
    """A shared array, or one of the arrays that a kernel carves out of its dynamic buffer."""

    variable: Variable | None
    base: int
    """The variable's address."""
    offset: int
    sites: tuple[Site, ...]

    @property
    def address(self) -> int:
        return self.base + self.offset

    @property
    def is_offset_exact(self) -> bool:
        return not any(site.taint & MADE_UP for site in self.sites)


class Conflict(NamedTuple):
    site: Site
    """As the PTX has it."""
    width: int
    """As the machine code has it."""
    count_: Count
    request: Request
    path: Path
    cost: float

    @property
    def access(self) -> Access:
        return self.site.access

    @property
    def is_certain(self) -> bool:
        """Neither data nor a run-time stride decides it."""
        return not (self.site.taint & (PER_LANE | SCALED | UNKNOWN) or self.path.has_made_up_mask)

    @property
    def needs_many_lanes(self) -> bool:
        """Data picks the lanes that take part, and fewer of them would not conflict."""
        return bool(self.site.control & PER_LANE) and self.count_.taken < _DEEP_CONFLICT * self.count_.ideal


class Banks:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._traffic = launched.once(Traffic)
        self._merges = Merges(launched.kernel, [site.access for site in self._traffic.in_space("shared")])

    @cached_property
    def conflicts(self) -> list[Conflict]:
        return list(self._find())

    def tile(self, site: Site) -> Tile:
        return self._tiles[site]

    def as_merged(self, sites: list[Site]) -> dict[Site, tuple[Site, Count]]:
        """Each with the width that the machine code gives it, and its count then. Those merged away are left out."""
        merged = {
            site: replace(site, width=width) for site in sites if (width := self._merges.shared_width(site.access))
        }
        counts = measure(list(merged.values()))
        return {site: (wide, counts[wide]) for site, wide in merged.items()}

    def remedy(self, conflict: Conflict) -> Trial | None:
        """The simplest layout that clears the tile, or else one that removes most of its waste. Gathers are ignored."""
        site, tile = conflict.site, self.tile(conflict.site)
        sites = [each for each in tile.sites if not each.taint & PER_LANE]
        offsets, active = conflict.request.addresses - tile.address, conflict.request.active
        layouts = self._layouts(conflict, max(WORD_BYTES, *map(_alignment, tile.sites)))
        counts = (
            (it, *count("shared", it.moved(offsets), active, site.width, may_pair=site.may_pair)) for it in layouts
        )
        promising = (layout for layout, taken, ideal in counts if taken[0] < LEAST_EXCESS * ideal[0])
        best, least = None, _MOST_LEFT * excess_of(self._traffic.counts[site] for site in sites)
        for layout in islice(promising, _MOST_TRIALS):
            after = measure(sites, partial(_rearranged, layout, tile.address), moves_bytes=True).values()
            left = [each for each in after if each.is_wasteful]
            if not left:
                return Trial(layout, left)
            if not layout.is_flat and excess_of(left) < least:
                best, least = Trial(layout, left), excess_of(left)
        return best

    def _layouts(self, conflict: Conflict, unit: int) -> Iterator[Layout]:
        """The simplest first. Lanes that are less than half the banks apart are taken to walk a flat array."""
        step, terms = conflict.request.step, self._kernel.addresses.at(conflict.site.access).terms
        scales = sorted({abs(scale) for _, scale in terms if abs(scale) > max(step, _SHORTEST_ROW - 1)})
        rows = [step] if step >= ROW_OF_BANKS // 2 else scales if step <= conflict.width else []
        for row in (row for row in rows if row % unit == 0):
            yield from (
                Layout(row, padding) for padding in range(unit, ROW_OF_BANKS + 1, unit)[: 4 if row == step else None]
            )
            if row.bit_count() == 1:
                yield Layout(row, unit=unit)
        yield from (Layout(ROW_OF_BANKS, unit * times, is_flat=True) for times in (1, 2, 4))

    def _find(self) -> Iterator[Conflict]:
        suspects = [it for it in self._traffic.in_space("shared") if self._traffic.counts[it].is_wasteful]
        for site, (wide, counted) in self.as_merged(suspects).items():
            if counted.is_wasteful and not site.taint & ATOMIC:
                request = worst_request(wide, counted.worst)
                is_known = not site.taint & UNKNOWN or site.taint & PER_LANE or request.is_regular
                # A misaligned access is a fault of another kind, and has no wavefronts.
                if is_known and (site.taint or not (request.addresses[request.active] % site.width).any()):
                    path = self._launched.once(Paths).to(site.access.base)
                    cost = self._launched.once(Work).share_of_traffic(counted.excess)
                    yield Conflict(site, wide.width, counted, request, path, cost)

    @cached_property
    def _tiles(self) -> dict[Site, Tile]:
        by_variable: dict[Variable | None, list[Site]] = defaultdict(list)
        for site in self._traffic.in_space("shared"):
            by_variable[self._kernel.pointers.variable(site.access.base)].append(site)
        placed, tiles = self._launched.once(dry_run).variables, dict[Site, Tile]()
        for variable, sites in by_variable.items():
            start = placed[variable.name].address if variable and variable.name in placed else 0
            parts = [(start, sites)] if variable and variable.size else _overlapping(sites)
            for address, own in parts:
                tiles |= dict.fromkeys(own, Tile(variable, start, address - start, tuple(own)))
        return tiles


def _rearranged(layout: Layout, start: int, addresses: Vector, active: Mask) -> tuple[Vector, Mask]:
    return layout.moved(addresses - start), active


def _alignment(site: Site) -> int:
    """What the distance between rows must be a multiple of."""
    return _MATRIX_ROW_ALIGNMENT if site.access.form in (Form.ROWS, Form.TILE) else site.width


def _overlapping(sites: list[Site]) -> list[tuple[int, list[Site]]]:
    """The sites whose ranges of addresses overlap, each group with its lowest address."""
    parts: list[tuple[int, list[Site]]] = []
    end = 0
    for (low, high), site in sorted(((_extent(site), site) for site in sites), key=lambda each: each[0]):
        if not parts or low >= end:
            parts.append((low, []))
        parts[-1][1].append(site)
        end = max(end, high)
    return parts


def _extent(site: Site) -> tuple[int, int]:
    used = np.concatenate([touch.bases[touch.mask] for touch in site.touches]) + site.access.offset
    return int(used.min()), int(used.max()) + site.width
