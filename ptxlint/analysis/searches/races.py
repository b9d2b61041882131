"""Which races of the invented cases are the code's own, and not effects of the invention.

Invented numbers make threads meet by chance in two ways. Indices in memory repeat or leave their slices, where real
ones do not. And a pitch is smaller than its rows, since nothing says which size is which.
A case that cut a loop keeps its vote on the races within that loop, but not on those after it.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from math import inf

from ptxlint.analysis.cases.case import Case, Sizing
from ptxlint.analysis.cases.grids import FIRST_BLOCK, with_neighbours
from ptxlint.analysis.confirm import UNANIMOUS, Confirmed, Detector, by_place, confirmed
from ptxlint.analysis.faults.races import (
    Addressing,
    Hazard,
    ObservedRace,
    gravity,
    has_overlapping_slices,
    may_update_by_loaded_index,
    observed_races,
    premises,
)
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.leads import find_leads
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.long_loops import cuts_between, misses_a_last_iteration
from ptxlint.analysis.searches.voters import alone, most_typical
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence
from ptxlint.execute.results import Space
from ptxlint.ptx.opcodes import Kind

_QUORUM = 0.25
"""It is low, since a race between two iterations shows only at the sizes that have several."""
_QUORUM_FOR_LOADED_INDICES = 0.9
"""A large index may leave the slice that real ones keep to, so the race must show with small ones too."""
_FEW_INDICES = 3


def shared_races(launched: Launched) -> Iterator[Confirmed[ObservedRace]]:
    detector = Detector(_unscattered, premises, partial(_voters, Sizing), _quorum, gravity)
    for found in confirmed(launched, detector, _suspects(launched, detector, Sizing)):
        if found.confidence is not Confidence.POSSIBLE or found.fault.addressing is Addressing.COMPUTED:
            yield found
    yield from _updates_by_loaded_index(launched, "shared")


def global_races(launched: Launched) -> Iterator[Confirmed[ObservedRace]]:
    """A race must show where the sizes all differ and where they are all alike. None is smaller than a block."""
    detector = Detector(_for_any_data, premises, partial(_voters, [Sizing.FEW_BLOCKS]), gravity=gravity)
    yield from confirmed(launched, detector, _suspects(launched, detector, vary=partial(with_neighbours, launched)))
    yield from _updates_by_loaded_index(launched, "global")


def rereads_global_memory(kernel: Kernel) -> bool:
    """True if two kinds of access meet in one array. Any other kernel has no race that `global_races` looks for."""
    kinds: dict[object, set[Kind]] = {}
    for access in kernel.accesses:
        if access.space in ("global", "generic"):
            for array in kernel.aliasing.identities(access):
                kinds.setdefault(array, set()).add(access.kind)
    return any(len(own) > 1 for own in kinds.values())


def _suspects(
    launched: Launched,
    detector: Detector[ObservedRace],
    sizings: Iterable[Sizing] = (),
    vary: Callable[[Case], Case] | None = None,
) -> Iterator[tuple[Trial, ObservedRace]]:
    """Yields the first race at each place: in the typical case and at its other `sizings`, then in the leads.

    `vary` changes each case before it runs. A lead's inputs are unusual, so it speaks only of the code it was made for.
    """
    trials, leads, places = launched.once(Trials), launched.once(find_leads), set[Hashable]()
    for usual, own_blocks in [(trials.typical, None), *((lead.trial, lead.blocks) for lead in leads)]:
        start = trials.of(vary(usual.case._replace(is_counted=False))) if vary else usual
        for trial in trials.resized(start, sizings if own_blocks is None else ()):
            for place, race in by_place(detector, trial).items():
                is_its_own = own_blocks is None or any(value.block in own_blocks for value in race.operations)
                if is_its_own and place not in places:
                    places.add(place)
                    yield trial, race


def _voters(sizings: Iterable[Sizing], trial: Trial, race: ObservedRace) -> list[Trial]:
    def is_odd(voter: Trial) -> bool:
        return has_overlapping_slices(voter) or bool(cuts_between(voter, race.operations))

    if _needs_a_full_pipeline(trial, race) and not cuts_between(trial, race.operations):
        return alone(trial, race)
    typical = most_typical(trial, race, sizings, is_odd)
    voters = [voter for voter in typical if not misses_a_last_iteration(voter, race.operations)]
    if not voters:
        reason = "races across the end of a long loop are not judged, since its last iteration was not run"
        trial.kernel.left_out.setdefault(reason, race.operations[0].instruction)
    return voters


def _needs_a_full_pipeline(trial: Trial, race: ObservedRace) -> bool:
    """A pipeline of copies reuses a buffer only after all its stages, and only the large sizes have as many tiles."""
    is_computed_copy = race.hazard is Hazard.IN_FLIGHT and race.addressing is Addressing.COMPUTED
    return is_computed_copy and trial.case.sizing is Sizing.LARGE


def _unscattered(run: Run) -> Iterator[ObservedRace]:
    return (race for race in observed_races(run, "shared") if race.addressing is not Addressing.SCATTERED)


def _quorum(race: ObservedRace) -> float:
    return _QUORUM if race.addressing is Addressing.COMPUTED else _QUORUM_FOR_LOADED_INDICES


def _for_any_data(run: Run) -> Iterator[ObservedRace]:
    return filter(_holds_for_any_data, observed_races(run, "global"))


def _holds_for_any_data(race: ObservedRace) -> bool:
    """Data often keeps the threads of a grid apart, by colours or levels. Two stores are often of one real value."""
    if race.hazard in (Hazard.LOST_UPDATE, Hazard.LOST_CHOICE):
        return race.addressing is not Addressing.SCATTERED
    is_free_of_data = race.addressing is Addressing.COMPUTED and not race.is_picked_by_data
    return is_free_of_data and race.hazard in (Hazard.READ_AND_WRITE, Hazard.STORE_AND_ATOMIC)


def _updates_by_loaded_index(launched: Launched, space: Space) -> list[Confirmed[ObservedRace]]:
    """`a[index[i]] += x` loses updates if the indices repeat, so one more case makes them."""

    def lost_updates(run: Run) -> Iterator[ObservedRace]:
        lost = (race for race in observed_races(run, space) if race.hazard is Hazard.LOST_UPDATE)
        return (race for race in lost if race.addressing is Addressing.SCATTERED)

    def with_few_indices(case: Case) -> Case:
        return case._replace(most_indices=_FEW_INDICES, blocks=case.blocks or (FIRST_BLOCK,))

    if not may_update_by_loaded_index(launched.kernel, space):
        return []
    detector = Detector(lost_updates, premises, alone, quorum=lambda race: UNANIMOUS if _is_tally(race) else inf)
    return confirmed(launched, detector, _suspects(launched, detector, vary=with_few_indices))


def _is_tally(race: ObservedRace) -> bool:
    """Every thread adds a constant to a shared bin, which would be pointless if the indices all differed."""
    load, store = race.first.access, race.second.access
    if load is None or store is None or store.space != "shared" or race.is_picked_by_data:
        return False
    return any(data.op == "add" and data.args[0] is load.value and data.args[1].op == "const" for data in store.data)
