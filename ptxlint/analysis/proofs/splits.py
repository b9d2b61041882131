"""The branches at which some threads of a block head for an instruction while others branch away.

Every branch that decides on the instruction is asked, whatever its arms hold. It counts if the facts give the two sets
of threads, over the whole kernel or in some iteration, or if `variation` names a reason why threads differ there.
Threads that go on to trap are not missed, since the launch ends with them.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.known_values import corner_facts, launch_facts
from ptxlint.analysis.proofs.whole_blocks import falls_between_blocks
from ptxlint.analysis.threads.block import ThreadFacts
from ptxlint.analysis.threads.iterations import Iterations, is_certain
from ptxlint.analysis.threads.variation import Reason, Variation
from ptxlint.analysis.threads.vectors import members
from ptxlint.core.finding import Confidence
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_LONGEST_SLICE = 12


class Fork(NamedTuple):
    """A condition on which a thread runs an instruction or does not."""

    block: Block
    condition: Value
    comes_if: bool
    branch: Instruction | None = None
    """None where the instruction itself is guarded."""
    other_side: Collection[Block] = ()
    """What the others run until the two sides meet again."""
    others_return: bool = False
    """The others leave the kernel, and at most store or print on their way."""
    leaves_loop: bool = False


class Split(NamedTuple):
    fork: Fork
    facts: ThreadFacts
    """Of the iteration in which the threads diverge."""
    present: int
    absent: int
    variation: Variation | None = None
    """None where the two sets are exact. Otherwise they hold all who may take each side, and overlap."""
    confidence: Confidence = Confidence.LIKELY
    """It is proven if it holds in every launch with this block, which may itself be a guess."""
    divides_a_warp: bool = False

    def missed_by(self) -> Iterator[tuple[int, int]]:
        """Groups of threads that come together, each with the threads that may then be missing."""
        if self.variation is None:
            yield self.present, self.absent
            return
        classes, alike = self.variation.classes.items, dict[int, int]()
        for thread in members(self.present | self.absent):
            alike[classes[thread]] = alike.get(classes[thread], 0) | 1 << thread
        for group in alike.values():
            if group & self.present and self.absent & ~group:
                yield group & self.present, self.absent & ~group


class Splits:
    def __init__(self, launched: Launched) -> None:
        self.kernel = launched.kernel
        self.facts = launched.once(launch_facts)
        self._launched = launched
        self.iterations = Iterations(self.facts)
        self.variations = self.facts.variations
        self._budget = self.kernel.budgets["barriers"]
        self._controllers: dict[Block, list[Block]] = {}
        self._splits: dict[tuple[Block, Value | None], list[Split]] = {}

    def before(self, value: Value) -> list[Split]:
        """Outer branches first. A branch in a loop gives a split for each iteration in which threads diverge there."""
        key = value.block, value.guard
        if key not in self._splits:
            varying = [block for block in self.controllers(value.block) if not self._is_uniform(block.condition)]
            forks = self.forks(value, varying) if varying or not self._is_uniform(value.guard) else ()
            self._splits[key] = [_with_warps(split) for fork in forks for split in self._at(fork, value)]
        self._budget.spend(len(self._splits[key]))
        return self._splits[key]

    def controllers(self, block: Block) -> list[Block]:
        if block not in self._controllers:
            self._controllers[block] = self.kernel.gates.all_controllers([block])
        return self._controllers[block]

    def forks(self, value: Value, branches: list[Block]) -> Iterator[Fork]:
        """Those of `branches` that turn threads away from `value`, and then its own guard."""
        for block in branches:
            if fork := self._fork(block, value.block):
                yield fork
        if value.guard is not None:
            yield Fork(value.block, value.guard, comes_if=True)

    def stands_in(self, other: Value, value: Value, split: Split) -> bool:
        """Whether the threads that `split` turns away from `value` may run `other` in its place."""
        if other is value:
            return False
        if other.block in split.fork.other_side:
            return True
        if split.variation is not None:
            return other.block is value.block and other.guard not in (None, value.guard) and split.fork.branch is None
        # As in `if (c) f(); if (!c) g();`.
        coming = split.facts.possible(other.block, other.guard)
        return other.block.loop is value.block.loop and bool(coming & split.absent) and not coming & split.present

    def presence(
        self, block: Block, guard: Value | None, facts: ThreadFacts, given: Collection[Block] = ()
    ) -> Confidence:
        """How sure it is that each thread which `facts` allow runs `block`, once it has passed the branches `given`."""
        open_ones = self._open_conditions(block, guard, facts, given)
        if not open_ones and is_certain(facts):
            return Confidence.PROVEN
        return Confidence.LIKELY if all(map(self._can_admit_all, open_ones)) else Confidence.POSSIBLE

    def admits_first_thread(
        self, block: Block, guard: Value | None, facts: ThreadFacts, given: Collection[Block]
    ) -> bool:
        """Whether the only doubts about `block` are tests such as `threadIdx.x < n`, which thread 0 passes."""
        open_ones = self._open_conditions(block, guard, facts, given)
        doubts = [comparisons(condition) for condition in open_ones if not self._can_admit_all(condition)]
        return all(tests and all(map(self._bounds_the_thread, tests)) for tests in doubts)

    def _open_conditions(
        self, block: Block, guard: Value | None, facts: ThreadFacts, given: Collection[Block]
    ) -> list[Value]:
        earlier = (branch for branch in self.controllers(block) if branch.index < block.index and branch not in given)
        conditions = [test for test in (guard, *(branch.condition for branch in earlier)) if test is not None]
        self._budget.spend(len(conditions))
        return [condition for condition in conditions if not facts.is_exact(condition)]

    def _bounds_the_thread(self, test: Value) -> bool:
        sides = [
            next(own for own in behind(side, lambda step: step.op == "cvt") if own.op != "cvt") for side in test.args
        ]
        is_bound = test.opcode.comparison not in ("eq", "ne")
        return is_bound and {side.name if side.op == "special" else side.op for side in sides} == {"%tid.x", "param"}

    def is_same_in_grid(self, condition: Value) -> bool:
        """Whether it is a bound on the index that the launch's first and last block both lie on one side of."""
        tests = comparisons(condition)
        if not tests or any(test.opcode.comparison in ("eq", "ne") and not self.facts.is_exact(test) for test in tests):
            return False
        outcomes = {facts.possible_sides(condition, facts.threads.all) for facts in self._launched.once(corner_facts)}
        return len(outcomes) == 1 and not all(outcomes.pop())

    def _can_admit_all(self, condition: Value) -> bool:
        """Whether whole warps pass or fail it together, or it is a tail guard, which the inner blocks pass."""
        if self.facts.lanes.of(condition).is_warp_uniform:
            return True
        tests = [test for test in comparisons(condition) if not self.facts.lanes.of(test).is_warp_uniform]
        return bool(tests) and all(map(self._is_tail_guard, tests))

    def _is_tail_guard(self, test: Value) -> bool:
        is_bound = test.opcode.comparison not in ("eq", "ne") and self.variations.of(test).reason is Reason.INDEX
        return is_bound and bool(self.variations.block_registers(test, past_remainders=False))

    def _is_uniform(self, condition: Value | None) -> bool:
        return condition is None or self.facts.lanes.of(condition).is_block_uniform

    def _fork(self, block: Block, target: Block) -> Fork | None:
        regions = [self.kernel.arms.region(block, successor) for successor in block.successors]
        comes_if = target in regions[0]
        if block.condition is None or comes_if == (target in regions[1]):
            return None
        away, other_side, loop = block.successors[comes_if], regions[comes_if], block.loop
        arms, join = self.kernel.arms, block.post_dominator
        others_return = arms.only_returns(away) or (
            join is not None and arms.only_returns(join) and self._busy_blocks.isdisjoint(other_side)
        )
        leaves_loop = loop is not None and away not in loop and target in loop
        return Fork(block, block.condition, comes_if, block.branch, other_side, others_return, leaves_loop)

    @cached_property
    def _busy_blocks(self) -> set[Block]:
        """The blocks that do more than compute, print, and store outside shared memory."""
        busy = {
            access.value.block
            for access in self.kernel.accesses
            if access.kind is Kind.LOAD or access.space == "shared"
        }
        return busy | {
            value.block
            for value in self.kernel.ssa.values
            if value.opcode.kind in (Kind.BARRIER, Kind.COLLECTIVE, Kind.OPAQUE) and value.op == value.opcode.name
        }

    def _at(self, fork: Fork, value: Value) -> Iterator[Split]:
        ever = self.facts.possible(value.block, value.guard)
        if not ever or self._is_uniform(fork.condition):
            return
        unrolling, is_settled = self.iterations.of(fork.block, [fork.condition]), True
        for facts in unrolling.facts:
            comes, leaves = self._sides(fork, facts)
            present, absent = comes & ever, leaves & ~comes
            if present and absent:
                is_proven = self._is_proven(fork, value, facts)
                yield Split(
                    fork, facts, present, absent, confidence=Confidence.PROVEN if is_proven else Confidence.LIKELY
                )
            is_settled &= not comes & leaves
        split = None if is_settled and unrolling.is_complete else self._by_reason(fork, ever)
        if split and not any(_asks_who_came(branch.condition) for branch in self.controllers(value.block)):
            yield split

    def _sides(self, fork: Fork, facts: ThreadFacts) -> tuple[int, int]:
        sides = facts.possible_sides(fork.condition, facts.possible(fork.block))
        return sides if fork.comes_if else sides[::-1]

    def _is_proven(self, fork: Fork, value: Value, facts: ThreadFacts) -> bool:
        places = (fork.block, None), (value.block, value.guard)
        presences = (self.presence(*place, facts) for place in places)
        return facts.is_exact(fork.condition) and all(presence is Confidence.PROVEN for presence in presences)

    def _by_reason(self, fork: Fork, ever: int) -> Split | None:
        comes, leaves = self._sides(fork, self.facts)
        variation = self.variations.of(fork.condition)
        split = Split(fork, self.facts, comes & ever, leaves, variation)
        is_real = variation.is_explained and any(split.missed_by()) and not self.is_same_in_grid(fork.condition)
        return split if is_real and not falls_between_blocks(self._launched, fork.condition) else None


def _asks_who_came(condition: Value | None) -> bool:
    """Whether it may hold only if no thread is missing, as `__activemask() == ~0` and `__all_sync` do."""
    sources = list(behind(condition, lambda value: value.opcode.kind is Kind.PURE, _LONGEST_SLICE)) if condition else []
    is_count = any(
        test.op == "setp" and any(side.op == "const" and side.number for side in test.args) for test in sources
    )
    modes = {"all", "uni", "and", *(("ballot", "popc") if is_count else ())}
    return any(
        source.op == "activemask"
        or (source.op in ("vote", "match", "bar", "barrier") and not modes.isdisjoint(source.opcode.qualifiers))
        for source in sources
    )


def _with_warps(split: Split) -> Split:
    threads = split.facts.threads
    return split._replace(divides_a_warp=any(threads.whole_warps(group) & gone for group, gone in split.missed_by()))
