"""Tells the host's Python from code that may be compiled for the device, by a file's syntax alone."""

from __future__ import annotations

import ast
import functools

from ..evaluate.source import Source, last_name

_ONLY_ON_THE_HOST = {"to_device", "device_array", "device_array_like", "copy_to_host", "copy_to_device", "synchronize"}
_ONLY_ON_THE_DEVICE = {"threadIdx", "blockIdx", "syncthreads", "atomic", "program_id"}
_HOST_DECORATORS = ("staticmethod", "classmethod", "property", "pytest.", "unittest.", "click.", "torch.", "functools.")


def runs_on_the_host(source: Source, node: ast.AST) -> bool:
    """True if `node` is in no function, or in one that nothing is seen to compile."""
    outer: ast.AST | None = node
    while outer is not None and not isinstance(outer, ast.stmt):
        if isinstance(outer, ast.Lambda):
            return False
        outer = source.parents.get(outer)
    functions = [owner for owner in source.enclosing(node) if not isinstance(owner, ast.ClassDef)]
    return all(_is_plain_python(source, function) for function in functions)


@functools.cache
def _is_plain_python(source: Source, function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """A decorator may compile a function, and so may whatever the function is passed or returned to."""
    attributes = [node for node in ast.walk(function) if isinstance(node, ast.Attribute)]
    decorators = [source.dotted(getattr(node, "func", node)) for node in function.decorator_list]
    if any(name.endswith("jit") for name in decorators):
        return False
    is_innermost = not any(isinstance(node, ast.FunctionDef) and node is not function for node in ast.walk(function))
    if is_innermost and any(node.attr in _ONLY_ON_THE_HOST and _is_called(source, node) for node in attributes):
        return True
    if any(node.attr in _ONLY_ON_THE_DEVICE or source.dotted(node).endswith("cuda.grid") for node in attributes):
        return not is_innermost and not decorators
    mentions = (node for node in source.nodes if last_name(node) == function.name)
    is_handed_on = any(not _is_called(source, node) for node in mentions)
    return not is_handed_on and all(name.startswith(_HOST_DECORATORS) for name in decorators)


def _is_called(source: Source, node: ast.AST) -> bool:
    parent = source.parents[node]
    return isinstance(parent, ast.Call) and parent.func is node
