"""How much work a kernel does in a launch, and which share of it each part has. It predicts no time.

The unit is the issue of one instruction for one warp. A multiprocessor issues four a cycle, and serves about one
shared-memory wavefront or one sector from L2 in that time, so each of those counts as four.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.ir.graph import Block, DominatedSums, Loop
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.leads import Cause, find_leads
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import Trials
from ptxlint.ptx.model import Instruction

MEMORY_SLOTS = 4
"""For one sector or wavefront."""
_SLOTS = {"mov": 0, "cvta": 0, "div": 12, "rem": 12, "sqrt": 8, "rcp": 8}
"""ptxas removes most copies, and expands an exact division or root to a sequence."""
_CHANCES = {Cause.ARGUMENTS: 1 / 2, Cause.DATA: 1 / 8, Cause.EDGE: 1 / 64}
"""How much code counts that the typical case does not reach, by what had to change to reach it."""


class Counted(NamedTuple):
    """An execution with counts, and how much they weigh."""

    run: Run
    weight: float = 1
    """Multiplies the run's counts and traffic."""
    is_at_edge: bool = False
    """True if the run was moved to the edge of the data, so that its lanes are not typical."""


class Work:
    """The work of one real run, or of a launch's typical case plus a part of the code that only other cases reach."""

    def __init__(self, subject: Run | Launched) -> None:
        self._blocks = subject.kernel.graph.blocks
        self._counted: dict[Block, Counted] = {}
        self._runs = [0.0] * len(self._blocks)
        executions = [Counted(subject)] if isinstance(subject, Run) else _invented_runs(subject)
        for counted in executions:
            self._add_new_blocks(counted)
        self._issued = [runs and runs * _slots(block) for block, runs in zip(self._blocks, self._runs, strict=True)]
        self._issued_in_arms = DominatedSums(self._blocks, self._issued)
        memory = MEMORY_SLOTS * sum(self._traffic_of(counted.run) for counted in executions)
        self.total = max(sum(self._issued) + memory, 1)

    def counted(self, block: Block) -> Counted | None:
        """Returns the execution whose counts stand for the block, or None if no counted warp ran it.

        The weight includes the iterations that were left out of the loops around the block.
        """
        return self._counted.get(block)

    def runs(self, block: Block) -> float:
        """Returns how many times the warps that were counted run a block of code, together."""
        return self._runs[block.index]

    def share(self, slots: float) -> float:
        return min(slots / self.total, 1)

    def share_each_run(self, block: Block, slots: float) -> float:
        """The share of something that takes `slots` each time that a warp runs `block`."""
        return self.share(self.runs(block) * slots)

    def share_of_traffic(self, sectors_or_wavefronts: float) -> float:
        return self.share(MEMORY_SLOTS * sectors_or_wavefronts)

    def share_of_extra(self, slots: float) -> float:
        """The share of work that `total` leaves out, such as local memory's traffic."""
        return slots / (self.total + slots)

    def share_of_block(self, block: Block) -> float:
        """Of its instructions, without their traffic. The same holds for a loop and an arm."""
        return self.share(self._issued[block.index])

    def share_of_loop(self, loop: Loop) -> float:
        return self.share(sum(self._issued[block.index] for block in loop.blocks))

    def share_of_arm(self, start: Block) -> float:
        """All that `start` dominates."""
        return self.share(self._issued_in_arms.under(start))

    def _add_new_blocks(self, counted: Counted) -> None:
        flow = counted.run.once(Flow)
        for block in self._blocks:
            if block not in self._counted and (warps := flow.through(block).warps):
                weight = counted.weight * counted.run.repeats(block)
                self._counted[block] = counted._replace(weight=weight)
                self._runs[block.index] = weight * warps

    def _traffic_of(self, run: Run) -> float:
        """Sums the sectors and wavefronts of the blocks that the run stands for."""
        total = 0.0
        for traffic in run.execution.traffic:
            copies = [self._counted.get(value.block) for value in run.values(traffic.site)]
            weights = (counted.weight for counted in copies if counted and counted.run is run)
            total += traffic.taken * sum(weights) / max(len(copies), 1)
        return total


def _invented_runs(launched: Launched) -> list[Counted]:
    typical, leads = launched.once(Trials).typical, launched.once(find_leads)
    return [Counted(typical), *(Counted(lead.trial, _CHANCES[lead.cause], lead.cause is Cause.EDGE) for lead in leads)]


def with_copies(costs: Mapping[Instruction, float]) -> dict[Instruction, float]:
    """For each instruction, the sum over all that have its place in the source."""
    places = {instruction: instruction.position or instruction for instruction in costs}
    totals: dict[object, float] = defaultdict(float)
    for instruction, cost in costs.items():
        totals[places[instruction]] += cost
    return {instruction: totals[place] for instruction, place in places.items()}


def _slots(block: Block) -> int:
    return sum(map(_slots_of, block.instructions)) + (block.branch is not None)


def _slots_of(instruction: Instruction) -> int:
    code = instruction.opcode
    return 0 if code.space == "param" else 1 if "approx" in code.qualifiers else _SLOTS.get(code.name, 1)
