"""The split elements of an array whose layout the source does not give.

A struct is told from consecutive plain numbers by how the index is scaled: `a[4 * i + 1]` multiplies by 4 and then by
the size of a float, `a[i].y` by 16 at once. A 64-bit index folds the two, and then only the kernel's signature or a
copy of the whole element tells.
"""

from functools import cached_property

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.patterns.elements.element import (
    LARGEST_STRUCT,
    WIDEST_ACCESS,
    SplitElement,
    by_element,
    could_be_wider,
    obstacles,
    width_for,
)
from ptxlint.analysis.patterns.elements.indexing import Indexing
from ptxlint.analysis.pointees import pointees
from ptxlint.ptx.names import parameter_types, points_to_numbers


class UntypedArrays:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._indexing = kernel.once(Indexing)

    def split_in(self, group: list[Access]) -> list[SplitElement]:
        """Takes the element's size from the address, or from the dtype where the lanes of a warp share an element."""
        address, array = self._kernel.addresses.at(group[0]), self._kernel.aliasing.parameter(group[0])
        size = self._indexing.lane_step(address) or (array.item_bytes if array else 0)
        width = width_for(size)
        if size > LARGEST_STRUCT or width < min(size, 8) or width < 4:
            return []
        elements = by_element(self._kernel, group, size)
        candidates = [fields for fields in elements if could_be_wider(fields, size, width)]
        if not candidates:
            return []
        of_numbers = self._is_of_numbers(group[0])
        is_struct = self._is_struct(candidates[0], size)
        if not is_struct:
            complete = [fields for fields in candidates if sum(field.size for field in fields.values()) == size]
            if size > WIDEST_ACCESS or len(complete) < len(elements) or not self._starts_aligned(address, width):
                return []
        found = []
        for by_offset in candidates:
            fields = tuple(by_offset.values())
            obstacle = next(obstacles(self._kernel, fields), None)
            found.append(SplitElement(fields, size, width, is_struct, obstacle, address.assumed, of_numbers))
        return found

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
        scaling = self._indexing.scaling(first.base)
        if scaling is None or abs(scaling[1]) != size:
            return False
        if "wide" in scaling[0].opcode.qualifiers:
            return True
        if self._points_to_numbers is not None and first.space != "shared":
            return not self._points_to_numbers
        places = {field.instruction.position for field in fields}
        is_copied_whole = len(places) == 1 and None not in places and list(by_offset) == sorted(by_offset)
        return is_copied_whole and size <= WIDEST_ACCESS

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
