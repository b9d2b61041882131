"""A kernel as the warps of one block shape run it.

`lanes` and `possible` hold for every launch. A `Moment` is a typical launch at one iteration of the loops around a
block: the first, or each in turn where a counter doubles or halves, as in a tree reduction.
"""

from itertools import pairwise

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.active import Reach
from ptxlint.analysis.threads.lane_values import Origin
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.analysis.typical.conditions import Conditions, Split
from ptxlint.analysis.typical.samples import Samples

_MOST_ITERATIONS = 14
_MOST_MOMENTS = 64
_LARGEST_FOLLOWED_LOOP = 400
"""In instructions."""


class Moment:
    def __init__(self, samples: Samples, blocks: list[Block], entering: int) -> None:
        self.samples = samples
        self.conditions = Conditions(samples)
        self._reach = Reach(blocks, entering, self._sides)

    def active(self, block: Block, guard: Value | None = None) -> int:
        """The threads that may run `block`, or an instruction of it that has `guard`."""
        threads = self._reach.of(block)
        return threads & self.conditions.of(guard).when_true if guard is not None and threads else threads

    def varies(self, value: Value, active: int) -> bool:
        """Two of these threads, in one warp, may hold different values."""
        return self.samples.threads.varies_in_a_warp(self.samples.math.classes(self.samples.of(value)), active)

    def _sides(self, block: Block, active: int) -> tuple[int, int]:
        assert block.condition is not None
        condition = self.conditions.of(block.condition)
        when_true, when_false = active & condition.when_true, active & condition.when_false
        if block.loop is not None:
            # Whoever is in a loop leaves it some time.
            if block.successors[0] not in block.loop:
                when_true = active if condition.split is not Split.LEADER else when_true
            elif block.successors[1] not in block.loop:
                when_false = active if condition.split is not Split.LEADER else when_false
        return when_true, when_false


class Warps:
    def __init__(self, launched: Launched) -> None:
        kernel, facts = launched.kernel, launched.facts
        self.kernel, self.shape, self.is_known = kernel, launched.shape, launched.is_known
        self.threads, self.math, self.lanes, self.possible = facts.threads, facts.math, facts.lanes, facts.possible
        self.typical = Moment(Samples(kernel, self.math), kernel.graph.blocks, self.threads.all)
        self._at_edge: dict[Block, bool] = {}
        self._moments: dict[Loop, list[Moment]] = {}

    def accesses(self, space: str) -> list[Access]:
        return [access for access in self.kernel.accesses if access.space == space]

    def is_at_edge(self, block: Block) -> bool:
        """Only threads at the edge of the data run it: it is on a bounds test's rare side, and that is a minor one."""
        chain = [block]
        while chain[-1] not in self._at_edge and (above := chain[-1].dominator) is not None:
            chain.append(above)
        for above, below in pairwise(reversed(chain)):
            self._at_edge[below] = self._at_edge.get(above, False) or self._is_rare_side(above, below)
        return self._at_edge.get(block, False)

    def is_seldom_run(self, access: Access) -> bool:
        """Outside any loop, by half a warp of a larger block at most, or by the lanes below a loaded count."""
        block = access.value.block
        if block.loop is not None:
            return False
        is_few = self.typical.active(block, access.value.guard).bit_count() <= WARP_SIZE // 2
        is_counted = any(self._takes_first_lanes(it.condition) for it in self.kernel.gates.controllers(block))
        return (is_few and self.threads.count > WARP_SIZE) or is_counted

    def _takes_first_lanes(self, test: Value | None) -> bool:
        if test is None or test.op != "setp" or test.opcode.is_float:
            return False
        index, count = sorted(map(self.lanes.of, test.args), key=lambda side: side.is_warp_uniform)
        is_lane = index.unknown is None and 0 < index.base + index.offsets.high < WARP_SIZE
        return is_lane and count.is_warp_uniform and bool(count.origins & Origin.MEMORY)

    def _is_rare_side(self, block: Block, side: Block) -> bool:
        if block.condition is None or side not in block.successors or block.is_loop_exit:
            return False
        decision, arms = self.typical.samples.of(block.condition), self.kernel.arms
        if not decision.is_constant or self.typical.conditions.of(block.condition).split is not Split.BOUNDARY:
            return False
        rare = bool(decision.base)
        return side is block.successors[rare] and 0 < arms.of(block)[rare].size < len(self.kernel.body.instructions) / 2

    def moments(self, block: Block) -> list[Moment]:
        """Together they stand for all the times that `block` runs."""
        nest, loop = [], block.loop
        while loop is not None and loop not in self._moments:
            nest.append(loop)
            loop = loop.parent
        moments = self._moments[loop] if loop is not None else [self.typical]
        for loop in reversed(nest):
            if _has_geometric_counter(loop):
                moments = [later for moment in moments for later in self._iterations(moment, loop)][:_MOST_MOMENTS]
            self._moments[loop] = moments
        return moments

    def is_followed(self, block: Block) -> bool:
        """It is seen at other moments than the typical one."""
        return block.loop is not None and self.moments(block) != [self.typical]

    def _iterations(self, first: Moment, loop: Loop) -> list[Moment]:
        moments = [first]
        while len(moments) < _MOST_ITERATIONS and self._goes_round_again(moments[-1], loop):
            moments.append(Moment(moments[-1].samples.next_iteration(loop), loop.blocks, first.active(loop.header)))
        return moments

    @staticmethod
    def _goes_round_again(moment: Moment, loop: Loop) -> bool:
        decisions = [
            bool(decision.base) == (block.successors[0] in loop)
            for block in loop.exits
            if block.condition is not None and (decision := moment.samples.of(block.condition)).is_constant
        ]
        return bool(decisions) and all(decisions)


def _has_geometric_counter(loop: Loop) -> bool:
    if sum(len(block.instructions) for block in loop.blocks) > _LARGEST_FOLLOWED_LOOP:
        return False
    return any(value.op == "phi" and _is_scaled(value.args[1], value) for value in loop.header.values)


def _is_scaled(step: Value, counter: Value) -> bool:
    """Signed halving first adds the sign bit, so one `add` may stand between."""
    if step.op not in ("shl", "shr", "mul", "div") or step.opcode.is_float or step.args[1].op != "const":
        return False
    operand = step.args[0]
    return operand is counter or (operand.op == "add" and counter in operand.args)
