"""The calls of a function in its own file, each as a scope with the parameters bound."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from .source import END, Definition, last_name, parameters
from .steps import Step

if TYPE_CHECKING:
    from .scopes import Scope

MAX_CALLS = 16
_MAX_DEPTH = 3


class Origin(NamedTuple):
    """An expression or definition, and the scope that gives its names their meaning."""

    node: ast.AST
    scope: Scope


def scopes_around(module: Scope, node: ast.AST, depth: int = 0) -> list[Scope]:
    """The scopes that `node` runs in: one for each chain of calls that reaches it."""
    owner = next(module.source.enclosing(node), None)
    return list(islice(_scopes_of(module, owner, depth), MAX_CALLS)) if owner else [module]


def _scopes_of(module: Scope, definition: Definition, depth: int) -> Iterator[Scope]:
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


def lineage(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.parent


def bind(function: ast.FunctionDef, home: Scope, call: Origin | None) -> dict[str, Origin]:
    """Where each parameter comes from, as far as `call` and the defaults tell. `self` comes from its class."""
    names = [item.arg for item in parameters(function)]
    defaults = [
        *zip(reversed(names), reversed(function.args.defaults), strict=False),
        *zip((item.arg for item in function.args.kwonlyargs), function.args.kw_defaults, strict=True),
    ]
    arguments = {}
    if isinstance(home.node, ast.ClassDef) and names and "staticmethod" not in map(last_name, function.decorator_list):
        arguments[names.pop(0)] = Origin(home.node, home)
    if call and isinstance(call.node, ast.Call):
        if any(isinstance(item, ast.Starred) for item in call.node.args):
            return arguments
        arguments |= {name: Origin(item, call.scope) for name, item in zip(names, call.node.args, strict=False)}
        arguments |= {item.arg: Origin(item.value, call.scope) for item in call.node.keywords if item.arg}
    return {name: Origin(default, home) for name, default in defaults if default} | arguments


def attribute_assignments(method: Scope, attribute: str) -> Iterator[tuple[Step, Origin]]:
    """Each `self.attribute = value` of the class of `method`: its own, then those of `__init__`, then the rest."""
    assert method.parent
    others = [node for node in method.parent.node.body if isinstance(node, ast.FunctionDef) and node is not method.node]
    scopes = [method]
    for function in sorted(others, key=lambda node: node.name != "__init__"):
        if any(last_name(node) == attribute for node in ast.walk(function)):
            scopes.append(next(_scopes_of(method.module, function, 1)))
    for scope in scopes:
        for step in reversed(scope.steps):
            match step.node:
                case ast.Assign(targets, value):
                    pass
                case ast.AnnAssign(target, _, ast.expr() as value):
                    targets = [target]
                case _:
                    continue
            if any(ast.unparse(target) == f"{scope.instance_name}.{attribute}" for target in targets):
                yield step, Origin(value, scope)


class Instance:
    """Stands for `self`, so that a kernel made in a method can read `self.tile` with no constructor being run."""

    def __init__(self, method: Scope) -> None:
        self.__method = method

    def __getattr__(self, name: str) -> Any:
        for step, (value, scope) in attribute_assignments(self.__method, name):
            if isinstance(value, ast.expr) and scope.reaches(step, name, END):
                return scope.evaluate(value)
        owner = self.__method.parent
        if not owner or not owner.binds(name):
            raise AttributeError(f"nothing in the class sets self.{name}")
        value = owner.value(name)
        return value.__get__(self, Instance) if hasattr(value, "__get__") else value
