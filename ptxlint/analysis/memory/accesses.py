"""A kernel's loads, stores and atomics, and the address space that each really uses.

Numba, OpenCL and `-G` builds use generic `ld` and `st`, so the space comes from where the pointer came from.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_MEMORY_KINDS = (Kind.LOAD, Kind.STORE, Kind.ATOMIC)
_ORDERED = frozenset(("volatile", "relaxed", "acquire", "release", "mmio"))


class Access(NamedTuple):
    """Its address is `base + offset`."""

    value: Value
    instruction: Instruction
    kind: Kind
    space: str
    """global, shared, local, const or param; generic where the pointer may lead to several."""
    base: Value
    offset: int
    size: int
    """The bytes that one lane moves."""

    @property
    def is_plain(self) -> bool:
        """Neither atomic nor volatile, so the compiler may merge, reorder or drop it."""
        return self.kind is not Kind.ATOMIC and self.value.opcode.qualifiers.isdisjoint(_ORDERED)

    @property
    def verb(self) -> str:
        return {Kind.LOAD: "load", Kind.STORE: "store"}.get(self.kind, "atomic")


def find_accesses(values: Sequence[Value], pointers: Pointers) -> list[Access]:
    accesses = []
    for value in values:
        code = value.opcode
        if code.kind in _MEMORY_KINDS and value.op != "part" and value.instruction is not None and code.bits >= 8:
            base = value.args[0]
            space = code.space or pointers.space(base)
            size = code.vector * code.bits // 8
            accesses.append(Access(value, value.instruction, code.kind, space, base, value.number, size))
    return accesses
