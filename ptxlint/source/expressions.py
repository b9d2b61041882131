"""What one statement of C or Python says, for advice that quotes it."""

import ast
import math
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ptxlint.source.syntax import operands, word

if TYPE_CHECKING:
    from tree_sitter import Node

C_DOUBLE = re.compile(r"(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?")
_C_FLOAT = re.compile(rf"({C_DOUBLE.pattern})([fF]?)")
_EXTREME = re.compile(r"(?:std::)?f?(min|max)f?")
_PLAIN_C = frozenset(
    {"identifier", "number_literal", "binary_expression", "parenthesized_expression"}
    | {"subscript_expression", "subscript_argument_list", "field_expression", "field_identifier"}
)
_PLAIN_PYTHON = ast.Name | ast.Constant | ast.Subscript | ast.Tuple | ast.Load | ast.BinOp | ast.operator


class Number(NamedTuple):
    text: str
    value: float
    is_integer: bool = False
    is_float32: bool = False


class KeptElement(NamedTuple):
    """`target = condition ? value : target`, or with the two sides exchanged if `is_negated`."""

    target: str
    condition: str
    value: str
    is_negated: bool
    is_extreme: bool = False
    """True if it is written `target = min(target, value)`, or with `max`."""


class Division(NamedTuple):
    """The divisor is written so that it can stand before `- 1`."""

    divisor: str
    is_remainder: bool


def c_number(literal: str) -> Number | None:
    """Returns None for any literal but a decimal floating-point one."""
    parts = _C_FLOAT.fullmatch(literal.lstrip("-+"))
    return Number(parts[0], float(parts[1]), is_float32=bool(parts[2])) if parts else None


def python_numbers(root: ast.AST, text: Callable[[ast.expr], str]) -> Iterator[Number]:
    """Yields the literals that are operands of arithmetic: no indices and no whole exponents."""
    pending = [(root, False)]
    while pending:
        node, is_float32 = pending.pop()
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool) and abs(value) < 1e308:
                yield Number(text(node), float(value), isinstance(value, int), is_float32)
            case ast.Attribute(ast.Name("math" | "np" | "numpy"), "pi" | "e" as name):
                yield Number(ast.unparse(node), getattr(math, name), False, is_float32)
            case ast.BinOp(base, ast.Pow(), ast.Constant(int())):
                pending.append((base, is_float32))
            case ast.Call(
                ast.Name("float32") | ast.Attribute(_, "float32"),
                [ast.Constant() | ast.UnaryOp() | ast.Attribute() as number],
            ):
                pending.append((number, True))
            case ast.Subscript():
                pass
            case _:
                pending += reversed([(child, is_float32) for child in ast.iter_child_nodes(node)])


def python_kept_element(statement: ast.stmt) -> KeptElement | None:
    match statement:
        case ast.Assign([target], ast.IfExp(condition, chosen, otherwise)):
            pass
        case ast.Assign([target], ast.Call(ast.Attribute(_, "selp"), [condition, chosen, otherwise])):
            pass
        case ast.Assign([target], ast.Call(ast.Name(function), [first, second], [])):
            is_plain = all(isinstance(node, _PLAIN_PYTHON) for node in (*ast.walk(first), *ast.walk(second)))
            return _kept_extreme(function, *map(ast.unparse, (target, first, second))) if is_plain else None
        case _:
            return None
    return _kept(*map(ast.unparse, (target, condition, chosen, otherwise)))


def c_kept_element(assignment: "Node", text: Callable[["Node"], str]) -> KeptElement | None:
    if assignment.has_error or word(assignment.child_by_field_name("operator")) != "=":
        return None
    target, choice = operands(assignment)
    parts = operands(choice)
    if choice.type == "call_expression":
        arguments = operands(parts[1])
        if len(arguments) != 2 or not all(map(_is_plain_c, arguments)):
            return None
        return _kept_extreme(word(parts[0]), *(" ".join(text(node).split()) for node in (target, *arguments)))
    if choice.type != "conditional_expression" or len(parts) != 3:
        return None
    condition = operands(parts[0])[0] if parts[0].type == "parenthesized_expression" else parts[0]
    return _kept(*(" ".join(text(node).split()) for node in (target, condition, *parts[1:])))


def _kept(target: str, condition: str, chosen: str, otherwise: str) -> KeptElement | None:
    if target not in (chosen, otherwise):
        return None
    return KeptElement(target, condition, otherwise if chosen == target else chosen, chosen == target)


def _kept_extreme(function: str, target: str, first: str, second: str) -> KeptElement | None:
    extreme = _EXTREME.fullmatch(function)
    if extreme is None or target not in (first, second):
        return None
    value = second if first == target else first
    return KeptElement(target, f"{value} {'<' if extreme[1] == 'min' else '>'} {target}", value, False, is_extreme=True)


def _is_plain_c(node: "Node") -> bool:
    """True for a sum or a product of names, numbers and elements. It can be written twice, and beside a `<`."""
    if node.type == "binary_expression" and word(node.child_by_field_name("operator")) not in ("+", "-", "*"):
        return False
    return node.type in _PLAIN_C and all(map(_is_plain_c, operands(node)))
