"""What holds across the threads of a block, in every launch that has its shape."""

from functools import cached_property

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.analysis.ranges.queries import Ranges
from ptxlint.analysis.threads.active import Reach
from ptxlint.analysis.threads.lane_values import Arithmetic, truth
from ptxlint.analysis.threads.uniformity import Lanes
from ptxlint.analysis.threads.vectors import Threads
from ptxlint.core.block import BlockShape, shape_text


class BlockFacts:
    def __init__(self, code: Code, pointers: Pointers, ranges: Ranges, shape: BlockShape) -> None:
        self.threads = Threads(shape, code.budgets[f"threads in a block of {shape_text(shape)}"])
        self.math = Arithmetic(self.threads)
        self.lanes = Lanes(code, pointers, ranges, self.math)
        self._graph = code.graph

    def possible(self, block: Block, guard: Value | None = None) -> int:
        """No other thread ever runs `block`, or an instruction of it that has `guard`."""
        threads = self._possible.of(block)
        return threads if guard is None else self.possible_sides(guard, threads)[0]

    def possible_sides(self, condition: Value, active: int) -> tuple[int, int]:
        if condition.op in ("and", "or") and any(self.lanes.of(side).unknown is None for side in condition.args):
            known = min(map(self.lanes.of, condition.args), key=lambda side: side.unknown is not None)
            holds = truth(self.threads, known)
            if self.lanes.of(condition).unknown is not None:
                return (active & holds, active) if condition.op == "and" else (active, active & ~holds)
        predicate = self.lanes.of(condition)
        if predicate.unknown is not None:
            return active, active
        holds = truth(self.threads, predicate)
        return active & holds, active & ~holds

    @cached_property
    def _possible(self) -> Reach:
        def sides(block: Block, active: int) -> tuple[int, int]:
            assert block.condition is not None
            return self.possible_sides(block.condition, active)

        return Reach(self._graph.blocks, self.threads.all, sides)
