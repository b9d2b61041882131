"""Invented values for what a kernel takes from a factory whose arguments are not known.

What a name stands for is read from how the kernel uses it. A function whose definition can be traced is used itself,
with placeholders for its own unknowns. Any other becomes a call to an external function, which keeps the code that
computes its arguments alive, and which the report names as not followed.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..evaluate.failures import StatementFailed, Unavailable
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import end, last_name
from .backend import Backend
from .making import undecorated
from .variants import MAX_ATTEMPTS

LARGE, SMALL = 32, 3
_MOST_FOLLOWED_LINES = 120
"""Numba's time grows faster than a function's length, and a kernel with placeholders is compiled several times."""


class Plan(NamedTuple):
    follows_functions: bool
    result: str
    """The type that an external function returns."""
    is_large: bool = True
    flags: bool = True


PLANS = [Plan(follows, result) for follows in (True, False) for result in ("float32", "int32")]


class Placeholders:
    def __init__(self, plan: Plan, backend: Backend, tracer: Tracer) -> None:
        self._plan = plan
        self._backend = backend
        self._tracer = tracer
        self._made: dict[tuple[Scope, str], Any] = {}
        self._followed_lines = 0
        self.values: dict[str, str] = {}
        """What was invented, for the report."""
        self.external: set[str] = set()
        self.has_followed = self.has_typed = False
        """Whether the plan's `follows_functions`, and its `result`, made any difference."""

    def __call__(self, scope: Scope, name: str, failure: Unavailable) -> Any:
        if isinstance(failure, StatementFailed) and isinstance(failure.error, ImportError):
            raise failure
        if (scope, name) not in self._made:
            self._made[scope, name] = self._make(scope, name, failure)
        return self._made[scope, name]

    def _make(self, scope: Scope, name: str, failure: Unavailable) -> Any:
        parents = scope.source.parents
        uses = [node for node in _inner_nodes(scope) if isinstance(node, ast.Name) and node.id == name]
        calls = [call for use in uses if isinstance(call := parents[use], ast.Call) and call.func is use]
        if not calls and all(use in getattr(parents[use], "args", ()) for use in uses):
            # A function that is only handed on most often keeps its name.
            calls = [call for call in scope.source.calls if isinstance(call.func, ast.Name) and call.func.id == name]
            calls *= not any(_is_in_declaration(use, scope) for use in uses)
        attributes = {parent.attr for use in uses if isinstance(parent := parents[use], ast.Attribute)}
        indices = [
            parent.slice for use in uses if isinstance(parent := parents[use], ast.Subscript) and parent.value is use
        ]
        if attributes & {"threadIdx", "blockIdx", "grid"}:
            return self._backend.cuda
        if self._plan.follows_functions and (found := self._definition(scope, name)):
            length = end(found[0])[0] - found[0].lineno
            if self._followed_lines + length <= _MOST_FOLLOWED_LINES:
                self._followed_lines += length
                self.has_followed = True
                return self._backend.cuda.jit(undecorated(*found), device=True)
        if any(_is_dtype(use, parents[use]) for use in uses):
            self.values[name] = "float32"
            return self._backend.type_named("float32", lambda _: None)
        self.has_typed |= bool(calls or indices)
        if calls:
            self.external.add(name)
            return self._backend.external_function(name, self._plan.result, max(_items(call, scope) for call in calls))
        if indices:
            return self._table(name, indices)
        if attributes and all(isinstance(parents[use], ast.Attribute) for use in uses):
            raise failure
        return self._number(name, uses, scope)

    def _definition(self, scope: Scope, name: str) -> tuple[ast.FunctionDef, Scope] | None:
        for node, home in self._tracer.bindings(scope, name):
            if isinstance(node, ast.Call) and len(node.args) == 1 and "jit" in ast.unparse(node.func):
                node, home = self._tracer.origins(Origin(node.args[0], home))[0]
            if isinstance(node, ast.FunctionDef):
                return node, home
        return None

    def _table(self, name: str, indices: list[ast.expr]) -> Any:
        import numpy as np

        size = LARGE if self._plan.is_large else SMALL
        constants = [index.value for index in indices if isinstance(index, ast.Constant)]
        if len(constants) == len(indices) and all(isinstance(each, int) for each in constants):
            self.values[name] = f"({size}, ...)"
            return (size,) * (1 + max(2, *(each for each in constants if isinstance(each, int))))
        ndim = max(len(getattr(index, "elts", [index])) for index in indices)
        self.values[name] = f"an array of {self._plan.result}"
        return (np.arange(LARGE**ndim) % size).reshape((LARGE,) * ndim).astype(self._plan.result)

    def _number(self, name: str, uses: list[ast.Name], scope: Scope) -> Any:
        import numpy as np

        parents = scope.source.parents
        value: Any = LARGE if self._plan.is_large else SMALL
        if all(_is_test(use, scope) for use in uses):
            value = self._plan.flags
        elif any(use is getattr(parents[use], "slice", None) for use in uses):
            value = int(self._plan.is_large)
        self.values[name] = str(value)
        needs_literal = isinstance(value, bool) or any(_is_in_declaration(use, scope) for use in uses)
        # A Python int widens float32 and an int16 does not, so a finding that rests on the type is in one build only.
        return value if self._plan.is_large or needs_literal else np.int16(value)

    def attempts(self) -> int:
        """At a signature. Followed functions can make each one slow, and another plan does without them."""
        return 3 if self.has_followed else MAX_ATTEMPTS // 2

    @property
    def assumes(self) -> list[str]:
        by_value: dict[str, list[str]] = {}
        for name in sorted(self.values):
            by_value.setdefault(self.values[name], []).append(f"`{name}`")
        assumes = [f"the guessed value {value} for {', '.join(names)}" for value, names in by_value.items()]
        names = ", ".join(f"`{name}`" for name in sorted(self.external))
        return assumes + [f"the guessed result type {self._plan.result} for {names}"] * bool(names)


def _inner_nodes(scope: Scope) -> Iterator[ast.AST]:
    """The nodes of the functions that are defined in `scope`."""
    for step in scope.steps:
        if isinstance(step.node, ast.FunctionDef | ast.ClassDef):
            yield from (node for statement in step.node.body for node in ast.walk(statement))


def _is_dtype(use: ast.Name, parent: ast.AST) -> bool:
    if isinstance(parent, ast.keyword):
        return parent.arg == "dtype"
    return isinstance(parent, ast.Call) and last_name(parent.func) == "array" and parent.args[1:2] == [use]


def _is_test(node: ast.AST, scope: Scope) -> bool:
    parent = scope.source.parents[node]
    if isinstance(parent, ast.BoolOp) or isinstance(getattr(parent, "op", None), ast.Not):
        return True
    return node is getattr(parent, "test", None)


def _is_in_declaration(node: ast.AST, scope: Scope) -> bool:
    """In the shape of a shared or local array, or as the index of what may be a tuple."""
    if node is getattr(scope.source.parents[node], "slice", None):
        return True
    while isinstance(node := scope.source.parents[node], ast.expr | ast.keyword):
        if isinstance(node, ast.Call) and last_name(node.func) == "array":
            return True
    return False


def _items(call: ast.Call, scope: Scope) -> int:
    """The length of the tuple that `call` must return, or 0."""
    match scope.source.parents[call]:
        case ast.Assign([ast.Tuple(targets) | ast.List(targets)]):
            return len(targets)
        case ast.Subscript(owner) if owner is call:
            return SMALL
        case ast.Assign([ast.Name(name)]):
            function = next(scope.source.enclosing(call), scope.source.tree)
            subscripts = (node for node in ast.walk(function) if isinstance(node, ast.Subscript))
            return SMALL * any(last_name(node.value) == name for node in subscripts)
    return 0
