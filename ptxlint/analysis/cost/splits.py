"""How each conditional branch splits the warps that meet it, from the executor's counts."""

from typing import NamedTuple

from ptxlint.analysis.cost.deciders import Decider, decider_of
from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.cost.pairs import trial_with_near_partners
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.arms import past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.library.idioms import unconverted
from ptxlint.analysis.run import Run
from ptxlint.analysis.threads.vectors import members
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.execute.results import Count, Probe
from ptxlint.ptx.opcodes import Kind

_COMMON = 0.25


class BranchSplit(NamedTuple):
    run: Run
    """The execution that was counted."""
    decider: Decider
    share: float
    """Of the warps that meet the branch, those that split."""
    idle: tuple[float, float]
    """For each side, the share of lanes that wait while a warp runs it."""
    masks: tuple[int, int]
    """For each side, the lanes that take it in the most evenly split warp."""
    halves_any_launch: bool = False
    """True if an argument selects the pattern, and half of the threads are idle whatever it is."""

    @property
    def is_by_data(self) -> bool:
        return self.decider is not Decider.INDEX

    @property
    def is_invented(self) -> bool:
        """True if invented data decided, so that the figures and the lanes mean little."""
        return self.is_by_data and self.decider is not Decider.RANDOM and not self.run.is_real

    @property
    def is_common(self) -> bool:
        return self.share >= _COMMON

    def lanes(self, side: int) -> tuple[int | None, ...]:
        """Returns 1 for each lane that goes to the successor `side`, 0 for the rest, and None for an inactive lane."""
        active = self.masks[0] | self.masks[1]
        return tuple(self.masks[side] >> lane & 1 if active >> lane & 1 else None for lane in range(WARP_SIZE))


def branch_splits(subject: Run | Launched) -> dict[Block, BranchSplit]:
    """Returns the branches at which a warp splits, or would with other data than was invented, in order."""
    work = subject.once(Work)
    tests = (block for block in subject.kernel.graph.blocks if work.counted(block))
    return {block: split for block in tests if (split := _split_at(subject.typical, work, block))}


def _split_at(launched: Launched, work: Work, block: Block) -> BranchSplit | None:
    if block.condition is None or _continues_a_jump_table(block):
        return None
    # One case may count the branch, and only a later one its other side.
    counted = filter(None, map(work.counted, (block, *map(past_jumps, block.successors))))
    runs = dict.fromkeys(case.run for case in counted if not case.is_at_edge)
    counts = [(run, count) for run in runs if (count := run.once(Flow).at_branch(block))]
    if not counts:
        return None
    run, count = max(counts, key=lambda pair: pair[1].splits / pair[1].runs)
    if not run.is_real and (paired := _split_into_pairs(launched, block)):
        return paired
    if count.splits:
        return _split(run, block, count, decider_of(launched, block.condition, run))
    if _may_agree_by_chance(run, block, count):
        decider = decider_of(launched, block.condition, run)
        # If no random number passed the test, its threshold is invented or the event is rare.
        decider = Decider.DATA if decider is Decider.RANDOM else decider
        return None if decider is Decider.INDEX else BranchSplit(run, decider, 0, (0.5, 0.5), (0, 0))
    return None


def _split_into_pairs(launched: Launched, block: Block) -> BranchSplit | None:
    trial = trial_with_near_partners(launched, block)
    count = trial.once(Flow).at_branch(block) if trial else None
    return _split(trial, block, count, Decider.INDEX)._replace(halves_any_launch=True) if trial and count else None


def _may_agree_by_chance(run: Run, block: Block, count: Count) -> bool:
    """True if invented data sent several lanes one way, where real data would be expected to part them.

    An arm that it missed is there for some data. And invented integers are hardly ever 0, as flags often are.
    """
    if run.is_real or count.lanes == count.runs or block.condition is None or run.kernel.library.owns_branch(block):
        return False
    missed_side = 1 - block.jumping_side if count.taken_runs else block.jumping_side
    return run.kernel.arms.of(block)[missed_side].size > 0 or any(map(_tests_a_flag, comparisons(block.condition)))


def _tests_a_flag(test: Value) -> bool:
    left, right = map(inside, test.args[:2])
    is_against_zero = test.opcode.comparison in ("eq", "ne") and right.op == "const" and right.number == 0
    return is_against_zero and left.opcode.kind is Kind.LOAD


def splitting_comparison(split: BranchSplit, condition: Value) -> Value | None:
    """Of the comparisons that a compiler has joined into one condition, returns the first on which lanes disagree."""
    tests = comparisons(condition)
    if len(tests) < 2:
        return None
    trial = split.run if isinstance(split.run, Trial) else split.run.typical.once(Trials).typical

    def splits_a_warp(probe: Probe) -> bool:
        return len({probe.slots[0][lane] for lane in members(probe.mask)}) > 1

    splitting = (test for test in tests if any(map(splits_a_warp, trial.probes(test))))
    return min(splitting, key=lambda test: test.order, default=None)


def tests_a_bit(condition: Value) -> bool:
    """True for a flag, a parity or one bit of a mask, either value of which is ordinary."""
    return any(_tests_a_flag(test) or _tests_one_bit(test) for test in comparisons(condition))


def _tests_one_bit(test: Value) -> bool:
    """The compiler tests the highest bit of a mask as its sign."""
    subject, bound = unconverted(test.args[0]), test.args[1]
    if bound.op == "const" and (test.opcode.comparison, bound.number) in (("gt", -1), ("lt", 0)):
        return subject.op in ("and", "or", "xor")
    return subject.op == "and" and any(mask.op == "const" and mask.number.bit_count() == 1 for mask in subject.args)


def _continues_a_jump_table(block: Block) -> bool:
    """The graph has a test for each case of a `brx.idx`. The first stands for them all."""
    own, earlier = block.branch, block.dominator.branch if block.dominator else None
    return own is not None and earlier is not None and own.opcode.name == "brx" and own.line == earlier.line


def _split(run: Run, block: Block, count: Count, decider: Decider) -> BranchSplit:
    stayed = count.split_lanes - count.split_taken_lanes
    idle_in_jump = stayed / (stayed + count.taken_lanes)
    idle_in_rest = count.split_taken_lanes / (count.split_taken_lanes + count.lanes - count.taken_lanes)
    jumped, rest = count.example_taken, count.example_active & ~count.example_taken
    share = count.splits / count.runs
    if block.jumping_side:
        return BranchSplit(run, decider, share, (idle_in_rest, idle_in_jump), (rest, jumped))
    return BranchSplit(run, decider, share, (idle_in_jump, idle_in_rest), (jumped, rest))
