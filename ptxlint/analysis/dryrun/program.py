"""The part of a kernel that a dry run executes: all that an address, a condition or a barrier depends on."""

from collections import defaultdict
from collections.abc import Iterable

from ptxlint.analysis.dryrun.memory import Layout
from ptxlint.analysis.dryrun.operations import operation
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.ptx.opcodes import Kind

ON_CHIP = ("shared", "local", "generic")
_EVENTS = (Kind.BARRIER, Kind.COLLECTIVE, Kind.EFFECT, Kind.OPAQUE, Kind.CALL)


class Program:
    def __init__(self, kernel: Kernel, *, with_data: bool = False) -> None:
        self.kernel = kernel
        self.accesses = kernel.accesses_of
        self.needed: set[Value] = set()
        """The values whose results are computed. For a store: its data is."""
        self.floats: set[Value] = set()
        """Those that a floating-point instruction reads, which tells what an untyped load holds."""
        self.syncs = {value for value in kernel.ssa.values if _is_sync(value) and value not in self.accesses}
        self._slice(with_data)
        self.steps: dict[Block, list[Value]] = {}
        self.phis: dict[Block, list[Value]] = {}
        for block in kernel.graph.blocks:
            kept = [it for it in block.values if it in self.needed or it in self.accesses or it in self.syncs]
            self.phis[block] = [value for value in kept if value.op == "phi"]
            self.steps[block] = [value for value in kept if value.op != "phi"]
        self.functions = {
            value: operation(value.opcode, len(value.args))
            for value in self.needed
            if value.op == value.opcode.name and value.opcode.kind is Kind.PURE
        }
        """What each pure instruction computes; None if it is not modelled."""
        self.exits: dict[Loop, list[Value]] = defaultdict(list)
        for value in self.needed:
            if value.loop is not None:
                self.exits[value.loop].append(value)
        self.size = sum(map(len, self.steps.values())) + len(self.steps)
        self.layout = Layout({it.name: kernel.variables[it.name] for it in self.needed if it.op == "symbol"})
        self.pointers = self._find_pointers()

    def _slice(self, with_data: bool) -> None:
        kernel = self.kernel
        stores = [access for access in kernel.accesses if access.data]
        self._add(block.condition for block in kernel.graph.blocks)
        self._add(each for access in kernel.accesses for each in (access.base, access.extent, access.value.guard))
        self._add(each for sync in self.syncs for each in (sync.guard, *sync_operands(sync)))
        self._add(store.value for store in stores if with_data)
        loads = [access for access in kernel.accesses if access.kind is Kind.LOAD and access.space in ON_CHIP]
        while True:
            read = {load.space for load in loads if load.value in self.needed}
            spaces = ON_CHIP if "generic" in read else (*read, "generic") if read else ()
            missing = [it.value for it in stores if it.space in spaces and it.value not in self.needed]
            if not missing:
                return
            self._add(missing)

    def _add(self, values: Iterable[Value | None]) -> None:
        needed, pending = self.needed, [value for value in values if value is not None]
        while pending:
            value = pending.pop()
            if value not in needed:
                needed.add(value)
                pending += value.args
                if value.opcode.is_float and value.opcode.kind is Kind.PURE:
                    self.floats.update(value.args)

    def _find_pointers(self) -> set[Value]:
        """The parameters and loads that hold an array's address. The others in an address are offsets."""
        kernel = self.kernel
        certain = {value.args[0] for value in kernel.values_of("cvta")}
        for value in self.needed:
            if value.op == "param" and value.name in kernel.parameters:
                is_data = kernel.parameters[value.name].role is Role.DATA
                certain.update([value] if is_data or kernel.variables[value.name].is_pointer else ())
        found = set(certain)
        for base in {access.base for access in kernel.accesses if access.space in ("global", "generic")}:
            roots = kernel.pointers.of(base)
            if roots.isdisjoint(certain) and not any(root.op == "symbol" for root in roots):
                found |= roots
        return found


def sync_operands(sync: Value) -> list[Value]:
    """Those that say who takes part: a barrier's number and count, a mask, or how many groups may stay in flight."""
    kind = sync.opcode.kind
    if kind is Kind.COLLECTIVE:
        return sync.args[-1:] if "sync" in sync.opcode.qualifiers and "aligned" not in sync.opcode.qualifiers else []
    return sync.args if kind is Kind.BARRIER or all(argument.op == "const" for argument in sync.args) else []


def _is_sync(value: Value) -> bool:
    return value.opcode.kind in _EVENTS and value.op == value.opcode.name
