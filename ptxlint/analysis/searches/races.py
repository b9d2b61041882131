"""Which races of the invented cases are the code's own, and not effects of the invention.

Invented numbers make threads meet by chance in two ways. Indices in memory repeat or leave their slices, where real
ones do not. And a pitch is smaller than its rows, since nothing says which size is which.
A case that cut a loop keeps its vote on the races within that loop, but not on those after it.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

from ptxlint.analysis.cases.case import Case, Sizing
from ptxlint.analysis.cases.grids import with_neighbours
from ptxlint.analysis.confirm import Confirmed, Detector, by_place, confirmed
from ptxlint.analysis.faults.races import (
    Addressing,
    Hazard,
    ObservedRace,
    gravity,
    has_overlapping_slices,
    observed_races,
    premises,
)
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.leads import find_leads
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.long_loops import cuts_between, misses_a_last_iteration
from ptxlint.analysis.searches.voters import alone, most_typical
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence
from ptxlint.ptx.opcodes import Kind

_QUORUM = 0.25
"""It is low, since a race between two iterations shows only at the sizes that have several."""
_QUORUM_FOR_LOADED_INDICES = 0.9
"""A large index may leave the slice that real ones keep to, so the race must show with small ones too."""


def shared_races(launched: Launched) -> Iterator[Confirmed[ObservedRace]]:
    detector = Detector(_unscattered, premises, partial(_voters, Sizing), _quorum, gravity)
    for found in confirmed(launched, detector, suspects(launched, detector, Sizing)):
        if found.confidence is not Confidence.POSSIBLE or found.fault.addressing is Addressing.COMPUTED:
            yield found


def global_races(launched: Launched) -> Iterator[Confirmed[ObservedRace]]:
    """A race must show where the sizes all differ and where they are all alike. None is smaller than a block."""
    detector = Detector(_for_any_data, premises, partial(_voters, [Sizing.FEW_BLOCKS]), gravity=gravity)
    yield from confirmed(launched, detector, suspects(launched, detector, vary=partial(with_neighbours, launched)))


def rereads_global_memory(kernel: Kernel) -> bool:
    """True if two kinds of access meet in one array. Any other kernel has no race that `global_races` looks for."""
    kinds: dict[object, set[Kind]] = {}
    for access in kernel.accesses:
        if access.space in ("global", "generic"):
            for array in kernel.aliasing.identities(access):
                kinds.setdefault(array, set()).add(access.kind)
    return any(len(own) > 1 for own in kinds.values())


def suspects(
    launched: Launched,
    detector: Detector[ObservedRace],
    sizings: Iterable[Sizing] = (),
    vary: Callable[[Case], Case] | None = None,
    within: set[Block] | None = None,
) -> Iterator[tuple[Trial, ObservedRace]]:
    """Yields the first race at each place: in the typical case and at its other `sizings`, then in the leads.

    `vary` changes each case before it runs. A lead's inputs are unusual, so it speaks only of the code it was made for.
    If the races can lie only `within` some blocks, the leads to other code are not run.
    """
    trials, places = launched.once(Trials), set[Hashable]()
    leads = [lead for lead in launched.once(find_leads) if within is None or not within.isdisjoint(lead.blocks)]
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
    return is_free_of_data and race.hazard in (Hazard.READ_AND_WRITE, Hazard.STORE_AND_ATOMIC, Hazard.CLEARED_AGAIN)
