"""The sizes at a Triton launch: its grid, its tensors' elements and their strides.

None of them goes into the compile, where a known stride would change which accesses look contiguous.
"""

from __future__ import annotations

import ast
import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin
from ..evaluate.source import last_name
from ..signature.facts import Facts
from ..signature.sizes import MOST_ROWS, Configuration, with_sizes
from ..signature.values import Array, RoundedUp, Value, axes_of, integer
from ..worker.messages import SeenLaunch


class Sizes:
    def __init__(self, facts: Facts, tracer: Tracer) -> None:
        self._facts = facts
        self._tracer = tracer

    def elements(self, tensor: Origin) -> int | None:
        shape = self._shape(tensor)
        return None if shape is None else math.prod(shape)

    def number(self, argument: Origin) -> int | None:
        """Returns the value of `x.stride(0)`, `x.size(1)` and the like, also by way of a variable."""
        origins = list(self._tracer.origins(argument))
        match origins[0].node if len(origins) == 1 else None:
            case ast.Call(ast.Attribute(owner, "stride" | "size" as method), [written]):
                scope = origins[0].scope
                shape, axis = self._shape(Origin(owner, scope)), self._facts.value(written, scope)
                if shape is not None and isinstance(axis, int) and -len(shape) <= axis < len(shape):
                    return shape[axis] if method == "size" else math.prod(shape[axis:][1:])
        return None

    def grid(self, launch: Origin, constants: Mapping[str, Any]) -> tuple[int | None, ...]:
        """`constants` are what a grid that is a function is given."""
        values = (self._facts.value(*extent) for extent in self._extents(launch, constants))
        return tuple(int(value) if isinstance(value, int) else None for value in values)

    def formulas(self, launch: Origin, constants: Mapping[str, Any], passed: Sequence[Value]) -> SeenLaunch:
        """Returns a launch with the formulas of the grid and the `passed` arguments, and the grid's unclamped sizes.

        It has neither if the launch is in doubt.
        """
        extents, call = self._extents(launch, constants), launch.node
        if not 1 <= len(extents) <= 3 or not isinstance(call, ast.Call):
            return SeenLaunch()
        grid = tuple(self._facts.value(*extent) for extent in extents)
        place = SeenLaunch(*launch.scope.source.location(call))
        seen = with_sizes(place, Configuration(grid, 1, 0), passed, self._facts.known_tests(), [None] * len(passed))
        if not seen.host_sizes or self._facts.is_doubtful:
            return SeenLaunch()
        (sizes,) = seen.host_sizes
        axes, conditions = list(sizes.grid), list(sizes.conditions)
        for axis, (blocks, (node, scope)) in enumerate(zip(grid, extents, strict=True)):
            # A constant size gets a name, since the number of programs alone does not show the remainder.
            match blocks, node:
                case RoundedUp(), ast.UnaryOp(_, ast.BinOp(ast.UnaryOp(_, size))):
                    name = f"{'' if isinstance(size, ast.Constant) else ast.unparse(size)}#axis{axis}"
                    axes[axis] = "ceil", ("truediv", name, blocks.divisor)
                    conditions.append(("==", name, self._facts.value(size, scope)))
        sizes = sizes._replace(grid=tuple(axes), block=(), conditions=tuple(conditions))
        x, y, z = map(integer, axes_of(grid))
        if max(y or 0, z or 0) > MOST_ROWS:
            return place._replace(grid=(x, y, z))
        # Only a launch that may be refused needs its line.
        return (seen if any(seen.unclamped_grid[1:]) else SeenLaunch())._replace(host_sizes=(sizes,))

    def _extents(self, launch: Origin, constants: Mapping[str, Any]) -> Sequence[Origin]:
        subscript = getattr(launch.node, "func", None)
        if not isinstance(subscript, ast.Subscript):
            return ()
        origins = list(self._tracer.origins(Origin(subscript.slice, launch.scope)))
        if len(origins) != 1:
            return ()
        node, scope = origins[0]
        match node:
            case ast.Lambda(_, body) | ast.FunctionDef(body=[ast.Return(ast.expr() as body)]):
                node = body
        if not isinstance(node, ast.Tuple | ast.List):
            return ()
        # A copy stands outside the lambda, so its names are looked up where the lambda is written.
        extents = (_AsArithmetic(constants).visit(copy.deepcopy(extent)) for extent in node.elts)
        return [Origin(ast.fix_missing_locations(extent), scope) for extent in extents]

    def _shape(self, tensor: Origin) -> tuple[int, ...] | None:
        """Returns None for a slice or a transpose, whose shape does not give its strides."""
        array: Value = self._facts.value(*tensor)
        if not isinstance(array, Array) or not all(isinstance(extent, int) for extent in array.shape):
            return None
        is_view = any(isinstance(node, ast.Subscript | ast.Attribute) for node, _ in self._tracer.origins(tensor))
        return None if is_view else array.shape


class _AsArithmetic(ast.NodeTransformer):
    """Writes `triton.cdiv(n, meta["BLOCK"])` as arithmetic on numbers."""

    def __init__(self, constants: Mapping[str, Any]) -> None:
        self._constants = constants

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if isinstance(node.slice, ast.Constant) and isinstance(name := node.slice.value, str):
            return ast.copy_location(ast.Constant(self._constants.get(name)), node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if last_name(node.func) != "cdiv" or len(node.args) != 2:
            return node
        size, step = node.args
        quotient = ast.BinOp(ast.UnaryOp(ast.USub(), size), ast.FloorDiv(), step)
        return ast.copy_location(ast.UnaryOp(ast.USub(), quotient), node)
