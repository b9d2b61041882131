"""Which bytes of shared memory each thread touches in each event of a run, as one matrix.

A *cell* is as wide as the run's narrowest access, and a wider access has a row for each of its cells. Cell 0 stands for
none: the thread is idle, or its address is outside shared memory, or past all that a GPU has.
"""

from collections.abc import Mapping

import numpy as np

from ptxlint.analysis.dryrun.memory import MOST_SHARED_BYTES, SHARED_WINDOW
from ptxlint.analysis.dryrun.operations import Array
from ptxlint.analysis.dryrun.taint import OWN_DATA
from ptxlint.analysis.dryrun.trace import Mask, Placed, Touch, Trace
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Kind

_LIKELY_DYNAMIC_BYTES = 228 << 10
_END = SHARED_WINDOW + 2 * MOST_SHARED_BYTES
"""Of the static arrays and a dynamic one. The analyses keep tables with an entry for each cell."""


def array_of(kernel: Kernel, trace: Trace, touch: Touch) -> Placed | None:
    """The one variable that the address is an offset from."""
    symbols = {trace.variables.get(root.name) for root in kernel.pointers.of(touch.access.base) if root.op == "symbol"}
    return min(filter(None, symbols)) if len({each and each.address for each in symbols} - {None}) == 1 else None


def size_of(array: Placed, trace: Trace) -> int | None:
    """In bytes. None for dynamic shared memory that no launch sizes, and for an array of another module."""
    return trace.inputs.launch.shared_bytes if array.variable.is_dynamic_shared else array.variable.size or None


class SharedCells:
    def __init__(self, kernel: Kernel, trace: Trace) -> None:
        found = [(at, it) for at, it in enumerate(trace.events) if type(it) is Touch and it.space == "shared"]
        self.width = min((touch.access.size for _, touch in found), default=1)
        self.touches: list[Touch] = []
        self.arrays: list[Placed | None] = []
        self.parts: list[int] = []
        """For each row: its event, the array that it is in, and how many bytes into the access it starts."""
        self.rows_of: dict[int, range] = {}
        """By the index of an event."""
        arrays = {touch.access.base: touch for _, touch in found}
        placed = {base: array_of(kernel, trace, touch) for base, touch in arrays.items()}
        for at, touch in found:
            parts = range(0, touch.access.size, self.width)
            self.rows_of[at] = range(len(self.parts), len(self.parts) + len(parts))
            self.touches += [touch] * len(parts)
            self.arrays += [placed[touch.access.base]] * len(parts)
            self.parts += parts
        self.events = np.array([at for at, rows in self.rows_of.items() for _ in rows], np.int64)
        self.reads = np.array([touch.access.kind is Kind.LOAD for touch in self.touches], np.bool_)
        self.atomics = np.array([touch.access.kind is Kind.ATOMIC for touch in self.touches], np.bool_)
        self.scattered = np.array([bool(touch.taint & OWN_DATA) for touch in self.touches], np.bool_)
        shared = [each for each in trace.variables.values() if each.variable.space == "shared"]
        ends = {each: min(each.address + (size_of(each, trace) or _LIKELY_DYNAMIC_BYTES), _END) for each in shared}
        end = max(ends.values(), default=SHARED_WINDOW)
        self._cells: Array = np.zeros((0, 0), np.int32)
        if found:
            offsets = [touch.access.offset + part for touch, part in zip(self.touches, self.parts, strict=True)]
            limits = np.array([(it.address, ends.get(it, end)) if it else (SHARED_WINDOW, end) for it in self.arrays])
            addresses = np.array([touch.bases for touch in self.touches]) + np.array(offsets)[:, None]
            is_inside = (addresses >= limits[:, :1]) & (addresses < limits[:, 1:])
            self._cells = (((addresses - SHARED_WINDOW) // self.width + 1) * is_inside).astype(np.int32)
        self.count = int(self._cells.max(initial=0)) + 1
        self.cells: Array = self._cells * np.array([touch.mask for touch in self.touches]) if found else self._cells

    def leave_out_unchanged(self) -> None:
        """A store of the data that a cell already holds harms no reader."""
        for row, touch in enumerate(self.touches):
            if touch.unchanged is not None:
                self.cells[row, touch.unchanged] = 0

    def leave_out_unused(self, users: Mapping[Access, Mask]) -> None:
        """Keeps only those threads of each of these loads."""
        for row, touch in enumerate(self.touches):
            if touch.access in users:
                self.cells[row] *= users[touch.access]

    def possible(self, row: int) -> Array:
        """The cells that the row would touch under any data."""
        result: Array = self._cells[row] * self.touches[row].may
        return result

    def address(self, cell: int) -> int:
        return SHARED_WINDOW + (cell - 1) * self.width
