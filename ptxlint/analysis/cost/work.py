"""How much work a kernel does in a typical launch, and which share of it each part has. It predicts no time.

The unit is the issue of one instruction for one warp. A multiprocessor issues four a cycle, and serves about one
shared-memory wavefront or one sector from L2 in that time, so each of those counts as four.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from ptxlint.analysis.cost.frequency import Frequency
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.kernel import Launched
from ptxlint.ptx.model import Instruction

MEMORY_SLOTS = 4
"""For one sector or wavefront."""
_LEAST_FOR_A_WARP = 128
"""A warp that does next to nothing still has to start, and to wait for one load."""
_SLOTS = {"mov": 0, "cvta": 0, "div": 12, "rem": 12, "sqrt": 8, "rcp": 8}
"""ptxas removes most copies, and expands an exact division or root to a sequence."""


class Shares:
    def __init__(self, blocks: Sequence[Block], runs: Callable[[Block], float], sectors_and_wavefronts: float) -> None:
        self._blocks = blocks
        self.runs = runs
        """How many times the warps that were counted run a block of code, together."""
        self._issued = [self.runs(block) * _slots(block) for block in self._blocks]
        memory = MEMORY_SLOTS * sectors_and_wavefronts
        self.total = max(sum(self._issued) + memory, _LEAST_FOR_A_WARP * self.runs(self._blocks[0]))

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
        return self.share(self._running_totals[start.left + 1] - self._running_totals[start.entered])

    @cached_property
    def _running_totals(self) -> list[float]:
        """Over a walk of the dominator tree, in which each subtree is contiguous."""
        issued = [0.0] * (self._blocks[0].left + 1)
        for block in self._blocks:
            issued[block.entered] = self._issued[block.index]
        return list(accumulate(issued, initial=0))


class Work(Shares):
    """As the dry run estimates it, for one block of threads."""

    def __init__(self, launched: Launched) -> None:
        traffic = sum(count.taken for count in launched.once(Traffic).counts.values())
        super().__init__(launched.kernel.graph.blocks, launched.once(Frequency).runs, traffic)


def with_copies(costs: Mapping[Instruction, float]) -> dict[Instruction, float]:
    """For each instruction, the sum over all that have its place in the source."""
    places = {it: (at.file, at.line, at.column) if (at := it.location) and at.line else it for it in costs}
    totals: dict[object, float] = defaultdict(float)
    for instruction, cost in costs.items():
        totals[places[instruction]] += cost
    return {instruction: totals[place] for instruction, place in places.items()}


def _slots(block: Block) -> int:
    return sum(map(_slots_of, block.instructions)) + (block.branch is not None)


def _slots_of(instruction: Instruction) -> int:
    code = instruction.opcode
    return 0 if code.space == "param" else 1 if "approx" in code.qualifiers else _SLOTS.get(code.name, 1)
