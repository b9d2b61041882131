"""Warp-wide instructions whose mask, or whose need for the whole warp, disagrees with the lanes that run them.

What the ISA says, and this relies on:

- `shfl`, `vote`, `match`, `redux`, `elect` and `bar.warp` wait until every lane of the mask that has not exited runs
  the same opcode with the same mask. From sm_70 on it may be another instruction. A lane must be in its own mask.
- A shuffle that reads a lane which is absent or outside the mask gives an undefined value. The lanes that a
  block of 10 or 48 threads lacks are not waited for, but they are absent.
- `mma`, `wmma`, `ldmatrix`, `stmatrix` and the other `.sync.aligned` instructions need all 32 lanes at that very
  instruction, and no lane may have exited.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.proofs.barriers import converges_in_step
from ptxlint.analysis.proofs.splits import Split, Splits
from ptxlint.analysis.proofs.undefined_values import first_use
from ptxlint.analysis.threads.block import ThreadFacts
from ptxlint.analysis.threads.lane_values import truth
from ptxlint.analysis.threads.shuffles import reads_past_the_block, shuffle_sources
from ptxlint.analysis.threads.variation import Reason
from ptxlint.analysis.threads.vectors import FULL_WARP, members
from ptxlint.core.finding import Confidence
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.opcodes import Kind

_GROUP_SIZES = (2, 4, 8, 16)


class Fault(Enum):
    NAMES_ABSENT_LANE = auto()
    OMITS_OWN_LANE = auto()
    MASKS_DIFFER = auto()
    MASK_IS_THE_VALUE = auto()
    READS_ABSENT_LANE = auto()
    READS_PAST_THE_BLOCK = auto()
    PART_OF_WARP = auto()


class WarpFault(NamedTuple):
    sync: Value
    fault: Fault
    confidence: Confidence
    thread: int
    other: int
    """The thread that `thread` names, reads or lacks."""
    split: Split | None = None
    mask: int | None = None
    """The mask that `thread` gives."""
    partner: Value | None = None
    """The instruction that `other` runs instead, or the store that an undefined value reaches."""


def find_warp_syncs(kernel: Kernel) -> list[Value]:
    return [
        value
        for value in kernel.ssa.values
        if "sync" in value.opcode.qualifiers
        and value.op == value.opcode.name
        and (_has_mask(value) or _needs_warp(value))
    ]


def _has_mask(sync: Value) -> bool:
    is_masked = sync.op in ("shfl", "vote", "match", "redux", "elect") or "warp" in sync.opcode.qualifiers
    return is_masked and bool(sync.args)


def _needs_warp(sync: Value) -> bool:
    return "aligned" in sync.opcode.qualifiers and sync.opcode.kind is not Kind.BARRIER


def warp_faults(launched: Launched) -> Iterator[WarpFault]:
    syncs = launched.kernel.once(find_warp_syncs)
    for sync in syncs:
        check = _Check(launched, syncs, sync)
        if sync.op == "shfl":
            yield from check.in_short_warp()
        yield from check.masked() if _has_mask(sync) else check.whole_warp()


class _Check:
    def __init__(self, launched: Launched, syncs: Sequence[Value], sync: Value) -> None:
        self._launched, self._syncs, self._sync = launched, syncs, sync
        self._splits = launched.once(Splits)
        self._threads = self._splits.facts.threads
        self._own = [split for split in self._splits.before(sync) if split.divides_a_warp]

    def whole_warp(self) -> Iterator[WarpFault]:
        sync, threads, facts = self._sync, self._threads, self._splits.facts
        for split in self._own:
            for thread, other in self._missed(split, None):
                yield WarpFault(sync, Fault.PART_OF_WARP, split.confidence, thread, other, split)
        last = threads.count - 1
        if threads.count % WARP_SIZE and self._launched.is_known and facts.possible(sync.block, sync.guard) >> last:
            confidence = self._splits.presence(sync.block, sync.guard, facts)
            yield WarpFault(sync, Fault.PART_OF_WARP, confidence, last, threads.count)

    def in_short_warp(self) -> Iterator[WarpFault]:
        """A block that is no multiple of 32 lacks some lanes. A read of one counts only where the value is stored."""
        sync, splits = self._sync, self._splits
        if not self._launched.is_known or not self._threads.count % WARP_SIZE:
            return
        for facts in splits.iterations.of(sync.block, sync.args[1:3]).facts:
            reads = reads_past_the_block(facts.math, sync, facts.lanes.of(sync.args[1]), facts.lanes.of(sync.args[2]))
            readers = [thread for thread in members(facts.possible(sync.block, sync.guard)) if thread in reads]
            if readers and (use := first_use(splits, facts, sync, readers)):
                confidence = splits.presence(sync.block, sync.guard, facts).at_most(Confidence.LIKELY)
                fault, other = Fault.READS_PAST_THE_BLOCK, reads[use.reader]
                yield WarpFault(sync, fault, confidence, use.reader, other, partner=use.store)
                return

    def masked(self) -> Iterator[WarpFault]:
        sync, splits = self._sync, self._splits
        mask = splits.facts.lanes.of(sync.args[-1])
        if not self._own and mask.is_constant and mask.base & FULL_WARP == FULL_WARP:
            return
        if not mask.is_constant and _shuffles_its_mask(sync):
            yield WarpFault(sync, Fault.MASK_IS_THE_VALUE, Confidence.LIKELY, 0, 0)
            return
        for split in self._own:
            yield from self._waits_in_vain(split)
        wanted = [_behind_mask(sync.args[-1]), *(sync.args[1:3] if sync.op == "shfl" else ())]
        wanted += dict.fromkeys(split.fork.condition for split in self._own)
        for facts in splits.iterations.of(sync.block, wanted).facts:
            masks = _masks(facts, sync.args[-1])
            presence = splits.presence(sync.block, sync.guard, facts).at_most(Confidence.LIKELY)
            if masks is not None and presence is Confidence.LIKELY:
                yield from self._against_own_masks(facts, masks)
            if sync.op == "shfl":
                yield from self._reads_absent_lane(facts, masks, presence)

    def _missed(self, split: Split, masks: Sequence[int] | None) -> Iterator[tuple[int, int]]:
        """A thread that comes and one that it names in vain, if there are such. With no `masks` it names its warp."""
        for group, missing in split.missed_by():
            for thread in members(group):
                first = thread - thread % WARP_SIZE
                if named := missing >> first & (masks[thread] if masks else FULL_WARP):
                    yield thread, first + next(members(named))
                    return

    def _waits_in_vain(self, split: Split) -> Iterator[WarpFault]:
        sync = self._sync
        if split.fork.others_return or (masks := _masks(split.facts, sync.args[-1])) is None:
            return
        for thread, other in self._missed(split, masks):
            if split.variation and split.variation.reason is Reason.INDEX and _names_a_group(masks[thread]):
                return
            alike = [rival for rival in self._syncs if rival.opcode is sync.opcode and not split.fork.leaves_loop]
            instead = [rival for rival in alike if self._splits.stands_in(rival, sync, split)]
            if not instead or converges_in_step(self._launched.kernel):
                yield WarpFault(sync, Fault.NAMES_ABSENT_LANE, split.confidence, thread, other, split, masks[thread])
            elif all((its := _masks(split.facts, rival.args[-1])) and its[other] != masks[thread] for rival in instead):
                yield WarpFault(
                    sync, Fault.MASKS_DIFFER, split.confidence, thread, other, split, masks[thread], instead[0]
                )

    def _against_own_masks(self, facts: ThreadFacts, masks: Sequence[int]) -> Iterator[WarpFault]:
        """These are undefined, yet a warp that happens to be converged may give the right result."""
        sync = self._sync
        here = facts.possible(sync.block, sync.guard)
        for thread in members(here):
            if not masks[thread] >> thread % WARP_SIZE & 1:
                may_fit_block = not self._launched.is_known and _names_a_group(masks[thread])
                confidence = Confidence.POSSIBLE if may_fit_block else Confidence.LIKELY
                yield WarpFault(sync, Fault.OMITS_OWN_LANE, confidence, thread, thread, mask=masks[thread])
                return
        groups = {(thread - thread % WARP_SIZE, masks[thread]): thread for thread in members(here)}
        for (first, mask), thread in groups.items():
            for lane in members(here >> first & mask):
                if masks[first + lane] != mask:
                    yield WarpFault(sync, Fault.MASKS_DIFFER, Confidence.LIKELY, thread, first + lane, mask=mask)
                    return

    def _reads_absent_lane(
        self, facts: ThreadFacts, masks: Sequence[int] | None, presence: Confidence
    ) -> Iterator[WarpFault]:
        """A reduction often reads such lanes and drops the result, so this counts only where the value is stored."""
        sync = self._sync
        here = facts.possible(sync.block, sync.guard)
        sources = shuffle_sources(facts.math, sync, facts.lanes.of(sync.args[1]), facts.lanes.of(sync.args[2]))
        if sources is None:
            return
        reads = {thread: source for thread in members(here) if (source := sources.items[thread]) != thread}
        surely = [
            thread
            for thread, source in reads.items()
            if not here >> source & 1 or (masks and not masks[thread] >> source % WARP_SIZE & 1)
        ]
        exact = (own for own in self._own if own.variation is None)
        candidates = [
            (surely, presence, next((own for own in exact if any(own.absent >> reads[t] & 1 for t in surely)), None))
        ]
        for split in self._own:
            if variation := split.variation:
                # A bound on the index takes away the highest lanes.
                is_bound, classes = variation.reason is Reason.INDEX, variation.classes.items
                readers = [
                    t for t, source in reads.items() if classes[t] != classes[source] and (source > t or not is_bound)
                ]
                is_tail = is_bound or _may_skip_padding(split, masks)
                candidates.append((readers, Confidence.POSSIBLE if is_tail else split.confidence, split))
        for readers, confidence, cause in candidates:
            if readers and (use := first_use(self._splits, facts, sync, readers)):
                mask = masks[use.reader] if masks else None
                yield WarpFault(
                    sync, Fault.READS_ABSENT_LANE, confidence, use.reader, reads[use.reader], cause, mask, use.store
                )


def _shuffles_its_mask(sync: Value) -> bool:
    """Lanes that meet must give one mask, so such a shuffle either changes nothing or is undefined."""
    mask = sync.args[-1]
    return sync.op == "shfl" and mask is sync.args[0] and mask.op not in ("vote", "match", "activemask")


def _may_skip_padding(split: Split, masks: Sequence[int] | None) -> bool:
    """A return by data before a constant mask is mostly a tail guard too: the padding is whole warps."""
    return split.fork.others_return and masks is not None


def _names_a_group(mask: int) -> bool:
    """True for a part of a warp such as `0xff`, which may be sized to a bound or a block that is not known."""
    return mask.bit_count() in _GROUP_SIZES


def _behind_mask(mask: Value) -> Value:
    """The value that must be exact for `mask` to be known."""
    return mask.args[0] if mask.op == "vote" and "ballot" in mask.opcode.qualifiers else mask


def _masks(facts: ThreadFacts, mask: Value) -> Sequence[int] | None:
    """Each thread's mask, where that is known. A ballot is taken to have every lane that can run it."""
    threads, known = facts.threads, facts.lanes.of(_behind_mask(mask))
    if known.unknown is not None:
        return None
    if _behind_mask(mask) is mask:
        return [(known.base + offset) & FULL_WARP for offset in known.offsets.items]
    voters = _masks(facts, mask.args[-1]) if mask.args[1:] and mask.args[-1].op != "vote" else None
    ayes = threads.warps_of(truth(threads, known) & facts.possible(mask.block, mask.guard))
    return voters and [ayes[thread // WARP_SIZE] & peers for thread, peers in enumerate(voters)]
