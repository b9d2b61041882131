"""Tells whether a kernel that Numba rejects is at fault itself, or whether ptxlint may have guessed its types wrong.

With known types, any error at a line of the user's is the kernel's. With guessed ones, the error must be of a kind that
no type decides, or every guess must stop at the same line, for a reason that is not the shape of an argument.
"""

from __future__ import annotations

import ast
import builtins
import math
import operator
import re
from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType
from typing import NamedTuple

from ..evaluate.failures import Place, Rejection
from ..signature.functions import definition_of, outer_names, outer_value, place_of, resolve_names
from .failures import BACKEND_PACKAGES, error_places, first_cause, is_from_lowering, plain_text

_CALL = re.compile(r">>> (\w+)\((.*)\)")
_NUMBERS = re.compile(r"(?:Literal|UniTuple|Tuple|class|dtype|bool|(?:u?int|float|complex)\d*|[\W\dx])*")
_ON_CONTAINERS = ("getitem", "setitem", "static_getitem", "static_setitem", "len", "getiter", "contains")
_LIBRARIES = (*BACKEND_PACKAGES, "numpy", "math", "cmath", "operator")
_RETURNS_A_VALUE = "must have void return type"
_OTHER_TYPES = "the real arguments are numbers and arrays, like those that were tried"


class Attempt(NamedTuple):
    """A guess that did not compile."""

    signature: str
    error: BaseException
    has_first_ranks: bool
    """False if the search gave an argument more dimensions than its uses show."""


class _Mistake(NamedTuple):
    pattern: str
    """Is searched for in the error's text. Its group `name` is the name at fault."""
    advice: str
    reason: str = ""
    """In place of Numba's words, where those speak of its internals."""
    is_for_any_types: bool = False
    unless: str = ""
    """Code with which the program could make the kernel compile as it runs. `{name}` stands for the group."""
    assumes: str = ""


_REGISTERS = r"(?:overload|lower|type_callable)\w*\([\w.]*\b{name}\b"
_ALLOCATION = _Mistake(
    r"NRT required|Only accept returning of array",
    "loop over the elements, use `cuda.local.array` with a constant size, or make the array on the host and pass it",
    "it makes a new array, which a kernel cannot do",
    unless="ENABLE_NRT",
)
_VARIABLE_SHAPE = _Mistake(
    r">>> array\((?:\w*Tuple\()?(?:Literal\[int\]\(\d+\), )*(?:u?int|float)\d+\b[^\n]*\b(?:class|dtype)\(",
    "give a number, or a global that holds one; for a size from the launch, use `cuda.shared.array(0, dtype)`",
    "the shape of a shared or local array must be a constant",
    is_for_any_types=True,
)
_UNDEFINED_NAME = _Mistake(
    r"name '(?P<name>\w+)' is not defined",
    "correct the name, or define or import it",
    "`{name}` is not defined",
    is_for_any_types=True,
    unless=r"[\"']{name}[\"']|\bglobals\(\)(?:\.update|\[)|\bexec\(|%(?:run|pylab|store)\b",
)
_MISTAKES = (
    _UNDEFINED_NAME,
    _Mistake(
        r"module '[\w.]+' has no attribute '(?P<name>\w+)'|Unknown attribute '\w+' of type Module",
        "correct the name, or use what Numba supports in a kernel",
        is_for_any_types=True,
        unless=r"\.{name}\s*=[^=]",
        assumes="the program runs with the releases of its packages that are installed here",
    ),
    _Mistake(
        r"Untyped global name '(?P<name>\w+)'.*<class 'function'>",
        "decorate that function with `@cuda.jit(device=True)`",
        "`{name}` is a plain Python function, which a kernel cannot call",
        is_for_any_types=True,
        unless=rf"{_REGISTERS}|\bregister_jitable\b",
    ),
    _Mistake(
        r"Untyped global name '(?P<name>\w+)'",
        "read only numbers, tuples, NumPy arrays and device functions from a kernel, or pass it as an argument",
        is_for_any_types=True,
        unless=rf"{_REGISTERS}|\btypeof_impl\b",
    ),
    _Mistake(
        r"lowering \"\S+ = global\((?P<name>\w+): \[",
        "make it a tuple or a NumPy array",
        "`{name}` is a list, which a kernel cannot read",
        is_for_any_types=True,
    ),
    _Mistake(
        r"Unknown attribute 'append' of type list|build_list|DictType",
        "use a tuple, or `cuda.local.array` with a constant size",
        "a kernel cannot make a list or a dict",
        is_for_any_types=True,
        unless="ENABLE_NRT",
    ),
    _Mistake(r"Cannot bind 'args=", "pass the arguments that the function declares", is_for_any_types=True),
    _Mistake(
        r"Invalid use of (?:Uni)?Tuple\(",
        "index it with square brackets, as in `a.shape[0]`",
        "a tuple is called like a function",
        is_for_any_types=True,
    ),
    _Mistake(
        r"unsupported opcode|construct is not supported",
        "move this out of the kernel, which may use only a subset of Python",
        is_for_any_types=True,
    ),
    _Mistake(
        _RETURNS_A_VALUE,
        "store the result in an array that is passed in",
        "a kernel cannot return a value",
        is_for_any_types=True,
    ),
    _ALLOCATION._replace(pattern=r">>> (?:zeros|ones|empty|full|arange|linspace)(?:_like)?\(", is_for_any_types=True),
    _ALLOCATION,
    _VARIABLE_SHAPE,
    _Mistake(
        r"Unsupported array index type float",
        "index with an integer: divide with `//`, or convert with `int(...)`",
        "an array is indexed with a float",
    ),
    _Mistake(
        r">>> getitem\(type\(\w*Dispatcher",
        "call it as a device function, with no grid and block, or launch it from the host",
        "a kernel cannot launch another",
        is_for_any_types=True,
    ),
)
_OTHER = _Mistake(
    r">>> (?P<name>\w+)|", "use what Numba supports in a kernel, or pass types that suit the line", unless=_REGISTERS
)


def for_known_types(error: BaseException, kernel: FunctionType, signature: str) -> Rejection | None:
    return _rejection(error, kernel, f"its types are {signature}")


def for_any_types(attempts: Sequence[Attempt], kernel: FunctionType, guessed_at: set[Place]) -> Rejection | None:
    """`guessed_at` has the lines that an argument of a guessed type reaches."""
    furthest = max(attempts, key=lambda attempt: _progress(attempt.error))
    error = furthest.error
    mistake, _ = _mistake(error)
    # The length of a tuple is a constant, and an argument that was taken for an array may be a tuple.
    may_be_constant = mistake is _VARIABLE_SHAPE and any(_reads(function, "len") for function in _functions(kernel))
    if mistake.is_for_any_types and not may_be_constant:
        return _rejection(error, kernel, "no argument's type bears on this")
    is_reached = not guessed_at.isdisjoint(error_places(error))
    if not furthest.has_first_ranks or (is_reached and not _is_despite_fitting_shapes(error)):
        return None
    others = "no other types that were tried get past it" if is_reached else "no guessed type reaches this line"
    rejection = _rejection(error, kernel, f"it fails as {furthest.signature}, and {others}")
    return rejection and rejection._replace(assumes=rejection.assumes or _OTHER_TYPES)


def for_definition(error: BaseException) -> Rejection | None:
    """A device function with a signature is compiled by its decorator, with the globals as they then are."""
    places = tuple(place for place in error_places(error) if "-packages" not in place[0])
    return _worded(error, places, "its signature gives its types") if places else None


def _rejection(error: BaseException, kernel: FunctionType, types: str) -> Rejection | None:
    functions = _functions(kernel)
    places = _own_places(error, kernel, functions)
    if not places:
        return None
    rejection = _worded(error, places, types)
    return rejection._replace(unless="|".join(filter(None, [rejection.unless, _rebinding(functions)])))


def _functions(kernel: FunctionType) -> set[FunctionType]:
    """The kernel, and all that it calls."""
    functions: set[FunctionType] = set()
    resolve_names(kernel, functions)
    return functions


def _reads(function: FunctionType, name: str) -> bool:
    return any(chain[0] == name for chain in outer_names(function.__code__))


def _worded(error: BaseException, places: tuple[Place, ...], types: str) -> Rejection:
    mistake, name = _mistake(error)
    reason = mistake.reason.format(name=name) or first_cause(error)
    remarks = (types, f"Numba says: {first_cause(error)}") if mistake.reason else (types,)
    unless = mistake.unless.replace("{name}", name or "(?!)")
    return Rejection("Numba", reason, mistake.advice, places, remarks, mistake.assumes, unless)


def _rebinding(functions: set[FunctionType]) -> str:
    """Matches code that may give the globals which they read other values before the first launch."""
    names = {
        name
        for function in functions
        for chain in outer_names(function.__code__)
        for name in chain
        if not _is_fixed(outer_value(function, chain[0]))
    }
    any_name = f"(?:{'|'.join(sorted(names))})"
    return rf"\b(?:global|nonlocal) [\w, ]*\b{any_name}\b|(?<!self)\.{any_name}\s*=[^=]" if names else ""


def _is_fixed(value: object) -> bool:
    """True of a builtin, and of a library's module. The user's own module may hold settings."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in _LIBRARIES
    return getattr(value, "__module__", None) == "builtins"


def _mistake(error: BaseException) -> tuple[_Mistake, str]:
    text = plain_text(error)
    matches = ((mistake, re.search(mistake.pattern, text)) for mistake in (*_MISTAKES, _OTHER))
    return next((mistake, match.groupdict().get("name") or "") for mistake, match in matches if match)


def _progress(error: BaseException) -> tuple[bool, list[int]]:
    """Numba types every line, in order, before it lowers any."""
    is_typed = is_from_lowering(error) or _RETURNS_A_VALUE in str(error)
    return is_typed, [line for _, line in reversed(error_places(error))]


def _is_despite_fitting_shapes(error: BaseException) -> bool:
    """False where an argument that is really a tuple, a record or of another rank could explain the error."""
    if is_from_lowering(error) or _mistake(error)[0] is not _OTHER:
        return True
    if not (call := _CALL.search(plain_text(error))):
        return False
    function, operands = call.groups()
    return _is_numpys_alone(function) or (function not in _ON_CONTAINERS and bool(_NUMBERS.fullmatch(operands)))


def _is_numpys_alone(function: str) -> bool:
    import numpy as np

    return hasattr(np, function) and not any(hasattr(module, function) for module in (operator, math, builtins))


def _own_places(error: BaseException, kernel: FunctionType, functions: set[FunctionType]) -> tuple[Place, ...]:
    """The failing line, and the calls that lead to it from the kernel."""
    if _RETURNS_A_VALUE in str(error):
        return _first_return(kernel)
    places = [place for place in error_places(error) if any(_holds(function, place) for function in functions)]
    mistake, name = _mistake(error)
    if not places and not mistake.is_for_any_types:
        return ()
    # Numba names only the call of a helper that has an undefined name.
    uses = sorted(_undefined_uses(name, functions)) if mistake is _UNDEFINED_NAME else []
    if uses and set(uses).isdisjoint(places):
        places.insert(0, uses[0])
    return tuple(places) if places and _holds(kernel, places[-1]) else (*places, place_of(kernel))


def _undefined_uses(name: str, functions: set[FunctionType]) -> Iterator[Place]:
    for function in functions:
        if _reads(function, name) and name not in function.__globals__ and (definition := definition_of(function)):
            uses = (node for node in ast.walk(definition) if isinstance(node, ast.Name) and node.id == name)
            yield from ((function.__code__.co_filename, node.lineno) for node in uses)


def _holds(function: FunctionType, place: Place) -> bool:
    path, line = place
    definition = definition_of(function)
    if definition is None or path != function.__code__.co_filename:
        return False
    return definition.lineno <= line <= (definition.end_lineno or 0)


def _first_return(kernel: FunctionType) -> tuple[Place, ...]:
    path, line = place_of(kernel)
    definition = definition_of(kernel)
    nodes = ast.walk(definition) if definition else ()
    return ((path, min((node.lineno for node in nodes if isinstance(node, ast.Return) and node.value), default=line)),)
