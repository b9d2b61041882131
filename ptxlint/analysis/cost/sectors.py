"""How many 32-byte sectors a global access asks for, against the fewest that hold its bytes.

Each warp is given the best alignment that it could have, so an offset of a few elements never counts against it.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.cost.branches import Branches
from ptxlint.analysis.cost.footprints import Request, Spread, footprints, lane_step, requests
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.threads.lane_values import Origin
from ptxlint.analysis.threads.vectors import Threads, Vector
from ptxlint.analysis.typical.causes import leaves_behind, run_time_factors
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.warps import Warps
from ptxlint.ptx.opcodes import Kind

SECTOR_BYTES = 32
CONTIGUOUS_SECTORS = 5
"""What a warp of adjacent floats may touch."""
_LEAST_EXCESS = 1.9
_MOST_NEIGHBOURS = 64


class Traffic(NamedTuple):
    spread: Spread
    sectors: float = 0
    ideal: float = 0
    """Both are averages over requests."""
    worst: Request = ()
    """Counted from its lowest address."""

    @property
    def is_wasteful(self) -> bool:
        return self.sectors > CONTIGUOUS_SECTORS and self.sectors >= _LEAST_EXCESS * self.ideal

    @property
    def step(self) -> int:
        return lane_step(self.worst)


class Stride(NamedTuple):
    """A distance between lanes that is known only at run time."""

    parameter: Parameter | None
    is_row_length: bool
    """Something else steps through single elements, as `k` does in `row * ld + k`, so it is not 1."""


class Sectors:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._warps = launched.once(Warps)
        self._kernel = launched.kernel
        self._traffic: dict[object, Traffic] = {}
        self._strides: dict[Value, Stride] = {}

    def traffic(self, access: Access) -> Traffic:
        key = access.base, access.value.block, access.value.guard, access.size
        if key not in self._traffic:
            self._traffic[key] = self._measure(access)
        return self._traffic[key]

    def _measure(self, access: Access) -> Traffic:
        threads = self._warps.threads
        seen = footprints(self._warps, access)
        if not seen:
            return Traffic(Spread.UNKNOWN)
        spread = seen[0].spread
        if spread is Spread.GATHER and not self._is_scattered(access, seen[0].active):
            return Traffic(Spread.UNKNOWN)
        if spread in (Spread.GATHER, Spread.UNKNOWN):
            return Traffic(spread)
        seen = [each for each in seen if each.address.has_known_spread]
        counts = [threads.memoised(_count, each.address.offsets, each.active, access.size) for each in seen]
        sectors, ideal, total = map(sum, zip(*(count[:3] for count in counts), strict=True))
        traffic = Traffic(spread, sectors / total, ideal / total, max(counts, key=lambda count: count[0])[3])
        if spread is Spread.RUN_TIME and _spans_rows(traffic.worst):
            # Most lanes lie a fixed distance apart, though the warp spans several rows.
            traffic = traffic._replace(spread=Spread.FIXED)
        if traffic.is_wasteful and any(each.active != threads.all for each in seen):
            # Lanes that merely sit out of a contiguous access add no traffic.
            full = [threads.memoised(_count, each.address.offsets, threads.all, access.size) for each in seen]
            if sum(count[0] for count in full) < _LEAST_EXCESS * sum(count[1] for count in full):
                return traffic._replace(ideal=traffic.sectors)
        return traffic

    def use_with_neighbours(self, access: Access, traffic: Traffic, *, in_block: bool) -> float:
        """The share of its sectors' bytes that it moves together with the accesses at fixed distances from it.

        Those count that are in its block, or else those that no loop parts from it.
        """
        own, block = self._kernel.addresses.at(access), access.value.block
        distances = {
            (address.constant - own.constant, other.size)
            for other, address in self._neighbours[own.terms, access.kind is Kind.LOAD]
            if other.value.block is block or (not in_block and self._stretch(other.value.block) == self._stretch(block))
        }
        nearest = sorted(distances, key=lambda each: abs(each[0]))[:_MOST_NEIGHBOURS]
        return self._warps.threads.memoised(_use, traffic.worst, tuple(nearest))

    def takes_a_pixel(self, access: Access) -> bool:
        """With its neighbours it takes the first two to four bytes of a row, which are likely all that the row has."""
        own = self._kernel.addresses.at(access)
        columns = {address.constant for _, address in self._neighbours[own.terms, access.kind is Kind.LOAD]}
        is_from_start = access.size == 1 and columns == set(range(len(columns)))
        return is_from_start and 2 <= len(columns) <= 4 and not self.walks_in_a_loop(access)

    def _stretch(self, block: Block) -> tuple[Loop | None, int]:
        return block.loop, bisect_right(self._loop_starts, block.index)

    @cached_property
    def _loop_starts(self) -> list[int]:
        return sorted(loop.header.index for loop in self._kernel.graph.loops)

    def walks_own_run(self, access: Access) -> bool:
        """Each lane steps through a run whose length its data decides, as through a row of a sparse matrix."""
        loop = access.value.block.loop
        is_uneven = any(
            each.loop is loop and each.split is Split.DATA for each in self._launched.once(Branches).uneven_exits
        )
        sources = leaves_behind(access.base, loop) if is_uneven else ()
        counters = (value for value in sources if value.is_loop_phi and value.block.loop is loop)
        # Numba's `range` keeps its next value in a second counter.
        steps = [counter.args[1] for counter in counters if not self._counts_bits(counter)]
        return bool(steps) and all(step.op == "add" or step.is_loop_phi for step in steps)

    def _counts_bits(self, counter: Value) -> bool:
        return any(user.op in ("shl", "shr") and user.args[1] is counter for user in self._kernel.users[counter])

    def walks_in_a_loop(self, access: Access) -> bool:
        """Later iterations use the rest of each sector."""
        addresses = self._kernel.addresses
        return any(
            len(atoms) == 1 and addresses.atoms[atoms[0]].value is None and abs(scale) <= SECTOR_BYTES
            for atoms, scale in addresses.at(access).terms
        )

    def stride(self, access: Access) -> Stride:
        if access.base not in self._strides:
            self._strides[access.base] = self._stride(access)
        return self._strides[access.base]

    def _stride(self, access: Access) -> Stride:
        kernel = self._kernel
        factors = run_time_factors(self._warps.typical.samples, access.base)
        sources = [source for factor in factors for source in leaves_behind(factor)]
        named = [kernel.parameters[source.name] for source in sources if source.name in kernel.parameters]
        named = [parameter for parameter in named if parameter.usual_value is None]
        if any(parameter.role in (Role.STRIDE, Role.EXTENT) for parameter in named):
            return Stride(named[0], is_row_length=True)
        return Stride(named[0] if named else None, self._has_unit_index(access))

    def _has_unit_index(self, access: Access) -> bool:
        addresses, samples = self._kernel.addresses, self._warps.typical.samples
        own = addresses.at(access)

        def is_index(value: Value | None) -> bool:
            if value is None or value.op == "special":
                return value is None or not value.name.startswith("%n")
            fact = samples.of(value)
            is_moving = fact.origins & (Origin.ITERATION | Origin.BLOCK_INDEX) or not fact.offsets.is_constant
            return bool(is_moving) and not fact.origins & (Origin.SCALED | Origin.MEMORY)

        def is_block_width(value: Value | None) -> bool:
            return value is not None and value.op == "special"

        for atoms, scale in own.terms:
            values = [addresses.atoms[atom].value for atom in atoms]
            is_unit = abs(scale) <= 16 * access.size and any(map(is_index, values))
            if is_unit and all(is_index(value) or is_block_width(value) for value in values):
                return True
        return len({address.constant for _, address in self._neighbours[own.terms, access.kind is Kind.LOAD]}) > 4

    def _is_scattered(self, access: Access, active: int) -> bool:
        """False where the indices lie so close together that a few sectors hold them all."""
        kernel, samples = self._kernel, self._warps.typical.samples
        if not self._warps.typical.varies(access.base, active):
            return False
        if max(map(int.bit_count, self._warps.threads.warps_of(active))) <= CONTIGUOUS_SECTORS:
            return False
        reach = 0
        for atoms, scale in kernel.addresses.at(access).terms:
            values = kernel.addresses.values_in([(atoms, scale)])
            if any(not samples.of(value).has_known_spread for value in values):
                span = kernel.ranges.integer(values[0], access.value.block)
                if len(atoms) > 1:
                    return True
                reach += abs(scale) * (span.high - span.low)
        return reach >= 2 * max(access.size, 4) * SECTOR_BYTES

    @cached_property
    def _neighbours(self) -> dict[object, list[tuple[Access, Sum]]]:
        groups: dict[object, list[tuple[Access, Sum]]] = defaultdict(list)
        for access in self._kernel.accesses:
            if access.space == "global":
                address = self._kernel.addresses.at(access)
                groups[address.terms, access.kind is Kind.LOAD].append((access, address))
        return groups


def _spans_rows(request: Request) -> bool:
    return max(filter(None, request), default=0) > 2 * len(request) * lane_step(request)


def _count(threads: Threads, offsets: Vector, active: int, size: int) -> tuple[int, int, int, Request]:
    """Sectors, ideal sectors, requests, and the request with the most sectors."""
    sectors = ideal = most = 0
    worst: Request = ()
    warps = requests(threads, offsets, active)
    for request in warps:
        addresses = {address for address in request if address is not None}
        low = min(addresses)
        touched = len({(address - low) // SECTOR_BYTES for address in addresses})
        sectors += touched
        ideal += -(-len(addresses) * size // SECTOR_BYTES)
        if touched > most:
            most, worst = touched, tuple(None if address is None else address - low for address in request)
    return sectors, ideal, len(warps), worst


def _use(threads: Threads, request: Request, neighbours: tuple[tuple[int, int], ...]) -> float:
    own = {address for address in request if address is not None}
    first = min(distance for distance, _ in neighbours if distance > -SECTOR_BYTES)
    sectors = {(address - first) // SECTOR_BYTES for address in own}
    moved = {
        address + distance + byte - first for address in own for distance, size in neighbours for byte in range(size)
    }
    return sum(byte // SECTOR_BYTES in sectors for byte in moved) / (SECTOR_BYTES * len(sectors))
