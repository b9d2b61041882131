"""Which shared accesses ptxas merges into a wider one."""

from collections import defaultdict
from functools import cached_property

from ptxlint.analysis.cost.requests import WORD_BYTES
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Form, Kind


class Merges:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def width(self, access: Access) -> int:
        """Returns the bytes that a lane moves in the machine code, or 0 if an earlier access moves them."""
        if access.space != "shared" or access.form is not Form.SCALAR or access.kind is Kind.ATOMIC:
            return access.size
        if (machine := self._kernel.machine) is not None:
            return machine.shared_widths.get(access.instruction.line, 0)
        return self._estimated_width(access)

    def _estimated_width(self, access: Access) -> int:
        """ptxas merges adjacent words where it can prove their alignment. The estimate is that it always can."""
        beside = self._offsets_in_block[access.value.block, access.base, access.kind]
        for width in (16, 8):
            first = access.offset // width * width
            if access.size == WORD_BYTES and beside.issuperset(range(first, first + width, WORD_BYTES)):
                return width if first == access.offset else 0
        return access.size

    @cached_property
    def _offsets_in_block(self) -> dict[object, set[int]]:
        offsets: dict[object, set[int]] = defaultdict(set)
        for access in self._kernel.accesses:
            offsets[access.value.block, access.base, access.kind].add(access.offset)
        return offsets
