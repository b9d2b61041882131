"""What makes the angle of a sine large, and whether an ordinary launch does."""

from math import prod

from ptxlint.analysis.float_sources import (
    SCALINGS,
    SUMS,
    floats_behind,
    is_converted_index,
    is_from_integer,
    range_of,
)
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.values import Value, inside, is_loaded
from ptxlint.analysis.ir.walk import behind, computed_from
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.ranges.floats import whole_rounding
from ptxlint.analysis.ranges.guards import Place

_ORDINARY_LENGTH, _ORDINARY_SIDE = 1 << 22, 1 << 9
"""The threads along a grid that has one axis, and along one of several."""
_ORDINARY_BLOCK = 256
_LARGEST_EXACT_INTEGER = 1 << 24
_LEAST_FREQUENCY = 100
"""A smaller constant factor is a few turns, or converts a unit."""
_HASH_FACTOR = 1e4
_MOST_VISITED = 48
_CHOICES = frozenset(("phi", "selp"))
_INDEX_STEPS = frozenset(("add", "sub", "mul", "mad", "shl", "or", "cvt", "phi"))


def growing_step(kernel: Kernel, value: Value, limit: float) -> Value | None:
    """Returns the index, unbounded integer, running sum or product of unknowns that can take `value` past `limit`."""

    def is_large(step: Value) -> bool:
        return range_of(kernel, step).magnitude > limit

    steps = list(floats_behind(kernel, value, lambda step: step.op in SCALINGS | SUMS and is_large(step)))
    if any(map(_is_share_of_a_count, steps)):
        return _index_times_counter(kernel, steps) or _index_over_a_rate(kernel, steps)
    unbounded = (step for step in steps if is_from_integer(step) and not _is_periodic(step))
    integers = [step for step in unbounded if is_large(step) or is_converted_index(kernel, step)]
    if integers:
        return next(filter(_counts_along_grid, integers), integers[0])
    products = (step for step in steps if is_large(step) and _is_rate_times_unknown(kernel, step))
    return next(filter(_is_running_sum, steps), None) or next(products, None)


def ordinary_angle(launched: Launched, angle: Value, step: Value) -> float:
    """Returns about how large an index of the grid makes `angle` by way of `step`, or 0 if `step` is no such index.

    A factor that the launch leaves open counts as 1.
    """
    kernel, axis = launched.kernel, _grid_axis(step)
    if axis is None:
        return 0
    grid, block = launched.launch.grid[axis], launched.launch.block[axis]
    if grid is not None and block is not None:
        count = grid * block
    else:
        has_other_axes = any(name in kernel.ssa.specials for name in ("%ctaid.y", "%ctaid.z"))
        count = _ORDINARY_SIDE if has_other_axes else _ORDINARY_LENGTH
    if not any(term.name.startswith("%tid.") for term in _terms(step)):
        count //= block or _ORDINARY_BLOCK
    return min(count, range_of(kernel, step).magnitude) * _slope(launched, angle, step)


def is_rounded(kernel: Kernel, angle: Value) -> bool:
    """True if the kernel computes the float, so that a large one has lost its digits before any sine is taken."""
    angle = inside(angle)
    if is_from_integer(angle):
        return range_of(kernel, angle).least_magnitude > _LARGEST_EXACT_INTEGER
    return not (is_loaded(angle) or angle.op == "param")


def becomes_an_angle(kernel: Kernel, value: Value) -> bool:
    """True if a sine or a cosine takes the value, as it is or after one product or sum."""
    forms = [value, *(user for user in kernel.users[value] if user.op in ("mul", "add", "fma"))]
    return any(user.op in ("sin", "cos") for form in forms for user in kernel.users[form])


def is_noise(kernel: Kernel, wave: Value) -> bool:
    """A shader's hash scales a sine up and keeps the fraction, so one wrong value is as good as another."""
    scaled = [
        user
        for user in kernel.users[wave]
        if user.op in ("mul", "fma") and any(abs(factor.real(32) or 0) >= _HASH_FACTOR for factor in user.args[:2])
    ]
    return any(user.op == "cvt" for product in scaled for user in kernel.users[product])


def _slope(launched: Launched, angle: Value, step: Value) -> float:
    """Returns the product of the known factors between `step` and `angle`, or 0 if the code may drop whole turns.

    It may wherever it rounds to a whole number, or chooses between values as `fmod` does.
    """
    steps = list(floats_behind(launched.kernel, angle, lambda value: value.op in (SCALINGS | SUMS) - _CHOICES))
    if any(map(_rounds, steps)):
        return 0
    slopes = {step: 1.0}
    for value in sorted(steps, key=lambda value: value.order):
        operands = [inside(operand) for operand in value.args]
        moving = [operand for operand in operands if operand in slopes]
        if not moving or value.op in _CHOICES:
            continue
        slope = max(slopes[operand] for operand in moving)
        if value.op == "div":
            slope /= _size(launched, operands[1], value.opcode.bits) or 1
        elif value.op in ("mul", "fma") and moving[0] in operands[:2]:
            factors = (operand for operand in operands[:2] if operand not in slopes)
            slope *= prod(_size(launched, factor, value.opcode.bits) for factor in factors)
        slopes[value] = slope
    return slopes.get(inside(angle), 0)


def _rounds(step: Value) -> bool:
    is_truncated = is_from_integer(step) and inside(step.args[0]).opcode.is_float
    return is_truncated or whole_rounding(step) is not None


def _size(launched: Launched, value: Value, bits: int) -> float:
    """Multiplies the constants and the known arguments in a product."""
    size = 1.0
    for factor in behind(value, lambda step: step.op in ("mul", "neg", "cvt"), _MOST_VISITED):
        parameter = launched.kernel.parameters.get(factor.name) if factor.op == "param" else None
        number = launched.arguments.number(parameter) if parameter else factor.real(bits)
        size *= 1 if number is None else abs(number)
    return size


def _counts_along_grid(step: Value) -> bool:
    return _grid_axis(step) is not None


def _grid_axis(step: Value) -> int | None:
    """Returns the axis of the grid along which a converted integer counts."""
    names = [value.name for value in _terms(step) if value.name.startswith("%ctaid.")]
    return "xyz".index(names[0][-1]) if names else None


def _terms(step: Value) -> list[Value]:
    """A remainder or a quotient ends the walk, since it may keep the integer small."""
    if not is_from_integer(step):
        return []
    return list(behind(step.args[0], _keeps_growing, _MOST_VISITED))


def _keeps_growing(integer: Value) -> bool:
    return integer.op in _INDEX_STEPS and not _remainder_factors(integer)


def _remainder_factors(integer: Value) -> list[Value]:
    """Returns `i / n` and `n` for `i - i / n * n`, which is also how the compiler writes `i % 100`."""
    if integer.op != "sub":
        return []
    dividend, multiple = map(inside, integer.args)
    is_remainder = multiple.op in ("mul", "shl", "and") and dividend in computed_from([multiple])
    return multiple.args if is_remainder else []


def _is_periodic(step: Value) -> bool:
    """True for a converted remainder by a constant, which the ranges of integers do not recognise."""
    factors = (factor for term in _terms(step) for factor in _remainder_factors(term))
    return any(factor.op == "const" for factor in factors) and not _counts_along_grid(step)


def _index_times_counter(kernel: Kernel, steps: list[Value]) -> Value | None:
    """In `2 * pi * k * t / n` of a direct Fourier transform, the count bounds only one of the two."""
    integers = [step for step in steps if is_from_integer(step)]
    index = next(filter(_counts_along_grid, integers), None)
    others = [step for step in integers if not _counts_along_grid(step)]
    has_counter = any(kernel.counters.linear(term) for step in others for term in _terms(step))
    is_product = not any(step.op in ("add", "sub", "fma") for step in steps)
    return index if has_counter and is_product else None


def _index_over_a_rate(kernel: Kernel, steps: list[Value]) -> Value | None:
    """In `2 * pi * frequency * i / rate` under `i < n`, the divisor is not the count that bounds the index.

    The length of another array is taken to be that count.
    """
    index = next(filter(_counts_along_grid, steps), None)
    if index is None or not any(_is_frequency(factor) for step in steps for factor in _factors(step)):
        return None
    guards = (guard for term in _terms(index) for guard in kernel.ranges.guards.on(term, Place(index.block)))
    bounds = _parameters_behind([guard.other for guard in guards])
    divisors = _parameters_behind([step.args[-1] for step in steps if _is_share_of_a_count(step)])
    is_a_length = any(kernel.parameters[name].role is Role.EXTENT for name in divisors & kernel.parameters.keys())
    return index if bounds and divisors and bounds.isdisjoint(divisors) and not is_a_length else None


def _parameters_behind(values: list[Value]) -> set[str]:
    return {value.name for value in computed_from(values) if value.op == "param"}


def _factors(step: Value) -> list[Value]:
    return [inside(factor) for factor in step.args[:2]] if step.op in ("mul", "fma") else []


def _is_frequency(factor: Value) -> bool:
    return factor.op == "param" or is_loaded(factor) or _is_large_constant(factor)


def _is_large_constant(factor: Value) -> bool:
    return abs(factor.real(32) or 0) >= _LEAST_FREQUENCY


def _is_running_sum(step: Value) -> bool:
    return step.op == "add" and any(side.is_loop_phi and step in side.args for side in step.args)


def _is_rate_times_unknown(kernel: Kernel, step: Value) -> bool:
    """True for `omega * t[i]`, `k[j] * distance` or `377 * time`. A square is no such product."""
    factors = set(_factors(step))
    return len(factors) == 2 and all(
        _is_large_constant(factor) or not range_of(kernel, factor).is_bounded for factor in factors
    )


def _is_share_of_a_count(step: Value) -> bool:
    """True for the division in `2 * pi * i / n`."""
    return step.op in ("div", "rcp") and is_from_integer(inside(step.args[-1]))
