"""The offsets that a Triton kernel computes in 32 bits.

Its front end finds them in the source. The PTX lacks many, since a stride that no launch gives is compiled as 1.
"""

from typing import Literal, NamedTuple

from ptxlint.core.finding import Frame


class NarrowOffset(NamedTuple):
    """A 32-bit product of an index and a size, which goes into an address under one launch."""

    product: Frame
    taken_at: Frame
    """Where the program's id is taken, or the index is loaded. One conversion there widens all its products."""
    index_text: str
    size_text: str
    is_loaded: bool
    is_width_known: bool
    """False for a loaded index whose dtype no launch shows."""
    size_role: Literal["stride", "length", "tile"]
    """A tile's side, or a small number, only turns the index into that of an element or a row."""
    is_outermost: bool
    """True if it is the first product in its address, which by convention has the largest stride."""
    steps_over_rows: bool
    """False if each index addresses just one number, is a remainder, or steps through a table of indices."""
    is_stored: bool
    largest: int | None
    """Its value in the launch's first or last program, whichever is larger."""
    tensor: str
    elements: int | None
    """Of the tensor that it addresses."""
    launch: Frame | None
