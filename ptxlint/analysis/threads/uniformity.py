"""What each value is across the threads of a block, in every launch with that block shape.

The answer is a `LaneValue`: exact, uniform over a warp or the block, or a known spread around something unknown. It
speaks of threads that run the same instance of an instruction: the same iteration of each loop around it.

    if (tid & 2) k = 3; else k = 5;      a phi is read as selects (see `control_dependence`), so k is exact, and varies
    while (x[tid] > k) k++;              k is uniform inside the loop, and unknown after it

It assumes that index arithmetic does not wrap between one thread and the next, that no two threads race on a location
that one of them reads with a plain load, and that a shuffle reads only lanes that take part. Floats are only compared
for sameness, memory is not followed, and the phis of irreducible cycles are unknown.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.analysis.ranges.queries import Ranges
from ptxlint.analysis.threads.lane_operations import operation
from ptxlint.analysis.threads.lane_values import Arithmetic, LaneValue
from ptxlint.analysis.threads.shuffles import COMMUTATIVE, butterfly_step, collective
from ptxlint.analysis.threads.vectors import Threads, low_zero_bits
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.integers import HIGH_WORD, LANE_MASKS, PACK_WORDS, as_signed
from ptxlint.ptx.opcodes import Kind

_AXES = {"x": 0, "y": 1, "z": 2}
_CONCURRENT = frozenset(("volatile", "relaxed", "acquire", "mmio"))


class Known(NamedTuple):
    """What a launch says of a parameter or a special register: it holds this number, or a multiple of it."""

    number: int
    is_exact: bool = True


class Lanes(Solver[LaneValue]):
    def __init__(
        self,
        code: Code,
        pointers: Pointers,
        ranges: Ranges,
        math: Arithmetic,
        known: Callable[[Value], Known | None] | None = None,
    ) -> None:
        super().__init__(math.threads.budget)
        self.code = code
        self.pointers = pointers
        self.ranges = ranges
        self._known = known
        self.math = math
        self.threads = math.threads

    def inputs(self, value: Value) -> Sequence[Value]:
        if value.op == "phi" and not value.block.is_header:
            return value.args + [gate.condition for gate in self.code.gates.of(value.block) or ()]
        if value.loop is not None:
            return value.args + self.code.gates.leaving(value.loop)
        return value.args if value.opcode.kind is not Kind.ATOMIC else ()

    def transfer(self, value: Value) -> LaneValue:
        op, code, facts = value.op, value.opcode, self.facts
        if op == code.name and code.kind is Kind.PURE:
            operands = [facts[argument] for argument in value.args]
            if op == "selp":
                return self.math.select(*operands)
            if op in COMMUTATIVE and len(operands) == 2 and (step := butterfly_step(self.math, value, facts)):
                return step
            return self._compute(value, operands)
        if op == "const":
            return self.math.constant(value.number)
        if op == "phi":
            return self._loop_phi(value) if value.block.is_header else self._gated_phi(value)
        if op == "exit":
            return self._after_loop(value)
        if op in ("special", "param") and self._known and (known := self._known(value)) is not None:
            if known.is_exact:
                return self.math.constant(known.number)
            return self.math.unknown(self.threads.by_block, low_zero_bits(known.number))
        if op in ("special", "param", "symbol"):
            return self._special(value.name) if op == "special" else self._given(value)
        if op == "undefined":
            return self.math.undefined
        return self._other(value)

    def _compute(self, value: Value, operands: list[LaneValue]) -> LaneValue:
        result = operation(value.opcode)(self.math, value.opcode, operands)
        # Signed division, and Numba's negative indices, hide an index behind a test that only its range decides.
        is_sign_test = result.unknown is not None and not result.unknown.is_constant and _tests_sign(value)
        if is_sign_test and self.ranges.integer(value.args[0], value.block).low >= 0:
            return self.math.constant(int(value.opcode.comparison in ("ge", "gt")))
        return result

    def _other(self, value: Value) -> LaneValue:
        math, op, kind = self.math, value.op, value.opcode.kind
        if kind is Kind.ATOMIC:
            return math.unknown(self.threads.by_thread)
        operands = [self.facts[argument] for argument in value.args]
        if op == "part":
            return self._part(value, operands[0])
        if kind is Kind.LOAD:
            return self._load(value, operands[0])
        if kind is Kind.COLLECTIVE:
            return collective(math, value, operands)
        if kind is Kind.BARRIER:
            has_count = len(operands) > 2
            return math.unknown(self.threads.by_warp if has_count else self.threads.by_block)
        if op == "unpack" or (op == "pack" and len(operands) == 1):
            return operands[0]
        if op == "pack" and value.opcode.bits == 64 and [operand.unknown for operand in operands] == [None, None]:
            return math.apply(PACK_WORDS, operands)
        if op in ("pack", "coordinates") or (op == "call" and value.name.startswith(("__internal_", "__nv_"))):
            return math.function_of(operands)
        return math.unknown(self.threads.by_thread)

    def _part(self, value: Value, whole: LaneValue) -> LaneValue:
        source = value.args[0]
        if source.op == "elect":
            return self.math.unknown(self.threads.by_thread)
        if source.op == "shfl":
            lanes = self.math.exact(range(self.threads.count))
            return self.math.function_of((lanes, whole))
        is_word = source.op == "unpack" and source.opcode.bits == 64 and source.instruction is not None
        if is_word and whole.unknown is None and self._result_count(source) == 2:
            return self.math.apply(HIGH_WORD, (whole,)) if value.number else whole
        return self.math.function_of((whole,))

    @staticmethod
    def _result_count(value: Value) -> int:
        return len(getattr(value.instruction.operands[0], "items", ())) if value.instruction else 0

    def _load(self, value: Value, address: LaneValue) -> LaneValue:
        code, threads = value.opcode, self.threads
        space = self.pointers.space_of(value)
        if space in ("local", "generic") or (space == "param" and not self.pointers.variable(value.args[0])):
            # One address there means another location to each thread.
            return self.math.unknown(threads.by_thread)
        classes = self.math.classes(address)
        if not code.qualifiers.isdisjoint(_CONCURRENT):
            return self.math.unknown(threads.meet(classes, threads.by_warp))
        return self.math.unknown(classes)

    def _given(self, value: Value) -> LaneValue:
        """A parameter, or a variable's address."""
        if value.op == "param":
            return self.math.unknown(self.threads.by_block)
        return self.math.unknown(self.threads.by_block, low_zero_bits(self.code.variables[value.name].alignment))

    def _special(self, name: str) -> LaneValue:
        register, _, axis = name.partition(".")
        if (register == "%tid" and axis in _AXES) or register == "%laneid" or register in LANE_MASKS:
            return self.threads.memoised(_index_register, register, _AXES.get(axis, 0))
        if register == "%ntid" and axis in _AXES:
            return self.math.constant(self.threads.shape[_AXES[axis]])
        if register.startswith(("%warpid", "%clock", "%globaltimer", "%pm", "%tid")):
            return self.math.unknown(self.threads.by_thread if register == "%tid" else self.threads.by_warp)
        return self.math.unknown(self.threads.by_block)

    def _gated_phi(self, value: Value) -> LaneValue:
        gates = self.code.gates.of(value.block)
        if gates is None:
            return self.math.unknown(self.threads.by_thread)
        outcomes = [self.facts[argument] for argument in value.args]
        self._budget.spend(len(gates))
        for gate in gates:
            outcomes.append(
                self.math.select(outcomes[gate.if_true], outcomes[gate.if_false], self.facts[gate.condition])
            )
        return outcomes[-1]

    def _loop_phi(self, value: Value) -> LaneValue:
        result = self.facts[value.args[0]]
        for later in (self.facts.get(value), self.facts.get(value.args[1])):
            if later is not None:
                result = self.math.join(later, result, self.threads.by_block)
        return result

    def _after_loop(self, value: Value) -> LaneValue:
        inside = self.facts[value.args[0]]
        if inside.unknown is None or inside is self.math.undefined:
            return inside
        leaving = self.math.function_of([self.facts[condition] for condition in self.inputs(value)[1:]])
        unknown = self.threads.meet(inside.unknown, self.math.classes(leaving))
        return self.math.inexact(inside.base, inside.offsets, unknown, inside.zero_bits)


def _tests_sign(value: Value) -> bool:
    """Whether the result is 0, or for `>=` and `>` 1, whenever the first operand is not negative."""
    code = value.opcode
    if value.op not in ("shr", "setp", "and") or code.is_float or code.bits < 16 or value.args[1].op != "const":
        return False
    number = as_signed(value.args[1].number, code.bits)
    if value.op != "setp":
        return number == (code.bits - 1 if value.op == "shr" else -(1 << code.bits - 1))
    return code.is_signed and number <= {"lt": 0, "ge": 0, "gt": -1, "le": -1}.get(code.comparison, number - 1)


def _index_register(threads: Threads, register: str, axis: int) -> LaneValue:
    numbers = range(threads.count)
    if register == "%tid":
        width, height, _ = threads.shape
        step = (1, width, width * height)[axis]
        return LaneValue(*threads.split_off_base(thread // step % threads.shape[axis] for thread in numbers))
    of_lane = LANE_MASKS.get(register, lambda lane: lane)
    return LaneValue(*threads.split_off_base(of_lane(thread % WARP_SIZE) for thread in numbers))
