"""Which stride would free `wmma` tiles in shared memory of bank conflicts."""

from collections.abc import Sequence

import numpy as np

from ptxlint.analysis.cost.requests import ROW_OF_BANKS, count
from ptxlint.analysis.dryrun.matrices import pieces
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.tiles import MATRIX_ROW_BYTES


def constant_pitch(kernel: Kernel, access: Access) -> int | None:
    """The bytes from one row of a `wmma` tile to the next. None for other accesses, and for a run-time stride."""
    if access.tile is None or access.extent is None:
        return None
    stride = kernel.ranges.integer(access.extent, access.value.block)
    return stride.low * access.tile.element_bytes if stride.is_constant else None


def better_pitch(accesses: Sequence[Access], pitch: int) -> int | None:
    """The least one above `pitch` that keeps the rows aligned, and at which none of these tiles conflicts."""
    longer = range(pitch + MATRIX_ROW_BYTES, pitch + ROW_OF_BANKS, MATRIX_ROW_BYTES)
    distinct = {access.tile: access for access in accesses}.values()
    return next((each for each in longer if not any(_conflicts(access, each) for access in distinct)), None)


def _conflicts(access: Access, pitch: int) -> bool:
    assert access.tile is not None
    start = np.zeros(WARP_SIZE, np.int64)
    first = pieces(access, start, start + pitch // access.tile.element_bytes)[0]
    taken, ideal = count("shared", first.bases, first.lanes, access.size)
    return bool(taken[0] > ideal[0])
