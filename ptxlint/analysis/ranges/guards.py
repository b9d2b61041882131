"""Which comparisons are known to hold at a block, on an edge, or on one side of a select.

A branch's condition holds in all that its successor dominates, if the branch is that successor's only way in. A true
`and` and a false `or` give both their operands. A value and its `exit` are one number to a thread, so they are one.
Only the outermost and the nearest few comparisons of one value are consulted.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Block, Graph
from ptxlint.analysis.ir.predicates import implied_terms
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.ptx.integers import MIRRORED_COMPARISONS, OPPOSITE_COMPARISONS

_OUTERMOST, _NEAREST = 4, 8


class Relation(NamedTuple):
    """`value comparison other`, as `test` compares them. Between floats it holds unless one is NaN."""

    value: Value
    comparison: str
    other: Value
    test: Value


class Place(NamedTuple):
    """A block, and what is known there beside its guards."""

    block: Block | None
    given: Sequence[Relation] = ()


class Guards:
    def __init__(self, graph: Graph, budget: Budget) -> None:
        self._budget = budget
        self._implied: dict[tuple[Value, bool], list[Relation]] = {}
        self._regions: dict[Value, list[tuple[Block, Relation]]] = defaultdict(list)
        for block in sorted(graph.blocks, key=lambda block: block.entered):
            if len(block.predecessors) == 1 or block.is_header:
                for relation in self.edge(block.predecessors[0], block).given:
                    self._regions[relation.value].append((block, relation))

    def on(self, value: Value, place: Place) -> list[Relation]:
        """What holds of `value`, which is no `exit`, at `place`."""
        found = [relation for relation in place.given if relation.value is value] if place.given else []
        regions, block = self._regions.get(value), place.block
        if regions and block is not None:
            if len(regions) > _OUTERMOST + _NEAREST:
                end = bisect_right(regions, block.entered, key=lambda region: region[0].entered)
                regions = regions[:_OUTERMOST] + regions[max(_OUTERMOST, end - _NEAREST) : end]
            found += [relation for start, relation in regions if start.dominates(block)]
        return found

    def edge(self, source: Block, target: Block) -> Place:
        ways = source.successors
        if source.condition is None or len(ways) != 2 or ways[0] is ways[1]:
            return Place(source)
        return Place(source, self.implied(source.condition, target is ways[0]))

    def places(self, value: Value) -> list[Place]:
        """Where each argument of `value` is read."""
        block = value.block
        if value.op == "phi":
            return [self.edge(source, block) for source in block.predecessors]
        if value.op == "selp":
            return [*(Place(block, self.implied(value.args[2], side)) for side in (True, False)), Place(block)]
        return [Place(block)] * len(value.args)

    def implied(self, condition: Value, holds: bool) -> list[Relation]:
        """Each comparison is given from both its sides."""
        if (condition, holds) not in self._implied:
            terms = implied_terms(condition, holds)
            self._budget.spend(2 * len(terms))
            tests = (term for term in terms if term.test.op == "setp")
            self._implied[condition, holds] = [relation for term in tests for relation in _relations(*term)]
        return self._implied[condition, holds]


def _relations(test: Value, truth: bool) -> list[Relation]:
    comparison = test.opcode.comparison[:2]
    if comparison not in OPPOSITE_COMPARISONS or "x2" in test.opcode.type:
        return []
    if not truth:
        comparison = OPPOSITE_COMPARISONS[comparison]
    left, right = inside(test.args[0]), inside(test.args[1])
    both = Relation(left, comparison, right, test), Relation(right, MIRRORED_COMPARISONS[comparison], left, test)
    return [relation for relation in both if relation.value.op != "const"]
