"""Finds NVIDIA's tools and clang by looking at the file system alone: no process is started to find one."""

import functools
import os
import re
import sys
from collections.abc import Iterator

from ptxlint.toolchain.process import ToolError, run_tool

INSTALL_CUDA = (
    "install ptxlint with its `cuda` extra (pip install '/path/to/ptxlint[cuda]'), or set CUDA_HOME to a CUDA toolkit"
)

# Where NVIDIA's wheels put their programs, under site-packages: CUDA 13, then CUDA 12 (which has ptxas only).
_WHEEL_FOLDERS = (("nvidia", "cu13", "bin"), ("nvidia", "cuda_nvcc", "bin"))
_SUFFIX = ".exe" if sys.platform == "win32" else ""


def find_tool(name: str, explicit: str | None = None) -> str | None:
    """The absolute path of a tool, or None. An `explicit` path or command name is the only candidate."""
    if not explicit:
        return next(tool_candidates(name), None)
    if os.path.dirname(explicit):
        path = os.path.abspath(os.path.expanduser(explicit))
        return path if _is_program(path) else None
    return next(_programs_in(os.get_exec_path(), explicit), None)


def tool_candidates(name: str) -> Iterator[str]:
    """Every copy of a tool, best first: CUDA_HOME's, PATH's, then that of NVIDIA's wheels."""
    homes = [os.path.join(home, "bin") for key in ("CUDA_HOME", "CUDA_PATH") if (home := os.environ.get(key))]
    wheels = [os.path.join(root, *folder) for folder in _WHEEL_FOLDERS for root in sys.path if root]
    return _programs_in([*homes, *os.get_exec_path(), *wheels], name)


def sibling_tool(tool: str, name: str) -> str | None:
    """The tool `name` of the same toolkit as `tool`."""
    return next(_programs_in([os.path.dirname(os.path.realpath(tool))], name), None)


def tool_key(path: str | None) -> str:
    """Text that changes when the tool is replaced, for a cache key."""
    if path is None or not os.path.exists(path):
        return "none"
    status = os.stat(path)
    return f"{os.path.realpath(path)}:{status.st_size}:{status.st_mtime_ns}"


def find_clang() -> str | None:
    """clang 19 is preferred, as the one that is tested: libclc must be no newer than the clang that links it."""
    names = ["clang-19", "clang", *(f"clang-{version}" for version in range(20, 30))]
    return next((path for name in names for path in _programs_in(os.get_exec_path(), name)), None)


def describe_toolchain() -> list[str]:
    """One line a tool, with its version and path, for `--version` and bug reports. This does run them."""
    tools = {name: find_tool(name) for name in ("nvcc", "ptxas")} | {"clang": find_clang()}
    return [f"{name} {_version(path)} ({path})" if path else f"{name} not found" for name, path in tools.items()]


@functools.cache
def tool_release(path: str) -> tuple[int, ...]:
    """The numbers of its version, or none if it does not say. This runs it."""
    try:
        banner = run_tool([path, "--version"], timeout=20).stdout
    except ToolError:
        return ()
    match = re.search(r"(?:, V|version |release )(\d+(?:\.\d+)+)(?![\d.]*, V)", banner)
    return tuple(map(int, match[1].split("."))) if match else ()


def _version(path: str) -> str:
    return ".".join(map(str, tool_release(path))) or "of unknown version"


def _programs_in(folders: list[str], name: str) -> Iterator[str]:
    paths = dict.fromkeys(os.path.abspath(os.path.join(folder, name + _SUFFIX)) for folder in folders if folder)
    return filter(_is_program, paths)


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
