"""Follows names for `ArgumentReader` where an error may rest on the answer."""

from __future__ import annotations

import ast

from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope, lineage
from ..evaluate.source import end, last_name, start
from ..evaluate.steps import spans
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
        nearer = super()._step(origin, depth)
        is_edited = isinstance(node, ast.Name | ast.Attribute) and last_name(node) in changes.edited
        return [] if is_edited and any(isinstance(near.node, ast.List) for near in nearer) else nearer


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
