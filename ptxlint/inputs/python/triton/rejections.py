"""Tells whether a kernel that Triton rejects is at fault itself, or whether a guessed constant or dtype may be."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from ..evaluate.failures import Place, Rejection, first_line
from ..signature.functions import place_of
from .arguments import CONSTANT, Signature

_MISSING_ATTRIBUTE = re.compile(r"been removed|module '[\w.]+' has no attribute")
_FOR_ANY_ARGUMENTS = re.compile(
    r"\w+ is not defined|Cannot access global variable|unsupported AST node|Unsupported function referenced"
    r"|missing (?:a|\d+) required|unexpected keyword argument|too many positional|Cannot have `return` statements"
    r"|'dtype' object is not callable"
)
_NAMES_A_TYPE = re.compile(r"\b(?:[bf]p?|float|u?int|i)\d+|pointer|NoneType|dtype")
_ADVICE = "change the line to what Triton's language allows"


def innermost(error: BaseException) -> BaseException:
    return list(_chain(error))[-1]


def reason_of(error: BaseException) -> str:
    cause = innermost(error)
    last_line = str(cause).strip().rpartition("\n")[2]
    return getattr(cause, "error_message", None) or f"{type(cause).__name__}: {last_line}"


def is_of_another_release(reason: str) -> bool:
    return _MISSING_ATTRIBUTE.search(reason) is not None


def rejection_of(triton: Any, kernel: Any, signature: Signature, error: BaseException) -> Rejection | None:
    """`error` is that of the first guess, and no other guess compiles."""
    version, library = triton.__version__, os.path.dirname(triton.__file__)
    places = tuple(place for place in reversed(list(_places(error, kernel))) if not place[0].startswith(library))
    if not places:
        return None
    reason = reason_of(error)
    rejection = Rejection("Triton", _unwrapped(reason), _ADVICE, places)
    if is_of_another_release(reason):
        advice = f"write it as Triton {version} has it, or use --python for the release that it was written for"
        assumes = f"the program runs with Triton {version}, which is installed here"
        return rejection._replace(advice=advice, assumes=assumes)
    if _FOR_ANY_ARGUMENTS.search(reason):
        return rejection._replace(assumes="the guessed constants lead to this line" if signature.guessed else "")
    if signature.guessed or _NAMES_A_TYPE.search(reason) or _is_assertion(error):
        return None
    constants = ", ".join(f"{leaf.name}={leaf.value}" for leaf in signature.leaves if leaf.type == CONSTANT)
    remarks = (f"its launch gives {constants}",) if constants else ()
    return rejection._replace(remarks=remarks, assumes="the tensors' dtypes make no difference")


def _is_assertion(error: BaseException) -> bool:
    """The host may rule out the constants that a `static_assert` forbids, by a test that ptxlint did not follow."""
    return type(innermost(error)).__name__ == "CompileTimeAssertionFailure"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Triton wraps an error once for each call that leads to it."""
    while error:
        yield error
        error = error.__cause__


def _places(error: BaseException, kernel: Any) -> Iterator[Place]:
    """Outermost first. An error has only its function's text, and counts lines from the `def`."""
    functions = {kernel.src: kernel}
    for wrapper in _chain(error):
        line = getattr(getattr(wrapper, "node", None), "lineno", None)
        if line and (function := functions.get(getattr(wrapper, "src", None))):
            path, first = place_of(function.fn)
            yield path, first + line - 1
            functions |= {value.src: value for value in function.fn.__globals__.values() if type(value) is type(kernel)}


def _unwrapped(reason: str) -> str:
    """Triton quotes Python's own errors, as in `NameError('n is not defined')`."""
    quoted = re.fullmatch(r"\w+Error\((['\"])(.*)\1\)", reason.strip(), re.DOTALL)
    return first_line(quoted[2] if quoted else reason).partition(". Note that")[0]
