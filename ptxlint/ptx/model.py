"""PTX as data. Every line is a line of the text that was read, counted from 1."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ptxlint.ptx.opcodes import Opcode


class Real(NamedTuple):
    """A floating-point literal. `bits` is 32 or 64 for the hexadecimal forms, whose exact `pattern` is kept."""

    value: float
    bits: int = 0
    pattern: int = 0


class Address(NamedTuple):
    """`[base+offset]`. Textures and tensor copies put coordinates after it."""

    base: str | None
    offset: int = 0
    coordinates: tuple["Operand", ...] = ()


class Group(NamedTuple):
    """`{a, b}`, or a call's `(a, b)`."""

    items: tuple["Operand", ...]


class Pair(NamedTuple):
    """The two destinations of `value|predicate`."""

    first: "Operand"
    second: "Operand"


class Negated(NamedTuple):
    """`!p`, or a video instruction's `-a`."""

    name: str


class Displaced(NamedTuple):
    """`array+8`: a variable's address and a constant."""

    name: str
    offset: int


Operand = str | int | Real | Address | Group | Pair | Negated | Displaced
"""A string is a register, variable, label or function. A name of an inner scope gets a suffix that makes it unique."""


class Location:
    """A `.loc`, and the call that it was inlined into. Line 0 means "no line"."""

    __slots__ = ("column", "file", "inlined_at", "line")

    def __init__(self, file: int, line: int, column: int, inlined_at: "Location | None" = None) -> None:
        self.file = file
        self.line = line
        self.column = column
        self.inlined_at = inlined_at

    @property
    def lines(self) -> tuple[tuple[int, int], ...]:
        """The file and line of each frame of the chain."""
        return tuple((frame.file, frame.line) for frame in self.chain())

    @property
    def position(self) -> tuple[int, int, int]:
        return self.file, self.line, self.column

    def chain(self) -> list["Location"]:
        """This one, then each call site outward."""
        chain = [self]
        while (outer := chain[-1].inlined_at) is not None:
            chain.append(outer)
        return chain


class Instruction:
    __slots__ = ("guard", "line", "location", "opcode", "operands")

    def __init__(
        self,
        opcode: Opcode,
        operands: tuple[Operand, ...],
        guard: str | Negated | None,
        line: int,
        location: Location | None,
    ) -> None:
        self.opcode = opcode
        self.operands = operands
        self.guard = guard
        self.line = line
        self.location = location

    @property
    def position(self) -> tuple[int, int, int] | None:
        """Its file, line and column in the source, or None if it has no line."""
        return self.location.position if self.location and self.location.line else None

    def __repr__(self) -> str:
        return f"<{self.opcode} on line {self.line}>"


class Variable(NamedTuple):
    name: str
    space: str
    type: str
    alignment: int
    size: int
    """In bytes; 0 for an array of unstated length."""
    line: int
    is_pointer: bool = False
    """A parameter with `.ptr`."""
    vector: int = 1
    linkage: str = ""
    """`visible`, `extern`, `weak` or `common`; empty for a module's own."""
    is_managed: bool = False
    extents: tuple[int, ...] = ()
    initializer: str = ""
    """The text after `=`."""

    @property
    def is_dynamic_shared(self) -> bool:
        """True of an `extern __shared__` array. All of a kernel's start at one address."""
        return self.space == "shared" and not self.size


@dataclass(slots=True)
class Body:
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """Name to the index of the instruction that follows it."""
    jump_tables: dict[str, tuple[str, ...]] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    """Everything that the body declares, except registers."""
    call_slots: dict[str, Variable] = field(default_factory=dict)
    """The `.param` variables of inner scopes, by their unique names."""
    vector_registers: dict[str, int] = field(default_factory=dict)
    """How many items each has."""
    not_unrolled: set[int] = field(default_factory=set)
    """Indices of the instructions that follow `.pragma "nounroll"`."""
    first_location: Location | None = None
    """Compilers put the function's own declaration here."""


class Function(NamedTuple):
    name: str
    is_kernel: bool
    parameters: tuple[Variable, ...]
    results: tuple[Variable, ...]
    directives: dict[str, tuple[int, ...]]
    """Such as `reqntid` and `maxntid`."""
    line: int
    end_line: int
    read_body: Callable[[], Body]
    """Parses the body anew, so that a large module is never all in memory. Raises InputError."""
    declares_globals: Callable[[], bool]
    """Whether the body has a `.global` or `.const` variable of its own. It parses nothing."""


@dataclass(slots=True)
class Module:
    name: str
    version: str = ""
    targets: tuple[str, ...] = ()
    files: dict[int, str] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    """Only the functions that have a body."""

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self.functions.values() if function.is_kernel]

    @property
    def is_debug(self) -> bool:
        """Built with `-G`."""
        return "debug" in self.targets
