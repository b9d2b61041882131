"""Which of the user's branches split warps, and what the waiting lanes cost.

Left out are the branches that no author should be told of: tail guards, most leaders, checks for errors, a library's
own branches, and the guards that a compiler puts around a loop.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ptxlint.analysis.cost.arm_order import Edge, first_arm, written_condition
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.splits import BranchSplit, branch_splits
from ptxlint.analysis.cost.trips import UnevenLoop, uneven_loops
from ptxlint.analysis.cost.work import Work, with_copies
from ptxlint.analysis.ir.arms import Arm, Lowering, past_jumps
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.ptx.model import Instruction

LONG_ARM = 12
"""In PTX instructions. From this length on, the cost of a split shows beside that of the rest of a kernel."""
_LEAST_IDLE = 0.25
_DIVERGING_SLOTS = 10
"""To part and rejoin: on an H100, two arms of 6 operations take 1.76 times as long as both and a select."""
_MOST_LEADERS = 4
_IDLE_BY_DATA = (0.5, 0.5)


class DivergentBranch(NamedTuple):
    block: Block
    instruction: Instruction
    condition: Value
    split: BranchSplit
    arms: tuple[Arm, Arm]
    lowering: Lowering
    is_chain: bool
    """True if the branch skips the next test of a `&&` or `||`."""
    cost: float
    outer: Block | None
    """The outermost branch or loop exit that has already split the warp when it gets here."""
    body: int
    """The side that the source's `if` runs: the only arm, or the one that is written first."""
    cost_with_copies: float = 0
    """Together with its unrolled and inlined copies."""

    @property
    def longest(self) -> int:
        return max(arm.size for arm in self.arms)

    @property
    def shortest(self) -> int:
        return min(arm.size for arm in self.arms)

    @property
    def is_two_sided(self) -> bool:
        return not self.is_chain and self.shortest > 0

    @property
    def working_lanes(self) -> list[int]:
        """The lanes of one split warp that run the body."""
        return [lane for lane, runs in enumerate(self.split.lanes(self.body)) if runs]

    @property
    def could_be_select(self) -> bool:
        """Both arms are short, and running both in every lane would do no harm."""
        first, second = self.arms
        if self.lowering is not Lowering.BRANCH or first.effects + second.effects + first.loops + second.loops:
            return False
        if self.is_chain:
            return self.split.is_by_data and self.longest < 3 * LONG_ARM
        skips_a_load = not self.is_two_sided and first.loads + second.loads > 0
        return self.longest < LONG_ARM and first.stores == second.stores and not skips_a_load

    @property
    def is_bound(self) -> bool:
        """The working lanes are consecutive, as in the last steps of a tree reduction."""
        working = self.working_lanes
        return bool(working) and working[-1] - working[0] < len(working)

    @property
    def has_leader(self) -> bool:
        """The index picks one lane, or one of every eight or more, for a side."""
        lanes = self.split.lanes(self.body)
        if self.split.decider is not Decider.INDEX:
            return False
        if self.is_two_sided:
            return min(lanes.count(0), lanes.count(1)) <= _MOST_LEADERS // 2
        return lanes.count(1) <= (1 if self.is_bound else _MOST_LEADERS)

    @property
    def has_brief_leader(self) -> bool:
        """A single lane runs the body, which has no loop."""
        return self.has_leader and not self.arms[self.body].loops and not self.working_lanes[1:]


def divergent_branches(launched: Launched) -> dict[Block, DivergentBranch]:
    splits, loops = launched.once(branch_splits), launched.once(uneven_loops)
    return branches_that_matter(launched.kernel, splits, loops, launched.once(Work))


def branches_that_matter(
    kernel: Kernel, splits: Mapping[Block, BranchSplit], loops: Sequence[UnevenLoop], work: Work
) -> dict[Block, DivergentBranch]:
    """The divergent branches that ptxas keeps, in order. Loop exits are left out."""
    found = list(_find(kernel, splits, loops, work))
    totals = with_copies({branch.instruction: branch.cost for branch in found})
    return {branch.block: branch._replace(cost_with_copies=totals[branch.instruction]) for branch in found}


def _find(
    kernel: Kernel, splits: Mapping[Block, BranchSplit], loops: Sequence[UnevenLoop], work: Work
) -> Iterator[DivergentBranch]:
    outermost = {block: loop.exits[0] for loop in loops for block in loop.exits}
    loop_places = kernel.once(_places_of_loop_exits)
    for block in sorted(splits, key=lambda each: each.index):
        split = splits[block]
        if block.condition is None or block.branch is None or block.is_loop_exit:
            continue
        if not split.is_made_up and not split.is_common:
            continue
        arms = kernel.arms.of(block)
        if not any(arm.size for arm in arms):
            continue
        if _guards_a_loop(block, block.branch, loop_places) and not _chooses_beside_a_loop(kernel, block.branch, arms):
            continue
        if kernel.library.owns_branch(block) or kernel.arms.is_error_check(block):
            continue
        lowering = kernel.arms.lowering(block, kernel.machine)
        if lowering is Lowering.PREDICATED:
            continue
        idle = _IDLE_BY_DATA if split.is_made_up else split.idle
        sides = [side for side in (0, 1) if arms[side].size]
        cost = sum(idle[side] * work.share_of_arm(past_jumps(block.successors[side])) for side in sides)
        cost += work.share_each_run(block, split.share * _DIVERGING_SLOTS)
        outer = next((outermost[it] for it in kernel.gates.controllers(block) if it in outermost), None)
        is_chain = kernel.arms.next_link(block) is not None
        if max(idle[side] for side in sides) < _LEAST_IDLE:
            continue
        body = sides[0] if len(sides) == 1 else first_arm(kernel, ([Edge(block, 0)], [Edge(block, 1)])) or 0
        branch = DivergentBranch(
            block, block.branch, block.condition, split, arms, lowering, is_chain, cost, outer, body
        )
        # An estimate of so little work is too rough to trust.
        if branch.has_brief_leader and outer is None and not split.is_measured:
            continue
        if split.share and lowering is Lowering.BRANCH:
            outermost[block] = outer or block
        yield branch


def guards_of(loop: Loop) -> list[Block]:
    """The branches by which the compiler skips `loop`, or chooses between it and its remainder, nearest first."""
    places = {_place(block.branch) for block in loop.exits if block.branch} - {None}
    guards, block = [], loop.header.dominator
    while block is not None and block.loop is loop.parent:
        if block.branch is not None:
            if _place(block.branch) not in places:
                break
            guards.append(block)
        block = block.dominator
    return guards


def unrolling(kernel: Kernel, loop: Loop) -> int:
    """How many of the source's iterations make one of `loop`, where a remainder loop at the same place shows it."""
    places = {_place(block.branch) for block in loop.exits if block.branch}
    at_place = kernel.once(_places_of_loop_exits)
    siblings = (other for place in places for other in at_place.get(place, ()) if other.parent is loop.parent)
    return 1 + max((kernel.counters.of(other).most_left_over or 0 for other in siblings), default=0)


def _places_of_loop_exits(kernel: Kernel) -> dict[object, list[Loop]]:
    loops: dict[object, list[Loop]] = {}
    for loop in kernel.graph.loops:
        for block in loop.exits:
            if block.branch is not None and (place := _place(block.branch)) and not kernel.library.owns_branch(block):
                loops.setdefault(place, []).append(loop)
    return loops


def _guards_a_loop(block: Block, branch: Instruction, loop_places: dict[object, list[Loop]]) -> bool:
    """The guard that skips a loop, and those of an unrolled loop's remainder, have the place of the loop's own test."""
    loops = loop_places.get(_place(branch), [])
    return bool(loops) and block.loop not in loops


def _chooses_beside_a_loop(kernel: Kernel, branch: Instruction, arms: tuple[Arm, Arm]) -> bool:
    """A loop on the line of an `if` has that `if`'s place. A guard differs in having real work on one side alone."""
    has_two_arms = all(arm.loops or arm.size >= LONG_ARM for arm in arms)
    return has_two_arms and branch.location is not None and written_condition(kernel, branch.location) is not None


def _place(instruction: Instruction) -> tuple[int, int, int] | None:
    place = instruction.location
    return (place.file, place.line, place.column) if place and place.line else None
