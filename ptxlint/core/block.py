"""Block shapes, and which of them CUDA allows. The limits are the same on every architecture."""

from collections.abc import Sequence
from math import prod

BlockShape = tuple[int, int, int]

MAX_BLOCK_THREADS = 1024
MAX_BLOCK_SHAPE: BlockShape = (1024, 1024, 64)


def padded(sizes: Sequence[int]) -> BlockShape:
    """One to three sizes as a `dim3` takes them: an axis that is left out has size 1."""
    x, y, z = (*sizes, 1, 1, 1)[:3]
    return x, y, z


def block_fault(shape: BlockShape) -> str | None:
    """Why a launch with this shape fails, or None if it does not."""
    block = f"a block of {shape_text(shape)}"
    if min(shape) < 1:
        return f"{block} has no threads"
    if prod(shape) > MAX_BLOCK_THREADS:
        return f"{block} has {prod(shape)} threads, and CUDA allows {MAX_BLOCK_THREADS}"
    if shape[2] > MAX_BLOCK_SHAPE[2]:
        return f"{block} has {shape[2]} threads along z, and CUDA allows {MAX_BLOCK_SHAPE[2]}"
    return None


def legal_block(sizes: Sequence[int | None]) -> BlockShape | None:
    """The shape of one to three sizes. None if a size is not known, or if CUDA refuses the shape."""
    shape = padded([size or 0 for size in sizes])
    return shape if 1 <= len(sizes) <= 3 and block_fault(shape) is None else None


def shape_text(shape: BlockShape) -> str:
    return "x".join(map(str, shape))


def index_of(number: int, extent: Sequence[int | None]) -> BlockShape:
    """Returns the x, y and z of a thread or a block, from its number. An extent that is not known counts as 1."""
    x, y, z = (size or 1 for size in extent)
    return number % x, number // x % y, number // (x * y) % z
