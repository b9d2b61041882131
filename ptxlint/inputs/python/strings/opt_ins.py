"""How much dynamic shared memory a CuPy or PyCUDA program opts in to."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..evaluate.calls import has_more_calls, scopes_around
from ..evaluate.modules import Project
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import Location, end, last_name
from ..signature.facts import Facts
from ..signature.values import integer

_MENTION = r"(?i)max_?dynamic_?shared|set_?attribute"
_ATTRIBUTE = "max_dynamic_shared_size_bytes"


class OptIn(NamedTuple):
    kernel: Origin
    amount: Origin
    bytes: int | None
    place: Location


def find_opt_ins(project: Project) -> list[OptIn] | None:
    """None if the program may opt in in another way."""
    if project.package:
        return None
    found: list[OptIn] = []
    for source in [source for source in project.sources if re.search(_MENTION, source.text)]:
        module = project.open(source.path)
        unread = dict(enumerate(source.text.split("\n"), 1))
        for statement, kernel, amount in _statements(module):
            if has_more_calls(module, statement):
                return None
            for line in range(statement.lineno, end(statement)[0] + 1):
                unread.pop(line, None)
            for scope in scopes_around(module, statement):
                size = integer(Facts(project, {}, may_split=False).value(amount, scope))
                found.append(OptIn(Origin(kernel, scope), Origin(amount, scope), size, source.location(statement)))
        if any(re.search(_MENTION, line) for line in unread.values() if not line.lstrip().startswith("#")):
            return None
    return found


def _statements(module: Scope) -> Iterator[tuple[ast.stmt, ast.expr, ast.expr]]:
    """Yields each statement that opts in, with its kernel and its amount."""
    for node in module.source.nodes:
        match node:
            case ast.Assign([ast.Attribute(kernel, name)], amount) if name == _ATTRIBUTE:
                yield node, kernel, amount
            case ast.Expr(ast.Call(ast.Attribute(kernel, "set_attribute"), [attribute, amount])):
                if last_name(attribute) == _ATTRIBUTE.upper():
                    yield node, kernel, amount
