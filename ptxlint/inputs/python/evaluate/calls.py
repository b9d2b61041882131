"""The calls of a function in its own file, each as a scope with the parameters bound."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from .scopes import Origin, Scope, lineage
from .source import Definition, last_name

MAX_CALLS = 16
_MAX_DEPTH = 3
_Callers = Callable[[Scope, ast.Call, int], Iterable[Scope]]


def scopes_around(module: Scope, node: ast.AST, depth: int = 0) -> list[Scope]:
    """The scopes that `node` runs in: one for each chain of calls that reaches it."""
    owner = next(module.source.enclosing(node), None)
    return list(islice(scopes_of(module, owner, depth), MAX_CALLS)) if owner else [module]


def passes_around(module: Scope, node: ast.expr, depth: int = 0) -> Iterator[Scope]:
    """As `scopes_around`, with a scope for each pass of the loops around `node` and around the calls that reach it."""
    owner = next(module.source.enclosing(node), None)
    for scope in scopes_of(module, owner, depth, passes_around) if owner else [module]:
        yield from scope.passes(node)


def scopes_of(module: Scope, definition: Definition, depth: int, callers: _Callers = scopes_around) -> Iterator[Scope]:
    parents = scopes_around(module, definition, depth)
    calls = calls_of(definition, module, module) if depth < _MAX_DEPTH else []
    for call in calls:
        for caller in callers(module, call, depth + 1):
            for parent in [outer for outer in lineage(caller) if outer.original in parents] or parents:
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
