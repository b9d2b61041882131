"""What one statement of C or Python says, for advice that quotes it. Each function takes the statement's text alone."""

import ast
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.source.syntax import SyntaxTree, descendants, operands

C_DOUBLE = re.compile(r"(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?")
_C_FLOAT = re.compile(rf"({C_DOUBLE.pattern})([fF]?)")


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


def c_numbers(statement: str) -> list[Number]:
    """The decimal floating-point literals."""
    tree = SyntaxTree(f"void f() {{ {statement}\n}}")
    texts = (tree.text(token).lstrip("-+") for token in tree.tokens() if token.type == "number_literal")
    return [Number(it[0], float(it[1]), is_float32=bool(it[2])) for it in map(_C_FLOAT.fullmatch, texts) if it]


def python_numbers(statement: str) -> list[Number]:
    """The literals that are operands of arithmetic: no indices and no whole exponents."""
    text, tree = _python(statement)
    return list(_python_numbers(text, tree, False)) if tree else []


def _python_numbers(text: str, node: ast.AST, is_float32: bool) -> Iterator[Number]:
    match node:
        case ast.Constant(int() | float() as value) if not isinstance(value, bool) and abs(value) < 1e308:
            yield Number(ast.get_source_segment(text, node) or "", float(value), isinstance(value, int), is_float32)
        case ast.Attribute(ast.Name("math" | "np" | "numpy"), "pi" | "e" as name):
            yield Number(ast.unparse(node), getattr(math, name), False, is_float32)
        case ast.BinOp(base, ast.Pow(), ast.Constant(int())):
            yield from _python_numbers(text, base, is_float32)
        case ast.Call(
            ast.Name("float32") | ast.Attribute(_, "float32"),
            [ast.Constant() | ast.UnaryOp() | ast.Attribute() as number],
        ):
            yield from _python_numbers(text, number, True)
        case ast.Subscript() | ast.FunctionDef():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _python_numbers(text, child, is_float32)


def is_whole_python_statement(text: str) -> bool:
    return _python(text)[1] is not None


def _python(statement: str) -> tuple[str, ast.stmt | None]:
    """The text that was parsed, and its tree. The head of a compound statement gets an empty body."""
    text = re.sub(r"^elif\b", "if", statement.strip())
    for attempt in (text, f"{text}\n pass"):
        try:
            return attempt, next(iter(ast.parse(attempt).body), None)
        except (SyntaxError, ValueError, RecursionError):
            continue
    return text, None


def python_kept_element(statement: str) -> KeptElement | None:
    match _python(statement)[1]:
        case ast.Assign([target], ast.IfExp(condition, chosen, otherwise)):
            pass
        case ast.Assign([target], ast.Call(ast.Attribute(_, "selp"), [condition, chosen, otherwise])):
            pass
        case _:
            return None
    return _kept(*map(ast.unparse, (target, condition, chosen, otherwise)))


def c_kept_element(statement: str) -> KeptElement | None:
    tree = SyntaxTree(f"void f() {{ {statement}\n}}")
    assignments = list(descendants(tree.root, {"assignment_expression"}))
    if len(assignments) != 1 or tree.text(assignments[0].child_by_field_name("operator")) != "=":
        return None
    if assignments[0].has_error:
        return None
    target, choice = operands(assignments[0])
    parts = operands(choice)
    if choice.type != "conditional_expression" or len(parts) != 3:
        return None
    condition = operands(parts[0])[0] if parts[0].type == "parenthesized_expression" else parts[0]
    return _kept(*(" ".join(tree.text(node).split()) for node in (target, condition, *parts[1:])))


def _kept(target: str, condition: str, chosen: str, otherwise: str) -> KeptElement | None:
    if target not in (chosen, otherwise):
        return None
    return KeptElement(target, condition, otherwise if chosen == target else chosen, chosen == target)
