"""Invents the integer parameters that a launch leaves open. Each is taken for a size."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from math import prod

from ptxlint.analysis.cases.case import Sizing
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.values import Value, inside, is_arithmetic
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.block import BlockShape

_LARGE_SIZES = {
    2: tuple(1024 * odd for odd in range(9, 33, 2)),
    3: tuple(64 * count for count in range(5, 11)),
    4: (64, 96, 128),
    5: (32,),
}
"""By how many sizes the kernel multiplies together. A product that wrapped would make distinct indices collide."""
_BLOCKS = {Sizing.FEW_BLOCKS: 4, Sizing.ONE_BLOCK: 1}
_FIXED_SIZES = {Sizing.LARGE: _LARGE_SIZES[2][0], Sizing.SMALL: 16, Sizing.TINY: 4}
_ENDING_NEAR_THE_START = (Sizing.ONE_BLOCK, Sizing.RAGGED)
"""These show the block in which a size ends, so no size may be raised."""
_LARGE_QUOTIENT = 64
"""It is small, since the large sizes that it may multiply leave it no room in 32 bits."""
_LARGEST_DIVIDEND = 1 << 30
_ROWS_OF_A_TOTAL = 1 << 13
_MOST_FOLLOWED = 24
_AXES = ("%tid.x", "%tid.y", "%tid.z")

_Degrees = dict[Value, int]
"""For each parameter, the most factors that are parameters in any product that it is part of."""


class Sizes:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def of(self, value: Value, ordinal: int, sizing: Sizing, shape: BlockShape) -> int:
        """`ordinal` tells the large sizes apart. They ascend, as a range's start and end do."""
        large = _large_sizes(self._degrees.get(value, 1))
        if sizing is Sizing.LARGE:
            return large[ordinal % len(large)] * (_ROWS_OF_A_TOTAL if value in self._totals else 1)
        axes = self._compared_axes.get(value) if shape[1:] != (1, 1) else None
        return min(sized(sizing, prod(shape[axis] for axis in axes or (0,))), large[-1])

    def of_arrays(self, sizing: Sizing, shape: BlockShape) -> int:
        """Returns the one extent that all open axes of Numba's arrays share, so that the arrays fit each other."""
        rank = max((parameter.axis or 0) + 1 for parameter in self._kernel.parameters.values())
        large = _large_sizes(rank)[0]
        return large if sizing is Sizing.LARGE else min(sized(sizing, max(shape)), large)

    def of_dividends(self, numbers: Mapping[Value, int | float], sizing: Sizing) -> dict[Value, int]:
        """Returns a larger number for each size that the kernel divides by others, as in `count / (rows * columns)`.

        The quotient is then a size like the others. Otherwise it is 0 or 1, and a loop up to it never repeats.
        """
        found: dict[Value, int] = {}
        if sizing in _ENDING_NEAR_THE_START:
            return found
        for dividend, divisor in self._divisions:
            size = self._kernel.addresses.number(divisor, {**numbers, **found}) or 0
            if size > 0 and dividend in numbers:
                own = int(numbers[dividend])
                quotient = min(_LARGE_QUOTIENT if sizing is Sizing.LARGE else own, _LARGEST_DIVIDEND // size)
                found[dividend] = max(found.get(dividend, own), size * quotient)
        return found

    @cached_property
    def _divisions(self) -> list[tuple[Value, Value]]:
        """Each parameter that is divided by other sizes, rounding either way, with its divisor."""
        addresses, found = self._kernel.addresses, []
        for division in self._kernel.values_of("div"):
            if division.opcode.is_float:
                continue
            dividends, divisors = (addresses.values_in(addresses.of(side).terms) for side in division.args[:2])
            own = [value for value in dividends if value not in divisors]
            if divisors and len(own) == 1 and self._degrees.get(own[0]) == 1:
                found.append((own[0], division.args[1]))
        return found

    @cached_property
    def _degrees(self) -> _Degrees:
        kernel = self._kernel
        parameters = [
            value
            for value in kernel.ssa.parameters
            if value not in kernel.array_addresses
            and (value.name not in kernel.parameters or kernel.parameters[value.name].role is Role.SCALAR)
        ]
        degrees = {parameter: {parameter: 1} for parameter in parameters}
        for value in sorted(walk(parameters, self._integer_users), key=lambda value: value.order):
            if value.args:
                degrees[value] = _degrees_in(value, [degrees.get(inside(operand), {}) for operand in data_of(value)])
        return _highest_of_each(degrees.values())

    @cached_property
    def _totals(self) -> set[Value]:
        """The parameters that bound a thread's position times another size, as `n` does in `row * width + x < n`."""
        kernel, found = self._kernel, set[Value]()
        for test in kernel.values_of("setp"):
            for bound, index in (test.args[:2], test.args[1::-1]):
                if bound.op == "param" and self._degrees.get(bound) == 1 and not test.opcode.is_float:
                    products = [kernel.addresses.values_in([term]) for term in kernel.addresses.of(index).terms]
                    if any(_is_a_scaled_position(factors, bound) for factors in products):
                        found.add(bound)
        return found

    def _integer_users(self, value: Value) -> Iterator[Value]:
        users = self._kernel.users[value]
        return (user for user in users if is_arithmetic(user) and not user.opcode.is_float and user.op != "setp")

    @cached_property
    def _compared_axes(self) -> dict[Value, list[int]]:
        """For each parameter, the block's axes whose index it is first compared with."""
        found: dict[Value, list[int]] = {}
        for test in self._kernel.values_of("setp"):
            one, other = (set(behind(side, is_arithmetic, _MOST_FOLLOWED)) for side in test.args[:2])
            for bound, index in ((one, other), (other, one)):
                names = {value.name for value in index}
                axes = [axis for axis, name in enumerate(_AXES) if name in names]
                for parameter in (value for value in bound if value.op == "param" and axes):
                    found.setdefault(parameter, axes)
        return found


def sized(sizing: Sizing, extent: int) -> int:
    """Returns the size for a block of this extent."""
    if sizing is Sizing.RAGGED:
        return 7 * extent // 4 - 1 | 1
    return _BLOCKS[sizing] * extent if sizing in _BLOCKS else _FIXED_SIZES[sizing]


def _is_a_scaled_position(factors: list[Value], bound: Value) -> bool:
    has_another_size = any(factor.op == "param" and factor is not bound for factor in factors)
    return has_another_size and any(factor.name.startswith(("%tid", "%ctaid")) for factor in factors)


def _large_sizes(degree: int) -> tuple[int, ...]:
    return _LARGE_SIZES[min(max(degree, min(_LARGE_SIZES)), max(_LARGE_SIZES))]


def _degrees_in(value: Value, operands: list[_Degrees]) -> _Degrees:
    """Returns those of a value, from those of its operands."""
    if value.op in ("div", "rem", "shr"):
        divided = _raised(operands[0], -_highest(operands[1]))
        return {parameter: degree for parameter, degree in divided.items() if degree > 0}
    if value.op in ("mul", "mad") and "hi" not in value.opcode.qualifiers:
        left, right, *added = operands
        operands = [_raised(left, _highest(right)), _raised(right, _highest(left)), *added]
    return _highest_of_each(operands)


def _raised(degrees: _Degrees, by: int) -> _Degrees:
    return {parameter: min(degree + by, max(_LARGE_SIZES) + 1) for parameter, degree in degrees.items()}


def _highest(degrees: _Degrees) -> int:
    return max(degrees.values(), default=0)


def _highest_of_each(terms: Iterable[_Degrees]) -> _Degrees:
    highest: _Degrees = {}
    for term in terms:
        highest |= {parameter: degree for parameter, degree in term.items() if degree > highest.get(parameter, 0)}
    return highest
