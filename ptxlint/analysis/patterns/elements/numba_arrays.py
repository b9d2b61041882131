"""The split elements of Numba's arrays: records that move a byte at a time, and the channels of a pixel."""

from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum, Term
from ptxlint.analysis.patterns.elements.element import SplitElement, by_element, could_be_wider
from ptxlint.analysis.patterns.elements.indexing import Indexing
from ptxlint.ptx.opcodes import Kind

_CHANNELS = 4
_PIXEL_BYTES = (4, 8)


class NumbaArrays:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._indexing = kernel.once(Indexing)

    def record_bytes(self, group: list[Access]) -> list[SplitElement]:
        """Numba moves single bytes for a field of an unaligned record, and for a copy of any whole record."""
        array, address = self._kernel.aliasing.parameter(group[0]), self._kernel.addresses.at(group[0])
        if array is None or array.field_bytes < 2 or any(access.size > 1 for access in group):
            return []
        size, width = array.item_bytes, array.field_bytes
        least = size if array.is_aligned else width
        return [
            SplitElement(tuple(fields.values()), size, width, assumed=address.assumed, record=array)
            for fields in by_element(self._kernel, group, size)
            if len(fields) >= least
        ]

    def channels(self, group: list[Access]) -> list[SplitElement]:
        """Finds `image[y, x, 0]` to `image[y, x, 3]`, or the two samples of `sound[i, 0]` and `sound[i, 1]`."""
        first = group[0]
        row = self._row_of(first)
        if row is None:
            return []
        # An edit in place stores the alpha that it has loaded with the colours.
        is_read = first.kind is Kind.LOAD or self._is_loaded_too(first)
        for size in _PIXEL_BYTES:
            pixel, *others = by_element(self._kernel, group, size)
            if not others and could_be_wider(pixel, size, size, may_skip_fields=is_read):
                assumed = self._kernel.addresses.at(first).assumed
                return [SplitElement(tuple(pixel.values()), size, size, assumed=assumed, is_of_numbers=True, row=row)]
        return []

    def channel_loop(self, access: Access) -> SplitElement | None:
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
        return SplitElement((access,), size, size, assumed=address.assumed, is_of_numbers=True, row=row)

    def _is_loaded_too(self, store: Access) -> bool:
        kernel, address = self._kernel, self._kernel.addresses.at(store)
        return any(load.kind is Kind.LOAD and kernel.addresses.at(load) == address for load in kernel.accesses)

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

        own = list(filter(self._indexing.is_own, self._kernel.addresses.at(access).terms))
        return extents[-1] if own and all(map(steps_by_rows, own)) else None
