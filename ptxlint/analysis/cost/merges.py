"""Which shared accesses ptxas merges into a wider one, and which global loads it drops as repeats."""

from collections import defaultdict
from functools import cached_property

from ptxlint.analysis.cost.requests import WORD_BYTES
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Form, Kind


class Merges:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def width(self, access: Access) -> int:
        """Returns the bytes that a lane moves in the machine code, or 0 if an earlier access moves them."""
        if access.value in self._repeated_loads:
            return 0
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
    def _repeated_loads(self) -> set[Value]:
        """`__ldg` is inline assembly, so two of one address both reach the PTX. Nothing may write what they read."""
        seen, repeated = set[object](), set[Value]()
        for access in self._kernel.accesses:
            value = access.value
            if "nc" in value.opcode.qualifiers:
                read = value.block, value.guard, access.base, access.offset, access.size
                if read in seen:
                    repeated.add(value)
                seen.add(read)
        return repeated

    @cached_property
    def _offsets_in_block(self) -> dict[object, set[int]]:
        offsets: dict[object, set[int]] = defaultdict(set)
        for access in self._kernel.accesses:
            offsets[access.value.block, access.base, access.kind].add(access.offset)
        return offsets
