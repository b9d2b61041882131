"""What kind each of a launch's races is, and which of its two accesses comes first in the program.

The executor names two accesses that nothing orders, in the order in which it happened to run them. Some such pairs are
no race, since the thread discards what it loads. Others are the accepted way to use an atomic or a flag:

    if (x > *top) atomicMax(top, x);        the load only saves the atomic, or seeds a compare-and-swap
    if (!seen[v]) seen[v] = 1;              whoever stores, the value is the same
    if (matches) *found = i;                any winner will do
"""

from collections import defaultdict
from collections.abc import Hashable
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from ptxlint.analysis.cases.case import is_invented
from ptxlint.analysis.cases.randomness import generator_states
from ptxlint.analysis.cases.uses import Uses
from ptxlint.analysis.faults.arrays import access_at
from ptxlint.analysis.faults.demand import uses_its_load
from ptxlint.analysis.faults.premises import Premises, addresses_of
from ptxlint.analysis.faults.sharing import (
    conditions_of,
    is_common,
    is_computed,
    is_data,
    is_picked_by_data,
    results_of,
)
from ptxlint.analysis.faults.updates import Collision
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.aliasing import Overlap
from ptxlint.analysis.proofs.barrier_places import Order, order_between, syncs_between
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.execute.results import Action, Actor, Race, Space
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_IDEMPOTENT = frozenset(("min", "max", "or", "and", "cas", "exch"))
_ACCUMULATING: frozenset[Op] = frozenset(("add", "sub", "mul", "div", "fma", "mad", "xor", "neg", "shl", "shr", "call"))


class Distance(IntEnum):
    LANES = auto()
    WARPS = auto()
    BLOCKS = auto()


class Addressing(Enum):
    COMPUTED = auto()
    """Both addresses follow from the threads' indices and the kernel's arguments."""
    LOADED = auto()
    SCATTERED = auto()
    """The two meet only where loaded indices repeat: each thread has its own, or both accesses are stores."""


class Hazard(Enum):
    IN_FLIGHT = auto()
    """An asynchronous copy has not been waited for."""
    LOST_UPDATE = auto()
    """Both threads load one element, and store what they make of it."""
    LOST_CHOICE = auto()
    """The same for a maximum or its like, which a method that iterates until nothing changes makes up for."""
    READ_AND_WRITE = auto()
    UNFENCED = auto()
    """An atomic picks the block that goes on, as the last to finish, but no fence makes the others' work visible."""
    TWO_STORES = auto()
    SCATTER = auto()
    """Two stores whose addresses come from data."""
    STORE_AND_ATOMIC = auto()
    CLEARED_AGAIN = auto()
    """Two blocks store one value, and the second store undoes what atomics have done since the first."""
    ANY_WINNER = auto()
    """Two stores by threads that data has picked."""
    TEST_AND_SET = auto()
    """A store of what is the same for every thread, under a test of that same array."""
    LOCK_FREE = auto()
    """A plain access to an array that compare-and-swap maintains, or whose links threads shorten in a loop."""

    @property
    def may_be_meant(self) -> bool:
        return self in (Hazard.ANY_WINNER, Hazard.TEST_AND_SET, Hazard.LOCK_FREE)


class Side(NamedTuple):
    actor: Actor
    action: Action
    instruction: Instruction | None
    access: Access | None


class ObservedRace(NamedTuple):
    fault: Race
    first: Side
    second: Side
    order: Order
    hazard: Hazard
    distance: Distance
    addressing: Addressing
    is_picked_by_data: bool
    """True if data that differs between the two threads decides whether either makes its access."""
    collision: Collision | None = None
    """For an update that invented data made threads meet at: why real data very likely does too."""

    @property
    def is_seen_lost(self) -> bool:
        """Both threads loaded before either stored. Lanes that take turns at an update do not."""
        return self.hazard is Hazard.LOST_UPDATE and self.fault.earlier_action == "read"

    @property
    def operations(self) -> list[Value]:
        return [side.access.value for side in (self.first, self.second) if side.access]


def observed_races(run: Run, space: Space) -> list[ObservedRace]:
    """For each pair of instructions, the gravest race. They are in the program's order."""
    return run.once(_in_shared_memory if space == "shared" else _in_global_memory)


def gravity(race: ObservedRace) -> tuple[bool, bool, Distance]:
    """Threads that meet whatever the data count most, then an update that is lost, then threads that are far apart."""
    return race.addressing is not Addressing.SCATTERED, race.is_seen_lost, race.distance


def sharers_of(distance: Distance) -> Space:
    """Returns the smallest space that two threads at this distance share."""
    return "global" if distance is Distance.BLOCKS else "shared"


def premises(kernel: Kernel, race: ObservedRace) -> Premises:
    """The addresses decide a race, as do what might have ordered the accesses, and two stores' values."""
    first, second = race.first.access, race.second.access
    syncs = list(syncs_between(kernel, first, second)) if first and second else []
    numbers = addresses_of(filter(None, (first, second)))
    numbers += [sync for sync in syncs if sync.opcode.kind is Kind.CALL]
    if first and second and race.first.action == race.second.action == "write":
        numbers += [*first.data, *second.data]
    return Premises([*race.operations, *syncs], numbers, needs_several_blocks=race.distance is Distance.BLOCKS)


def is_surely_used(run: Run, race: ObservedRace) -> bool:
    """False if the thread may discard what it loads."""
    return all(
        uses_its_load(run, side.actor, surely=True) for side in (race.first, race.second) if side.action == "read"
    )


def has_overlapping_slices(run: Run) -> bool:
    """True if threads store over each other in a way that suggests sizes which do not fit the shared memory's layout.

    One store meets itself, as when rows are wider than their pitch, or two meet where an invented size places them.
    """
    stores = (race for race in observed_races(run, "shared") if race.hazard is Hazard.TWO_STORES)
    pairs = ((race.first.access, race.second.access) for race in stores)
    return any(first is second or run.launched.once(_is_placed_by_a_size, first, second) for first, second in pairs)


def _is_placed_by_a_size(launched: Launched, *accesses: Access | None) -> bool:
    sources = launched.kernel.dependence.of(*(access.base for access in accesses if access))
    return any(source.op == "param" and is_invented(launched, source) for source in sources)


def _in_shared_memory(run: Run) -> list[ObservedRace]:
    return _races(run, "shared")


def _in_global_memory(run: Run) -> list[ObservedRace]:
    return _races(run, "global")


def _races(run: Run, space: Space) -> list[ObservedRace]:
    faults = [fault for fault in run.execution.faults if isinstance(fault, Race) and fault.space == space]
    races = sorted(filter(None, (_judged(run, fault) for fault in faults)), key=gravity)
    by_pair = {(race.first.actor.site, race.second.actor.site): race for race in races}
    lost = {race.second.actor.site for race in races if race.hazard in (Hazard.LOST_UPDATE, Hazard.LOST_CHOICE)}
    distinct = [
        race
        for (first, second), race in by_pair.items()
        # The stores of a lost update race with each other too.
        if not (race.first.action == race.second.action == "write" and {first, second} <= lost)
    ]
    return sorted(distinct, key=lambda race: (race.second.actor.site.line, race.first.actor.site.line))


def _judged(run: Run, fault: Race) -> ObservedRace | None:
    first, second = _side(run, fault.earlier, fault.earlier_action), _side(run, fault.actor, fault.action)
    is_used = True
    if first.action == "read":
        first, is_used = _reader(run, first, second.actor)
    elif second.action == "read":
        second, is_used = _reader(run, second, first.actor)
    if not is_used:
        return None
    distance, order = _distance(first.actor, second.actor), Order.APART
    if first.access and second.access and not fault.is_in_flight:
        earlier, order = order_between(first.access, second.access, in_one_warp=distance is Distance.LANES)
        if earlier is not first.access:
            first, second = second, first
    hazard = Hazard.IN_FLIGHT if fault.is_in_flight else _hazard(run.launched, first, second)
    if hazard is Hazard.READ_AND_WRITE and distance is Distance.BLOCKS and _lacks_only_a_fence(run, fault):
        hazard = Hazard.UNFENCED
    if hazard in (Hazard.LOST_UPDATE, Hazard.LOST_CHOICE) and first.action != "read":
        first, second = second, first
    if hazard is None:
        return None
    accesses = [side.access for side in (first, second) if side.access]
    sharers = sharers_of(distance)
    addressing = _addressing(run.launched, accesses, sharers)
    is_picked = any(run.launched.once(is_picked_by_data, access, sharers) for access in accesses)
    return ObservedRace(fault, first, second, order, hazard, distance, addressing, is_picked)


def _addressing(launched: Launched, accesses: list[Access], sharers: Space) -> Addressing:
    loaded = [access for access in accesses if launched.kernel.once(_has_loaded_address, access)]
    if not loaded:
        return Addressing.COMPUTED
    are_stores = all(access.kind is Kind.STORE for access in accesses)
    are_own = len(loaded) == 2 and all(launched.once(is_data, access.base, sharers) for access in loaded)
    return Addressing.SCATTERED if are_stores or are_own else Addressing.LOADED


def _has_loaded_address(kernel: Kernel, access: Access) -> bool:
    """An index may come by way of shared memory. A setting that all threads load is like a parameter."""
    reads = (value for value in behind(access.base, is_computed) if value in kernel.accesses_of)
    inputs = (value for value in kernel.dependence.of(*reads) if value in kernel.accesses_of)
    return any(value.op != "ld" or not kernel.once(Uses).is_setting(value) for value in inputs)


def _side(run: Run, actor: Actor, action: Action) -> Side:
    return Side(actor, action, run.instruction(actor.site), access_at(run, actor.site, action))


def _reader(run: Run, side: Side, writer: Actor) -> tuple[Side, bool]:
    """The executor names one of the threads that all load one word. If that one discards it, the first may not."""
    is_used, leader = uses_its_load(run, side.actor), Actor(side.actor.site, side.actor.block, 0)
    if not is_used and side.access and _distance(leader, writer) is not Distance.LANES:
        deciders = (side.access.base, *conditions_of(run.kernel, side.access))
        if all(is_common(run.launched, value, "shared") for value in deciders):
            return side._replace(actor=leader), uses_its_load(run, leader)
    return side, is_used


def _distance(one: Actor, other: Actor) -> Distance:
    if one.block != other.block:
        return Distance.BLOCKS
    return Distance.LANES if one.thread // WARP_SIZE == other.thread // WARP_SIZE else Distance.WARPS


def _hazard(launched: Launched, first: Side, second: Side) -> Hazard | None:
    """None for a pair that is right as it stands."""
    one, other = sorted((first, second), key=lambda side: ("read", "write", "update").index(side.action))
    if one.action == "read" and other.action == "update":
        is_harmless = one.access and launched.kernel.once(_only_prepares_an_atomic, one.access)
        return None if is_harmless else Hazard.READ_AND_WRITE
    if one.access is None or other.access is None:
        return {"read": Hazard.READ_AND_WRITE, "write": Hazard.TWO_STORES}.get(one.action)
    if one.action == "read":
        return launched.once(_load_and_store, one.access, other.access)
    if other.action == "update":
        is_swap = not other.access.value.opcode.qualifiers.isdisjoint(("cas", "exch"))
        is_picked = is_swap and is_picked_by_data(launched, one.access, one.access.space)
        return Hazard.LOCK_FREE if is_picked else Hazard.STORE_AND_ATOMIC
    stores = one.access, other.access
    if first.actor.block != second.actor.block and _are_one_clearing(launched, *stores):
        return Hazard.CLEARED_AGAIN
    if _store_one_constant(*stores):
        # What came between them changed the value, and has a race of its own.
        return None
    if all(is_picked_by_data(launched, store, store.space) for store in stores):
        return Hazard.ANY_WINNER
    is_scatter = all(launched.once(is_data, store.base, store.space) for store in stores)
    return Hazard.SCATTER if is_scatter else Hazard.TWO_STORES


def atomic_after(kernel: Kernel, store: Access) -> Access | None:
    """Returns the first atomic that accumulates in the store's array later in the code."""
    atomics = kernel.once(_accumulating_atomics).get(kernel.aliasing.identities(store), ())
    return next((atomic for atomic in atomics if atomic.value.order > store.value.order), None)


def _accumulating_atomics(kernel: Kernel) -> dict[Hashable, list[Access]]:
    by_array = defaultdict[Hashable, list[Access]](list)
    for atomic in filter(accumulates, kernel.accesses):
        by_array[kernel.aliasing.identities(atomic)].append(atomic)
    return by_array


def accumulates(access: Access) -> bool:
    return access.kind is Kind.ATOMIC and access.value.opcode.qualifiers.isdisjoint(("cas", "exch"))


def is_clearing(launched: Launched, store: Access) -> bool:
    """True if, whatever the data, the store gives elements one value before atomics accumulate in their array."""
    if store.kind is not Kind.STORE or not store.data or not launched.kernel.once(atomic_after, store):
        return False
    is_fixed = not launched.once(is_data, store.base, "global") and not is_picked_by_data(launched, store, "global")
    return is_fixed and all(is_common(launched, data, "global") for data in store.data)


def is_cleared_first(launched: Launched, race: ObservedRace) -> bool:
    return race.first.access is not None and launched.once(is_clearing, race.first.access)


def is_random_state(launched: Launched, race: ObservedRace) -> bool:
    """True if both threads advance a generator's state. Where only a leader stores it, they share it on purpose."""
    load, store = race.first.access, race.second.access
    if load is None or store is None or race.collision or race.hazard.may_be_meant:
        return False
    kernel, storers = launched.kernel, launched.facts.possible(store.value.block, store.value.guard)
    do_both_store = all(storers >> side.actor.thread & 1 for side in (race.first, race.second))
    return do_both_store and kernel.aliasing.identities(store) in kernel.once(generator_states)


def _are_one_clearing(launched: Launched, one: Access, other: Access) -> bool:
    return one.value is other.value and launched.once(is_clearing, one)


def _store_one_constant(one: Access, other: Access) -> bool:
    is_alike = one.size == other.size and one.data == other.data
    return is_alike and bool(one.data) and all(data.op == "const" for data in one.data)


def _load_and_store(launched: Launched, load: Access, store: Access) -> Hazard:
    kernel = launched.kernel
    update = _update(kernel, load, store) if kernel.aliasing.overlap(load, store) is Overlap.EXACTLY else None
    if update is Hazard.LOST_UPDATE:
        return update
    is_picked = is_picked_by_data(launched, store, store.space)
    if is_picked and kernel.once(_only_prepares_an_atomic, load):
        return Hazard.LOCK_FREE
    if store.value.block.loop is not None and _follows_a_link(kernel, load) and _decides(kernel, load, store):
        return Hazard.LOCK_FREE
    is_tested = update or (is_picked and _decides(kernel, load, store))
    if is_tested and all(is_common(launched, data, store.space) for data in store.data):
        return Hazard.TEST_AND_SET
    return update or Hazard.READ_AND_WRITE


def _update(kernel: Kernel, load: Access, store: Access) -> Hazard | None:
    """None unless the store writes what is computed from the load, or runs only if the load says so."""
    results = kernel.once(_results, load)
    data = {value for start in store.data for value in behind(start, lambda value: value in results)}
    if load.value in data:
        is_cumulative = any(value.op in _ACCUMULATING for value in data & results)
        return Hazard.LOST_UPDATE if is_cumulative else Hazard.LOST_CHOICE
    branches = kernel.gates.controllers(store.value.block)
    conditions = filter(None, (branch.condition for branch in branches))
    return None if results.isdisjoint(map(inside, [*conditions, *store.data])) else Hazard.LOST_CHOICE


def _lacks_only_a_fence(run: Run, fault: Race) -> bool:
    """The code tests an atomic's result between the two accesses, and only some threads make the second."""
    first, second = (
        access_at(run, fault.earlier.site, fault.earlier_action),
        access_at(run, fault.actor.site, fault.action),
    )
    if first is None or second is None or not _is_picked_by_an_atomic(run.kernel, second):
        return False
    kernel, start, end = run.kernel, first.value.order, second.value.order
    if any(start < fence.order < end for fence in kernel.values_of("membar", "fence")):
        return False
    atomics = (access for access in kernel.accesses if access.kind is Kind.ATOMIC and start < access.value.order < end)
    results = (value for atomic in atomics if atomic.space != "shared" for value in kernel.once(_results, atomic))
    return any(value.op == "setp" for value in results)


def _is_picked_by_an_atomic(kernel: Kernel, access: Access) -> bool:
    """One thread may pass the atomic's result to its block through shared memory."""
    sources = (source for condition in conditions_of(kernel, access) for source in behind(condition, is_computed))
    inputs = (read for source in sources for read in kernel.accesses_of.get(source, ()))
    return any(read.kind is Kind.ATOMIC or read.space == "shared" for read in inputs)


def _only_prepares_an_atomic(kernel: Kernel, load: Access) -> bool:
    """An atomic on the same array takes the value, or runs only if the value says so. A stale one costs a retry."""
    results = kernel.once(_results, load)
    return any(
        _decides(kernel, load, atomic)
        or (not _IDEMPOTENT.isdisjoint(atomic.value.opcode.qualifiers) and not results.isdisjoint(atomic.value.args))
        for atomic in kernel.accesses
        if atomic.kind is Kind.ATOMIC and _is_one_array(kernel, load, atomic)
    )


def _follows_a_link(kernel: Kernel, load: Access) -> bool:
    """The load's address comes from the same array, as in pointer jumping. An old link is still a right one."""
    sources = (link for source in behind(load.base, is_computed) for link in kernel.accesses_of.get(source, ()))
    return any(_is_one_array(kernel, load, link) for link in sources)


def _is_one_array(kernel: Kernel, one: Access, other: Access) -> bool:
    """`a[i]` and `a[i + 1]` never overlap in one thread, but they do in two."""
    aliasing = kernel.aliasing
    overlaps = aliasing.overlap(one, other) in (Overlap.PERHAPS, Overlap.EXACTLY)
    return overlaps or not set(aliasing.arrays(one)).isdisjoint(aliasing.arrays(other))


def _decides(kernel: Kernel, load: Access, other: Access) -> bool:
    return not kernel.once(_results, load).isdisjoint(conditions_of(kernel, other))


def _results(kernel: Kernel, load: Access) -> set[Value]:
    """What is computed from a load, in registers."""
    results = results_of(kernel, [load.value])
    kernel.budgets["races"].spend(len(results) // 4)
    return results
