"""Integer divisions by a run-time value that the user wrote.

The compiler writes some too: to count the trips of a loop that it unrolls, or of a Numba `range` with a step.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.idioms import is_division_bypass, unconverted
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_MOST_VISITED = 64


class SlowDivision(NamedTuple):
    value: Value
    divisor: Value
    start: Block
    """Runs once for each division. A 64-bit one begins with a test of whether 32 bits will do."""
    in_computing_loop: bool
    """True if the loop writes no memory and waits for no other thread, so that nothing hides the division."""


def find_divisions(kernel: Kernel) -> Iterator[SlowDivision]:
    divisions = [it for it in kernel.values_of("div", "rem") if not it.opcode.is_float and len(it.args) == 2]
    divisions = [it for it in divisions if unconverted(it.args[1]).op != "const"]
    counting = {_operands(division) for division in divisions if _counts_trips(kernel, division)}
    is_computing: dict[Loop, bool] = {}
    for division in divisions:
        loop = division.block.loop
        if (loop is None and division.opcode.bits < 64) or _operands(division) in counting or _is_fast_path(division):
            continue
        if division.instruction is not None and _is_the_users(kernel, division.instruction):
            if loop is not None and loop not in is_computing:
                is_computing[loop] = _only_computes(kernel, loop)
            start = _bypass(division) or division.block
            yield SlowDivision(division, unconverted(division.args[1]), start, loop is not None and is_computing[loop])


def _is_the_users(kernel: Kernel, division: Instruction) -> bool:
    """CuPy's `CIndexer` and `CArray` divide to index an array that is not contiguous."""
    path = kernel.module.files.get(division.location.file, "") if division.location else ""
    return not (kernel.library.is_in_library_source(division) or path.endswith("cupy/carray.cuh"))


def _operands(division: Value) -> tuple[Value, ...]:
    return tuple(map(unconverted, division.args))


def _bypass(division: Value) -> Block | None:
    before = division.block.dominator
    return before if before is not None and is_division_bypass(before) else None


def _is_fast_path(division: Value) -> bool:
    return division.opcode.bits == 32 and _bypass(division) is not None


def _counts_trips(kernel: Kernel, division: Value) -> bool:
    """True if the division leads to nothing but conditions, and one of them ends a later loop."""

    def users(value: Value) -> list[Value]:
        is_later_test = value.op == "setp" and value.block.loop is not division.block.loop
        return kernel.users[value] if is_arithmetic(value) and not is_later_test else []

    found = list(walk([division], users, _MOST_VISITED))
    kernel.budgets["divisions"].spend(len(found))
    ends_loop = (value.op == "setp" and (loop := value.block.loop) and division.block not in loop for value in found)
    return all(map(is_arithmetic, found)) and any(ends_loop)


def _only_computes(kernel: Kernel, loop: Loop) -> bool:
    kinds = [instruction.opcode.kind for block in loop.blocks for instruction in block.instructions]
    kernel.budgets["divisions"].spend(len(kinds) // 8)
    return set(kinds) <= {Kind.PURE, Kind.LOAD}
