"""One kernel and all that can be asked about it. Each analysis is made when a rule first asks for it."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from ptxlint.analysis.accesses import Access, Pointers, find_accesses
from ptxlint.analysis.addresses import Addresses
from ptxlint.analysis.aliasing import Aliasing
from ptxlint.analysis.approximations import Approximations
from ptxlint.analysis.arms import Arms
from ptxlint.analysis.budget import Budget
from ptxlint.analysis.calls import LIBDEVICE, flatten
from ptxlint.analysis.cfg import build_graph
from ptxlint.analysis.elements import Elements
from ptxlint.analysis.gates import Gates
from ptxlint.analysis.graph import Graph
from ptxlint.analysis.library import Library
from ptxlint.analysis.parameters import Parameter, describe_parameters
from ptxlint.analysis.ranges import Ranges
from ptxlint.analysis.ssa import Ssa
from ptxlint.analysis.values import Value
from ptxlint.analysis.warps import Warps
from ptxlint.core.block import BlockShape
from ptxlint.core.language import Language
from ptxlint.ptx.model import Function, Module, Variable
from ptxlint.toolchain.machine import MachineFunction


class Kernel:
    def __init__(self, module: Module, function: Function) -> None:
        self.module = module
        self.function = function
        self.budget = Budget()
        self.body, self.callees = flatten(module, function)
        self.language = Language.PTX
        self.find_parameter_names: Callable[[], Sequence[str]] = tuple
        self.fast_math_flag: str | None = None
        """The option that asked for approximate math, where the input says."""
        self.ask_ptxas: Callable[[], MachineFunction | None] = lambda: None
        self._launches: dict[BlockShape, Warps] = {}
        self._warps: Warps | None = None
        declared = {parameter.name: parameter for parameter in function.parameters}
        declared |= {name: variable for name, variable in self.body.variables.items() if variable.space == "param"}
        self.variables: Mapping[str, Variable] = ChainMap(declared, self.body.variables, module.variables)
        self._declared_parameters = declared

    @cached_property
    def graph(self) -> Graph:
        """With the values and conditions of its blocks in place."""
        return self.ssa.graph

    @cached_property
    def ssa(self) -> Ssa:
        graph = build_graph(self.body, self.module.name, self.budget)
        return Ssa(graph, self.variables, self._declared_parameters, self.budget)

    @cached_property
    def gates(self) -> Gates:
        return Gates(self.graph, self.ssa, self.budget)

    @cached_property
    def arms(self) -> Arms:
        return Arms(self)

    @cached_property
    def machine(self) -> MachineFunction | None:
        """What ptxas made of it; None if ptxas cannot be asked."""
        return self.ask_ptxas()

    @cached_property
    def unfollowed_calls(self) -> str:
        """The functions of this module that it calls but that were not inlined: recursive ones, or past the limits."""
        names = {call.name for call in self.values_of("call") if call.name in self.module.functions}
        return ", ".join(sorted(name for name in names - self.callees if not name.startswith(LIBDEVICE)))

    def launch_with(self, shape: BlockShape, *, is_known: bool) -> None:
        """Sets the block shape that `warps` speaks of."""
        if shape not in self._launches:
            self._launches[shape] = Warps(self, shape, is_known)
        self._warps = self._launches[shape]

    @property
    def warps(self) -> Warps:
        assert self._warps is not None, "launch_with() comes first"
        return self._warps

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """By the `name` of a `param` value."""
        return describe_parameters(self.function, self.find_parameter_names())

    def values_of(self, *ops: str) -> list[Value]:
        """The values with one of these `op`s, in order."""
        found = [value for op in ops for value in self._by_op.get(op, ())]
        return sorted(found, key=lambda value: value.order) if len(ops) > 1 else found

    @cached_property
    def _by_op(self) -> dict[str, list[Value]]:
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
    def ranges(self) -> Ranges:
        return Ranges(self.function, self.parameters, self.graph, self.budget)

    @cached_property
    def library(self) -> Library:
        return Library(self)

    @cached_property
    def approximations(self) -> Approximations:
        return Approximations(self)

    @cached_property
    def pointers(self) -> Pointers:
        return Pointers(self.variables, self.budget)

    @cached_property
    def accesses(self) -> list[Access]:
        """In order."""
        return find_accesses(self.values_of("ld", "ldu", "st", "atom", "red"), self.pointers)

    @cached_property
    def addresses(self) -> Addresses:
        return Addresses(self.parameters, self.ranges, self.budget)

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(self.graph, self.accesses, self.addresses, self.pointers, self.parameters, self.budget)

    @cached_property
    def elements(self) -> Elements:
        return Elements(self)
