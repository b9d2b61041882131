"""The Numba worker's own messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..worker.messages import SeenLaunch


class Compiled(NamedTuple):
    name: str
    path: str
    signature: str
    ptx: str
    parameters: Sequence[str]
    fastmath: bool
    max_registers: int | None
    slots: Sequence[tuple[int, str, int, int, str, str]]
    """The fields of a `core.launch.Slot` for each parameter of the PTX."""
    launches: Sequence[SeenLaunch] = ()
    assumes: Sequence[str] = ()
    alternatives: Sequence[str] = ()
    """The PTX under other plausible types or values."""
    has_guessed_values: bool = False


class Launched(NamedTuple):
    name: str
    how: str
    """Where it ran, or why it was skipped."""


KINDS = (Compiled, Launched)
