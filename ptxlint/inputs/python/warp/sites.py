"""Finds a file's Warp kernels, from its syntax alone."""

from __future__ import annotations

import ast
from typing import NamedTuple

from ..evaluate.source import Source, start

CLUE = r"warp|\bwp\b"


class Site(NamedTuple):
    node: ast.FunctionDef

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def line(self) -> int:
        return self.node.lineno


def find_sites(source: Source) -> list[Site]:
    functions = (node for node in source.nodes if isinstance(node, ast.FunctionDef))
    return [
        Site(node)
        for node in sorted(functions, key=start)
        if any(_is_kernel(source, each) for each in node.decorator_list)
    ]


def _is_kernel(source: Source, decorator: ast.expr) -> bool:
    """A package may take `wp` from a module of its own."""
    name = source.dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
    return f".{name}".endswith((".warp.kernel", ".wp.kernel"))
