"""Searches for accesses that leave an array argument: a Numba array, or a buffer that a recorded launch gives.

Where the launch gives the grid and the sizes, the blocks at the grid's corners are run. Otherwise shapes are invented,
and an overrun counts if it keeps its distance from the end when that array alone grows, and if either a guard stops it
there, and so is off by that much, or the launch rounds its grid up and so has spare threads.

The address is judged, and not each subscript, so a column past the end of its row shows only in the last row.
"""

from collections.abc import Hashable, Iterator
from math import prod
from typing import NamedTuple

from ptxlint.analysis.cases import corners
from ptxlint.analysis.cases.case import Case
from ptxlint.analysis.confirm import Confirmed, invented_sources, places_of
from ptxlint.analysis.faults.arrays import Argument, argument_of
from ptxlint.analysis.faults.overruns import Overrun, overruns
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.searches.vote import is_proven, tests_an_open_pointer, with_longer_loops
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence


class _Suspect(NamedTuple):
    overrun: Overrun
    trial: Trial
    array: Argument

    def likely(self) -> Confirmed[Overrun]:
        return Confirmed(self.overrun, self.trial, Confidence.LIKELY)


def overruns_of_arguments(launched: Launched) -> list[Confirmed[Overrun]]:
    """Returns one for each access and its unrolled copies. A trial's launch has the shapes that were invented."""
    launch = launched.launch
    arrays = [parameter for parameter in launched.kernel.parameters.values() if parameter.role is Role.DATA]
    found: list[Confirmed[Overrun]] = []
    if all(launch.grid):
        found += _in_known_grid(launched) if any(launch.shapes) or any(launch.buffers) else ()
    else:
        found += _with_invented_shapes(launched) if any(_is_open(launched, array) for array in arrays) else ()
        found += _in_rounded_grid(launched) if launch.is_rounded_up and any(launch.shapes) else ()
    return list({places_of(verdict.fault): verdict for verdict in found}.values())


def _in_known_grid(launched: Launched) -> Iterator[Confirmed[Overrun]]:
    for overrun, trial, _ in _suspects(launched, corners.at_the_corners(launched)).values():
        confidence = Confidence.PROVEN if is_proven(trial, overrun.operations) else Confidence.LIKELY
        yield Confirmed(overrun, trial, confidence)


def _in_rounded_grid(launched: Launched) -> Iterator[Confirmed[Overrun]]:
    for covered in corners.grids_over_known_shapes(launched):
        suspects = _suspects(covered, corners.at_the_end(covered)).values()
        if not any(map(_is_past_the_grid, suspects)):
            yield from (suspect.likely() for suspect in suspects)


def _is_past_the_grid(suspect: _Suspect) -> bool:
    """A block whose first thread is outside an array shows that the grid was rounded up from another extent."""
    return suspect.overrun.fault.actor.thread == 0


def _with_invented_shapes(launched: Launched) -> Iterator[Confirmed[Overrun]]:
    launch, with_grown = launched.launch, dict[Parameter, dict[Hashable, _Suspect]]()
    for place, suspect in _at_the_end(corners.with_equal_shapes(launched)).items():
        array = suspect.array.parameter
        if not _is_open(launched, array):
            continue
        if array not in with_grown:
            with_grown[array] = _at_the_end(corners.with_equal_shapes(launched, grown=array))
        grown = with_grown[array].get(place)
        if grown is None or not _keeps_its_distance(suspect, grown):
            continue
        if _is_stopped_by_a_guard(place, grown):
            yield grown.likely()
        elif launch.is_rounded_up and (launch.elements is None or launch.elements % prod(launched.shape)):
            padded = launch.padded_axes[array.position] if array.position < len(launch.padded_axes) else ()
            fitted = corners.with_equal_shapes(launched, fitting=(*launch.exact_axes, *padded))
            if spare := _at_the_end(fitted).get(place):
                yield spare.likely()


def _is_open(launched: Launched, array: Parameter) -> bool:
    return any(launched.arguments.number(axis) is None for axis in launched.arguments.shape(array))


def _keeps_its_distance(one: _Suspect, other: _Suspect) -> bool:
    """True if each subscript is as far from one end of its axis in both, and at least one from the far end."""
    indices = [suspect.array.subscripts(suspect.overrun.fault.address) or () for suspect in (one, other)]
    axes = list(zip(*indices, one.array.shape, other.array.shape, strict=False))
    moved = [(at - extent, other_at - other_extent) for at, other_at, extent, other_extent in axes if at != other_at]
    return bool(moved) and all(distance == other_distance for distance, other_distance in moved)


def _is_stopped_by_a_guard(place: Hashable, suspect: _Suspect) -> bool:
    """True if further blocks go no further, so that the size of the grid is not to blame."""
    longer, case = corners.past_the_end(suspect.trial.launched)
    further = (_suspects(longer, case._replace(blocks=(block,))).get(place) for block in case.blocks)
    return all(other is None or other.overrun.fault.address == suspect.overrun.fault.address for other in further)


def _at_the_end(launched: Launched) -> dict[Hashable, _Suspect]:
    return _suspects(launched, corners.at_the_end(launched))


def _suspects(launched: Launched, case: Case) -> dict[Hashable, _Suspect]:
    """Returns the case's overruns of arrays whose sizes `launched` gives, where nothing else is invented."""
    trial = with_longer_loops(launched.once(Trials).of(case))
    found: dict[Hashable, _Suspect] = {}
    for overrun in overruns(trial):
        region, operations = overrun.fault.region, overrun.operations
        array = argument_of(trial, region, overrun.access) if region and operations else None
        if region is None or array is None or invented_sources(launched, operations):
            continue
        if array.parameter.role is Role.DATA:
            is_judged = not _is_open(launched, array.parameter) and region.offset >= 0
        else:
            is_judged = not tests_an_open_pointer(launched, operations)
        if is_judged:
            found.setdefault(places_of(overrun), _Suspect(overrun, trial, array))
    return found
