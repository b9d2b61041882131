"""How the matrix of a `wmma` load or store lies in memory, and how ptxas spreads it over a warp.

The ISA leaves the second open. This is what ptxas does for sm_90, where it uses the fragments of `mma`: each group of
four lanes takes one of eight rows or columns, and each lane a short run of elements along the other axis.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

_SHAPE = re.compile(r"m(8|16|32)n(8|16|32)k(4|8|16)")
_ELEMENT_BYTES = {"s8": 1, "u8": 1, "f16": 2, "bf16": 2, "tf32": 4, "f32": 4, "s32": 4, "f64": 8}
MATRIX_ROW_BYTES = 16
"""`ldmatrix` moves rows of this size, eight at a time."""


class Tile(NamedTuple):
    """A line is a row of a row-major matrix, or a column of a column-major one. Lines are a stride apart."""

    lines: int
    line_length: int
    """In elements, which is also the default stride."""
    element_bytes: int
    run: int
    """How many neighbouring elements a lane holds."""
    runs_along_lines: bool
    """False where a lane fetches each element of its run from another line."""
    uses_ldmatrix: bool

    @property
    def access_bytes(self) -> int:
        """What one lane moves at once."""
        if self.uses_ldmatrix:
            return MATRIX_ROW_BYTES
        return self.element_bytes * (self.run if self.runs_along_lines else 1)


def tile_of(qualifiers: Collection[str], element: str, space: str | None) -> Tile | None:
    """None for `wmma.mma`, and for elements of less than a byte."""
    shape = next(filter(None, map(_SHAPE.fullmatch, qualifiers)), None)
    matrix = next((name for name in "abcd" if name in qualifiers), None)
    if shape is None or matrix is None or element not in _ELEMENT_BYTES:
        return None
    m, n, k = map(int, shape.groups())
    rows, columns = {"a": (m, k), "b": (k, n)}.get(matrix, (m, n))
    size, is_factor, is_row_major = _ELEMENT_BYTES[element], matrix in "ab", "row" in qualifiers
    # A factor's runs lie along k. A wide accumulator is held transposed.
    runs_along_rows = matrix == "a" or (not is_factor and m >= n)
    # A warp can transpose 16-bit elements in its registers, so it always fetches them along the lines.
    along = size == 2 or runs_along_rows == is_row_major
    lines, length = (rows, columns) if is_row_major else (columns, rows)
    run = max(4 // size, 1) if is_factor else 2
    return Tile(lines, length, size, run, along, is_factor and along and size <= 2 and space == "shared")
