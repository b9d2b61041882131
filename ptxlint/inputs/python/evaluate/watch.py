"""Records what the evaluated code reads, which decides how long its result may be cached.

Files, listings and tests for a file are seen through audit events and `os.stat`, and become dependencies. What cannot
be watched so is named instead, and the result is then not cached.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from types import FrameType
from typing import Any

from .modules import STANDARD_LIBRARY, Project
from .scopes import Namespace

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_UNWATCHABLE_EVENTS = {
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.exec"), "another program"),
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.getaddrinfo"), "the network"),
    "sqlite3.connect": "a database",
    "ctypes.dlopen": "a native library",
}
_UNWATCHABLE_MODULES = {
    *("time", "datetime", "random", "secrets", "uuid"),
    *("platform", "getpass", "socket", "pwd", "resource", "dbm", "shelve"),
}
_READ_THROUGH_PYTHON = {"numpy", "scipy", "pandas", "yaml", "torch", "cupy", "numba", "llvmlite", "triton", "warp"}
"""Packages with native code that leave the opening of files to Python."""
_FILE_TIMES = re.compile(r"(st_|get)[acm]time")


class Watch:
    """Lasts as long as the process, since an audit hook cannot be removed."""

    def __init__(self, project: Project, compilers: Collection[str], ignored_variables: Collection[str]) -> None:
        """The cache's key covers what the packages `compilers` read, and the variables with these prefixes."""
        self._project = project
        self._compilers = compilers
        self._preloaded = set(sys.modules)
        self._files: set[str] = set()
        self._unwatchable: set[str] = set()
        self._variables: set[str] = set()
        self._has_tested_files = False
        sys.addaudithook(self._audit)
        for name in ("stat", "lstat", "access", "readlink"):
            setattr(os, name, self._watched(getattr(os, name)))
        read = type(os.environ).__getitem__

        def watched(environment: Any, name: str) -> Any:
            if not os.fsdecode(name).startswith(tuple(ignored_variables)) and self._is_for_user():
                self._variables.add(os.fsdecode(name))
            return read(environment, name)

        type(os.environ).__getitem__ = watched  # type: ignore[method-assign]

    def files(self) -> list[str]:
        """The files whose content, listing or absence may have decided a value."""
        modules = (file for file in self._new_modules().values() if file.endswith(".py"))
        files = {*self._files, *self._project.dependencies, *modules}
        return sorted(file for file in files if not file.startswith(_OWN_FOLDER) and not _is_standard(file))

    def unwatchable(self) -> list[str]:
        found = set(self._unwatchable)
        native = {
            name.partition(".")[0]
            for name, file in self._new_modules().items()
            if file.endswith(tuple(EXTENSION_SUFFIXES)) and not _is_standard(file)
        }
        opaque = _UNWATCHABLE_MODULES | (native - _READ_THROUGH_PYTHON - set(self._compilers))
        found.update(f"the module `{name}`" for name in opaque & self._project.imported)
        if self._has_tested_files and any(_FILE_TIMES.search(source.text) for source in self._project.sources):
            found.add("a file's time")
        if self._variables:
            found.add(f"the environment ({', '.join(sorted(self._variables))})")
        return sorted(found)

    def _new_modules(self) -> dict[str, str]:
        modules = {name: module for name, module in list(sys.modules.items()) if name not in self._preloaded}
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in modules.items()}
        return {name: file for name, file in files.items() if isinstance(file, str)}

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _UNWATCHABLE_EVENTS:
            if self._is_for_user():
                self._unwatchable.add(_UNWATCHABLE_EVENTS[event])
        elif event in ("os.listdir", "os.scandir") or (event == "open" and not arguments[2] & os.O_WRONLY):
            self._note(os.curdir if arguments[0] is None else arguments[0])

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def watched(path: Any, *arguments: Any, **keywords: Any) -> Any:
            self._note(path, is_test=True)
            return function(path, *arguments, **keywords)

        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if function in supported:
                supported.add(watched)
        return watched

    def _note(self, name: object, is_test: bool = False) -> None:
        if not isinstance(name, str | bytes | os.PathLike) or not self._is_for_user():
            return
        path = os.path.abspath(os.fsdecode(name))
        self._has_tested_files |= is_test
        if path.startswith(("/proc/", "/sys/", "/dev/")):
            if path != os.devnull:
                self._unwatchable.add(path)
        # The folders above the checked file exist for as long as it does, whatever else comes and goes in them.
        elif not (is_test and self._project.path.startswith(os.path.join(path, ""))):
            self._files.add(path)

    def _is_for_user(self) -> bool:
        """True if the user's code asked for this, and not an import, a compiler or the evaluator on its way."""
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals is globals():
            frame = frame.f_back
        while frame and not isinstance(frame.f_globals, Namespace):
            file, package = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).partition(".")[0]
            if package in self._compilers or file.startswith((_OWN_FOLDER, "<frozen importlib")):
                return False
            frame = frame.f_back
        return frame is not None


def read_instead(contents: Mapping[str, bytes]) -> None:
    """From now on, `open` reads these contents for these files. It is here so that a Watch sees through it."""
    copies = {}
    for path, data in contents.items():
        if os.path.isfile(path):
            status = os.stat(path)
            copy = copies[status.st_dev, status.st_ino] = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            copy.write(data)
    open_file = io.open

    def redirected(*arguments: Any, **keywords: Any) -> Any:
        stream = open_file(*arguments, **keywords)
        status = os.fstat(stream.fileno())
        if not stream.writable() and (copy := copies.get((status.st_dev, status.st_ino))):
            copy.seek(0)
            os.dup2(copy.fileno(), stream.fileno(), inheritable=False)
        return stream

    builtins.open = io.open = redirected


def _is_standard(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) and "-packages" not in path
