"""The way by which an address or a condition comes to differ between the lanes of a warp.

From the value, each step goes to the operand that puts neighbouring lanes furthest apart, until a thread index or a
load is reached. In `a[y * ld + x]` that is `x` for rows of 16 lanes, and `y` only for a column. The distances are
estimates from the code, in which a number that is known only at run time is large.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from ptxlint.analysis.cases.case import is_invented
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.dependence import FETCHES
from ptxlint.analysis.threads.vectors import Threads, Vector
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_PRODUCTS = ("mul", "mad", "mul24", "mad24")
_SELECTIONS = ("and", "rem", "div", "shr", "bfe")
_LONGEST = 64
_MOST_FOLLOWED = 256
_MOST_BEHIND_A_STRIDE = 32
_RUN_TIME_NUMBER = 1 << 10
_BY_A_LOOP = 32
_BY_DATA = 1 << 62
"""The distance between lanes that have each loaded their own value. It exceeds any other."""


class Scaling(NamedTuple):
    product: Value
    factor: Value
    is_invented: bool


class Path(NamedTuple):
    values: tuple[Value, ...]
    """From the source to the value that was asked about."""
    load: Value | None
    """The source, if it is each lane's own data."""
    scalings: tuple[Scaling, ...]
    """The multiplications on the way, in the same order."""
    has_invented_mask: bool
    """An invented number selects bits or a remainder on the way, so another one would give another pattern."""
    has_invented_partner: bool
    """The index is xor-ed with an invented distance. The launches of a butterfly or a bitonic sort take every one."""

    @property
    def run_time_factor(self) -> Value | None:
        return next((scaling.factor for scaling in self.scalings if scaling.is_invented), None)

    @property
    def has_a_condition(self) -> bool:
        """True if the source only decides a branch or a select on the way, and is no part of the value."""
        return any(operand not in data_of(user) for operand, user in pairwise(self.values))


class _Distances(Solver[int]):
    """Estimates the usual distance between the values of neighbouring lanes."""

    def __init__(self, launched: Launched) -> None:
        self._kernel = launched.kernel
        self._lanes = launched.facts.lanes
        super().__init__(self._lanes.threads.budget)

    def differing_operands(self, value: Value) -> list[Value]:
        return [operand for operand in self._lanes.inputs(value) if not self._lanes.of(operand).is_warp_uniform]

    def inputs(self, value: Value) -> Sequence[Value]:
        if self._known(value) is not None:
            return ()
        operands = self.differing_operands(value)
        return [operand for operand in operands if operand is value.args[0]] if value.is_loop_phi else operands

    def transfer(self, value: Value) -> int:
        if (known := self._known(value)) is not None:
            return known
        distances = {operand: self.facts[operand] for operand in self.inputs(value) if operand in self.facts}
        # With no operand that differs, it is an atomic's result, a thread's local memory, or what a loop made differ.
        return max(self.by_operand(value, distances).values(), default=_BY_DATA if _is_read(value) else _BY_A_LOOP)

    def by_operand(self, value: Value, distances: Mapping[Value, int]) -> dict[Value, int]:
        """Returns how far each operand puts the lanes apart. Choosing among rows moves a lane only within its own."""
        chosen = {operand: distance for operand, distance in distances.items() if operand in data_of(value)}
        apart = chosen.values() or (0,)
        is_in_rows = max(apart) >= _RUN_TIME_NUMBER or min(apart) > _BY_A_LOOP
        deciding = chosen if is_in_rows else distances
        return {operand: self._through(value, operand, distance) for operand, distance in deciding.items()}

    def _through(self, value: Value, operand: Value, distance: int) -> int:
        """Returns how far apart `value` is in lanes whose `operand` is `distance` apart."""
        if distance == _BY_DATA or (_is_read(value) and distance):
            return _BY_DATA
        if value.op == "setp":
            return 0
        if value.op in _PRODUCTS and operand in value.args[:2]:
            distance *= self._size(value.args[operand is value.args[0]])
            distance >>= value.opcode.bits if "hi" in value.opcode.qualifiers else 0
        elif value.op in ("shl", "shr") and operand is value.args[0]:
            amount = value.args[1]
            factor = 1 << amount.number % 64 if amount.op == "const" else _RUN_TIME_NUMBER
            distance = distance * factor if value.op == "shl" else distance // factor
        elif value.op == "div":
            distance //= self._size(value.args[1])
        return min(distance, _BY_DATA - 1)

    def _size(self, factor: Value) -> int:
        if (known := self._lanes.of(factor)).is_constant:
            return max(abs(known.base), 1)
        # Numba's innermost stride is a parameter, which the affine form takes for the item's size.
        affine = self._kernel.addresses.of(factor)
        return _RUN_TIME_NUMBER if affine.terms else max(abs(affine.constant), 1)

    def _known(self, value: Value) -> int | None:
        fact, threads = self._lanes.of(value), self._lanes.threads
        addresses = self.differing_operands(value) if _is_read(value) else ()
        if any(self._lanes.of(address).has_known_spread for address in addresses):
            return _BY_DATA
        return threads.memoised(_known_distance, fact.offsets, fact.unknown or threads.zero)


def _known_distance(threads: Threads, offsets: Vector, classes: Vector) -> int | None:
    """Returns None if most neighbours differ by an unknown amount."""
    lanes = zip(offsets.items[:WARP_SIZE], classes.items, strict=False)
    distances = [abs(b - a) if one == other else _BY_DATA for (a, one), (b, other) in pairwise(lanes)]
    usual = median_high(distances or [0])
    return None if usual >= _BY_DATA else usual


class Paths:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._lanes = launched.facts.lanes
        self._distances = _Distances(launched)
        self._paths: dict[Value, Path] = {}
        self._by_data: dict[Block, bool] = {}
        self._operands: dict[Value, list[Value]] = {}

    def to(self, value: Value) -> Path:
        if value not in self._paths:
            self._paths[value] = self._trace_back(value)
        return self._paths[value]

    def stride_parameters(self, path: Path) -> list[Parameter]:
        """Returns the parameters by which the lanes' index is multiplied, in the order of the multiplications."""
        factors = (scaling.factor for scaling in path.scalings)
        values = (value for factor in factors for value in behind(factor, is_arithmetic, _MOST_BEHIND_A_STRIDE))
        parameters = (self._kernel.parameters.get(value.name) for value in values if value.op == "param")
        return [parameter for parameter in dict.fromkeys(parameters) if parameter and parameter.usual_value is None]

    def start(self, path: Path, site: Instruction) -> Instruction | None:
        """Returns where the source makes the value differ. A helper that only returns the index is passed by."""
        read = self._reads_of_specials.get(path.values[0].name)
        instructions = filter(None, (read, *(value.instruction for value in path.values)))
        return next((instruction for instruction in instructions if _encloses(instruction, site)), None)

    def is_fixed(self, value: Value) -> bool:
        """True if the code and the launch alone say how far apart the lanes are."""

        def open_operands(user: Value) -> list[Value]:
            operands = self._lanes.inputs(user)
            return [operand for operand in operands if not self._lanes.of(operand).has_known_spread]

        if self._lanes.of(value).has_known_spread:
            return True
        return not any(map(self._is_open, walk([value], open_operands, _MOST_FOLLOWED)))

    def has_lanes_by_data(self, operation: Value) -> bool:
        """True if each lane's data decides whether it runs the operation."""
        block, guard = operation.block, operation.guard
        if block not in self._by_data:
            conditions = (branch.condition for branch in self._kernel.gates.all_controllers([block]))
            self._by_data[block] = _BY_DATA in map(self._distances.of, filter(None, conditions))
        return self._by_data[block] or (guard is not None and self._distances.of(guard) == _BY_DATA)

    @cached_property
    def _reads_of_specials(self) -> dict[object, Instruction]:
        """The first `mov` from each special register, as in `tx = threadIdx.x`. A copy has no value of its own."""
        moves = (move for move in reversed(self._kernel.body.instructions) if move.opcode.name == "mov")
        return {move.operands[-1]: move for move in moves if move.operands[-1] in self._kernel.ssa.specials}

    def _trace_back(self, value: Value) -> Path:
        values, scalings, with_invented = [value], [], set[str]()
        while len(values) < _LONGEST:
            operand = next((operand for operand in self._widest_operands(value) if operand not in values), None)
            if operand is None:
                break
            if operand in value.args[:2] and len(value.args) > 1 and value.opcode.type != "pred":
                other = value.args[operand is value.args[0]]
                if value.op in (*_PRODUCTS, "shl"):
                    scalings.append(Scaling(value, other, self._is_invented(other)))
                elif value.op in (*_SELECTIONS, "xor") and self._is_invented(other):
                    with_invented.add(value.op)
            values.append(value := operand)
        has_mask = not with_invented.isdisjoint(_SELECTIONS)
        load = value if _is_read(value) and not self._lanes.of(value).is_warp_uniform else None
        return Path(tuple(values[::-1]), load, tuple(scalings[::-1]), has_mask, "xor" in with_invented)

    def _widest_operands(self, value: Value) -> list[Value]:
        """The one that parts the lanes most comes first, but a loop's first value comes before its next."""
        if value not in self._operands:
            distances = self._distances
            operands = [] if _is_read(value) else distances.differing_operands(value)
            if len(operands) > 1 and not value.is_loop_phi:
                own = {operand: distances.of(operand) for operand in operands}
                parts = distances.by_operand(value, own)
                operands = sorted(parts, key=lambda operand: (-parts[operand], -own[operand]))
            self._operands[value] = operands
        return self._operands[value]

    def _is_open(self, value: Value) -> bool:
        """True for each lane's data, and where an invented number changes the distances between lanes."""
        if value.op in (*_PRODUCTS, *_SELECTIONS, "shl"):
            return any(map(self._is_invented, value.args[:2]))
        return _is_read(value)

    def _is_invented(self, number: Value) -> bool:
        """True if the number is the same for all lanes, and the launch does not give it."""
        sources = self._kernel.dependence.of(number) if self._lanes.of(number).is_warp_uniform else ()
        return any(is_invented(self._launched, source) for source in sources)


def _is_read(value: Value) -> bool:
    return value.op in FETCHES or (value.opcode.kind in (Kind.LOAD, Kind.ATOMIC) and value.op not in ("part", "param"))


def _encloses(instruction: Instruction, site: Instruction) -> bool:
    """True if `instruction` has a line in the function of `site`, or in one of its callers."""
    if instruction.location is None or site.location is None:
        return site.location is None
    own, theirs = instruction.location.lines[:0:-1], site.location.lines[:0:-1]
    return bool(instruction.location.line) and own == theirs[: len(own)]
