"""A bounded store of typed values on disk. It may forget anything, and it never fails or returns damaged data.

Entries are replaced in one step, so runs may share the folder with no lock.
"""

import contextlib
import hashlib
import json
import os
import re
from typing import TypeVar

import msgspec

from ptxlint.core.files import write_atomically

MAX_CACHE_BYTES = 200 << 20

_Value = TypeVar("_Value")
_DIGEST_BYTES = 64
_DISK_BLOCK_BYTES = 4096
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.entry|\.ptxlint-[0-9a-f]+\.tmp")


def default_folder() -> str:
    """Outside the project, so that a checkout cannot bring answers of its own."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.join(os.path.expanduser("~"), ".cache")
    return os.environ.get("PTXLINT_CACHE_DIR") or os.path.join(home, "ptxlint")


class Cache:
    def __init__(self, folder: str, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    def get(self, key: str, kind: type[_Value]) -> _Value | None:
        """The value stored under `key`, or None."""
        path = self._path(key)
        try:
            with open(path, "rb") as stream:
                digest, payload = stream.read(_DIGEST_BYTES), stream.read()
        except OSError:
            return None
        if digest != _digest(key, payload):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        try:
            return msgspec.convert(json.loads(payload), kind)
        except msgspec.ValidationError:
            return None

    def put(self, key: str, value: object) -> None:
        # msgspec's own JSON refuses the lone surrogates that stand for a file name which is not UTF-8.
        payload = json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()
        with contextlib.suppress(OSError):
            write_atomically(self._path(key), _digest(key, payload) + payload)

    def trim(self) -> None:
        """Removes the least recently used entries past the bound. What a killed run left ages out with them."""
        files = []
        with contextlib.suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if _OWN_FILE.fullmatch(entry.name):
                    with contextlib.suppress(OSError):
                        status = entry.stat()
                        files.append((status.st_mtime_ns, max(status.st_size, _DISK_BLOCK_BYTES), entry.path))
        total = 0
        for _, size, path in sorted(files, reverse=True):
            total += size
            if total > self._max_bytes:
                with contextlib.suppress(OSError):
                    os.unlink(path)

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, _digest(key, b"").decode() + ".entry")


def _digest(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace") + b"\0" + payload).hexdigest().encode()
