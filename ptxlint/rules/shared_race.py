"""Two threads touch the same shared memory, one of them writing, with no barrier between.

## What it finds

One block is run on the CPU, and every pair of its shared accesses between two barriers is compared: a load after
another thread's store, the next iteration's store while a thread may still be reading, two reductions through one
buffer, lanes of a warp with no `__syncwarp` between them, an atomic beside a plain access, and a `cp.async` in flight.

It is an error where nothing was made up: the block is known, and two warps meet whatever the arguments and the data
are. It is a warning where the race survives a change of what was made up, and between the lanes of one warp. It is a
note where it shows for only some made-up sizes, and where data picks both of two stores.

It is silent on stores of one value or of the data that is there, on a load whose result the thread discards, on
atomics alone, on double buffers and on slices that one warp keeps to itself. A kernel that uses `mbarrier`, bulk
copies, a barrier for part of the block or a lock is listed as skipped.

`ptxlint run` compares the accesses of every block on the real data, and follows named barriers, fences and locks. A
race that it sees is an error. It is a warning between two instructions of one warp, where the thread may discard what
it loads, and where data gives two stores one address. It is a note where any winner may do, as in `if (hit) found = i`.
A store of the value that is already there races with nothing, so data that is all zeros can hide a race.

## Why it matters

Warps run in any order, and since Volta the lanes of a warp may too. A race often gives right results in tests, and
wrong ones on another GPU or under load.

## Measured cost

On an H100, racecheck reports both bad samples and passes the fixed versions. In a plain run 48% of the Numba sample's
results are wrong, while all of the CUDA sample's were right, so a test would have passed it.

## Bad

```cuda
for (int k = 0; k < tiles; ++k) {
    tile[t] = in[k * BLOCK + t];
    __syncthreads();
    sum += tile[BLOCK - 1 - t];
}
```

## Good

```cuda
for (int k = 0; k < tiles; ++k) {
    tile[t] = in[k * BLOCK + t];
    __syncthreads();
    sum += tile[BLOCK - 1 - t];
    __syncthreads();
}
```

`--fix` adds the barrier or the `__syncwarp()`, where all threads are proved to arrive in every launch.

## When to ignore it

When either order gives a right answer, as with a flag that only cuts a search short.
"""

from collections.abc import Iterator

from ptxlint.analysis.dryrun.taint import DATA
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.arrival import all_arrive
from ptxlint.analysis.proofs.protocols import unmodelled_protocols, uses_shared_memory
from ptxlint.analysis.run import Run
from ptxlint.analysis.safety.conflicts import Conflict
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.analysis.safety.shared_races import SharedRace, Support, shared_races
from ptxlint.core.finding import Confidence
from ptxlint.core.remedy import AddBarrier
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules import race_wording
from ptxlint.rules.race_wording import BARRIER, WARP_SYNC, Verb, call_into_header, race_account, race_message
from ptxlint.rules.rule import Advice, Checks, Diagnosis, Harm, RaceSide, RaceWitness, Unmodelled
from ptxlint.rules.witnesses import array_name, assumed_values, thread_name

_ACTIONS: dict[Kind, Verb] = {
    Kind.LOAD: "reads",
    Kind.STORE: "writes",
    Kind.ATOMIC: "updates",
}


def check_launch(launched: Launched) -> Iterator[Diagnosis | Unmodelled]:
    has_shared = launched.kernel.once(uses_shared_memory)
    for value, name in launched.once(unmodelled_protocols):
        if has_shared or value.opcode.unmodelled:
            yield Unmodelled(
                value.instruction, f"races and unwritten reads are not looked for: ptxlint does not model {name}"
            )
    if has_shared and not launched.once(Scenarios).interior.is_complete:
        yield Unmodelled(
            None, "races are looked for in only part of the code: its loops are too many or too tangled to run"
        )
    races = launched.once(shared_races)
    across_warps = {race.barrier_before for race in races if not race.conflict.is_within_a_warp}
    for race in races:
        yield _diagnosis(
            launched, race, in_one_warp=race.conflict.is_within_a_warp and race.barrier_before not in across_warps
        )


def check_run(run: Run) -> Iterator[Diagnosis]:
    return race_wording.races_of_run(run, "shared")


def _diagnosis(launched: Launched, race: SharedRace, *, in_one_warp: bool) -> Diagnosis:
    conflict, kernel = race.conflict, launched.kernel
    first, second = (side.touch for side in (conflict.first, conflict.second))
    array = conflict.array and array_name(kernel, conflict.array.variable, min(first.access.size, second.access.size))
    element = array.element(conflict.address - conflict.array.address) if array and conflict.array else "a shared word"
    earlier, later = first.access.instruction, second.access.instruction
    calls = call_into_header(earlier, later), call_into_header(later, earlier)
    one, other = (
        RaceSide(thread_name(thread, launched.shape), _ACTIONS[touch.access.kind], call or touch.access.instruction)
        for (touch, _, thread), call in zip((conflict.first, conflict.second), calls, strict=True)
    )
    missing, subject = WARP_SYNC if in_one_warp else BARRIER, str(array or "shared memory")
    is_next_round = (
        first.visit.round is not second.visit.round and second.access.value.order <= first.access.value.order
    )
    account = race_account(one, other, element, is_next_round=is_next_round, is_in_flight=conflict.is_in_flight)
    message = race_message(
        (one.action, other.action),
        subject,
        "lane" if in_one_warp else "thread",
        is_lost=_is_lost_update(conflict),
        is_in_flight=conflict.is_in_flight,
    )
    # Lanes mostly keep in step, and either of two stored values may do.
    breaks = not conflict.is_within_a_warp and {one.action, other.action} == {"reads", "writes"}
    place = None if _is_one_statement(conflict) else race.barrier_before
    diagnosis = Diagnosis(
        later,
        _confidence(race.support),
        message,
        _advice(race, missing),
        label=f"{other.thread} {other.action} {element}",
        related=((one.at, f"{one.thread} {one.action} it here"),),
        assumes=assumed_values(kernel, race.trace, first.taint | first.control | second.taint | second.control),
        call=calls[1],
        race=RaceWitness((one, other), element.replace("`", ""), missing if place else Advice(""), account),
        depends_on_data=race.support is Support.BY_DATA or bool((first.taint | second.taint) & DATA),
        harm=Harm.BREAKS if breaks else Harm.FORGIVEN,
    )
    if place is None:
        return diagnosis
    remedy = AddBarrier("warp" if in_one_warp else "block", all_arrive(launched, place, in_one_warp=in_one_warp))
    return diagnosis._replace(cause=race_wording.barrier_cause(place, earlier, diagnosis, remedy))


def _confidence(support: Support) -> Confidence:
    if support in (Support.SOME_VALUES, Support.BY_DATA):
        return Confidence.POSSIBLE
    return Confidence.PROVEN if support is Support.CERTAIN else Confidence.LIKELY


def _advice(race: SharedRace, missing: Advice) -> Advice:
    conflict = race.conflict
    if conflict.is_in_flight:
        return race_wording.FOR_IN_FLIGHT
    if conflict.first.event == conflict.second.event:
        return race_wording.FOR_ONE_STORE
    if _is_lost_update(conflict):
        return race_wording.FOR_SHARED_UPDATE
    if race.support is Support.BY_DATA:
        return race_wording.FOR_SCATTER
    has_place = race.barrier_before is not None
    return race_wording.barrier_advice(missing, is_one_statement=_is_one_statement(conflict), has_place=has_place)


def _is_lost_update(conflict: Conflict) -> bool:
    """True for `s[k] += x`, and not for `s[t] += s[t - 1]`, whose load races with a neighbour's store."""
    load, store = conflict.first.touch, conflict.second.touch
    return _is_one_statement(conflict) and load.bases is store.bases and load.access.offset == store.access.offset


def _is_one_statement(conflict: Conflict) -> bool:
    first, second = conflict.first.touch, conflict.second.touch
    if (first.access.kind, second.access.kind) != (
        Kind.LOAD,
        Kind.STORE,
    ) or first.visit.round is not second.visit.round:
        return False
    return race_wording.are_on_one_line(first.access.instruction, second.access.instruction)


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
