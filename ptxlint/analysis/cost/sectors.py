"""Why a global access asks for far more sectors than hold its bytes.

Its worst request shows how far apart the lanes are. The path to its address says what puts them there, and the other
terms of the address say whether a thread goes on to use what lies between.
"""

from collections import defaultdict
from collections.abc import Hashable
from enum import Enum, auto
from functools import cached_property
from math import inf, prod
from typing import NamedTuple

from ptxlint.analysis.cases.randomness import random_values
from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.cost.paths import Path, Paths
from ptxlint.analysis.cost.requests import SECTOR_BYTES
from ptxlint.analysis.cost.rows import MOST_NEAR_ELEMENTS, Rows
from ptxlint.analysis.cost.traffic import AccessTraffic, Traffic, Waste
from ptxlint.analysis.cost.windows import window_steps
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value, multiplier
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.ptx.opcodes import Form, Kind

_FEWEST_ACCESSES_TO_A_SECTOR = 4
"""On an H100, four loads from L1 take 3.35 times as long as one wide load, and two 1.5 times."""
_MOST_COLUMNS = 8
_LINEAR = ("special", "add", "sub", "mul", "mad", "shl", "cvt", "cvta", "phi", "selp")
_SHORTEST_ROW_OF_A_MATRIX = 1024
"""In bytes. A shorter distance between lanes may be the size of a struct."""


class Pattern(Enum):
    ROWS = auto()
    """Each thread has a row of its own, which is long or is not all used."""
    SHORT_ROWS = auto()
    """Each thread uses all of a short row or record, in several accesses."""
    FIELDS = auto()
    """Lanes lie a constant distance apart, and what lies between them is not used."""
    COLUMN = auto()
    """Lanes lie a long, constant distance apart, and nothing runs along the rows: an edge or a diagonal of a matrix."""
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


BY_DATA = (Pattern.GATHER, Pattern.SPARSE_ROWS)


class Uncoalesced(NamedTuple):
    waste: Waste
    pattern: Pattern
    path: Path
    step: int
    """The usual distance between neighbouring lanes, in bytes."""
    is_served_by_l1: bool
    """True if the thread soon uses the rest of each sector, so that the waste takes little time."""
    is_ordinary: bool
    """True if ordinary inputs cause it. False if sorted data, an increment of 1 or another block may remove it."""

    @property
    def access(self) -> Access:
        return self.waste.access

    @property
    def cost(self) -> float:
        return self.waste.cost


class Sectors:
    def __init__(self, subject: Run | Launched) -> None:
        self._kernel = subject.kernel
        self._traffic = subject.once(Traffic)
        self._rows = subject.kernel.once(Rows)
        self._wastes = self._traffic.wastes("global")

    @cached_property
    def uncoalesced(self) -> list[Uncoalesced]:
        """The copies that unrolling made of an access share the explanation of the first in the costliest block."""
        wastes, explained = self._wastes, dict[Hashable, Uncoalesced]()
        places = {waste: self._place(waste.access) for waste in wastes}
        in_block: dict[Hashable, float] = defaultdict(float)
        for waste in wastes:
            in_block[places[waste], waste.access.value.block] += waste.usage.excess
        for waste in sorted(wastes, key=lambda waste: -in_block[places[waste], waste.access.value.block]):
            if places[waste] not in explained:
                explained[places[waste]] = self._explained(waste)
        return [explained[places[waste]]._replace(waste=waste) for waste in wastes]

    def is_a_bare_stride(self, access: Access, path: Path, step: int) -> bool:
        """True for `a[i * 1024]`, which shows no sign of a matrix. The index itself may be the fault."""
        has_offset = self._kernel.addresses.at(access).constant or len(self._rows.constants_beside(access)) > 1
        has_rows = self._paths.stride_parameters(path) or self._has_unit_index(access, below=step)
        return not has_offset and not has_rows and access.value.block.loop is None

    def is_coalesced_elsewhere(self, access: Access) -> bool:
        """True if another access to the same array has adjacent lanes, and would lose by a transposed layout."""
        return self._kernel.aliasing.arrays(access) in self._coalesced_arrays

    @cached_property
    def _coalesced_arrays(self) -> set[tuple[Value, ...]]:
        usages = ((traffic.access, traffic.written) for traffic in self._traffic.in_space("global"))
        good = (access for access, usage in usages if not usage.is_wasteful and usage.taken > 2 * usage.requests)
        return set(map(self._kernel.aliasing.arrays, good))

    @cached_property
    def _paths(self) -> Paths:
        return self._traffic.launched.once(Paths)

    def _place(self, access: Access) -> Hashable:
        instruction = access.instruction
        return place_in_source(instruction), instruction.position, self._kernel.aliasing.arrays(access)

    def _explained(self, waste: Waste) -> Uncoalesced:
        path, step = self._paths.to(waste.access.base), waste.traffic.worst.step
        pattern = self._pattern(waste, path)
        if pattern is Pattern.SCATTERED and (length := self._length_of_walked_row(waste.access, path)):
            pattern, step = Pattern.ROWS, length
        is_served_by_l1 = self._is_served_by_l1(waste, pattern)
        return Uncoalesced(waste, pattern, path, step, is_served_by_l1, self._is_ordinary(waste, pattern, path))

    def _pattern(self, waste: Waste, path: Path) -> Pattern:
        access, request = waste.access, waste.traffic.worst
        if access.form is Form.TILE:
            return Pattern.TILE
        if path.load is not None:
            return Pattern.SPARSE_ROWS if self._is_own_row(access, path.load) else Pattern.GATHER
        if request.step <= access.size:
            return Pattern.NARROW
        if any(value.opcode.is_float for value in path.values) or not (request.is_regular or path.run_time_factor):
            return Pattern.SCATTERED
        if not request.is_regular and not self._kernel.once(random_values).isdisjoint(path.values):
            return Pattern.GATHER
        if path.run_time_factor is not None:
            return self._run_time_pattern(access, path)
        is_used_up = self._uses_what_lies_between(waste.traffic)
        if not is_used_up and self.is_a_bare_stride(access, path, request.step):
            return Pattern.FIELDS
        if not is_used_up and self._is_a_column(access, request.step):
            return Pattern.COLUMN
        if request.step > SECTOR_BYTES:
            return Pattern.ROWS if is_used_up or len(path.scalings) > 1 else Pattern.FIELDS
        return Pattern.SHORT_ROWS if is_used_up else Pattern.FIELDS

    def _is_a_column(self, access: Access, step: int) -> bool:
        is_long = step >= _SHORTEST_ROW_OF_A_MATRIX
        return is_long and self._rows.takes_few_elements(access, step) and not self._has_unit_index(access)

    def _length_of_walked_row(self, access: Access, path: Path) -> int | None:
        """Lanes whose loops have different counts are at different places in their rows, and so at no regular step."""
        if not self._rows.walks(access) or any(scaling.factor.op != "const" for scaling in path.scalings):
            return None
        length = prod(abs(multiplier(scaling.product, scaling.factor)) for scaling in path.scalings)
        is_a_plain_index = all(value.op in _LINEAR and not value.opcode.is_float for value in path.values)
        return length if length > SECTOR_BYTES and is_a_plain_index else None

    def _run_time_pattern(self, access: Access, path: Path) -> Pattern:
        """What else the address holds tells how long a row is."""
        strides = self._paths.stride_parameters(path)
        columns = self._columns[self._kernel.addresses.at(access).terms]
        if not self._kernel.once(window_steps).isdisjoint(strides):
            return Pattern.INCREMENT
        if self._has_unit_index(access) or len(columns) > _MOST_COLUMNS:
            return Pattern.ROWS
        if _may_be_a_whole_row(columns, access.size):
            return Pattern.SHORT_ROWS
        return Pattern.ROWS if any(map(self._is_a_row_length, strides)) else Pattern.INCREMENT

    def _is_a_row_length(self, stride: Parameter) -> bool:
        """True if it belongs to an array's shape, or if another access steps through rows of this length."""
        return stride.role in (Role.STRIDE, Role.EXTENT) or stride in self._lengths_of_walked_rows

    @cached_property
    def _lengths_of_walked_rows(self) -> set[Parameter]:
        paths = (self._paths.to(waste.access.base) for waste in self._wastes if self._has_unit_index(waste.access))
        return {stride for path in paths for stride in self._paths.stride_parameters(path)}

    def _is_ordinary(self, waste: Waste, pattern: Pattern, path: Path) -> bool:
        if waste.needs_many_lanes:
            return False
        if pattern is Pattern.SCATTERED:
            return self._paths.is_fixed(waste.access.base)
        if pattern is Pattern.NARROW:
            launched = self._traffic.launched
            return launched.is_known and launched.shape[0] * waste.access.size <= SECTOR_BYTES // 2
        if pattern is Pattern.SHORT_ROWS:
            return path.run_time_factor is None
        return pattern in (Pattern.ROWS, Pattern.FIELDS, Pattern.COLUMN, Pattern.SPARSE_ROWS)

    def _is_served_by_l1(self, waste: Waste, pattern: Pattern) -> bool:
        """A short row qualifies if a sector takes very few of its accesses."""
        is_short = pattern in (Pattern.SHORT_ROWS, Pattern.SPARSE_ROWS)
        reach = min(waste.traffic.worst.step, SECTOR_BYTES)
        return is_short and reach < _FEWEST_ACCESSES_TO_A_SECTOR * waste.access.size

    def _is_own_row(self, access: Access, start: Value) -> bool:
        """True if the thread walks a row whose start is in an array at its own index, and writes or bounds it itself.

        Other rows, such as those of a table or of a grid's cells, may well be shared by neighbouring lanes.
        """
        loop = access.value.block.loop
        if loop is None or not self._is_at_own_index(start):
            return False
        lengths = (self._paths.to(test).load for test in self._kernel.gates.leaving(loop))
        has_own_length = any(length and self._is_at_own_index(length) for length in lengths)
        return self._rows.walks(access) and (has_own_length or access.kind is Kind.STORE)

    def _is_at_own_index(self, load: Value) -> bool:
        """True for a load from an array whose index no data gives."""
        reads = self._kernel.accesses_of.get(load, ())
        is_from_an_array = any(read.kind is Kind.LOAD and read.space == "global" for read in reads)
        return is_from_an_array and self._paths.to(reads[0].base).load is None

    def _has_unit_index(self, access: Access, below: float = inf) -> bool:
        """True if something else steps through single elements, as `k` does in `row * ld + k`. Then `ld` is not 1."""
        addresses = self._kernel.addresses
        for atoms, scale in addresses.at(access).terms:
            values = [addresses.atoms[atom].value for atom in atoms]
            indices = [value for value in values if value is None or not value.name.startswith("%ntid")]
            is_near = abs(scale) <= MOST_NEAR_ELEMENTS * access.size and abs(scale) < below
            if is_near and len(indices) == 1 and self._is_index(indices[0]):
                return True
        return False

    def _is_index(self, value: Value | None) -> bool:
        """None stands for the count of a loop's iterations."""
        if value is None:
            return True
        if value.is_loop_phi and self._kernel.counters.linear(value) is None:
            # It moves on only in some iterations, as the cursors of a merge do.
            return True
        sources = self._kernel.dependence.of(value)
        is_moving = value.block.loop or any(source.name.startswith(("%tid", "%ctaid", "%lane")) for source in sources)
        is_loaded = any(source.op == "ld" for source in sources)
        return bool(is_moving) and not is_loaded and not self._paths.to(value).scalings

    def _uses_what_lies_between(self, traffic: AccessTraffic) -> bool:
        """True if a thread moves over half of the bytes up to its neighbour's address, or to the sector's end."""
        step, fields = traffic.worst.step, self._fields[self._record(traffic)]
        own, reach = _place_in_record(traffic), min(step, SECTOR_BYTES)
        near = {place % step for place in range(own - reach + traffic.access.size, own + reach)}
        return 2 * sum(fields.get(place, 0) for place in near) > reach or self._rows.walks(traffic.access)

    def _record(self, traffic: AccessTraffic) -> Hashable:
        """Equal for the accesses that move the same records in the same direction and loop."""
        access = traffic.access
        return self._kernel.aliasing.arrays(access), traffic.worst.step, access.kind, access.value.block.loop

    @cached_property
    def _fields(self) -> dict[Hashable, dict[int, int]]:
        """For each kind of record, the size of what is moved at each place in it."""
        fields: dict[Hashable, dict[int, int]] = defaultdict(dict)
        for waste in self._wastes:
            fields[self._record(waste.traffic)][_place_in_record(waste.traffic)] = waste.access.size
        return fields

    @cached_property
    def _columns(self) -> dict[Hashable, set[int]]:
        """By the terms of an address, the constants that are added to them."""
        columns: dict[Hashable, set[int]] = defaultdict(set)
        for waste in self._wastes:
            address = self._kernel.addresses.at(waste.access)
            columns[address.terms].add(address.constant)
        return columns


def _place_in_record(traffic: AccessTraffic) -> int:
    request = traffic.worst
    return int(request.addresses[request.active.argmax()]) % max(request.step, 1)


def _may_be_a_whole_row(columns: set[int], size: int) -> bool:
    """`xyz[i, 0]`, `xyz[i, 1]` and `xyz[i, 2]` are likely all that a row has."""
    return len(columns) > 1 and max(columns) < 2 * len(columns) * size
