"""Turns what went wrong into a cause, a place and advice."""

from __future__ import annotations

import os
import re

BACKEND_PACKAGES = {"numba": "numba-cuda", "numba_cuda_mlir": "numba-cuda-mlir"}
_PLACE = re.compile(r'^File "(.+)", line (\d+):$', re.MULTILINE)
_NOT_A_CAUSE = ("Failed in ", "During:", "Internal error at", "Enable logging")


class Unavailable(Exception):
    """Something that a kernel needs cannot be had."""

    def __init__(self, cause: str, advice: str, path: str = "", line: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.advice = advice
        self.path = path
        self.line = line


def explain_exception(error: BaseException, path: str, line: int) -> Unavailable:
    """For an exception of the user's statement at `path` and `line`."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return Unavailable(
            f"it needs the module `{error.name}`, which is not installed", _installing(error.name), path, line
        )
    if isinstance(error, SyntaxError) and error.filename:
        return Unavailable(f"invalid Python: {error.msg}", "mend that line", error.filename, error.lineno or 0)
    if isinstance(error, SystemExit):
        what = f"called sys.exit({error.code!r})"
    else:
        what = f"raised {type(error).__name__}: {first_cause(error)}"
    return Unavailable(
        f"a statement that it needs {what}", "mend that, or use `ptxlint run` on the program", path, line
    )


def _installing(module: str) -> str:
    package = BACKEND_PACKAGES.get(module.partition(".")[0])
    install = f"pip install '{package}[cu13]'" if package else "install it"
    return (
        f"{install}, or name a Python that has it with --python "
        "(under pre-commit, list it in the hook's additional_dependencies, or put --python in its args)"
    )


def first_cause(error: BaseException) -> str:
    """One line from an exception. Numba's run to pages, with the innermost cause last."""
    text = _plain(error)
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(_NOT_A_CAUSE)]
    cause = lines[0] if lines else type(error).__name__
    if attempt := re.search(r">>> (.+)", text):
        cause = f"there is no {attempt[1]}"
        if reason := re.search(r"raised a specific error:\s+\w+: (?!Failed in )(.+)", text):
            cause += f" ({reason[1]})"
    return re.sub(r" at 0x[0-9a-f]+", "", cause).rstrip(".:")[:400]


def error_places(error: BaseException) -> list[tuple[str, int]]:
    """The source lines that a Numba error quotes, innermost first."""
    return [(os.path.abspath(path), int(line)) for path, line in _PLACE.findall(_plain(error))]


def _plain(error: BaseException) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", str(error))
