"""The ways in which a kernel orders its accesses that invented cases cannot follow."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Kind

_MOST_STEPS = 32


class Protocol(NamedTuple):
    value: Value
    name: str


def uses_shared_memory(kernel: Kernel) -> bool:
    spaces = {access.space for access in kernel.accesses}
    if "generic" in spaces:
        spaces |= {variable.space for variable in kernel.variables.values()}
    return "shared" in spaces


def unmodelled_instructions(kernel: Kernel) -> list[Protocol]:
    """The first of each kind."""
    found = {value.opcode.unmodelled: value for value in reversed(kernel.ssa.values) if value.instruction}
    return [Protocol(value, omission.value) for omission, value in found.items() if omission]


def awaited_flags(kernel: Kernel) -> Iterator[Access]:
    """Yields the loads of global memory that a thread repeats until another has changed the value."""
    loads = (access for access in kernel.accesses if access.kind is Kind.LOAD and access.space != "shared")
    return (load for load in loads if is_awaited(kernel, load))


def is_awaited(kernel: Kernel, access: Access) -> bool:
    """A loop with no barrier repeats this atomic or volatile read until another thread has changed the value.

    A compare-and-swap that retries with the value that it got is an atomic update, and waits for nobody.
    """
    value, loop = access.value, access.value.block.loop
    if loop is None or access.is_plain or access.kind is Kind.STORE:
        return False
    if "cas" in value.opcode.qualifiers and access.data[0].op != "const":
        return False
    if kernel.addresses.moves_in(access, loop):
        return False
    barriers = (barrier for barrier in kernel.values_of("bar", "barrier") if barrier.block in loop)
    if any("warp" not in barrier.opcode.qualifiers for barrier in barriers):
        return False
    return value in walk(kernel.gates.leaving(loop), lambda own: own.args if own.block in loop else (), _MOST_STEPS)
