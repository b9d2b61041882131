"""The ways in which a launch is written."""

from __future__ import annotations

import ast


def configured_kernel(node: ast.AST) -> ast.expr | None:
    """The kernel of what may be `kernel[grid, block]`, `kernel[configuration]` or `kernel.forall(n)`."""
    match node:
        case ast.Subscript(kernel, ast.Tuple([_, _, *_]) | ast.Name() | ast.Call() | ast.Attribute()):
            return kernel
        case ast.Call(ast.Attribute(kernel, "forall")):
            return kernel
    return None
