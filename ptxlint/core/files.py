"""Writes a file whole or not at all."""

import contextlib
import os


def write_atomically(path: str, data: bytes) -> None:
    """Replaces `path` in one step, keeping its permissions and any symbolic link to it. Raises OSError."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe, such as /dev/stdout, must be written to and never replaced.
        with open(path, "wb") as stream:
            stream.write(data)
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".ptxlint-{os.urandom(8).hex()}.tmp")
    try:
        with open(partial, "xb") as stream:
            stream.write(data)
        with contextlib.suppress(FileNotFoundError):
            os.chmod(partial, os.stat(target).st_mode)
        os.replace(partial, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)
