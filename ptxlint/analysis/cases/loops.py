"""Bounds the loops of a case, so that a few thousand steps reach the code after them.

A lane that has made a loop's most iterations takes its usual exit. The execution names each loop that was cut so.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.cases.case import invented_inputs
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.protocols import is_awaited
from ptxlint.ptx.opcodes import Kind


class Purpose(Enum):
    FILLS = auto()
    """It is an innermost loop of a fixed count that writes shared memory. If it is cut, later reads find nothing."""
    FIXED = auto()
    """Its count is fixed, and it uses barriers or declared arrays. Its last iteration may hold a fault."""
    COOPERATES = auto()
    """It has a barrier or writes shared memory, and a few iterations show how those meet."""
    OTHER = auto()


MOST_ITERATIONS = (
    {Purpose.FILLS: 1024, Purpose.FIXED: 1024, Purpose.COOPERATES: 20, Purpose.OTHER: 8},
    {Purpose.FILLS: 1024, Purpose.FIXED: 64, Purpose.COOPERATES: 6, Purpose.OTHER: 4},
    {Purpose.FILLS: 128, Purpose.FIXED: 12, Purpose.COOPERATES: 4, Purpose.OTHER: 2},
    {Purpose.FILLS: 16, Purpose.FIXED: 2, Purpose.COOPERATES: 2, Purpose.OTHER: 2},
)
"""A case that runs out of steps is tried again with the next row."""


@dataclass(frozen=True, eq=False)
class BoundedLoop:
    loop: Loop
    exits: list[Block]
    usual_exits: list[Block]
    purpose: Purpose
    is_fixed: bool
    """True if the code and the launch give its count."""


def bounded_loops(launched: Launched) -> list[BoundedLoop]:
    """A loop that waits for another thread is left to do so."""
    kernel, found = launched.kernel, []
    outer_loops = {loop.parent for loop in kernel.graph.loops}
    for loop, contents in kernel.once(_contents).items():
        exits = [block for block in loop.exits if _is_real_exit(kernel, loop, block)]
        if not exits or contents.waits:
            continue
        fixed = [block for block in exits if not invented_inputs(launched, block.condition)]
        always_met = [block for block in exits if block.loop is loop and block.dominates(loop.header.predecessors[1])]
        repeated = [block for block in always_met if _may_change(block.condition, loop)]
        usual = [block for block in repeated if block in fixed][-1:] or repeated[-1:] or exits
        is_fixed, is_cooperative = usual[0] in fixed, contents.has_barrier or contents.writes_shared
        if is_fixed and contents.writes_shared and not contents.has_barrier and loop not in outer_loops:
            purpose = Purpose.FILLS
        elif is_fixed and (is_cooperative or contents.uses_variables):
            purpose = Purpose.FIXED
        else:
            purpose = Purpose.COOPERATES if is_cooperative else Purpose.OTHER
        found.append(BoundedLoop(loop, exits, usual, purpose, is_fixed))
    return found


def fixed_loops(launched: Launched) -> set[Loop]:
    """Returns the loops whose counts the code and the launch give."""
    return {bounded.loop for bounded in launched.once(bounded_loops) if bounded.is_fixed}


def has_invented_address(launched: Launched, access: Access) -> bool:
    """True if an invented size or datum says where the access goes, or how far a loop takes it."""
    if invented_inputs(launched, access.base):
        return True
    open_loops = {bounded.loop for bounded in launched.once(bounded_loops) if not bounded.is_fixed}
    return any(value.is_loop_phi and value.block.loop in open_loops for value in behind(access.base, is_arithmetic))


class _Contents(NamedTuple):
    has_barrier: bool
    writes_shared: bool
    uses_variables: bool
    waits: bool


def _contents(kernel: Kernel) -> dict[Loop, _Contents]:
    barriers = {loop for barrier in kernel.values_of("bar", "barrier") for loop in barrier.block.loops()}
    writers, users, waiters = set[Loop](), set[Loop](), set[Loop | None]()
    for access in kernel.accesses:
        loops = list(access.value.block.loops())
        if loops and access.space == "shared" and access.kind is not Kind.LOAD:
            writers.update(loops)
        if loops and (access.space == "shared" or kernel.pointers.variable(access.base)):
            users.update(loops)
        if is_awaited(kernel, access):
            waiters.add(access.value.block.loop)
    return {
        loop: _Contents(loop in barriers, loop in writers, loop in users, loop in waiters)
        for loop in kernel.graph.loops
    }


def _may_change(condition: Value | None, loop: Loop) -> bool:
    """False for a test that has one outcome in all iterations, as Numba's check that an inner range has a step."""
    sources = walk([condition], lambda value: value.args if value.block in loop else ()) if condition else ()
    return any(value.block in loop and (value.op == "phi" or value.opcode.kind is not Kind.PURE) for value in sources)


def _is_real_exit(kernel: Kernel, loop: Loop, block: Block) -> bool:
    """A jump table has no guard to change, and a trap ends the launch."""
    if block.branch is None or block.branch.opcode.name == "brx":
        return False
    return not any(successor not in loop and kernel.gates.is_dead_end(successor) for successor in block.successors)
