"""What `ptxlint run` starts: a script or a module under the right Python, a `.cu` once it is built, or any command."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import ptxlint.runtime
from ptxlint.core.errors import InputError
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.program.cuda import AUDITOR, build_program
from ptxlint.inputs.python.numba.loader import PACKAGES
from ptxlint.inputs.python.worker.interpreter import Interpreter, choose_interpreter
from ptxlint.toolchain.options import DEFAULT_ARCH

_STARTUP_FOLDER = os.path.join(os.path.dirname(ptxlint.runtime.__file__), "python", "startup")


class Request(NamedTuple):
    program: str
    arguments: Sequence[str]
    is_module: bool
    cpu: bool
    skip_launches: bool
    budget: float
    record: bool


class Command(NamedTuple):
    words: Sequence[str]
    environment: Mapping[str, str]
    described: Mapping[str, Any]
    """What its build says of the program's modules, as keys of a Description."""
    remarks: Sequence[str]


def prepare(request: Request, settings: Settings, folder: str) -> Command:
    """`folder` is the run's own. Raises InputError."""
    program, interpreter = request.program, None
    described: Mapping[str, Any] = {}
    remarks: Sequence[str] = ()
    if request.is_module or _is_python(program):
        interpreter = choose_interpreter(settings, PACKAGES)
        words = [interpreter.path, "-m" if request.is_module else "--", program]
    elif suffix(program) == ".cu" and os.path.isfile(program):
        executable, described, remarks = build_program(program, settings, folder)
        words = [executable]
    else:
        words = [_executable(program)]
    options = {
        "arch": settings.arch or DEFAULT_ARCH,
        "cpu": request.cpu,
        "skip_launches": request.skip_launches,
        "lender": _lender(interpreter),
    }
    environment = os.environ | {
        "PTXLINT_RUN_FOLDER": folder,
        "PTXLINT_RUN_OPTIONS": json.dumps(options),
        "PYTHONPATH": os.pathsep.join(filter(None, (_STARTUP_FOLDER, os.environ.get("PYTHONPATH")))),
        "LD_AUDIT": os.pathsep.join(filter(None, (AUDITOR, os.environ.get("LD_AUDIT")))),
    }
    return Command([*words, *request.arguments], environment, described, remarks)


def _is_python(path: str) -> bool:
    """Python also runs a folder, an archive, and a script with any name."""
    if os.path.isdir(path):
        return os.path.isfile(os.path.join(path, "__main__.py"))
    if not os.path.isfile(path) or suffix(path) == ".cu":
        return False
    if suffix(path) in (".py", ".pyw", ".pyz", ".pyc", ".zip"):
        return True
    with open(path, "rb") as stream:
        first = stream.readline(256)
    if first.startswith(b"#!"):
        # A tool such as `venv/bin/pytest` names the Python that has its packages.
        names_its_python = b"/env " not in first and os.access(path, os.X_OK)
        return b"python" in first and not names_its_python
    return not suffix(path) and not first.startswith(b"\x7fELF") and not os.access(path, os.X_OK)


def _executable(program: str) -> str:
    if os.path.isfile(program):
        if not os.access(program, os.X_OK):
            raise InputError(f"{program} is not executable; name a Python script, a .cu file or a command")
        return os.path.join(os.curdir, program) if os.sep not in program else program
    if shutil.which(program):
        return program
    hint = f"; for a Python module, write `ptxlint run -m {program}`" if not suffix(program) else ""
    raise InputError(f"{program}: there is no such script or command{hint}")


def _lender(interpreter: Interpreter | None) -> dict[str, Any] | None:
    if interpreter is None or not interpreter.borrowed:
        return None
    return {"borrower": interpreter.prefix, "folders": interpreter.borrowed}
