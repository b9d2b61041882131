"""What shuffles, votes and reductions give each lane. Their operands have an item for every lane."""

from collections.abc import Sequence

import numpy as np

from ptxlint.analysis.dryrun.operations import Array, is_integer_type, writer
from ptxlint.analysis.dryrun.trace import Mask
from ptxlint.analysis.threads.vectors import FULL_WARP, WARP_SIZE
from ptxlint.ptx.opcodes import Opcode

_LANES = np.arange(WARP_SIZE)
_REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def ballot(mask: Mask) -> Array:
    """For each thread, the lanes of its warp that are in `mask`."""
    return np.packbits(mask, bitorder="little").view("<u4").astype(np.int64).repeat(WARP_SIZE)


def collective(code: Opcode, operands: Sequence[Array], mask: Mask) -> tuple[Array, Array] | None:
    """The result, and the predicate that may come with it. None if the instruction is not modelled."""
    name, qualifiers = code.name, code.qualifiers
    if name == "shfl":
        return _shuffle(code, *operands[:3])
    if name in ("bar", "barrier"):
        votes = operands[-1][mask] != 0
        total = votes.sum() if "popc" in qualifiers else votes.all() if "and" in qualifiers else votes.any()
        return np.array([total], np.int64), mask
    peers: Array = ballot(mask) & operands[-1] if "sync" in qualifiers and operands else ballot(mask)
    if name == "activemask":
        return peers, mask
    if name == "elect":
        is_first = peers & -peers == 1 << np.resize(_LANES, mask.size)
        return np.frexp(peers & -peers)[1].astype(np.int64) - 1, is_first
    if name == "vote":
        ayes = ballot(operands[0] != 0) & peers
        results = {"any": ayes != 0, "all": ayes == peers, "uni": (ayes == 0) | (ayes == peers)}
        return next((results[mode] for mode in results if mode in qualifiers), ayes), mask
    if name not in ("match", "redux") or not is_integer_type(code.type):
        return None
    rows = writer(code.type)(operands[0]).reshape(-1, WARP_SIZE).repeat(WARP_SIZE, axis=0)
    if name == "match":
        equal = (rows == writer(code.type)(operands[0])[:, None]).ravel()
        same = np.packbits(equal, bitorder="little").view("<u4") & peers
        return (same if "any" in qualifiers else np.where(same == peers, peers, 0)), same == peers
    mode = next((mode for mode in _REDUCTIONS if mode in qualifiers), "add")
    neutral = {"min": 1 << 32, "max": -1 << 32, "and": FULL_WARP}.get(mode, 0)
    return _REDUCTIONS[mode].reduce(np.where(peers[:, None] >> _LANES & 1, rows, neutral), axis=1), mask


def _shuffle(code: Opcode, data: Array, amount: Array, clamp: Array) -> tuple[Array, Array]:
    threads = np.arange(data.size)
    lane, amount, segment = threads & 31, amount & 31, clamp >> 8 & 31
    limit = lane & segment | clamp & 31 & ~segment
    if "up" in code.qualifiers:
        source = lane - amount
        is_valid = source >= limit
    else:
        if "down" in code.qualifiers:
            source = lane + amount
        else:
            source = lane ^ amount if "bfly" in code.qualifiers else lane & segment | amount & ~segment
        is_valid = source <= limit
    return data[np.where(is_valid, threads - lane + source, threads)], is_valid
