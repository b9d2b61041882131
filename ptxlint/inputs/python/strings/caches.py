"""Follows a module or a kernel through the dictionary or the global that a helper keeps it in.

    if name not in _modules:
        _modules[name] = cp.RawModule(...)
    return _modules[name]

An entry is taken to hold what the same call of the function would store under that key, as a cache's does.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..evaluate.calls import scopes_around
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, lineage
from ..evaluate.steps import globals_set_by

_DEEPEST_NESTING = 4


def through_caches(origin: Origin, tracer: Tracer, depth: int = _DEEPEST_NESTING) -> list[Origin]:
    """As `Tracer.origins`, with entries of dictionaries seen through, and without the None of an empty cache."""
    found: list[Origin] = []
    for source in (*tracer.origins(origin), *_set_as_global(origin, tracer)):
        values = _entry(source, tracer) if depth else []
        found += [inner for value in values for inner in through_caches(value, tracer, depth - 1)] or [source]
    return [source for source in dict.fromkeys(found) if not _is_none(source.node)]


def looked_up(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The dictionary and the key of `table[key]` or `table.get(key)`."""
    match node:
        case ast.Subscript(table, key) | ast.Call(ast.Attribute(table, "get"), [key, *_]):
            return table, key
    return None


def _set_as_global(origin: Origin, tracer: Tracer) -> Iterator[Origin]:
    """Yields what other functions assign to a name of the module, as an `init()` does with `global kernel`."""
    node, scope = origin
    if not isinstance(node, ast.Name) or any(outer.parent and outer.binds(node.id) for outer in lineage(scope)):
        return
    for function in scope.source.tree.body:
        if isinstance(function, ast.FunctionDef) and node.id in globals_set_by(function):
            for setter in scopes_around(scope.module, function.body[0]):
                yield from tracer.bindings(setter, node.id)


def _entry(origin: Origin, tracer: Tracer) -> list[Origin]:
    node, scope = origin
    match node:
        case ast.Call(ast.Attribute(_, "setdefault"), [_, value]):
            return [Origin(value, scope)]
    if not (lookup := looked_up(node)):
        return []
    stored = [Origin(value, scope) for step in scope.steps for value in _stored_by(step.node, *lookup)]
    return stored or list(_listed(Origin(lookup[0], scope), Origin(lookup[1], scope), tracer))


def _stored_by(statement: ast.stmt, table: ast.expr, key: ast.expr) -> Iterator[ast.expr]:
    if isinstance(statement, ast.Assign):
        entries = filter(None, map(looked_up, statement.targets))
        if any(list(map(ast.unparse, entry)) == [ast.unparse(table), ast.unparse(key)] for entry in entries):
            yield statement.value


def _listed(table: Origin, key: Origin, tracer: Tracer) -> Iterator[Origin]:
    """The values that a dictionary's display has under the key, or all of them if the key is not known."""
    wanted = tracer.constants(key)
    for display, scope in tracer.origins(table):
        for own, value in zip(display.keys, display.values, strict=True) if isinstance(display, ast.Dict) else ():
            if own and (not wanted or any(name in wanted for name in tracer.constants(Origin(own, scope)))):
                yield Origin(value, scope)


def _is_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
