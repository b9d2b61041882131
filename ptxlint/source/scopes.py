"""Which local variables and parameters are in scope on a line of a function."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.core.sources import C_SUFFIXES, OPENCL_SUFFIXES, PYTHON_SUFFIXES
from ptxlint.source.outline import Function, python_functions
from ptxlint.source.regions import Region
from ptxlint.source.syntax import SyntaxTree, declared_name, descendants

_PARAMETERS = ("parameter_declaration", "optional_parameter_declaration")


class Local(NamedTuple):
    name: str
    first: int
    last: int
    """The lines on which it is in scope."""


def local_variables(region: Region, function: Function) -> list[Local]:
    """None are known in languages other than C, C++ and Python."""
    lines = region.outline.code_lines[function.first - 1 : function.last]
    if region.suffix in PYTHON_SUFFIXES:
        return [Local(name, function.first, function.last) for name in _python_names(lines)]
    if region.suffix in C_SUFFIXES | OPENCL_SUFFIXES:
        return list(_c_locals(SyntaxTree("\n".join(lines)), function))
    return []


def _python_names(lines: list[str]) -> set[str]:
    # A method or a nested function is indented, and parses as the body of an `if`.
    opening = "if 1:\n" if lines[0][:1].isspace() else ""
    nodes = [node for function in python_functions(opening + "\n".join(lines))[:1] for node in ast.walk(function)]
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return assigned | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _c_locals(tree: SyntaxTree, function: Function) -> Iterator[Local]:
    for node in descendants(tree.root, ("declaration", "for_range_loop", *_PARAMETERS)):
        scope = node if node.type == "for_range_loop" else node.parent
        last = function.last if node.type in _PARAMETERS or scope is None else function.first + scope.end_point.row
        for declarator in node.children_by_field_name("declarator"):
            if name := tree.text(declared_name(declarator)):
                yield Local(name, function.first + node.start_point.row, last)
