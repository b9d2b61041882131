"""Records what the evaluated code reads, which decides how long its result may be cached."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Collection
from typing import Any

from .modules import is_installed
from .scopes import Namespace


def watch_inputs(files: set[str], ignored_variables: Collection[str] = ()) -> set[str]:
    """Adds to `files` each that is read from now on, and gives the environment variables that the user's code reads."""
    variables: set[str] = set()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            event == "open"
            and isinstance(arguments[0], str | os.PathLike)
            and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            path = os.path.abspath(arguments[0])
            if (
                _is_called_by_user(None)
                and not is_installed(path)
                and not path.startswith(("/proc/", "/sys/", "/dev/"))
                and not path.endswith(".pyc")
            ):
                files.add(path)

    read = type(os.environ).__getitem__

    def watched(environment: Any, name: str) -> Any:
        if name not in ignored_variables and _is_called_by_user(4):
            variables.add(name)
        return read(environment, name)

    sys.addaudithook(audit)
    type(os.environ).__getitem__ = watched  # type: ignore[method-assign]
    return variables


def _is_called_by_user(depth: int | None) -> bool:
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(2))]
    return any(isinstance(frame.f_globals, Namespace) for frame in frames[:depth])
