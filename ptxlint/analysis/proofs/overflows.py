"""Whether a launch's own numbers take a 32-bit offset past its type, or keep it within.

An offset is a polynomial (see `memory.affine`), which is evaluated without wrapping for the threads of the grid's first
and last block. A loop is taken at its first iteration, and at its last where a counter and a known bound give that.
"""

from collections.abc import Iterator, Mapping
from math import prod
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.predicates import without_negations
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.known_values import corner_facts, launch_facts
from ptxlint.analysis.proofs.narrow_indices import Widening, find_widenings, site_of
from ptxlint.analysis.proofs.splits import Splits
from ptxlint.analysis.threads.block import ThreadFacts
from ptxlint.analysis.threads.iterations import Iteration
from ptxlint.analysis.threads.vectors import members
from ptxlint.core.finding import Confidence
from ptxlint.ptx.integers import OPPOSITE_COMPARISONS, as_signed

_ENDS = {"lt": (1, 0), "le": (1, 1), "gt": (-1, 0), "ge": (-1, 1), "ne": (0, 0)}
"""For a loop that goes on while `a op b`: the sign that makes `b - a` positive, and whether it goes on at 0."""


class Overflow(NamedTuple):
    at: Value
    """The first sum or product whose result does not fit."""
    widening: Widening
    number: int
    """What the offset should have been."""
    thread: int
    is_last_block: bool
    is_counter: bool = False
    """A loop's counter wraps in its last step, and so passes the loop's test again."""


class Overflows:
    def __init__(self, launched: Launched) -> None:
        self._launched, self._kernel = launched, launched.kernel
        self._corners: list[ThreadFacts] = []
        if launched.is_known and any(launched.launch.grid):
            self._corners += launched.once(corner_facts) or [launched.once(launch_facts)]

    def proven(self) -> Iterator[Overflow]:
        for widening in self._kernel.once(find_widenings) if self._corners else ():
            found = (overflow for facts in reversed(self._corners) for overflow in self._in_block(facts, widening))
            if overflow := next(found, None):
                yield overflow

    def always_fits(self, value: Value, most: int) -> bool:
        """Of a sum or product, in every thread of the launch."""
        address = self._kernel.addresses.expanded(value)
        numbers = [
            self._largest(facts, address, thread, value, must_be_whole=True)
            for facts in self._corners
            for thread in (0, facts.threads.count - 1)
        ]
        return bool(numbers) and all(number is not None and number <= most for number in numbers)

    def _in_block(self, facts: ThreadFacts, widening: Widening) -> Iterator[Overflow]:
        addresses, is_last = self._kernel.addresses, facts is self._corners[-1]
        address, threads = addresses.expanded(widening.narrow), list(members(facts.possible(widening.value.block)))
        for thread in dict.fromkeys(threads[-1:] + threads[:1]):
            number = self._largest(facts, address, thread, widening.value)
            if number is not None and number > widening.most and self._is_reached(facts, widening.value, thread):
                for step in sorted(widening.arithmetic, key=lambda step: step.order):
                    own = self._largest(facts, addresses.expanded(step), thread, widening.value)
                    if step.op != "phi" and (step is widening.narrow or (own or 0) > widening.most):
                        yield Overflow(site_of(self._kernel, step, widening), widening, number, thread, is_last)
            elif number is not None and (after := self._past_last_step(facts, widening.narrow, thread)):
                yield Overflow(widening.narrow.args[1], widening, after, thread, is_last, is_counter=True)

    def _past_last_step(self, facts: ThreadFacts, counter: Value, thread: int) -> int | None:
        """What a loop's counter steps to when it should end the loop, if its test cannot see so large a number."""
        found = self._exit_test(counter.block.loop) if counter.is_loop_phi and counter.block.loop else None
        if found is None or found[1] in ("eq", "ne") or found[0].opcode.bits != 32:
            return None
        test, step = found[0], counter.args[1]
        after = self._largest(facts, self._kernel.addresses.expanded(step), thread, step, must_be_whole=True)
        return after if after and step in test.args and after >> 32 - test.opcode.is_signed > 0 else None

    def _is_reached(self, facts: ThreadFacts, value: Value, thread: int) -> bool:
        """In the first iteration of the loops around it, past no unknown test that could stop just the later blocks."""
        for loop in reversed(value.block.loops()):
            facts = Iteration(facts, loop)
        splits = self._launched.once(Splits)
        earlier = (branch for branch in splits.controllers(value.block) if branch.index < value.block.index)
        tests = filter(None, (branch.condition for branch in earlier))
        if any(not facts.is_exact(test) and splits.variations.block_registers(test) for test in tests):
            return False
        presence = splits.presence(value.block, None, facts)
        return presence is not Confidence.POSSIBLE and bool(facts.possible(value.block) >> thread & 1)

    def _largest(
        self, facts: ThreadFacts, address: Sum, thread: int, at: Value, *, must_be_whole: bool = False
    ) -> int | None:
        """In the first or last iteration of the loops around `at`. An unknown count is 1, unless `must_be_whole`."""
        lasts, atoms = dict[Loop, int](), self._kernel.addresses.atoms
        for atom in {atoms[number] for numbers, _ in address.terms for number in numbers}:
            if atom.value is None and atom.loop is not None:
                last = self._last_iteration(facts, atom.loop, thread) if at.block in atom.loop else None
                if last is None and must_be_whole:
                    return None
                # A branch inside the loop may keep the last iteration away from `at`.
                is_sure = must_be_whole or _runs_in_each_iteration(at, atom.loop)
                lasts[atom.loop] = last if last and is_sure else 0
        first, last = (self._evaluate(facts, address, thread, iterations) for iterations in ({}, lasts))
        return None if first is None or last is None else max(first, last)

    def _last_iteration(self, facts: ThreadFacts, loop: Loop, thread: int) -> int | None:
        found = self._exit_test(loop)
        if found is None or found[1] not in _ENDS:
            return None
        (a, b), (sign, goes_on_at_zero) = map(self._kernel.addresses.expanded, found[0].args), _ENDS[found[1]]
        room, less = (self._evaluate(facts, b.plus(a, -1), thread, {loop: number}) for number in (0, 1))
        if room is None or less is None:
            return None
        sign = sign or (1 if room > 0 else -1)
        room, step = sign * room + goes_on_at_zero, sign * (room - less)
        return max(-(-room // step), 0) if step > 0 else None

    @staticmethod
    def _exit_test(loop: Loop) -> tuple[Value, str] | None:
        """The one comparison that ends each iteration, and the order in which its operands go on to another."""
        block, latch = loop.exits[0] if len(loop.exits) == 1 else None, loop.header.predecessors[1]
        if (
            block is None
            or block.condition is None
            or not (block is latch or (latch in block.successors and not latch.values))
        ):
            return None
        test, goes_on_if = without_negations(block.condition, block.successors[0] in loop)
        if test.op != "setp" or test.opcode.is_float:
            return None
        return test, test.opcode.comparison if goes_on_if else OPPOSITE_COMPARISONS.get(test.opcode.comparison, "eq")

    def _evaluate(self, facts: ThreadFacts, address: Sum, thread: int, iterations: Mapping[Loop, int]) -> int | None:
        self._kernel.budgets["indices"].spend(1 + len(address.terms))
        total = address.constant
        for atoms, scale in address.terms:
            factors = []
            for value, loop in (self._kernel.addresses.atoms[atom] for atom in atoms):
                if value is None:
                    factors.append(iterations.get(loop, 0) if loop else 0)
                elif (known := facts.lanes.of(value)).unknown is not None:
                    return None
                else:
                    number = known.base + known.offsets.items[thread]
                    factors.append(as_signed(number, value.opcode.result_bits or 32) if value.args else number)
            total += scale * prod(factors)
        return total


def _runs_in_each_iteration(value: Value, loop: Loop) -> bool:
    """Or in an inner loop that does, but for the test that skips an empty one."""
    block = value.block
    while block.loop is not None and block.loop is not loop:
        block = block.loop.header.predecessors[0]
        block = block if block.dominates(loop.header.predecessors[1]) else block.dominator or block
    return block.dominates(loop.header.predecessors[1])
