"""A kernel's accesses to memory, as the opcode table gives them, and the address space that each really uses.

Numba, OpenCL and `-G` builds use generic `ld` and `st`, so the space comes from where the pointer came from.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Effect, Form, Kind
from ptxlint.ptx.tiles import Tile

_ORDERED = frozenset(("volatile", "relaxed", "acquire", "release", "mmio"))


class Access(NamedTuple):
    """What one instruction does at one address, which is `base + offset`."""

    value: Value
    instruction: Instruction
    kind: Kind
    space: str
    """global, shared, local, const or param; generic where the pointer may lead to several."""
    base: Value
    offset: int
    size: int
    """The bytes that one lane moves at once."""
    form: Form = Form.SCALAR
    is_async: bool = False
    extent: Value | None = None
    """A tile's stride, or what says how much of its source a copy reads. None where the instruction has neither."""
    tile: Tile | None = None

    @property
    def data(self) -> Sequence[Value]:
        """What a scalar store or an atomic is given to write."""
        if self.kind is Kind.LOAD or self.form is not Form.SCALAR:
            return ()
        return self.value.args[1 : 1 + self.value.opcode.vector + ("cas" in self.value.opcode.qualifiers)]

    @property
    def rows(self) -> int:
        """How many lanes of a warp give an address: 8 for each matrix of an `ldmatrix` or `stmatrix`, else all 32."""
        qualifiers = self.value.opcode.qualifiers
        return 32 if self.form is not Form.ROWS or "x4" in qualifiers else 16 if "x2" in qualifiers else 8

    @property
    def is_plain(self) -> bool:
        """True if neither atomic nor volatile, so that the compiler may merge, reorder or drop it."""
        return self.kind is not Kind.ATOMIC and self.value.opcode.qualifiers.isdisjoint(_ORDERED)

    @property
    def verb(self) -> str:
        if self.form is Form.COPY:
            return "copy"
        return {Kind.LOAD: "load", Kind.STORE: "store"}.get(self.kind, "atomic")


def find_accesses(values: Sequence[Value], pointers: Pointers) -> list[Access]:
    return [
        access
        for value in values
        if value.addresses
        for effect in value.opcode.effects
        if (access := _access(value, effect, pointers))
    ]


def _access(value: Value, effect: Effect, pointers: Pointers) -> Access | None:
    """None where the instruction lacks an operand that its opcode needs."""
    if value.instruction is None or effect.address >= len(value.addresses):
        return None
    position, offset = value.addresses[effect.address]
    base, size, extent = value.args[position], effect.size, None
    if effect.form is Form.COPY:
        sizes = value.args[2 : len(value.args) - ("L2::cache_hint" in value.opcode.qualifiers)]
        if not sizes or sizes[0].op != "const" or sizes[0].number not in (4, 8, 16):
            return None
        size, extent = sizes[0].number, sizes[1] if sizes[1:] and effect.kind is Kind.LOAD else None
    elif effect.form is Form.TILE:
        has_stride = len(value.instruction.operands) > 2
        extent = value.args[-1] if has_stride else None
    space = effect.space or pointers.space(base)
    return Access(
        value,
        value.instruction,
        effect.kind,
        space,
        base,
        offset,
        size,
        effect.form,
        effect.is_async,
        extent,
        effect.tile,
    )
