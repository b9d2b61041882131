"""Contents that stand in for files on disk: an editor's unsaved buffers, or a fix that is being tried.

A check inside `overlay` behaves as if the files had been saved, under their own paths, and no file is touched.
"""

import contextlib
import io
import os
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import TextIO

_contents: ContextVar[Mapping[str, bytes]] = ContextVar("overlay", default=MappingProxyType({}))


@contextlib.contextmanager
def overlay(contents: Mapping[str, bytes]) -> Iterator[None]:
    """Holds for this thread, on top of any outer overlay. Each path must name a file that exists."""
    token = _contents.set({**overlaid(), **{os.path.realpath(path): data for path, data in contents.items()}})
    try:
        yield
    finally:
        _contents.reset(token)


def overlaid() -> Mapping[str, bytes]:
    """By real path."""
    return _contents.get()


def is_overlaid(path: str) -> bool:
    return bool(overlaid()) and "\0" not in path and os.path.realpath(path) in overlaid()


def read_bytes(path: str) -> bytes:
    if is_overlaid(path):
        return overlaid()[os.path.realpath(path)]
    with open(path, "rb") as file:
        return file.read()


def open_text(path: str) -> TextIO:
    """With plain newlines and no byte order mark."""
    return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig", errors="replace")
