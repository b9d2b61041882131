"""Whether an undefined value that some threads hold reaches memory.

The value is followed forward, lane by lane, through arithmetic, joins, selects and further shuffles. Wherever a
condition that is not exact could discard it, it is dropped, so a store that this finds is one that the value reaches.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.proofs.splits import Splits
from ptxlint.analysis.threads.block import ThreadFacts
from ptxlint.analysis.threads.shuffles import shuffle_sources
from ptxlint.analysis.threads.vectors import members
from ptxlint.core.finding import Confidence
from ptxlint.ptx.opcodes import Kind

Holders = dict[int, int]
"""Each thread that holds an undefined value, with the thread that first read it."""


class StoredValue(NamedTuple):
    reader: int
    store: Value


def first_use(splits: Splits, facts: ThreadFacts, start: Value, readers: Sequence[int]) -> StoredValue | None:
    """`start` is undefined in `readers`, in the iteration that `facts` describe."""
    kernel, given = splits.kernel, set(splits.controllers(start.block))
    pending = [(start, {thread: thread for thread in readers}, facts)]
    seen = {start: set(readers)}
    for value, holders, facts in pending:
        for user in kernel.users.get(value, ()):
            kernel.budgets["barriers"].spend(1 + len(holders) // 8)
            kept = _passed_on(splits, facts, value, user, holders, given)
            stores = (access for access in kernel.accesses_of.get(user, ()) if access.kind is not Kind.LOAD)
            if kept and any(store.space not in ("local", "param") for store in stores):
                return StoredValue(min(kept.values()), user)
            if not kept.keys() <= seen.setdefault(user, set()):
                seen[user] |= kept.keys()
                pending.append((user, kept, splits.facts if user.is_loop_phi else facts))
    return None


def _passed_on(
    splits: Splits, facts: ThreadFacts, value: Value, user: Value, holders: Holders, given: set[Block]
) -> Holders:
    def surely_in(block: Block, guard: Value | None) -> int:
        is_sure = splits.presence(block, guard, facts, given) is not Confidence.POSSIBLE
        return facts.possible(block, guard) if is_sure else 0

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
