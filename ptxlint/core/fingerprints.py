"""What tells a cache that a file, or ptxlint itself, has changed."""

import functools
import hashlib
import os
import stat
import sys
from pathlib import Path

_CLOCK_TICK_NS = 20_000_000
_COARSE_CLOCK_TICK_NS = 2_000_000_000


@functools.cache
def code_version() -> str:
    """From the source itself, since a checkout changes with no change of version number."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(sys.version.encode())
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(names):
            if name.endswith(".py"):
                digest.update(f"{name}{content_digest(os.path.join(folder, name))}".encode())
    return digest.hexdigest()


def file_status(file: str) -> tuple[str, int]:
    """Text that changes whenever the file does, which spares reading it, and the time of its last change."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return "absent", 0
    text = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return text, status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns


def content_digest(file: str) -> str:
    try:
        mode = os.stat(file).st_mode
        if stat.S_ISDIR(mode):
            with os.scandir(file) as entries:
                listing = sorted((entry.name, entry.is_dir()) for entry in entries if entry.name != "__pycache__")
            return hashlib.sha256(ascii(listing).encode()).hexdigest()
        if not stat.S_ISREG(mode):
            return "special"
        with open(file, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return "absent"
    except OSError:
        return "unreadable"


def may_have_changed(changed_ns: int, since_ns: int) -> bool:
    """A file's clock is coarser than the system's."""
    return changed_ns + (_CLOCK_TICK_NS if changed_ns % 10**9 else _COARSE_CLOCK_TICK_NS) > since_ns
