"""How much dynamic shared memory a CuPy or PyCUDA program opts in to."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..evaluate.calls import has_more_calls, scopes_around
from ..evaluate.modules import Project
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import last_name
from ..signature.facts import Facts
from ..signature.values import integer

_MENTION = r"(?i)max_?dynamic_?shared|set_?attribute"
_ATTRIBUTE = "max_dynamic_shared_size_bytes"


class OptIn(NamedTuple):
    kernel: Origin
    bytes: int
    place: tuple[str, int, int]


def find_opt_ins(project: Project) -> list[OptIn] | None:
    """None if the program may opt in in another way, or to an amount that is not known."""
    if project.package:
        return None
    found = []
    for source in list(project.sources):
        if not re.search(_MENTION, source.text):
            continue
        module, unread = project.open(source.path), source.text.split("\n")
        for statement, kernel, amount in _statements(module):
            unread[statement.lineno - 1 : statement.end_lineno] = [""] * len(
                unread[statement.lineno - 1 : statement.end_lineno]
            )
            for scope in scopes_around(module, statement):
                size = integer(Facts(project, {}, may_split=False).value(amount, scope))
                if size is None or has_more_calls(module, statement):
                    return None
                place = source.path, statement.lineno, statement.col_offset + 1
                found.append(OptIn(Origin(kernel, scope), size, place))
        if any(re.search(_MENTION, line) for line in unread):
            return None
    return found


def _statements(module: Scope) -> Iterator[tuple[ast.stmt, ast.expr, ast.expr]]:
    """Each with its kernel and its amount."""
    for node in module.source.nodes:
        match node:
            case ast.Assign([ast.Attribute(kernel, name)], amount) if name == _ATTRIBUTE:
                yield node, kernel, amount
            case ast.Expr(ast.Call(ast.Attribute(kernel, "set_attribute"), [attribute, amount])):
                if last_name(attribute) == _ATTRIBUTE.upper():
                    yield node, kernel, amount
