"""Why a float has the range that it has: the step that gives it either sign, and the walk that finds such steps.

A range says what is possible, and unknown data may be anything. These say what the code itself makes likely.
"""

from collections.abc import Callable, Iterable, Iterator

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Op, Value, inside, is_loaded, whole
from ptxlint.analysis.ir.walk import data_of, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.ranges.intervals import Interval, add

_SMALL = 1 << 16
SCALINGS: frozenset[Op] = frozenset(("mul", "div", "neg", "cvt", "selp", "phi"))
SUMS: frozenset[Op] = frozenset(("add", "sub", "fma", "mad", "abs", "max", "sqrt", "shfl"))


def signed_step(kernel: Kernel, value: Value, *, with_offsets: bool) -> Value | None:
    """A difference, a sine or a small range around zero, of which `value` is a multiple.

    `with_offsets` also takes `x - 0.5`, a logarithm and a difference of integers, which are positive for much data.
    """

    def keeps_the_sign(step: Value) -> bool:
        return step.op in SCALINGS and _may_be_negative(kernel, step) and not step.is_loop_phi

    for step in floats_behind(kernel, value, keeps_the_sign):
        if step.opcode.result_type in ("f32", "f64") and _may_be_negative(kernel, step):
            is_difference = step.op == "sub" and all(side.op != "const" for side in step.args)
            is_difference |= with_offsets and (_is_offset(step) or step.op == "lg2")
            is_centred = step.op in ("add", "sub", "fma", "sin", "cos", "tanh") or is_converted_index(kernel, step)
            if is_difference or (is_centred and kernel.ranges.real(step, step.block).magnitude <= _SMALL):
                return step
    return None


def signed_data(kernel: Kernel, value: Value) -> Value | None:
    """A loaded float or 16-bit sample whose sign `value` takes, as a multiple of it or a sum of such.

    A constant that is added may be there to keep the sum positive, as in `1 + rate`.
    """

    def keeps_the_sign(step: Value) -> bool:
        addends = step.args[2:] if step.op == "fma" else step.args
        is_sum = step.op in ("add", "sub", "fma", "shfl") and not any(addend.real(32) for addend in addends)
        return (is_sum or step.op in SCALINGS or step.op == "max") and _may_be_negative(kernel, step)

    for step in floats_behind(kernel, value, keeps_the_sign):
        if is_from_integer(step):
            is_data = is_loaded(step.args[0]) and range_of(kernel, step).magnitude <= _SMALL
        else:
            is_data = is_loaded(step)
        if is_data and _may_be_negative(kernel, step):
            return step
    return None


def distance_from_one(kernel: Kernel, value: Value, at: Block) -> Interval | None:
    """The `x` of `1 + x`, unless that is a whole number."""
    total = inside(value)
    if total.op not in ("add", "sub", "fma") or total.opcode.type != "f32":
        return None
    rest = [inside(operand) for operand in total.args if operand.real(32) != 1]
    if not any(addend.real(32) == 1 for addend in _addends(total)) or all(map(is_from_integer, rest)):
        return None
    return add(kernel.ranges.real(total, at), Interval(-1.0, -1.0))


def ratio_near_one(kernel: Kernel, value: Value, at: Block) -> Value | None:
    """Returns the division of `price[i + 1] / price[i]` or of `(1 + x) / (1 - x)`, whose sides are usually close."""
    ratio = inside(value)
    if ratio.op != "div":
        return None
    if all(distance_from_one(kernel, side, at) is not None for side in ratio.args):
        return ratio
    reads = [read for side in ratio.args if is_loaded(side) for read in kernel.accesses_of.get(whole(inside(side)), ())]
    is_of_one_array = len(reads) == 2 and len(set(map(kernel.aliasing.arrays, reads))) == 1
    return ratio if is_of_one_array else None


def range_of(kernel: Kernel, step: Value) -> Interval:
    return kernel.ranges.real(step, step.block, step.opcode.result_bits)


def floats_behind(kernel: Kernel, value: Value, passes: Callable[[Value], bool]) -> Iterator[Value]:
    """The floats that `value` is computed from, nearest first. A divisor is not followed."""

    def operands(step: Value) -> Iterable[Value]:
        if is_from_integer(step) or not passes(step):
            return ()
        kernel.budgets["floats"].spend(2)
        return map(inside, step.args[:1] if step.op in ("div", "shfl") else data_of(step))

    return walk([inside(value)], operands)


def is_from_integer(step: Value) -> bool:
    return step.op == "cvt" and not step.opcode.is_float


def is_converted_index(kernel: Kernel, step: Value) -> bool:
    return is_from_integer(step) and kernel.ranges.integer(step.args[0], step.block).is_index


def _may_be_negative(kernel: Kernel, step: Value) -> bool:
    return range_of(kernel, step).low < 0


def _is_offset(step: Value) -> bool:
    if is_from_integer(step):
        return step.args[0].op == "sub"
    return any(map(flips_sign, _addends(step)))


def _addends(step: Value) -> list[Value]:
    """Returns the operands that a sum takes as they are."""
    return {"add": step.args, "sub": step.args[:1], "fma": step.args[2:]}.get(step.op, [])


def flips_sign(step: Value) -> bool:
    return step.op == "neg" or (step.real(32) or 0) < 0
