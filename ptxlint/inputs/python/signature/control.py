"""What a file's syntax says of control flow and of changes in place, for `facts`."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator

from ..evaluate.scopes import Scope
from ..evaluate.source import Definition, Source, last_name

_READING_METHODS = {"get", "items", "keys", "values", "copy", "count", "index"}
_ERRORS_OF_A_CALL = ("TypeError", "ValueError")


def conditions(source: Source, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """The tests, with their outcomes, on the way to `node` from the start of its function or module."""
    while (parent := source.parents.get(node)) is not None:
        if isinstance(parent, ast.If | ast.IfExp) and node is not parent.test:
            yield parent.test, node is parent.body or (isinstance(parent, ast.If) and node in parent.body)
        elif isinstance(parent, ast.BoolOp) and isinstance(node, ast.expr):
            yield from ((test, isinstance(parent.op, ast.And)) for test in parent.values[: parent.values.index(node)])
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(parent, name, None), list) and node in block:
                for earlier in block[: block.index(node)]:
                    yield from _passed(earlier)
        if isinstance(parent, Definition) and isinstance(node, ast.stmt):
            return
        node = parent


def _passed(statement: ast.stmt) -> Iterator[tuple[ast.expr, bool]]:
    if isinstance(statement, ast.Assert):
        yield statement.test, True
    elif isinstance(statement, ast.If):
        if leaves(statement.body) or leaves(statement.orelse):
            yield statement.test, not leaves(statement.body)
        if leaves(statement.body):
            for inner in statement.orelse:
                yield from _passed(inner)


def requirements(block: list[ast.stmt]) -> Iterator[tuple[ast.expr, bool]]:
    """The tests, with the outcomes, without which `block` raises."""
    for statement in block:
        if isinstance(statement, ast.Assert):
            yield statement.test, True
        elif isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Raise):
            yield statement.test, False


def leaves(block: list[ast.stmt]) -> bool:
    """Control does not fall out of the end of `block`."""
    match block[-1:]:
        case [ast.Return() | ast.Raise() | ast.Continue() | ast.Break()]:
            return True
        case [ast.Expr(ast.Call(callee))]:
            return last_name(callee) in ("exit", "quit", "skip")
    return False


@functools.cache
def may_be_bypassed(source: Source, node: ast.AST) -> bool:
    """True if `node` may be skipped, or may be meant to fail, in a way that `conditions` does not describe."""
    while (parent := source.parents.get(node)) is not None:
        if isinstance(parent, ast.match_case | ast.ExceptHandler) or getattr(parent, "handlers", None):
            return True
        if _expects_an_error(parent):
            return True
        if isinstance(block := getattr(parent, "body", None), list) and node in block:
            nested = (each for earlier in block[: block.index(node)] for each in _branches(earlier))
            if any(isinstance(each, ast.If) and (leaves(each.body) or leaves(each.orelse)) for each in nested):
                return True
        if isinstance(parent, Definition):
            break
        node = parent
    return False


def is_meant_to_fail(node: ast.AST, scope: Scope) -> bool:
    """True under `pytest.raises` or a handler for a wrong call, here or in a caller."""
    outer: ast.AST | None = node
    while outer is not None and not isinstance(outer, Definition):
        types = [handler.type for handler in getattr(outer, "handlers", ()) if handler.type]
        caught = {last_name(name) for written in types for name in ast.walk(written)}
        if _expects_an_error(outer) or not caught.isdisjoint(_ERRORS_OF_A_CALL):
            return True
        outer = scope.source.parents.get(outer)
    decorators = getattr(outer, "decorator_list", ())
    if any(last_name(getattr(mark, "func", mark)) in ("xfail", "expectedFailure", "raises") for mark in decorators):
        return True
    return scope.call is not None and is_meant_to_fail(*scope.call)


def _expects_an_error(node: ast.AST) -> bool:
    return isinstance(node, ast.With) and any("raises" in ast.unparse(item).lower() for item in node.items)


def _branches(statement: ast.stmt) -> Iterator[ast.AST]:
    """What lies inside an `if`, other than the `elif`s that `_passed` follows."""
    while isinstance(statement, ast.If):
        if not leaves(statement.body):
            yield from (node for inner in statement.body + statement.orelse for node in ast.walk(inner))
            return
        if not statement.orelse:
            return
        statement = statement.orelse[0]


class Changes:
    """By name alone, whatever the scope, which errs towards knowing less."""

    def __init__(self, source: Source) -> None:
        self.rebound: set[str] = set()
        """Bound in a way that no step shows: by `global`, `:=`, `except ... as`, a pattern or `del`."""
        self.edited: set[str] = set()
        """Names whose items may have changed, if they hold a list or a dict."""
        self.reshaped: set[str] = set()
        """Names whose shape may have changed, if they hold an array."""
        self.stores: dict[str, list[ast.Attribute]] = defaultdict(list)
        """Each `anything.name = ...`."""
        for node in source.nodes:
            match node:
                case ast.Global(names) | ast.Nonlocal(names):
                    self.rebound.update(names)
                case ast.NamedExpr(ast.Name(name)) | ast.Name(name, ast.Del()):
                    self.rebound.add(name)
                case ast.ExceptHandler(_, str(name)) | ast.MatchAs(_, str(name)) | ast.MatchStar(str(name)):
                    self.rebound.add(name)
                case ast.Subscript(owner, _, ast.Store() | ast.Del()):
                    while isinstance(owner, ast.Subscript):
                        owner = owner.value
                    self.edited.add(last_name(owner))
                case ast.Attribute(owner, name, ast.Store() | ast.Del()):
                    self.stores[name].append(node)
                    self.reshaped.add(last_name(owner))
                case ast.Call(ast.Attribute(owner, name)) if name not in _READING_METHODS:
                    self.edited.add(last_name(owner))
                    if name == "resize" or name.endswith("_"):
                        self.reshaped.add(last_name(owner))
        # A change through an alias or a parameter is a change of what it stands for.
        functions = {node.name: node for node in source.nodes if isinstance(node, ast.FunctionDef)}
        aliases = [
            (last_name(target), last_name(node.value))
            for node in source.nodes
            if isinstance(node, ast.Assign)
            for target in node.targets
        ] + [
            (parameter.arg, last_name(argument))
            for call in source.calls
            if (function := functions.get(last_name(call.func)))
            for parameter, argument in zip(function.args.args, call.args, strict=False)
        ]
        for changed in (self.edited, self.reshaped):
            changed.update([original for alias, original in aliases if alias and alias in changed])


changes_in = functools.cache(Changes)
