"""Decides how one CUDA file is compiled: by which nvcc, for which architecture and with which flags."""

import os
from typing import NamedTuple

from ptxlint.core.errors import InputError
from ptxlint.core.paths import ancestors, shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.c import flags
from ptxlint.inputs.c.database import Command, databases_for, read_databases
from ptxlint.inputs.c.project import project_folders, scanned_once
from ptxlint.inputs.cuda.given_flags import given_options, sort_flags
from ptxlint.inputs.cuda.library_headers import environments
from ptxlint.toolchain.find import INSTALL_CUDA, find_tool
from ptxlint.toolchain.nvcc import nvcc_key
from ptxlint.toolchain.options import DEFAULT_ARCH, arch_distance

# It only admits more programs, so it spares a user with no database from naming it.
_PERMISSIVE = ("--expt-relaxed-constexpr",)


class Build(NamedTuple):
    nvcc: str
    arch: str
    flags: tuple[str, ...]
    fast_math_flag: str | None
    ptxas_options: tuple[str, ...]
    remarks: tuple[str, ...]
    needs_database: bool
    """A compilation database could give flags that are now missing."""
    host_optimization: tuple[str, ...]
    """The build's `-O`, which bears only on a program that is run."""


def plan_build(path: str, settings: Settings, *, is_embedded: bool = False) -> Build:
    remarks: list[str] = []
    command = None if is_embedded else _command_for(path, settings, remarks)
    words = command.words() if command else []
    compiler = next((word for word in words if os.path.basename(word).removesuffix(".exe") == "nvcc"), None)
    # Wrappers, such as Kokkos's nvcc_wrapper, take the host compiler's spellings.
    built = list(flags.read_options(words, command.folder, is_nvcc=compiler is not None)) if command else []
    asked = given_options(settings)
    if any(option.name in ("-G", "--device-debug") for option in built):
        remarks.append("the build's -G is left out, so that the optimised code is checked")

    given = sort_flags(asked)
    if given.left_out:
        remarks.append(f"compiled without `{' '.join(given.left_out)}`, since a check passes on no flag that may write")

    # nvcc takes the first folder that has a header, and the last value of any other option.
    kept = (*given.folders, *flags.device_flags(built), *(() if compiler else _PERMISSIVE), *given.others)
    targets = flags.architectures(asked) or flags.architectures(built) or [DEFAULT_ARCH]
    return Build(
        nvcc=_choose_nvcc(settings, compiler, command, remarks),
        arch=settings.arch or min(targets, key=lambda each: arch_distance(each, DEFAULT_ARCH)),
        flags=kept,
        fast_math_flag=flags.fast_math_flag(built + asked),
        ptxas_options=flags.ptxas_options(built + asked),
        remarks=tuple(remarks),
        needs_database=command is None and not is_embedded,
        host_optimization=flags.host_optimization(built + asked),
    )


def build_key(path: str, settings: Settings) -> str:
    """The plan itself, so that a change to a database or a response file counts only if it bears on this file."""
    try:
        build = plan_build(path, settings)
    except InputError as error:
        return str(error)
    return f"{build} {nvcc_key(build.nvcc)} {_installed_headers(project_folders(path)[-1], settings.python)}"


@scanned_once
def _installed_headers(root: str, python: str | None) -> list[str]:
    """Where a missing header would be found, in the order of the search."""
    packages = environments(root, python)[1]
    return [
        path for each in packages for name in ("nvidia", "torch") if os.path.isdir(path := os.path.join(each, name))
    ]


def _command_for(path: str, settings: Settings, remarks: list[str]) -> Command | None:
    databases, real = databases_for(path, settings.compile_commands), os.path.realpath(path)
    if command := read_databases(databases).get(real):
        return command
    by_folder = _first_command_under(databases)
    nearest = next((by_folder[folder] for folder in ancestors(real) if folder in by_folder), None)
    if nearest:
        remarks.append(f"not in {shown_path(nearest.database)}, so it takes the flags of {shown_path(nearest.file)}")
    return nearest


@scanned_once
def _first_command_under(databases: tuple[str, ...]) -> dict[str, Command]:
    commands = reversed(list(read_databases(databases).items()))
    return {folder: command for path, command in commands for folder in ancestors(os.path.dirname(path))}


def _choose_nvcc(settings: Settings, compiler: str | None, command: Command | None, remarks: list[str]) -> str:
    if settings.nvcc:
        if nvcc := find_tool("nvcc", settings.nvcc):
            return nvcc
        raise InputError(f"--nvcc {settings.nvcc} is not a program that can be run")
    if compiler and command:
        path = os.path.join(command.folder, compiler) if os.path.dirname(compiler) else compiler
        if nvcc := find_tool("nvcc", path):
            return nvcc
    nvcc = find_tool("nvcc")
    if nvcc is None:
        raise InputError(f"CUDA C++ needs nvcc, which was not found; {INSTALL_CUDA}")
    if compiler and os.path.dirname(compiler):
        remarks.append(f"the build's compiler, {compiler}, is not on this machine, so {nvcc} is used")
    return nvcc
