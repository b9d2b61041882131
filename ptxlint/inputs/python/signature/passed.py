"""What a launch certainly passes."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence

from ..evaluate.scopes import Origin, Scope
from ..worker.messages import SeenArgument
from .arguments import Argument, Holder, dtype_named
from .facts import Facts
from .reader import ArgumentReader
from .values import Array, Value, integer, product

_LONGEST_SPELLING = 40


def certain_arguments(
    values: Value, origins: Sequence[Origin] | None, scope: Scope, facts: Facts, reader: ArgumentReader
) -> tuple[SeenArgument, ...] | None:
    """None unless their number is certain. `facts` has reached the launch, and `reader` has a `CertainTracer`."""
    is_in_doubt = facts.may_test_types() or not facts.has_certain_callers(scope)
    if not isinstance(values, tuple) or (origins is None and is_in_doubt):
        return None
    if origins is None or len(origins) != len(values):
        return (SeenArgument(),) * len(values)
    pairs = zip(origins, values, strict=True)
    return tuple(_argument(origin, value, reader, is_in_doubt=is_in_doubt) for origin, value in pairs)


def _argument(origin: Origin, value: Value, reader: ArgumentReader, *, is_in_doubt: bool) -> SeenArgument:
    """Where it `is_in_doubt` which values reach the launch, only a type that is written in the launch counts."""
    argument = reader.read(*origin) if not is_in_doubt or _shows_its_type(origin.node) else Argument()
    if not argument.holder and not is_in_doubt and _is_annotated_as_float(origin):
        return SeenArgument(Holder.PYTHON_NUMBER, "float64", ast.unparse(origin.node), is_annotated=True)
    if not argument.holder:
        return SeenArgument()
    spelling = ast.unparse(origin.node)
    # The name of a record's dtype says nothing, and its fields may have been taken for an axis.
    dtype = argument.dtype if argument.dtype and argument.dtype not in reader.records else ""
    return SeenArgument(
        argument.holder,
        dtype,
        spelling if len(spelling) <= _LONGEST_SPELLING else "",
        value if isinstance(value, int | float) and abs(value) < math.inf else None,
        integer(product(value.shape)) if dtype and isinstance(value, Array) else None,
    )


def _is_annotated_as_float(origin: Origin) -> bool:
    """True for a parameter that keeps its value, of a function with no caller in sight."""
    node, scope = origin
    if not (isinstance(node, ast.Name) and isinstance(scope.node, ast.FunctionDef)) or scope.call:
        return False
    parameters = (item for item in ast.walk(scope.node.args) if isinstance(item, ast.arg) and item.arg == node.id)
    is_float = any(item.annotation and ast.unparse(item.annotation) == "float" for item in parameters)
    return is_float and not scope.binders(node.id)


def _shows_its_type(node: ast.AST) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(_, ast.Constant()):
            return True
        case ast.Call(ast.Attribute(_, name)):
            return dtype_named(name) is not None
    return False
