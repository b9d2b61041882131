"""Chooses the Python that compiles the user's kernels, and tells what is installed in it without importing that."""

import functools
import glob
import hashlib
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.core.errors import InputError
from ptxlint.core.settings import Settings
from ptxlint.toolchain.find import find_tool, tool_key

_PROBE = "import sys; print(ascii([list(sys.version_info[:2]), sys.prefix, sys.path[1:]]))"
"""It imports nothing, since `-c` would find a module of the same name in the working folder."""
_PROBE_SECONDS = 60
_OLDEST = [3, 10]
_KEYED_VARIABLES = ("NUMBA_", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "PYTHONPATH")


class Interpreter(NamedTuple):
    path: str
    prefix: str
    search: tuple[str, ...]
    """The interpreter's `sys.path`."""
    borrowed: tuple[str, ...] = ()
    """The packages of an active environment that lacks the compiler, for what else a kernel's module imports."""

    @property
    def ptxas(self) -> str | None:
        """The one beside its Numba: an older ptxas rejects the PTX of a newer NVVM."""
        wheels = (os.path.join(root, "nvidia", name) for name in ("cu13", "cuda_nvcc") for root in self.search)
        tools = (find_tool("ptxas", os.path.join(home, "bin", "ptxas")) for home in (*wheels, self.prefix))
        return next(filter(None, tools), None)


def choose_interpreter(settings: Settings, packages: Sequence[str] = ()) -> Interpreter:
    """`--python`, else the active environment if it has one of `packages` (or none is needed), else ptxlint's own."""
    if settings.python:
        inside = os.path.join(os.path.expanduser(settings.python), "bin", "python")
        if path := find_tool("python", settings.python) or find_tool("python", inside):
            return _probe(path)
        raise InputError(f"--python {settings.python}: there is no such program; name a Python or its environment")
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if active and os.path.realpath(active) != os.path.realpath(sys.prefix):
        folder = os.path.join(glob.escape(active), "lib", "python*", "site-packages")
        is_equipped = not packages or any(glob.glob(os.path.join(folder, name)) for name in packages)
        if is_equipped and (path := find_tool("python", os.path.join(active, "bin", "python"))):
            return _probe(path)
        same_version = os.path.join(active, "lib", "python{}.{}".format(*sys.version_info), "site-packages")
        return own_interpreter()._replace(borrowed=(same_version,) if os.path.isdir(same_version) else ())
    return own_interpreter()


def own_interpreter() -> Interpreter:
    return Interpreter(sys.executable, sys.prefix, tuple(sys.path))


@functools.cache
def _probe(path: str) -> Interpreter:
    import ast
    import tempfile

    from ptxlint.toolchain.process import run_tool

    try:
        # It is confined, since a Python runs the `.pth` files and the `sitecustomize` that it finds.
        with tempfile.TemporaryDirectory(prefix="ptxlint-") as scratch:
            command = [path, "-B", "-c", _PROBE]
            answer = run_tool(command, timeout=_PROBE_SECONDS, env={"TMPDIR": scratch}, writable=[scratch]).stdout
        version, prefix, search = ast.literal_eval(answer.splitlines()[-1])
    except (IndexError, SyntaxError, TypeError, ValueError):
        raise InputError(f"{path} is not a working Python; name one with --python") from None
    if version < _OLDEST:
        raise InputError(f"{path} is Python {version[0]}.{version[1]}; name one of 3.10 or later with --python")
    return Interpreter(path, prefix, tuple(search))


def python_key(settings: Settings) -> str:
    """Changes with each Python that a front end may choose, with their packages, and with what compilers read."""
    try:
        interpreters = [choose_interpreter(settings), own_interpreter()]
    except InputError:
        interpreters = [own_interpreter()]
    search = dict.fromkeys(folder for interpreter in interpreters for folder in interpreter.search)
    folders = [folder for folder in search if folder.endswith("-packages") and os.path.isdir(folder)]
    packages = list(map(_installed, folders))
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_KEYED_VARIABLES))
    state = ([(each.path, tool_key(each.path)) for each in interpreters], packages, variables)
    return hashlib.sha256(ascii(state).encode()).hexdigest()


def _installed(folder: str) -> list[tuple[str, int]]:
    """With the times of the installer's records, which tell a package from a rebuild of the same version."""
    with os.scandir(folder) as entries:
        named = [entry for entry in entries if entry.name != "__pycache__"]
        is_record = (".dist-info", ".egg-info", ".pth")
        return sorted(
            (each.name, each.stat(follow_symlinks=False).st_mtime_ns * each.name.endswith(is_record)) for each in named
        )
