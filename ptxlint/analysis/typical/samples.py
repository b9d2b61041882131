"""What each value is in one typical launch. This can support a warning about speed, and never an error.

Parameters and uniformly loaded integers take large round values, so that tail guards hold and run-time strides are
wide. The block is an interior one. A loop is seen in its first iteration, unless `next_iteration` is asked, but a value
that data makes unknown in a later iteration is unknown in the first too.
"""

from collections.abc import Sequence

from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.threads.lane_operations import operation
from ptxlint.analysis.threads.lane_values import Arithmetic, LaneValue, Origin
from ptxlint.analysis.threads.uniformity import Lanes
from ptxlint.ptx.names import is_numba_name

VARIABLE_ADDRESS = 1 << 20
"""Every variable lies here."""
_BLOCK_INDEX, _GRID_EXTENT = 2, 6
_SAMPLES = tuple(1024 * odd for odd in range(9, 33, 2))
"""Past the sampled block's highest index, yet a product of two fits in 32 bits."""


class Samples(Lanes):
    def __init__(self, kernel: Kernel, math: Arithmetic) -> None:
        super().__init__(kernel, kernel.pointers, kernel.ranges, math)
        self.kernel = kernel
        self._is_numba = is_numba_name(kernel.function.name)

    def next_iteration(self, loop: Loop) -> "Samples":
        return _LaterIteration(self, loop)

    def _sample(self, seed: int, origins: int) -> LaneValue:
        return self.math.constant(_SAMPLES[seed % len(_SAMPLES)], origins)

    def _compute(self, value: Value, operands: list[LaneValue]) -> LaneValue:
        result = operation(value.opcode)(self.math, value.opcode, operands)
        if value.op in ("shr", "and", "bfe") and any(argument.op == "vote" for argument in value.args):
            # A lane's own bit of a ballot is its own data again.
            vote = next(argument for argument in value.args if argument.op == "vote")
            return result.tagged(Origin.CHOSEN if self.facts[vote.args[0]].origins & Origin.DATA else 0)
        return result

    def _select(self, value: Value, operands: list[LaneValue]) -> LaneValue:
        if self._is_numba and _steps_a_range(value):
            return operands[0]
        return self.math.select(*operands)

    def _given(self, value: Value) -> LaneValue:
        if value.op == "symbol":
            return self.math.constant(VARIABLE_ADDRESS)
        parameter = self.kernel.parameters.get(value.name)
        if parameter is None or value.opcode.is_float or value.opcode.bits < 16:
            return super()._given(value)
        if parameter.usual_value is not None:
            return self.math.constant(parameter.usual_value)
        position = value.name.rpartition("_")[2]
        return self._sample((int(position[:6]) if position.isdecimal() else 0) + value.number // 4, Origin.PARAMETER)

    def _special(self, name: str) -> LaneValue:
        if name.startswith("%ctaid"):
            return self.math.constant(_BLOCK_INDEX, Origin.BLOCK_INDEX)
        if name.startswith("%nctaid"):
            return self.math.constant(_GRID_EXTENT, Origin.PARAMETER)
        return super()._special(name)

    def _load(self, value: Value, address: LaneValue) -> LaneValue:
        loaded, code = super()._load(value, address), value.opcode
        if loaded.is_block_uniform and code.bits >= 32 and code.vector == 1 and not code.is_float:
            return self._sample(value.order, loaded.origins)
        return loaded

    def _gated_phi(self, value: Value) -> LaneValue:
        """The samples may skip a loop that real data enters, and that leaves each lane at a count of its own."""
        result = super()._gated_phi(value)
        after_loops = (self.facts[argument] for argument in value.args if argument.op == "exit")
        uneven = (fact for fact in after_loops if fact.origins & Origin.COUNTED)
        return next(uneven, result) if result.has_known_spread else result

    def _loop_phi(self, value: Value) -> LaneValue:
        result = self.facts[value.args[0]].tagged(Origin.ITERATION)
        for later in (self.facts.get(value), self.facts.get(value.args[1])):
            if later is not None and later.unknown is not None and not later.unknown.is_warp_uniform:
                # What data chose again and again, such as the middle of a binary search, is as scattered as data.
                origins = result.origins | later.origins | (Origin.LOADED if later.origins & Origin.CHOSEN else 0)
                unknown = self.threads.meet(later.unknown, result.unknown or self.threads.zero)
                result = self.math.inexact(0, result.offsets, unknown, 0, origins)
        return result

    def _after_loop(self, value: Value) -> LaneValue:
        inside = self.facts[value.args[0]]
        if inside.unknown is None and not inside.origins & Origin.ITERATION:
            return inside
        leaving = self.math.function_of([self.facts[condition] for condition in self.inputs(value)[1:]])
        if any(not self.facts[condition].has_known_spread for condition in self.inputs(value)[1:]):
            origins = leaving.origins & ~Origin.DATA | (Origin.COUNTED if leaving.origins & Origin.DATA else 0)
            unknown = self.threads.meet(self.math.classes(leaving), inside.unknown or self.threads.zero)
            return self.math.inexact(0, inside.offsets, unknown, 0, inside.origins | origins)
        if inside.is_constant and value.args[0].opcode.result_type != "pred" and value.args[0].op != "phi":
            return self._sample(value.args[0].order, inside.origins | Origin.MEMORY)
        return inside.tagged(Origin.MEMORY)


class _LaterIteration(Samples):
    def __init__(self, previous: Samples, loop: Loop) -> None:
        super().__init__(previous.kernel, previous.math)
        self._previous = previous
        self._loop = loop
        is_same_loop = isinstance(previous, _LaterIteration) and previous._loop is loop
        self._outside: Samples = (
            previous._outside if is_same_loop and isinstance(previous, _LaterIteration) else previous
        )

    def _is_inherited(self, value: Value) -> bool:
        return value.block not in self._loop or (value.op == "phi" and value.block is self._loop.header)

    def inputs(self, value: Value) -> Sequence[Value]:
        return () if self._is_inherited(value) else super().inputs(value)

    def transfer(self, value: Value) -> LaneValue:
        if not self._is_inherited(value):
            return super().transfer(value)
        if value.block not in self._loop:
            return self._outside.of(value)
        return self._previous.of(value.args[1]).tagged(Origin.ITERATION)


def _steps_a_range(select: Value) -> bool:
    """Numba's `range` takes its next value and its step as `remaining > 0 ? x : 0`; the body never sees the 0."""
    _, otherwise, test = select.args
    if otherwise.op != "const" or otherwise.number or test.op != "setp" or not test.opcode.is_signed:
        return False
    return test.opcode.comparison == "gt" and test.args[1].op == "const" and test.args[1].number == 0
