"""Finds and reads compile_commands.json, which CMake, Meson, Ninja and Bear write."""

import functools
import glob
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ptxlint.core.errors import InputError
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.flags import split_command
from ptxlint.inputs.c.project import is_shared, project_folders, shown_path
from ptxlint.toolchain.find import tool_key

_NAME = "compile_commands.json"
_BUILD_FOLDERS = ("", "build", "build*", "_build", "cmake-build*", "out", "build/*", "out/build/*")
_CUDA_LANGUAGE = re.compile(r"nvcc|-x\W{0,4}cu")


class Command(NamedTuple):
    database: str
    folder: str
    file: str
    command: str | list[str]

    def words(self) -> list[str]:
        return split_command(self.command, shown_path(self.database)) if isinstance(self.command, str) else self.command


def cuda_commands(path: str, explicit: str | None) -> Mapping[str, Command]:
    """How each CUDA file near `path` is built, by its real path. Where databases overlap, the nearest wins."""
    if explicit:
        databases = [os.path.abspath(os.path.join(explicit, _NAME) if os.path.isdir(explicit) else explicit)]
    else:
        databases = list(_databases_near(path))
    commands: dict[str, Command] = {}
    for database in reversed(databases):
        commands.update(_read(database, tool_key(database)))
    return commands


def _databases_near(path: str) -> Iterator[str]:
    for folder in project_folders(path):
        if not is_shared(folder):
            for pattern in _BUILD_FOLDERS:
                found = sorted(glob.glob(os.path.join(glob.escape(folder), pattern, _NAME)))
                yield from filter(os.path.isfile, found)


@functools.lru_cache(maxsize=16)
def _read(database: str, _version: str) -> dict[str, Command]:
    name, advice = shown_path(database), "regenerate it, or name another with --compile-commands"
    try:
        with open(database, encoding="utf-8-sig", errors="surrogateescape") as file:
            entries = json.load(file)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}; {advice}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{name}:{error.lineno}: not valid JSON ({error.msg}); {advice}") from None
    if not isinstance(entries, list):
        raise InputError(f"{name}: not a list of compile commands; {advice}")
    commands: dict[str, Command] = {}
    for number, entry in enumerate(entries, 1):
        command = _command(database, entry)
        if command is None:
            raise InputError(f"{name}: entry {number} needs a `directory`, a `file`, and a `command`; {advice}")
        if suffix(command.file) == ".cu" or _CUDA_LANGUAGE.search(str(command.command)):
            commands.setdefault(os.path.realpath(command.file), command)
    return commands


def _command(database: str, entry: object) -> Command | None:
    match entry:
        case {"directory": str(folder), "file": str(file)} if isinstance(entry, dict):
            command = entry.get("arguments") or entry.get("command")
            if isinstance(command, str) or (isinstance(command, list) and all(isinstance(w, str) for w in command)):
                folder = os.path.join(os.path.dirname(database), folder)
                return Command(database, folder, os.path.normpath(os.path.join(folder, file)), command)
    return None
