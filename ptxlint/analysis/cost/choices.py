r"""A choice as its author wrote it: one condition and two arms, however many branches a compiler made of it.

      a?  --\
      |      \          `if (a && b) X else Y` is two branches. Each has its own cost, but the lanes
      b?  --- Y         to draw are those that reach X, and the instructions to count are those of X and Y.
      |
      X

The branches of a choice stand on one line. One that invented data decides is left out, since its lanes are invented.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ptxlint.analysis.cost.arm_order import Edge, first_arm
from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.cost.splits import BranchSplit
from ptxlint.analysis.ir.arms import Arm, before_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.kernel import Kernel

_Ways = tuple[list[Edge], list[Edge]]


class _Condition(NamedTuple):
    tests: tuple[Block, ...]
    """In order."""
    ways: _Ways
    """The edges that lead to each arm."""


class Choice(NamedTuple):
    split: BranchSplit
    lanes: tuple[int | None, ...]
    """Of one warp: 1 for each lane that runs `arms[0]`."""
    arms: tuple[Arm, Arm]
    """The only arm is first, and of two the one that is written first."""
    is_ordered: bool
    """False if nothing tells which of two arms is written first."""
    further_test: int | None
    """Which of `arms`, if any, begins with a further test of the same condition, whose lanes are not known."""

    @property
    def is_two_sided(self) -> bool:
        return self.arms[1].size > 0 and self.further_test is None


class Choices:
    def __init__(self, kernel: Kernel, splits: Mapping[Block, BranchSplit]) -> None:
        self._kernel = kernel
        self._splits = splits

    def at(self, block: Block) -> Choice:
        """Returns the choice that the branch of `block` is a part of, or that branch alone if the rest is not known."""
        own = self._splits[block]
        for head in reversed(list(self._back_to_head(block))) if not own.is_invented else ():
            condition = self._condition_from(head, block)
            if condition and (joined := self._joined(own, condition)):
                return _choice(self._kernel, block, condition.ways, joined)
        return _choice(self._kernel, block, _own_ways(block), own)

    def _back_to_head(self, block: Block) -> Iterator[Block]:
        """Yields `block`, and the earlier tests of its condition."""
        yield block
        while block.dominator and self._kernel.arms.only_tests(block):
            earlier = before_jumps(block.dominator)
            if not self._is_operand(earlier, block):
                return
            yield (block := earlier)

    def _condition_from(self, head: Block, member: Block) -> _Condition | None:
        """Returns the longest run of tests from `head` that has `member` in it and that leads to two places."""
        tests, found = [head], None
        while True:
            targets: dict[Block, list[Edge]] = defaultdict(list)
            for edge in (Edge(test, side) for test in tests for side in (0, 1)):
                if edge.target not in tests:
                    targets[edge.target].append(edge)
            if len(targets) == 2 and member in tests and len(tests) > 1:
                one, other = targets.values()
                found = _Condition(tuple(tests), (one, other))
            following = [
                target
                for target in targets
                if self._is_operand(target, head)
                and self._kernel.arms.only_tests(target)
                and all(before_jumps(source) in tests for source in target.predecessors)
            ]
            if not following:
                return found
            tests.append(min(following, key=lambda block: block.index))

    def _is_operand(self, block: Block, neighbour: Block) -> bool:
        """True if `block` may test a part of the same condition as `neighbour`, and its lanes are known."""
        if block.condition is None or block.is_loop_exit or not _on_one_line(block, neighbour):
            return False
        return block.loop is neighbour.loop and not (block in self._splits and self._splits[block].is_invented)

    def _joined(self, own: BranchSplit, condition: _Condition) -> BranchSplit | None:
        """Follows the lanes of one warp through the tests, as if one branch sent each to where it ends up.

        The counts keep one warp for each test. The result is None if those are not alike.
        """
        flow, (tests, ways) = own.run.once(Flow), condition
        first_split = next(self._splits[test] for test in tests if test in self._splits)
        arriving = defaultdict(int, {tests[0]: sum(first_split.masks)})
        for test in tests:
            masks = self._sides_taken(flow, test, arriving[test])
            if masks is None:
                return None
            for side, mask in enumerate(masks):
                arriving[Edge(test, side).target] |= mask
        one, other = (arriving[way[0].target] for way in ways)
        # A warp that splits does so at some test, and takes both ways.
        splits = sum(map(flow.splits_at, tests))
        taking = [sum(flow.along(test, test.successors[side]).warps for test, side in way) for way in ways]
        warps = flow.through(tests[0]).warps
        return own._replace(share=min(splits, *taking, warps) / warps, masks=(one, other)) if one and other else None

    def _sides_taken(self, flow: Flow, test: Block, lanes: int) -> tuple[int, int] | None:
        if test in self._splits:
            masks = self._splits[test].masks
            return masks if sum(masks) == lanes else None
        first, second = (flow.along(test, successor).warps for successor in test.successors)
        if first and second:
            return None
        return (lanes, 0) if first else (0, lanes)


def _choice(kernel: Kernel, block: Block, ways: _Ways, split: BranchSplit) -> Choice:
    arms = _arms_of(kernel, ways)
    link = kernel.arms.next_link(max((edge.source for edges in ways for edge in edges), key=lambda block: block.index))
    to_test = next((way for way in (0, 1) if ways[way][0].target is link and _on_one_line(link, block)), None)
    if link is None or to_test is None:
        first = _first_way(kernel, ways)
    else:
        # The lanes that skip the rest of a `||` run the first arm, and those that skip the rest of a `&&` do not.
        is_settled = Edge(link, _first_way(kernel, _own_ways(link)) or 0).target is ways[1 - to_test][0].target
        first = to_test ^ is_settled
    marked = first or 0
    further_test = None if to_test is None else int(to_test != marked)
    return Choice(split, split.lanes(marked), (arms[marked], arms[1 - marked]), first is not None, further_test)


def _own_ways(block: Block) -> _Ways:
    return [Edge(block, 0)], [Edge(block, 1)]


def _arms_of(kernel: Kernel, ways: _Ways) -> list[Arm]:
    return [kernel.arms.of(edges[-1].source)[edges[-1].side] for edges in ways]


def _first_way(kernel: Kernel, ways: _Ways) -> int | None:
    one, other = (arm.size for arm in _arms_of(kernel, ways))
    return first_arm(kernel, ways) if one and other else int(not one)


def _on_one_line(*blocks: Block | None) -> bool:
    first, second = (block.branch.location if block and block.branch else None for block in blocks)
    return first is not None and second is not None and first.line > 0 and first.lines == second.lines
