"""The messages, advice and places that the rules about races share, for invented cases and real launches alike."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ptxlint.analysis.confirm import Confirmed
from ptxlint.analysis.faults.races import (
    Addressing,
    Distance,
    Hazard,
    ObservedRace,
    Side,
    atomic_after,
    is_cleared_first,
    is_random_state,
    is_surely_used,
    observed_races,
)
from ptxlint.analysis.faults.updates import update_of
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.proofs.arrival import all_arrive
from ptxlint.analysis.proofs.barrier_places import (
    Order,
    is_moved_into_an_else,
    order_between,
    place_for_barrier,
    repeats_without_barrier,
)
from ptxlint.analysis.proofs.protocols import unmodelled_instructions
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import AddBarrier
from ptxlint.execute.results import Space
from ptxlint.ptx.model import Instruction, Location
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules.rule import Advice, Decision, Diagnosis, Harm, RaceSide, RaceWitness, Unmodelled
from ptxlint.rules.run_wording import Touched, actor_name, touched
from ptxlint.rules.update_wording import FOR_RANDOM_STATE, atomic_advice, collision_evidence, collision_labels
from ptxlint.rules.witnesses import assumptions
from ptxlint.rules.wording import pointing_at

Verb = Literal["reads", "writes", "updates"]

_IN_PART = "races are looked for in only part of the code"
UNFINISHED = Unmodelled(None, f"{_IN_PART}: it does not finish on invented inputs")

_BARRIER = Advice("a barrier", "__syncthreads()", "cuda.syncthreads()", "barrier(CLK_LOCAL_MEM_FENCE)", "bar.sync")
_WARP_SYNC = Advice("a warp sync", "__syncwarp()", "cuda.syncwarp()", _BARRIER.opencl, "bar.warp.sync")
_FOR_IN_FLIGHT = Advice(
    "wait for this copy's group, leaving one group fewer pending, and put the barrier after the wait"
)
_FOR_ONE_STORE = Advice("let one thread store it, or give each thread an element of its own, or use an atomic")
_FOR_SCATTER = Advice("if two threads can pick one element, use an atomic")
_FOR_IN_PLACE = Advice("write the results to a second array, or update one element a thread")
_FOR_BLOCKS = Advice(
    "blocks run in any order, and a barrier does not wait for other blocks: "
    "do the second access in a later launch, or write the results to a second array"
)
_BETWEEN_ITERATIONS = (
    "have all threads run {} between the loop's iterations, and between the load and the store too if one iteration "
    "overwrites what it reads"
)
_FENCE = "run {} before the atomic that lets the other block go on"
_FOR_UNFENCED = Advice(
    _FENCE.format("a fence"), _FENCE.format("`__threadfence()`"), _FENCE.format("`cuda.threadfence()`")
)
_FOR_CLEARING = Advice("set it before the launch, since a barrier does not wait for other blocks")
_FOR_MEANT = {
    Hazard.ANY_WINNER: Advice("if it matters which thread's value stays, pick one with an atomic"),
    Hazard.TEST_AND_SET: Advice("if only one thread may pass the test, test and set it with one atomic"),
    Hazard.LOCK_FREE: Advice("if the method needs the latest value, make this access atomic too"),
}
_VERBS: dict[str, Verb] = {"read": "reads", "write": "writes", "update": "updates"}
_LOST = (Hazard.LOST_UPDATE, Hazard.LOST_CHOICE)
_FLOAT_FORMATS = {"f32": "<f", "f64": "<d"}
_WHO = {Distance.LANES: "lane", Distance.WARPS: "thread", Distance.BLOCKS: "block"}


class _Shown(NamedTuple):
    race: ObservedRace
    run: Run
    confidence: Confidence


def unmodelled(kernel: Kernel) -> Iterator[Unmodelled]:
    for value, name in kernel.once(unmodelled_instructions):
        reason = f"races and unwritten reads are not looked for: ptxlint does not model {name}"
        yield Unmodelled(value.instruction, reason)


def unreached(instruction: Instruction) -> Unmodelled:
    return Unmodelled(instruction, f"{_IN_PART}: no invented input leads here")


def races_of_run(run: Run, space: Space) -> Iterator[Diagnosis]:
    return _diagnoses([_Shown(race, run, Confidence.OBSERVED) for race in observed_races(run, space)])


def races_of_trials(found: Iterable[Confirmed[ObservedRace]]) -> Iterator[Diagnosis]:
    shown = (_Shown(*verdict) for verdict in found)
    return _diagnoses(
        sorted(shown, key=lambda seen: [side.actor.site.line for side in (seen.race.second, seen.race.first)])
    )


def _diagnoses(shown: Sequence[_Shown]) -> Iterator[Diagnosis]:
    places: dict[_Shown, Instruction | None] = {}
    for seen in _with_one_of_each_clearing(shown):
        places[seen] = _place(seen.run, seen.race, [other.race for other, place in places.items() if place])
    across_warps = {place for seen, place in places.items() if seen.race.distance is not Distance.LANES}
    fence = None
    for seen, place in places.items():
        in_one_warp = seen.race.distance is Distance.LANES and (place is None or place not in across_warps)
        diagnosis = _diagnosis(seen, place, in_one_warp=in_one_warp)
        if seen.race.hazard is Hazard.UNFENCED:
            fence = fence or diagnosis.as_cause("fence")
            diagnosis = diagnosis._replace(cause=fence)
        yield diagnosis


def _with_one_of_each_clearing(shown: Sequence[_Shown]) -> Iterator[_Shown]:
    """A store that races with an atomic may race with its own copy in another block too, for the same reason."""
    beside_atomics = {seen.race.first.actor.site for seen in shown if seen.race.hazard is Hazard.STORE_AND_ATOMIC}
    for seen in shown:
        if seen.race.hazard is not Hazard.CLEARED_AGAIN or seen.race.first.actor.site not in beside_atomics:
            yield seen


def _message(verbs: Sequence[Verb], subject: str, other: str, *, is_lost: bool, is_in_flight: bool) -> str:
    """`verbs` are in the program's order, and `other` is "lane", "thread" or "block"."""
    if is_in_flight:
        return f"{subject} is used while an asynchronous copy to it may be in flight"
    if is_lost:
        who = "blocks" if other == "block" else "threads"
        return f"several {who} update one element of {subject} with no atomic, so updates are lost"
    if verbs[1] == "reads":
        return f"{subject} is read before another {other} is known to have written it"
    if verbs[0] == "reads":
        return f"{subject} is overwritten while another {other} may still be reading it"
    if "updates" in verbs:
        return f"an atomic and a plain store to {subject} may come in either order"
    return f"two {other}s store different values to one element of {subject}"


def _account(one: RaceSide, other: RaceSide, element: str, *, is_next_round: bool, is_in_flight: bool) -> str:
    verb = "be copying to" if is_in_flight else one.action.removesuffix("s")
    when = " in the loop's next iteration" if is_next_round else ""
    return f"{other.thread} {other.action} {element} on $second{when}, while {one.thread} may still {verb} it on $first"


def _barrier_advice(missing: Advice, *, is_one_statement: bool, has_place: bool) -> Advice:
    if is_one_statement:
        text = "read into a local variable, have all threads run {}, then store"
    elif has_place:
        text = "add {} before this statement"
    else:
        text = "split the condition, so that all threads run {} between the two"
    return _with_call(text, missing)


def _with_call(text: str, missing: Advice) -> Advice:
    return Advice(text.format(missing.plain), *(text.format(f"`{call}`") if call else "" for call in missing[1:]))


def _barrier_cause(place: Instruction, first: Instruction, diagnosis: Diagnosis, remedy: AddBarrier) -> Decision:
    """The barrier goes in the function that holds both accesses, and so before the call that leads to the second."""
    ours, theirs = _calls(place), _calls(first)
    parting = next((a for a, b in zip(ours, theirs, strict=False) if (a.file, a.line) != (b.file, b.line)), None)
    at = parting if parting is not None and parting is not ours[-1] and parting.line else place
    return Decision(
        at, "barrier", diagnosis.message, diagnosis.advice, "nothing makes threads wait before this", remedy
    )


def _call_into_header(access: Instruction, other: Instruction) -> Location | None:
    """If `access` is in another file than the function that holds both: the call to it in that function."""
    ours, call = _calls(access), None
    for call, its in zip(ours, _calls(other), strict=False):
        if (call.file, call.line) != (its.file, its.line):
            break
    return call if call is not None and call.line and call.file != ours[-1].file else None


def _are_on_one_line(one: Instruction, other: Instruction) -> bool:
    ends = _call_into_header(one, other) or one.location, _call_into_header(other, one) or other.location
    places = {end and end.lines for end in ends}
    return len(places) == 1 and None not in places


def _calls(instruction: Instruction) -> list[Location]:
    """From the kernel's own line inward."""
    return instruction.location.chain()[::-1] if instruction.location else []


def _place(run: Run, race: ObservedRace, placed: Sequence[ObservedRace]) -> Instruction | None:
    """The barrier of an earlier race serves, if it lies between this one's two accesses."""
    first, second = race.first.access, race.second.access
    is_for_a_barrier = race.hazard in (Hazard.READ_AND_WRITE, Hazard.TWO_STORES, Hazard.STORE_AND_ATOMIC)
    if not (first and second and is_for_a_barrier) or race.distance is Distance.BLOCKS or first is second:
        return None
    if _is_one_statement(race):
        return None
    if race.order is Order.APART and is_moved_into_an_else(run.kernel, first, second):
        return second.instruction
    for other in filter(None, (other.second.access for other in placed if other.order is race.order)):
        is_after_first = race.order is Order.NEXT_ITERATION or first.value.order < other.value.order
        if is_after_first and order_between(other, second, in_one_warp=False) == (other, Order.SAME_ITERATION):
            second = other
            break
    return place_for_barrier(run.launched, first, second, race.order, in_one_warp=race.distance is Distance.LANES)


def _diagnosis(seen: _Shown, place: Instruction | None, *, in_one_warp: bool) -> Diagnosis:
    race, run, confidence = seen
    fault, first, second = race.fault, race.first, race.second
    memory = _memory(run, race)
    one, other = _race_side(run, race, first, second), _race_side(run, race, second, first)
    missing, is_in_flight = _WARP_SYNC if in_one_warp else _BARRIER, race.hazard is Hazard.IN_FLIGHT
    is_across_blocks = race.distance is Distance.BLOCKS
    who = _WHO[race.distance] if in_one_warp or is_across_blocks else "thread"
    is_next_round = race.order is Order.NEXT_ITERATION and race.hazard not in _LOST
    account = _account(one, other, memory.element, is_next_round=is_next_round, is_in_flight=is_in_flight)
    diagnosis = Diagnosis(
        second.instruction,
        confidence,
        _message(
            (one.action, other.action), memory.array, who, is_lost=race.hazard in _LOST, is_in_flight=is_in_flight
        ),
        _for_update(run.kernel, race, memory.array) or _advice(race, missing, has_place=place is not None),
        label=f"{other.thread} {other.action} {memory.element}",
        related=((one.at, f"{one.thread} {one.action} it here"), *collision_labels(run.launched, race.collision)),
        evidence=tuple(_values(run, race) if run.is_real else collision_evidence(race.collision, memory.array)),
        assumes=assumptions(
            run, race.operations, max(first.actor.block, second.actor.block) if is_across_blocks else 0
        ),
        depends_on_data=race.addressing is not Addressing.COMPUTED or race.hazard.may_be_meant or bool(race.collision),
        call=other.at if isinstance(other.at, Location) else None,
        race=RaceWitness((one, other), memory.element.replace("`", ""), missing if place else Advice(""), account),
        harm=_harm(run, race),
        holds_for_any_block=race.collision is not None and fault.space == "global",
    )
    if race.hazard is Hazard.CLEARED_AGAIN and second.access:
        atomic = run.kernel.once(atomic_after, second.access)
        return diagnosis._replace(
            message=f"one block clears {memory.array} after another has begun to accumulate in it",
            related=tuple(pointing_at(atomic and atomic.value, "the other blocks accumulate in it here")),
        )
    if race.hazard is Hazard.STORE_AND_ATOMIC and is_across_blocks and is_cleared_first(run.launched, race):
        message = f"{memory.array} is cleared in the launch that accumulates in it, so what comes first is lost"
        return diagnosis._replace(message=message)
    if is_random_state(run.launched, race):
        sharers = "blocks" if is_across_blocks else "threads"
        message = f"several {sharers} advance one random state in {memory.array}, so they draw the same numbers"
        return diagnosis._replace(message=message, advice=FOR_RANDOM_STATE)
    if place is None or first.instruction is None:
        return diagnosis
    remedy = AddBarrier("warp" if in_one_warp else "block", all_arrive(run.launched, place, in_one_warp=in_one_warp))
    return diagnosis._replace(cause=_barrier_cause(place, first.instruction, diagnosis, remedy))


def _memory(run: Run, race: ObservedRace) -> Touched:
    """An array that is no parameter of its own takes its name from the store. Its invented offset says nothing."""
    fault, access = race.fault, race.second.access or race.first.access
    memory = touched(run, fault.region, fault.space, fault.size, access)
    if run.is_real or fault.space != "global" or access is None or memory.array.startswith("`"):
        return memory
    line = run.kernel.source(access.instruction) if access.kind is Kind.STORE else None
    name = line and line.assigned_array()
    return memory._replace(array=f"`{name}`", element=f"an element of `{name}`") if name else memory


def _race_side(run: Run, race: ObservedRace, side: Side, other: Side) -> RaceSide:
    call = side.instruction and other.instruction and _call_into_header(side.instruction, other.instruction)
    thread = actor_name(run, side.actor, with_block=race.fault.space == "global")
    return RaceSide(thread, _VERBS[side.action], call or side.instruction)


def _harm(run: Run, race: ObservedRace) -> Harm:
    if race.hazard.may_be_meant:
        return Harm.MAY_BE_MEANT
    if race.hazard in (Hazard.LOST_CHOICE, Hazard.SCATTER, Hazard.UNFENCED) or not is_surely_used(run, race):
        return Harm.FORGIVEN
    # The lanes of a warp mostly do keep in step, which orders two instructions but cannot save an update.
    is_by_lockstep = race.distance is Distance.LANES and race.first.actor.site is not race.second.actor.site
    is_forgiven = is_by_lockstep and not race.is_seen_lost and race.hazard is not Hazard.IN_FLIGHT
    return Harm.FORGIVEN if is_forgiven else Harm.BREAKS


def _for_update(kernel: Kernel, race: ObservedRace, array: str) -> Advice | None:
    load, store = race.first.access, race.second.access
    if race.hazard not in _LOST or load is None or store is None:
        return None
    return atomic_advice(kernel, update_of(kernel, load, store), array.strip("`") if array.startswith("`") else "")


def _advice(race: ObservedRace, missing: Advice, *, has_place: bool) -> Advice:
    hazard, is_global = race.hazard, race.fault.space == "global"
    if hazard.may_be_meant:
        return _FOR_MEANT[hazard]
    if hazard is Hazard.IN_FLIGHT:
        return _FOR_IN_FLIGHT
    if hazard is Hazard.CLEARED_AGAIN:
        return _FOR_CLEARING
    if hazard is Hazard.UNFENCED:
        return _FOR_UNFENCED
    if hazard is Hazard.SCATTER:
        return _FOR_SCATTER
    if race.first.actor.site is race.second.actor.site:
        return _FOR_ONE_STORE
    if is_global and _is_one_statement(race):
        return _FOR_IN_PLACE
    if race.distance is Distance.BLOCKS:
        if hazard is Hazard.TWO_STORES:
            return _FOR_ONE_STORE
        return _FOR_CLEARING if (race.first.action, race.second.action) == ("write", "update") else _FOR_BLOCKS
    if _is_one_statement(race) and race.second.access and repeats_without_barrier(race.second.access):
        return _with_call(_BETWEEN_ITERATIONS, missing)
    return _barrier_advice(missing, is_one_statement=_is_one_statement(race), has_place=has_place)


def _is_one_statement(race: ObservedRace) -> bool:
    load, store = race.first.instruction, race.second.instruction
    is_update = (race.first.action, race.second.action, race.order) == ("read", "write", Order.SAME_ITERATION)
    return bool(is_update and load and store and _are_on_one_line(load, store))


def _values(run: Run, race: ObservedRace) -> Iterator[Evidence]:
    """What a store changed, where the access says how to read the bits."""
    fault = race.fault
    access = (race.first if race.first.actor is fault.actor else race.second).access
    if access is None or len(access.data) != 1 or access.size != fault.size or fault.size > 8:
        return
    # Newer compilers store every type as plain bits, so the value's own instruction tells a float.
    is_float = access.value.opcode.is_float or access.data[0].opcode.result_type.startswith("f")
    old, new = (_number(bits, fault.size, is_float=is_float) for bits in (fault.old_bits, fault.new_bits))
    if old != new and fault.action == fault.earlier_action:
        yield Evidence("note", f"the two store {old} and {new}")
    elif old != new and fault.action != "read":
        yield Evidence("note", f"{actor_name(run, fault.actor, with_block=False)} changes it from {old} to {new}")


def _number(bits: int, size: int, *, is_float: bool) -> str:
    pattern = (bits & (1 << 8 * size) - 1).to_bytes(size, "little")
    if is_float and (layout := _FLOAT_FORMATS.get(f"f{8 * size}")):
        return f"{struct.unpack(layout, pattern)[0]:.7g}"
    return str(int.from_bytes(pattern, "little", signed=size >= 4))
