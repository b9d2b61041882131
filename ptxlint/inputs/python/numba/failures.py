"""Reads Numba's errors."""

from __future__ import annotations

import os
import re

from ..evaluate.failures import StatementFailed, Unavailable, first_line
from ..worker.messages import Failed

BACKEND_PACKAGES = {"numba": "numba-cuda", "numba_cuda_mlir": "numba-cuda-mlir"}
_PLACE = re.compile(r'^File "(.+)", line (\d+):$', re.MULTILINE)
_UNKNOWN_NAME = re.compile(r"name '\w+' is not defined|module '[\w.]+' has no attribute")
_NOT_A_CAUSE = ("Failed in ", "During:", "Internal error at", "Enable logging")


def failed(name: str, path: str, line: int, failure: Unavailable) -> Failed:
    cause, advice = failure.cause, failure.advice
    error = failure.error if isinstance(failure, StatementFailed) else None
    if error and type(error).__module__.partition(".")[0] in BACKEND_PACKAGES:
        cause = f"a statement that it needs raised {type(error).__name__}: {first_cause(error)}"
    return Failed(name, path, line, cause, advice, failure.path, failure.line)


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
    return first_line(cause)


def is_unknown_name(error: BaseException) -> bool:
    """True for an undefined name or a module's missing attribute, which no other signature would fix."""
    return _UNKNOWN_NAME.search(first_cause(error)) is not None


def error_places(error: BaseException) -> list[tuple[str, int]]:
    """The source lines that a Numba error quotes, innermost first."""
    return [(os.path.abspath(path), int(line)) for path, line in _PLACE.findall(_plain(error))]


def _plain(error: BaseException) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", str(error))
