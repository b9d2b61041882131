"""Finds and reads compile_commands.json, which CMake, Meson, Ninja and Bear write."""

import functools
import glob
import json
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ptxlint.core.errors import InputError
from ptxlint.core.paths import shown_path
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.flags import split_command
from ptxlint.inputs.c.project import is_shared, project_folders, scanned_once
from ptxlint.toolchain.find import tool_key

_NAME = "compile_commands.json"
_BUILD_FOLDERS = ("", "build", "build*", "_build", "cmake-build*", "out", "build/*", "out/build/*")
_AS_CUDA = re.compile(r"nvcc_wrapper|(?<![\w/])-x\W{0,4}cu(?:da)?\b")


class Command(NamedTuple):
    database: str
    folder: str
    file: str
    command: str | list[str]

    @property
    def is_cuda(self) -> bool:
        """nvcc hands a `.cpp` file to the host compiler, unless it is told otherwise."""
        return suffix(self.file) == ".cu" or _AS_CUDA.search(str(self.command)) is not None

    def words(self) -> list[str]:
        return split_command(self.command, shown_path(self.database)) if isinstance(self.command, str) else self.command


def cuda_commands(path: str, explicit: str | None) -> Mapping[str, Command]:
    """How each CUDA file near `path` is built, by its real path."""
    return read_databases(databases_for(path, explicit))


def databases_for(path: str, explicit: str | None) -> tuple[str, ...]:
    """The nearest first."""
    if explicit:
        return (os.path.abspath(os.path.join(explicit, _NAME) if os.path.isdir(explicit) else explicit),)
    return tuple(database for folder in project_folders(path) for database in _databases_in(folder))


@scanned_once
def read_databases(databases: tuple[str, ...]) -> Mapping[str, Command]:
    """Where they overlap, the first wins."""
    return {path: command for each in reversed(databases) for path, command in _read(each, tool_key(each)).items()}


@scanned_once
def _databases_in(folder: str) -> list[str]:
    patterns = () if is_shared(folder) else (os.path.join(glob.escape(folder), each, _NAME) for each in _BUILD_FOLDERS)
    return [path for pattern in patterns for path in sorted(glob.glob(pattern)) if os.path.isfile(path)]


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
        if command.is_cuda or "nvcc" in str(command.command):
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
