"""Invents the shapes and the grid of a launch on Numba's arrays, and picks the blocks that come nearest their ends."""

from collections.abc import Iterator, Sequence
from itertools import product

from ptxlint.analysis.cases.case import Case
from ptxlint.analysis.cases.grids import grid_of, last_block
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Launched

_SPARE_THREADS = 5
"""How far an invented extent reaches into its last block."""


def at_the_corners(launched: Launched) -> Case:
    ends = (dict.fromkeys((0, extent - 1)) for extent in grid_of(launched))
    return Case(blocks=tuple((x, y, z) for x, y, z in product(*ends)), has_exact_arrays=True)


def at_the_end(launched: Launched) -> Case:
    return Case(blocks=(last_block(launched),), has_exact_arrays=True)


def past_the_end(launched: Launched) -> tuple[Launched, Case]:
    """Returns the launch with one more block along each axis, and the case of the blocks that follow its last one."""
    last = last_block(launched)
    blocks = [[at + (axis == moved) for axis, at in enumerate(last)] for moved in _used_axes(launched)]
    x, y, z = (at + 2 for at in last)
    longer = Launched(launched.kernel, launched.launch._replace(grid=(x, y, z)), launched.shape)
    return longer, Case(blocks=tuple((x, y, z) for x, y, z in blocks), has_exact_arrays=True)


def grids_over_known_shapes(launched: Launched) -> Iterator[Launched]:
    """Yields the launch with each grid that rounding up one of its extents, along each axis, would give."""
    launch = launched.launch
    known = {extent for shape in launch.shapes for extent in shape or () if extent}
    sizes = [launch.elements] if launch.elements else sorted(known, reverse=True)
    for extents in product(*(sizes if axis in _used_axes(launched) else [1] for axis in range(3))):
        yield _covering(launched, extents)


def with_equal_shapes(launched: Launched, grown: Parameter | None = None, fitting: Sequence[int] = ()) -> Launched:
    """Returns the launch with one ragged extent for every axis of every array, and a grid that covers them.

    The array `grown` is a few blocks longer than the others, and the grid covers that. Along its `fitting` axes the
    grid has no spare threads. The scalars are left open, since those that the launch gives suit other shapes.
    """
    parameters = launched.kernel.parameters.values()
    extent, longer = (blocks * max(launched.shape) + _SPARE_THREADS for blocks in (3, 5))
    ranks = [0] * (max(parameter.position for parameter in parameters) + 1)
    for parameter in parameters:
        ranks[parameter.position] += parameter.role is Role.STRIDE
    shapes = [(extent,) * rank for rank in ranks]
    if grown:
        extent = longer
        shapes[grown.position] = (extent,) * ranks[grown.position]
    extents = [extent if axis in _used_axes(launched) else 1 for axis in range(3)]
    for axis in fitting:
        extents[axis] = max(extents[axis] - extents[axis] % launched.shape[axis], 1)
    launch = launched.launch._replace(shapes=tuple(shapes), arguments=(), buffers=())
    return _covering(Launched(launched.kernel, launch, launched.shape), extents)


def _covering(launched: Launched, extents: Sequence[int]) -> Launched:
    x, y, z = (-(-extent // threads) for extent, threads in zip(extents, launched.shape, strict=True))
    return Launched(launched.kernel, launched.launch._replace(grid=(x, y, z)), launched.shape)


def _used_axes(launched: Launched) -> list[int]:
    return [axis for axis, name in enumerate("xyz") if f"%ctaid.{name}" in launched.kernel.ssa.specials]
