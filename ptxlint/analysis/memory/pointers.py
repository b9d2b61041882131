"""Which variable or pointer an address is an offset from, and so which address space it lies in."""

from collections.abc import Hashable, Mapping, Sequence

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value, whole
from ptxlint.ptx.model import Variable

_MOST_ROOTS = 6
_CHOICES = ("phi", "selp")
_DYNAMIC_SHARED = object()


class Pointers(Solver[frozenset[Value]]):
    """What an address may be an offset from: variables, 64-bit parameters, loaded pointers and `cvta`s of the rest.

    A 64-bit parameter that is added in as an index is among them, since PTX does not tell it from a pointer. So
    is a phi or select that chooses between a variable and such a pointer, which marks that the pointer is no index.
    """

    def __init__(self, variables: Mapping[str, Variable], budget: Budget) -> None:
        super().__init__(budget)
        self._variables = variables

    def inputs(self, value: Value) -> Sequence[Value]:
        op = value.op
        if op in ("add", "phi", "exit", "cvta", "and", "or", "xor", "cvt"):
            return value.args
        if op == "selp":
            return value.args[:2]
        return value.args[2:] if op == "mad" else value.args[:1] if op == "sub" else ()

    def transfer(self, value: Value) -> frozenset[Value]:
        if value.op == "symbol" or (value.op in ("param", "ld", "part", "call") and value.opcode.bits in (0, 64)):
            return frozenset((value,))
        found = [roots for source in self.inputs(value) if (roots := self.facts.get(source))]
        if value.op == "cvta":
            return found[0] if found else frozenset((value,))
        if value.op == "cvt":
            return frozenset(root for roots in found for root in roots if root.op == "symbol")
        if value.op in _CHOICES and len({any(root.op == "symbol" for root in roots) for roots in found}) > 1:
            found.append(frozenset((value,)))
        if value.op == "phi" and value in self.facts:
            if len(self.facts[value]) > _MOST_ROOTS:
                found = [frozenset(root for root in roots if root.op in ("symbol", *_CHOICES)) for roots in found]
            found.append(self.facts[value])
        return found[0] if len(found) == 1 else frozenset().union(*found)

    def identity(self, root: Value) -> Hashable:
        """Equal for two roots that are one address, such as a parameter that is loaded as two types."""
        if root.op == "param":
            return root.name, root.number
        variable = self._variables.get(root.name) if root.op == "symbol" else None
        return _DYNAMIC_SHARED if variable is not None and variable.is_dynamic_shared else root

    def variable(self, address: Value) -> Variable | None:
        """The one declared variable that `address` lies in."""
        symbols = [root for root in self.of(address) if root.op == "symbol"]
        return self._variables.get(symbols[0].name) if len(symbols) == 1 and not self.is_mixed(address) else None

    def space(self, address: Value) -> str:
        """The space of a generic address. A pointer that the host passed or stored is a global one."""
        roots = self.of(address)
        spaces = {self._space_of_root(root) for root in roots if root.op in ("symbol", "cvta")}
        if not spaces:
            return "global" if roots and not any(map(self._may_be_on_chip, roots)) else "generic"
        return spaces.pop() if len(spaces) == 1 and (spaces == {"global"} or not self.is_mixed(address)) else "generic"

    def space_of(self, access: Value) -> str:
        """The space that a load, a store or an atomic names, or else that of its address."""
        access = whole(access)
        return access.opcode.space or (self.space(access.args[0]) if access.args else "param")

    def is_mixed(self, address: Value) -> bool:
        """Whether `address` lies in a variable on some paths, and behind a pointer on others."""
        return any(root.op in _CHOICES for root in self.of(address))

    def _space_of_root(self, root: Value) -> str:
        variable = self._variables.get(root.name)
        return root.opcode.space or (variable.space if variable else "param")

    @staticmethod
    def _may_be_on_chip(root: Value) -> bool:
        return root.op != "param" and root.opcode.space not in ("global", "const", "param")
