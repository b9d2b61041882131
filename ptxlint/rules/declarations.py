"""Finds how and where an array is declared. PTX has no line for a variable, and Numba's has no name either."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.pointees import declared_pointee
from ptxlint.core.language import Language
from ptxlint.ptx.model import Location, Variable
from ptxlint.ptx.names import is_symbol_of, pointee_name
from ptxlint.source.queries.line import Array, Space

_MOST_USES = 16


class Declaration(NamedTuple):
    name: str
    at: Location
    extents: tuple[int | None, ...]


def shared_declaration(kernel: Kernel, variable: Variable, uses: Sequence[Access]) -> Declaration | None:
    """`uses` are accesses to `variable`, in order. None where the source is missing, or does not tell."""
    places = [access.instruction.location for access in uses if access.instruction.location]
    frames = places[0].chain() if places else []
    above = [declaration for frame in frames for declaration in _declared_above(kernel, frame, "shared")]
    if kernel.language is not Language.NUMBA:
        return next((declaration for declaration in above if is_symbol_of(variable.name, declaration.name)), None)
    nearest = {declaration.name: declaration for declaration in reversed(above)}
    mentions = Counter(name for place in places[:_MOST_USES] for name in _names_at(kernel, place) if name in nearest)
    likeliest = [name for name, count in mentions.items() if count == max(mentions.values())]
    return nearest[likeliest[0]] if len(likeliest) == 1 else None


def local_declaration(kernel: Kernel, use: Access) -> Declaration | None:
    """The one local array that the line of `use` indexes. In PTX all of a function's arrays are one variable."""
    frame = use.instruction.location
    line = kernel.source(frame)
    if frame is None or line is None:
        return None
    nearest = {declaration.name: declaration for declaration in reversed(_declared_above(kernel, frame, "local"))}
    indexed = line.subscripted_names() & nearest.keys()
    return nearest[indexed.pop()] if len(indexed) == 1 else None


def table_declarations(kernel: Kernel, use: Access) -> list[Declaration]:
    """The local arrays with initial values that the line of `use` indexes, or that a call on the way to it mentions."""
    location = use.instruction.location
    for frame in location.chain() if location else ():
        if line := kernel.source(frame):
            nearest = {array.name: array for array in reversed(line.arrays("local"))}
            if tables := [array for array in nearest.values() if array.has_values and array.name in line.names()]:
                return [_declaration(frame, table) for table in tables]
    return []


def pointee(kernel: Kernel, parameter: Parameter) -> str | None:
    """The type that a parameter points to, without namespaces or template arguments."""
    type = declared_pointee(kernel, parameter)
    return pointee_name(f"{type}*") if type else None


def _names_at(kernel: Kernel, place: Location) -> set[str]:
    return {name for line in map(kernel.source, place.chain()) if line for name in line.names()}


def _declared_above(kernel: Kernel, frame: Location, space: Space) -> list[Declaration]:
    line = kernel.source(frame)
    return [_declaration(frame, array) for array in (line.arrays(space) if line else ())]


def _declaration(frame: Location, array: Array) -> Declaration:
    return Declaration(array.name, Location(frame.file, array.line, array.column, frame.inlined_at), array.extents)
