"""Follows a name to the expressions that it may stand for, and folds constants. Nothing is run."""

from __future__ import annotations

import ast
import importlib.util
import operator
from collections.abc import Callable
from itertools import product
from math import prod
from typing import Any, Protocol

from .classes import (
    Construction,
    assignments,
    bodies_of,
    constructed_by,
    construction_of,
    field_argument,
    is_placeholder,
)
from .reads import binding_clause
from .scopes import Origin, Scope, lineage
from .source import END, Position, start
from .steps import Step

_MAX_DEPTH = 30
_MAX_CALL_DEPTH = 8
_MAX_ALTERNATIVES = 32
"""Past any of these limits, an expression is unknown."""
OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.RShift: operator.rshift,
    ast.LShift: lambda value, bits: value << min(bits, 64),
    ast.Pow: lambda value, exponent: value ** min(exponent, 64),
}
_KERNEL_SETTINGS = ("max_dynamic_shared_size_bytes", "preferred_shared_memory_carveout")
"""CuPy's kernel is still the same once one of these is set."""
_FUNCTIONS: dict[str, Callable[..., Any]] = {"int": int, "min": min, "max": max, "tuple": tuple}


class Modules(Protocol):
    def scope_of(self, name: str) -> Scope | None: ...


class Tracer:
    def __init__(self, project: Modules) -> None:
        self._project = project
        self._known: dict[Origin, list[Origin]] = {}

    def origins(self, origin: Origin, depth: int = 0) -> list[Origin]:
        """What `origin` may be, with names, attributes and calls of the user's functions seen through.

        What cannot be followed stands for itself, so the list is never empty, and leaves no possibility out.
        """
        if origin not in self._known:
            self._known[origin] = [origin]
            if depth < _MAX_DEPTH and (nearer := self._step(origin, depth + 1)):
                found = list(dict.fromkeys(item for near in nearer for item in self.origins(near, depth + 1)))
                self._known[origin] = found if len(found) <= _MAX_ALTERNATIVES else [origin]
        return self._known[origin]

    def bindings(self, scope: Scope, name: str) -> list[Origin]:
        """What `scope` may have bound to `name` at its end, as `origins` gives it."""
        return [item for origin in self._definitions(scope, name, END, 0) for item in self.origins(origin)]

    def constants(self, origin: Origin, depth: int = 0) -> list[Any]:
        """Every number, string or tuple that `origin` may be; nothing unless all are known."""
        found = [self._fold(item, depth + 1) for item in self.origins(origin)] if depth < _MAX_DEPTH else []
        return list(dict.fromkeys(value for values in found for value in values)) if all(found) else []

    def _fold(self, origin: Origin, depth: int) -> list[Any]:
        node, scope = origin
        combine: Callable[..., Any]
        match node:
            case ast.Constant(value):
                return [value]
            case ast.Tuple(operands) | ast.List(operands):
                combine = lambda *items: items  # noqa: E731
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                combine, operands = OPERATORS[type(op)], [left, right]
            case ast.Subscript(owner, index):
                combine, operands = operator.getitem, [owner, index]
            case ast.Call(ast.Name(name), operands) if name in _FUNCTIONS:
                combine = _FUNCTIONS[name]
            case _:
                return []
        alternatives = [self.constants(Origin(operand, scope), depth) for operand in operands]
        if prod(map(len, alternatives)) > _MAX_ALTERNATIVES:
            return []
        try:
            return [combine(*choice) for choice in product(*alternatives)]
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return []

    def _step(self, origin: Origin, depth: int) -> list[Origin]:
        node, scope = origin
        match node:
            case ast.Name(name) if clause := binding_clause(scope.source, node):
                is_whole = isinstance(clause.target, ast.Name) and not clause.ifs
                return _all_of([_elements(item) for item in self._of(clause.iter, scope, depth)]) if is_whole else []
            case ast.Name(name):
                position = start(node)
                for outer in lineage(scope):
                    visible = outer is scope or not isinstance(outer.node, ast.ClassDef)
                    if visible and (outer.binds(name) or not outer.parent):
                        return self._definitions(outer, name, position if outer is scope else END, depth)
            case ast.IfExp(_, chosen, other):
                return [Origin(chosen, scope), Origin(other, scope)]
            case ast.Attribute(owner, name):
                return _all_of([self._member(item, scope, name, depth) for item in self._of(owner, scope, depth)])
            case ast.Subscript(owner, ast.Constant(int(index))):
                return _all_of([_element(item, index) for item in self._of(owner, scope, depth)])
            case ast.Call(ast.Attribute(ast.Call(ast.Attribute(items, "__iter__")), "__next__")):
                return _all_of([_elements(item) for item in self._of(items, scope, depth)])
            case ast.Call(callee):
                return _all_of([_returned(item, origin) for item in self._of(callee, scope, depth)])
        return []

    def _of(self, node: ast.AST, scope: Scope, depth: int) -> list[Origin]:
        return self.origins(Origin(node, scope), depth)

    def _member(self, owner: Origin, user: Scope, name: str, depth: int) -> list[Origin]:
        node, scope = owner
        if isinstance(node, ast.Module):
            found = self._definitions(scope, name, END, depth)
            return found or self._module(f"{scope.namespace['__name__']}.{name}")

        def follow(origin: Origin) -> list[Origin]:
            return self.origins(origin, depth)

        method, made = None, constructed_by(owner, follow)
        if isinstance(node, ast.ClassDef):
            body = scope if scope.node is node else scope.child(node)
            method = next((outer for outer in lineage(user) if outer.parent is body), None)
            made = construction_of(method, follow) if method else Construction(bodies_of(body, follow), None)
        if not made:
            return []
        setters = assignments(made, name, method) if method or made.call else ()
        values = [self._part(step, home, target, depth) for step, home, target in setters if not is_placeholder(step)]
        if values:
            return _all_of(values)
        if argument := field_argument(made, name):
            return [argument]
        return next((self._definitions(body, name, END, depth) for body in made.bodies if body.binds(name)), [])

    def _part(self, step: Step, scope: Scope, target: ast.expr, depth: int) -> list[Origin]:
        """What the assignment `step` gives to one of its targets."""
        assert isinstance(step.node, ast.Assign | ast.AnnAssign) and step.node.value
        siblings = getattr(scope.source.parents.get(target), "elts", None)
        if not siblings:
            return [Origin(step.node.value, scope)]
        is_flat = scope.source.parents[scope.source.parents[target]] is step.node
        if not is_flat or any(isinstance(each, ast.Starred) for each in siblings):
            return []
        return _all_of([_element(item, siblings.index(target)) for item in self._of(step.node.value, scope, depth)])

    def _definitions(self, scope: Scope, name: str, position: Position, depth: int) -> list[Origin]:
        found: list[Origin] = []
        for step in reversed(scope.writers(name, position)):
            if name in step.mutates and _reshapes(step.node):
                return []
            if name in step.mutates:
                continue
            values = self._assigned(step, scope, name, depth)
            if "*" in step.binds and not values:
                continue
            if not values:
                return []
            found += values
            if all(guard.holds(position) for guard in step.guards) and not step.finished_loop(position):
                return found
        if name in scope.parameters:
            return [*found, scope.arguments[name]] if name in scope.arguments else []
        return found

    def _assigned(self, step: Step, scope: Scope, name: str, depth: int) -> list[Origin]:
        match step.node:
            case ast.FunctionDef() | ast.ClassDef():
                return [Origin(step.node, scope)]
            case ast.AnnAssign(_, _, ast.expr() as value):
                return [Origin(value, scope)]
            case ast.Assign(targets, value):
                for target in targets:
                    if isinstance(target, ast.Name) and target.id == name:
                        return [Origin(value, scope)]
                    names = [getattr(part, "id", None) for part in getattr(target, "elts", ())]
                    if name in names and None not in names:
                        return _all_of([_element(item, names.index(name)) for item in self._of(value, scope, depth)])
            case ast.Import([alias]):
                return self._module(alias.name if alias.asname else name)
            case ast.ImportFrom(module, [alias], level) if not level or scope.namespace["__package__"]:
                absolute = importlib.util.resolve_name("." * level + (module or ""), scope.namespace["__package__"])
                wanted = name if alias.name == "*" else alias.name
                for owner in self._module(absolute):
                    if owner.scope is scope or depth > _MAX_DEPTH:
                        return self._module(f"{absolute}.{wanted}")
                    return self._member(owner, scope, wanted, depth + 1)
        return []

    def _module(self, name: str) -> list[Origin]:
        scope = self._project.scope_of(name)
        return [Origin(scope.node, scope)] if scope else []


def _all_of(alternatives: list[list[Origin]]) -> list[Origin]:
    return [item for items in alternatives for item in items] if all(alternatives) else []


def _elements(sequence: Origin) -> list[Origin]:
    items = sequence.node.elts if isinstance(sequence.node, ast.Tuple | ast.List) else []
    return (
        [] if any(isinstance(item, ast.Starred) for item in items) else [Origin(item, sequence.scope) for item in items]
    )


def _element(sequence: Origin, index: int) -> list[Origin]:
    return _elements(sequence)[index : index + 1]


def _returned(callee: Origin, call: Origin) -> list[Origin]:
    function, home = callee
    if not isinstance(function, ast.FunctionDef):
        return []
    # Each call has a scope of its own, so recursion would never meet a known origin.
    callers: list[ast.AST] = [call.scope.node]
    caller = call.scope
    while caller.call:
        caller = caller.call.scope
        callers.append(caller.node)
    if function in callers or len(callers) > _MAX_CALL_DEPTH:
        return []
    scope = home.child(function, call)
    return [
        Origin(step.node.value, scope) for step in scope.steps if isinstance(step.node, ast.Return) and step.node.value
    ]


def _reshapes(node: ast.stmt) -> bool:
    """`a.shape = ...` and `a.append(...)` leave another kind of thing than `a` was bound to; `a[i] = ...` does not."""
    if isinstance(node, ast.Expr):
        return ast.unparse(node).partition("(")[0].endswith((".append", ".extend", ".insert"))
    attributes = (target.attr for target in getattr(node, "targets", ()) if isinstance(target, ast.Attribute))
    return any(name not in _KERNEL_SETTINGS for name in attributes)
