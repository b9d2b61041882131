"""Finds how and where an array is declared. PTX has no line for a variable, and Numba's has no name either."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.language import Language
from ptxlint.ptx.model import Location, Variable
from ptxlint.ptx.names import parameter_types
from ptxlint.rules.statements import statement_at

_IN_PYTHON = {space: re.compile(rf"^\s*(\w+)\s*=\s*[\w.]*{space}\.array\(") for space in ("shared", "local")}
_C_DECLARATION = {
    "shared": re.compile(r"^(?:[^/(]|/\*[^*]*\*/)*\b(?:__shared__|__local|local)\b"),
    "local": re.compile(
        r"(?![^/(]*\b(?:__shared__|__local|local|__constant__|static|return|else)\b)\s*\w[\w:<> ]* \w+\s*[\[,]"
    ),
}
_C_ARRAY = re.compile(r"(\w+)\s*\[")
_POINTER_TO = r"(\w+)(?:<[^<>]*>)?\s*(?:const\s*)?\*"
_MOST_LINES_ABOVE = 400
_MOST_USES = 16


class Declaration(NamedTuple):
    name: str
    at: Location


def shared_declaration(kernel: Kernel, variable: Variable, uses: Sequence[Access]) -> Declaration | None:
    """`uses` are accesses to `variable`, in order. None where the source is missing, or does not tell."""
    places = [access.instruction.location for access in uses if access.instruction.location]
    above = (
        found for frame in (places[0].chain() if places else ()) for found in _declared_above(kernel, frame, "shared")
    )
    if kernel.language is not Language.NUMBA:
        return next(
            (it for it in above if re.search(rf"(?:^|{len(it.name)}|\$_|\.){it.name}(?:_\d+)?$", variable.name)), None
        )
    lines = [" ".join(kernel.source_line(frame) or "" for frame in place.chain()) for place in places[:_MOST_USES]]
    nearest = {each.name: each for each in reversed(list(above))}
    mentions = {name: sum(bool(re.search(rf"\b{name}\b", line)) for line in lines) for name in nearest}
    likeliest = [name for name, count in mentions.items() if count == max(mentions.values()) > 0]
    return nearest[likeliest[0]] if len(likeliest) == 1 else None


def local_declaration(kernel: Kernel, use: Access) -> Declaration | None:
    """The one local array that the line of `use` indexes. In PTX all of a function's arrays are one variable."""
    frame = use.instruction.location
    line = kernel.source_line(frame) if frame else None
    if frame is None or line is None:
        return None
    indexed = set(_C_ARRAY.findall(line))
    nearest = {it.name: it for it in reversed(list(_declared_above(kernel, frame, "local"))) if it.name in indexed}
    return nearest.popitem()[1] if len(nearest) == 1 else None


def pointee(kernel: Kernel, parameter: Parameter) -> str | None:
    """The type that a parameter points to: from the kernel's mangled name, or else from its declaration."""
    if types := parameter_types(kernel.function.name):
        found = re.search(f"{_POINTER_TO}$", types[parameter.position]) if parameter.position < len(types) else None
    else:
        head = statement_at(kernel, kernel.body.first_location)
        found = re.search(rf"{_POINTER_TO}[\w\s]*\b{parameter.name}\b", head.text) if head and parameter.name else None
    return found[1] if found else None


def _declared_above(kernel: Kernel, frame: Location, space: str) -> Iterator[Declaration]:
    for number in range(frame.line, max(frame.line - _MOST_LINES_ABOVE, 0), -1):
        line = kernel.source_line(Location(frame.file, number, 0)) or ""
        if kernel.language is Language.NUMBA:
            names = _IN_PYTHON[space].finditer(line)
        else:
            names = _C_ARRAY.finditer(line if _C_DECLARATION[space].match(line) else "")
        for name in names:
            yield Declaration(name[1], Location(frame.file, number, name.start(1) + 1, frame.inlined_at))
