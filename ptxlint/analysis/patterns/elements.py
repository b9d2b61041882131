"""Which accesses are the fields of one array element, and could have been one wide access.

    ld.f32 [in + 16*i]       The scale of the index that differs between lanes is the element's size, and the
    ld.f32 [in + 16*i + 4]   constant says which element and which field. Accesses count together if they have the
    ...                      same terms, always run together, and no barrier, call or atomic comes between them.

A pointer is taken to lead to the start of an element. Where the source gives the layout of a struct of the user's, that
says what an element is, whatever the index. Otherwise a struct is told from consecutive plain numbers by how the index
is scaled: `a[4 * i + 1]` multiplies by 4 and then by the size of a float, `a[i].y` by 16 at once. A 64-bit index folds
the two, and then only the kernel's signature or a copy of the whole element tells.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import gcd
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value, whole
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum, Term, lowest_bit
from ptxlint.analysis.memory.aliasing import Overlap, is_ordinary
from ptxlint.analysis.pointees import pointees
from ptxlint.ptx.names import parameter_types, points_to_numbers
from ptxlint.ptx.opcodes import Kind
from ptxlint.source.layouts import Field, Layout

WIDEST_ACCESS = 16
_LARGEST_STRUCT = 64
_MOST_ADDRESS_STEPS = 32
_CHANNELS = 4
_PIXEL_BYTES = (4, 8)


class SplitElement(NamedTuple):
    fields: tuple[Access, ...]
    """In order: all loads or all stores."""
    size: int
    width: int
    """The bytes that one access could move, which is the alignment that it needs."""
    is_struct: bool
    """False for what is, or may be, consecutive numbers of a plain array."""
    obstacle: Access | None
    """An access between the fields that may alias them, which keeps them apart whatever their alignment."""
    assumed: frozenset[Parameter]
    is_of_numbers: bool
    """The signature or the source says that its array holds plain numbers, so there is no type to align."""
    layout: Layout | None = None
    """The user's struct that it is, where the source tells."""
    row: Parameter | None = None
    """For the channels of a Numba pixel, the array's last extent. A row is taken to be one element."""
    record: Parameter | None = None
    """The array, if these are the bytes of wider numbers in a Numba record."""
    leaves_gaps: bool = False
    """True if much of what lies between two lanes' elements is not used, which no wider access changes."""

    @property
    def narrow_count(self) -> int:
        """How many accesses move it. A lone one is in a loop over a pixel's channels."""
        return len(self.fields) if len(self.fields) > 1 else self.size // self.fields[0].size

    @property
    def is_partly_used(self) -> bool:
        """True for a few adjacent fields of a struct of the user's."""
        return self.layout is not None and not _is_most_of(self.used_bytes, self.size)

    @property
    def used_bytes(self) -> int:
        return sum(field.size for field in self.fields)

    @property
    def wide_bytes(self) -> int:
        """The size of one wide access."""
        return self.used_bytes if self.is_partly_used and 2 * self.used_bytes <= self.width else self.width

    @property
    def wide_count(self) -> int:
        """How many wide accesses would do."""
        return -(-self.used_bytes // self.width)


class _Place(NamedTuple):
    """Where a struct lies in an array's element: it is that element, or a field of it at any depth."""

    element: Layout
    field: Field

    @property
    def width(self) -> int:
        return _width_for(self.field.layout.size)

    def locate(self, constant: int) -> tuple[object, int] | None:
        """Returns which copy of the struct has the byte at this distance into the array, and its offset there."""
        index, offset = divmod(constant, self.element.size)
        copy, within = divmod(offset - self.field.offset, self.field.layout.size)
        return ((index, copy), within) if 0 <= copy < self.field.items else None

    def fits(self, address: Sum) -> bool:
        """True if each index steps by whole structs. A scale of 1 is that of a pointer, or of a pitch in bytes."""
        step = self.field.layout.size if self.field.items > 1 else self.element.size
        return all(abs(scale) == 1 or scale % step == 0 for _, scale in address.terms)


class OwnToLane(Solver[bool]):
    """Whether neighbouring lanes usually hold different values. `i / 32` and `i & 3` are shared, so they do not."""

    def inputs(self, value: Value) -> Sequence[Value]:
        op, args = value.op, value.args
        if op == "selp":
            return args[:2]
        divides = op in ("div", "bfe") or "hi" in value.opcode.qualifiers or (op == "shr" and not _undoes_shift(value))
        if op in ("and", "rem") and args[1].op == "const":
            divides = args[1].number & 31 != 31 if op == "and" else args[1].number < 32
        return () if divides or op in ("vote", "redux", "shfl", "call") else args

    def transfer(self, value: Value) -> bool:
        if value.op == "special":
            return value.name in ("%tid.x", "%laneid")
        return value.op == "atom" or any(map(self.facts.get, self.inputs(value)))


def _undoes_shift(value: Value) -> bool:
    """Clang sign-extends an index by shifting it up and down again."""
    return value.args[0].op == "shl" and value.opcode.bits == 64


class Splits:
    """The split elements of a kernel under one launch."""

    def __init__(self, launched: Launched) -> None:
        self._arguments = launched.arguments
        self.elements = list(filter(self._is_whole, launched.kernel.once(_Elements).split))
        self._addresses = launched.kernel.addresses
        self._by_address = {self._address(field): element for element in self.elements for field in element.fields}

    def explains(self, access: Access, step: int, *, is_own_row: bool) -> bool:
        """True if the access wastes sectors only because it is narrow. Its lanes are `step` bytes apart."""
        element = self._by_address.get(self._address(access)) if self._by_address else None
        if element is None or element.leaves_gaps:
            return False
        # An invented row is longer than the pixel that it is taken to be.
        return step <= _LARGEST_STRUCT or (is_own_row and element.row is not None)

    def _address(self, access: Access) -> object:
        """Equal for a field that is loaded again, after a store that may have changed it."""
        address = self._addresses.at(access)
        return access.kind, address.terms, address.constant

    def _is_whole(self, element: SplitElement) -> bool:
        """False unless a row is one pixel. If the launch leaves that open, the use of every channel says so."""
        if element.row is None:
            return True
        extent = self._arguments.number(element.row)
        return (len(element.fields) if extent is None else extent) == element.size // element.fields[0].size


class _Elements:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._own_to_lane = OwnToLane(kernel.budgets["array elements"])

    @cached_property
    def split(self) -> list[SplitElement]:
        """Each unrolled copy is an element of its own."""
        kernel = self._kernel
        neighbours: dict[object, list[Access]] = defaultdict(list)
        for access in kernel.accesses:
            if access.size < WIDEST_ACCESS and access.space in ("global", "generic", "shared") and is_ordinary(access):
                fences = kernel.aliasing.fences_before(access)
                neighbours[access.kind, access.space, fences, kernel.aliasing.arrays(access)].append(access)
        groups: dict[object, list[Access]] = defaultdict(list)
        for key, accesses in neighbours.items():
            for access in accesses if len(accesses) > 1 else ():
                groups[key, kernel.addresses.at(access).terms].append(access)
        found = [element for group in groups.values() if len(group) > 1 for element in self._split_in(group)]
        found = [element for element in found if not self._is_merged_by_ptxas(element.fields)]
        taken = {field.value for element in found for field in element.fields}
        rest = (access for accesses in neighbours.values() for access in accesses if access.value not in taken)
        found += filter(None, map(self._channel_loop, rest))
        return sorted(found, key=lambda element: element.fields[0].value.order)

    def _split_in(self, group: list[Access]) -> Iterator[SplitElement]:
        """The accesses of a group differ only in their constants."""
        places = self._places(group)
        if places:
            # What is left of a known struct is a part of it, or whole neighbours, and no cast should join those.
            yield from self._structs(places, group)
            return
        together: dict[object, list[Access]] = defaultdict(list)
        for access in group:
            together[self._condition(access)].append(access)
        for accesses in together.values():
            if len(accesses) > 1:
                yield from self._record_bytes(accesses) or self._channels(accesses) or self._runs(accesses)

    def _condition(self, access: Access) -> object:
        """Equal for accesses that always run together."""
        return self._runs_with[access.value.block], access.value.guard

    @cached_property
    def _runs_with(self) -> dict[Block, Block]:
        """For each block, the first of those that run exactly when it does."""
        first: dict[Block, Block] = {}
        for block in self._kernel.graph.blocks:
            above = block.dominator
            same = above is not None and above.post_dominator is block and above.loop is block.loop
            first[block] = first[above] if above is not None and same else block
        return first

    # A struct of the user's.

    def _places(self, group: list[Access]) -> list[_Place]:
        """Returns the structs that the accesses may lie in: the widest access first, and then the innermost struct."""
        first = next((access for access in group if access.instruction.position), group[0])
        address, smallest = self._kernel.addresses.at(first), min(access.size for access in group)
        if any(abs(scale) != 1 and scale % (2 * smallest) for _, scale in address.terms):
            return []  # No struct of two fields fits, so the source need not be read.
        structs, may_be_numbers = pointees(self._kernel, first)
        for struct in structs:
            places = [place for place in _places_in(struct) if place.fits(address)]
            is_cast_to_wider = first.size > struct.alignment
            if places and not is_cast_to_wider and (not may_be_numbers or self._is_scaled_by(first, struct.size)):
                return sorted(places, key=lambda place: (-place.width, place.field.layout.size))
        return []

    def _structs(self, places: list[_Place], group: list[Access]) -> Iterator[SplitElement]:
        step = self._lane_step(self._kernel.addresses.at(group[0]))
        used = {self._kernel.addresses.at(access).constant % step: access.size for access in group} if step else {}
        leaves_gaps = not _is_most_of(sum(used.values()), step)
        for place in places:
            elements = self._structs_at(place, group)
            taken = {field.value for element in elements for field in element.fields}
            group = [access for access in group if access.value not in taken]
            yield from (element._replace(leaves_gaps=leaves_gaps) for element in elements)

    def _structs_at(self, place: _Place, group: list[Access]) -> list[SplitElement]:
        layout, width = place.field.layout, place.width
        # Aligning a field that lies at another offset would move it.
        if layout.size > _LARGEST_STRUCT or place.field.offset % width or place.element.size % width:
            return []
        if width < min(layout.size, 8):
            return []
        copies: dict[object, dict[int, Access]] = defaultdict(dict)
        conditions: dict[object, object] = {}
        for access in group:
            if located := place.locate(self._kernel.addresses.at(access).constant):
                copy, offset = located
                condition = self._condition(access)
                at = access.instruction.location
                if at and self._loads_a_copy(access, layout):
                    # The compiler moves the loads of one copy to where each field is used, unless it has merged them.
                    statement = copy, at.lines, at.column, access.value.block.loop
                    condition = conditions.setdefault(statement, condition)
                copies[copy, condition].setdefault(offset, access)
        found = []
        for by_offset in copies.values():
            fields = self._mergeable(by_offset, layout, width)
            is_as_wide_as_it_gets = layout.alignment >= width and any(field.value.opcode.vector > 1 for field in fields)
            if fields and not is_as_wide_as_it_gets:
                obstacle = self._obstacle(fields, place)
                found.append(SplitElement(fields, layout.size, width, True, obstacle, frozenset(), False, layout))
        return found

    def _mergeable(self, by_offset: dict[int, Access], layout: Layout, width: int) -> tuple[Access, ...]:
        """Returns the accesses to one struct that its alignment would merge.

        A few adjacent fields count if they are most of what is read, and only where the lanes share the struct.
        Elsewhere the unused fields cost more.
        """
        fields = tuple(by_offset.values())
        if _could_be_wider(by_offset, layout.size, width) or self._is_only_copied(fields, layout.size):
            return fields
        is_shared_by_lanes = self._lane_step(self._kernel.addresses.at(fields[0])) == 0
        if fields[0].kind is not Kind.LOAD or not is_shared_by_lanes or layout.alignment >= width:
            return ()
        adjacent = _adjacent_loads(by_offset, width)
        return adjacent if _is_most_of(len(adjacent), len(fields)) else ()

    def _loads_a_copy(self, access: Access, layout: Layout) -> bool:
        """True if the source reads the struct under no condition of that statement's, as in `Body b = bodies[j];`."""
        if access.kind is not Kind.LOAD or _has_array(layout):
            return False
        line = self._kernel.source(access.instruction)
        return line is not None and not line.has_condition()

    def _is_only_copied(self, fields: Sequence[Access], size: int) -> bool:
        """True for all of a struct that goes unchanged from memory to memory. Then its fields' sizes do not matter."""

        def is_stored(value: Value) -> bool:
            return all(user.op == "st" or (user.op == "part" and is_stored(user)) for user in self._kernel.users[value])

        if len(fields) < 2 or sum(field.size for field in fields) != size:
            return False
        if fields[0].kind is Kind.LOAD:
            return all(is_stored(field.value) for field in fields)
        return all(whole(value).op == "ld" for field in fields for value in field.data)

    # Numba's arrays.

    def _record_bytes(self, group: list[Access]) -> list[SplitElement]:
        """Numba moves single bytes for a field of an unaligned record, and for a copy of any whole record."""
        array, address = self._kernel.aliasing.parameter(group[0]), self._kernel.addresses.at(group[0])
        if array is None or array.field_bytes < 2 or any(access.size > 1 for access in group):
            return []
        size, width = array.item_bytes, array.field_bytes
        least = size if array.is_aligned else width
        return [
            SplitElement(tuple(fields.values()), size, width, True, None, address.assumed, False, record=array)
            for fields in self._by_element(group, size)
            if len(fields) >= least
        ]

    def _channels(self, group: list[Access]) -> list[SplitElement]:
        """Finds `image[y, x, 0]` to `image[y, x, 3]`, or the two samples of `sound[i, 0]` and `sound[i, 1]`."""
        first = group[0]
        row = self._row_of(first)
        for size in _PIXEL_BYTES if row else ():
            pixel, *others = self._by_element(group, size)
            if not others and _could_be_wider(pixel, size, size):
                assumed = self._kernel.addresses.at(first).assumed
                return [SplitElement(tuple(pixel.values()), size, size, True, None, assumed, True, row=row)]
        return []

    def _channel_loop(self, access: Access) -> SplitElement | None:
        """Finds `image[y, x, c]` in a loop over `c` that the compiler could not count."""
        loop = access.value.block.loop
        row = self._row_of(access) if loop else None
        if loop is None or row is None:
            return None
        addresses = self._kernel.addresses
        address = addresses.at(access)
        stepping = [term for term in address.terms if not addresses.is_invariant(Sum((term,)), loop)]
        if not stepping or any(len(atoms) > 1 or scale != access.size for atoms, scale in stepping):
            return None
        size = _CHANNELS * access.size
        return SplitElement((access,), size, size, True, None, address.assumed, True, row=row)

    def _row_of(self, access: Access) -> Parameter | None:
        """Returns the last extent of an array of bytes or halves, if it is contiguous and each lane has a row."""
        array = self._kernel.aliasing.parameter(access) if access.size <= 2 else None
        if array is None or array.item_bytes != access.size:
            return None
        parts = {
            name: part
            for name, part in self._kernel.parameters.items()
            if (part.position, part.member) == (array.position, array.member)
        }
        extents = [part for part in parts.values() if part.role is Role.EXTENT and part.axis is not None]
        strides = [part for part in parts.values() if part.role is Role.STRIDE]
        if len(extents) < 2 or strides[-1].usual_value is None:
            return None

        def steps_by_rows(term: Term) -> bool:
            factors = (parts.get(value.name) for value in self._kernel.addresses.values_in((term,)))
            return any(factor in (extents[-1], *strides[:-1]) for factor in factors)

        own = list(filter(self._is_own, self._kernel.addresses.at(access).terms))
        return extents[-1] if own and all(map(steps_by_rows, own)) else None

    # Any other array.

    def _runs(self, group: list[Access]) -> list[SplitElement]:
        """Takes the element's size from the address, or from the dtype where the lanes of a warp share an element."""
        address, array = self._kernel.addresses.at(group[0]), self._kernel.aliasing.parameter(group[0])
        size = self._lane_step(address) or (array.item_bytes if array else 0)
        width = _width_for(size)
        if size > _LARGEST_STRUCT or width < min(size, 8) or width < 4:
            return []
        elements = self._by_element(group, size)
        candidates = [fields for fields in elements if _could_be_wider(fields, size, width)]
        if not candidates:
            return []
        of_numbers = self._is_of_numbers(group[0])
        is_struct = self._is_struct(candidates[0], size)
        if not is_struct:
            complete = [fields for fields in candidates if sum(field.size for field in fields.values()) == size]
            if size > WIDEST_ACCESS or len(complete) < len(elements) or not self._starts_aligned(address, width):
                return []
        return [
            SplitElement(fields, size, width, is_struct, self._obstacle(fields), address.assumed, of_numbers)
            for fields in (tuple(by_offset.values()) for by_offset in candidates)
        ]

    def _by_element(self, group: list[Access], size: int) -> list[dict[int, Access]]:
        """Returns, for each element of this size, the first access at each offset."""
        elements: dict[int, dict[int, Access]] = defaultdict(dict)
        for access in group:
            index, offset = divmod(self._kernel.addresses.at(access).constant, size)
            elements[index].setdefault(offset, access)
        return list(elements.values())

    def _lane_step(self, address: Sum) -> int:
        """Returns what the distances between lanes are multiples of, or 0 if neighbouring lanes share an address."""
        return gcd(*(term[1] for term in address.terms if self._is_own(term)))

    def _is_own(self, term: Term) -> bool:
        return any(map(self._own_to_lane.of, self._kernel.addresses.values_in((term,))))

    def _starts_aligned(self, address: Sum, width: int) -> bool:
        """True if the address is aligned whenever its base pointer is."""
        return sum(scale % width != 0 for _, scale in address.terms) <= 1

    def _is_struct(self, by_offset: dict[int, Access], size: int) -> bool:
        fields = list(by_offset.values())
        first = fields[0]
        if first.value.opcode.vector > 1:
            return False
        parameter = self._kernel.aliasing.parameter(first)
        if parameter is not None and parameter.item_bytes:
            return parameter.item_bytes == size
        scaling = self._scaling(first.base)
        if scaling is None or abs(scaling[1]) != size:
            return False
        if "wide" in scaling[0].opcode.qualifiers:
            return True
        if self._points_to_numbers is not None and first.space != "shared":
            return not self._points_to_numbers
        places = {field.instruction.position for field in fields}
        is_copied_whole = len(places) == 1 and None not in places and list(by_offset) == sorted(by_offset)
        return is_copied_whole and size <= WIDEST_ACCESS

    def _is_scaled_by(self, access: Access, size: int) -> bool:
        """True if the index is multiplied by this size at once, as it is for no number of the access's size."""
        scaling = self._scaling(access.base)
        return scaling is not None and abs(scaling[1]) == size and "wide" in scaling[0].opcode.qualifiers

    def _scaling(self, address: Value) -> tuple[Value, int] | None:
        """The last multiplication of the lane's own index, and its constant factor."""

        def is_scaling(value: Value) -> bool:
            args = value.args
            return value.op in ("mul", "mad", "shl") and args[1].op == "const" and self._own_to_lane.of(args[0])

        def addends(value: Value) -> Iterator[Value]:
            op, args = value.op, value.args
            if op in ("add", "sub", "cvta", "mad") or value.is_loop_phi:
                yield from filter(
                    self._own_to_lane.of, args[:1] if op == "phi" else args[2:] if op == "mad" else args[::-1]
                )

        scaling = next(filter(is_scaling, walk([address], addends, _MOST_ADDRESS_STEPS)), None)
        if scaling is None:
            return None
        number = scaling.args[1].number
        return scaling, 1 << (number & 63) if scaling.op == "shl" else number

    def _is_of_numbers(self, access: Access) -> bool:
        parameter, types = self._kernel.aliasing.parameter(access), parameter_types(self._kernel.function.name)
        own = types[parameter.position : parameter.position + 1] if parameter else ()
        structs, may_be_numbers = pointees(self._kernel, access)
        return any(map(points_to_numbers, own)) or (may_be_numbers and not structs)

    @cached_property
    def _points_to_numbers(self) -> bool | None:
        """Whether every pointer parameter leads to plain numbers; None where the signature does not tell."""
        pointers = [spelling for spelling in parameter_types(self._kernel.function.name) if spelling.endswith("*")]
        return all(map(points_to_numbers, pointers)) if pointers else None

    def _is_merged_by_ptxas(self, fields: Sequence[Access]) -> bool:
        """ptxas knows where shared arrays lie, and merges their floats but not their doubles."""
        machine, first = self._kernel.machine, fields[0]
        if machine is None:
            return first.space == "shared" and first.size < 8
        widths = machine.shared_widths if first.space == "shared" else machine.global_widths
        seen = [widths.get(field.instruction.line, 0) for field in fields]
        return max(seen) > first.size or seen.count(first.size) < 2

    def _obstacle(self, fields: Sequence[Access], place: _Place | None = None) -> Access | None:
        kernel, first = self._kernel, fields[0]
        if "nc" in first.value.opcode.qualifiers:
            return None
        others = (access for access in kernel.aliasing.accesses_between(first, fields[-1]) if access not in fields)
        return next(
            (
                other
                for other in others
                if Kind.STORE in (first.kind, other.kind)
                and "nc" not in other.value.opcode.qualifiers
                and kernel.aliasing.overlap(first, other) in (Overlap.IF_ARRAYS_DO, Overlap.PERHAPS)
                and not (place and self._is_another_field(other, fields, place))
            ),
            None,
        )

    def _is_another_field(self, other: Access, fields: Sequence[Access], place: _Place) -> bool:
        """True if `other` is of the same struct, and no field that must move past it has its name.

        C++ lets `a->x` alias `b->x`, but not `b->y`. Loads move up to the first, and stores down to the last.
        """
        layout, addresses = place.field.layout, self._kernel.addresses
        if _has_array(layout) or place.element not in pointees(self._kernel, other).structs[:1]:
            return False
        is_load = fields[0].kind is Kind.LOAD
        moved = (field for field in fields if (field.value.order > other.value.order) == is_load)
        distances = (addresses.at(field).constant - addresses.at(other).constant for field in moved)
        return other.size == fields[0].size and all(distance % layout.size for distance in distances)


def _width_for(size: int) -> int:
    return min(lowest_bit(size), WIDEST_ACCESS)


def _places_in(element: Layout) -> Iterator[_Place]:
    """Yields the element itself and the structs within it. Those within an array of structs are left out."""
    pending = [Field(0, element, 1)]
    for field in pending:
        yield _Place(element, field)
        for inner in field.layout.fields if field.items == 1 else ():
            if inner.layout.struct:
                pending.append(inner._replace(offset=field.offset + inner.offset))


def _has_array(layout: Layout) -> bool:
    return any(field.items > 1 or _has_array(field.layout) for field in layout.fields)


def _could_be_wider(by_offset: dict[int, Access], size: int, width: int) -> bool:
    """A load may fetch a field that it does not need; a store must not write one.

    Fields of several sizes stay apart even in an aligned struct.
    """
    field_size = next(iter(by_offset.values())).size
    if field_size >= width or any(field.size != field_size or at % field_size for at, field in by_offset.items()):
        return False
    covered = field_size * len(by_offset)
    is_store = next(iter(by_offset.values())).kind is Kind.STORE
    return covered == size or (not is_store and _is_most_of(covered, size))


def _adjacent_loads(by_offset: dict[int, Access], width: int) -> tuple[Access, ...]:
    """Returns the loads of the widest aligned part of a struct that one load could fetch."""
    while width > 1:
        parts: dict[int, dict[int, Access]] = defaultdict(dict)
        for offset, load in by_offset.items():
            parts[offset // width][offset] = load
        for part in parts.values():
            if _could_be_wider(part, width, width):
                return tuple(part.values())
        width //= 2
    return ()


def _is_most_of(used: int, size: int) -> bool:
    return 4 * used >= 3 * size
