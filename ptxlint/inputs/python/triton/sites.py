"""Finds a file's Triton kernels, from its syntax alone."""

from __future__ import annotations

import ast
from typing import NamedTuple

from ..evaluate.source import Source, last_name, start

CLUE = r"triton"
_JIT = ("triton.jit", "triton.runtime.jit", "triton.runtime.jit.jit")


class Site(NamedTuple):
    node: ast.FunctionDef
    jit: ast.expr
    """The decorator."""

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def needs_a_launch(self) -> bool:
        """A decorator of the user's may make a function that launches the kernel."""
        others = (last_name(getattr(node, "func", node)) for node in self.node.decorator_list if node is not self.jit)
        return set(others) <= {"autotune", "heuristics"}


def find_sites(source: Source) -> list[Site]:
    """Kernels and their helpers have the same decorator. A helper returns a value, or another function calls it."""
    functions = (node for node in source.nodes if isinstance(node, ast.FunctionDef))
    jitted = [Site(node, each) for node in functions for each in node.decorator_list if _is_jit(source, each)]
    if not jitted:
        return []
    launched = {last_name(launched_kernel(call) or call) for call in source.calls}
    called = {last_name(node) for site in jitted for node in ast.walk(site.node) if isinstance(node, ast.Name)}

    def is_kernel(function: ast.FunctionDef) -> bool:
        if function.name in launched or any(
            last_name(getattr(each, "func", each)) in ("autotune", "heuristics") for each in function.decorator_list
        ):
            return True
        returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))
        return function.name not in called and not returns

    return sorted((site for site in jitted if is_kernel(site.node)), key=lambda site: start(site.node))


def launched_kernel(call: ast.Call) -> ast.expr | None:
    """The `kernel` of `kernel[grid](...)`, also inside torch's `wrap_triton`."""
    match call.func:
        case ast.Subscript(ast.Call(wrapper, [kernel])) if last_name(wrapper) in ("wrap_triton", "capture_triton"):
            return kernel
        case ast.Subscript(kernel):
            return kernel
    return None


def _is_jit(source: Source, decorator: ast.expr) -> bool:
    name = source.dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
    return name in _JIT or name.endswith(".triton.jit")
