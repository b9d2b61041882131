"""`ptxlint-launches.json`: launches that a run saw, for later checks. docs/run.md gives the format."""

import functools
import json
import os
import re
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec

from ptxlint.core.errors import UsageError
from ptxlint.core.paths import project_root, relative_to, shown_path
from ptxlint.core.saving import save
from ptxlint.ptx.model import Function
from ptxlint.ptx.names import instance_name, is_mangled, parameter_types, readable_name

FILE_NAME = "ptxlint-launches.json"
VERSION = 1
_VERSION_KEY = "ptxlint-launches"

_Size = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Extent = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """One launch. Each list from `scalars` on is empty, or has an item for each parameter of the source."""

    file: str
    """The one that defines the kernel, from the project's root."""
    kernel: str
    parameters: tuple[str, ...]
    """Empty where their names are not known."""
    types: tuple[str, ...]
    grid: tuple[_Extent, _Extent, _Extent]
    block: tuple[_Extent, _Extent, _Extent]
    shared_bytes: _Size
    scalars: tuple[Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float | None, ...] = ()
    shapes: tuple[tuple[_Size, ...] | None, ...] = ()
    buffers: tuple[_Size | None, ...] = ()
    """The bytes of the allocation that each pointer is in."""
    offsets: tuple[_Size, ...] = ()
    """How far into it the pointer is."""

    def __post_init__(self) -> None:
        lists = self.parameters, self.scalars, self.shapes, self.buffers, self.offsets
        if any(len(items) not in (0, len(self.types)) for items in lists):
            raise ValueError("its lists differ in length")

    @property
    def ragged_axes(self) -> set[int]:
        """Those along which some size ends inside the last block, so that it has spare threads."""
        sizes = [number for number in self.scalars if isinstance(number, int)]
        sizes += [extent for shape in self.shapes for extent in shape or ()]
        threads = [grid * block for grid, block in zip(self.grid, self.block, strict=True)]
        return {axis for axis in range(3) if any(0 < threads[axis] - size < self.block[axis] for size in sizes)}


class Record(NamedTuple):
    root: str
    entries: tuple[Entry, ...]

    def in_files(self, *paths: str) -> list[Entry]:
        files = {relative_to(path, self.root) for path in paths} if self.entries else set()
        return [entry for entry in self.entries if entry.file in files]


class _Document(msgspec.Struct):
    launches: list[msgspec.Raw]


def kernel_name(function: Function) -> str:
    return instance_name(readable_name(function.name))


def declared_types(function: Function) -> tuple[str, ...]:
    """As C++ spells them. The name of an `extern "C"` kernel does not say, so there they are widths such as `b32`."""
    types = parameter_types(function.name) if is_mangled(function.name) else []
    if len(types) == len(function.parameters):
        return tuple(types)
    return tuple(f"b{8 * parameter.size}" for parameter in function.parameters)


def record_path() -> str:
    return os.path.join(project_root(), FILE_NAME)


def read_record() -> Record:
    """The project's, which is empty if it has none. Raises UsageError if it is damaged or newer."""
    path = record_path()
    try:
        with open(path, "rb") as stream:
            data = stream.read()
    except FileNotFoundError:
        return Record(os.path.dirname(path), ())
    except OSError as error:
        raise UsageError(f"cannot read {shown_path(path)}: {error.strerror}") from None
    return Record(os.path.dirname(path), _entries(data, shown_path(path)))


def write_record(entries: Sequence[Entry]) -> None:
    lines = sorted({json.dumps(msgspec.to_builtins(entry)) for entry in entries})
    launches = ",".join(f"\n    {line}" for line in lines)
    try:
        save(record_path(), f'{{\n  "{_VERSION_KEY}": {VERSION},\n  "launches": [{launches}\n  ]\n}}\n'.encode())
    except OSError as error:
        raise UsageError(f"cannot write {shown_path(record_path())}: {error.strerror}") from None


@functools.lru_cache(maxsize=1)
def _entries(data: bytes, name: str) -> tuple[Entry, ...]:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        is_conflict = re.match(r"<{7}|={7}|>{7}", text[error.pos :])
        raise _damaged(name, error.lineno, "it has a merge conflict" if is_conflict else error.msg) from None
    except (ValueError, RecursionError):
        raise _damaged(name, 1, "it is not JSON that ptxlint writes") from None
    version = document.get(_VERSION_KEY) if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged(name, 1, f'it has no "{_VERSION_KEY}" version')
    if version > VERSION:
        line = text.count("\n", 0, max(text.find(f'"{_VERSION_KEY}"'), 0)) + 1
        raise UsageError(
            f"{name}:{line}: it has version {version}, and this ptxlint reads {VERSION}; it was left as it is: "
            "upgrade ptxlint"
        )
    entries, position = [], 0
    try:
        for raw in msgspec.json.decode(text, type=_Document).launches:
            position = text.index(bytes(raw).decode(), position)
            entries.append(msgspec.json.decode(raw, type=Entry))
    except msgspec.DecodeError as error:
        raise _damaged(name, text.count("\n", 0, position) + 1, str(error)) from None
    return tuple(entries)


def _damaged(name: str, line: int, cause: str) -> UsageError:
    return UsageError(
        f"{name}:{line}: the record is damaged ({cause}); it was left as it is: restore it, or delete it and use "
        "`ptxlint run --record`"
    )
