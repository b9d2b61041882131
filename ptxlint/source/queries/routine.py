"""A function as it is written, in one small form for C++, OpenCL and Python.

A compiler deletes a test that is always true, and moves loads across branches. This form keeps both where the author
put them. Each variable has a name of its own, even where one shadows another.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Literal, NamedTuple


class Type(Enum):
    """As much of a C type as decides whether an index can be negative. Python's variables are all `OTHER`."""

    OTHER = auto()
    UNSIGNED = auto()
    SIGNED = auto()
    LONG = auto()
    """Signed and of 64 bits, so that it holds any `unsigned int`."""
    POINTER = auto()


class Written(NamedTuple):
    """Where an expression starts, and its text. The parts of a macro have those of the macro's use."""

    line: int
    column: int
    text: str


class Expression(NamedTuple):
    """`op` is an operator as C spells it, with `-` for a negation as `0 - x`, or one of these:

    number    `number`
    name      `name`
    member    `operands[0].name`, or `operands[0]->name` if `type` is `POINTER`
    element   `operands[0]` subscripted by the others. `*p` is `p[0]`
    address   `&operands[0]`
    call      `name`, with any Python modules, of the operands. A method is `.name`, of its object first
    keyword   an argument `name=operands[0]`
    tuple     of the operands
    cast      to `type`
    select    `operands[0] ? operands[1] : operands[2]`
    =         an assignment. `x += y` is `x = x + y`
    postfix   the assignment `operands[0]`, with the value that its target had before
    unknown   anything else that is computed from the operands
    """

    op: str
    written: Written
    operands: tuple["Expression", ...] = ()
    name: str = ""
    number: int = 0
    type: Type = Type.OTHER


class Variable(NamedTuple):
    """A parameter, or a C declaration. An initialiser follows as an assignment."""

    name: str
    type: Type = Type.OTHER
    extents: tuple[Expression, ...] = ()
    is_reference: bool = False


class Branch(NamedTuple):
    test: Expression
    then: tuple["Statement", ...]
    otherwise: tuple["Statement", ...] = ()


class Repeat(NamedTuple):
    """A loop of any kind."""

    test: Expression
    body: tuple["Statement", ...]
    step: tuple["Statement", ...] = ()
    tests_first: bool = True


class Jump(NamedTuple):
    kind: Literal["return", "break", "continue"]
    value: Expression | None = None


Statement = Expression | Variable | Branch | Repeat | Jump


class Routine(NamedTuple):
    name: str
    parameters: tuple[Variable, ...]
    body: tuple[Statement, ...]
    find_callee: Callable[[str], "Routine | None"]
    """Returns the function of that name in the same file, if there is exactly one."""
    find_constant: Callable[[str], int | None]
    """Returns the number that the file gives a macro or a global."""


class UnreadableError(Exception):
    """The function has a syntax error or a label, so the order of its statements is not known."""


def assertion(test: Expression) -> Branch:
    return Branch(test, (), (Jump("return"),))
