"""On-demand evaluation of an abstract value for each SSA value, with a fixed point over cycles.

A question evaluates only the slice that it depends on and that no earlier question has. There is no recursion.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import attrgetter
from typing import Generic, TypeVar

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.values import Value
from ptxlint.core.errors import LimitError

Fact = TypeVar("Fact")
_ORDER = attrgetter("order")


class Solver(ABC, Generic[Fact]):
    def __init__(self, budget: Budget) -> None:
        self.facts: dict[Value, Fact] = {}
        self._budget = budget

    def of(self, value: Value) -> Fact:
        if value not in self.facts:
            self._solve(value)
        return self.facts[value]

    def inputs(self, value: Value) -> Sequence[Value]:
        """The values whose facts `transfer` reads."""
        return value.args

    @abstractmethod
    def transfer(self, value: Value) -> Fact:
        """The fact of `value`, from `self.facts` of its inputs; it must not call `of`.

        Only the phi of a cycle can meet an input that has no fact yet. Such a phi is asked again until nothing changes,
        so it must widen from its own earlier fact, which is in `self.facts` too.
        """

    def _solve(self, goal: Value) -> None:
        facts, transfer = self.facts, self.transfer
        needed = {goal: self.inputs(goal)}
        pending = [goal]
        while pending:
            for source in needed[pending.pop()]:
                if source not in facts and source not in needed:
                    needed[source] = self.inputs(source)
                    pending.append(source)
        ordered = sorted(needed, key=_ORDER)
        self._budget.spend(len(ordered))
        start = 0
        while start < len(ordered):
            value = ordered[start]
            if value.op == "phi" and any(source not in facts for source in needed[value]):
                start = self._solve_cycle(ordered, start, needed)
            else:
                facts[value] = transfer(value)
                start += 1

    def _solve_cycle(self, ordered: list[Value], start: int, needed: dict[Value, Sequence[Value]]) -> int:
        """Iterates the run of values from `start` that no later value feeds, and returns where that run ends."""
        end, reach = start, ordered[start].order
        while end < len(ordered) and ordered[end].order <= reach:
            if ordered[end].op == "phi":
                reach = max(reach, *map(_ORDER, needed[ordered[end]]), reach)
            end += 1
        run = ordered[start:end]
        try:
            self._iterate(run, needed)
        except LimitError:
            # What stands short of the fixed point is not true.
            for value in run:
                self.facts.pop(value, None)
            raise
        return end

    def _iterate(self, run: list[Value], needed: dict[Value, Sequence[Value]]) -> None:
        facts, transfer = self.facts, self.transfer
        for value in run:
            facts[value] = transfer(value)
        earlier = set(run)
        while earlier:
            changed: set[Value] = set()
            self._budget.spend(len(run))
            for value in run:
                if not (earlier if value.op == "phi" else changed).isdisjoint(needed[value]) or (
                    value.op == "phi" and not changed.isdisjoint(needed[value])
                ):
                    fact = transfer(value)
                    if fact != facts[value]:
                        facts[value] = fact
                        changed.add(value)
            earlier = changed
