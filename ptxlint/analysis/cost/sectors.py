"""Which global accesses ask for far more sectors than hold their bytes, and why."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.merges import Merges
from ptxlint.analysis.cost.paths import Path, Paths
from ptxlint.analysis.cost.requests import SECTOR_BYTES, Request
from ptxlint.analysis.cost.traffic import Count, Site, Traffic, measure, worst_request
from ptxlint.analysis.cost.windows import window_steps
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import ATOMIC, BLOCK, DATA, LANE_DATA, LOADED, MADE_UP, SCALED, SMOOTH, UNKNOWN
from ptxlint.analysis.dryrun.trace import Mask
from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.opcodes import Form, Kind

_LONG_ROW = 4
"""In elements. On an H100, four loads from L1 take 3.35 times as long as one wide load, and two 1.5 times."""
_MOST_COLUMNS = 8
_MOST_NEAR_ELEMENTS = 16
_MOST_BEHIND_A_STRIDE = 32


class Pattern(Enum):
    ROWS = auto()
    """Each thread has a row of its own, which is long or is not all used."""
    SHORT_ROWS = auto()
    """Each thread uses all of a short row or record, in several accesses."""
    FIELDS = auto()
    """Lanes lie a short, constant distance apart, and what lies between them is not used."""
    INCREMENT = auto()
    """Lanes lie a run-time distance apart, which may well be one element."""
    NARROW = auto()
    """Neighbouring lanes are adjacent, but a warp spans several short stretches."""
    SCATTERED = auto()
    """The thread's index gives the address, with no regular step."""
    SPARSE_ROWS = auto()
    """Each thread steps through a row whose start its data gives."""
    GATHER = auto()
    TILE = auto()
    """A `wmma` load or store, each of whose requests takes a short piece of several lines."""


_KINDS_OF_ROWS = {Pattern.INCREMENT: Pattern.ROWS, Pattern.GATHER: Pattern.SPARSE_ROWS}


class Uncoalesced(NamedTuple):
    site: Site
    count_: Count
    request: Request
    pattern: Pattern
    path: Path
    cost: float

    @property
    def access(self) -> Access:
        return self.site.access

    @property
    def needs_other_arguments(self) -> bool:
        """True for an access that only other arguments reach, such as the compiler's copy for an empty loop."""
        return not self.site.control & DATA and all(touch.visit.detour for touch in self.site.touches)

    @property
    def is_certain(self) -> bool:
        """True if a hot access is worth fixing for any data and arguments, given rows of several elements."""
        if self.pattern is Pattern.SCATTERED:
            return not self.site.taint & (MADE_UP | SMOOTH)
        # A loaded count that lets in a few lanes is that of a last, partial tile, or was just made up too small.
        if self.site.taint & ATOMIC or (self.site.control & DATA and 2 * self.request.active.sum() < WARP_SIZE):
            return False
        # Half of each sector is used at the worst, and data may do better.
        if self.site.taint & LANE_DATA and 2 * self.site.width >= SECTOR_BYTES:
            return False
        if self.pattern is Pattern.SHORT_ROWS:
            return self.path.run_time_factor is None and self.request.step >= _LONG_ROW * self.site.width
        return self.pattern in (Pattern.ROWS, Pattern.FIELDS, Pattern.SPARSE_ROWS)


class Sectors:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._values = launched.once(dry_run).values
        self._traffic = launched.once(Traffic)
        self._merges = Merges(launched.kernel, [site.access for site in self._traffic.in_space("global")])
        self._touched: dict[object, list[tuple[int, int]]] = {}
        self._requests: dict[object, Request] = {}

    @cached_property
    def uncoalesced(self) -> list[Uncoalesced]:
        found = list(self._find())
        # What shows in one access that each thread has a row holds for the other accesses to those rows.
        rows = {self._rows_of(each): each for each in reversed(found) if each.pattern in _KINDS_OF_ROWS.values()}
        for index, each in enumerate(found):
            same = rows.get(self._rows_of(each)) if each.pattern in _KINDS_OF_ROWS else None
            if same is not None and same.pattern is _KINDS_OF_ROWS[each.pattern] and self._rows_of(each):
                found[index] = each._replace(pattern=same.pattern, path=same.path if same.path.load else each.path)
        return found

    def _rows_of(self, found: Uncoalesced) -> tuple[object, ...]:
        """Rows that data starts are known by their array, and the others by their length."""
        if found.site.taint & LANE_DATA:
            return self._kernel.aliasing.arrays(found.site.access)
        return tuple(self.stride_parameters(found.path))

    def stride_parameters(self, path: Path) -> list[Parameter]:
        """The parameters by which the lanes' index is multiplied, in the order of the multiplications."""
        factors = (scaling.factor for scaling in path.scalings)
        values = (it for factor in factors for it in behind(factor, is_arithmetic, _MOST_BEHIND_A_STRIDE))
        parameters = (self._kernel.parameters.get(value.name) for value in values if value.op == "param")
        return list(dict.fromkeys(it for it in parameters if it is not None and it.usual_value is None))

    def loads_a_whole_record(self, found: Uncoalesced) -> bool:
        """The thread reads all of a record of two sectors at the most, once, so L1 serves all but the first loads."""
        access = found.site.access
        if access.kind is not Kind.LOAD or access.value.block.loop or found.path.run_time_factor is not None:
            return False
        return found.request.step <= 2 * SECTOR_BYTES and self._uses_what_lies_between(found.site, found.request)

    def is_coalesced_elsewhere(self, access: Access) -> bool:
        """Another access to the same array has adjacent lanes, and would lose by a transposed layout."""
        return self._kernel.aliasing.arrays(access) in self._coalesced_arrays

    @cached_property
    def _coalesced_arrays(self) -> set[tuple[Value, ...]]:
        counts = self._traffic.counts.items()
        good = (
            site for site, it in counts if site.space == "global" and not it.is_wasteful and it.taken > 2 * it.requests
        )
        return {self._kernel.aliasing.arrays(site.access) for site in good}

    def _find(self) -> Iterator[Uncoalesced]:
        counts = self._traffic.counts
        suspects = [site for site in self._traffic.in_space("global") if counts[site].is_wasteful]
        # Lanes that merely sit out of a contiguous access add no traffic.
        with_all_lanes = measure(suspects, lambda addresses, active: (addresses, _whole_warps(active)))
        for site in suspects:
            if not with_all_lanes[site].is_wasteful or self._merges.is_repeated_load(site.access):
                continue
            count, request = counts[site], self._request(site)
            is_arbitrary = site.taint & ATOMIC or (site.taint & UNKNOWN and not site.taint & LANE_DATA)
            if is_arbitrary and not request.is_regular:
                continue
            if not self._kernel.library.owns(site.access.value):
                path = self._launched.once(Paths).to(site.access.base)
                cost = self._launched.once(Work).share_of_traffic(count.excess)
                yield Uncoalesced(site, count, request, self._pattern(site, request, path), path, cost)

    def _request(self, site: Site) -> Request:
        worst = self._traffic.counts[site].worst
        key = id(worst.bases), id(worst.mask), site.width, site.access.offset % SECTOR_BYTES
        if key not in self._requests:
            request = worst_request(site, worst)
            self._requests[key] = request._replace(addresses=request.addresses - site.access.offset)
        return self._requests[key]._replace(addresses=self._requests[key].addresses + site.access.offset)

    def _pattern(self, site: Site, request: Request, path: Path) -> Pattern:
        if site.access.form is Form.TILE:
            return Pattern.TILE
        if site.taint & LANE_DATA:
            # The remainder of an unrolled loop moves each thread on by a count that its data chose.
            is_apart = request.step > site.width if site.taint & LOADED else request.step >= SECTOR_BYTES
            is_own_row = is_apart and self._walks(site)
            is_own_row = is_own_row and self._is_unshared(site) and not self._is_looked_up(path)
            return Pattern.SPARSE_ROWS if is_own_row else Pattern.GATHER
        if request.step <= site.width or _fills_stretches(request, site.width):
            return Pattern.NARROW
        if site.taint & SMOOTH or not (request.is_regular or path.run_time_factor):
            return Pattern.SCATTERED
        if path.run_time_factor is not None:
            return self._run_time_pattern(site, path)
        is_used_up = self._walks(site) or self._uses_what_lies_between(site, request)
        if request.step > SECTOR_BYTES:
            return Pattern.ROWS if is_used_up or len(path.scalings) > 1 else Pattern.FIELDS
        return Pattern.SHORT_ROWS if is_used_up else Pattern.FIELDS

    def _run_time_pattern(self, site: Site, path: Path) -> Pattern:
        access, addresses = site.access, self._kernel.addresses
        if not self._kernel.once(window_steps).isdisjoint(self.stride_parameters(path)):
            return Pattern.INCREMENT
        columns = self._columns[addresses.at(access).terms]
        has_unit_index = self._has_unit_index(access)
        if not has_unit_index and 1 < len(columns) <= _MOST_COLUMNS and max(columns) < 2 * len(columns) * access.size:
            # `xyz[i, 0]`, `xyz[i, 1]` and `xyz[i, 2]` are likely all that a row has.
            return Pattern.SHORT_ROWS
        is_an_arrays_own = any(it.role in (Role.STRIDE, Role.EXTENT) for it in self.stride_parameters(path))
        is_row = has_unit_index or is_an_arrays_own or len(columns) > _MOST_COLUMNS
        return Pattern.ROWS if is_row else Pattern.INCREMENT

    @cached_property
    def _columns(self) -> dict[object, set[int]]:
        """The constants of the addresses that have the same terms."""
        columns: dict[object, set[int]] = defaultdict(set)
        for site in self._traffic.in_space("global"):
            address = self._kernel.addresses.at(site.access)
            columns[address.terms].add(address.constant)
        return columns

    def _has_unit_index(self, access: Access) -> bool:
        """Something else steps through single elements, as `k` does in `row * ld + k`, so the stride is not 1."""
        addresses = self._kernel.addresses
        for atoms, scale in addresses.at(access).terms:
            values = [addresses.atoms[atom].value for atom in atoms]
            indices = [value for value in values if value is None or not value.name.startswith("%ntid")]
            if abs(scale) <= _MOST_NEAR_ELEMENTS * access.size and len(indices) == 1 and self._is_index(indices[0]):
                return True
        return False

    def _is_index(self, value: Value | None) -> bool:
        """None stands for the count of a loop's iterations."""
        if value is None or value.op == "special":
            return value is None or not value.name.startswith("%n")
        if value not in self._values:
            return False
        vector, taint = self._values[value]
        is_moving = vector.size > 1 or taint & BLOCK or value.block.loop is not None
        return bool(is_moving) and not taint & (SCALED | DATA)

    def _walks(self, site: Site) -> bool:
        """From one iteration of a loop to the next, the address moves on by a few elements."""
        addresses = self._kernel.addresses
        for atoms, scale in addresses.at(site.access).terms:
            value = addresses.atoms[atoms[0]].value
            counter = self._kernel.counters.linear(value) if value is not None and value.is_loop_phi else None
            step = 1 if value is None else counter.step.constant if counter and not counter.step.terms else 0
            if len(atoms) == 1 and 0 < abs(scale * step) <= _MOST_NEAR_ELEMENTS * site.width:
                return True
        return False

    def _is_unshared(self, site: Site) -> bool:
        """True if each lane's data ends the loop, or a row of run-time length is written. Other rows may be shared."""
        wanted = MADE_UP if site.access.kind is Kind.STORE else LANE_DATA
        loop = self._innermost_loops.get(site.access.site) or site.access.value.block.loop
        tests = (block.condition for block in (loop.exits if loop else ()))
        return any(self._values[test][1] & wanted for test in tests if test in self._values)

    @cached_property
    def _innermost_loops(self) -> dict[object, Loop]:
        """By place in the source. The remainder of an unrolled loop lies in the next loop out, which is not its own."""
        placed = (it.access for it in self._traffic.in_space("global") if it.access.instruction.location)
        loops = [(access.site, loop) for access in placed if (loop := access.value.block.loop)]
        return dict(sorted(loops, key=lambda pair: pair[1].depth))

    def _is_looked_up(self, path: Path) -> bool:
        """Data picks the row too, as an atom's position picks a cell of a grid, so neighbours may well share it."""
        return path.load in self._gathered

    @cached_property
    def _gathered(self) -> set[Value]:
        return {site.access.value for site in self._traffic.in_space("global") if site.taint & LANE_DATA}

    def _uses_what_lies_between(self, site: Site, request: Request) -> bool:
        """One thread moves over half of the bytes from its own address to its neighbour's, or to the sector's end."""
        lane = int(request.active.argmax())
        touched = self._touched_by(site, request.warp * WARP_SIZE + lane)
        address, reach = int(request.addresses[lane]), min(request.step, SECTOR_BYTES)
        near = touched[bisect_left(touched, (address - reach + site.width,)) : bisect_left(touched, (address + reach,))]
        return 2 * len({start + byte for start, size in near for byte in range(size)}) > reach

    def _touched_by(self, site: Site, thread: int) -> list[tuple[int, int]]:
        """The addresses and widths of what a thread moves in the same direction and stretch of code, in order."""
        key = self._stretch(site), thread
        if key not in self._touched:
            alike = self._by_stretch[key[0]]
            found = {(int(touch.bases[thread]) + it.access.offset, it.width) for it in alike for touch in it.touches}
            self._touched[key] = sorted(found)
        return self._touched[key]

    def _stretch(self, site: Site) -> object:
        """Sectors stay in L1 from one access to the next, but are not counted on to outlast a loop."""
        block = site.access.value.block
        return site.access.kind is Kind.LOAD, block.loop, bisect_left(self._loop_starts, block.index + 1)

    @cached_property
    def _loop_starts(self) -> list[int]:
        loops = (it for it in self._kernel.graph.loops if not all(map(self._kernel.library.owns_branch, it.exits)))
        return sorted(loop.header.index for loop in loops)

    @cached_property
    def _by_stretch(self) -> dict[object, list[Site]]:
        sites = defaultdict(list)
        for site in self._traffic.in_space("global"):
            sites[self._stretch(site)].append(site)
        return sites


def _fills_stretches(request: Request, width: int) -> bool:
    """A block that is narrow in x runs its warps along y too, so lanes that are not neighbours may share sectors."""
    if request.step <= SECTOR_BYTES:
        return False
    addresses = np.unique(request.addresses[request.active])
    # Pairs are no stretches: every column walk under a block of 16x16 has those.
    is_interleaved = 3 * np.sum(np.diff(addresses) <= 2 * width) >= 2 * addresses.size
    return bool(
        is_interleaved and np.unique(addresses // SECTOR_BYTES).size * SECTOR_BYTES <= 2 * addresses.size * width
    )


def _whole_warps(active: Mask) -> Mask:
    return np.repeat(active.reshape(-1, WARP_SIZE).any(axis=1), WARP_SIZE).reshape(active.shape)
