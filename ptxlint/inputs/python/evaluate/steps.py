"""Flattens the body of a module, class or function into steps that can be run one at a time."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .source import Definition, Position, Source, end, root_name, start

_MUTATING_METHODS = {
    *("add", "append", "extend", "fill", "insert", "reverse", "setdefault", "sort", "update"),
    *("add_argument", "set_defaults"),
}
_PROCESS_STATE = ("sys.path.", "os.environ.")
Loop = ast.For | ast.While


class Guard(NamedTuple):
    """One branch of an `if` or a `try`."""

    node: ast.If | ast.Try
    branch: list[ast.stmt]

    def holds(self, position: Position) -> bool:
        return spans(self.branch, position)

    def excludes(self, position: Position) -> bool:
        """`position` is on the other side of this `if`."""
        node = self.node
        return isinstance(node, ast.If) and spans(node.orelse if self.branch is node.body else node.body, position)


@dataclass(frozen=True, eq=False)
class Step:
    """A simple statement, a definition, or the assignment that the head of a `for` or `with` makes."""

    node: ast.stmt
    binds: frozenset[str]
    """`*` for a star import."""
    mutates: frozenset[str]
    guards: tuple[Guard, ...]
    loops: tuple[Loop, ...]

    def finished_loop(self, position: Position) -> Loop | None:
        """The outermost loop around this step that is over at `position`."""
        return next((loop for loop in self.loops if not spans([loop], position)), None)


def spans(statements: list[ast.stmt], position: Position) -> bool:
    if not statements:
        return False
    decorators = getattr(statements[0], "decorator_list", ())
    return min(map(start, [statements[0], *decorators])) <= position <= end(statements[-1])


def flatten(
    source: Source, body: list[ast.stmt], guards: tuple[Guard, ...] = (), loops: tuple[Loop, ...] = ()
) -> Iterator[Step]:
    def head(target: ast.expr, template: str, value: ast.expr, loops: tuple[Loop, ...]) -> Step:
        node = ast.Assign([target], ast.parse(template.format(ast.unparse(value)), mode="eval").body)
        for part in (node, *ast.walk(node.value)):
            ast.copy_location(part, value)
        return Step(node, _bound(node), frozenset(), guards, loops)

    for node in body:
        if isinstance(node, ast.If | ast.Try):
            handlers = [handler.body for handler in getattr(node, "handlers", ())]
            for branch in (node.body, *handlers, node.orelse):
                yield from flatten(source, branch, (*guards, Guard(node, branch)), loops)
            yield from flatten(source, getattr(node, "finalbody", []), guards, loops)
        elif isinstance(node, Loop):
            if isinstance(node, ast.For):
                # Seen from inside, a loop is in its first pass.
                yield head(node.target, "({}).__iter__().__next__()", node.iter, (*loops, node))
            yield from flatten(source, node.body + node.orelse, guards, (*loops, node))
        elif isinstance(node, ast.With):
            for item in node.items:
                if item.optional_vars:
                    yield head(item.optional_vars, "({}).__enter__()", item.context_expr, loops)
            yield from flatten(source, node.body, guards, loops)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield Step(single, _bound(single), frozenset(), guards, loops)
        else:
            binds = _bound(node) | globals_set_by(called_function(source, node))
            yield Step(node, binds, _mutated(source, node), guards, loops)


def called_function(source: Source, node: ast.stmt) -> ast.FunctionDef | None:
    """The function of this file that the statement `f(...)` calls."""
    match node:
        case ast.Expr(ast.Call(ast.Name(name))):
            found = (item for item in source.tree.body if isinstance(item, ast.FunctionDef) and item.name == name)
            return next(found, None)
    return None


def globals_set_by(function: ast.FunctionDef | None) -> frozenset[str]:
    body = function.body if function else []
    return frozenset(name for node in body if isinstance(node, ast.Global) for name in node.names)


def sliced_loop(source: Source, loop: Loop, name: str) -> tuple[ast.stmt, set[str]]:
    """`loop` with only the statements that `name` depends on, and the names that those change in place."""
    needed, changed = {name}, set[str]()

    def prune(node: ast.stmt) -> ast.stmt | None:
        if isinstance(node, ast.If | ast.Try | ast.With | Loop):
            pruned = copy.copy(node)
            kept = node is loop
            for field in ("body", "orelse"):
                if statements := getattr(node, field, None):
                    remaining = [item for item in map(prune, statements) if item]
                    setattr(pruned, field, remaining or [ast.copy_location(ast.Pass(), node)])
                    kept |= bool(remaining)
            if not kept:
                return None
            heads = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt)]
            needed.update(*map(names_in, heads))
            return pruned
        mutated = _mutated(source, node)
        if isinstance(node, ast.Break | ast.Continue) or needed & (_bound(node) | mutated):
            needed.update(names_in(node))
            changed.update(mutated)
            return node
        return None

    while True:
        before = len(needed)
        result = prune(loop)
        if result and len(needed) == before:
            return result, changed


def names_in(node: ast.AST) -> set[str]:
    return {item.id for item in ast.walk(node) if isinstance(item, ast.Name)}


def _bound(node: ast.stmt) -> frozenset[str]:
    if isinstance(node, Definition):
        return frozenset([node.name])
    if isinstance(node, ast.Import | ast.ImportFrom):
        return frozenset(alias.asname or alias.name.partition(".")[0] for alias in node.names)
    if isinstance(node, ast.AnnAssign) and not node.value:
        return frozenset()
    names, pending = set(), list[ast.AST]([node])
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Name) and isinstance(item.ctx, ast.Store):
            names.add(item.id)
        elif not isinstance(item, ast.comprehension | ast.Lambda):
            pending += ast.iter_child_nodes(item)
    return frozenset(names)


def _mutated(source: Source, node: ast.stmt) -> frozenset[str]:
    targets: list[ast.expr] = []
    match node:
        case ast.Expr(ast.Call(ast.Attribute(_, method) as callee)) if method in _MUTATING_METHODS:
            if root_name(callee) not in source.imports or source.dotted(callee).startswith(_PROCESS_STATE):
                targets = [callee]
        case ast.Expr(ast.Call(ast.Name("exec"), [_, *namespaces])):
            return frozenset(item.id for item in namespaces if isinstance(item, ast.Name))
        case ast.Assign():
            targets = [part for item in node.targets for part in getattr(item, "elts", [item])]
        case ast.AugAssign() | ast.AnnAssign():
            targets = [node.target]
    return frozenset(name for item in targets if not isinstance(item, ast.Name) and (name := root_name(item)))
