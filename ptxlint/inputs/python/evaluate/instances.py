"""Stands in for `self`, so that a method can be drawn on with no constructor being run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from .calls import scopes_of
from .scopes import Origin, Scope
from .source import END, last_name
from .steps import Step


def attribute_assignments(method: Scope, attribute: str) -> Iterator[tuple[Step, Origin]]:
    """Each `self.attribute = value` of the class of `method`: its own, then those of `__init__`, then the rest."""
    assert method.parent
    others = [node for node in method.parent.node.body if isinstance(node, ast.FunctionDef) and node is not method.node]
    scopes = [method]
    for function in sorted(others, key=lambda node: node.name != "__init__"):
        if any(last_name(node) == attribute for node in ast.walk(function)):
            scopes.append(next(scopes_of(method.module, function, 1)))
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
