"""The values of SSA form. Most are named for the instruction that computes them: `add`, `ld`, `setp`.

The others:

    const      `number` is its bit pattern, for floats too: `real()` decodes it. A negative literal stays negative.
    special    a register such as `%tid.x`, in `name`
    symbol     the address of the variable `name`
    param      a kernel parameter: `name`, and `number` bytes into it. `opcode` is that of the load.
    part       result `number` of `args[0]`, which has several: a vector load, an unpacking, the predicate of a `shfl`
    pack       `mov d, {a, b}`; `unpack` is the reverse, and its results are parts
    phi        one argument for each of the block's predecessors. At a loop's header: the first value, then the next.
    exit       `args[0]` as each thread last computed it in `loop`, for a use after that loop
    undefined  a register that nothing has written on this path
    unknown    anything, and perhaps different in each thread

Copies are propagated. A guarded write is a `selp` of the new value, the old one and the guard. A `setp` that also
combines a predicate is split into a plain `setp` and an `and`, `or` or `xor`. The arguments are the instruction's
sources in order, with vectors flattened. An address gives its register, and `addresses` has its constant offset. A
`call` has the callee in `name`.
"""

import struct
from typing import Literal

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.ptx.model import Instruction, Location
from ptxlint.ptx.opcodes import Kind, Name, Opcode, opcode

Op = Literal[
    Name, "const", "special", "symbol", "param", "part", "pack", "unpack", "phi", "undefined", "unknown", "coordinates"
]
NO_OPCODE = opcode("none")


class Value:
    __slots__ = (
        "addresses",
        "args",
        "block",
        "guard",
        "instruction",
        "loop",
        "name",
        "number",
        "op",
        "opcode",
        "order",
    )

    def __init__(
        self,
        op: Op,
        args: list["Value"],
        block: Block,
        order: int = -1,
        code: Opcode = NO_OPCODE,
        instruction: Instruction | None = None,
    ) -> None:
        self.op = op
        self.args = args
        self.block = block
        self.order = order
        """A value comes after its arguments, unless it is the phi of a cycle."""
        self.opcode = code
        self.instruction = instruction
        self.guard: Value | None = None
        """The predicate that must hold for its instruction to run."""
        self.loop: Loop | None = None
        self.name = ""
        self.number = 0
        self.addresses: tuple[tuple[int, int], ...] = ()
        """For each address operand, the index of its register among the arguments and its offset."""

    @property
    def is_loop_phi(self) -> bool:
        return self.op == "phi" and self.block.is_header

    def real(self, bits: int) -> float | None:
        """A constant, read as a float of 16, 32 or 64 bits."""
        if self.op != "const" or bits not in _FLOAT_FORMATS:
            return None
        pattern = (self.number & ((1 << bits) - 1)).to_bytes(bits // 8)
        return float(struct.unpack(_FLOAT_FORMATS[bits], pattern)[0])

    def __repr__(self) -> str:
        if self.op == "const":
            return str(self.number)
        if self.op in ("special", "symbol", "param"):
            return self.name + (f"+{self.number}" if self.number else "")
        return f"{self.op}@{self.instruction.line}" if self.instruction else f"{self.op}@{self.block}"


def inside(value: Value) -> Value:
    """`value` without its `exit`s."""
    while value.op == "exit":
        value = value.args[0]
    return value


def whole(value: Value) -> Value:
    """The instruction that `value` is one result of, or else `value` itself."""
    return value.args[0] if value.op == "part" else value


MOVES = ("phi", "selp", "shfl", "pack", "unpack", "part")
"""These pass bits on unchanged."""
_FLOAT_FORMATS = {16: ">e", 32: ">f", 64: ">d"}


def is_arithmetic(value: Value) -> bool:
    return value.opcode.kind is Kind.PURE or value.op == "phi"


def is_loaded(value: Value) -> bool:
    """True for a load from memory, or one result of it. A kernel parameter does not count."""
    return whole(inside(value)).opcode.kind is Kind.LOAD and value.op != "param"


def is_special(value: Value, *registers: str) -> bool:
    """True for one of these special registers. `%tid` stands for all its axes."""
    return value.op == "special" and value.name.startswith(registers)


def multiplier(product: Value, constant: Value) -> int:
    """Returns the number by which a constant operand of a `mul`, `mad` or `shl` multiplies the other."""
    return 1 << constant.number % 64 if product.op == "shl" else constant.number


def location_of(value: Value) -> Location | None:
    """Returns None if the compiler gave the value no line of the source."""
    location = value.instruction.location if value.instruction else None
    return location if location and location.line else None
