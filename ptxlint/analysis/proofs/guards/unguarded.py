"""Which accesses of the compiled kernel contradict a guard in its source, and how sure is that under this launch?

The source says what the author tested, the PTX which of its accesses were compiled, and the host how long the arrays
are. A load that this compiler has moved behind the guard still counts, since another build need not move it.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.guards.contradictions import Contradiction, Ground, Mistake, contradictions
from ptxlint.analysis.proofs.guards.hosts import Support, host_support
from ptxlint.analysis.proofs.guards.symbols import Symbols
from ptxlint.analysis.proofs.guards.trace import SourcePlace
from ptxlint.analysis.proofs.guards.walk import trace_of
from ptxlint.core.errors import LimitError
from ptxlint.core.finding import Confidence
from ptxlint.core.language import Language
from ptxlint.ptx.model import Location
from ptxlint.ptx.opcodes import Kind
from ptxlint.source.queries.routine import Routine

_PYTHON = (Language.NUMBA, Language.TRITON, Language.WARP)
_TOO_LARGE = "the source is too large to compare its accesses with its guards"


class Unguarded(NamedTuple):
    contradiction: Contradiction
    access: Access
    access_at: Location
    guard_at: Location
    support: Support
    confidence: Confidence


class _Written(NamedTuple):
    routine: Routine
    file: int
    symbols: Symbols
    found: Sequence[tuple[Contradiction, Access]]


def unguarded_accesses(launched: Launched) -> Iterator[Unguarded]:
    kernel, launch = launched.kernel, launched.launch
    if (written := kernel.once(_written)) is None:
        return
    for found, access in written.found:
        item_bytes = _item_bytes(kernel, found, access)
        support = host_support(launch, written.symbols, found, item_bytes, written.routine.find_constant)
        if support is Support.NEVER_FAILS and (launch.is_observed or launch.is_recorded):
            # The sizes of one run say nothing of the next.
            support = Support.NONE
        is_weak = not found.is_likely and support is Support.NEVER_FAILS
        if is_weak or (support is Support.LONGER and found.ground is not Ground.EXTENT):
            continue
        is_shown_by_the_host = support in (Support.ALLOCATION, Support.ROUNDED_UP)
        is_likely = is_shown_by_the_host or (found.is_likely and support is not Support.NEVER_FAILS)
        guard = found.test.place._replace(written=found.guard)
        places = _location(written.file, found.access.place), _location(written.file, guard)
        yield Unguarded(found, access, *places, support, Confidence.LIKELY if is_likely else Confidence.POSSIBLE)


def _written(kernel: Kernel) -> _Written | None:
    first = kernel.body.first_location
    start = first.chain()[-1] if first else None
    line = kernel.source(start) if kernel.language in (*_PYTHON, Language.CUDA, Language.OPENCL) else None
    try:
        routine = line.routine() if line else None
        if start is None or routine is None:
            return None
        symbols, found = _contradictions_in(routine, kernel.language)
    except (LimitError, RecursionError):
        kernel.left_out[_TOO_LARGE] = None
        return None
    compiled = ((each, _compiled(kernel, start.file, symbols, each)) for each in found)
    return _Written(routine, start.file, symbols, [(each, access) for each, access in compiled if access])


@lru_cache(maxsize=4)
def _contradictions_in(routine: Routine, language: Language) -> tuple[Symbols, list[Contradiction]]:
    """The instances of a template share one source."""
    budget = Budget("guards")
    trace = trace_of(routine, budget, is_python=language in _PYTHON)
    return trace.symbols, contradictions(trace, language, budget)


def _compiled(kernel: Kernel, file: int, symbols: Symbols, found: Contradiction) -> Access | None:
    """Returns None for an access that this build lacks. One that the compiler merged with another has its line."""
    written, array = found.access.place.written, symbols.alone(found.access.array)
    is_load = found.access.action == "load"
    alike = [access for access in kernel.accesses if (access.kind is Kind.LOAD) == is_load and access.space != "param"]
    position = array.position if array else None
    of_array = [access for access in alike if _position(kernel, access) == position] if position is not None else []
    for access in (*of_array, *alike):
        if access.instruction.location and (file, written.line) in access.instruction.location.lines:
            return access
    line = kernel.source(Location(file, written.line, 0))
    lines = {written.line, line.first_line if line else 0, found.guard.line if found.mistake is Mistake.ELSE else 0}
    locations = {instruction.location for instruction in kernel.body.instructions}
    is_compiled = any((file, number) in location.lines for location in locations if location for number in lines - {0})
    return next(iter(of_array), None) if is_compiled else None


def _position(kernel: Kernel, access: Access) -> int | None:
    parameter = kernel.aliasing.parameter(access)
    return parameter.position if parameter else None


def _item_bytes(kernel: Kernel, found: Contradiction, access: Access) -> int:
    """An access to a struct's field is narrower than the element, but its address moves by whole elements."""
    addresses, arrays = kernel.addresses, kernel.aliasing.arrays(access)
    terms = [term for term in addresses.at(access).terms if not set(addresses.values_in([term])) & set(arrays)]
    step = gcd(*(scale for _, scale in terms)) // (found.access.subscripts[-1].divisor or 1)
    return step or access.size


def _location(file: int, place: SourcePlace) -> Location:
    caller = None
    for call in place.calls:
        caller = Location(file, call.line, call.column, caller)
    return Location(file, place.written.line, place.written.column, caller)
