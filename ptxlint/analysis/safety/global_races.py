"""Updates of global memory, by a plain load and a plain store, that several threads or blocks make to one address.

The update is found in the code, and who shares its address in the dry run: of one block, and of its neighbours. A
kernel that fences, locks or synchronises its grid has some protocol, and its blocks are not compared.

An array that is changed in place, as by `a[i] = a[i - 1] + a[i + 1]`, is the same race with the load a constant away.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.dryrun.operations import Array
from ptxlint.analysis.dryrun.taint import ATOMIC, BLOCK, BOUND, DATA, LANE_DATA, LOADED, PARAMETER, UNKNOWN
from ptxlint.analysis.dryrun.trace import Touch, Trace
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.protocols import is_awaited
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.ptx.opcodes import Form, Kind

_ACCUMULATING: frozenset[Op] = frozenset(("add", "sub", "mul", "div", "fma", "mad", "xor", "neg", "shl", "shr", "call"))


class Update(NamedTuple):
    load: Access
    store: Access
    accumulates: bool
    """Doing it twice differs from doing it once, which is not so of a maximum or a flag."""
    is_in_place: bool = False
    """The load is of another element, which another thread may be the one to store."""


class Sharers(NamedTuple):
    threads: tuple[int, int]
    blocks: tuple[tuple[int, int, int], tuple[int, int, int]]
    taint: int


class GlobalRace(NamedTuple):
    update: Update
    sharers: Sharers | None
    """None where each thread's own data gives the address."""
    is_certain: bool = False


class Overwrite(NamedTuple):
    """A store, with the earlier loads of its array that lie a constant distance away."""

    store: Access
    same: Access | None
    """The load of the very element."""
    neighbours: dict[int, Access]
    """Those that no fence parts from the store, by their distance in bytes."""


def overwrites(kernel: Kernel) -> list[Overwrite]:
    plain = [it for it in kernel.accesses if it.space == "global" and it.is_plain and it.form is Form.SCALAR]
    arrays = {kind: {kernel.aliasing.arrays(it) for it in plain if it.kind is kind} for kind in (Kind.LOAD, Kind.STORE)}
    changed = arrays[Kind.LOAD] & arrays[Kind.STORE]
    loads: dict[object, dict[int, tuple[Access, int]]] = defaultdict(dict)
    found = []
    for access in (each for each in plain if kernel.aliasing.arrays(each) in changed):
        address, fences = kernel.addresses.at(access), kernel.aliasing.fences_before(access)
        earlier = loads[address.terms, access.size]
        if access.kind is Kind.LOAD:
            earlier[address.constant] = access, fences
            continue
        kernel.budgets["updates"].spend(len(earlier) // 8)
        same, _ = earlier.get(address.constant, (None, 0))
        neighbours = {at - address.constant: load for at, (load, own) in earlier.items() if own == fences}
        neighbours.pop(0, None)
        if same or neighbours:
            found.append(Overwrite(access, same, neighbours))
    return found


def _updates(kernel: Kernel) -> dict[Access, Update]:
    """By their stores."""
    found = (update_of(kernel, same, store) for store, same, _ in kernel.once(overwrites) if same)
    return {update.store: update for update in found if update}


def update_of(kernel: Kernel, load: Access, store: Access) -> Update | None:
    """None unless the store writes what is computed from the load, or runs only if the load says so."""

    def computes(value: Value) -> bool:
        return value.op == "part" or value.opcode.kind not in (Kind.LOAD, Kind.ATOMIC)

    results = set(walk([load.value], lambda it: filter(computes, kernel.users[it])))
    kernel.budgets["updates"].spend(len(results) // 4)
    data = {each for start in store.data for each in behind(start, lambda it: it in results and computes(it))}
    if load.value in data:
        following = walk([load.value], lambda it: (user for user in kernel.users[it] if user in data))
        return Update(load, store, any(value.op in _ACCUMULATING for value in following))
    conditions = [block.condition for block in kernel.gates.controllers(store.value.block) if block.condition]
    return None if results.isdisjoint(map(inside, [*conditions, *store.data])) else Update(load, store, False)


def global_races(launched: Launched) -> Iterator[GlobalRace]:
    kernel = launched.kernel
    has_work = kernel.once(_updates) or any(each.neighbours for each in kernel.once(overwrites))
    if not has_work or any(is_awaited(kernel, access) for access in kernel.accesses):
        return
    scenarios = launched.once(Scenarios)
    scenarios.name_what_is_not_run("races in global memory")
    for overwrite in kernel.once(overwrites):
        touches = scenarios.of(_touches, scenarios.interior).get(overwrite.store)
        if touches and not kernel.library.owns(overwrite.store.value):
            update = kernel.once(_updates).get(overwrite.store)
            if update and (race := _lost_update(launched, update, touches[0])):
                yield race
            if race := _overwritten_neighbour(scenarios, overwrite, touches[0]):
                yield race


def _lost_update(launched: Launched, update: Update, touch: Touch) -> GlobalRace | None:
    if touch.taint & LANE_DATA:
        return GlobalRace(update, None) if update.accumulates and touch.taint & LOADED else None
    if not update.accumulates and all(launched.facts.lanes.of(it).is_block_uniform for it in update.store.data):
        return None
    return _race(launched.once(Scenarios), update)


def _overwritten_neighbour(scenarios: Scenarios, overwrite: Overwrite, touch: Touch) -> GlobalRace | None:
    """One load shows the race, and the finding stands at the store."""
    if not overwrite.neighbours:
        return None
    # A quick filter: two threads can meet only at a distance that lies between their addresses.
    addresses = touch.bases[scenarios.interior.visits[0].mask]
    spread, step = int(np.ptp(addresses)), int(np.gcd.reduce(addresses - addresses[0]))
    for distance, load in overwrite.neighbours.items():
        if abs(distance) <= spread and distance % step == 0:
            scenarios.kernel.budgets["updates"].spend(10)
            update = Update(load, overwrite.store, True, is_in_place=True)
            if sharers := _in_place(scenarios, update):
                return GlobalRace(update, sharers)
    return None


def _race(scenarios: Scenarios, update: Update) -> GlobalRace | None:
    for find in (_in_one_block, _in_two_blocks):
        sharers = find(scenarios, scenarios.interior, update.store)
        if sharers is None:
            continue
        others = scenarios.other_sizes() if sharers.taint & BOUND else []
        others += [scenarios.with_small_data(scenarios.interior)] if sharers.taint & DATA else []
        others = [trace for trace in others if _runs(scenarios, trace, update.store, find is _in_two_blocks)]
        if all(find(scenarios, trace, update.store) for trace in others):
            is_certain = update.accumulates and scenarios.is_certain(sharers.taint | BLOCK * (find is _in_two_blocks))
            return GlobalRace(update, sharers, is_certain)
    return None


def _in_place(scenarios: Scenarios, update: Update) -> Sharers | None:
    def sharers(trace: Trace) -> Sharers | None:
        loads, stores = (scenarios.of(_touches, trace).get(access, [])[:1] for access in (update.load, update.store))
        if not loads or not stores or loads[0].visit.round is not stores[0].visit.round:
            return None
        load, store, block = loads[0], stores[0], trace.inputs.block_index
        if (_taint(load) | _taint(store)) & DATA:
            return None
        readers, writers = np.flatnonzero(load.mask), np.flatnonzero(store.mask)
        read, written = (it.bases[it.mask] + it.access.offset for it in (load, store))
        _, reading, writing = np.intersect1d(read, written, return_indices=True)
        pairs = [(int(a), int(b)) for a, b in zip(readers[reading], writers[writing], strict=True) if a != b]
        return Sharers(pairs[0], (block, block), _taint(load) | _taint(store)) if pairs else None

    found = sharers(scenarios.interior)
    others = scenarios.other_sizes()[:-1] if found and found.taint & BOUND else []
    return found if all(map(sharers, others)) else None


def _touches(_kernel: Kernel, trace: Trace) -> dict[Access, list[Touch]]:
    found = defaultdict(list)
    for touch in trace.events:
        if type(touch) is Touch and touch.space == "global":
            is_possible = not touch.visit.detour or touch.visit.detour in trace.data_detours
            if is_possible and not (touch.taint | touch.control) & (UNKNOWN | ATOMIC):
                found[touch.access].append(touch)
    return found


def _runs(scenarios: Scenarios, trace: Trace, store: Access, in_a_neighbour: bool) -> bool:
    traces = _neighbours(scenarios, trace) if in_a_neighbour else [trace]
    return any(
        touch.may.sum() > (not in_a_neighbour) for it in traces for touch in scenarios.of(_touches, it).get(store, ())
    )


def _taint(touch: Touch) -> int:
    """A made-up size in an address needs the same second look as one in a condition."""
    return touch.taint & (PARAMETER | DATA) | touch.control | BOUND * bool(touch.taint & PARAMETER)


def _in_one_block(scenarios: Scenarios, trace: Trace, store: Access) -> Sharers | None:
    for touch in scenarios.of(_touches, trace).get(store, []):
        threads = np.flatnonzero(touch.may)
        threads = threads[np.argsort(touch.bases[threads], kind="stable")]
        addresses = touch.bases[threads]
        same = np.flatnonzero(addresses[1:] == addresses[:-1])
        if same.size:
            block = trace.inputs.block_index
            return Sharers((int(threads[same[0]]), int(threads[same[0] + 1])), (block, block), _taint(touch))
    return None


def _in_two_blocks(scenarios: Scenarios, trace: Trace, store: Access) -> Sharers | None:
    kernel = scenarios.kernel
    own = scenarios.of(_touches, trace).get(store, [])[:1]
    if not own or own[0].taint & DATA or kernel.values_of("membar", "fence") or kernel.unfollowed:
        return None
    for neighbour in _neighbours(scenarios, trace):
        for touch in scenarios.of(_touches, neighbour).get(store, [])[:1]:
            _, ours, theirs = np.intersect1d(_addresses(own[0]), _addresses(touch), return_indices=True)
            # Made-up strides may overlap where real ones, which fit each other, do not.
            is_by_chance = touch.taint & PARAMETER and not np.array_equal(touch.bases, own[0].bases)
            if ours.size and not is_by_chance and not (touch.control & BLOCK and touch.control & DATA):
                threads = int(np.flatnonzero(own[0].may)[ours[0]]), int(np.flatnonzero(touch.may)[theirs[0]])
                return Sharers(threads, (trace.inputs.block_index, neighbour.inputs.block_index), _taint(touch))
    return None


def _addresses(touch: Touch) -> Array:
    return touch.bases[touch.may]


def _neighbours(scenarios: Scenarios, trace: Trace) -> Iterator[Trace]:
    """The next block along each axis that the launch has, or that the kernel reads."""
    inputs = trace.inputs
    for axis, (extent, name) in enumerate(zip(inputs.launch.grid, "xyz", strict=True)):
        has_several = extent or (inputs.launch.is_rounded_up and not axis)
        if extent != 1 and (has_several or f"%ctaid.{name}" in scenarios.kernel.ssa.specials):
            x, y, z = (index + (each == axis) for each, index in enumerate(inputs.block_index))
            yield scenarios.run(inputs._replace(block_index=(x, y, z)))
