"""What the shape of a block and of its tile says about a bank conflict, which decides the edits that could clear it."""

from collections.abc import Sequence
from math import prod

from ptxlint.analysis.cost.banks import Conflict
from ptxlint.analysis.cost.requests import ROW_OF_BANKS, WORD_BYTES
from ptxlint.analysis.kernel import Launched
from ptxlint.core.gpu import WARP_SIZE


def spans_rows(launched: Launched, conflict: Conflict) -> bool:
    """True if lanes meet only because a warp of a narrow block covers several rows."""
    return conflict.has_adjacent_lanes and has_narrow_block(launched)


def has_narrow_block(launched: Launched) -> bool:
    return launched.shape[0] < min(WARP_SIZE, prod(launched.shape))


def is_padded_by_hand(conflicts: Sequence[Conflict]) -> bool:
    """True if the tile's author made its rows an odd number of words long."""
    return any(conflict.step >= ROW_OF_BANKS // 2 and conflict.step // WORD_BYTES % 2 for conflict in conflicts)
