"""Changes a case so that a comparison gets the other outcome, from the operands that an execution gave it.

    setp.eq  mode + 1, 3       the run had 9217 and 3, so `mode` must move by 3 - 9217

The way from an operand back to an input is followed as if it were linear. Where it is not, the new case may miss, and
only the run that tries it can tell.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress
from math import ceil, floor, isfinite
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cases.case import Case, Pin, is_invented
from ptxlint.analysis.cases.conditions import ways_to
from ptxlint.analysis.cases.grids import blocks_of, can_hold, grid_of
from ptxlint.analysis.cases.inputs import Reads
from ptxlint.analysis.ir.values import Value, inside, is_arithmetic, whole
from ptxlint.analysis.ir.walk import data_of, walk
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.dependence import ON_CHIP
from ptxlint.core.block import BlockShape, index_of
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.execute.results import Probe
from ptxlint.ptx.integers import MIRRORED_COMPARISONS, OPPOSITE_COMPARISONS, as_signed

Number = int | float
_MOST_FOLLOWED = 48
_REAL_STEP = 64
_SLOT_BYTES = 8
_KEEP_THE_SLOPE = ("cvt", "phi", "selp", "min", "max", "abs", "and", "or", "shfl", "cvta")


class _Line(NamedTuple):
    """The operand is about `slope * value + offset`. The slope is None where only its sign is known to be plus."""

    slope: float | None = 1
    offset: float = 0


class _Goal(NamedTuple):
    """One operand of a comparison, in one lane, and how it must relate to the other."""

    operand: Value
    number: Number
    relation: str
    other: Number
    is_uniform: bool
    block: int


class Steering:
    """Proposes cases in which a condition has a wanted value. `numbers` and `probes` are those of `case`'s run."""

    def __init__(
        self,
        launched: Launched,
        case: Case,
        numbers: Mapping[Value, Number],
        probes: Callable[[Value], Sequence[Probe]],
    ) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._case = case
        self._numbers = numbers
        self._probes = probes

    def cases(self, condition: Value, holds: bool) -> Iterator[Case]:
        """Each changes one input for every comparison that fails. The nearest inputs come first."""
        for terms in ways_to(self._kernel.gates, condition, holds):
            choices = [changes for term in terms if (changes := list(self._changes(*term)))]
            for attempt in range(max(map(len, choices), default=0)):
                yield self._merged([changes[attempt % len(changes)] for changes in choices])

    def _merged(self, changes: list[Case]) -> Case:
        """Where two comparisons move one input, the smaller number wins: `radius <= x && x < n - radius`."""
        case = self._case
        pins = sorted((pin for change in changes for pin in change.pins), key=lambda pin: -pin.number)
        return case._replace(
            pins=tuple({pin.value: pin for pin in (*case.pins, *pins)}.values()),
            blocks=self._merged_block([block for change in changes for block in change.blocks]) or case.blocks,
            real_scale=next((change.real_scale for change in changes if change.real_scale != 1), case.real_scale),
        )

    def _merged_block(self, blocks: list[BlockShape]) -> tuple[BlockShape, ...]:
        """The moves add up, since a flat index must pass a plane and then a row to meet `z > 0 && y > 0`."""
        start = blocks_of(self._launched, self._case)[-1]
        x, y, z = (index + sum({block[axis] - index for block in blocks}) for axis, index in enumerate(start))
        is_in_grid = all(can_hold(self._launched, axis, index) for axis, index in enumerate((x, y, z)))
        return ((x, y, z),) if blocks and is_in_grid else tuple(blocks[:1])

    def _changes(self, test: Value, holds: bool) -> Iterator[Case]:
        """Yields cases that have only the one field that is to change."""
        relation, probes = test.opcode.comparison.removesuffix("u"), self._probes(test)
        if not probes or relation not in OPPOSITE_COMPARISONS:
            return
        probe = probes[-1]
        relation = relation if holds else OPPOSITE_COMPARISONS[relation]
        left, right = operands(test, probe)
        if any(map(getattr(operator, relation), left, right)) or not isfinite(left[0] - right[0]):
            return
        is_uniform = len(left) > 1 and len(set(left)) == len(set(right)) == 1
        goals = (
            _Goal(test.args[0], left[0], relation, right[0], is_uniform, probe.block),
            _Goal(test.args[1], right[0], MIRRORED_COMPARISONS[relation], left[0], is_uniform, probe.block),
        )
        inputs = [(goal, value, line) for goal in goals for value, line in self._inputs(goal.operand)]
        pinned = {pin.value for pin in self._case.pins}
        # A parameter can equal the data of only one lane, but the data of many lanes can equal the parameter.
        first = ("ld", "part") if relation == "eq" and not is_uniform else ()
        inputs.sort(key=lambda found: (found[1] in pinned, found[1].op != "param", found[2].slope is None))
        inputs.sort(key=lambda found: found[1].op not in first or found[2].slope is None or found[1] in self._numbers)
        yield from dict.fromkeys(filter(None, (self._change(*found) for found in inputs)))

    def _change(self, goal: _Goal, value: Value, line: _Line) -> Case | None:
        if value.op == "special":
            return self._other_block(goal, value, line)
        if value in self._kernel.array_addresses:
            return Case(pins=(Pin(value, 0),)) if (goal.relation, goal.other) == ("eq", 0) else None
        if value in self._numbers:
            number = _moved(self._numbers[value], goal, line, _target(goal, with_room=True))
            return None if number is None else Case(pins=(Pin(value, number),))
        if line.slope is not None:
            wanted = (_target(goal, with_room=False) - line.offset) / line.slope
            if not isfinite(wanted):
                return None
            number = wanted if isinstance(goal.number, float) and not _is_integer(value) else round(wanted)
            return Case(pins=(Pin(value, number, goal.is_uniform),))
        if isinstance(goal.number, float):
            return Case(real_scale=_REAL_STEP if abs(goal.other) > abs(goal.number) else 1 / _REAL_STEP)
        return None

    def _other_block(self, goal: _Goal, register: Value, line: _Line) -> Case | None:
        grid, axis = grid_of(self._launched, self._case), "xyz".find(register.name[-1])
        index = list(index_of(goal.block, grid))
        moved = _moved(index[axis], goal, line, _target(goal, with_room=False))
        index[axis] = grid[axis] - 1 if moved is None else int(moved)
        return Case(blocks=((index[0], index[1], index[2]),)) if can_hold(self._launched, axis, index[axis]) else None

    def _inputs(self, operand: Value) -> Iterator[tuple[Value, _Line]]:
        """Yields the inputs that a case can set, nearest first."""
        lines = {inside(operand): _Line()}

        def sources(value: Value) -> Iterator[Value]:
            for source, line in self._sources(value, lines[value]):
                lines.setdefault(inside(source), line)
                yield inside(source)

        reads = self._kernel.once(Reads).items
        for value in walk(list(lines), sources, _MOST_FOLLOWED):
            is_loaded = whole(value) in reads
            is_open = value.op == "param" and is_invented(self._launched, value)
            is_pointer = value is inside(operand) and value in self._kernel.array_addresses
            if is_loaded or is_open or is_pointer or value.name.startswith("%ctaid"):
                yield value, lines[value]

    def _sources(self, value: Value, line: _Line) -> Iterator[tuple[Value, _Line]]:
        for access in self._kernel.accesses_of.get(whole(value), ()):
            stores = self._kernel.dependence.stores_for(access) if access.space in ON_CHIP else ()
            yield from ((data, line) for store in stores for data in store.data)
        if is_arithmetic(value) or value.op == "shfl":
            # A divisor is left alone: a row as short as the index needs would not suit the other sizes.
            is_first_alone = value.is_loop_phi or value.op == "shfl" or self._divisor(value)
            followed = value.args[:1] if is_first_alone else data_of(value)
            for position, operand in enumerate(followed):
                yield operand, self._through(value, position, line)

    def _through(self, value: Value, position: int, line: _Line) -> _Line:
        """The line of operand `position`, given that of the instruction's result."""
        op, (slope, offset) = value.op, line
        other = self._constant(value, 1 - position) if position < 2 <= len(value.args) else None
        if slope is None or op in _KEEP_THE_SLOPE or (op == "rem" and position == 0) or position == 2:
            return line
        if op in ("neg", "not") or (op == "sub" and position == 1):
            return _Line(-slope, offset + slope * (other or 0))
        if op in ("add", "sub"):
            return _Line(slope, offset + slope * (other or 0) * (1 if op == "add" else -1))
        if divisor := self._divisor(value):
            return _Line(slope / divisor, offset)
        if other and op in ("mul", "mad", "fma") and "hi" not in value.opcode.qualifiers:
            return _Line(slope * other or None, offset)
        if other and position == 0 and op in ("div", "shl", "shr"):
            factor = 1 / other if op == "div" else 2.0 ** (min(other, 64) * (1 if op == "shl" else -1))
            return _Line(slope * factor or None, offset)
        return _Line(None)

    def _divisor(self, value: Value) -> float | None:
        """What an integer division divides by in this case. For a constant, compilers multiply by its reciprocal."""
        code = value.opcode
        if value.op == "div" and not code.is_float:
            return self._kernel.addresses.number(value.args[1], self._numbers)
        if value.op in ("mul", "mad") and "hi" in code.qualifiers and value.args[1].op == "const":
            reciprocal = value.args[1].number % (1 << code.bits)
            return (1 << code.bits) / reciprocal if reciprocal else None
        return None

    def _constant(self, value: Value, position: int) -> Number | None:
        operand = value.args[position]
        if operand.name.startswith("%ntid."):
            return self._launched.shape["xyz".find(operand.name[-1])]
        if operand.op != "const":
            return None
        bits = value.opcode.bits
        if "wide" in value.opcode.qualifiers and not value.opcode.is_signed:
            return operand.number % (1 << bits)
        number = operand.real(bits) if value.opcode.is_float else as_signed(operand.number, bits or 64)
        return number if number is not None and isfinite(number) else None


def operands(test: Value, probe: Probe) -> tuple[list[Number], list[Number]]:
    """Returns what the active lanes compared. Those are the last slots, but for a predicate that is combined."""
    code = test.opcode
    kind = "f" if code.is_float else "i" if code.is_signed or code.comparison in ("eq", "ne") else "u"
    numbers = np.frombuffer(probe.packed, f"<{kind}{min(max(code.bits // 8, 2), _SLOT_BYTES)}")
    slots = numbers.reshape(-1, WARP_SIZE, _SLOT_BYTES // numbers.itemsize)[:, :, 0]
    end = len(slots) - (not code.qualifiers.isdisjoint(("and", "or", "xor")))
    is_active = [probe.mask >> lane & 1 for lane in range(WARP_SIZE)]
    left, right = (list(compress(slot, is_active)) for slot in slots[end - 2 : end].tolist())
    return left, right


def _target(goal: _Goal, *, with_room: bool) -> Number:
    """A number that meets the goal. With room, the lanes that were not probed are likely to meet it too."""
    operand, other = inside(goal.operand), goal.other
    if goal.relation == "eq":
        return other
    if goal.relation == "ne" and operand.op == "and" and operand.args[1].op == "const":
        return int(other) ^ operand.args[1].number
    direction = -1 if goal.relation in ("lt", "le") else 1
    if isinstance(other, float):
        return other + direction * (abs(other) or 1) / 2
    if with_room and goal.relation != "ne" and 1 < other < 1 << 24:
        return other // 2 if direction < 0 else 2 * other
    return other if goal.relation in ("le", "ge") else other + direction


def _moved(number: Number, goal: _Goal, line: _Line, target: Number) -> Number | None:
    """The input's new number, which takes the operand to `target`."""
    if line.slope is not None:
        moved = number + (target - goal.number) / line.slope
    else:
        moved = number * target / goal.number if goal.number else 0
    if isfinite(moved) and not isinstance(number, float):
        moved = ceil(moved) if moved > number else floor(moved)
    return moved if isfinite(moved) and moved != number else None


def _is_integer(load: Value) -> bool:
    return load.opcode.type[:1] in ("s", "u") and load.opcode.bits < 32
