"""Barriers of a block, a cluster or the grid that wait for threads which do not come.

What the ISA says, and this relies on:

- `bar` is `barrier.aligned`: the threads must run the very same instruction. Without `.aligned`, from sm_70 on, they
  may meet at different instructions that name one barrier. With a thread count, so may whole warps.
- A barrier for the whole block or cluster does not wait for threads that have exited. A grid sync is no instruction
  but a count of blocks in memory, so it waits for ever for a block that has exited.
- A warp arrives as a whole, once all its lanes that have not exited are there, and counts as 32 threads.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property, reduce
from itertools import islice, product
from math import prod
from operator import or_
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.proofs.known_values import facts_of_block
from ptxlint.analysis.proofs.splits import Fork, Split, Splits
from ptxlint.analysis.threads.vectors import members
from ptxlint.core.block import padded
from ptxlint.core.finding import Confidence
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.opcodes import Kind

_GRID_SYNC_CALL = "cudaCGSynchronize"
_GRID_WORKSPACE = ("%envreg1", "%envreg2")
"""The driver passes the address of the grid sync's counter in these."""
_LONGEST_SLICE = 40


class Scope(Enum):
    BLOCK = "barrier"
    CLUSTER = "cluster sync"
    GRID = "grid sync"


class Barrier(NamedTuple):
    value: Value
    scope: Scope = Scope.BLOCK
    name: Value | None = None
    thread_count: Value | None = None
    is_aligned: bool = False


class Fault(Enum):
    RETURNED = auto()
    SKIPPED = auto()
    UNEVEN_LOOP = auto()
    UNEVEN_ARMS = auto()
    BOTH_ARMS = auto()
    COUNTS_DIFFER = auto()
    OTHER_BARRIER = auto()
    """The other arm waits at a barrier of another name or scope."""
    SOME_BLOCKS = auto()


class Divergence(NamedTuple):
    barrier: Barrier
    fault: Fault
    confidence: Confidence
    fork: Fork
    split: Split | None = None
    """None where whole blocks branch away."""
    other: Barrier | None = None
    """Where the others wait."""


class Shortfall(NamedTuple):
    """A barrier that waits for `expected` threads at a time. Too few can come, or a number that leaves some over."""

    barrier: Barrier
    confidence: Confidence
    expected: int
    arriving: int


def find_barriers(kernel: Kernel) -> list[Barrier]:
    """In order. Cooperative groups' grid sync is known by its atomic, and stands at the block barrier before that."""
    barriers = [Barrier(call, Scope.GRID) for call in kernel.values_of("call") if call.name == _GRID_SYNC_CALL]
    for value in kernel.values_of("bar", "barrier"):
        qualifiers, operands = value.opcode.qualifiers, value.args[: -1 if "red" in value.opcode.qualifiers else None]
        is_aligned = value.op == "bar" or "aligned" in qualifiers or converges_in_step(kernel)
        if "cluster" in qualifiers:
            barriers.append(Barrier(value, Scope.CLUSTER, is_aligned=is_aligned))
        elif operands and "warp" not in qualifiers:
            barriers.append(Barrier(value, Scope.BLOCK, operands[0], operands[1] if operands[1:] else None, is_aligned))
    barriers.sort(key=lambda barrier: barrier.value.order)
    for atomic in kernel.values_of("atom", "red") if _GRID_WORKSPACE[0] in kernel.ssa.specials else ():
        slice_ = behind(atomic.args[0], lambda value: value.opcode.kind is Kind.PURE, _LONGEST_SLICE)
        if any(value.name in _GRID_WORKSPACE for value in slice_):
            before = [
                index
                for index, (value, *_) in enumerate(barriers)
                if value.order < atomic.order and value.block.dominates(atomic.block)
            ]
            for index in before[-1:]:
                barriers[index] = barriers[index]._replace(scope=Scope.GRID)
    return barriers


def converges_in_step(kernel: Kernel) -> bool:
    """Before sm_70, lanes cannot wait for each other at different instructions."""
    return any(target[:4] in ("sm_3", "sm_5", "sm_6") for target in kernel.module.targets)


class Barriers:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._barriers = launched.kernel.once(find_barriers)

    @cached_property
    def _splits(self) -> Splits:
        return self._launched.once(Splits)

    def divergences(self) -> Iterator[Divergence]:
        for barrier in self._barriers:
            yield from self._within_block(barrier)
            yield from self._between_blocks(barrier)

    def shortfalls(self) -> Iterator[Shortfall]:
        named = [barrier for barrier in self._barriers if barrier.name is not None]
        if all(barrier.thread_count is None and barrier.name and barrier.name.op == "const" for barrier in named):
            return
        users = {barrier: by_name for barrier in named if (by_name := self._threads_by_name(barrier)) is not None}
        if len(users) < len(named):
            return
        coming: dict[int, list[int]] = defaultdict(list)
        for by_name in users.values():
            for name, threads in by_name.items():
                coming[name].append(threads)
        for barrier, by_name in users.items():
            # With no count and one name, the threads that are missing have branched away, which is a divergence.
            if (barrier.thread_count or len(by_name) > 1) and "arrive" not in barrier.value.opcode.qualifiers:
                threads_coming = (coming[name] for name in by_name)
                found = (self._shortfall(barrier, reduce(or_, sets), len(sets) == 1) for sets in threads_coming)
                yield from islice(filter(None, found), 1)

    def _threads_by_name(self, barrier: Barrier) -> dict[int, int] | None:
        """The threads that may run `barrier`, by the name that each gives. None if a name is not known."""
        assert barrier.name is not None
        facts, found = self._splits.facts, dict[int, int]()
        name, threads = facts.lanes.of(barrier.name), facts.possible(barrier.value.block, barrier.value.guard)
        if name.unknown is not None:
            return None
        if name.is_constant:
            return {name.base: threads} if threads else {}
        for thread in members(threads):
            own = name.base + name.offsets.items[thread]
            found[own] = found.get(own, 0) | 1 << thread
        return found

    def _shortfall(self, barrier: Barrier, coming: int, is_alone: bool) -> Shortfall | None:
        facts, value = self._splits.facts, barrier.value
        threads = facts.threads
        count = facts.lanes.of(barrier.thread_count) if barrier.thread_count else facts.math.constant(threads.count)
        arriving = WARP_SIZE * sum(map(bool, threads.warps_of(coming)))
        if not count.is_constant or count.base <= 0:
            return None
        is_sure = self._splits.presence(value.block, value.guard, facts) is Confidence.PROVEN
        if arriving >= count.base:
            # Where each warp comes just once, those that are left over from the full groups wait for ever.
            is_once = is_alone and value.block.loop is None and self._launched.is_known and barrier.thread_count
            if is_once and is_sure and arriving % count.base:
                return Shortfall(barrier, Confidence.LIKELY, count.base, arriving)
            return None
        if barrier.thread_count is not None and self._larger_block_may_do(count.base, coming):
            return None
        return Shortfall(barrier, Confidence.PROVEN if is_sure else Confidence.LIKELY, count.base, arriving)

    def _larger_block_may_do(self, count: int, coming: int) -> bool:
        """True if a larger block than the guess would bring more threads. It would not if only the first ones come."""
        bound = prod(self._kernel.function.directives.get("maxntid", (count,)))
        only_first_come = not coming & coming + 1 and coming != self._splits.facts.threads.all
        return not self._launched.is_known and bound >= count and not only_first_come

    def _within_block(self, barrier: Barrier) -> Iterator[Divergence]:
        for split in self._splits.before(barrier.value):
            others = [] if split.fork.leaves_loop else self._instead(barrier, split)
            if same := [
                other for other in others if self._is_same(barrier.name, other.name, barrier.scope is other.scope)
            ]:
                found = self._at_one_barrier(barrier, same, split)
            elif barrier.thread_count is not None and not split.divides_a_warp:
                found = None
            elif others:
                found = Fault.OTHER_BARRIER, split.confidence
            elif split.fork.others_return:
                most = Confidence.LIKELY if barrier.scope is Scope.GRID else Confidence.POSSIBLE
                found = Fault.RETURNED, split.confidence.at_most(most)
            else:
                found = Fault.UNEVEN_LOOP if split.fork.leaves_loop else Fault.SKIPPED, split.confidence
            if found:
                yield Divergence(barrier, *found, split.fork, split, next(iter(same or others), None))

    def _at_one_barrier(self, barrier: Barrier, same: list[Barrier], split: Split) -> tuple[Fault, Confidence] | None:
        """The others wait at other instructions that name this barrier."""
        likely, has_count = split.confidence.at_most(Confidence.LIKELY), barrier.thread_count is not None
        if has_count and not any(self._is_same(barrier.thread_count, other.thread_count, True) for other in same):
            return Fault.COUNTS_DIFFER, likely
        may_part = not split.divides_a_warp and (has_count or barrier.scope is Scope.CLUSTER)
        if barrier.is_aligned and not may_part and not any(_are_copies(barrier.value, other.value) for other in same):
            return Fault.BOTH_ARMS, split.confidence if split.divides_a_warp else likely
        return (Fault.UNEVEN_ARMS, likely) if not has_count and self._has_more(barrier, same, split.fork) else None

    def _has_more(self, barrier: Barrier, theirs: list[Barrier], fork: Fork) -> bool:
        """Whether the arm of `barrier` surely runs it more often than the other arm can."""

        def is_plain(other: Barrier) -> bool:
            return self._kernel.gates.controllers(other.value.block) == [fork.block] and other.value.guard is None

        own = [
            other
            for other in self._barriers
            if is_plain(other) and other.value.block not in fork.other_side
            if self._is_same(barrier.name, other.name, barrier.scope is other.scope)
        ]
        return len(own) > len(theirs) and all(other.value.block.loop is fork.block.loop for other in theirs)

    def _instead(self, barrier: Barrier, split: Split) -> list[Barrier]:
        """The barriers that the absent threads may run in its place."""
        self._kernel.budgets["barriers"].spend(len(self._barriers) // 8)
        return [other for other in self._barriers if self._splits.stands_in(other.value, barrier.value, split)]

    def _is_same(self, first: Value | None, second: Value | None, if_missing: bool) -> bool:
        """Whether two names, or two counts, may be equal."""
        if first is None or second is None:
            return if_missing
        a, b = map(self._splits.facts.lanes.of, (first, second))
        return not (a.is_constant and b.is_constant) or a.base == b.base

    def _between_blocks(self, barrier: Barrier) -> Iterator[Divergence]:
        if barrier.scope is Scope.BLOCK:
            return
        splits, value = self._splits, barrier.value
        for fork in splits.forks(value, splits.controllers(value.block)):
            is_replaced = any(
                other.scope is barrier.scope and other.value.block in fork.other_side for other in self._barriers
            )
            if is_replaced and not fork.leaves_loop:
                continue
            if splits.facts.possible(value.block) and self._parts_blocks(fork.condition, barrier.scope):
                is_harmless = fork.others_return and barrier.scope is Scope.CLUSTER
                yield Divergence(
                    barrier, Fault.SOME_BLOCKS, Confidence.POSSIBLE if is_harmless else Confidence.LIKELY, fork
                )

    def _parts_blocks(self, condition: Value, scope: Scope) -> bool:
        """Whether it tells apart the blocks that wait for each other, though the threads of each block agree."""
        splits = self._splits
        if splits.facts.is_exact(condition) or not splits.facts.lanes.of(condition).is_block_uniform:
            return False
        registers = set() if splits.is_same_in_grid(condition) else splits.variations.block_registers(condition)
        if scope is Scope.GRID or not registers:
            grid = dict(zip(("%ctaid.x", "%ctaid.y", "%ctaid.z"), self._launched.launch.grid, strict=True))
            return any(grid.get(register) != 1 for register in registers)
        return any(name.startswith("%cluster_cta") for name in registers) or self._parts_first_cluster(condition)

    def _parts_first_cluster(self, condition: Value) -> bool:
        """True if the condition is known to hold in one block of the grid's first cluster, and to fail in another."""
        extents = padded(self._kernel.function.directives.get("reqnctapercluster", ()))
        blocks = (facts_of_block(self._launched, (x, y, z)) for x, y, z in product(*map(range, extents)))
        sides = {facts.possible_sides(condition, facts.threads.all) for facts in blocks if facts.is_exact(condition)}
        return len(sides) > 1


def _are_copies(first: Value, second: Value) -> bool:
    """Whether the compiler made both of one statement."""
    places = [
        [frame.position for frame in value.instruction.location.chain()]
        for value in (first, second)
        if value.instruction and value.instruction.location and value.instruction.location.column
    ]
    return len(places) == 2 and places[0] == places[1]
