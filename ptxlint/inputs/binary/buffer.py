"""The bytes of a binary: in memory if they are few, and otherwise mapped from a file."""

import contextlib
import io
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, cast

from ptxlint.core.errors import InputError
from ptxlint.inputs.content import HEAD_BYTES

Buffer = bytes | mmap.mmap


class CorruptError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"truncated or corrupt ({cause}); rebuild it or fetch it again")


@contextlib.contextmanager
def spooled(head: bytes, rest: IO[bytes]) -> Iterator[Buffer]:
    """A stream's content, kept in a nameless file so that only the pages that are read take memory."""
    if len(head) < HEAD_BYTES:
        yield head
        return
    with tempfile.TemporaryFile() as file:
        file.write(head)
        shutil.copyfileobj(rest, file)
        file.flush()
        with mapped(file) as data:
            yield data


def mapped(file: IO[bytes]) -> mmap.mmap:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def as_stream(data: Buffer) -> IO[bytes]:
    return io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], _MappedFile(data))


class _MappedFile(io.RawIOBase):
    """zipfile wants `seekable`, which a mapped file lacks before Python 3.13."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._data.seek(offset, whence)  # type: ignore[arg-type]
        return self._data.tell()

    def read(self, size: int = -1) -> bytes:
        return self._data.read(size)
