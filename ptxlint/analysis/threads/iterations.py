"""What holds across the threads of a block in one numbered iteration of a loop. These are facts, not samples.

    for (half = 128; half > 0; half /= 2)      over the whole loop `half` is only uniform,
        if (tid < half) ...                    but in each iteration the condition is exact

A header's phi takes its first value, or what the iteration before left. All else is as in `uniformity`.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.threads.block import ThreadFacts
from ptxlint.analysis.threads.lane_values import LaneValue
from ptxlint.analysis.threads.uniformity import Lanes

_MOST_ITERATIONS = 64


class Iteration(ThreadFacts):
    """Of code outside `loop` it says what `outside` does."""

    def __init__(self, outside: ThreadFacts, loop: Loop, previous: "Iteration | None" = None) -> None:
        before, latch = loop.header.predecessors
        lanes = _IterationLanes(outside.lanes, loop, previous.lanes if previous else None)
        entering = (previous or outside).possible_along(latch if previous else before, loop.header)
        super().__init__(lanes, loop.blocks, entering)
        self.outside, self.loop = outside, loop
        self.number: int = previous.number + 1 if previous else 0
        self.is_certain: bool = previous._surely_repeats() if previous else is_certain(outside)
        """Whether a thread that enters the loop surely gets this far, if `possible` says that it can."""

    def possible(self, block: Block, guard: Value | None = None) -> int:
        return super().possible(block, guard) if block in self.loop else self.outside.possible(block, guard)

    @cached_property
    def following(self) -> "Iteration | None":
        """None if every thread has surely left."""
        header = self.loop.header
        return Iteration(self.outside, self.loop, self) if self.possible_along(header.predecessors[1], header) else None

    def _surely_repeats(self) -> bool:
        return self.is_certain and all(map(self.is_exact, self.lanes.code.gates.leaving(self.loop)))


def is_certain(facts: ThreadFacts) -> bool:
    return not isinstance(facts, Iteration) or facts.is_certain


class Unrolling(NamedTuple):
    facts: list[ThreadFacts]
    is_complete: bool
    """Whether they cover every time that the block runs."""


class Iterations:
    def __init__(self, facts: ThreadFacts) -> None:
        self._facts = facts
        self._firsts: dict[tuple[ThreadFacts, Loop], Iteration] = {}

    def of(self, block: Block, values: Sequence[Value]) -> Unrolling:
        """The iterations of as few of the loops around `block` as make the most of `values` exact."""
        best: list[Loop] = []
        fewest = self._inexact(values, best)
        nest: list[Loop] = []
        for loop in block.loops():
            if not fewest:
                break
            nest = [loop, *nest]
            if (count := self._inexact(values, nest)) < fewest:
                fewest, best = count, nest
        found = list(islice(self._each(self._facts, best), _MOST_ITERATIONS + 1))
        return Unrolling(found[:_MOST_ITERATIONS], len(found) <= _MOST_ITERATIONS)

    def _inexact(self, values: Sequence[Value], nest: list[Loop]) -> int:
        facts = next(self._each(self._facts, nest))
        return sum(not facts.is_exact(value) for value in values)

    def _each(self, outside: ThreadFacts, nest: list[Loop]) -> Iterator[ThreadFacts]:
        if not nest:
            yield outside
            return
        if (outside, nest[0]) not in self._firsts:
            self._firsts[outside, nest[0]] = Iteration(outside, nest[0])
        iteration: Iteration | None = self._firsts[outside, nest[0]]
        while iteration is not None:
            yield from self._each(iteration, nest[1:])
            iteration = iteration.following


class _IterationLanes(Lanes):
    def __init__(self, outside: Lanes, loop: Loop, previous: Lanes | None) -> None:
        super().__init__(outside.code, outside.pointers, outside.ranges, outside.math)
        self._outside, self._loop, self._previous = outside, loop, previous

    def inputs(self, value: Value) -> Sequence[Value]:
        return () if self._is_outside(value) or self._is_carried(value) else super().inputs(value)

    def transfer(self, value: Value) -> LaneValue:
        if self._is_outside(value):
            return self._outside.of(value)
        if self._is_carried(value):
            return self._previous.of(value.args[1]) if self._previous else self._outside.of(value.args[0])
        return super().transfer(value)

    def _is_outside(self, value: Value) -> bool:
        return value.block not in self._loop or (value.loop is not None and value.loop.depth <= self._loop.depth)

    def _is_carried(self, value: Value) -> bool:
        return value.op == "phi" and value.block is self._loop.header
