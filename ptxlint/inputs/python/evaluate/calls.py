"""The calls of a function in its own file, each as a scope with the parameters bound."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import islice

from .scopes import Origin, Scope, lineage
from .source import Definition, last_name

MAX_CALLS = 16
_MAX_DEPTH = 3


def scopes_around(module: Scope, node: ast.AST, depth: int = 0) -> list[Scope]:
    """The scopes that `node` runs in: one for each chain of calls that reaches it."""
    owner = next(module.source.enclosing(node), None)
    return list(islice(scopes_of(module, owner, depth), MAX_CALLS)) if owner else [module]


def scopes_of(module: Scope, definition: Definition, depth: int) -> Iterator[Scope]:
    parents = scopes_around(module, definition, depth)
    calls = calls_of(definition, module, module) if depth < _MAX_DEPTH else []
    for call in calls:
        for caller in scopes_around(module, call, depth + 1):
            chain = list(lineage(caller))
            for parent in [parent for parent in parents if parent in chain] or parents:
                yield parent.child(definition, Origin(call, caller))
    if not calls:
        yield from (parent.child(definition) for parent in parents)


def calls_of(definition: Definition, home: Scope, module: Scope) -> list[ast.Call]:
    """The calls in `module` of a function that is defined in `home`."""
    if not isinstance(definition, ast.FunctionDef):
        return []
    owner = home.source.parents[definition]
    is_method = isinstance(owner, ast.ClassDef)
    name = owner.name if isinstance(owner, ast.ClassDef) and definition.name == "__init__" else definition.name
    # `x.run()` is not a call of this file's function `run`, nor `run()` one of its method.
    form = ast.expr if module is not home or name != definition.name else ast.Attribute if is_method else ast.Name
    return [
        call
        for call in module.source.calls
        if last_name(call.func) == name
        and isinstance(call.func, form)
        and definition not in module.source.enclosing(call)
    ]


def uncalled_scope(module: Scope, node: ast.AST) -> Scope:
    """The scope that `node` runs in, with no call behind it."""
    scope = module
    for owner in reversed(list(module.source.enclosing(node))):
        scope = scope.child(owner)
    return scope
