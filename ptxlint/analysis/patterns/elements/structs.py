"""The split elements that are structs of the user's. The layout says what an element is, whatever the index."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value, whole
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.patterns.elements.element import (
    LARGEST_STRUCT,
    SplitElement,
    could_be_wider,
    is_most_of,
    obstacles,
    width_for,
)
from ptxlint.analysis.patterns.elements.indexing import Indexing
from ptxlint.analysis.pointees import pointees
from ptxlint.ptx.opcodes import Kind
from ptxlint.source.layouts import Field, Layout


class _Place(NamedTuple):
    """Where a struct lies in an array's element: it is that element, or a field of it at any depth."""

    element: Layout
    field: Field

    @property
    def width(self) -> int:
        return width_for(self.field.layout.size)

    def locate(self, constant: int) -> tuple[object, int] | None:
        """Returns which copy of the struct has the byte at this distance into the array, and its offset there."""
        index, offset = divmod(constant, self.element.size)
        copy, within = divmod(offset - self.field.offset, self.field.layout.size)
        return ((index, copy), within) if 0 <= copy < self.field.items else None

    def fits(self, address: Sum) -> bool:
        """True if each index steps by whole structs. A scale of 1 is that of a pointer, or of a pitch in bytes."""
        step = self.field.layout.size if self.field.items > 1 else self.element.size
        return all(abs(scale) == 1 or scale % step == 0 for _, scale in address.terms)


class UserStructs:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._indexing = kernel.once(Indexing)

    def split_in(self, group: list[Access]) -> list[SplitElement] | None:
        """Returns None unless the source says that the accesses lie in a struct."""
        places = self._places(group)
        return list(self._structs(places, group)) if places else None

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
            if (
                places
                and not is_cast_to_wider
                and (not may_be_numbers or self._indexing.is_scaled_by(first, struct.size))
            ):
                return sorted(places, key=lambda place: (-place.width, place.field.layout.size))
        return []

    def _structs(self, places: list[_Place], group: list[Access]) -> Iterator[SplitElement]:
        step = self._indexing.lane_step(self._kernel.addresses.at(group[0]))
        used = {self._kernel.addresses.at(access).constant % step: access.size for access in group} if step else {}
        leaves_gaps = not is_most_of(sum(used.values()), step)
        for place in places:
            elements = self._structs_at(place, group)
            taken = {field.value for element in elements for field in element.fields}
            group = [access for access in group if access.value not in taken]
            yield from (element._replace(leaves_gaps=leaves_gaps) for element in elements)

    def _structs_at(self, place: _Place, group: list[Access]) -> list[SplitElement]:
        layout, width = place.field.layout, place.width
        # Aligning a field that lies at another offset would move it.
        if layout.size > LARGEST_STRUCT or place.field.offset % width or place.element.size % width:
            return []
        if width < min(layout.size, 8):
            return []
        copies: dict[object, dict[int, Access]] = defaultdict(dict)
        conditions: dict[object, object] = {}
        for access in group:
            if located := place.locate(self._kernel.addresses.at(access).constant):
                copy, offset = located
                condition = self._indexing.condition(access)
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
                between = obstacles(self._kernel, fields)
                obstacle = next((other for other in between if not self._is_another_field(other, fields, place)), None)
                found.append(SplitElement(fields, layout.size, width, obstacle=obstacle, layout=layout))
        return found

    def _mergeable(self, by_offset: dict[int, Access], layout: Layout, width: int) -> tuple[Access, ...]:
        """Returns the accesses to one struct that its alignment would merge.

        A few adjacent fields count if they are most of what is read, and only where the lanes share the struct.
        Elsewhere the unused fields cost more.
        """
        fields = tuple(by_offset.values())
        if could_be_wider(by_offset, layout.size, width) or self._is_only_copied(fields, layout.size):
            return fields
        is_shared_by_lanes = self._indexing.lane_step(self._kernel.addresses.at(fields[0])) == 0
        if fields[0].kind is not Kind.LOAD or not is_shared_by_lanes or layout.alignment >= width:
            return ()
        adjacent = _adjacent_loads(by_offset, width)
        return adjacent if is_most_of(len(adjacent), len(fields)) else ()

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


def _adjacent_loads(by_offset: dict[int, Access], width: int) -> tuple[Access, ...]:
    """Returns the loads of the widest aligned part of a struct that one load could fetch."""
    while width > 1:
        parts: dict[int, dict[int, Access]] = defaultdict(dict)
        for offset, load in by_offset.items():
            parts[offset // width][offset] = load
        for part in parts.values():
            if could_be_wider(part, width, width):
                return tuple(part.values())
        width //= 2
    return ()
