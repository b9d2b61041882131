"""The facts of one launch: those of its block's shape, with the sizes and arguments that are known put in."""

from collections.abc import Callable

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.block import BlockFacts
from ptxlint.analysis.threads.uniformity import Known
from ptxlint.core.launch import Extent

_AXES = ("x", "y", "z")


def known_numbers(launched: Launched, block_index: Extent | None = None) -> Callable[[Value], Known | None]:
    """Gives the number in an integer parameter or a register of the grid, where the launch states it."""
    launch, parameters = launched.launch, launched.kernel.parameters
    index = block_index or [0 if extent == 1 else None for extent in launch.grid]
    registers = {f"%nctaid.{axis}": extent for axis, extent in zip(_AXES, launch.grid, strict=True)}
    registers |= {f"%ctaid.{axis}": number for axis, number in zip(_AXES, index, strict=True)}

    def number_in(value: Value) -> Known | None:
        if value.op != "param":
            number = registers.get(value.name)
            return None if number is None else Known(number)
        parameter = parameters.get(value.name)
        if parameter is None or parameter.usual_value is not None or value.opcode.is_float or value.number:
            return None
        given = launched.arguments.number(parameter)
        if given is not None:
            return None if isinstance(given, float) else Known(int(given))
        return Known(factor, is_exact=False) if (factor := launched.arguments.factor(parameter)) > 1 else None

    return number_in


def launch_facts(launched: Launched) -> BlockFacts:
    launch = launched.launch
    is_bare = not any(launch.grid) and all(
        given is None for given in (*launch.arguments, *launch.shapes, *launch.multiples)
    )
    return launched.facts if is_bare else facts_of_block(launched, None)


def corner_facts(launched: Launched) -> list[BlockFacts]:
    """Of the grid's first block and of its last. An index along an axis of unknown extent stays unknown."""
    grid = launched.launch.grid
    x, y, z = (extent and extent - 1 for extent in grid)
    i, j, k = (extent and 0 for extent in grid)
    return [facts_of_block(launched, (i, j, k)), facts_of_block(launched, (x, y, z))] if x or y or z else []


def facts_of_block(launched: Launched, block_index: Extent | None) -> BlockFacts:
    kernel = launched.kernel
    return BlockFacts(kernel, kernel.pointers, kernel.ranges, launched.shape, known_numbers(launched, block_index))
