"""What the worker tells ptxlint: one JSON object a line, with its class's name under `type`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Started(NamedTuple):
    """Work on the file's n-th site has begun, so a crash or a hang is that kernel's."""

    site: int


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


class Failed(NamedTuple):
    name: str
    path: str
    line: int
    cause: str
    advice: str
    cause_path: str = ""
    cause_line: int = 0


class Noted(NamedTuple):
    text: str
    transient: bool = False
    """The result must not be cached."""


class Launched(NamedTuple):
    name: str
    how: str
    """Where it ran, or why it was skipped."""


class Read(NamedTuple):
    paths: Sequence[str]


class Finished(NamedTuple):
    status: int
    """Of the process that served the request; negative for a signal."""


Message = Started | Compiled | Failed | Noted | Launched | Read | Finished
Send = Callable[[Message], None]
_TYPES = {kind.__name__: kind for kind in (Started, Compiled, Failed, Noted, Launched, Read, Finished)}


def encode(message: Message) -> bytes:
    # The first newline ends whatever a killed process left half written.
    return f"\n{json.dumps({'type': type(message).__name__, **message._asdict()})}\n".encode()


def decode(line: bytes) -> Message | None:
    try:
        fields = json.loads(line)
        message: Message = _TYPES[fields.pop("type")](**fields)
    except ValueError:
        return None
    return message
