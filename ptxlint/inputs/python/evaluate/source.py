"""A parsed Python file, and the questions about it that need no execution."""

from __future__ import annotations

import ast
import importlib.util
from collections.abc import Iterator
from functools import cached_property

Position = tuple[int, int]
Location = tuple[str, int, int]
"""A path, a line and a column, both from 1."""
END: Position = (1 << 30, 0)
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return decode_text(file.read())


def decode_text(data: bytes) -> str:
    data = data.rstrip(b"\0")
    try:
        return importlib.util.decode_source(data)
    except (SyntaxError, UnicodeDecodeError):
        return data.decode("utf-8-sig", "replace")


def start(node: ast.stmt | ast.expr) -> Position:
    return node.lineno, node.col_offset


def end(node: ast.stmt | ast.expr) -> Position:
    return node.end_lineno or 0, node.end_col_offset or 0


def root_name(node: ast.AST) -> str | None:
    """The `a` of `a.b[0](c).d`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def last_name(node: ast.AST) -> str:
    """The `c` of `a.b.c`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((item.value for item in call.keywords if item.arg == name), None)


def parameters(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.tree = ast.parse(text, path)
        self.nodes: list[ast.AST] = [self.tree]
        self.parents: dict[ast.AST, ast.AST] = {}
        for node in self.nodes:
            for child in ast.iter_child_nodes(node):
                self.parents[child] = node
                self.nodes.append(child)

    def location(self, node: ast.stmt | ast.expr) -> Location:
        return self.path, node.lineno, node.col_offset + 1

    @cached_property
    def calls(self) -> list[ast.Call]:
        return sorted((node for node in self.nodes if isinstance(node, ast.Call)), key=start)

    @cached_property
    def imports(self) -> dict[str, str]:
        """Each imported name's dotted origin, whatever scope imports it."""
        names: dict[str, str] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    names.setdefault(alias.asname or top, alias.name if alias.asname else top)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    names.setdefault(alias.asname or alias.name, f"{node.module or ''}.{alias.name}")
        for node in self.tree.body:
            match node:
                case ast.Assign([ast.Name(name)], ast.Name(other)) if other in names:
                    names.setdefault(name, names[other])
                case ast.Assign([ast.Name(name)], ast.Attribute(ast.Name(other), attribute)) if other in names:
                    names.setdefault(name, f"{names[other]}.{attribute}")
        return names

    @cached_property
    def varying_imports(self) -> set[str]:
        """The names of `imports` that may also stand for something else, other than for None."""
        meanings: dict[str, set[object]] = {name: set() for name in self.imports}
        for node in self.nodes:
            if isinstance(node, ast.alias) and (name := node.asname or node.name) in meanings:
                meanings[name].add(node.name)
            elif isinstance(node, ast.arg) and node.arg in meanings:
                meanings[node.arg].add(node)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in meanings:
                value = getattr(self.parents[node], "value", node)
                if not (isinstance(value, ast.Constant) and value.value is None):
                    meanings[node.id].add(node)
        return {name for name, found in meanings.items() if len(found) > 1}

    @cached_property
    def _top_imports(self) -> dict[str, list[tuple[Position, str]]]:
        """The `from` imports that always run, so that a later one replaces an earlier."""
        found: dict[str, list[tuple[Position, str]]] = {}
        for node in self.tree.body:
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                origin = f"{getattr(node, 'module', None) or ''}.{alias.name}"
                found.setdefault(alias.asname or alias.name, []).append((start(node), origin))
        return {name: origins for name, origins in found.items() if len(origins) > 1}

    def dotted(self, node: ast.AST) -> str:
        """`numba.cuda.jit` for `nb.cuda.jit`; empty for what is not a dotted name."""
        if isinstance(node, ast.Name):
            earlier = [origin for position, origin in self._top_imports.get(node.id, ()) if position < start(node)]
            return earlier[-1] if earlier else self.imports.get(node.id, node.id)
        if isinstance(node, ast.Attribute) and (owner := self.dotted(node.value)):
            return f"{owner}.{node.attr}"
        return ""

    def enclosing(self, node: ast.AST) -> Iterator[Definition]:
        """The functions and classes whose body holds `node`, innermost first."""
        while parent := self.parents.get(node):
            if isinstance(parent, Definition) and isinstance(node, ast.stmt):
                yield parent
            node = parent
