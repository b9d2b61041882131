"""Which conflicts in shared memory are races that the code has, and not effects of what the dry run made up.

A conflict that a made-up size bears on is looked for again at other sizes. Those count at which the block keeps within
its arrays and reads nothing unwritten, if there are any. One that loaded data bears on must also show with small data,
which keeps every index within its own slice of an array.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.dryrun.taint import ATOMIC, BOUND, DATA, LANE_DATA, LOADED, OWN_DATA, PARAMETER, UNKNOWN
from ptxlint.analysis.dryrun.trace import Branch, Touch, Trace
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.proofs.barrier_places import Order, place_for_barrier
from ptxlint.analysis.proofs.protocols import unmodelled_protocols, uses_shared_memory
from ptxlint.analysis.safety.bounds import strays
from ptxlint.analysis.safety.conflicts import Conflict, Conflicts
from ptxlint.analysis.safety.demand import Demand
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.analysis.safety.uninitialized import unwritten_reads
from ptxlint.ptx.model import Instruction, Location
from ptxlint.ptx.opcodes import Kind

_MONOTONE = frozenset(("min", "max", "or", "and"))
_LEAVES_AN_ARM = re.compile(r"\b(?:else|elif|case|return|continue|break|goto)\b")


class Support(Enum):
    CERTAIN = auto()
    """Nothing was made up."""
    LIKELY = auto()
    """It survives changing what was."""
    SOME_VALUES = auto()
    """It shows for only some of the made-up sizes or data."""
    BY_DATA = auto()
    """Data picks the threads or the address, and may never pick two alike."""


class SharedRace(NamedTuple):
    conflict: Conflict
    trace: Trace
    support: Support
    barrier_before: Instruction | None = None
    """Where one barrier ends this race and others. None where no place that all threads reach lies between the two."""


def shared_races(launched: Launched) -> list[SharedRace]:
    if not launched.kernel.once(uses_shared_memory) or launched.once(unmodelled_protocols):
        return []
    races = sorted(_Judge(launched.once(Scenarios)).races(), key=lambda race: race.conflict.second.event)
    return list(_with_barriers(launched, races))


def misfit(scenarios: Scenarios, trace: Trace) -> tuple[bool, bool]:
    """Whether the run leaves a shared array, and whether it reads unwritten shared memory."""
    leaves = any(stray.touch.space == "shared" for stray in scenarios.of(strays, trace))
    return leaves, leaves or bool(scenarios.of(unwritten_reads, trace))


class _Judge:
    def __init__(self, scenarios: Scenarios) -> None:
        self._scenarios = scenarios

    def races(self) -> Iterator[SharedRace]:
        scenarios, first = self._scenarios, self._conflicts(self._scenarios.interior)
        touches = [it for it in scenarios.interior.events if type(it) is Touch and it.space == "shared"]
        is_hidden = any(it.taint & PARAMETER or (it.visit.detour and it.control & PARAMETER) for it in touches)
        runs = [first]
        glimpses = [first, *([self._conflicts(scenarios.sized(scenarios.threads))] if is_hidden else [])]
        suspects = ((run, conflict) for run in glimpses for conflict in run.found.values() if _could_be_race(conflict))
        if any(_rests_on_sizes(conflict) or run is not first for run, conflict in suspects):
            traces = [scenarios.interior, *scenarios.other_sizes(with_data=True)]
            best = min(misfit(scenarios, trace) for trace in traces)
            runs = [self._conflicts(trace) for trace in traces if misfit(scenarios, trace) == best]
        seen = set()
        for run in (first, *runs):
            for pair, conflict in run.found.items():
                if pair not in seen and (run in runs or not _rests_on_sizes(conflict)):
                    seen.add(pair)
                    if support := self._support(conflict, run, runs):
                        yield self._with_best_witness(SharedRace(conflict, run.trace, support))

    def _with_best_witness(self, race: SharedRace) -> SharedRace:
        """A large made-up index can carry a race between lanes into another warp's slice. Small data shows it truly."""
        first, second = race.conflict.first.touch, race.conflict.second.touch
        if race.conflict.is_within_a_warp or race.support is Support.BY_DATA or not (first.taint | second.taint) & DATA:
            return race
        small = self._conflicts(self._scenarios.with_small_data(race.trace))
        same = small.found.get((first.access, second.access))
        return race._replace(conflict=same, trace=small.trace) if same and same.is_within_a_warp else race

    def _conflicts(self, trace: Trace) -> Conflicts:
        scenarios = self._scenarios
        conflicts = scenarios.of(Conflicts, trace)
        needs_values = any(map(_could_be_race, conflicts.found.values()))
        return scenarios.of(Conflicts, scenarios.with_data(trace)) if needs_values else conflicts

    def _support(self, conflict: Conflict, run: Conflicts, runs: list[Conflicts]) -> Support | None:
        first, second = conflict.first.touch, conflict.second.touch
        addresses, controls = first.taint | second.taint, first.control | second.control
        kinds = {first.access.kind, second.access.kind}
        if not _could_be_race(conflict):
            return None
        if first.taint & OWN_DATA and second.taint & OWN_DATA:
            # Adding a constant counts something, which is pointless unless indices repeat.
            (data, *_), load = second.access.data, first.access.value
            is_count = data.op == "add" and data.args[0] is load and data.args[1].op == "const"
            is_count = is_count and self._conflicts(self._scenarios.with_small_data(run.trace)).shows(conflict)
            return (
                Support.LIKELY
                if is_count and first.visit.detour == 0 and first.control & DATA == 0
                else Support.BY_DATA
            )
        if run.trace.data_detours & {first.visit.detour, second.visit.detour} and run.is_only_on_detours(conflict):
            return None
        is_off_path = second.visit.detour not in (0, *run.trace.data_detours)
        if is_off_path and addresses & (PARAMETER | DATA):
            return None
        support = Support.LIKELY
        if (addresses | controls) & DATA:
            small = self._conflicts(self._scenarios.with_small_data(run.trace))
            if small.refutes(conflict) or (addresses & DATA and not small.shows(conflict)):
                return None
            alike = (
                it
                for it in small.found.values()
                if it.array == conflict.array and it.is_on_detour <= conflict.is_on_detour
            )
            # A detour changes no memory, so an index that it stores and loads again is stale.
            is_stale = any(it.taint & DATA and it.visit.detour for it in (first, second))
            if is_stale or not any(map(_could_be_race, alike)):
                support = Support.SOME_VALUES
        if _rests_on_sizes(conflict) or run.trace.inputs.size is not None:
            shown, against = sum(each.shows(conflict) for each in runs), sum(each.refutes(conflict) for each in runs)
            if against >= shown:
                return None
            support = support if shown > 1 and not against else Support.SOME_VALUES
        if _is_picked_by_data(conflict, kinds):
            return Support.BY_DATA
        between = run.trace.events[conflict.first.event : conflict.second.event]
        for event in between:
            controls |= event.taint if type(event) is Branch else 0
        is_certain = self._scenarios.is_certain(addresses | controls) and not second.visit.detour
        return Support.CERTAIN if is_certain and self._is_surely_used(conflict, run.trace) else support

    def _is_surely_used(self, conflict: Conflict, trace: Trace) -> bool:
        demand = self._scenarios.of(_sure_demand, trace)
        loads = (side for side in (conflict.first, conflict.second) if side.touch.access.kind is Kind.LOAD)
        return all(demand.of(side.touch.access.value)[side.thread] for side in loads)


def _sure_demand(kernel: Kernel, trace: Trace) -> Demand:
    return Demand(kernel, trace, surely=True)


def _could_be_race(conflict: Conflict) -> bool:
    """Made-up data makes indices collide that real data keeps apart. A load may start a compare-and-swap."""
    first, second = conflict.first.touch, conflict.second.touch
    one, other = first.access, second.access
    if first.taint & OWN_DATA and second.taint & OWN_DATA:
        is_update = (one.kind, other.kind) == (Kind.LOAD, Kind.STORE) and (one.base, one.offset) == (
            other.base,
            other.offset,
        )
        return is_update and bool(first.taint & LOADED)
    if one.kind is other.kind is Kind.STORE:
        return not (first.taint | second.taint) & OWN_DATA
    return (
        Kind.LOAD not in (one.kind, other.kind)
        or "cas" not in one.value.opcode.qualifiers | other.value.opcode.qualifiers
    )


def _rests_on_sizes(conflict: Conflict) -> bool:
    return any(side.touch.taint & PARAMETER or side.touch.control & BOUND for side in (conflict.first, conflict.second))


def _is_picked_by_data(conflict: Conflict, kinds: set[Kind]) -> bool:
    first, second = conflict.first.touch, conflict.second.touch
    if kinds == {Kind.STORE}:
        if first.taint & second.taint & DATA and first.visit.round is not second.visit.round:
            return True  # Each iteration loads where its segment starts, and real segments do not overlap.
        is_both_picked = first.control & (LANE_DATA | ATOMIC) and second.control & (LANE_DATA | ATOMIC)
        return bool(is_both_picked or ((first.data_taint | second.data_taint) & UNKNOWN and first is second))
    if first.visit.detour and first.visit.detour == second.visit.detour and first.control & LANE_DATA:
        return True
    # `if (x > top) atomicMax(&top, x)` reads only to save the atomic.
    is_monotone = not _MONOTONE.isdisjoint(second.access.value.opcode.qualifiers)
    return kinds == {Kind.LOAD, Kind.ATOMIC} and is_monotone and bool(second.control & DATA)


def _with_barriers(launched: Launched, races: list[SharedRace]) -> Iterator[SharedRace]:
    """One barrier, placed as late as it can be, serves every race whose first access comes before it."""
    barriers: dict[tuple[Trace, int], tuple[int, Instruction | None]] = {}
    for race in races:
        first, second, key = race.conflict.first, race.conflict.second, (race.trace, race.conflict.phase)
        if first.event == second.event or race.conflict.is_in_flight or race.support is Support.BY_DATA:
            yield race
            continue
        if _is_load_moved_up(launched.kernel, race.conflict):
            conflict = race.conflict._replace(first=second, second=first)
            yield race._replace(conflict=conflict, barrier_before=first.touch.access.instruction)
            continue
        if key not in barriers or barriers[key][0] <= first.event or barriers[key][1] is None:
            barriers[key] = second.event, _place_for_barrier(launched, race.conflict)
        yield race._replace(barrier_before=barriers[key][1])


def _is_load_moved_up(kernel: Kernel, conflict: Conflict) -> bool:
    """A compiler makes `if (c) s = x; else y = s;` of `if (c) s = x; y = s;`, and the run may take the load first."""
    load, store = conflict.first.touch, conflict.second.touch
    end, start = load.access.instruction.location, store.access.instruction.location
    if (load.access.kind, store.access.kind) != (Kind.LOAD, Kind.STORE) or load.visit.round is not store.visit.round:
        return False
    if not (
        start and end and start.file == end.file and start.lines[1:] == end.lines[1:] and 0 < start.line < end.line
    ):
        return False
    lines = [kernel.source_line(Location(start.file, line, 0)) for line in range(start.line, end.line + 1)]
    branches = [set(kernel.gates.controllers(touch.visit.block)) for touch in (load, store)]
    is_beside = branches[0] == branches[1] and not (load.mask & store.mask).any()
    return is_beside and not any(line is None or _LEAVES_AN_ARM.search(line) for line in lines)


def _place_for_barrier(launched: Launched, conflict: Conflict) -> Instruction | None:
    first, second = conflict.first.touch, conflict.second.touch
    is_next_round = first.visit.round is not second.visit.round and second.visit.block.index <= first.visit.block.index
    order = Order.NEXT_ITERATION if is_next_round else Order.SAME_ITERATION
    return place_for_barrier(launched, first.access, second.access, order, in_one_warp=conflict.is_within_a_warp)
