"""Whether an undefined value that some threads hold reaches memory, or decides a store.

The value is followed forward, lane by lane, through arithmetic, joins, selects and further shuffles. Wherever a
condition that is not exact could discard it, it is dropped, so a store that this finds is one that the value reaches.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.proofs.splits import Splits
from ptxlint.analysis.threads.block import ThreadFacts
from ptxlint.analysis.threads.iterations import Iteration
from ptxlint.analysis.threads.shuffles import shuffle_sources
from ptxlint.analysis.threads.vectors import members
from ptxlint.core.finding import Confidence
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.opcodes import Kind

_FIRST_THREAD = 1
_MOST_ITERATIONS = 8

Holders = dict[int, int]
"""Each thread that holds an undefined value, with the thread that first read it."""


class StoredValue(NamedTuple):
    reader: int
    store: Value


def first_use(splits: Splits, facts: ThreadFacts, start: Value, readers: Sequence[int]) -> StoredValue | None:
    """`start` is undefined in `readers`, in the iteration that `facts` describe."""
    kernel, given = splits.kernel, set(splits.controllers(start.block))
    pending = [(start, {thread: thread for thread in readers}, facts)]
    seen = {(start, facts): set(readers)}
    for value, holders, facts in pending:
        if store := _decided_store(splits, facts, value, holders, given):
            return store
        for user in kernel.users.get(value, ()):
            kernel.budgets["barriers"].spend(1 + len(holders) // 8)
            kept = _passed_on(splits, facts, value, user, holders, given)
            if kept and _is_store(kernel, user) and not _is_spare_slot(kernel, facts, user, kept):
                return StoredValue(min(kept.values()), user)
            later = _next_iteration(splits, facts, user) if user.is_loop_phi else facts
            if not kept.keys() <= seen.setdefault((user, later), set()):
                seen[user, later] |= kept.keys()
                pending.append((user, kept, later))
    return None


def is_a_step_of_a_sum(kernel: Kernel, shuffle: Value) -> bool:
    """True for `sum += shfl_down(sum, offset)`, where a lane that reads as zero does no harm."""
    copies = set(walk([shuffle], lambda value: (user for user in kernel.users[value] if user.op in ("part", "pack"))))
    users = (user for value in copies for user in kernel.users[value] if user not in copies)
    return "idx" not in shuffle.opcode.qualifiers and all(user.op == "add" for user in users)


def _is_store(kernel: Kernel, value: Value) -> bool:
    writes = (access for access in kernel.accesses_of.get(value, ()) if access.kind is not Kind.LOAD)
    return any(access.space not in ("local", "param") for access in writes)


def _is_spare_slot(kernel: Kernel, facts: ThreadFacts, store: Value, holders: Holders) -> bool:
    """True if all lanes put a reduction's results in shared memory, and the first lane's, which is used, is sound."""
    if any(access.space != "shared" or access.kind is not Kind.STORE for access in kernel.accesses_of[store]):
        return False
    is_by_all = facts.possible(store.block, store.guard) == facts.threads.all
    return is_by_all and all(thread % WARP_SIZE for thread in holders)


def _decided_store(
    splits: Splits, facts: ThreadFacts, condition: Value, holders: Holders, given: set[Block]
) -> StoredValue | None:
    """Finds a store that a thread makes or skips as its undefined value says."""
    kernel = splits.kernel
    for branch in (block for block in kernel.decided_blocks.get(condition, ()) if block.condition):
        for target in (block for block in branch.successors if branch in kernel.gates.controllers(block)):
            store = next((value for value in target.values if _is_store(kernel, value)), None)
            if store and splits.presence(target, store.guard, facts, given | {branch}) is not Confidence.POSSIBLE:
                threads = facts.possible(target, store.guard)
                if readers := [reader for thread, reader in holders.items() if threads >> thread & 1]:
                    return StoredValue(min(readers), store)
    return None


def _next_iteration(splits: Splits, facts: ThreadFacts, phi: Value) -> ThreadFacts:
    """A reduction's next shuffle has another offset. Past the iterations that are certain, none is known."""
    following = facts.following if isinstance(facts, Iteration) and facts.loop.header is phi.block else None
    return following if following and following.is_certain and following.number < _MOST_ITERATIONS else splits.facts


def _passed_on(
    splits: Splits, facts: ThreadFacts, value: Value, user: Value, holders: Holders, given: set[Block]
) -> Holders:
    def surely_in(block: Block, guard: Value | None) -> int:
        if splits.presence(block, guard, facts, given) is not Confidence.POSSIBLE:
            return facts.possible(block, guard)
        if splits.admits_first_thread(block, guard, facts, given):
            return facts.possible(block, guard) & _FIRST_THREAD
        return 0

    def surely_decided(condition: Value | None) -> bool:
        return condition is None or facts.is_exact(condition) or facts.lanes.of(condition).is_warp_uniform

    places = [index for index, argument in enumerate(user.args) if inside(argument) is value]
    threads = 0
    if user.op == "phi":
        for source in (user.block.predecessors[index] for index in places):
            if source in given or surely_decided(source.condition):
                threads |= surely_in(source, None) & facts.possible_along(source, user.block)
    elif user.op == "selp" and 2 not in places:
        sides = facts.possible_sides(user.args[2], surely_in(user.block, user.guard))
        threads = sides[places[0]] | sides[places[-1]] if surely_decided(user.args[2]) else 0
    elif user.op == "shfl" and 0 in places:
        sources = shuffle_sources(facts.math, user, facts.lanes.of(user.args[1]), facts.lanes.of(user.args[2]))
        here = members(surely_in(user.block, user.guard))
        if not sources:
            return {}
        return {thread: holders[sources.items[thread]] for thread in here if sources.items[thread] in holders}
    elif user.opcode.kind not in (Kind.COLLECTIVE, Kind.CALL, Kind.OPAQUE):
        threads = surely_in(user.block, user.guard)
    return {thread: reader for thread, reader in holders.items() if threads >> thread & 1}
