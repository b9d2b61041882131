"""The branches and remainder loops that a compiler puts around a loop. All have the place of the loop's own test."""

from ptxlint.analysis.cost.arm_order import written_condition
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.kernel import Kernel
from ptxlint.ptx.model import Instruction

_Place = tuple[int, int, int]
_LONGEST_SETUP = 11
"""The instructions that a guard may have on its other side."""


def guards_of(loop: Loop) -> list[Block]:
    """Returns the branches that skip `loop`, or choose between it and its remainder, nearest first."""
    places = _exit_places(loop)
    guards, block = [], loop.header.dominator
    while block is not None and block.loop is loop.parent:
        if block.branch is not None:
            if block.branch.position not in places:
                break
            guards.append(block)
        block = block.dominator
    return guards


def is_loop_guard(kernel: Kernel, block: Block, branch: Instruction) -> bool:
    """A loop on the line of an `if` has that `if`'s place too. The `if` differs in having real work on both sides."""
    loops = kernel.once(_loops_by_place).get(branch.position, [])
    if branch.location is None or not loops or block.loop in loops:
        return False
    has_two_arms = all(arm.loops or arm.size > _LONGEST_SETUP for arm in kernel.arms.of(block))
    return not has_two_arms or written_condition(kernel, branch.location) is None


def unroll_factor(kernel: Kernel, loop: Loop) -> int:
    """Returns how many of the source's iterations make one of `loop`, where a remainder loop shows it."""
    at_place = kernel.once(_loops_by_place)
    siblings = (
        other for place in _exit_places(loop) for other in at_place.get(place, ()) if other.parent is loop.parent
    )
    return 1 + max((kernel.counters.of(other).most_left_over or 0 for other in siblings), default=0)


def _loops_by_place(kernel: Kernel) -> dict[_Place | None, list[Loop]]:
    loops: dict[_Place | None, list[Loop]] = {}
    for loop in kernel.graph.loops:
        for block in loop.exits:
            if block.branch is not None and (place := block.branch.position) and not kernel.library.owns_branch(block):
                loops.setdefault(place, []).append(loop)
    return loops


def _exit_places(loop: Loop) -> set[_Place]:
    return {place for block in loop.exits if block.branch and (place := block.branch.position)}
