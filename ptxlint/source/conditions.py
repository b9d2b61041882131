"""The form of the condition that source code chooses by, in enough detail to find its sense in the PTX."""

import ast
import re
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from ptxlint.source.syntax import operands, word

if TYPE_CHECKING:
    from tree_sitter import Node


class Form(Enum):
    EQUAL = auto()
    UNEQUAL = auto()
    BELOW = auto()
    ABOVE = auto()
    ALL = auto()
    ANY = auto()

    @property
    def opposite(self) -> "Form":
        return _OPPOSITES[self]


_PAIRS = {Form.EQUAL: Form.UNEQUAL, Form.BELOW: Form.ABOVE, Form.ALL: Form.ANY}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}
_C_FORMS = {
    "==": Form.EQUAL,
    "!=": Form.UNEQUAL,
    "<": Form.BELOW,
    "<=": Form.BELOW,
    ">": Form.ABOVE,
    ">=": Form.ABOVE,
    "&&": Form.ALL,
    "||": Form.ANY,
}
_PYTHON_FORMS: dict[type[ast.AST], Form] = {
    ast.Eq: Form.EQUAL,
    ast.NotEq: Form.UNEQUAL,
    ast.Lt: Form.BELOW,
    ast.LtE: Form.BELOW,
    ast.Gt: Form.ABOVE,
    ast.GtE: Form.ABOVE,
    ast.And: Form.ALL,
    ast.Or: Form.ANY,
}
_DECIMAL = re.compile(r"(0|[1-9]\d{0,19})[uUlL]*")


class Condition(NamedTuple):
    form: Form
    number: int | None = None
    """The literal on the right of a comparison."""

    @property
    def negated(self) -> "Condition":
        return self._replace(form=self.form.opposite)


_IS_NOT_ZERO = Condition(Form.UNEQUAL, 0)


def c_condition(node: "Node | None") -> Condition | None:
    """Returns None for a name or a call, whose sense does not show."""
    if node is None:
        return None
    if node.type in ("condition_clause", "parenthesized_expression"):
        return c_condition(next(reversed(operands(node)), None))
    operator = word(node.child_by_field_name("operator"))
    if node.type == "unary_expression" and operator == "!":
        inner = c_condition(node.child_by_field_name("argument"))
        return inner and inner.negated
    if node.type != "binary_expression":
        return None
    if operator not in _C_FORMS:
        return _IS_NOT_ZERO if operator in ("%", "&") else None
    literal = _DECIMAL.fullmatch(word(node.child_by_field_name("right")))
    return Condition(_C_FORMS[operator], int(literal[1]) if literal else None)


def python_condition(node: ast.expr) -> Condition | None:
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            inner = python_condition(operand)
            return inner and inner.negated
        case ast.BoolOp(operator):
            return Condition(_PYTHON_FORMS[type(operator)])
        case ast.BinOp(_, ast.Mod() | ast.BitAnd(), _):
            return _IS_NOT_ZERO
        case ast.Compare(_, [comparison], [right]) if type(comparison) in _PYTHON_FORMS:
            number = right.value if isinstance(right, ast.Constant) and isinstance(right.value, int) else None
            return Condition(_PYTHON_FORMS[type(comparison)], number)
    return None
