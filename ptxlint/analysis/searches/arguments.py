"""Searches for accesses that leave an array argument: a Numba array, or a buffer that a recorded launch gives.

Where the launch gives the grid and the sizes, the blocks at the grid's corners are run. Otherwise shapes are invented,
and an overrun counts if it keeps its distance from the end and becomes no rarer when that array alone grows. Also,
either a guard must stop it there, and so be off by that much, or the launch must round its grid up to spare threads.

The address is judged, and not each subscript, so a column past the end of its row shows only in the last row.
"""

from collections.abc import Hashable, Iterator
from functools import cache
from math import prod

from ptxlint.analysis.cases import corners
from ptxlint.analysis.cases.case import invented_sources, tests_an_open_pointer
from ptxlint.analysis.confirm import Confirmed, Detector, confirmed, place_of
from ptxlint.analysis.faults.arrays import Argument, argument_of
from ptxlint.analysis.faults.overruns import Overrun, overruns, premises_of_overrun
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.long_loops import overruns_in_cut_iterations, unfinished_walks, with_longer_loops
from ptxlint.analysis.searches.voters import alone
from ptxlint.analysis.trials import Trial, Trials

_Suspect = tuple[Trial, Overrun]


def overruns_of_arguments(launched: Launched) -> list[Confirmed[Overrun]]:
    """Returns one overrun for each access and its unrolled copies. A trial's launch has the invented shapes."""
    kernel, launch = launched.kernel, launched.launch
    suspects: list[_Suspect] = []
    if not all(launch.grid):
        suspects += _in_rounded_grid(launched) if launch.is_rounded_up and any(launch.shapes) else ()
        arrays = [access for access in kernel.accesses if _is_open(launched, kernel.aliasing.parameter(access))]
        suspects += _with_invented_shapes(launched, arrays)
    elif any(launch.shapes) or any(launch.buffers):
        trial = launched.once(Trials).of(corners.at_the_corners(launched))
        suspects += [*_suspects(trial).values(), *_in_cut_iterations(trial)]
    return confirmed(launched, Detector(overruns_of_known_arrays, premises_of_overrun, alone), suspects)


def _in_cut_iterations(trial: Trial) -> Iterator[_Suspect]:
    """A loop over a shape ends sooner with a smaller shape. Any other is run whole."""
    launched = trial.launched
    accesses = [access for access in launched.kernel.accesses if trial.cut_loops and has_a_known_end(launched, access)]
    walking = [access for _, access in unfinished_walks(trial, accesses)]
    over_shapes: list[Access] = []
    if walking and any(launched.launch.shapes):
        smaller = launched.once(corners.with_equal_shapes)
        over_shapes = [access for access in walking if not invented_sources(smaller, [access.value])]
    others = [access for access in accesses if access not in over_shapes]
    yield from overruns_in_cut_iterations(trial, others, overruns_of_known_arrays)
    yield from _in_loops_over_shapes(trial, over_shapes) if over_shapes else ()


def _in_loops_over_shapes(trial: Trial, accesses: list[Access]) -> Iterator[_Suspect]:
    """Where the smaller shapes show an overrun but may be to blame for it, the last block runs on the real ones."""
    launched, kernel = trial.launched, trial.kernel
    suspects = list(_with_invented_shapes(launched, accesses))
    yield from suspects
    settled = {place_of(kernel, overrun.operations[:1]) for _, overrun in suspects}
    doubtful = _at_the_end(launched.once(corners.with_equal_shapes)).keys() - settled
    unsettled = [access for access in accesses if place_of(kernel, [access.value]) in doubtful]
    yield from overruns_in_cut_iterations(
        trial, unsettled, overruns_of_known_arrays, corners.at_the_end(launched).blocks
    )


def _in_rounded_grid(launched: Launched) -> Iterator[_Suspect]:
    grids = corners.grids_over_known_shapes(launched)
    trials = [covered.once(Trials).of(corners.at_the_end(covered)) for covered in grids]
    for trial in reversed(trials):
        if not any(map(_is_past_the_grid, overruns_of_known_arrays(trial))):
            yield from _suspects(trial).values()
    yield from _in_cut_iterations(trials[0]) if trials else ()


def _is_past_the_grid(overrun: Overrun) -> bool:
    """A block whose first thread is outside an array shows that the grid was rounded up from another extent."""
    return overrun.fault.actor.thread == 0


def _with_invented_shapes(launched: Launched, accesses: list[Access]) -> Iterator[_Suspect]:
    launch, places = launched.launch, {place_of(launched.kernel, [access.value]) for access in accesses}
    with_grown = cache(lambda array: _at_the_end(corners.with_equal_shapes(launched, grown=array)))
    for place, suspect in _at_the_end(launched.once(corners.with_equal_shapes)).items() if places else ():
        array = _array(*suspect)
        grown = with_grown(array.parameter).get(place) if array and place in places else None
        if array is None or grown is None or not _keeps_its_distance(suspect, grown):
            continue
        if _times(place, grown[0]) < _times(place, suspect[0]):
            # A longer array holds more of the accesses, so the invented shape was only too short.
            continue
        if _is_stopped_by_a_guard(place, *suspect) and _is_stopped_by_a_guard(place, *grown):
            yield grown
        elif launch.is_rounded_up and (launch.elements is None or launch.elements % prod(launched.shape)):
            padded = dict(enumerate(launch.padded_axes)).get(array.parameter.position, ())
            fitted = corners.with_equal_shapes(launched, fitting=(*launch.exact_axes, *padded))
            if spare := _at_the_end(fitted).get(place):
                yield spare


def _is_open(launched: Launched, array: Parameter | None) -> bool:
    """True for a Numba array whose shape the launch does not give."""
    axes = launched.arguments.shape(array) if array and array.role is Role.DATA else ()
    return any(launched.arguments.number(axis) is None for axis in axes)


def has_a_known_end(launched: Launched, access: Access) -> bool:
    """True if the launch gives the array's size, and all that decides the access."""
    array, buffers = launched.kernel.array_parameter(access), dict(enumerate(launched.launch.buffers))
    if array is None or invented_sources(launched, [access.value]):
        return False
    if array.role is Role.DATA:
        return not _is_open(launched, array)
    return bool(buffers.get(array.position)) and not tests_an_open_pointer(launched, [access.value])


def _keeps_its_distance(one: _Suspect, other: _Suspect) -> bool:
    """True if each subscript is as far from one end of its axis in both, and at least one from the far end."""
    axes = zip(_subscripts(*one), _subscripts(*other), strict=False)
    moved = [
        (at - extent, other_at - other_extent) for (at, extent), (other_at, other_extent) in axes if at != other_at
    ]
    return bool(moved) and all(distance == other_distance for distance, other_distance in moved)


def _times(place: Hashable, trial: Trial) -> int:
    """Returns how many accesses at this place leave their array."""
    own = (found for found in overruns_of_known_arrays(trial) if place_of(trial.kernel, found.operations[:1]) == place)
    return sum(overrun.fault.times for overrun in own)


def _subscripts(trial: Trial, overrun: Overrun) -> Iterator[tuple[int, int]]:
    """Yields each subscript with the extent of its axis."""
    if array := _array(trial, overrun):
        yield from zip(array.subscripts(overrun.fault.address) or (), array.shape, strict=False)


def _is_stopped_by_a_guard(place: Hashable, trial: Trial, overrun: Overrun) -> bool:
    """True if further blocks go no further, so that the size of the grid is not to blame."""
    longer, case = corners.past_the_end(trial.launched)
    further = (_suspects(longer.once(Trials).of(case._replace(blocks=(block,)))).get(place) for block in case.blocks)
    return all(other.fault.address == overrun.fault.address for _, other in filter(None, further))


def _at_the_end(launched: Launched) -> dict[Hashable, _Suspect]:
    """Only a loop over a shape is worth finishing, since the end of any other says nothing of invented shapes."""
    kernel, trial = launched.kernel, launched.once(Trials).of(corners.at_the_end(launched))
    bounds = kernel.dependence.of(*(block.condition for bounded in trial.cut_loops for block in bounded.usual_exits))
    parameters = filter(None, (kernel.parameters.get(bound.name) for bound in bounds))
    is_over_a_shape = any(parameter.role is Role.EXTENT for parameter in parameters)
    return _suspects(with_longer_loops(trial) if is_over_a_shape else trial)


def _suspects(trial: Trial) -> dict[Hashable, _Suspect]:
    found: dict[Hashable, _Suspect] = {}
    for overrun in overruns_of_known_arrays(trial):
        found.setdefault(place_of(trial.kernel, overrun.operations[:1]), (trial, overrun))
    return found


def overruns_of_known_arrays(run: Run) -> Iterator[Overrun]:
    """Yields the overruns of arrays whose sizes the run's launch gives."""
    for overrun in overruns(run):
        has_known_ends = overrun.accesses and all(has_a_known_end(run.launched, access) for access in overrun.accesses)
        if overrun.fault.region and has_known_ends and _array(run, overrun):
            yield overrun


def _array(run: Run, overrun: Overrun) -> Argument | None:
    return argument_of(run, overrun.fault.region, overrun.access)
