"""The arguments that the configuration states for a factory."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from .instances import UnknownAttribute
from .scopes import MISSING, Scope, lineage

Factories = Mapping[str, Mapping[str, Any]]
"""By a pattern for the name of a function, a class or `Class.method`: the arguments, as TOML gives them."""


class Table(dict[str, Any]):
    """Stands for a dict or for an object. What it lacks is unknown."""

    def __init__(self, scope: Scope, argument: str, items: Mapping[str, Any]) -> None:
        super().__init__(items)
        self.__scope, self.__argument = scope, argument

    def __missing__(self, key: str) -> Any:
        raise UnknownAttribute(self.__scope, self.__argument, f"`{key}` of the argument `{self.__argument}`")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


def names_of(scope: Scope) -> list[str]:
    """What the configuration may call a function or a class. A class also stands for its `__init__`."""
    path = [outer.node.name for outer in lineage(scope) if not isinstance(outer.node, ast.Module)][::-1]
    paths = [path, path[:-1]] if path[-1:] == ["__init__"] else [path]
    return [".".join(each[start:]) for each in paths for start in range(len(each))]


def stated_value(factories: Factories, scope: Scope, argument: str) -> Any:
    """MISSING if none is stated. A name goes before a pattern."""
    names = names_of(scope)
    for pattern in sorted(factories, key=lambda pattern: pattern not in names):
        if argument in factories[pattern] and any(fnmatchcase(name, pattern) for name in names):
            return _converted(factories[pattern][argument], scope, argument)
    return MISSING


def _converted(value: Any, scope: Scope, argument: str) -> Any:
    if isinstance(value, list):
        return tuple(_converted(item, scope, argument) for item in value)
    if not isinstance(value, dict):
        return value
    if list(value) != ["python"]:
        return Table(scope, argument, {key: _converted(item, scope, argument) for key, item in value.items()})
    expression = ast.parse(value["python"].strip(), mode="eval").body
    for node in ast.walk(expression):
        # As if it stood at the end of the factory's module.
        ast.copy_location(node, scope.source.tree.body[-1])
        node.lineno = node.end_lineno = len(scope.source.text.splitlines()) + 1  # type: ignore[attr-defined]
        node.col_offset = node.end_col_offset = 0  # type: ignore[attr-defined]
    return scope.module.evaluate(expression)
