"""The Numba worker's own messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Compiled(NamedTuple):
    name: str
    path: str
    signature: str
    ptx: str
    parameters: Sequence[str]
    fastmath: bool
    max_registers: int | None
    blocks: Sequence[Sequence[int]] = ()
    assumes: Sequence[str] = ()
    alternatives: Sequence[str] = ()
    """The PTX under other plausible types or values."""
    has_guessed_values: bool = False


class Launched(NamedTuple):
    name: str
    how: str
    """Where it ran, or why it was skipped."""


KINDS = (Compiled, Launched)
