"""Chooses the block shapes that a kernel is judged under."""

from math import prod
from typing import NamedTuple

from ptxlint.analysis.kernel import Kernel
from ptxlint.core.block import BlockShape
from ptxlint.core.launch import Launch

MOST_THREADS = 1024
_MOST_LAUNCHES = 4
_USUAL: dict[int, tuple[BlockShape, ...]] = {
    1: ((256, 1, 1), (128, 1, 1)),
    2: ((32, 8, 1), (16, 16, 1)),
    3: ((32, 4, 2), (8, 8, 8)),
}


class Shapes(NamedTuple):
    choices: tuple[BlockShape, ...]
    is_known: bool
    """The kernel runs with each of them. If not, they are usual ones, and a finding must hold for all."""


def choose_shapes(kernel: Kernel, configured: BlockShape | None, launches: tuple[Launch, ...]) -> Shapes:
    directives = kernel.function.directives
    if required := configured or _as_shape(directives.get("reqntid", ())):
        return Shapes((required,), is_known=True)
    if launched := tuple(
        dict.fromkeys(filter(None, (_as_shape(tuple(n or 0 for n in each.block)) for each in launches)))
    ):
        return Shapes(launched[:_MOST_LAUNCHES], is_known=True)
    registers = kernel.ssa.specials
    usual = _USUAL[3 if "%tid.z" in registers else 2 if "%tid.y" in registers else 1]
    if bound := _as_shape(directives.get("maxntid", ())):
        usual = tuple(shape for shape in usual if prod(shape) <= prod(bound)) or (_fitted(bound, usual[0]),)
    return Shapes(usual, is_known=False)


def shape_text(shape: BlockShape) -> str:
    return "x".join(map(str, shape))


def _as_shape(numbers: tuple[int, ...]) -> BlockShape | None:
    x, y, z = (*numbers, 1, 1, 1)[:3]
    return (x, y, z) if numbers and min(x, y, z) > 0 and x * y * z <= MOST_THREADS else None


def _fitted(bound: BlockShape, usual: BlockShape) -> BlockShape:
    """`__launch_bounds__` gives only a product, so a kernel that reads `%tid.y` keeps rows of a whole warp."""
    if usual[1] > 1 and bound[1:] == (1, 1) and bound[0] % usual[0] == 0:
        return usual[0], bound[0] // usual[0], 1
    return bound
