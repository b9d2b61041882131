"""The address that each lane touches in an asynchronous copy, or in a matrix load or store.

Each is put as ordinary accesses of `access.size` bytes a lane, whose lanes share wavefronts and sectors as those of
any access of that size do. `benchmarks/gpu/matrices.py` measures that they do.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.opcodes import Form
from ptxlint.ptx.tiles import MATRIX_ROW_BYTES, Tile

_GROUPS, _GROUP_LANES = 8, 4


class Piece(NamedTuple):
    """One access by each warp."""

    bases: NDArray[np.int64]
    """For each lane of the block. `access.offset` is still to be added."""
    lanes: NDArray[np.bool_]
    """Those that take part, if they run the instruction."""


def pieces(access: Access, bases: NDArray[np.int64], extent: NDArray[np.int64] | None) -> list[Piece]:
    """`bases` and `extent` hold `access.base` and `access.extent` for each lane of the block's warps."""
    lane = np.arange(len(bases)) % WARP_SIZE
    if access.tile is not None:
        pitch = (access.tile.line_length if extent is None else extent) * access.tile.element_bytes
        return [
            Piece(bases + places[lane % len(places), 0] * pitch + places[lane % len(places), 1], lane < len(places))
            for places in _places(access.tile)
        ]
    if access.form is Form.COPY and access.extent is not None and extent is not None:
        # The operand is either "ignore the source" or how many of its bytes to read.
        return [Piece(bases, (extent == 0) if access.extent.opcode.result_type == "pred" else (extent != 0))]
    return [Piece(bases, lane < access.rows)]


@cache
def _places(tile: Tile) -> list[NDArray[np.int64]]:
    """For each access, each lane's line and its byte within that line."""
    size, line_bytes = tile.access_bytes, tile.line_length * tile.element_bytes
    bands = range(0, tile.lines, _GROUPS)
    if tile.uses_ldmatrix:
        places = [
            (band + row, start)
            for start, band, row in product(range(0, line_bytes, MATRIX_ROW_BYTES), bands, range(_GROUPS))
        ]
    elif tile.runs_along_lines:
        starts = range(0, line_bytes, _GROUP_LANES * size)
        places = [
            (band + group, start + lane * size)
            for start, band, group, lane in product(starts, bands, range(_GROUPS), range(_GROUP_LANES))
        ]
    else:
        firsts = [band + k for band in range(0, tile.lines, _GROUP_LANES * tile.run) for k in range(tile.run)]
        starts = range(0, line_bytes, _GROUPS * size)
        places = [
            (first + lane * tile.run, start + group * size)
            for start, first, group, lane in product(starts, firsts, range(_GROUPS), range(_GROUP_LANES))
        ]
    return [np.array(places[start : start + WARP_SIZE], np.int64) for start in range(0, len(places), WARP_SIZE)]
