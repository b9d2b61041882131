"""Reads Numba's errors."""

from __future__ import annotations

import os
import re
import traceback

from ..evaluate.failures import Place, StatementFailed, Unavailable, first_line
from ..worker.messages import Failed

BACKEND_PACKAGES = {"numba": "numba-cuda", "numba_cuda_mlir": "numba-cuda-mlir"}
_PLACE = re.compile(r'^File "(.+)", line (\d+):$|Raised from (.+) \((\d+)\)$', re.MULTILINE)
_AT_WORK_ON = ("constraint", "inst")
"""The local variables in which Numba's passes hold the statement that they are at."""
_UNKNOWN_NAME = re.compile(r"name '\w+' is not defined|module '[\w.]+' has no attribute")
_SPECIFIC_ERROR = re.compile(r"raised a specific error:\s+\w+: (?!Failed in |No implementation|Typing and impl)(.+)")
_TIDYING = (
    (r"\.* Raised from .*", ""),
    (r"type Module\(<module '([\w.]+)'.*?>\)", r"the module \1"),
    (r"Literal\[int\]\((-?\d+)\)", r"\1"),
)
_NOT_A_CAUSE = ("Failed in ", "During:", "Internal error at", "Enable logging")


def failed(name: str, path: str, line: int, failure: Unavailable) -> Failed:
    cause, advice = failure.cause, failure.advice
    error = failure.error if isinstance(failure, StatementFailed) else None
    if error and is_numbas(error):
        cause = f"a statement that it needs raised {type(error).__name__}: {first_cause(error)}"
    return Failed(name, path, line, cause, advice, failure.path, failure.line, failure.rejection)


def is_numbas(error: BaseException) -> bool:
    return type(error).__module__.partition(".")[0] in BACKEND_PACKAGES


def first_cause(error: BaseException) -> str:
    """One line from an exception. Numba's run to pages, with the innermost cause last."""
    text = plain_text(error)
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(_NOT_A_CAUSE)]
    cause = lines[0] if lines else type(error).__name__
    if attempt := re.search(r">>> (.+)", text):
        cause = f"there is no {attempt[1]}"
        if reason := _SPECIFIC_ERROR.search(text):
            cause += f" ({reason[1]})"
    for pattern, replacement in _TIDYING:
        cause = re.sub(pattern, replacement, cause)
    return first_line(cause)


def is_unknown_name(error: BaseException) -> bool:
    """True for an undefined name or a module's missing attribute, which no other signature would fix."""
    return _UNKNOWN_NAME.search(first_cause(error)) is not None


def error_places(error: BaseException) -> list[Place]:
    """The source lines of a Numba error, innermost first. Many errors quote none, and only the traceback has them."""
    matches = _PLACE.finditer(plain_text(error))
    places = [(match[1] or match[3], int(match[2] or match[4])) for match in matches]
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        locations = (getattr(frame.f_locals.get(name), "loc", None) for name in _AT_WORK_ON)
        places += [(location.filename, location.line) for location in locations if location]
    return list(dict.fromkeys((os.path.abspath(path), line) for path, line in places))


def is_from_lowering(error: BaseException) -> bool:
    """True if Numba had typed the whole kernel."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    steps = (frame.f_code.co_name for frame in frames if frame.f_code.co_name in ("lower", "type_inference_stage"))
    return next(steps, "") == "lower"


def plain_text(error: BaseException) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", str(error))
