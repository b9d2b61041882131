r"""Runs one block of a kernel on the CPU, all of its threads at once.

Blocks of code run in the graph's order under masks, so the two sides of a branch meet at their join, and a loop ends
before anything after it starts.

        A          A runs with all threads, B with those that chose it, C with the rest, and D with all again.
       / \
      B   C        If none chose C, but other data or other parameters could, all of them take a *detour* through it.
       \ /         A detour ends where it meets code that has run or will, so every block is seen at least once.
        D

This is one possible execution, with warps in lockstep. It is bounded: see `loops`. Imprecise: a taint covers all
threads, floats round as NumPy's do, and the phis of a cycle with several entries are unknown.
"""

from collections import Counter
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from ptxlint.analysis.dryrun.inputs import Inputs, Register, interior_block
from ptxlint.analysis.dryrun.loops import LoopPlan, LoopState
from ptxlint.analysis.dryrun.machine import Machine
from ptxlint.analysis.dryrun.program import Program
from ptxlint.analysis.dryrun.taint import ATOMIC, BOUND, DATA, LANE_DATA, PARAMETER, UNKNOWN, as_choice
from ptxlint.analysis.dryrun.trace import Branch, Gap, LoopRun, Mask, Round, Trace, Visit
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.predicates import comparisons, implied_terms
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched

_STEPS_AT_LEISURE, _STEPS_FOR_EACH_VALUE = 6000, 6
"""Past this many steps, loops run as few rounds as show their shape."""
_PATIENCE = 8
"""Past that many times as many, each loop runs one round."""
_MOST_IRREDUCIBLE_ROUNDS = 4


def dry_run(launched: Launched) -> Trace:
    """The run of an interior block, which the analyses share through `launched.once`."""
    return execute(launched.kernel, interior_block(launched.launch, launched.shape))


def execute(kernel: Kernel, inputs: Inputs) -> Trace:
    with np.errstate(all="ignore"):
        return _Run(kernel.once(_with_data if inputs.with_data else Program), inputs).finish()


def _with_data(kernel: Kernel) -> Program:
    return Program(kernel, with_data=True)


@dataclass(slots=True)
class _Flow:
    """Threads that wait to run a block."""

    mask: Mask
    may: Mask
    conditions: dict[Block, int]
    """The tainted branches that led here and whose sides have not met again. Flows share it, so it is never changed."""
    phis: dict[Value, Register]
    detour: int = 0
    is_next_round: bool = False


class _Run:
    def __init__(self, program: Program, inputs: Inputs) -> None:
        self._program = program
        self._kernel = program.kernel
        self._trace = Trace(inputs, program.layout.placed)
        self._machine = Machine(program, self._trace)
        lanes = self._machine.everyone.size
        self._all_and_none: tuple[Mask, Mask] = np.ones(lanes, np.bool_), np.zeros(lanes, np.bool_)
        self._waiting: dict[Block, _Flow] = {}
        self._queue: list[tuple[float, int]] = []
        self._visited: dict[Block, int] = {}
        """The detour of each block's last visit."""
        self._plans: dict[Loop, LoopPlan] = {}
        self._loops: dict[Loop, LoopState] = {}
        self._retreats: Counter[Block] = Counter()
        self._outermost = Round()
        self._detours = self._steps = 0
        self._leisure = _STEPS_AT_LEISURE + _STEPS_FOR_EACH_VALUE * program.size

    def finish(self) -> Trace:
        blocks, everyone = self._kernel.graph.blocks, self._machine.everyone
        self._run_block(blocks[0], _Flow(everyone, everyone, {}, {}))
        while self._queue:
            block = blocks[heappop(self._queue)[1]]
            self._run_block(block, self._waiting.pop(block))
        self._kernel.budgets["dry runs"].spend(self._steps)
        return self._trace

    def _run_block(self, block: Block, flow: _Flow) -> None:
        conditions, control = flow.conditions, 0
        if conditions:
            conditions = {branch: taint for branch, taint in conditions.items() if branch.post_dominator is not block}
            for taint in conditions.values():
                control |= taint
        visit = Visit(block, flow.mask, flow.may, control, self._outermost, flow.detour)
        if block.loop is not None:
            state = self._start_round(block.loop, flow, visit) if block.is_header else self._loops[block.loop]
            visit.round = state.round
        self._machine.values.update(flow.phis)
        self._visited[block] = flow.detour
        self._trace.visits.append(visit)
        self._steps += len(self._program.steps[block]) + 2
        self._machine.execute(visit)
        if block.condition is not None and len(block.successors) == 2:
            self._branch(visit, block.condition, conditions)
        elif block.successors:
            self._follow(visit, block.successors[0], _Flow(flow.mask, flow.may, conditions, {}, flow.detour))

    def _start_round(self, loop: Loop, flow: _Flow, visit: Visit) -> LoopState:
        if flow.is_next_round:
            state = self._loops[loop]
            if state.next_round(flow.phis, flow.mask, in_a_hurry=self._steps > self._leisure):
                visit.round = state.round
                self._leave_out(state, visit)
        else:
            plan = self._plans.get(loop) or self._plans.setdefault(loop, LoopPlan(loop, self._program))
            run = LoopRun(loop, visit, np.zeros(flow.mask.size, np.int64))
            outer = self._loops[loop.parent].round if loop.parent else self._outermost
            state = self._loops[loop] = LoopState(plan, run, outer, self._machine)
            self._trace.loops.append(run)
            if self._steps > self._leisure * (1 if plan.executions > 2 else _PATIENCE):
                state.end_at_once()
                self._trace.is_complete &= plan.executions > 1
        state.run.trips += flow.mask
        return state

    def _leave_out(self, state: LoopState, visit: Visit) -> None:
        self._trace.events.append(Gap(visit, visit.mask, visit.control, state.plan.loop))
        for store in state.plan.stores:
            self._machine.smear(store, DATA)

    def _branch(self, visit: Visit, condition: Value, conditions: dict[Block, int]) -> None:
        block, mask = visit.block, visit.mask
        decision, taint = self._machine.read(condition)
        if decision.size == 1:
            sides = self._all_and_none if decision[0] else self._all_and_none[::-1]
        else:
            sides = (holds := decision.astype(np.bool_, copy=False)), ~holds
        self._trace.events.append(Branch(visit, mask, visit.control, sides[0], taint))
        taint |= BOUND if taint & PARAMETER and block.is_loop_exit else 0
        if taint & ~conditions.get(block, 0):
            conditions = {**conditions, block: taint | conditions.get(block, 0)}
        is_by_data = decision.size > 1 and bool(taint & (LANE_DATA | ATOMIC) or (taint & DATA and _is_bound(condition)))
        masks: list[Mask | None] = [mask, None] if decision[0] else [None, mask]
        if decision.size > 1:
            yes, no = mask & sides[0], mask & sides[1]
            masks = [None, mask] if not np.count_nonzero(yes) else [yes, no] if np.count_nonzero(no) else [mask, None]
        loop, cut = block.loop, 0
        if loop is not None and (outward := [side not in loop for side in block.successors]).count(True) == 1:
            state, out = self._loops[loop], outward.index(True)
            state.note_exit(block, condition)
            state.run.taint |= taint
            if masks[1 - out] is not None and state.detour == visit.detour and state.is_forced_out_at(block):
                cut = UNKNOWN
                masks[out], masks[1 - out] = mask, None
                self._leave_out(state, visit)
        for side, (target, narrowed) in enumerate(zip(block.successors, masks, strict=True)):
            if narrowed is not None:
                if cut or decision.size == 1:
                    may = visit.may
                elif is_by_data:
                    may = self._possible(visit.may, condition, holds=not side)[0]
                else:
                    may = narrowed if visit.may is mask else visit.may & sides[side]
                self._follow(visit, target, _Flow(narrowed, may, conditions, {}, visit.detour), cut)
            elif taint and self._is_worth_a_detour(block, target):
                self._detour(visit, condition, side, conditions, is_by_data=is_by_data)

    def _possible(self, threads: Mask, condition: Value, holds: bool) -> tuple[Mask, bool]:
        """Those of `threads` for which other inputs could make the condition so, and whether that is too many."""
        is_doubtful = False
        for test, wanted in implied_terms(condition, holds):
            decision, taint = self._machine.read(test)
            if taint & (LANE_DATA | ATOMIC) or (taint and decision.size == 1) or (taint & DATA and _is_bound(test)):
                continue
            narrowed = threads & (decision.astype(np.bool_) == wanted)
            if narrowed.any() or not taint:
                threads = narrowed
            else:
                is_doubtful = True
        return threads, is_doubtful

    def _detour(
        self, visit: Visit, condition: Value, side: int, conditions: dict[Block, int], *, is_by_data: bool
    ) -> None:
        block, trace = visit.block, self._trace
        mask, is_doubtful = self._possible(visit.mask, condition, holds=not side)
        if mask.any():
            self._detours += 1
            trace.forks[self._detours] = visit.detour, len(trace.events)
            if is_by_data and (not visit.detour or visit.detour in trace.data_detours):
                trace.data_detours.add(self._detours)
            conditions = {**conditions, block: conditions[block] | UNKNOWN} if is_doubtful else conditions
            may = self._possible(visit.may, condition, holds=not side)[0]
            self._follow(visit, block.successors[side], _Flow(mask, may | mask, conditions, {}, self._detours))

    def _is_worth_a_detour(self, block: Block, target: Block) -> bool:
        if target in self._visited or target in self._waiting or target is block.post_dominator:
            return False
        if block.loop is not None and block is self._loops[block.loop].plan.usual_exit and target not in block.loop:
            return False
        return not self._kernel.gates.is_dead_end(target) and not self._kernel.library.owns_branch(block)

    def _follow(self, visit: Visit, target: Block, flow: _Flow, cut: int = 0) -> None:
        source, waiting, turn = visit.block, self._waiting.get(target), float(target.index)
        if target is self._kernel.graph.exit or (flow.detour and self._ends_detour(source, target, flow)):
            return
        loop = source.loop
        while loop is not None and target not in loop:
            self._leave(loop, flow, cut)
            loop = loop.parent
        if loop is not None and target is loop.header and source is target.predecessors[1]:
            if self._loops[loop].ending > 2 or (self._loops[loop].ending and not loop.exits):
                return
            flow.is_next_round, turn = True, loop.blocks[-1].index + 1 / (1 + loop.depth)
        elif target.index <= source.index:
            self._retreats[target] += 1
            if self._retreats[target] > _MOST_IRREDUCIBLE_ROUNDS:
                self._trace.is_complete = False
                return
        self._choose_phis(source, target, flow)
        if waiting is None:
            heappush(self._queue, (turn, target.index))
        elif bool(waiting.detour) == bool(flow.detour):
            flow = _merged(waiting, flow)
        self._waiting[target] = flow

    def _ends_detour(self, source: Block, target: Block, flow: _Flow) -> bool:
        waiting, loop = self._waiting.get(target), target.loop
        if waiting is not None and not waiting.detour:
            return True
        is_in_own_loop = loop is not None and loop in self._loops and source in loop and bool(self._loops[loop].detour)
        if is_in_own_loop and loop is not None:
            flow.detour = self._loops[loop].detour if target.is_header else flow.detour
            return False
        return target in self._visited

    def _leave(self, loop: Loop, flow: _Flow, cut: int) -> None:
        """Sets the values that outlive the loop, for the threads that leave it now."""
        state, machine = self._loops[loop], self._machine
        if flow.detour and not state.detour and state.has_exits:
            return
        choice = 0
        for branch, taint in flow.conditions.items():
            choice |= as_choice(taint) if branch in loop else 0
        for value in self._program.exits.get(loop, ()):
            vector, taint = machine.read(value.args[0])
            taint |= choice | (0 if taint & DATA else cut)
            if state.has_exits:
                earlier, earlier_taint = machine.read(value)
                vector, taint = np.where(flow.mask, vector, earlier), taint | earlier_taint
            machine.values[value] = vector, taint
        if flow.detour == state.detour:
            state.has_exits = True
            if state.run.is_counted:
                state.plan.last_repeats = min(float(state.run.trips.max()), 1024 if not choice else 32)

    def _choose_phis(self, source: Block, target: Block, flow: _Flow) -> None:
        phis = self._program.phis[target]
        if not phis:
            return
        choice = UNKNOWN if target.is_irreducible else 0
        if not target.is_header and target.dominator is not None:
            for branch, taint in flow.conditions.items():
                if branch.index >= target.dominator.index and target.dominator.dominates(branch):
                    is_earlier_round = branch.index > source.index
                    choice |= 0 if is_earlier_round else as_choice(taint)
        edge, read = target.predecessors.index(source), self._machine.read
        for phi in phis:
            vector, taint = read(phi.args[edge])
            flow.phis[phi] = vector, taint | choice


def _is_bound(condition: Value) -> bool:
    """Other data would move the line between the two sides, where a test for equality would only pick other threads."""
    return all(test.opcode.comparison[:2] not in ("eq", "ne") for test in comparisons(condition))


def _merged(first: _Flow, second: _Flow) -> _Flow:
    mask = first.mask | second.mask
    may = mask if first.may is first.mask and second.may is second.mask else first.may | second.may
    conditions = first.conditions
    if second.conditions is not conditions:
        conditions = conditions | {it: taint | conditions.get(it, 0) for it, taint in second.conditions.items()}
    for phi, (vector, taint) in second.phis.items():
        other, other_taint = first.phis[phi]
        second.phis[phi] = vector if vector is other else np.where(second.mask, vector, other), taint | other_taint
    return _Flow(mask, may, conditions, second.phis, max(first.detour, second.detour), first.is_next_round)
