"""The races that need data to bring threads to one element: lost updates, and atomics on what the launch also clears.

The code says whether real data very likely does so (see `faults/updates.py`). Cases whose arrays hold only a few
different numbers then show that nothing else keeps the threads apart, such as a barrier or a slice for each thread.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from math import inf, prod

from ptxlint.analysis.cases.case import Case, Pin, is_invented
from ptxlint.analysis.cases.grids import FIRST_BLOCK, grid_of, with_neighbours
from ptxlint.analysis.confirm import UNANIMOUS, Confirmed, Detector, confirmed
from ptxlint.analysis.faults.keys import dividend_of, key_of, wrapped_index
from ptxlint.analysis.faults.races import (
    Addressing,
    Distance,
    Hazard,
    ObservedRace,
    accumulates,
    is_clearing,
    observed_races,
    premises,
    sharers_of,
)
from ptxlint.analysis.faults.sharing import conditions_of, is_computed, is_data, is_picked_by_data
from ptxlint.analysis.faults.thread import StartingThread, Thread
from ptxlint.analysis.faults.updates import Sign, is_idempotent, likely_collision, update_of, updates_in
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.barrier_places import syncs_between
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.races import suspects
from ptxlint.analysis.searches.voters import alone
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence
from ptxlint.execute.results import Space
from ptxlint.ptx.opcodes import Kind

_REPEATING_DATA = ((13, 1), (1, 1), (127, 1), (127, 200))
"""How many different numbers an array holds, and the scale of its floats, for each case in turn.

With one number even two threads meet. With many, some pass a narrow test of the data, and large ones a test in units.
"""
_SMALL_MODULUS = 4


def lost_updates(launched: Launched, space: Space) -> list[Confirmed[ObservedRace]]:
    """An update by an index that may well differ in all threads is only possible, and gets one case."""
    updates = launched.kernel.once(updates_in, space)
    keyed = [update.store for update in updates if launched.once(key_of, update.store, space).is_data]
    likely = [update.store for update in updates if launched.once(likely_collision, update, space)]
    detector = Detector(partial(_lost_by_data, space), premises, alone, _quorum, _is_likely)
    wanted = [store for store in likely if not launched.once(wrapped_index, store) or store in keyed]
    data = _REPEATING_DATA if wanted else _REPEATING_DATA[:1] if keyed else ()
    found = _with_repeating_data(launched, detector, data, space, wanted, keyed)
    remainders = (launched.once(wrapped_index, store) for store in likely if store not in wanted)
    for remainder in dict.fromkeys(filter(None, remainders)):
        wrapping = partial(_wrapping, launched, remainder)
        found += confirmed(launched, detector, suspects(launched, detector, vary=wrapping))
    return found


def unfinished_totals(launched: Launched) -> list[Confirmed[ObservedRace]]:
    """Finds atomics that data steers, on elements that the launch also clears, or reads back after a barrier."""
    accesses = [access for access in launched.kernel.accesses if access.space == "global"]
    identities = launched.kernel.aliasing.identities
    atomics = [
        atomic
        for atomic in accesses
        if atomic.kind is Kind.ATOMIC
        and any(
            _clears(launched, other, atomic) or _reads_back(launched, other, atomic)
            for other in accesses
            if other.kind is not Kind.ATOMIC and identities(other) == identities(atomic)
        )
    ]
    detector = Detector(_beside_atomics, premises, alone)
    return _with_repeating_data(launched, detector, _REPEATING_DATA if atomics else (), "global", atomics)


def _with_repeating_data(
    launched: Launched,
    detector: Detector[ObservedRace],
    data: Iterable[tuple[int, int]],
    space: Space,
    wanted: Sequence[Access],
    others: Sequence[Access] = (),
) -> list[Confirmed[ObservedRace]]:
    """Tries the cases in turn, until there is more than a note for the array of each of the `wanted` accesses.

    Races in the arrays of the `others` are found on the way.
    """
    identities = launched.kernel.aliasing.identities
    arrays = set(map(identities, (*wanted, *others)))
    blocks = {access.value.block for access in launched.kernel.accesses if identities(access) in arrays}
    found: list[tuple[Trial, ObservedRace]] = []
    verdicts: list[Confirmed[ObservedRace]] = []
    for most_values, scale in data:
        found += suspects(launched, detector, vary=_repeating(launched, space, most_values, scale), within=blocks)
        verdicts = confirmed(launched, detector, found)
        shown = (verdict.fault.second.access for verdict in verdicts if verdict.confidence is not Confidence.POSSIBLE)
        if set(map(identities, wanted)) <= set(map(identities, filter(None, shown))):
            break
    return verdicts


def _repeating(launched: Launched, space: Space, most_values: int, scale: int) -> Callable[[Case], Case]:
    def vary(case: Case) -> Case:
        case = case._replace(most_values=most_values, real_scale=case.real_scale * scale)
        if space == "global":
            return with_neighbours(launched, case)
        return case._replace(blocks=case.blocks or (FIRST_BLOCK,))

    return vary


def _wrapping(launched: Launched, remainder: Value, case: Case) -> Case:
    """Makes the threads' index wrap: with a small modulus if that is open, or else with a block that lies past it."""
    arguments = (source for source in behind(remainder, is_computed) if source.op == "param")
    if pins := [Pin(modulus, _SMALL_MODULUS) for modulus in arguments if is_invented(launched, modulus)]:
        return with_neighbours(launched, case._replace(pins=(*case.pins, *pins)))
    typical = launched.once(Trials).typical

    def wraps(block: int) -> bool:
        last = typical.once(Thread, block, prod(launched.shape) - 1, True)
        return last.number(remainder) != last.number(dividend_of(remainder))

    columns = grid_of(launched)[0]
    first = min(bisect_left(range(columns), True, key=wraps), columns - 1)
    return case._replace(blocks=tuple(dict.fromkeys((FIRST_BLOCK, (first, 0, 0)))))


def _lost_by_data(space: Space, run: Run) -> Iterator[ObservedRace]:
    launched = run.launched
    for race in observed_races(run, space):
        load, store = race.first.access, race.second.access
        if load is None or store is None or (load.kind, store.kind) != (Kind.LOAD, Kind.STORE):
            continue
        update = update_of(run.kernel, load, store)
        if update.is_handed_over and race.distance is Distance.BLOCKS:
            race = race._replace(hazard=Hazard.LOST_UPDATE, second=race.second._replace(access=update.store))
        if race.hazard not in (Hazard.LOST_UPDATE, Hazard.LOST_CHOICE):
            continue
        collision = launched.once(likely_collision, update, sharers_of(race.distance))
        if collision and (collision.sign is Sign.WRAPPED_INDEX or _are_at_one_position(run, race, load)):
            yield race._replace(collision=collision)
        elif race.addressing is Addressing.SCATTERED and not is_idempotent(launched, update, space):
            yield race


def _quorum(race: ObservedRace) -> float:
    return UNANIMOUS if race.collision else inf


def _is_likely(race: ObservedRace) -> tuple[bool]:
    return (race.collision is not None,)


def _are_at_one_position(run: Run, race: ObservedRace, access: Access) -> bool:
    """False if the threads have slices of their own, and met only since an invented index or pitch let one leave it."""
    one, other = _threads_of(run, race)
    return all(
        (one.number(position) is not None and one.number(position) == other.number(position))
        or _have_equal_indices(run, race, position)
        for position in run.launched.once(key_of, access, sharers_of(race.distance)).positions
    )


def _beside_atomics(run: Run) -> Iterator[ObservedRace]:
    return (race for race in observed_races(run, "global") if _spoils_a_total(run, race))


def _spoils_a_total(run: Run, race: ObservedRace) -> bool:
    launched, first, second = run.launched, race.first.access, race.second.access
    if first is None or second is None:
        return False
    if race.hazard is Hazard.CLEARED_AGAIN:
        return _have_equal_indices(run, race, first.base)
    if race.hazard is Hazard.STORE_AND_ATOMIC:
        is_cleared = _clears(launched, first, second) and _has_one_start(launched, first, second)
        return is_cleared and _are_at_one_position(run, race, second)
    is_early_read = race.hazard is Hazard.READ_AND_WRITE and race.distance is Distance.BLOCKS
    return is_early_read and _reads_back(launched, second, first) and _are_at_one_position(run, race, first)


def _have_equal_indices(run: Run, race: ObservedRace, value: Value) -> bool:
    """True if the two threads agree on all the indices that the value depends on, so that no pitch has a say."""
    one, other = _threads_of(run, race)
    indices = (source for source in run.kernel.dependence.of(value) if source.op == "special")
    return all(one.number(index) == other.number(index) for index in indices)


def _threads_of(run: Run, race: ObservedRace) -> list[StartingThread]:
    return [run.once(StartingThread, side.actor.block, side.actor.thread, True) for side in (race.first, race.second)]


def _clears(launched: Launched, store: Access, atomic: Access) -> bool:
    """True for a clearing before an atomic that data steers. `global_races` looks for the others."""
    if not accumulates(atomic) or store.value.order > atomic.value.order or not launched.once(is_clearing, store):
        return False
    return launched.once(is_data, atomic.base, "global") or is_picked_by_data(launched, atomic, "global")


def _has_one_start(launched: Launched, store: Access, atomic: Access) -> bool:
    """False if the store may lie past the bins, as with two buffers in one array, or a size that follows them."""
    kernel = launched.kernel
    cleared, counted = kernel.addresses.at(store), kernel.addresses.at(atomic)
    terms = (kernel.addresses.values_in([term]) for term in cleared.plus(counted, -1).terms)
    inputs = (kernel.dependence.of(*factors) for factors in terms if factors)
    is_moved_by_an_argument = any(all(source.op == "param" for source in sources) for sources in inputs)
    return not is_moved_by_an_argument and cleared.constant <= max(counted.constant, 0)


def _reads_back(launched: Launched, load: Access, atomic: Access) -> bool:
    """True if the thread waits for its block after the atomic, and then takes the same element for finished."""
    kernel = launched.kernel
    if load.kind is not Kind.LOAD or not accumulates(atomic) or load.value.order < atomic.value.order:
        return False
    if not load.is_plain or not launched.once(is_data, atomic.base, "global"):
        return False
    if any(launched.once(is_data, condition, "global") for condition in conditions_of(kernel, load)):
        return False
    barriers = (sync for sync in syncs_between(kernel, atomic, load) if sync.opcode.kind is Kind.BARRIER)
    return any(barriers) and _lists_of(launched, load) == _lists_of(launched, atomic)


def _lists_of(launched: Launched, access: Access) -> set[object]:
    """Returns the arrays that the access's indices are loaded from."""
    kernel = launched.kernel
    indices = launched.once(key_of, access, "global").lists
    return {kernel.aliasing.identities(load) for index in indices for load in kernel.accesses_of.get(index, ())}
