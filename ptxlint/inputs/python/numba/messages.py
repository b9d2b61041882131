"""The Numba worker's own messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..worker.messages import SeenCall, SeenLaunch

UNCALLED = "no checked kernel calls the device function `{}`"


class Build(NamedTuple):
    """A part of a message: those fields of `Compiled` that change with the types."""

    ptx: str
    slots: Sequence[tuple[int, str, int, int, str, str, int, bool]]
    launches: Sequence[SeenLaunch]


class Compiled(NamedTuple):
    name: str
    path: str
    signature: str
    ptx: str
    parameters: Sequence[str]
    fastmath: bool
    max_registers: int | None
    slots: Sequence[tuple[int, str, int, int, str, str, int, bool]]
    """The fields of a `core.launch.Slot` for each parameter of the PTX."""
    launches: Sequence[SeenLaunch] = ()
    assumes: Sequence[str] = ()
    alternatives: Sequence[Build] = ()
    """The kernel under other plausible types or values."""
    has_guessed_values: bool = False
    functions: Sequence[tuple[str, int]] = ()
    """Where the kernel and each function that it calls are defined."""
    has_recorded_types: bool = False
    calls: Sequence[SeenCall] = ()


class Broken(NamedTuple):
    """The toolchain cannot compile even an empty kernel."""

    cause: str
    python: str
    """The interpreter's version."""
    versions: Sequence[str]
    """Of the packages that take part."""
    missing: str = ""
    """The package to install, if that is the cause."""


KINDS = (Compiled, Broken)
