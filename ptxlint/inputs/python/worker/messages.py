"""What the worker tells ptxlint: one JSON object a line, with its class's name under `type`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..evaluate.failures import Rejection
from ..evaluate.source import Location

Sizes = tuple[int | None, int | None, int | None]


class SeenSizes(NamedTuple):
    """A part of a message, with the fields of `core.formulas.HostSizes`."""

    grid: tuple[Any, ...] = ()
    block: tuple[Any, ...] = ()
    arguments: tuple[Any, ...] = ()
    allocations: tuple[tuple[Any, ...] | None, ...] = ()
    shapes: tuple[tuple[Any, ...] | None, ...] = ()
    conditions: tuple[Any, ...] = ()
    path: str = ""
    line: int = 0


class SeenUnclamped(NamedTuple):
    """A part of a message, with the fields of `core.launch.Unclamped`."""

    name: str
    divisor: int = 1
    factor: int = 1
    most: int | None = None
    may_be_chosen: bool = False


class SeenLaunch(NamedTuple):
    """A part of a message. The fields are those of `core.launch.Launch`, with its frame first."""

    path: str = ""
    line: int = 0
    column: int = 0
    block: Sizes = (None, None, None)
    grid: Sizes = (None, None, None)
    shared_bytes: int | None = None
    may_opt_in: bool = True
    arguments: tuple[int | float | None, ...] = ()
    shapes: tuple[tuple[int | None, ...] | None, ...] = ()
    elements: int | None = None
    is_rounded_up: bool = False
    block_line: int | None = None
    exact_axes: tuple[int, ...] = ()
    padded_axes: tuple[tuple[int, ...], ...] = ()
    multiples: tuple[tuple[int, int, int | None], ...] = ()
    is_unread: bool = False
    host_sizes: tuple[SeenSizes, ...] = ()
    unclamped_block: tuple[SeenUnclamped | None, ...] = (None, None, None)
    unclamped_grid: tuple[SeenUnclamped | None, ...] = (None, None, None)
    unclamped_shared: SeenUnclamped | None = None
    opted_in_bytes: int | None = None
    opt_in_frame: Location | None = None
    exceeds_opt_in: bool = False


class SeenArgument(NamedTuple):
    """A part of a message, with the fields of `core.calls.Passed`."""

    holder: str = ""
    dtype: str = ""
    spelling: str = ""
    number: int | float | None = None
    elements: int | None = None
    is_annotated: bool = False


class SeenCall(NamedTuple):
    """A part of a message. The fields are those of `core.calls.Call`, with its frame first."""

    path: str
    line: int
    column: int
    convention: str
    arguments: tuple[SeenArgument, ...] = ()


class Started(NamedTuple):
    """Work on the file's n-th site has begun, so a crash or a hang is that kernel's."""

    site: int


class Failed(NamedTuple):
    name: str
    path: str
    line: int
    cause: str
    advice: str
    cause_path: str = ""
    cause_line: int = 0
    rejection: Rejection | None = None


class Noted(NamedTuple):
    text: str
    transient: bool = False
    """The result must not be cached."""


class Read(NamedTuple):
    paths: Sequence[str]


class Hindered(NamedTuple):
    """The code may use files from outside Python, so it is to be run again in a mirror of the project."""

    path: str


class Answered(NamedTuple):
    """The request was served to its end, which an exit status of 0 does not show."""

    path: str


class Finished(NamedTuple):
    status: int
    """Of the process that served the request; negative for a signal."""
    is_over_memory: bool = False
    """True if the job was killed for passing the memory limit."""


class Skipped(NamedTuple):
    path: str
    line: int
    reason: str
    is_part: bool = False
    """Only some variants or launches of the kernel are left out."""
    kernel: str = ""
    brief: str = ""
    """The reason without the kernel's name."""


def part_skipped(path: str, line: int, kernel: str, part: str) -> Skipped:
    """`part` completes the sentence "it is not checked ..."."""
    reason = f"kernel `{kernel}` is not checked {part}"
    return Skipped(path, line, reason, is_part=True, kernel=kernel, brief=f"nothing is checked {part}")


Message = NamedTuple
"""One of the classes above, or a front end's own. Its fields are what JSON can hold."""
Send = Callable[[Message], None]
_KINDS = (Started, Failed, Noted, Skipped, Read, Hindered, Answered, Finished)


def encode(message: Message) -> bytes:
    # The first newline ends whatever a killed process left half written.
    return f"\n{json.dumps({'type': type(message).__name__, **message._asdict()})}\n".encode()


def decode(line: bytes, own_kinds: Sequence[type] = ()) -> Message | None:
    try:
        fields = json.loads(line)
    except ValueError:
        return None
    kinds: dict[str, Callable[..., Message]] = {kind.__name__: kind for kind in (*_KINDS, *own_kinds)}
    return kinds[fields.pop("type")](**{name: _frozen(value) for name, value in fields.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
