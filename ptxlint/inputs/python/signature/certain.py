"""Follows names for `ArgumentReader` where an error may rest on the answer."""

from __future__ import annotations

import ast

from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope, lineage
from ..evaluate.source import end, last_name, start
from ..evaluate.steps import Step, spans
from .control import changes_in


class CertainTracer(Tracer):
    """It stops at a name or an attribute that a statement which `Tracer` does not look at may have changed."""

    def _step(self, origin: Origin, depth: int) -> list[Origin]:
        node, scope = origin
        changes = changes_in(scope.source)
        if isinstance(node, ast.Name) and (node.id in changes.rebound or _is_bound_again(node, scope)):
            return []
        if isinstance(node, ast.Attribute) and len(changes.stores[node.attr]) > 1:
            return []
        nearer = super()._step(origin, depth) or self._entries(origin, depth)
        is_edited = isinstance(node, ast.Name | ast.Attribute) and last_name(node) in changes.edited
        is_changeable = any(isinstance(near.node, ast.List | ast.Dict) for near in nearer)
        return [] if is_edited and is_changeable else nearer

    def _entries(self, origin: Origin, depth: int) -> list[Origin]:
        """For `settings["step"]`, where `settings` is a dictionary's display."""
        match origin.node:
            case ast.Subscript(table, ast.Constant(str(key))):
                (display, scope), *others = self._of(table, origin.scope, depth)
                if isinstance(display, ast.Dict) and all(display.keys) and not others:
                    entries = zip(display.keys, display.values, strict=True)
                    return [Origin(value, scope) for own, value in entries if getattr(own, "value", None) == key]
        return []

    def _assigned(self, step: Step, scope: Scope, name: str, depth: int) -> list[Origin]:
        """Where no expression has the value that is assigned, it gives one of the same type."""
        match step.node:
            case ast.AugAssign(ast.Name() as target, op, value):
                return [Origin(ast.BinOp(target, op, value), scope)]
            case ast.Assign([ast.Tuple(names)], ast.Attribute(_, "shape") as shape) if name in map(last_name, names):
                return [Origin(ast.Subscript(shape, ast.Constant(0)), scope)]
            case ast.Assign([ast.Name() as target]) if step.loops and isinstance(loop := step.loops[-1], ast.For):
                if target is loop.target and last_name(getattr(loop.iter, "func", loop)) == "range":
                    return [Origin(ast.Subscript(loop.iter, ast.Constant(0)), scope)]
        return super()._assigned(step, scope, name, depth)


def _is_bound_again(node: ast.Name, scope: Scope) -> bool:
    """True if a later pass of a loop, or an outer scope that has moved on, may give the name another value."""
    if scope.binds(node.id):
        later = (step for step in scope.binders(node.id) if end(step.node) > start(node))
        return any(spans([loop], start(node)) for step in later for loop in step.loops)
    for inner in lineage(scope):
        if inner.parent and inner.parent.binds(node.id) and not isinstance(inner.node, ast.Module):
            binders = inner.parent.binders(node.id)
            return len(binders) > 1 and any(end(step.node) > start(inner.node) for step in binders)
    return False
