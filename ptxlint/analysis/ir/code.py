"""One kernel's code, with its calls inlined. Each view of it is built when it is first asked for."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from functools import cached_property

from ptxlint.analysis.ir.arms import Arms
from ptxlint.analysis.ir.budget import Budgets
from ptxlint.analysis.ir.cfg import build_graph
from ptxlint.analysis.ir.control_dependence import Gates
from ptxlint.analysis.ir.graph import Block, Graph
from ptxlint.analysis.ir.inline import Inlined
from ptxlint.analysis.ir.ssa import Ssa
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.ptx.model import Variable


class Code:
    def __init__(self, inlined: Inlined) -> None:
        self.module, self.function, self.body, self.callees, self.unfollowed = inlined
        self.budgets = Budgets()
        declared = {parameter.name: parameter for parameter in self.function.parameters}
        declared |= {name: variable for name, variable in self.body.variables.items() if variable.space == "param"}
        self.variables: Mapping[str, Variable] = ChainMap(declared, self.body.variables, self.module.variables)
        self._declared_parameters = declared

    @cached_property
    def graph(self) -> Graph:
        """The control-flow graph, with the values and conditions of its blocks in place."""
        return self.ssa.graph

    @cached_property
    def ssa(self) -> Ssa:
        budget = self.budgets["control flow"]
        return Ssa(build_graph(self.body, self.module.name, budget), self.variables, self._declared_parameters, budget)

    @cached_property
    def gates(self) -> Gates:
        return Gates(self.graph, self.ssa, self.budgets["control dependence"])

    @cached_property
    def arms(self) -> Arms:
        return Arms(self.graph, self.gates, self.budgets["branches' arms"])

    def values_of(self, *ops: Op) -> list[Value]:
        """The values with one of these `op`s, in order."""
        found = [value for op in ops for value in self._by_op.get(op, ())]
        return sorted(found, key=lambda value: value.order) if len(ops) > 1 else found

    @cached_property
    def _by_op(self) -> dict[Op, list[Value]]:
        by_op = defaultdict(list)
        for value in self.ssa.values:
            by_op[value.op].append(value)
        return by_op

    @cached_property
    def users(self) -> Mapping[Value, list[Value]]:
        """The values that have each as an argument; empty for the rest. A use after a loop counts as a direct one."""
        users = defaultdict(list)
        for value in self.ssa.values:
            for argument in value.args:
                users[argument].append(value)
                while argument.op == "exit":
                    argument = argument.args[0]
                    users[argument].append(value)
        return users

    @cached_property
    def decided_blocks(self) -> Mapping[Value, list[Block]]:
        """For each predicate, the blocks whose branch or whose guarded instructions it decides."""
        blocks = defaultdict(list)
        for block in self.graph.blocks:
            for predicate in filter(None, {block.condition, *(value.guard for value in block.values)}):
                blocks[inside(predicate)].append(block)
        return blocks
