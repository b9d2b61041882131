"""How a predicate divides the threads of a typical block."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.threads.lane_values import LaneValue, Origin, truth
from ptxlint.analysis.threads.uniformity import Lanes
from ptxlint.analysis.threads.vectors import WARP_SIZE, Threads, Vector

_NARROW_STRIP = 32
_FEW_COLOURS = 4
_NEARLY_INFINITE = {16: 65504.0, 32: 3.4e38, 64: 1.7e308}


class Split(IntEnum):
    """Of two conditions that are combined, the later kind describes the result."""

    UNIFORM = 0
    SPECIAL = 1
    """A test for NaN or infinity, which takes its usual side."""
    BOUNDARY = 2
    """An index against a bound: only a warp at the edge is divided."""
    UNKNOWN = 3
    SMOOTH = 4
    """A floating-point function of the index, on which neighbours mostly agree."""
    PATTERN = 5
    """The two sets of threads are known. They may well be whole warps."""
    TICKET = 6
    DATA = 7
    LEADER = 8
    """One lane of a warp, though not known which."""


class Condition(NamedTuple):
    split: Split
    when_true: int
    when_false: int
    """The threads that may take each side. They overlap where either side is possible."""
    test: Value
    """The comparison that gives `split`."""


class Conditions(Solver[Condition]):
    def __init__(self, samples: Lanes) -> None:
        super().__init__(samples.threads.budget)
        self._samples = samples
        self._threads = samples.threads

    def inputs(self, value: Value) -> Sequence[Value]:
        return value.args if value.op in ("and", "or") else value.args[:1] if _copies_or_negates(value) else ()

    def transfer(self, value: Value) -> Condition:
        if _copies_or_negates(value):
            inner = self.facts[value.args[0]]
            if value.op == "xor" and not value.args[1].number:
                return inner
            return Condition(inner.split, inner.when_false, inner.when_true, inner.test)
        if value.op not in ("and", "or"):
            return self._simple(value)
        a, b = (self.facts[argument] for argument in value.args)
        if value.op == "and":
            when_true, when_false = a.when_true & b.when_true, a.when_false | b.when_false
        else:
            when_true, when_false = a.when_true | b.when_true, a.when_false & b.when_false
        weak, strong = (a, b) if a.split < b.split else (b, a)
        if strong.split is Split.PATTERN and weak.when_true & weak.when_false:
            # The question is what happens when the other operand leaves the decision to the pattern.
            when_true, when_false = strong.when_true, strong.when_false
        return Condition(strong.split, when_true, when_false, strong.test)

    def _simple(self, value: Value) -> Condition:
        threads, everyone = self._threads, self._threads.all
        result = self._samples.of(value)
        if value.op == "part" and value.args[0].op == "elect":
            return Condition(Split.LEADER, threads.memoised(_first_lanes), everyone, value)
        difference = self._difference(value)
        if result.unknown is None:
            return self._exact(value, result, difference)
        if result.is_warp_uniform and (difference is None or difference.offsets.is_constant):
            return Condition(Split.UNIFORM, everyone, everyone, value)
        if difference is not None and self._picks_one_lane(value):
            return self._one_sided(Split.LEADER, value, threads.memoised(_first_lanes))
        origins = result.origins
        if origins & Origin.EXCHANGED:
            split = Split.UNKNOWN
        elif _tests_for_special_value(value):
            split = Split.SPECIAL
        elif origins & Origin.PER_LANE:
            split = Split.DATA if origins & Origin.DATA else Split.SMOOTH
            split = Split.TICKET if origins & Origin.TICKET else split
        else:
            split = Split.BOUNDARY if difference is not None and difference.has_known_spread else Split.UNKNOWN
        return Condition(split, everyone, everyone, value)

    def _exact(self, value: Value, result: LaneValue, difference: LaneValue | None) -> Condition:
        threads, everyone = self._threads, self._threads.all
        holds = truth(threads, result)
        is_certain = not result.origins & (Origin.RUN_TIME | Origin.ITERATION)
        is_divided = holds not in (0, everyone)
        if is_certain:
            return Condition(Split.PATTERN if is_divided else Split.UNIFORM, holds, everyone ^ holds, value)
        if difference is None or difference.offsets.is_constant:
            if is_divided:
                return Condition(Split.PATTERN, holds, everyone ^ holds, value)
            return Condition(Split.UNIFORM, everyone, everyone, value)
        is_equality = value.opcode.comparison in ("eq", "ne")
        is_bound = not is_equality and result.origins & Origin.RUN_TIME and threads.is_monotone(difference.offsets)
        if is_divided and not is_bound:
            return Condition(Split.PATTERN, holds, everyone ^ holds, value)
        is_never_equal = is_equality and holds == (0 if value.opcode.comparison == "eq" else everyone)
        if is_never_equal and not difference.offsets.is_warp_uniform:
            if difference.offsets.high - difference.offsets.low < _FEW_COLOURS and result.origins & Origin.PARAMETER:
                # As in `(x + y) % 2 == colour`, where the real argument is one of the few values and no sample is.
                chosen = difference.offsets.highest if value.opcode.comparison == "eq" else ~difference.offsets.highest
                return Condition(Split.PATTERN, everyone & chosen, everyone & ~chosen, value)
            return self._one_sided(Split.BOUNDARY, value, threads.memoised(_first_lanes))
        if any(
            side.op == "const" and abs(side.number) < _NARROW_STRIP for side in value.args
        ) and not result.origins & (Origin.PARAMETER | Origin.MEMORY):
            return Condition(
                Split.BOUNDARY,
                holds or threads.memoised(_first_lanes),
                everyone ^ holds or threads.memoised(_first_lanes),
                value,
            )
        return Condition(Split.BOUNDARY, everyone, everyone, value)

    def _one_sided(self, split: Split, equality: Value, when_equal: int) -> Condition:
        if equality.opcode.comparison == "eq":
            return Condition(split, when_equal, self._threads.all, equality)
        return Condition(split, self._threads.all, when_equal, equality)

    def _difference(self, value: Value) -> LaneValue | None:
        if value.op != "setp" or value.opcode.is_float:
            return None
        math, (a, b) = self._samples.math, map(self._samples.of, value.args)
        return a if b.is_constant else math.add(a, math.scale(b, -1))

    def _picks_one_lane(self, value: Value) -> bool:
        """`lane == leader`, where the leader may come from a ballot or a match."""
        if value.opcode.comparison not in ("eq", "ne"):
            return False
        a, b = map(self._samples.of, value.args)
        return any(
            index.has_known_spread
            and self._threads.memoised(_tells_lanes_apart, index.offsets)
            and not other.origins & Origin.LOADED
            for index, other in ((a, b), (b, a))
        )


def _copies_or_negates(value: Value) -> bool:
    return value.op == "not" or (value.op == "xor" and value.args[1].op == "const")


def _first_lanes(threads: Threads) -> int:
    return sum(1 << start for start in threads.warp_starts)


def _tells_lanes_apart(threads: Threads, vector: Vector) -> bool:
    warp = vector.items[:WARP_SIZE]
    return len(set(warp)) >= min(len(warp), threads.shape[0], 8) > 1


def _tests_for_special_value(value: Value) -> bool:
    code = value.opcode
    if value.op == "testp":
        return True
    if value.op != "setp" or not code.is_float:
        return False
    if code.comparison in ("nan", "num") or value.args[0] is value.args[1]:
        return True
    return any(abs(side.real(code.bits) or 0) >= _NEARLY_INFINITE.get(code.bits, 1) for side in value.args)
