"""The way by which an address or a condition comes to differ between the lanes of a warp.

From the value, each step goes to the operand that differs most between neighbouring lanes in the dry run, until a
thread index or a load is reached. In `a[y * ld + x]` that is `x` for rows of 16 lanes, and `y` only for a column.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import BLOCK, MADE_UP, PER_LANE
from ptxlint.analysis.dryrun.trace import Vector
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_PRODUCTS = ("mul", "mad", "mul24", "mad24")
_SELECTIONS = ("and", "rem", "div", "shr", "bfe")
_LONGEST = 64
_STEPS_TO_A_GRID_INDEX = 4
_SAME = (False, 0, 0)


class Scaling(NamedTuple):
    product: Value
    factor: Value
    is_made_up: bool


class Path(NamedTuple):
    values: tuple[Value, ...]
    """From the source to the value that was asked about."""
    scalings: tuple[Scaling, ...]
    """The multiplications on the way, in the same order."""
    has_made_up_mask: bool
    """A made-up number selects bits or a remainder on the way, so another one would give another pattern."""
    has_made_up_partner: bool
    """The index is xor-ed with a made-up distance. The launches of a butterfly or a bitonic sort take every one."""

    @property
    def run_time_factor(self) -> Value | None:
        return next((each.factor for each in self.scalings if each.is_made_up), None)

    @property
    def load(self) -> Value | None:
        """The source, if it is each lane's own data."""
        return self.values[0] if self.values[0].opcode.kind in (Kind.LOAD, Kind.ATOMIC) else None


class Paths:
    def __init__(self, launched: Launched) -> None:
        self._kernel = launched.kernel
        self._values = launched.once(dry_run).values
        self._paths: dict[Value, Path] = {}
        self._operands: dict[Value, list[Value]] = {}

    def to(self, value: Value) -> Path:
        if value not in self._paths:
            self._paths[value] = self._trace_back(value)
        return self._paths[value]

    def start(self, path: Path, site: Instruction) -> Instruction | None:
        """Where the source makes the value differ. A helper that only returns the thread's index is passed by."""
        source = path.values[0]
        steps = [value for value in path.values if value.instruction and _encloses(value.instruction, site)]
        if source.op == "special":
            early = steps[:_STEPS_TO_A_GRID_INDEX]
            if steps and not self._taint(early[0]) & BLOCK and (copy := self._lone_copy(source)):
                is_in_grid_index = any(self._taint(it) & BLOCK and _line(it) == _line(early[0]) for it in early)
                if _encloses(copy, site) and not is_in_grid_index:
                    return copy
        return steps[0].instruction if steps else None

    def _lone_copy(self, register: Value) -> Instruction | None:
        """The read of a thread index, where its line does nothing else with it, as in `tx = threadIdx.x`."""
        copy = self._copies.get(register.name)
        if copy is None or copy.location is None:
            return None
        line = copy.location.file, copy.location.line
        return None if any(_line(user) == line for user in self._kernel.users[register]) else copy

    @cached_property
    def _copies(self) -> dict[object, Instruction]:
        reads = (it for it in reversed(self._kernel.body.instructions) if it.opcode.name == "mov" and it.operands[1:])
        return {it.operands[1]: it for it in reads if isinstance(it.operands[1], str)}

    def _trace_back(self, value: Value) -> Path:
        values, scalings, with_made_up = [value], [], set[str]()
        while len(values) < _LONGEST:
            operand = next((it for it in self._differing_operands(value) if it not in values), None)
            if operand is None:
                break
            if operand in value.args[:2] and len(value.args) > 1 and value.opcode.type != "pred":
                other = value.args[operand is value.args[0]]
                is_made_up = bool(self._taint(other) & MADE_UP) and self._difference(other) == _SAME
                if value.op in (*_PRODUCTS, "shl"):
                    scalings.append(Scaling(value, other, is_made_up))
                with_made_up.update([value.op] if is_made_up else ())
            values.append(value := operand)
        has_mask = not with_made_up.isdisjoint(_SELECTIONS)
        return Path(tuple(values[::-1]), tuple(scalings[::-1]), has_mask, "xor" in with_made_up)

    def _differing_operands(self, value: Value) -> list[Value]:
        """The one that differs most comes first, but a loop's first value comes before its next."""
        if value not in self._operands:
            is_source = value.opcode.kind in (Kind.LOAD, Kind.ATOMIC) and value.op != "part"
            scores = {it: self._difference(it) for it in (() if is_source else value.args)}
            if value.op in _PRODUCTS and len(value.args) == 3 and not value.opcode.is_float:
                product = _lane_difference(self._lanes(value.args[0]) * self._lanes(value.args[1]))
                scores |= {it: (scores[it][0], *product) for it in value.args[:2] if scores[it] != _SAME}
            differing = [it for it in scores if scores[it] != _SAME]
            self._operands[value] = (
                differing if value.is_loop_phi else sorted(differing, key=scores.__getitem__, reverse=True)
            )
        return self._operands[value]

    def _difference(self, value: Value) -> tuple[bool, int, int]:
        is_data = bool(self._taint(value) & PER_LANE)
        lanes = self._lanes(value)
        return (is_data, *_lane_difference(lanes)) if lanes.size > 1 or is_data else _SAME

    def _lanes(self, value: Value) -> Vector:
        known = self._values.get(value)
        return known[0][:WARP_SIZE].astype(np.int64, copy=False) if known else np.zeros(1, np.int64)

    def _taint(self, value: Value) -> int:
        return self._values[value][1] if value in self._values else 0


def _lane_difference(lanes: Vector) -> tuple[int, int]:
    """The median distance between neighbours, and the sum of all."""
    steps = sorted(map(abs, (lanes[1:] - lanes[:-1]).tolist()))
    return steps[len(steps) // 2] if steps else 0, sum(steps)


def _line(value: Value) -> tuple[int, int] | None:
    place = value.instruction.location if value.instruction else None
    return (place.file, place.line) if place else None


def _encloses(instruction: Instruction, site: Instruction) -> bool:
    """`instruction` has a line in the function of `site`, or in one of its callers."""
    if instruction.location is None or site.location is None:
        return site.location is None
    own, theirs = (
        [(it.file, it.line) for it in reversed(each.chain()[1:])] for each in (instruction.location, site.location)
    )
    return bool(instruction.location.line) and own == theirs[: len(own)]
