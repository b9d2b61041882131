"""Decides which rounds of a loop the dry run executes.

    0  1  .  .  .  .  n-1      A counted loop runs its first rounds, moves its counters on, and runs its last.
    0  1  2  3  4  5  6  7     One that halves or doubles, or that fills a small shared array, runs in full.
    0  1  2  3 |               One that data ends, or whose lanes differ much, is made to end.

What the rounds that were left out would have changed, besides the counters, is tainted.
"""

from functools import cached_property

import numpy as np

from ptxlint.analysis.dryrun.inputs import Register
from ptxlint.analysis.dryrun.machine import Machine
from ptxlint.analysis.dryrun.operations import Array, is_integer_type, writer
from ptxlint.analysis.dryrun.program import ON_CHIP, Program
from ptxlint.analysis.dryrun.taint import DATA, MADE_UP, UNKNOWN
from ptxlint.analysis.dryrun.trace import LoopRun, Mask, Round
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.ptx.opcodes import Kind

_FIRST_ROUNDS = 2
_ROUNDS_WITH_BARRIERS, _ROUNDS_WITH_COPIES = 4, 8
"""Enough to come back to the first buffer of two or three, or the first stage of a pipeline."""
_ROUNDS_BY_DATA, _LAST_ROUNDS = 3, 2
_MOST_FOLLOWED = 34
_MOST_FILLING_ROUNDS, _MOST_FILLING_STEPS = 128, 2000
_MADE_UP_REPEATS, _UNCOUNTED_REPEATS = 30, 6
_MOST_TEST_OPERANDS = 64


class LoopPlan:
    """What is the same in every execution of one loop."""

    def __init__(self, loop: Loop, program: Program) -> None:
        self.loop = loop
        self.counters = program.kernel.counters.of(loop).linear
        self.executions = 0
        self.last_repeats: float = _UNCOUNTED_REPEATS
        steps = [value for block in loop.blocks for value in program.steps[block]]
        accesses = [access for value in steps for access in program.accesses.get(value, ())]
        self.size = len(steps) + len(loop.blocks)
        self.stores = [it for it in accesses if it.kind is not Kind.LOAD and it.space in ON_CHIP]
        self.first_rounds = _FIRST_ROUNDS
        if any(store.is_async for store in self.stores):
            self.first_rounds = _ROUNDS_WITH_COPIES
        elif self.stores and any(value.opcode.kind is Kind.BARRIER for value in steps):
            self.first_rounds = _ROUNDS_WITH_BARRIERS
        self.tests = {block: comparisons(block.condition) for block in loop.exits if block.condition is not None}
        self.counted = {test for tests in self.tests.values() for test in tests if self._is_counted(test)}

    @cached_property
    def usual_exit(self) -> Block | None:
        """Where threads are made to leave: by a counter if possible, and by an exit that every round passes."""
        latch = self.loop.header.predecessors[1]
        return max(
            (block for block in self.tests if block.loop is self.loop),
            key=lambda block: (block.dominates(latch), not self.counted.isdisjoint(self.tests[block]), block.index),
            default=None,
        )

    def _is_counted(self, test: Value) -> bool:
        """The two sides of `test` move by the same distance in every round."""
        if test.opcode.is_float:
            return False
        ends = {each for counter in self.counters.values() for each in (counter.phi, counter.next)}
        moves: dict[Value, bool] = {}
        behind = walk(
            test.args, lambda it: it.args if it.block in self.loop and it not in ends else (), _MOST_TEST_OPERANDS
        )
        for value in sorted(behind, key=lambda each: each.order):
            if value in ends or value.block not in self.loop or not value.args:
                moves[value] = value in ends
                continue
            moving = [moves.get(argument) for argument in value.args]
            is_sum = value.op in ("add", "sub", "neg", "cvt", "cvta")
            is_scaling = (
                value.op in ("mul", "mad", "shl") and not all(moving[:2]) and "hi" not in value.opcode.qualifiers
            )
            if None in moving or value.opcode.kind is not Kind.PURE or (any(moving) and not (is_sum or is_scaling)):
                return False
            moves[value] = any(moving)
        return True


class LoopState:
    """One execution of a loop."""

    def __init__(self, plan: LoopPlan, run: LoopRun, outer: Round, machine: Machine) -> None:
        self.plan = plan
        self.run = run
        self.round = Round(plan.loop, outer)
        self.detour = run.entry.detour
        self.ending = 0
        """From 1 on, threads leave at the usual exit; from 2 on, at any."""
        self.has_exits = False
        """Some thread has left, so the values that outlive the loop are set."""
        self._machine = machine
        self._executed = 0
        self._decide_at = plan.first_rounds
        self._has_jumped = False
        self._sides: dict[Value, list[tuple[Array, Array]]] = {}
        self._uncounted_taint: int | None = None
        plan.executions += 1

    def end_at_once(self) -> None:
        """For a loop that was seen often enough: one round stands for all."""
        self.ending, self.round.repeats, self.run.is_counted = 1, self.plan.last_repeats, False

    def note_exit(self, block: Block, condition: Value) -> None:
        """Keeps what an exit compared, to tell later how many rounds are left."""
        read = self._machine.read
        for test in self.plan.tests[block] or [condition]:
            if test in self.plan.counted:
                self._sides.setdefault(test, []).append((read(test.args[0])[0], read(test.args[1])[0]))
            elif not (taint := read(test)[1]) & (DATA | UNKNOWN):
                self._uncounted_taint = taint

    def is_forced_out_at(self, block: Block) -> bool:
        return self.ending > 1 or (self.ending == 1 and block is self.plan.usual_exit)

    def next_round(self, phis: dict[Value, Register], mask: Mask, *, in_a_hurry: bool) -> bool:
        """Starts a round, in which the header's phis get `phis`. True if rounds were left out before it."""
        self._executed += 1
        previous = self.round
        self.round = Round(previous.loop, previous.parent, previous.number + 1)
        if self.ending:
            self.ending += 1
            return False
        if self._executed < (_FIRST_ROUNDS if in_a_hurry and not self._has_jumped else self._decide_at):
            return False
        if self._uncounted_taint is not None and self._executed < _MOST_FOLLOWED and not in_a_hurry:
            return False
        left = self._rounds_left() if self._uncounted_taint is None else None
        if left is None:
            if self._executed >= _ROUNDS_BY_DATA or in_a_hurry:
                self.ending, self.run.is_counted = 1, False
                self.round.repeats = _UNCOUNTED_REPEATS
            return False
        fewest, most = int(left[mask].min()), int(left[mask].max())
        if self._executed < _MOST_FILLING_ROUNDS and (most <= _LAST_ROUNDS or (self._fills(most) and not in_a_hurry)):
            self._decide_at = self._executed + most + 2
            return False
        if fewest > _LAST_ROUNDS and not self._has_jumped:
            self._jump(fewest - 1, phis, mask, previous)
            return True
        self.ending = 1
        self.run.trips += np.where(mask, np.maximum(left - 1, 0), 0)
        self.round.repeats = self._repeats(float(left[mask].mean()))
        return False

    def _fills(self, rounds: int) -> bool:
        plan = self.plan
        is_small = rounds <= _MOST_FILLING_ROUNDS and rounds * plan.size <= _MOST_FILLING_STEPS
        return is_small and bool(plan.stores) and not self.detour and plan.first_rounds == _FIRST_ROUNDS

    def _repeats(self, rounds: float) -> float:
        return max(min(rounds, _MADE_UP_REPEATS) if self.run.taint & MADE_UP else rounds, 1)

    def _rounds_left(self) -> Array | None:
        """For each thread, until the first of the counted tests turns. It may be one short."""
        least = None
        for test, sides in self._sides.items():
            if len(sides) < 2 or not is_integer_type(f"s{test.opcode.bits}"):
                continue
            extend = writer(f"s{test.opcode.bits}")
            before, gap = (extend(a - b) for a, b in sides[-2:])
            step = gap - before
            is_closing = np.sign(gap) * np.sign(step) <= 0
            if (is_closing & (step != 0)).any():
                left = np.where(is_closing & (step != 0), -(gap // step), 1 << 40)
                least = left if least is None else np.minimum(least, left)
        return least if least is None else self._machine.spread(least)

    def _jump(self, rounds: int, phis: dict[Value, Register], mask: Mask, previous: Round) -> None:
        for phi, (vector, taint) in phis.items():
            if phi in self.plan.counters:
                before, _ = self._machine.read(phi)
                phis[phi] = vector + (vector - before) * rounds, taint | self.run.taint & MADE_UP & ~DATA
            elif phi.args[1] is not phi and not taint & DATA:
                phis[phi] = vector, taint | UNKNOWN
        previous.repeats += self._repeats(rounds)
        self.round.number += rounds
        self.run.trips += mask * rounds
        self._has_jumped, self._decide_at = True, self._executed + _LAST_ROUNDS
        self._sides.clear()
