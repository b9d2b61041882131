"""Chooses the launches that a kernel is judged under."""

from math import prod

from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.block import BlockShape, legal_block
from ptxlint.core.launch import Launch

_MOST_LAUNCHES = 4
_USUAL: dict[int, tuple[BlockShape, ...]] = {
    1: ((256, 1, 1), (128, 1, 1)),
    2: ((32, 8, 1), (16, 16, 1)),
    3: ((32, 4, 2), (8, 8, 8)),
}


def choose_launches(
    kernel: Kernel, configured: BlockShape | None, launches: tuple[Launch, ...]
) -> list[list[Launched]]:
    """One list for each launch. It has several members where the block is a guess: a finding must hold for all."""
    directives = kernel.function.directives
    if required := configured or legal_block(directives.get("reqntid", ())):
        return [[Launched(kernel, Launch(required), required)]]
    shapes = (legal_block(each.block) for each in launches)
    if launched := list(dict.fromkeys(filter(None, shapes))):
        return [[Launched(kernel, Launch(shape), shape)] for shape in launched[:_MOST_LAUNCHES]]
    registers = kernel.ssa.specials
    usual = _USUAL[3 if "%tid.z" in registers else 2 if "%tid.y" in registers else 1]
    if bound := legal_block(directives.get("maxntid", ())):
        usual = tuple(shape for shape in usual if prod(shape) <= prod(bound)) or (_fitted(bound, usual[0]),)
    return [[Launched(kernel, Launch(), shape) for shape in usual]]


def _fitted(bound: BlockShape, usual: BlockShape) -> BlockShape:
    """`__launch_bounds__` gives only a product, so a kernel that reads `%tid.y` keeps rows of a whole warp."""
    if usual[1] > 1 and bound[1:] == (1, 1) and bound[0] % usual[0] == 0:
        return usual[0], bound[0] // usual[0], 1
    return bound
