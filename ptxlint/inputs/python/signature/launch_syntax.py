"""The ways in which a launch is written."""

from __future__ import annotations

import ast

from ..evaluate.source import keyword


def launch_parts(call: ast.Call) -> tuple[ast.expr | None, ast.expr | None]:
    """The kernel and the block of `kernel[grid, block](...)` or `kernel.forall(n, block)(...)`."""
    return configuration_parts(call.func)


def configuration_parts(node: ast.AST) -> tuple[ast.expr | None, ast.expr | None]:
    match node:
        case ast.Subscript(kernel, ast.Tuple([_, block, *_])):
            return kernel, block
        case ast.Subscript(kernel, ast.Name() | ast.Call() | ast.Attribute()):
            return kernel, None
        case ast.Call(ast.Attribute(kernel, "forall"), arguments):
            return kernel, arguments[1] if len(arguments) > 1 else keyword(node, "tpb")
    return None, None
