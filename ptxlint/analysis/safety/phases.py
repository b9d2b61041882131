"""Cuts a run into phases: the stretches between block barriers, within which nothing orders two warps.

A `cp.async` write belongs to every phase from its issue to the wait that covers its group. A thread that misses a
barrier is left out from then on, since the run does not show where its later accesses fall. Where the run cannot tell
whether a barrier or a wait comes (rounds that were left out, or a branch on an unknown value), it is taken to.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ptxlint.analysis.dryrun.collectives import ballot
from ptxlint.analysis.dryrun.taint import UNKNOWN
from ptxlint.analysis.dryrun.trace import Branch, Event, Gap, Mask, Sync, Trace
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.safety.shared_cells import SharedCells
from ptxlint.ptx.opcodes import Form, Kind

NEVER = 1 << 30


@dataclass(slots=True)
class Phase:
    threads: Mask
    rows: list[int] = field(default_factory=list)
    """Of `SharedCells`, in order."""
    landings: dict[int, int] = field(default_factory=dict)
    """For the row of each asynchronous write, the index of the event that waited for it, or NEVER."""
    warp_syncs: list[tuple[int, Mask]] = field(default_factory=list)
    unsure: Mask | None = None
    """The threads of warps whose lanes meet at different `__syncwarp`s, so that the run's order says nothing."""


def phases(kernel: Kernel, trace: Trace, shared: SharedCells) -> Iterator[Phase]:
    """A detour is a run of its own, which takes over the open phase at its fork.

    Where each lane's data could send some threads on the detour beside the rest, it is part of the main run.
    """
    paths: dict[int, list[tuple[int, Event]]] = defaultdict(list)
    for at, event in enumerate(trace.events):
        is_blind = type(event) is Branch and event.taint & UNKNOWN and event.visit.block in kernel.once(_deciding_syncs)
        if at in shared.rows_of or type(event) in (Sync, Gap) or is_blind:
            paths[0 if event.visit.detour in trace.data_detours else event.visit.detour].append((at, event))
    for detour, events in paths.items():
        if any(at in shared.rows_of for at, _ in events):
            lead_in = _open_phase(kernel, trace, paths, detour)
            yield from _Cutter(kernel, shared, trace.visits[0].mask).cut(lead_in + events)


def _open_phase(
    kernel: Kernel, trace: Trace, paths: dict[int, list[tuple[int, Event]]], detour: int
) -> list[tuple[int, Event]]:
    """The events since the last barrier before the detour began."""
    found: list[tuple[int, Event]] = []
    while detour:
        detour, fork = trace.forks[detour]
        events = paths.get(detour, [])
        for at, event in reversed(events[: bisect_left(events, fork, key=lambda each: each[0])]):
            if isinstance(event, Sync) and (event.value.op == "cp" or is_block_barrier(kernel, event.value)):
                return found[::-1]
            if isinstance(event, Gap | Branch):
                return found[::-1]
            found.append((at, event))
    return found[::-1]


def _deciding_syncs(kernel: Kernel) -> set[Block]:
    """The branches that choose whether a barrier or a wait runs, other than by ending a loop."""
    syncs = [it for it in kernel.ssa.values if is_block_barrier(kernel, it) or "wait_group" in it.opcode.qualifiers]
    return {block for block in kernel.gates.all_controllers([it.block for it in syncs]) if not block.is_loop_exit}


def is_block_barrier(kernel: Kernel, value: Value) -> bool:
    """A call that was not followed may hold one."""
    if value.opcode.kind is Kind.BARRIER:
        return "warp" not in value.opcode.qualifiers
    return value.op == "call" and value.name != "vprintf" and value.instruction in kernel.unfollowed


class _Cutter:
    def __init__(self, kernel: Kernel, shared: SharedCells, everyone: Mask) -> None:
        self._kernel = kernel
        self._shared = shared
        self._phase = Phase(everyone)
        self._groups: list[list[int]] = [[]]
        """The rows of copies in flight. The last group is not yet committed."""

    def cut(self, events: list[tuple[int, Event]]) -> Iterator[Phase]:
        for at, event in events:
            if isinstance(event, Gap | Branch):
                if isinstance(event, Branch) or self._synchronises(event.loop):
                    self._groups = [[]]
                    yield self._next_phase(self._phase.threads)
            elif not isinstance(event, Sync):
                self._access(at)
            elif is_block_barrier(self._kernel, event.value):
                yield self._next_phase(self._phase.threads & event.mask)
            elif event.value.op == "cp":
                self._wait(at, event)
            elif event.value.opcode.kind in (Kind.BARRIER, Kind.COLLECTIVE) and event.value.op != "activemask":
                self._warp_sync(at, event)
        yield self._phase

    def _next_phase(self, threads: Mask) -> Phase:
        in_flight = [row for group in self._groups for row in group]
        ended, self._phase = self._phase, Phase(threads, in_flight, dict.fromkeys(in_flight, NEVER))
        return ended

    def _synchronises(self, loop: Loop) -> bool:
        values = (value for block in loop.blocks for value in block.values)
        return any(value.op == "cp" or is_block_barrier(self._kernel, value) for value in values)

    def _access(self, at: int) -> None:
        rows, phase = self._shared.rows_of[at], self._phase
        touch = self._shared.touches[rows[0]]
        if touch.access.form in (Form.ROWS, Form.TILE):
            phase.warp_syncs.append((at, touch.visit.mask))
        if not (touch.taint | touch.control) & UNKNOWN:
            phase.rows += rows
            if touch.access.is_async:
                self._groups[-1] += rows
                phase.landings |= dict.fromkeys(rows, NEVER)

    def _wait(self, at: int, event: Sync) -> None:
        qualifiers, groups = event.value.opcode.qualifiers, self._groups
        if "commit_group" in qualifiers or "wait_all" in qualifiers:
            groups.append([])
        if "wait_group" in qualifiers or "wait_all" in qualifiers:
            pending = 1 + (max(int(event.operands[0][0]), 0) if event.operands else 0)
            self._phase.landings |= {row: at for group in groups[:-pending] for row in group}
            del groups[:-pending]

    def _warp_sync(self, at: int, event: Sync) -> None:
        phase = self._phase
        phase.warp_syncs.append((at, event.mask))
        if event.value.opcode.kind is Kind.BARRIER and event.operands:
            misses = event.mask & (event.operands[0] & ballot(phase.threads > event.mask) != 0)
            if misses.any():
                warps: Mask = ballot(misses) != 0
                phase.unsure = warps if phase.unsure is None else np.logical_or(phase.unsure, warps)
