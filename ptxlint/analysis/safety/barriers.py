"""Which threads stay away from a barrier or a warp-wide instruction, and at which condition they turn off.

A condition counts only where the analysis knows why it differs between threads: an exact pattern, an index against a
bound, or each thread's own data. One that is merely not known to be uniform does not.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.lane_values import LaneValue, Origin
from ptxlint.analysis.threads.shuffles import names_whole_warp, shuffle_sources
from ptxlint.analysis.threads.vectors import FULL_WARP, WARP_SIZE, members
from ptxlint.analysis.typical.causes import leaves_behind
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.warps import Moment, Warps
from ptxlint.ptx.model import Instruction

_GRID_SYNC = "cudaCGSynchronize"


class Absence(NamedTuple):
    sync: Value
    split: Split
    test: Value
    turn: Instruction | None
    """The branch at which they turn off; None where the instruction itself is guarded."""
    have_exited: bool
    """All that the absent threads do is return."""
    is_loop_exit: bool
    present: int = 0
    absent: int = 0
    """Both are 0 unless `split` is PATTERN."""
    is_certain: bool = False
    """The two sets follow from the code and the block's shape alone."""
    reads_absent_lane: bool = False


class _Turn(NamedTuple):
    block: Block
    condition: Value
    comes_if_true: bool
    elsewhere: Block | None
    """Where the others go."""


class Attendance:
    def __init__(self, launched: Launched) -> None:
        self._warps = launched.once(Warps)
        self._kernel = launched.kernel
        self._turns_before: dict[Block, list[_Turn]] = {}

    def at_barriers(self) -> Iterator[Absence]:
        """At the barriers that wait for the whole block or grid."""
        return _one_a_cause(
            [found[1] for found in self._absences(barrier) if not self._meet_elsewhere(barrier, found)]
            for barrier in self._barriers
            if not _has_thread_count(barrier)
        )

    def short_counts(self) -> Iterator[tuple[Value, int, int]]:
        """Named barriers that wait for more threads than can come: each with the two numbers."""
        warps = self._warps
        names = {barrier: warps.lanes.of(barrier.args[0]) for barrier in self._barriers if barrier.op != "call"}
        if not all(name.is_constant for name in names.values()):
            return
        for barrier, name in names.items():
            if _has_thread_count(barrier) and "arrive" not in barrier.opcode.qualifiers:
                count, coming = warps.lanes.of(barrier.args[1]), 0
                self._kernel.budgets["barriers"].spend(len(names))
                for other, other_name in names.items():
                    coming |= warps.possible(other.block, other.guard) if other_name.base == name.base else 0
                arrivals = WARP_SIZE * sum(map(bool, warps.threads.warps_of(coming)))
                if count.is_constant and 0 < arrivals < count.base and coming != warps.threads.all:
                    yield barrier, count.base, arrivals

    def at_warp_syncs(self) -> Iterator[Absence]:
        return _one_a_cause(
            [
                absence._replace(reads_absent_lane=self._reads_absent_lane(absence))
                for turn, absence in self._absences(sync)
                if self._names_absent_lane(self._warps.lanes.of(sync.args[-1]), absence)
                and not self._run_the_same(sync, turn)
            ]
            for sync in self._warp_syncs
        )

    def rests_on_guessed_extents(self, absence: Absence) -> bool:
        """It compares with the size of a 2D or 3D block that is only a usual one, and not the author's."""
        is_guess = absence.split is Split.PATTERN and not self._warps.is_known and self._warps.shape[1] > 1
        return is_guess and any(leaf.name.startswith("%ntid") for leaf in leaves_behind(absence.test))

    @cached_property
    def _barriers(self) -> list[Value]:
        barriers = self._kernel.values_of("bar", "barrier")
        barriers = [each for each in barriers if each.args and each.opcode.qualifiers.isdisjoint(("warp", "cluster"))]
        return barriers + [call for call in self._kernel.values_of("call") if call.name == _GRID_SYNC]

    @cached_property
    def _warp_syncs(self) -> list[Value]:
        return [
            each
            for each in self._kernel.values_of("shfl", "vote", "match", "redux", "bar")
            if each.args and "sync" in each.opcode.qualifiers and (each.op != "bar" or "warp" in each.opcode.qualifiers)
        ]

    @cached_property
    def _barrier_blocks(self) -> set[Block]:
        return {barrier.block for barrier in self._barriers}

    @cached_property
    def _warp_syncs_in(self) -> dict[Block, list[Value]]:
        return {block: list(syncs) for block, syncs in groupby(self._warp_syncs, key=attrgetter("block"))}

    def _absences(self, sync: Value) -> Iterator[tuple[_Turn, Absence]]:
        turns = self._turns(sync.block)
        if sync.guard is not None and not self._warps.lanes.of(sync.guard).is_block_uniform:
            turns = [*turns, _Turn(sync.block, sync.guard, comes_if_true=True, elsewhere=None)]
        self._kernel.budgets["barriers"].spend(8 * len(turns))
        for turn in turns:
            if (absence := self._absence(sync, turn)) is not None:
                yield turn, absence

    def _turns(self, target: Block) -> list[_Turn]:
        if target not in self._turns_before:
            self._turns_before[target] = list(self._find_turns(target))
        return self._turns_before[target]

    def _find_turns(self, target: Block) -> Iterator[_Turn]:
        kernel = self._kernel
        for block in kernel.gates.all_controllers([target]):
            if block.condition is None or self._warps.lanes.of(block.condition).is_block_uniform:
                continue
            leads = [target in kernel.arms.region(block, successor) for successor in block.successors]
            if leads[0] != leads[1] and not kernel.arms.is_error_check(block) and not kernel.library.owns_branch(block):
                yield _Turn(block, block.condition, leads[0], block.successors[leads[0]])

    def _absence(self, sync: Value, turn: _Turn) -> Absence | None:
        warps, block = self._warps, turn.block
        first = warps.typical.conditions.of(turn.condition)
        has_exited = turn.elsewhere is not None and self._kernel.arms.only_returns(turn.elsewhere)
        loop, elsewhere = block.loop, turn.elsewhere
        is_loop_exit = loop is not None and elsewhere is not None and elsewhere not in loop and sync.block in loop
        branch = block.branch if turn.elsewhere is not None else None
        absence = Absence(sync, first.split, first.test, branch, has_exited, is_loop_exit)
        if first.split in (Split.DATA, Split.SMOOTH, Split.LEADER):
            return absence if warps.typical.varies(first.test, warps.typical.active(block)) else None
        for moment in warps.moments(block):
            known, active = moment.conditions.of(turn.condition), moment.active(block)
            sides = (active & known.when_true, active & known.when_false)
            present, absent = sides if turn.comes_if_true else sides[::-1]
            if known.split is Split.PATTERN and present and absent and not present & absent:
                is_certain = not moment.samples.of(turn.condition).origins & Origin.RUN_TIME
                is_certain &= moment.samples.of(turn.condition).unknown is None
                return absence._replace(
                    split=Split.PATTERN, test=known.test, present=present, absent=absent, is_certain=is_certain
                )
        return absence if first.split is Split.BOUNDARY and self._can_fall_inside(warps.typical, turn) else None

    def _can_fall_inside(self, moment: Moment, turn: _Turn) -> bool:
        """The bound may lie between two threads that are both here."""
        classes = self._warps.math.classes(self._warps.lanes.of(turn.condition))
        return len({classes.items[thread] for thread in members(moment.active(turn.block))}) > 1

    def _meet_elsewhere(self, barrier: Value, found: tuple[_Turn, Absence]) -> bool:
        """Whole warps may wait for each other at two different instructions that name one barrier."""
        turn, absence = found
        if turn.elsewhere is None or barrier.op == "call" or absence.is_loop_exit:
            return False
        must_be_aligned = barrier.op == "bar" or "aligned" in barrier.opcode.qualifiers
        if must_be_aligned and not self._warps.lanes.of(turn.condition).is_warp_uniform:
            return False
        region = self._kernel.arms.region(turn.block, turn.elsewhere)
        return not self._barrier_blocks.isdisjoint(region)

    def _run_the_same(self, sync: Value, turn: _Turn) -> bool:
        if turn.elsewhere is None:
            return any(other.guard and other is not sync for other in self._warp_syncs_in[sync.block])
        region = self._kernel.arms.region(turn.block, turn.elsewhere)
        self._kernel.budgets["barriers"].spend(len(region) // 8)
        return any(other.opcode is sync.opcode for block in region for other in self._warp_syncs_in.get(block, ()))

    def _names_absent_lane(self, mask: LaneValue, absence: Absence) -> bool:
        threads = self._warps.threads
        if absence.split is not Split.PATTERN:
            test = self._warps.lanes.of(absence.test)
            active = self._warps.typical.active(absence.sync.block)
            return names_whole_warp(mask) and threads.varies_in_a_warp(
                self._warps.math.classes(test), active or threads.all
            )
        if mask.unknown is not None:
            return False
        absent = threads.warps_of(absence.absent)
        return any(
            (mask.base + mask.offsets.items[thread]) & FULL_WARP & absent[thread // WARP_SIZE]
            for thread in members(absence.present)
        )

    def _reads_absent_lane(self, absence: Absence) -> bool:
        shuffle, samples = absence.sync, self._warps.typical.samples
        if shuffle.op != "shfl":
            return False
        sources = shuffle_sources(self._warps.math, shuffle, samples.of(shuffle.args[1]), samples.of(shuffle.args[2]))
        if sources is None:
            return False
        if absence.split is Split.PATTERN:
            return any(absence.absent >> sources.items[thread] & 1 for thread in members(absence.present))
        # A tail guard takes away the highest lanes.
        is_tail = absence.split is Split.BOUNDARY
        return any(source > thread if is_tail else source != thread for thread, source in enumerate(sources.items))


def _has_thread_count(barrier: Value) -> bool:
    return barrier.op != "call" and len(barrier.args) > 1 + ("red" in barrier.opcode.qualifiers)


def _one_a_cause(by_sync: Iterable[list[Absence]]) -> Iterator[Absence]:
    """The gravest absence at each instruction; and of those that one condition causes, the first that is gravest."""
    by_cause: dict[object, list[Absence]] = {}
    for absence in (max(found, key=_gravity) for found in by_sync if found):
        by_cause.setdefault((absence.test, absence.sync.op == "call"), []).append(absence)
    return (max(found, key=_gravity) for found in by_cause.values())


def _gravity(absence: Absence) -> tuple[bool, bool, bool]:
    return not absence.have_exited, absence.is_certain, absence.reads_absent_lane
