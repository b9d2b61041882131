"""The ways of ordering shared memory that the race and initialisation analyses do not model."""

from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.opcodes import Kind

_MOST_STEPS = 32


class Protocol(NamedTuple):
    value: Value
    name: str


def uses_shared_memory(kernel: Kernel) -> bool:
    spaces = {access.space for access in kernel.accesses}
    return "shared" in spaces or ("generic" in spaces and any(it.space == "shared" for it in kernel.variables.values()))


def unmodelled_instructions(kernel: Kernel) -> list[Protocol]:
    """The first of each kind."""
    found = {value.opcode.unmodelled: value for value in reversed(kernel.ssa.values) if value.instruction}
    return [Protocol(value, omission.value) for omission, value in found.items() if omission]


def unmodelled_protocols(launched: Launched) -> list[Protocol]:
    kernel = launched.kernel
    found = list(kernel.once(unmodelled_instructions))
    threads = -(-launched.facts.threads.count // WARP_SIZE) * WARP_SIZE
    if barrier := next((it for it in kernel.values_of("bar", "barrier") if _is_named(it, threads)), None):
        found.append(Protocol(barrier, "a barrier for part of the block"))
    if waiting := next((it for it in kernel.accesses if it.space == "shared" and is_awaited(kernel, it)), None):
        found.append(Protocol(waiting.value, "a lock or a flag that threads wait on"))
    return found


def _is_named(barrier: Value, threads: int) -> bool:
    qualifiers = barrier.opcode.qualifiers
    if not qualifiers.isdisjoint(("warp", "cluster")):
        return False
    count = barrier.args[1 : len(barrier.args) - ("red" in qualifiers)]
    return "arrive" in qualifiers or any(each.op != "const" or each.number != threads for each in count)


def is_awaited(kernel: Kernel, access: Access) -> bool:
    """A loop with no barrier repeats this atomic or volatile read until another thread has changed the value.

    A compare-and-swap that retries with the value that it got is an atomic update, and waits for nobody.
    """
    value, loop = access.value, access.value.block.loop
    if loop is None or access.is_plain or access.kind is Kind.STORE:
        return False
    if "cas" in value.opcode.qualifiers and access.data[0].op != "const":
        return False
    if not kernel.addresses.is_invariant(kernel.addresses.at(access), loop):
        return False
    if any(
        it.op in ("bar", "barrier") and "warp" not in it.opcode.qualifiers
        for block in loop.blocks
        for it in block.values
    ):
        return False
    return value in walk(kernel.gates.leaving(loop), lambda it: it.args if it.block in loop else (), _MOST_STEPS)
