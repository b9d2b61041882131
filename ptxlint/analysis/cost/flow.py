"""How many warps and lanes ran each block of code and took each edge, in the counted blocks of a launch.

The copies of a function that is called in several places each get an equal part of its counts.
"""

from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Count
from ptxlint.ptx.model import Instruction


class Passes(NamedTuple):
    warps: float = 0
    """A split warp counts once for each of its parts."""
    lanes: float = 0


class Flow:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._counts = {count.site: count for count in run.execution.counts if count.runs}
        self._passes: dict[Block, Passes] = {}
        graph = run.kernel.graph
        # A header that the graph's builder made is counted by its edges, and its back edge is known only afterwards.
        has_made_header = any(not loop.header.instructions for loop in graph.loops)
        for block in graph.blocks * (2 if has_made_header else 1):
            self._passes[block] = self._through(block)

    def through(self, block: Block) -> Passes:
        return self._passes.get(block, Passes())

    def along(self, source: Block, target: Block) -> Passes:
        count = self.at_branch(source)
        if count is None or source.successors[0] is source.successors[1]:
            return self.through(source)
        part = self.through(source).warps / count.runs
        if target is source.successors[source.jumping_side]:
            return Passes(part * count.taken_runs, part * count.taken_lanes)
        return Passes(part * (count.runs - count.taken_runs + count.splits), part * (count.lanes - count.taken_lanes))

    def into(self, loop: Loop) -> Passes:
        return self.along(loop.preheader, loop.header)

    def at_branch(self, block: Block) -> Count | None:
        """None if the block ends in no conditional branch, or no counted warp got there."""
        return self._count(block.branch) if block.branch else None

    def splits_at(self, block: Block) -> float:
        """Returns how many warps split at the block's branch."""
        count = self.at_branch(block)
        return count.splits / count.runs * self.through(block).warps if count else 0

    def _count(self, instruction: Instruction) -> Count | None:
        site = self._run.site(instruction)
        return self._counts.get(site) if site else None

    def _through(self, block: Block) -> Passes:
        instructions = [*block.instructions, *filter(None, (block.branch, block.jump))]
        if instructions and not any(map(self._run.has_reached, (instructions[0], instructions[-1]))):
            return Passes()
        if count := next(filter(None, map(self._count, reversed(instructions))), None):
            copies = max(len(self._run.copies(count.site)), 1)
            return Passes(count.runs / copies, count.lanes / copies)
        # The graph's builder or the inliner made this block, so the executor knows nothing of it.
        edges = [self.along(source, block) for source in block.predecessors]
        return Passes(sum(edge.warps for edge in edges), sum(edge.lanes for edge in edges))
