"""What holds of a kernel in every launch. Nothing here, or in the folders that it imports, is a guess."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.inline import Inlined
from ptxlint.analysis.ir.parameters import Parameter, Role, describe_parameters
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.accesses import Access, find_accesses
from ptxlint.analysis.memory.affine import Addresses
from ptxlint.analysis.memory.aliasing import Aliasing
from ptxlint.analysis.memory.dependence import Dependence
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.analysis.ranges.counters import Counters
from ptxlint.analysis.ranges.queries import Ranges
from ptxlint.core.calls import Call, Declared
from ptxlint.core.language import Language
from ptxlint.core.launch import Slot
from ptxlint.core.offsets import NarrowOffset
from ptxlint.ptx.model import Instruction, Location
from ptxlint.source.queries.line import Line
from ptxlint.source.structs import Definitions
from ptxlint.toolchain.machine import MachineFunction


class Provenance(NamedTuple):
    """What is known of a kernel from outside its PTX. The functions are costly, and are called only on demand."""

    language: Language = Language.PTX
    fast_math_flag: str | None = None
    """The option that asked for approximate math, where the input says."""
    find_parameter_names: Callable[[], Sequence[str]] = tuple
    ask_ptxas: Callable[[], MachineFunction | None] = lambda: None
    slots: Sequence[Slot] = ()
    find_definitions: Callable[[], Sequence[Definitions]] = tuple
    find_source: Callable[[Location], Line | None] = lambda _: None
    calls: Sequence[Call] = ()
    declared_types: Sequence[Declared] = ()
    narrow_offsets: Sequence[NarrowOffset] = ()
    is_own: Callable[[Location], bool] = lambda _: True
    """False for a place in a library."""


class Facts(Code):
    def __init__(self, inlined: Inlined, provenance: Provenance) -> None:
        super().__init__(inlined)
        self.language = provenance.language
        self.fast_math_flag = provenance.fast_math_flag
        self.calls = provenance.calls
        self.declared_types = provenance.declared_types
        self.narrow_offsets = provenance.narrow_offsets
        self.is_own = provenance.is_own
        self._provenance = provenance

    def source(self, at: Instruction | Location | None) -> Line | None:
        """Returns the line of source to ask questions of, or None if it cannot be read."""
        location = at.location if isinstance(at, Instruction) else at
        return self._provenance.find_source(location) if location else None

    @cached_property
    def definitions(self) -> Sequence[Definitions]:
        """The types that the kernel's file and its headers define."""
        return self._provenance.find_definitions()

    @cached_property
    def machine(self) -> MachineFunction | None:
        """What ptxas made of the kernel; None if ptxas cannot be asked."""
        return self._provenance.ask_ptxas()

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """By the `name` of a `param` value."""
        provenance = self._provenance
        return describe_parameters(self.function, provenance.find_parameter_names(), provenance.slots)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.function, self.parameters, self.graph, self.budgets["ranges"])

    @cached_property
    def pointers(self) -> Pointers:
        return Pointers(self.variables, self.budgets["pointers"])

    @cached_property
    def accesses(self) -> list[Access]:
        """In order."""
        return find_accesses(self.ssa.values, self.pointers)

    @cached_property
    def accesses_of(self) -> Mapping[Value, Sequence[Access]]:
        """For each instruction that has any. An asynchronous copy has two: its load, then its store."""
        return {value: list(accesses) for value, accesses in groupby(self.accesses, lambda access: access.value)}

    def accesses_under(self, start: Block) -> list[Access]:
        """Returns the accesses in all the blocks that `start` dominates."""
        ordered = self._accesses_in_dominator_order
        first = bisect_left(ordered, start.entered, key=_dominator_order)
        return ordered[first : bisect_right(ordered, start.left, key=_dominator_order)]

    @cached_property
    def _accesses_in_dominator_order(self) -> list[Access]:
        return sorted(self.accesses, key=_dominator_order)

    @cached_property
    def array_addresses(self) -> set[Value]:
        """The parameters and loads that hold an array's address. The others in an address are offsets."""
        certain = {value.args[0] for value in self.values_of("cvta")}
        for value in self.ssa.parameters:
            parameter = self.parameters.get(value.name)
            if parameter and (parameter.role is Role.DATA or self.variables[value.name].is_pointer):
                certain.add(value)
        found = set(certain)
        for base in {access.base for access in self.accesses if access.space in ("global", "generic")}:
            roots = self.pointers.of(base)
            if roots.isdisjoint(certain) and not any(root.op == "symbol" for root in roots):
                found |= roots
        return found

    def array_parameter(self, access: Access) -> Parameter | None:
        """Returns the one pointer parameter that the access goes through, whatever 64-bit offsets are added to it."""
        arrays = [root for root in self.aliasing.arrays(access) if root.op != "param" or root in self.array_addresses]
        return self.parameters.get(arrays[0].name) if len(arrays) == 1 and arrays[0].op == "param" else None

    @cached_property
    def dependence(self) -> Dependence:
        calls = self.values_of("call")
        return Dependence(self.gates, self.accesses_of, calls, self.pointers, self.budgets["dependence"])

    @cached_property
    def counters(self) -> Counters:
        return self.ranges.counters

    @cached_property
    def addresses(self) -> Addresses:
        return Addresses(self.parameters, self.ranges, self.pointers, self.budgets["addresses"])

    @cached_property
    def aliasing(self) -> Aliasing:
        budget = self.budgets["aliasing"]
        return Aliasing(self.graph, self.accesses, self.addresses, self.pointers, self.parameters, budget)


def _dominator_order(access: Access) -> int:
    return access.value.block.entered
