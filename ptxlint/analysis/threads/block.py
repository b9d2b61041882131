"""What holds across the threads of a block, in every launch that has its shape."""

from collections.abc import Callable, Sequence
from functools import cached_property

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import without_negations
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.analysis.ranges.queries import Ranges
from ptxlint.analysis.threads.active import ActiveThreads
from ptxlint.analysis.threads.lane_values import Arithmetic, truth
from ptxlint.analysis.threads.uniformity import Known, Lanes
from ptxlint.analysis.threads.variation import Variations
from ptxlint.analysis.threads.vectors import Threads
from ptxlint.core.block import BlockShape, shape_text

_DEEPEST_LOGIC = 5


class ThreadFacts:
    """The values of `lanes`, and the threads that can run each of `blocks` if `entering` run the first."""

    def __init__(self, lanes: Lanes, blocks: Sequence[Block], entering: int) -> None:
        self.lanes, self.math, self.threads = lanes, lanes.math, lanes.threads
        self._active = ActiveThreads(blocks, entering, self._sides_of_branch)

    def possible(self, block: Block, guard: Value | None = None) -> int:
        """No other thread ever runs `block`, or an instruction of it that has `guard`."""
        threads = self._active.of(block)
        return threads if guard is None else self.possible_sides(guard, threads)[0]

    def possible_along(self, source: Block, target: Block) -> int:
        """No other thread ever takes this edge."""
        threads = self.possible(source)
        if source.condition is None or source.successors[0] is source.successors[1]:
            return threads
        return self.possible_sides(source.condition, threads)[source.successors[0] is not target]

    def possible_sides(self, condition: Value, active: int, depth: int = _DEEPEST_LOGIC) -> tuple[int, int]:
        """The threads of `active` in which `condition` can be true, and those in which it can be false."""
        predicate = self.lanes.of(condition)
        if predicate.unknown is None:
            holds = truth(self.threads, predicate)
            return active & holds, active & ~holds
        test, is_plain = without_negations(condition)
        if test.op not in ("and", "or") or not depth or test.block.loop is not condition.block.loop or condition.loop:
            return active, active
        (a, not_a), (b, not_b) = (self.possible_sides(operand, active, depth - 1) for operand in test.args)
        sides = (a & b, not_a | not_b) if test.op == "and" else (a | b, not_a & not_b)
        return sides if is_plain else sides[::-1]

    @cached_property
    def variations(self) -> Variations:
        return Variations(self.lanes)

    def is_exact(self, value: Value) -> bool:
        return self.lanes.of(value).unknown is None

    def _sides_of_branch(self, block: Block, active: int) -> tuple[int, int]:
        assert block.condition is not None
        return self.possible_sides(block.condition, active)


class BlockFacts(ThreadFacts):
    def __init__(
        self,
        code: Code,
        pointers: Pointers,
        ranges: Ranges,
        shape: BlockShape,
        known: Callable[[Value], Known | None] | None = None,
    ) -> None:
        """`known` gives parameters and special registers. With it the facts hold only in launches that match."""
        threads = Threads(shape, code.budgets[f"threads in a block of {shape_text(shape)}"])
        lanes = Lanes(code, pointers, ranges, Arithmetic(threads), known)
        super().__init__(lanes, code.graph.blocks, threads.all)
