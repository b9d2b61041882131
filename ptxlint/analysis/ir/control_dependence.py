r"""Which conditions decide the edge by which a thread enters a join, and when it leaves a loop.

A branch can have several join points, so each join gets its own small decision diagram over the branches between its
dominator and itself. With it a phi reads as nested selects, and a phi of constants varies if a varying branch chose.

        D: p?            join J has predecessors 0 (from D), 1 (from A) and 2 (from B):
       /    \
      |     A: q?        gate 0 = q ? edge 1 : edge 2
      |    /   \         gate 1 = p ? edge 0 : gate 0
      |   |     B
       \  |    /
          J

Where the way leads through an irreducible cycle there is no diagram, and the phi is unknown.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Block, Graph, Loop
from ptxlint.analysis.ir.ssa import Ssa
from ptxlint.analysis.ir.values import Value


class Gate(NamedTuple):
    """The two outcomes index a list: first the join's predecessors (or a phi's arguments), then the earlier gates."""

    condition: Value
    if_true: int
    if_false: int
    block: Block
    """Where the branch is."""


class Gates:
    def __init__(self, graph: Graph, ssa: Ssa, budget: Budget) -> None:
        self._graph = graph
        self._ssa = ssa
        self._budget = budget
        self._diagrams: dict[Block, list[Gate] | None] = {}
        self._leaving: dict[Loop, list[Value]] = {}

    def of(self, join: Block) -> list[Gate] | None:
        """For a join that is no loop header. The last gate gives the answer."""
        if join not in self._diagrams:
            self._diagrams[join] = self._diagram(join)
        return self._diagrams[join]

    def choosers(self, phi: Value) -> list[Value]:
        """The conditions that choose between different arguments of a join's phi. The others lead to one value."""
        outcomes: list[object] = list(map(_identity, phi.args))
        found = []
        for gate in self.of(phi.block) or ():
            sides = zip((gate.if_true, gate.if_false), gate.block.successors, strict=True)
            yes, no = (_along_edge(outcomes[side], gate.block, target) for side, target in sides)
            outcomes.append(yes if yes == no else gate)
            found += [] if yes == no else [gate.condition]
        return found

    def controllers(self, block: Block) -> list[Block]:
        """The branches that directly decide whether `block` runs, or runs again."""
        return self._control_dependence.get(block, [])

    def all_controllers(self, blocks: list[Block], within: Loop | None = None) -> list[Block]:
        """The controllers of `blocks`, and theirs in turn, in order."""
        found: set[Block] = set()
        pending = list(blocks)
        while pending:
            for controller in self.controllers(pending.pop()):
                self._budget.spend(1)
                if controller not in found and (within is None or controller in within):
                    found.add(controller)
                    pending.append(controller)
        return sorted(found, key=lambda block: block.index)

    def conditions_before(self, operation: Value) -> list[Value]:
        """The predicates that decide whether an instruction runs: its guard, and those of all its controllers."""
        conditions = (branch.condition for branch in self.all_controllers([operation.block]))
        return list(filter(None, (operation.guard, *conditions)))

    def leaving(self, loop: Loop) -> list[Value]:
        """Threads that agree on these conditions leave `loop` in the same iteration, and by the same edge."""
        if loop not in self._leaving:
            deciders = dict.fromkeys(loop.exits + self.all_controllers(loop.exits, loop))
            self._leaving[loop] = [
                block.condition
                for block in deciders
                if block.condition is not None and not any(map(self.is_dead_end, block.successors))
            ]
        return self._leaving[loop]

    def is_dead_end(self, block: Block) -> bool:
        """True if every path from `block` traps."""
        return block.post_dominator is None and block is not self._graph.exit

    @cached_property
    def _control_dependence(self) -> dict[Block, list[Block]]:
        controllers: dict[Block, list[Block]] = defaultdict(list)
        for block in self._graph.blocks:
            if block.condition is None:
                continue
            for successor in block.successors:
                runner: Block | None = successor
                while runner is not None and runner is not block.post_dominator:
                    controllers[runner].append(block)
                    runner = runner.post_dominator
                    self._budget.spend(1)
        return controllers

    def _diagram(self, join: Block) -> list[Gate] | None:
        region = self._region(join)
        if region is None:
            return None
        gates: list[Gate] = []
        edges = {source: index for index, source in enumerate(join.predecessors)}
        outcomes: dict[Block, int] = {}
        for block in sorted(region, key=lambda block: -block.index):
            if (shortcut := region[block]) is not None:
                outcomes[block] = outcomes[shortcut]
                continue
            ways = [edges[block] if target is join else outcomes.get(target) for target in block.successors]
            known = [way for way in ways if way is not None]
            if len(known) == 2 and known[0] != known[1] and block.condition is not None:
                gates.append(Gate(self._ssa.seen_from(join, block.condition), known[0], known[1], block))
                known = [len(edges) + len(gates) - 1]
            outcomes[block] = known[0]
        return gates or None

    def _region(self, join: Block) -> dict[Block, Block | None] | None:
        """The blocks from the dominator to `join`. A part with one way in and one way out maps its start to its end."""
        if join.is_irreducible:
            return None
        region: dict[Block, Block | None] = dict.fromkeys(join.predecessors)
        pending = list(region)
        while pending:
            block = pending.pop()
            start = block.dominator
            self._budget.spend(2)
            if block is join.dominator or start is None:
                continue
            if block.is_irreducible:
                return None
            if start.post_dominator is block and start.loop is block.loop and start not in region:
                region[start] = block
                pending.append(start)
                continue
            for source in block.predecessors:
                if source.index >= block.index:
                    continue
                if source not in region:
                    pending.append(source)
                elif (end := region[source]) is not None:
                    # In a cycle, or before a trap, a path can leave such a part for `join`: walk it after all.
                    pending.append(end)
                region[source] = None
        return region


def _identity(value: Value) -> object:
    return value.number if value.op == "const" else value


def _along_edge(outcome: object, source: Block, target: Block) -> object:
    """A phi where the edge ends is its argument for that edge. Jump threading hides one value behind such a phi."""
    if len(target.predecessors) == len(target.successors) == 1:
        source, target = target, target.successors[0]
    if isinstance(outcome, Value) and outcome.op == "phi" and outcome.block is target and not target.is_header:
        return _identity(outcome.args[target.predecessors.index(source)])
    return outcome
