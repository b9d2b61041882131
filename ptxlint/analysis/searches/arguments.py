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
from ptxlint.analysis.confirm import Confirmed, invented_sources
from ptxlint.analysis.faults.arrays import Argument, argument_of
from ptxlint.analysis.faults.overruns import Overrun, overruns
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.searches.vote import (
    is_proven,
    place_of,
    place_of_access,
    tests_an_open_pointer,
    to_the_end_of_walks,
    walking_places,
    with_longer_loops,
)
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
    kernel, launch = launched.kernel, launched.launch
    found: list[Confirmed[Overrun]] = []
    if all(launch.grid):
        found += _in_known_grid(launched) if any(launch.shapes) or any(launch.buffers) else ()
    else:
        arrays = [access for access in kernel.accesses if _is_open(launched, kernel.aliasing.parameter(access))]
        found += _with_invented_shapes(launched, {place_of_access(kernel, access) for access in arrays})
        found += _in_rounded_grid(launched) if launch.is_rounded_up and any(launch.shapes) else ()
    return list({place_of(kernel, verdict.fault): verdict for verdict in found}.values())


def _in_known_grid(launched: Launched) -> Iterator[Confirmed[Overrun]]:
    trial = launched.once(Trials).of(corners.at_the_corners(launched))
    yield from _to_the_end(trial)
    for overrun, witness, _ in _suspects(trial).values():
        confidence = Confidence.PROVEN if is_proven(witness, overrun.operations) else Confidence.LIKELY
        yield Confirmed(overrun, witness, confidence)


def _to_the_end(trial: Trial) -> Iterator[Confirmed[Overrun]]:
    """Yields the overruns in the iterations that were cut. A loop over a shape ends sooner with a smaller shape."""
    launched = trial.launched
    accesses = [access for access in launched.kernel.accesses if trial.cut_loops and _has_a_known_end(launched, access)]
    if walking_places(trial, accesses) and any(launched.launch.shapes):
        smaller = corners.with_equal_shapes(launched)
        over_shapes = [access for access in accesses if not invented_sources(smaller, [access.value])]
        yield from _with_invented_shapes(launched, walking_places(trial, over_shapes))
        accesses = [access for access in accesses if access not in over_shapes]
    if walking := walking_places(trial, accesses):
        suspects = _suspects(to_the_end_of_walks(trial, accesses))
        yield from (suspect.likely() for place, suspect in suspects.items() if place in walking)


def _in_rounded_grid(launched: Launched) -> Iterator[Confirmed[Overrun]]:
    for number, covered in enumerate(corners.grids_over_known_shapes(launched)):
        trial = covered.once(Trials).of(corners.at_the_end(covered))
        if number == 0:
            yield from _to_the_end(trial)
        suspects = _suspects(trial).values()
        if not any(map(_is_past_the_grid, suspects)):
            yield from (suspect.likely() for suspect in suspects)


def _is_past_the_grid(suspect: _Suspect) -> bool:
    """A block whose first thread is outside an array shows that the grid was rounded up from another extent."""
    return suspect.overrun.fault.actor.thread == 0


def _with_invented_shapes(launched: Launched, places: set[Hashable]) -> Iterator[Confirmed[Overrun]]:
    launch, with_grown = launched.launch, dict[Parameter, dict[Hashable, _Suspect]]()
    for place, suspect in _at_the_end(corners.with_equal_shapes(launched)).items() if places else ():
        array = suspect.array.parameter
        if place not in places:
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


def _is_open(launched: Launched, array: Parameter | None) -> bool:
    """True for a Numba array whose shape the launch does not give."""
    axes = launched.arguments.shape(array) if array and array.role is Role.DATA else ()
    return any(launched.arguments.number(axis) is None for axis in axes)


def _has_a_known_end(launched: Launched, access: Access) -> bool:
    """True if the launch gives the array's size, and all that decides the access."""
    array, buffers = launched.kernel.aliasing.parameter(access), dict(enumerate(launched.launch.buffers))
    if array is None or invented_sources(launched, [access.value]):
        return False
    if array.role is Role.DATA:
        return not _is_open(launched, array)
    return bool(buffers.get(array.position)) and not tests_an_open_pointer(launched, [access.value])


def _keeps_its_distance(one: _Suspect, other: _Suspect) -> bool:
    """True if each subscript is as far from one end of its axis in both, and at least one from the far end."""
    indices = [suspect.array.subscripts(suspect.overrun.fault.address) or () for suspect in (one, other)]
    axes = list(zip(*indices, one.array.shape, other.array.shape, strict=False))
    moved = [(at - extent, other_at - other_extent) for at, other_at, extent, other_extent in axes if at != other_at]
    return bool(moved) and all(distance == other_distance for distance, other_distance in moved)


def _is_stopped_by_a_guard(place: Hashable, suspect: _Suspect) -> bool:
    """True if further blocks go no further, so that the size of the grid is not to blame."""
    longer, case = corners.past_the_end(suspect.trial.launched)
    further = (_suspects(longer.once(Trials).of(case._replace(blocks=(block,)))).get(place) for block in case.blocks)
    return all(other is None or other.overrun.fault.address == suspect.overrun.fault.address for other in further)


def _at_the_end(launched: Launched) -> dict[Hashable, _Suspect]:
    return _suspects(with_longer_loops(launched.once(Trials).of(corners.at_the_end(launched))))


def _suspects(trial: Trial) -> dict[Hashable, _Suspect]:
    """Returns the overruns of arrays whose sizes the trial's launch gives."""
    found: dict[Hashable, _Suspect] = {}
    for overrun in overruns(trial):
        region, accesses = overrun.fault.region, overrun.accesses
        if region and accesses and all(_has_a_known_end(trial.launched, access) for access in accesses):
            array = argument_of(trial, region, overrun.access)
            if array:
                found.setdefault(place_of(trial.kernel, overrun), _Suspect(overrun, trial, array))
    return found
