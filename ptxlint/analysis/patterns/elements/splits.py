"""All the split elements of a kernel, and those of them that one launch confirms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.aliasing import is_ordinary
from ptxlint.analysis.patterns.elements.element import LARGEST_STRUCT, WIDEST_ACCESS, SplitElement
from ptxlint.analysis.patterns.elements.indexing import Indexing
from ptxlint.analysis.patterns.elements.numba_arrays import NumbaArrays
from ptxlint.analysis.patterns.elements.structs import UserStructs
from ptxlint.analysis.patterns.elements.untyped import UntypedArrays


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
        return step <= LARGEST_STRUCT or (is_own_row and element.row is not None)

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
        self._indexing = kernel.once(Indexing)
        self._structs = UserStructs(kernel)
        self._numba = NumbaArrays(kernel)
        self._untyped = UntypedArrays(kernel)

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
        found += filter(None, map(self._numba.channel_loop, rest))
        return sorted(found, key=lambda element: element.fields[0].value.order)

    def _split_in(self, group: list[Access]) -> Iterator[SplitElement]:
        """The accesses of a group differ only in their constants."""
        if (structs := self._structs.split_in(group)) is not None:
            # What is left of a known struct is a part of it, or whole neighbours, and no cast should join those.
            yield from structs
            return
        together: dict[object, list[Access]] = defaultdict(list)
        for access in group:
            together[self._indexing.condition(access)].append(access)
        for accesses in together.values():
            if len(accesses) > 1:
                in_numba = self._numba.record_bytes(accesses) or self._numba.channels(accesses)
                yield from in_numba or self._untyped.split_in(accesses)

    def _is_merged_by_ptxas(self, fields: Sequence[Access]) -> bool:
        """ptxas knows where shared arrays lie, and merges their floats but not their doubles."""
        machine, first = self._kernel.machine, fields[0]
        if machine is None:
            return first.space == "shared" and first.size < 8
        widths = machine.shared_widths if first.space == "shared" else machine.global_widths
        seen = [widths.get(field.instruction.line, 0) for field in fields]
        return max(seen) > first.size or seen.count(first.size) < 2
