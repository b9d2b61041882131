"""The address that each lane touches in an asynchronous copy, or in a matrix load or store.

Each is put as ordinary accesses of `access.size` bytes a lane, in the order that the hardware serves the lanes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.opcodes import Form


class Piece(NamedTuple):
    """One access by each warp."""

    bases: NDArray[np.int64]
    """For each lane of the block. `access.offset` is still to be added."""
    lanes: NDArray[np.bool_]
    """Those that take part, if they run the instruction."""


def pieces(access: Access, bases: NDArray[np.int64], extent: NDArray[np.int64] | None) -> list[Piece]:
    """`bases` and `extent` hold `access.base` and `access.extent` for each lane of the block's warps."""
    lanes = np.ones(len(bases), dtype=np.bool_)
    if access.form is Form.ROWS:
        lanes = np.arange(len(bases)) % WARP_SIZE < access.rows
    elif access.extent is not None and extent is not None:
        lanes = (extent == 0) if access.extent.opcode.result_type == "pred" else (extent != 0)
    return [Piece(bases, lanes)]
