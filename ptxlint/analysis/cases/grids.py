"""Invents the grid where the launch leaves it open, and chooses the few blocks that a case runs."""

from math import prod

from ptxlint.analysis.cases.case import Case, Sizing, syncs_the_grid
from ptxlint.analysis.kernel import Launched
from ptxlint.core.block import BlockShape
from ptxlint.core.gpu import MAX_GRID, MAX_OPT_IN_BYTES

FIRST_BLOCK = (0, 0, 0)
_OPEN_EXTENT = 6
_MOST_THREADS = 1 << 29
"""Along an axis that has grown. With more, an index of 32 bits might wrap."""
_COOPERATING_GRID = (2, 1, 1)
"""All blocks must run where they wait for each other, so this replaces even a grid that the launch gives."""
_WITHIN_ONE_BLOCK = (Sizing.ONE_BLOCK, Sizing.SMALL, Sizing.TINY)


def grid_of(launched: Launched, case: Case | None = None) -> BlockShape:
    """An open axis grows to hold the case's blocks, and one more so that a far block is not also the last."""
    extents = list(_usual_grid(launched))
    for block in case.blocks if case else ():
        for axis, index in enumerate(block):
            if index >= extents[axis] and can_hold(launched, axis, index):
                extents[axis] = index + 2
    return extents[0], extents[1], extents[2]


def can_hold(launched: Launched, axis: int, index: int) -> bool:
    """True if the grid has a block at this index, or is open and can grow to have one."""
    if index < _usual_grid(launched)[axis]:
        return index >= 0
    is_open = launched.launch.grid[axis] is None and not syncs_the_grid(launched)
    return is_open and index + 2 <= min(MAX_GRID[axis], _MOST_THREADS // prod(launched.shape))


def _usual_grid(launched: Launched) -> BlockShape:
    """An open axis that the kernel never reads is 1, unless the launch divides a size into blocks along it."""
    if syncs_the_grid(launched):
        return _COOPERATING_GRID
    specials = (
        {*launched.kernel.ssa.specials, "%ctaid.x"} if launched.launch.is_rounded_up else launched.kernel.ssa.specials
    )
    x, y, z = (
        min(max(extent, 1), most) if extent is not None else _OPEN_EXTENT if f"%ctaid.{axis}" in specials else 1
        for axis, extent, most in zip("xyz", launched.launch.grid, MAX_GRID, strict=True)
    )
    return x, y, z


def blocks_of(launched: Launched, case: Case) -> list[BlockShape]:
    """The first block, the last if the grid is known, and then one that is at no edge, whose costs are typical."""
    if syncs_the_grid(launched):
        return [FIRST_BLOCK, last_block(launched)]
    if case.blocks or case.sizing in _WITHIN_ONE_BLOCK:
        return list(case.blocks or [FIRST_BLOCK])
    x, y, z = (min(1, (extent - 1) // 2) for extent in grid_of(launched))
    ends = [FIRST_BLOCK, last_block(launched)] if all(launched.launch.grid) else [FIRST_BLOCK]
    return [*(block for block in dict.fromkeys(ends) if block != (x, y, z)), (x, y, z)]


def with_neighbours(launched: Launched, case: Case) -> Case:
    """Adds blocks so that, for each axis of the grid, two blocks differ along that axis alone."""
    x, y, z = (min(1, extent - 1) for extent in grid_of(launched))
    before = [(x - 1, y, z), (x, y - 1, z), (x, y, z - 1)]
    blocks = {*blocks_of(launched, case), (x, y, z), *(block for block in before if min(block) >= 0)}
    return case._replace(blocks=tuple(sorted(blocks, key=lambda block: block[::-1])))


def last_block(launched: Launched) -> BlockShape:
    x, y, z = grid_of(launched)
    return x - 1, y - 1, z - 1


def block_number(index: BlockShape, grid: BlockShape) -> int:
    return index[0] + grid[0] * (index[1] + grid[1] * index[2])


def shared_bytes_of(launched: Launched) -> int:
    """Dynamic shared memory that the launch leaves open is as large as any GPU's."""
    if launched.launch.shared_bytes is not None:
        return min(max(launched.launch.shared_bytes, 0), MAX_OPT_IN_BYTES)
    return MAX_OPT_IN_BYTES
