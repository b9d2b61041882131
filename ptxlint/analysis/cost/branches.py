"""Which of the user's branches split warps, how often, and what the lanes then wait for.

Left out are the branches that no author should be told of: tail guards, leaders, checks for errors, a library's own
branches, and the guards and remainders that a compiler puts around a loop.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.cost.trips import UnevenExit, uneven_exits
from ptxlint.analysis.ir.arms import Arm, Lowering, past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.lane_values import Origin
from ptxlint.analysis.threads.vectors import sides_of
from ptxlint.analysis.typical.causes import loads_behind
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.warps import Warps
from ptxlint.ptx.model import Instruction

LONG_ARM = 12
"""In PTX instructions. From this length on, the cost of a split shows beside that of the rest of a kernel."""
_LEAST_SHARE = 0.25
_MOST_LEADERS, _MOST_LEADERS_OF_TWO_ARMS = 4, 2
_VARYING = (Split.SMOOTH, Split.TICKET, Split.DATA)


class Division(NamedTuple):
    """How one condition divides the warps that meet it."""

    split: Split
    test: Value
    split_warps: int = 0
    warps: int = 0
    """Both are summed over the iterations that were followed. They are 0 unless `split` is PATTERN."""
    when_true: int = 0
    when_false: int = 0
    """The lanes of the most evenly split warp."""

    @property
    def sides(self) -> tuple[int | None, ...]:
        return sides_of(self.when_true, self.when_false)

    @property
    def splits_all(self) -> bool:
        return self.split_warps == self.warps

    @property
    def is_few(self) -> bool:
        return min(self.when_true.bit_count(), self.when_false.bit_count()) <= _MOST_LEADERS

    @property
    def is_prefix(self) -> bool:
        """A bound parts the lowest lanes from the rest, as in the last steps of a tree reduction."""
        low, high = sorted((self.when_true, self.when_false))
        return low < high & -high and self.test.opcode.comparison not in ("eq", "ne")


class DivergentBranch(NamedTuple):
    block: Block
    instruction: Instruction
    division: Division
    arms: tuple[Arm, Arm]
    lowering: Lowering
    is_chain: bool
    """It skips the next test of a `&&` or `||`."""
    is_nested: bool
    """Data has already split the warp when it gets here."""
    is_check: bool
    """Nearly every lane agrees: it tests an index's range, a sentinel, or a computed float for one exact value."""

    @property
    def longest(self) -> int:
        return max(arm.size for arm in self.arms)

    @property
    def is_two_sided(self) -> bool:
        return not self.is_chain and min(arm.size for arm in self.arms) > 0

    @property
    def could_be_select(self) -> bool:
        """Both arms are short, and running both in every lane would do no harm."""
        first, second = self.arms
        if self.lowering is not Lowering.BRANCH or first.effects + second.effects + first.loops + second.loops:
            return False
        if self.is_chain:
            return self.longest < 3 * LONG_ARM
        skips_a_load = not self.is_two_sided and first.loads + second.loads > 0
        return self.longest < LONG_ARM and first.stores == second.stores and not skips_a_load


class Branches:
    def __init__(self, launched: Launched) -> None:
        self._warps = launched.once(Warps)
        self._kernel = launched.kernel

    @cached_property
    def uneven_exits(self) -> list[UnevenExit]:
        return list(uneven_exits(self._warps))

    @cached_property
    def divergent(self) -> list[DivergentBranch]:
        """Those that ptxas keeps, but for the exits of loops."""
        return list(self._find())

    def division(self, block: Block, condition: Value) -> Division:
        threads = self._warps.threads
        first = self._warps.typical.conditions.of(condition)
        if first.split in _VARYING:
            varies = self._warps.typical.varies(first.test, self._warps.typical.active(block))
            return Division(first.split if varies else Split.UNIFORM, first.test)
        if first.split > Split.PATTERN or (first.split < Split.PATTERN and not self._warps.is_followed(block)):
            return Division(first.split, first.test)
        pairs: list[tuple[int, int]] = []
        test = None
        for moment in self._warps.moments(block):
            known, active = moment.conditions.of(condition), moment.active(block)
            if known.split is Split.PATTERN:
                test = known.test
                sides = (threads.warps_of(active & side) for side in (known.when_true, known.when_false))
                pairs += [pair for pair in zip(*sides, strict=True) if any(pair)]
            elif active:
                pairs += [(lanes, 0) for lanes in threads.warps_of(active) if lanes]
        if test is None or not pairs:
            return Division(first.split if test is None else Split.UNIFORM, first.test)
        evenest = max(pairs, key=lambda pair: min(map(int.bit_count, pair)))
        return Division(Split.PATTERN, test, sum(map(all, pairs)), len(pairs), *evenest)

    def _find(self) -> Iterator[DivergentBranch]:
        kernel = self._kernel
        split_by_data: set[Block] = set()
        for block in kernel.graph.blocks:
            if block.condition is None or block.branch is None or block.is_loop_exit:
                continue
            arms, lowering = kernel.arms.of(block), kernel.arms.lowering(block, kernel.machine)
            if lowering is Lowering.PREDICATED or not any(arm.size for arm in arms):
                continue
            division = self.division(block, block.condition)
            if division.split not in _VARYING and not division.split_warps:
                continue
            if division.split is Split.PATTERN and not (
                _wastes_lanes(division, arms) or _is_rim(block, division, arms)
            ):
                continue
            if division.split is Split.PATTERN and self._warps.is_at_edge(block):
                continue
            if kernel.library.owns_branch(block) or kernel.arms.is_error_check(block):
                continue
            if self._belongs_to_loop(block, division):
                continue
            is_nested = not split_by_data.isdisjoint(kernel.gates.controllers(block))
            is_check = division.split is Split.DATA and self._is_check(division.test, arms)
            if division.split in _VARYING and lowering is Lowering.BRANCH and not is_check:
                split_by_data.add(block)
            is_chain = kernel.arms.next_link(block) is not None
            yield DivergentBranch(block, block.branch, division, arms, lowering, is_chain, is_nested, is_check)

    def _is_check(self, test: Value, arms: tuple[Arm, Arm]) -> bool:
        if test.op != "setp":
            return False
        samples = self._warps.typical.samples
        own, other = sorted(test.args[:2], key=lambda side: samples.of(side).is_warp_uniform)
        if test.opcode.is_float:
            return test.opcode.comparison[:2] in ("eq", "ne") and other.op == "const" and own.op not in ("ld", "part")
        if all(arm.size for arm in arms):
            return False
        if other.op == "const":
            return other.number == -1 or (other.number == 0 and test.opcode.comparison in ("lt", "ge"))
        return samples.of(other).is_warp_uniform and test.opcode.comparison not in ("eq", "ne")

    def _belongs_to_loop(self, block: Block, division: Division) -> bool:
        """It skips a loop that would not run, or an unrolled loop's remainder."""
        if division.test.opcode.is_float or not self._kernel.graph.loops:
            return False
        if block.branch is not None and _source_line(block.branch) in self._loop_lines:
            return True
        if self._counts_remainder(division.test):
            return True
        if division.split is Split.PATTERN or self._warps.typical.samples.of(division.test).origins & Origin.COUNTED:
            return False
        loads = set(loads_behind(self._warps.typical.samples, division.test))
        return any(block not in each.loop and not loads.isdisjoint(bounds) for each, bounds in self._loop_bounds)

    def _counts_remainder(self, test: Value) -> bool:
        """`trips & 3` is tested, and then counted down in a loop that must not be unrolled again."""
        users = self._kernel.users[test.args[0]] if test.op == "setp" and test.args[0].op == "and" else ()
        return any(user.is_loop_phi and user.block.forbids_unrolling for user in users)

    @cached_property
    def _loop_lines(self) -> set[tuple[int, int, int] | None]:
        kernel = self._kernel
        exits = (it.branch for loop in kernel.graph.loops for it in loop.exits if not kernel.library.owns_branch(it))
        return {_source_line(branch) for branch in exits if branch is not None} - {None}

    @cached_property
    def _loop_bounds(self) -> list[tuple[UnevenExit, list[Value]]]:
        return [(each, list(loads_behind(self._warps.typical.samples, each.test))) for each in self.uneven_exits]


def _source_line(instruction: Instruction) -> tuple[int, int, int] | None:
    place = instruction.location
    return (place.file, place.line, place.column) if place and place.line else None


def _is_rim(block: Block, division: Division, arms: tuple[Arm, Arm]) -> bool:
    """The last test of `x == 0 || x == last` before long work, such as loading a halo. That is no single leader."""
    sides = zip(block.successors, arms, strict=True)
    is_shared = any(arm.size >= 2 * LONG_ARM and len(past_jumps(side).predecessors) > 1 for side, arm in sides)
    return is_shared and division.splits_all and not all(arm.size for arm in arms)


def _wastes_lanes(division: Division, arms: tuple[Arm, Arm]) -> bool:
    if division.split_warps < _LEAST_SHARE * division.warps:
        return False
    counts = (division.when_true.bit_count(), division.when_false.bit_count())
    is_equality = division.test.opcode.comparison in ("eq", "ne")
    if all(arm.size for arm in arms):
        return min(counts) > (_MOST_LEADERS_OF_TWO_ARMS if is_equality else 1)
    working, idle = counts if arms[0].size else counts[::-1]
    return working > (_MOST_LEADERS if is_equality else 1) and idle >= _LEAST_SHARE * (working + idle)
