"""Where the program makes and launches a kernel, and which files its text may have been written in."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

_OWN_FOLDER = os.path.join(os.path.dirname(__file__), "")
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_CODE_SUFFIXES = (".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp", ".inc", ".j2", ".jinja", ".tpl")
_opened: dict[str, None] = {}


class Origin(NamedTuple):
    path: str
    line: int
    package: str
    """The top-level package of that file."""
    callers: tuple[str, ...]
    """The files of the calls that led there."""

    def files(self) -> list[str]:
        """A string may also be read from a file, or be imported from the program's other modules."""
        paths = {name: vars(module).get("__file__") for name, module in list(sys.modules.items()) if _has_vars(module)}
        modules = [
            path
            for name, path in paths.items()
            if isinstance(path, str) and (name.partition(".")[0] == self.package or not _is_installed(path))
        ]
        return list(dict.fromkeys([*self.callers, *_opened, *modules]))


def watch_opened_files() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]).lower().endswith(_CODE_SUFFIXES):
            _opened[os.path.abspath(str(arguments[0]))] = None

    sys.addaudithook(note)


def caller() -> tuple[str, int]:
    frame = next(_outer_frames())
    return os.path.abspath(frame.f_code.co_filename), frame.f_lineno


def origin() -> Origin:
    frames = list(_outer_frames())
    paths = dict.fromkeys(os.path.abspath(frame.f_code.co_filename) for frame in frames)
    return Origin(*caller(), frames[0].f_globals.get("__name__", "").partition(".")[0], tuple(paths))


def _outer_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if not frame.f_code.co_filename.startswith(_OWN_FOLDER):
            yield frame
        frame = frame.f_back


def _has_vars(module: object) -> bool:
    """To ask a lazy module for anything would load it."""
    return type(module) is type(sys)


def _is_installed(path: str) -> bool:
    return path.startswith((_STANDARD_LIBRARY, _OWN_FOLDER)) or f"-packages{os.sep}" in path
