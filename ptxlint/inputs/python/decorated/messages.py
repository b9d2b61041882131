"""What the worker tells ptxlint of a compiled module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..evaluate.source import Location
from ..worker.messages import SeenCall, SeenLaunch


class SeenOffset(NamedTuple):
    """A part of a message. The fields are those of `core.offsets.NarrowOffset`."""

    product: Location
    taken_at: Location
    index_text: str
    size_text: str
    is_loaded: bool
    is_width_known: bool
    size_role: Literal["stride", "length", "tile"]
    is_outermost: bool
    steps_over_rows: bool
    is_stored: bool
    largest: int | None
    tensor: str
    elements: int | None
    launch: Location | None


class Entry(NamedTuple):
    """A part of a message."""

    name: str
    display_name: str
    parameters: Sequence[str]
    """One name for each of the entry's parameters."""
    assumes: Sequence[str] = ()
    launches: Sequence[SeenLaunch] = ()
    narrow_offsets: Sequence[SeenOffset] = ()


class Compiled(NamedTuple):
    ptx: str
    entries: Sequence[Entry]
    library: str
    """The package's folder."""
    fast_math_flag: str | None = None
    ptxas: str | None = None
    alternatives: Sequence[tuple[str, Sequence[Entry]]] = ()
    """The PTX and the entries of the same kernels under other plausible types or constants."""
    settle_with: str | None = None
    calls: Sequence[SeenCall] = ()
