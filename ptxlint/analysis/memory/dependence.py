"""Which of a kernel's inputs a value may depend on: its backward slice, through data, control and on-chip memory.

The inputs are parameters, special registers, reads of global or constant memory, and results that no analysis follows,
such as a texture's or an external call's. A load from a shared or local variable depends on every store to it, whatever
their order and their addresses, and on every call of the user's code that was not inlined.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.control_dependence import Gates
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Op, Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.ptx.libraries import is_math_symbol, is_runtime_symbol
from ptxlint.ptx.opcodes import Kind

ON_CHIP = ("shared", "local", "generic")
FETCHES: tuple[Op, ...] = ("tex", "tld4", "suld", "txq", "suq")
_NOT_EXECUTED: tuple[Op, ...] = ("clmad", "getctarank", "istypep", "mapa")
"""The executor lacks them, and an invented case takes 0 for their results."""
_CARRIES = frozenset(("addc", "subc", "madc"))


class _Storage(NamedTuple):
    """A shared or local variable. With no key it stands for those that an address of unknown origin may be in."""

    key: Hashable | None


_Node = Value | Block | _Storage


class Dependence:
    def __init__(
        self,
        gates: Gates,
        accesses_of: Mapping[Value, Sequence[Access]],
        calls: Iterable[Value],
        pointers: Pointers,
        budget: Budget,
    ) -> None:
        self._gates = gates
        self._accesses_of = accesses_of
        self._user_calls = [call for call in calls if not (is_runtime_symbol(call.name) or is_math_symbol(call.name))]
        """Each may write any on-chip variable."""
        self._pointers = pointers
        self._budget = budget
        self._inputs: list[Value] = []
        self._masks: dict[_Node, int] = {}
        """Bit n stands for input n."""
        self._lists: dict[int, list[Value]] = {}

    def of(self, *nodes: Value | Block | None) -> Sequence[Value]:
        """Returns the inputs of values, and those that decide whether blocks run."""
        mask = 0
        for node in filter(None, nodes):
            if node not in self._masks:
                self._solve(node)
            mask |= self._masks[node]
        if mask not in self._lists:
            self._lists[mask] = [self._inputs[bit] for bit, digit in enumerate(reversed(f"{mask:b}")) if digit == "1"]
        return self._lists[mask]

    def of_effect(self, operation: Value) -> Sequence[Value]:
        """Returns the inputs that decide whether an access or a barrier runs, and at which address."""
        accesses = self._accesses_of.get(operation, ())
        operands = [value for access in accesses for value in (access.base, access.extent)] or operation.args
        return self.of(operation.block, operation.guard, *operands)

    def loops_behind(self, *nodes: Value | Block | None) -> set[Loop]:
        """Returns the loops whose results these values or blocks depend on."""
        found: Iterator[_Node] = walk(filter(None, nodes), self._sources)
        return {node.loop for node in found if isinstance(node, Value) and node.loop}

    def stores_for(self, load: Access) -> Sequence[Access]:
        """Returns the stores and atomics whose data an on-chip load may read."""
        return self._stores_in(self._storage(load))

    def loads_for(self, store: Access) -> Sequence[Access]:
        """Returns the loads from the on-chip variable that a store writes."""
        return [access for access in self._on_chip[self._storage(store)] if access.kind is Kind.LOAD]

    def _stores_in(self, storage: _Storage) -> list[Access]:
        storages = list(self._on_chip) if storage.key is None else [storage, _Storage(None)]
        return [access for place in storages for access in self._on_chip[place] if access.kind is not Kind.LOAD]

    @cached_property
    def _on_chip(self) -> dict[_Storage, list[Access]]:
        found: dict[_Storage, list[Access]] = defaultdict(list)
        for accesses in self._accesses_of.values():
            for access in accesses:
                if access.space in ON_CHIP:
                    found[self._storage(access)].append(access)
        return found

    def _storage(self, access: Access) -> _Storage:
        symbols = {self._pointers.identity(root) for root in self._pointers.of(access.base) if root.op == "symbol"}
        return _Storage(symbols.pop() if len(symbols) == 1 else None)

    def _solve(self, goal: _Node) -> None:
        masks, nodes = self._masks, [goal]
        dependents: dict[_Node, list[_Node]] = {goal: []}
        found: dict[_Node, int] = {}
        for node in nodes:
            found[node] = self._own_bit(node)
            for source in self._sources(node):
                if source in masks:
                    found[node] |= masks[source]
                elif source in dependents:
                    dependents[source].append(node)
                else:
                    dependents[source] = [node]
                    nodes.append(source)
        self._budget.spend(len(nodes))
        while nodes:
            changed: dict[_Node, None] = {}
            for node in sorted(nodes, key=_order):
                for dependent in dependents[node]:
                    if found[node] & ~found[dependent]:
                        found[dependent] |= found[node]
                        changed[dependent] = None
                changed.pop(node, None)
            nodes = list(changed)
        masks |= found

    def _own_bit(self, node: _Node) -> int:
        if not isinstance(node, Value) or not self._is_input(node):
            return 0
        self._inputs.append(node)
        return 1 << len(self._inputs) - 1

    def _is_input(self, value: Value) -> bool:
        if accesses := self._accesses_of.get(value):
            return accesses[0].kind is not Kind.STORE and accesses[0].space not in ("shared", "local")
        if value.op in ("param", "special", "unknown", "call", *FETCHES, *_NOT_EXECUTED):
            return True
        return value.op == value.opcode.name and value.opcode.kind is Kind.OPAQUE and not _is_arithmetic(value)

    def _sources(self, node: _Node) -> Iterable[_Node]:
        if isinstance(node, _Storage):
            writers = [*(store.value for store in self._stores_in(node)), *self._user_calls]
            return [source for writer in writers for source in (writer, writer.block)]
        if isinstance(node, Block):
            branches = self._gates.controllers(node)
            return [*branches, *filter(None, (branch.condition for branch in branches))]
        return self._sources_of_value(node)

    def _sources_of_value(self, value: Value) -> Iterator[_Node]:
        yield from value.args
        if value.guard is not None:
            yield value.guard
        if value.op == "phi" and not value.block.is_header:
            yield from self._gates.choosers(value)
        elif value.loop is not None:
            yield from self._gates.leaving(value.loop)
        elif value.opcode.kind is Kind.COLLECTIVE:
            yield value.block
        for access in self._accesses_of.get(value, ()):
            if access.kind is not Kind.STORE and access.space in ON_CHIP:
                yield self._storage(access)


def is_data(source: Value) -> bool:
    """For an input: false for a parameter or a special register."""
    return source.op not in ("param", "special")


def _is_arithmetic(value: Value) -> bool:
    return value.op in _CARRIES or value.op == "wmma"


def _order(node: _Node) -> tuple[int, int]:
    """Sources come before what depends on them, but for cycles."""
    if isinstance(node, _Storage):
        return -1, 0
    return (node.index, -2) if isinstance(node, Block) else (node.block.index, node.order)
