"""The extents with which C or Python declares an array, where literals and simple constants of the file give them."""

import ast
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from ptxlint.source.queries.c_file import CFile, Declaration, parse_macro
from ptxlint.source.syntax import descendants, operands, word

if TYPE_CHECKING:
    from tree_sitter import Node

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "<<": lambda number, count: number << count if 0 <= count < 32 else 0,
}
_PYTHON_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "/", ast.LShift: "<<"}
_DEEPEST = 12
"""Operators and names within one another. It also ends a constant that is defined by itself."""


def c_extents(file: CFile, array: Declaration) -> tuple[int | None, ...]:
    sizes = [node.child_by_field_name("size") for node in array.wrappers if node.type == "array_declarator"]
    number = array.name.start_point.row + 1
    return tuple(_c_number(file, size, number, _DEEPEST) for size in sizes)


def c_constant(file: CFile, number: int, name: str) -> int | None:
    """Returns what a macro, or a constant that is visible at a line, stands for."""
    return _agreed(_c_number(file, value, number, _DEEPEST) for value in _c_values(file, name, number))


def _c_number(file: CFile, node: "Node | None", number: int, depth: int) -> int | None:
    if node is None or not depth:
        return None
    if node.type == "number_literal":
        try:
            return int(word(node).rstrip("uUlL").replace("'", ""), 0)
        except ValueError:
            return None
    if node.type == "identifier":
        return _agreed(_c_number(file, value, number, depth - 1) for value in _c_values(file, word(node), number))
    if node.type not in ("parenthesized_expression", "expression_statement", "binary_expression"):
        return None
    parts = [_c_number(file, part, number, depth - 1) for part in operands(node)]
    return parts[0] if len(parts) == 1 else _combined(word(node.child_by_field_name("operator")), parts)


def _c_values(file: CFile, name: str, number: int) -> list["Node | None"]:
    """Returns what each definition of a name says, with None for a parameter or a variable that has no value."""
    if bodies := file.macro_bodies(name):
        return [next(descendants(parse_macro(body), {"expression_statement"}), None) for body in bodies]
    visible = (declaration for declaration in file.declarations(name) if declaration.is_visible_at(number))
    return [declaration.declarator.child_by_field_name("value") for declaration in visible]


def python_extents(call: ast.Call, constants: Mapping[str, Sequence[ast.expr | None]]) -> tuple[int | None, ...]:
    """`call` is of `cuda.shared.array` or its like. `constants` has all that the file assigns to each name."""
    shapes = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "shape")]
    shape = shapes[0] if shapes else None
    if isinstance(shape, ast.Name) and len(values := constants.get(shape.id, ())) == 1:
        shape = values[0]
    sizes = shape.elts if isinstance(shape, ast.Tuple) else [shape]
    return tuple(_python_number(size, constants, _DEEPEST) for size in sizes)


def python_constant(constants: Mapping[str, Sequence[ast.expr | None]], name: str) -> int | None:
    return _python_number(ast.Name(name), constants, _DEEPEST)


def _python_number(node: ast.expr | None, constants: Mapping[str, Sequence[ast.expr | None]], depth: int) -> int | None:
    match node if depth else None:
        case ast.Constant(int() as number):
            return number
        case ast.Name(name):
            return _agreed(_python_number(value, constants, depth - 1) for value in constants.get(name, ()))
        case ast.BinOp(left, sign, right):
            parts = [_python_number(part, constants, depth - 1) for part in (left, right)]
            return _combined(_PYTHON_SIGNS.get(type(sign), ""), parts)
    return None


def _combined(sign: str, parts: Sequence[int | None]) -> int | None:
    if sign not in _OPERATORS or len(parts) != 2:
        return None
    left, right = parts
    return None if left is None or right is None or (sign, right) == ("/", 0) else _OPERATORS[sign](left, right)


def _agreed(numbers: Iterable[int | None]) -> int | None:
    """Returns the number that all definitions give. It stops at the first that gives none or another."""
    agreed = None
    for number in numbers:
        if number is None or agreed not in (None, number):
            return None
        agreed = number
    return agreed
