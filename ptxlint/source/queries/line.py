"""What can be asked of one line of source, in any language.

Debug information gives a reliable line but no reliable column, so a line is the unit. Its *statements* are the simple
statements, and the heads of compound ones, that stand on it wholly or in part. Comments and strings never count as
code. A C macro counts with its body if the same file defines it, except in an answer that advice quotes.
"""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from ptxlint.source.conditions import Condition
from ptxlint.source.expressions import Division, KeptElement, Number
from ptxlint.source.powers import WrittenPower
from ptxlint.source.queries.routine import Routine

Space = Literal["shared", "local"]


class Array(NamedTuple):
    """An array's declaration. The line and the column are those of its name."""

    name: str
    line: int
    column: int
    extents: tuple[int | None, ...]
    """An extent is None unless literals, and constants with one definition in the file, give it."""
    has_values: bool = False
    """True if its initialiser is a string, or a list with more in it than one number."""


class ThreadIndex(NamedTuple):
    """The variables that take a thread's indices. The first takes x."""

    names: tuple[str, ...]
    grid_call: str = ""
    """`cuda.grid(2)`, if the names unpack it."""


class WrittenProduct(NamedTuple):
    column: int
    """Where it starts, or 0 if that is on an earlier line."""
    names: frozenset[str]
    """The variables in its factors, but not those in their subscripts."""


class Head(NamedTuple):
    """The test of an `if` or a loop."""

    first_line: int
    column: int
    last_line: int


class Pointer(NamedTuple):
    """A pointer, a reference or an array that C++ code uses."""

    pointee: str
    """The type as it is written. It is empty for a member, which may be declared in any file, and may be no pointer."""
    origins: frozenset[str]
    """Its name, and those of the variables that it is computed from."""
    member: str = ""
    is_cast: bool = False


class Line(ABC):
    """The file is parsed when the first question is asked. Code that does not parse answers no."""

    @property
    @abstractmethod
    def first_line(self) -> int:
        """The line on which its statements start."""

    # Of the line itself.

    @abstractmethod
    def calls(self) -> set[str]:
        """Returns the names of the functions that it calls, without their modules and namespaces."""

    @abstractmethod
    def names(self) -> set[str]:
        """Returns the variables that it mentions."""

    @abstractmethod
    def subscripted_names(self) -> set[str]:
        """Returns the variables that it indexes, or declares with an extent."""

    @abstractmethod
    def has_condition(self) -> bool:
        """True if it has a conditional, a loop's head or a short-circuit operator."""

    @abstractmethod
    def leaves_an_arm(self) -> bool:
        """True if it jumps away or opens another arm, so that the code after it may not follow the code before it."""

    @abstractmethod
    def multiplies(self) -> bool:
        """True if it has a product."""

    @abstractmethod
    def products(self) -> list[WrittenProduct]:
        """Returns its products of two or more variables, outermost first, without `blockIdx.x * blockDim.x`."""

    # Of its statements.

    @abstractmethod
    def has_short_circuit(self) -> bool:
        """True for `&&` and `||`, or `and` and `or`."""

    @abstractmethod
    def has_select(self) -> bool:
        """True for `c ? a : b`, or `cuda.selp(c, a, b)`."""

    @abstractmethod
    def condition(self) -> Condition | None:
        """Returns None for several choices, and for a name or a call, whose sense does not show."""

    @abstractmethod
    def compared_sides(self) -> set[str]:
        """Returns both sides of each `<`, `<=`, `>` and `>=`, without spaces."""

    @abstractmethod
    def numbers(self) -> list[Number]:
        """Returns C's decimal floating-point literals, or Python's literals that are operands of arithmetic."""

    @abstractmethod
    def divisions(self) -> list[Division]:
        """Returns each `%`, and C's `/` or Python's `//`, whose divisor is no literal."""

    @abstractmethod
    def powers(self) -> list[WrittenPower]:
        """Returns each call of `pow` and each `**`, but for Python's with a literal integer, which is a product."""

    @abstractmethod
    def kept_element(self) -> KeptElement | None:
        """Returns the parts of an assignment that selects between a new value and its own target."""

    @abstractmethod
    def casts_to_double(self) -> bool:
        """True for an explicit conversion to `double` or `float64`."""

    @abstractmethod
    def assigns_a_product(self) -> bool:
        """True if a product or a left shift is part of an assigned value. One in a condition does not count."""

    @abstractmethod
    def thread_index(self) -> ThreadIndex | None:
        """Returns the variable that is assigned a value computed from the x thread index."""

    def assigned_array(self) -> str | None:
        """Returns the array as C code writes it, such as `p.sums`, if the line's one assignment is to an element."""
        return None

    def updated_variable(self) -> str | None:
        """Returns the Python variable whose new value is computed from its old one."""
        return None

    def widens_a_product(self) -> bool:
        """True if C code gives a product a 64-bit type: by a cast, a declaration, an assignment or a `return`."""
        return False

    # Of its function.

    @abstractmethod
    def deciding_tests(self) -> list[Head]:
        """Returns the tests that decide whether it runs: those around it, innermost first, then those with a jump."""

    @abstractmethod
    def routine(self) -> Routine | None:
        """Returns the whole function, or None if there is none. Raises `UnreadableError` if it cannot be read."""

    def reads_field_of_parameter(self) -> bool:
        """True if C code has `p.x` or `p->x`, where `p` is a parameter or a reference."""
        return False

    # Of the declarations before it.

    @abstractmethod
    def arrays(self, space: Space) -> list[Array]:
        """Returns the arrays declared up to here, nearest first: the local ones in scope, or all shared ones."""

    def pointers(self) -> list[Pointer]:
        """Returns those that the statements of a C line use."""
        return []

    def annotation(self, parameter: str) -> str:
        """Returns the annotation of a parameter of this line's Python function, as it is written."""
        return ""

    def starts_as_float32(self, name: str) -> bool:
        """True if this line's Python function first assigns the variable a `float32(...)`."""
        return False

    def pointee(self, parameter: str) -> str | None:
        """Returns the type that a parameter of this line's C function points to, as it is written."""
        return None
