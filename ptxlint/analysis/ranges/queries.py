"""What numbers a value can be: the interface of the range analyses."""

from collections.abc import Mapping

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Block, Graph
from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ranges.counters import Counters
from ptxlint.analysis.ranges.floats import FloatRanges
from ptxlint.analysis.ranges.guards import Guards
from ptxlint.analysis.ranges.integers import IntegerRanges
from ptxlint.analysis.ranges.intervals import Interval
from ptxlint.analysis.ranges.spans import Span
from ptxlint.ptx.model import Function


class Ranges:
    def __init__(self, kernel: Function, parameters: Mapping[str, Parameter], graph: Graph, budget: Budget) -> None:
        self.guards = Guards(graph, budget)
        self.counters = Counters(budget)
        self._integers = IntegerRanges(kernel, parameters, self.guards, self.counters, budget)
        self._floats = FloatRanges(self._integers, self.guards, budget)

    def integer(self, value: Value, at: Block | None = None, bits: int = 0) -> Span:
        """`value` as a signed integer, under the guards of its own operands and those that dominate `at`.

        It is read at `bits` if that is given, else at its own width, which the answer's `bits` says. That is its
        instruction's result type (16 for a byte, 64 if nothing tells), and for a phi its widest argument's. A constant
        has no width and is its own number, as is a phi of constants. A predicate is 0 or 1.
        """
        return self._integers.at(value, at, bits)

    def real(self, value: Value, at: Block | None = None, bits: int = 32) -> Interval:
        """`value` as a float of that width, under the same guards."""
        return self._floats.at(value, at, bits)
