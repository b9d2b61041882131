"""Which accesses ptxas drops, or merges into a wider one."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ptxlint.analysis.cost.requests import WORD_BYTES
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Form, Kind


class Merges:
    def __init__(self, kernel: Kernel, accesses: Sequence[Access]) -> None:
        """`accesses` are those that ran in one space, in the order of the code."""
        self._kernel = kernel
        self._accesses = accesses

    def is_repeated_load(self, access: Access) -> bool:
        """True if a global access repeats an earlier load, and ptxas dropped it."""
        if access.kind is not Kind.LOAD or access.form is not Form.SCALAR:
            return False
        if self._first_at[self._kernel.addresses.at(access)] is access:
            return False
        machine = self._kernel.machine
        return machine is not None and access.instruction.line not in machine.global_widths

    def shared_width(self, access: Access) -> int:
        """ptxas merges adjacent words where it can prove their alignment, and 0 is for the later ones of those.

        The estimate is that it always can.
        """
        if access.form is not Form.SCALAR or access.kind is Kind.ATOMIC:
            return access.size
        if (machine := self._kernel.machine) is not None:
            return machine.shared_widths.get(access.instruction.line, 0)
        beside = self._offsets_in_block[access.value.block, access.base, access.kind]
        for width in (16, 8):
            first = access.offset // width * width
            if access.size == WORD_BYTES and beside.issuperset(range(first, first + width, WORD_BYTES)):
                return width if first == access.offset else 0
        return access.size

    @cached_property
    def _first_at(self) -> dict[object, Access]:
        loads = (access for access in reversed(self._accesses) if access.kind is Kind.LOAD)
        return {self._kernel.addresses.at(access): access for access in loads}

    @cached_property
    def _offsets_in_block(self) -> dict[object, set[int]]:
        offsets: dict[object, set[int]] = defaultdict(set)
        for access in self._accesses:
            offsets[access.value.block, access.base, access.kind].add(access.offset)
        return offsets
