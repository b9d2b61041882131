"""Which accesses of the compiled kernel contradict a guard in its source, and how sure is that under this launch?

The source says what the author tested, the PTX which of its accesses were compiled, and the host how long the arrays
are. A load that this compiler has moved behind the guard still counts, since another build need not move it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import gcd
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.guards.contradictions import Contradiction, Mistake, contradictions
from ptxlint.analysis.proofs.guards.evaluation import PYTHON
from ptxlint.analysis.proofs.guards.grounds import Ground
from ptxlint.analysis.proofs.guards.hosts import Support, host_support
from ptxlint.analysis.proofs.guards.symbols import Symbols
from ptxlint.analysis.proofs.guards.trace import SourcePlace
from ptxlint.analysis.proofs.guards.walk import Function, trace_of
from ptxlint.core.errors import LimitError
from ptxlint.core.finding import Confidence
from ptxlint.core.language import Language
from ptxlint.ptx.model import Location
from ptxlint.ptx.opcodes import Kind
from ptxlint.source.queries.routine import Routine, UnreadableError

_Line = tuple[int, int]

_SHOWN_BY_THE_HOST = (Support.ALLOCATION, Support.ROUNDED_UP)
_TOO_LARGE = "the source is too large to compare its accesses with its guards"
_UNREADABLE = "accesses are not compared with guards in a function that has a label, or syntax that could not be read"


class Unguarded(NamedTuple):
    contradiction: Contradiction
    access: Access
    access_at: Location
    guard_at: Location
    support: Support
    confidence: Confidence


class _Reading(NamedTuple):
    symbols: Symbols
    found: list[Contradiction]
    callees: dict[tuple[_Line, str], Function | None]
    """What the line table said of each call that it was asked about."""


class _Written(NamedTuple):
    routine: Routine
    symbols: Symbols
    found: Sequence[tuple[Contradiction, Access]]


def contradicted_guards(launched: Launched) -> Iterator[Unguarded]:
    kernel, launch = launched.kernel, launched.launch
    if (written := kernel.once(_written)) is None:
        return
    for found, access in written.found:
        item_bytes = _item_bytes(kernel, found, access)
        support = host_support(launch, written.symbols, found, item_bytes, written.routine.find_constant)
        if support is Support.NEVER_FAILS and (launch.is_observed or launch.is_recorded) and not launch.host_sizes:
            # The sizes of one run say nothing of the next.
            support = Support.NONE
        is_weak = not found.is_likely and support in (Support.NEVER_FAILS, Support.SHORTER)
        if found.ground is Ground.GRID and support not in _SHOWN_BY_THE_HOST:
            continue
        if is_weak or (support is Support.LONGER and found.ground is not Ground.EXTENT):
            continue
        guard = found.test.place._replace(written=found.guard)
        confidence = Confidence.LIKELY if _is_likely(found, support) else Confidence.POSSIBLE
        yield Unguarded(found, access, found.access.place.location, guard.location, support, confidence)


def _is_likely(found: Contradiction, support: Support) -> bool:
    if support in _SHOWN_BY_THE_HOST:
        return True
    if support is Support.OTHER_SIZE and found.ground in (Ground.DEFAULT, Ground.TWIN):
        # A test that marks only a part of the array, such as a filter's cutoff, gives these grounds too.
        return False
    return found.is_likely and support is not Support.NEVER_FAILS


def _written(kernel: Kernel) -> _Written | None:
    try:
        if (function := _outermost_function(kernel)) is None:
            return None
        symbols, found, _ = _reading(kernel, function)
    except (LimitError, RecursionError):
        kernel.left_out[_TOO_LARGE] = None
        return None
    compiled = ((written, _compiled_access(kernel, symbols, written)) for written in found)
    return _Written(function.routine, symbols, [(written, access) for written, access in compiled if access])


def _outermost_function(kernel: Kernel) -> Function | None:
    """A kernel that a macro defines has no source of its own, but often only calls one function that has."""
    first = kernel.body.first_location
    if first is None or kernel.language not in (*PYTHON, Language.CUDA, Language.OPENCL):
        return None
    start = first.chain()[-1]
    if routine := _routine_at(kernel, start):
        return Function(routine, start.file, is_kernel=True)
    called = list(kernel.once(_inlined_lines).get((start.file, start.line), {}).values())
    routine = _routine_at(kernel, called[0]) if len(called) == 1 else None
    return Function(routine, called[0].file) if routine else None


def _routine_at(kernel: Kernel, location: Location) -> Routine | None:
    line = kernel.source(location)
    try:
        return line.routine() if line else None
    except UnreadableError:
        kernel.left_out[_UNREADABLE] = None
        return None


def _reading(kernel: Kernel, function: Function) -> _Reading:
    """The instances of a template share a reading if they call the same functions."""
    readings = _readings_of(function, kernel.language)
    for reading in readings:
        if all(_compiled_callee(kernel, *call) == callee for call, callee in reading.callees.items()):
            return reading
    budget, callees = Budget("guards"), dict[tuple[_Line, str], Function | None]()

    def find_compiled(call: SourcePlace, name: str) -> Function | None:
        line = call.file, call.written.line
        return callees.setdefault((line, name), _compiled_callee(kernel, line, name))

    trace = trace_of(function, find_compiled, budget, kernel.language)
    readings.append(_Reading(trace.symbols, contradictions(trace, kernel.language, budget), callees))
    return readings[-1]


@lru_cache(maxsize=16)
def _readings_of(function: Function, language: Language) -> list[_Reading]:
    """Returns the list that `_reading` keeps for this source."""
    return []


def _compiled_callee(kernel: Kernel, call: _Line, name: str) -> Function | None:
    """The line table says which overload or specialisation was inlined, also from a header."""
    for location in kernel.once(_inlined_lines).get(call, {}).values():
        if (routine := _routine_at(kernel, location)) and routine.name == name:
            return Function(routine, location.file)
    return None


def _inlined_lines(kernel: Kernel) -> dict[_Line, dict[tuple[int, int], Location]]:
    """Returns, by the line of a call, one place in each function of the user's that was inlined there."""
    inlined: dict[_Line, dict[tuple[int, int], Location]] = defaultdict(dict)
    for location in dict.fromkeys(instruction.location for instruction in kernel.body.instructions):
        for inner, call in pairwise(location.chain() if location else ()):
            if inner.line and kernel.is_own(inner):
                inlined[call.file, call.line].setdefault((call.column, inner.file), inner)
    return inlined


def _compiled_access(kernel: Kernel, symbols: Symbols, found: Contradiction) -> Access | None:
    """Returns None for an access that this build lacks. One that the compiler merged with another has its line."""
    place, array = found.access.place, symbols.alone(found.access.array)
    file, number, is_load = place.file, place.written.line, found.access.action == "load"
    alike = [access for access in kernel.accesses if (access.kind is Kind.LOAD) == is_load and access.space != "param"]
    position = array.position if array else None
    if kernel.language is Language.NUMBA and is_load and len(found.access.subscripts) < _rank(kernel, position):
        # Fewer subscripts than axes give a view.
        return None
    of_array = [access for access in alike if _position(kernel, access) == position] if position is not None else []
    for access in (*of_array, *alike):
        if access.instruction.location and (file, number) in access.instruction.location.lines:
            return access
    line = kernel.source(place.location)
    lines = {(file, number), (file, line.first_line if line else number)}
    if found.mistake is Mistake.ELSE:
        lines.add((found.test.place.file, found.guard.line))
    locations = {instruction.location for instruction in kernel.body.instructions}
    is_compiled = any(not lines.isdisjoint(location.lines) for location in locations if location)
    return next(iter(of_array), None) if is_compiled else None


def _rank(kernel: Kernel, position: int | None) -> int:
    return len({given.axis for given in kernel.parameters.values() if given.position == position} - {None})


def _position(kernel: Kernel, access: Access) -> int | None:
    parameter = kernel.aliasing.parameter(access)
    return parameter.position if parameter else None


def _item_bytes(kernel: Kernel, found: Contradiction, access: Access) -> int:
    """An access to a struct's field is narrower than the element, but its address moves by whole elements."""
    addresses, arrays = kernel.addresses, kernel.aliasing.arrays(access)
    terms = [term for term in addresses.at(access).terms if not set(addresses.values_in([term])) & set(arrays)]
    step = gcd(*(scale for _, scale in terms)) // (found.access.subscripts[-1].divisor or 1)
    return step or access.size
