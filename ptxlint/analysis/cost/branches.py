"""Which of the user's branches split warps, and what the waiting lanes cost.

Left out are what ptxas predicates, a library's own branches, a compiler's guards around a loop, and checks for errors.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ptxlint.analysis.cases.reach import cooperation
from ptxlint.analysis.cost.arm_order import Edge, first_arm
from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.splits import BranchSplit, branch_splits, tests_a_bit
from ptxlint.analysis.cost.switches import Switch, heavy_switches, measured_waste, waste_of_an_even_mix
from ptxlint.analysis.cost.trips import LEAST_IDLE_SHARE, uneven_loops
from ptxlint.analysis.cost.unrolling import is_loop_guard
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.arms import Arm, Lowering, past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

LONG_ARM = 12
"""In PTX instructions. From this length on, the cost of a split shows beside that of the rest of a kernel."""
DIVERGING_SLOTS = 10
"""A split and its reconvergence. On an H100, two arms of 6 operations take 1.76 times as long as both and a select."""
_CHANCE_OF_AN_UNREACHED_ARM = 1 / 8
"""The share of warps that are taken to run an arm to which no invented data leads."""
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
    switch: Switch | None
    """The many-way choice with heavy arms that this is a test of."""
    is_whole_job: bool
    """True if the index decides, and the threads that skip the one arm produce nothing and help no other thread."""
    cost_with_copies: float = 0
    """The cost together with its unrolled and inlined copies, and the other tests of its switch."""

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
    def has_two_long_arms(self) -> bool:
        return self.is_two_sided and self.shortest >= LONG_ARM

    @property
    def body_start(self) -> Block:
        return past_jumps(self.block.successors[self.body])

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
    def takes_every_second_lane(self) -> bool:
        """True if the working lanes of each row of the block are two apart, as on a chessboard."""
        width = self.split.run.launched.shape[0]
        gaps = {right - left for left, right in pairwise(self.working_lanes) if left // width == right // width}
        return gaps == {2}

    @property
    def has_leader(self) -> bool:
        """True if the index picks one lane, or one of every eight or more, for a side."""
        lanes = self.split.lanes(self.body)
        if self.split.is_by_data or self.switch:
            return False
        if self.is_two_sided:
            return min(lanes.count(0), lanes.count(1)) <= _MOST_LEADERS // 2
        return lanes.count(1) <= (1 if self.is_bound else _MOST_LEADERS)


def _are_consecutive(numbers: list[int]) -> bool:
    return bool(numbers) and numbers[-1] - numbers[0] < len(numbers)


def divergent_branches(subject: Run | Launched) -> dict[Block, DivergentBranch]:
    """Returns the divergent branches that ptxas keeps, in order. Loop exits are left out."""
    branches = {branch.block: branch for branch in _find(subject)}
    switches: dict[Block, list[DivergentBranch]] = defaultdict(list)
    for branch in branches.values():
        if branch.switch:
            switches[branch.switch.tests[0]].append(branch)
    for tests in switches.values():
        branches |= {test.block: test for test in _priced_as_one(subject.once(Work), tests)}

    costs = {branch.instruction: branch.cost for branch in branches.values()}
    by_place: dict[Hashable, float] = defaultdict(float)
    for instruction, cost in costs.items():
        by_place[_place(instruction)] += cost
    alone = ([branch] for branch in branches.values() if not branch.switch)
    for tests in [*alone, *switches.values()]:
        total = sum(by_place[place] for place in dict.fromkeys(_place(test.instruction) for test in tests))
        branches |= {test.block: branches[test.block]._replace(cost_with_copies=total) for test in tests}
    return branches


def _place(instruction: Instruction) -> Hashable:
    return instruction.position or instruction


def _priced_as_one(work: Work, tests: list[DivergentBranch]) -> Iterator[DivergentBranch]:
    """The tests of a switch are one decision. They share its cost, and the first of them stands for the rest."""
    first = tests[0]
    estimate = waste_of_an_even_mix if first.split.is_invented else measured_waste
    waste = estimate(first.switch, work) if first.switch else 0
    for test in tests:
        yield test._replace(cost=waste / len(tests), outer=first.outer or (None if test is first else first.block))


def _find(subject: Run | Launched) -> Iterator[DivergentBranch]:
    kernel, work = subject.kernel, subject.once(Work)
    outermost = {block: loop.exits[0] for loop in subject.once(uneven_loops) for block in loop.exits}
    by_invented_data = set[Block]()
    for block, split in subject.once(branch_splits).items():
        arms = kernel.arms.of(block)
        sides = [side for side in (0, 1) if arms[side].size]
        switch = subject.typical.once(heavy_switches).get(block)
        idles_many = split.is_common and any(split.idle[side] >= LEAST_IDLE_SHARE for side in sides)
        # How often invented data splits a warp says nothing of real data.
        if not sides or not (idles_many or split.is_invented):
            continue
        if block.branch is None or block.condition is None or not is_users_choice(kernel, block, block.branch):
            continue
        lowering = kernel.arms.lowering(block, kernel.machine)
        if lowering is Lowering.PREDICATED or kernel.arms.is_error_check(block):
            continue
        start = past_jumps(block.successors[sides[0]])
        is_whole_job = len(sides) == 1 and not split.is_by_data and _holds_all_results(kernel, start)
        cost = _cost(kernel, work, block, split, is_whole_job=is_whole_job)
        outer = next((outermost[other] for other in kernel.gates.controllers(block) if other in outermost), None)
        if outer in by_invented_data and (switch or not split.is_invented):
            # Real data may well send whole warps here, and then this is the branch that splits them.
            outer = None
        is_chain = kernel.arms.next_link(block) is not None
        body = sides[0] if len(sides) == 1 else first_arm(kernel, ([Edge(block, 0)], [Edge(block, 1)])) or 0
        branch = DivergentBranch(
            block,
            block.branch,
            block.condition,
            split,
            arms,
            lowering,
            is_chain,
            cost,
            outer,
            body,
            switch,
            is_whole_job,
        )
        if split.share and lowering is Lowering.BRANCH:
            outermost[block] = outer or block
            if split.is_invented and not switch:
                by_invented_data.add(block)
        yield branch


def _cost(kernel: Kernel, work: Work, block: Block, split: BranchSplit, *, is_whole_job: bool) -> float:
    # Invented numbers may all have one value of a bit, where real ones have both in most warps.
    is_bit_test = split.is_invented and block.condition is not None and tests_a_bit(block.condition)
    wasted = Demand(slots=work.runs(block) * (1 if is_bit_test else split.share) * DIVERGING_SLOTS)
    for side, arm in enumerate(kernel.arms.of(block)):
        if not arm.size:
            continue
        # Threads that have no job need not be launched, which saves their way to this branch too.
        start = kernel.graph.blocks[0] if is_whole_job else past_jumps(block.successors[side])
        if split.is_invented and not work.runs(start):
            warps = work.runs(block) * (1 if is_bit_test else _CHANCE_OF_AN_UNREACHED_ARM)
            wasted += Demand(slots=arm.size) * (warps / 2)
        elif is_bit_test:
            wasted += work.warp_costs_of_arm(start) * (max(work.runs(block) / work.runs(start), 1) / 2)
        else:
            wasted += work.warp_costs_of_arm(start) * split.idle[side]
    return work.share_of(wasted)


def _holds_all_results(kernel: Kernel, arm: Block) -> bool:
    writes = (access.value for access in kernel.accesses if access.kind is not Kind.LOAD and access.space != "local")
    return all(arm.dominates(write.block) for write in writes) and not kernel.once(_threads_cooperate)


def _threads_cooperate(kernel: Kernel) -> bool:
    return any(cooperation(kernel)) or any(value.opcode.kind is Kind.COLLECTIVE for value in kernel.ssa.values)


def is_users_choice(kernel: Kernel, block: Block, branch: Instruction) -> bool:
    """True if the branch is a choice in the user's code, and no part of a loop's own test."""
    return not (block.is_loop_exit or is_loop_guard(kernel, block, branch) or kernel.library.owns_branch(block))
