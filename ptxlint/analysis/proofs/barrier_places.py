"""Which of two racing accesses comes first in the program, and where a barrier would part them."""

from collections.abc import Iterator
from enum import Enum, auto

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.model import Instruction, Location
from ptxlint.ptx.opcodes import Kind


class Order(Enum):
    SAME_ITERATION = auto()
    NEXT_ITERATION = auto()
    APART = auto()
    """No path without a barrier leads from one to the other, as between the arms of a branch."""


def order_between(one: Access, other: Access, *, in_one_warp: bool) -> tuple[Access, Order]:
    """The first of the two, and how the second follows it with no barrier between."""
    first, second = sorted((one, other), key=lambda access: access.value.order)
    if first.value is second.value:
        return one, Order.APART
    if _leads_to(first.value, second.value, in_one_warp, around_loops=False):
        return first, Order.SAME_ITERATION
    for start, end in ((second, first), (first, second)):
        if _leads_to(start.value, end.value, in_one_warp, around_loops=True):
            return start, Order.NEXT_ITERATION
    return min(first, second, key=_source_lines), Order.APART


def syncs_between(kernel: Kernel, one: Access, other: Access) -> Iterator[Value]:
    """Yields the barriers, waits, fences and calls that lie between the two, or in a loop with either."""
    start, end = sorted((one.value.order, other.value.order))
    loops = [*one.value.block.loops(), *other.value.block.loops()]
    for value in kernel.values_of("bar", "barrier", "cp", "membar", "fence", "call"):
        is_between = start < value.order < end or any(value.block in loop for loop in loops)
        if is_between and value not in kernel.accesses_of:
            yield value


def repeats_without_barrier(access: Access) -> bool:
    return _leads_to(access.value, access.value, in_one_warp=False, around_loops=True)


def is_moved_into_an_else(kernel: Kernel, store: Access, load: Access) -> bool:
    """A compiler makes `if (c) s = x; else y = s;` of `if (c) s = x; y = s;`, where a barrier does fit between."""
    start, end = store.instruction.location, load.instruction.location
    if (store.kind, load.kind) != (Kind.STORE, Kind.LOAD) or start is None or end is None:
        return False
    if start.file != end.file or start.lines[1:] != end.lines[1:] or not 0 < start.line < end.line:
        return False
    if set(kernel.gates.controllers(store.value.block)) != set(kernel.gates.controllers(load.value.block)):
        return False
    lines = (kernel.source(Location(start.file, number, 0)) for number in range(start.line, end.line + 1))
    return all(line is not None and not line.leaves_an_arm() for line in lines)


def place_for_barrier(
    launched: Launched, first: Access, second: Access, order: Order, *, in_one_warp: bool
) -> Instruction | None:
    """As late as it can be: before `second`, or before the branch that keeps some threads from it.

    None where only some threads run both, so that no place which all reach lies between the two.
    """
    kernel, start, end = launched.kernel, first.value.block, second.value.block

    def splitting(block: Block) -> list[Block]:
        return [
            branch
            for branch in kernel.gates.all_controllers([block])
            if branch.condition is not None
            and not launched.facts.lanes.of(branch.condition).is_block_uniform
            and not (branch.dominates(start) and any(map(kernel.arms.only_returns, branch.successors)))
        ]

    branches, shared = splitting(end), set(splitting(start))
    own = [
        branch
        for branch in branches
        if branch not in shared
        or (order is Order.NEXT_ITERATION and branch.loop is end.loop and not branch.is_loop_exit)
    ]
    if len(own) < len(branches) and not in_one_warp:
        return None
    return own[0].branch if own else second.instruction


def _leads_to(start: Value, end: Value, in_one_warp: bool, *, around_loops: bool) -> bool:
    pending, seen = [(start.block, start.order)], set[Block]()
    while pending:
        block, after = pending.pop()
        later = (value for value in block.values if value.order > after)
        stop = next((value for value in later if value is end or _orders(value, in_one_warp)), None)
        if stop is end:
            return True
        for successor in block.successors if stop is None else ():
            if successor not in seen and (around_loops or block.index < successor.index <= end.block.index):
                seen.add(successor)
                pending.append((successor, -1))
    return False


def _orders(value: Value, in_one_warp: bool) -> bool:
    return value.opcode.kind is Kind.BARRIER and (in_one_warp or "warp" not in value.opcode.qualifiers)


def _source_lines(access: Access) -> list[int]:
    location = access.instruction.location
    return [frame.line for frame in reversed(location.chain())] if location else []
