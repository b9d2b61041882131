"""Searches for accesses that leave a shared, local, constant or `__device__` array.

All of a function's local arrays are one variable, so an index that goes from one into the next is not seen.
"""

from collections.abc import Hashable, Iterator

from ptxlint.analysis.cases.case import is_invented
from ptxlint.analysis.cases.tails import sizes_that_fill_blocks
from ptxlint.analysis.confirm import Confirmed
from ptxlint.analysis.faults.arrays import variable_of
from ptxlint.analysis.faults.overruns import Overrun, overruns
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.searches.vote import (
    is_proven,
    is_unanimous,
    place_of,
    starts,
    to_the_end_of_walks,
    walking_places,
)
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence


def overruns_of_variables(launched: Launched) -> Iterator[Confirmed[Overrun]]:
    """Yields one for each access and its unrolled copies."""
    kernel, found = launched.kernel, set[Hashable]()
    accesses = [access for access in kernel.accesses if _is_of_a_variable(kernel, access)]
    if not accesses:
        return
    typical = launched.once(Trials).typical
    candidates = [(trial, overrun) for trial in starts(launched) for overrun in _overruns(trial)]
    if walking := walking_places(typical, accesses):
        longer = to_the_end_of_walks(typical, accesses)
        candidates += [(longer, overrun) for overrun in _overruns(longer) if place_of(kernel, overrun) in walking]
    for trial, overrun in candidates:
        if place_of(kernel, overrun) in found or _has_an_invented_index(launched, overrun):
            continue
        kept = sizes_that_fill_blocks(launched, overrun.accesses)
        if is_unanimous(_overruns, trial, overrun, overrun.fault.actor.block, kept):
            found.add(place_of(kernel, overrun))
            confidence = Confidence.PROVEN if is_proven(trial, overrun.operations) else Confidence.LIKELY
            yield Confirmed(overrun, trial, confidence)


def _is_of_a_variable(kernel: Kernel, access: Access) -> bool:
    return access.space == "shared" or (access.space != "param" and bool(kernel.pointers.variable(access.base)))


def _overruns(trial: Trial) -> Iterator[Overrun]:
    """An `extern` array in global memory has no size to go by."""
    for overrun in overruns(trial):
        fault, access = overrun.fault, overrun.access
        if fault.region is None or access is None:
            continue
        variable = variable_of(trial, fault.region, fault.space, access)
        if variable and variable.space != "param" and (variable.size or variable.is_dynamic_shared):
            yield overrun


def _has_an_invented_index(launched: Launched, overrun: Overrun) -> bool:
    """Every invented number may be wrong for an index, as for `table[letter - 'A']`. Every grid has a first block."""
    operands = [value for access in overrun.accesses for value in (access.base, access.extent)]
    sources = [source for source in launched.kernel.dependence.of(*operands) if is_invented(launched, source)]
    is_first_block = overrun.fault.actor.block == 0
    return not all(is_first_block and source.name.startswith("%ctaid") for source in sources)
