"""Which of the user's branches split warps, and what the waiting lanes cost.

Left out are what ptxas predicates, a library's own branches, a compiler's guards around a loop, and checks for errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.arm_order import Edge, first_arm
from ptxlint.analysis.cost.splits import BranchSplit, branch_splits
from ptxlint.analysis.cost.trips import LEAST_IDLE_SHARE, uneven_loops
from ptxlint.analysis.cost.unrolling import is_loop_guard
from ptxlint.analysis.cost.work import Work, with_copies
from ptxlint.analysis.ir.arms import Arm, Lowering, past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.ptx.model import Instruction

LONG_ARM = 12
"""In PTX instructions. From this length on, the cost of a split shows beside that of the rest of a kernel."""
DIVERGING_SLOTS = 10
"""To part and rejoin: on an H100, two arms of 6 operations take 1.76 times as long as both and a select."""
_MOST_LEADERS = 4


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
    def is_bound(self) -> bool:
        """True if the working lanes are consecutive, as in a tree reduction, or a range of each row, as in a halo."""
        width = self.split.run.launched.shape[0]
        columns = sorted({lane % width for lane in self.working_lanes})
        return _are_consecutive(self.working_lanes) or (1 < len(columns) < width and _are_consecutive(columns))

    @property
    def has_leader(self) -> bool:
        """The index picks one lane, or one of every eight or more, for a side."""
        lanes = self.split.lanes(self.body)
        if self.split.is_by_data:
            return False
        if self.is_two_sided:
            return min(lanes.count(0), lanes.count(1)) <= _MOST_LEADERS // 2
        return lanes.count(1) <= (1 if self.is_bound else _MOST_LEADERS)


def _are_consecutive(numbers: list[int]) -> bool:
    return bool(numbers) and numbers[-1] - numbers[0] < len(numbers)


def divergent_branches(subject: Run | Launched) -> dict[Block, DivergentBranch]:
    """Returns the divergent branches that ptxas keeps, in order. Loop exits are left out."""
    found = list(_find(subject))
    totals = with_copies({branch.instruction: branch.cost for branch in found})
    return {branch.block: branch._replace(cost_with_copies=totals[branch.instruction]) for branch in found}


def _find(subject: Run | Launched) -> Iterator[DivergentBranch]:
    kernel, work = subject.kernel, subject.once(Work)
    outermost = {block: loop.exits[0] for loop in subject.once(uneven_loops) for block in loop.exits}
    for block, split in subject.once(branch_splits).items():
        arms = kernel.arms.of(block)
        sides = [side for side in (0, 1) if arms[side].size]
        idles_many = split.is_common and any(split.idle[side] >= LEAST_IDLE_SHARE for side in sides)
        # How often invented data splits a warp says nothing of real data.
        if not sides or not (idles_many or split.is_invented):
            continue
        if block.branch is None or block.condition is None or not is_the_authors(kernel, block, block.branch):
            continue
        lowering = kernel.arms.lowering(block, kernel.machine)
        if lowering is Lowering.PREDICATED or kernel.arms.is_error_check(block):
            continue
        cost = sum(split.idle[side] * work.share_of_arm(past_jumps(block.successors[side])) for side in sides)
        cost += work.share_each_run(block, split.share * DIVERGING_SLOTS)
        outer = next((outermost[other] for other in kernel.gates.controllers(block) if other in outermost), None)
        is_chain = kernel.arms.next_link(block) is not None
        body = sides[0] if len(sides) == 1 else first_arm(kernel, ([Edge(block, 0)], [Edge(block, 1)])) or 0
        branch = DivergentBranch(
            block, block.branch, block.condition, split, arms, lowering, is_chain, cost, outer, body
        )
        if split.share and lowering is Lowering.BRANCH:
            outermost[block] = outer or block
        yield branch


def is_the_authors(kernel: Kernel, block: Block, branch: Instruction) -> bool:
    """True if the branch is a choice in the user's code, and no part of a loop's own test."""
    return not (block.is_loop_exit or is_loop_guard(kernel, block, branch) or kernel.library.owns_branch(block))
