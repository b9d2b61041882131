r"""A choice as its author wrote it: one condition and two arms, however many branches a compiler made of it.

      a?  --\
      |      \          `if (a && b) X else Y` is two branches. Each has its own cost, but the lanes
      b?  --- Y         to draw are those that reach X, and the instructions to count are those of X and Y.
      |
      X

The branches of a choice stand on one line. One that data decides is left out, since its lanes are made up.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.arm_order import Edge, first_arm
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.splits import BranchSplit, branch_events, branch_splits, summed
from ptxlint.analysis.dryrun.trace import Branch
from ptxlint.analysis.ir.arms import Arm, before_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.kernel import Kernel, Launched

_Ways = tuple[list[Edge], list[Edge]]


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


def choice_at(launched: Launched, block: Block) -> Choice:
    """The choice that the branch of `block` is a part of."""
    kernel, own = launched.kernel, launched.once(branch_splits)[block]
    ways, split = _own_ways(block), own
    for head in reversed(list(_back_to_head(launched, block))) if own.decider is Decider.INDEX else ():
        if (whole := _ways_out(launched, head, block)) and (joined := _split_of(launched, head, whole)).share:
            ways, split = whole, joined
            break
    return _choice(kernel, block, ways, split)


def lone_choice(kernel: Kernel, block: Block, split: BranchSplit) -> Choice:
    """The branch of `block` by itself, where nothing tells which lanes the other tests of its condition let through."""
    return _choice(kernel, block, _own_ways(block), split)


def _choice(kernel: Kernel, block: Block, ways: _Ways, split: BranchSplit) -> Choice:
    arms = _arms_of(kernel, ways)
    link = kernel.arms.next_link(max((edge.source for edges in ways for edge in edges), key=lambda it: it.index))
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


def _back_to_head(launched: Launched, block: Block) -> Iterator[Block]:
    """`block`, and the earlier tests of its condition."""
    yield block
    while block.dominator and launched.kernel.arms.only_tests(block):
        earlier = before_jumps(block.dominator)
        if not _is_operand(launched, earlier, block):
            return
        yield (block := earlier)


def _ways_out(launched: Launched, head: Block, member: Block) -> _Ways | None:
    """Of the longest run of tests from `head` that has `member` in it and that leads to two places."""
    tests, found = [head], None
    while True:
        targets: dict[Block, list[Edge]] = defaultdict(list)
        for edge in (Edge(test, side) for test in tests for side in (0, 1)):
            if edge.target not in tests:
                targets[edge.target].append(edge)
        if len(targets) == 2 and member in tests and len(tests) > 1:
            one, other = targets.values()
            found = one, other
        following = [
            target
            for target in targets
            if _is_operand(launched, target, head)
            and launched.kernel.arms.only_tests(target)
            and all(before_jumps(source) in tests for source in target.predecessors)
        ]
        if not following:
            return found
        tests.append(min(following, key=lambda block: block.index))


def _is_operand(launched: Launched, block: Block, neighbour: Block) -> bool:
    """True if `block` may test a part of the same condition as `neighbour`, and its lanes are known."""
    if block.condition is None or block.is_loop_exit or not _on_one_line(block, neighbour):
        return False
    split = launched.once(branch_splits).get(block)
    return block.loop is neighbour.loop and (split is None or split.decider in (Decider.INDEX, Decider.NOTHING))


def _on_one_line(*blocks: Block | None) -> bool:
    first, second = (block.branch.location if block and block.branch else None for block in blocks)
    return first is not None and second is not None and first.line > 0 and first.lines == second.lines


def _split_of(launched: Launched, head: Block, ways: _Ways) -> BranchSplit:
    """As if one branch at `head` sent each lane to where it ends up, with `ways[0]` as its taken side."""
    events = launched.once(branch_events)
    at_head = {_occasion(event): replace(event, taken=np.zeros_like(event.mask)) for event in events.get(head, ())}
    for test, side in ways[0]:
        for event in events.get(test, ()):
            if whole := at_head.get(_occasion(event)):
                whole.taken |= event.mask & (~event.taken if side else event.taken)
    return summed(launched, list(at_head.values()), Decider.INDEX)


def _occasion(event: Branch) -> object:
    return event.visit.round, event.visit.detour
