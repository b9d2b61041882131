"""The host's arithmetic on the sizes of a launch, which ties its grid, its scalars and its allocations together.

    cudaMalloc(&a, n * sizeof(float));              allocations[0] = ("*", "n", 4)
    scale<<<(n + 255) / 256, 256>>>(a, n);          grid[0] = ("/", ("+", "n", 255), 256), arguments[1] = "n"

Formulas are plain numbers, strings and tuples, so that they pass through JSON.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

_Item = TypeVar("_Item")

Formula = int | float | str | tuple[Any, ...]
"""A number; the name of an unknown whole number; or an operator of `OPERATORS` followed by its operands.

One name is one value throughout a launch. It is shown up to any `#`, after which a suffix tells namesakes apart.
"""


class Allocation(NamedTuple):
    """The memory that a pointer argument leads into."""

    size: Formula
    """In bytes."""
    offset: Formula = 0
    """Of the pointer, in bytes."""
    path: str = ""
    line: int = 0
    """Where it is allocated, or 0."""


class HostSizes(NamedTuple):
    """The sizes at one launch site. None stands for what has no formula, and so does a tuple's missing end."""

    grid: tuple[Formula | None, ...] = ()
    block: tuple[Formula | None, ...] = ()
    arguments: tuple[Formula | None, ...] = ()
    """The scalars, by position among the source's parameters."""
    allocations: tuple[Allocation | None, ...] = ()
    """By the same positions."""
    shapes: tuple[tuple[Formula | None, ...] | None, ...] = ()
    """Of Numba's arrays, by the same positions."""
    conditions: tuple[Formula, ...] = ()
    """These are true whenever the launch is reached: what the host asserts, and the tests on the way."""
    path: str = ""
    line: int = 0
    """Of the launch."""

    def argument(self, position: int | None) -> Formula | None:
        return item_at(self.arguments, position)

    def allocation(self, position: int | None) -> Allocation | None:
        return item_at(self.allocations, position)

    def shape(self, position: int | None) -> tuple[Formula | None, ...]:
        return item_at(self.shapes, position) or ()


def item_at(items: Sequence[_Item], position: int | None) -> _Item | None:
    """Returns None past the end, and where there is no position."""
    return items[position] if position is not None and 0 <= position < len(items) else None


def _truncated(dividend: int, divisor: int) -> int:
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


def next_power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _truncated,
    "%": lambda dividend, divisor: dividend - divisor * _truncated(dividend, divisor),
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "truediv": operator.truediv,
    "<<": lambda number, bits: number << bits if bits < 64 else None,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "not": operator.not_,
    "and": lambda *tests: all(tests),
    "or": lambda *tests: any(tests),
    "if": lambda test, chosen, other: chosen if test else other,
    "min": min,
    "max": max,
    "ceil": math.ceil,
    "floor": math.floor,
    "int": int,
    "sqrt": math.sqrt,
    "next_power_of_2": next_power_of_two,
}
"""`/` and `%` are C's, on whole numbers; `floordiv` and `mod` are Python's; `truediv` gives a float."""


def evaluate(formula: Formula | None, numbers: Mapping[str, int]) -> int | float | None:
    """Returns None if `numbers` lacks one of its unknowns, or if the arithmetic fails."""
    if isinstance(formula, str):
        return numbers.get(formula)
    if not isinstance(formula, tuple):
        return formula
    operands = [evaluate(operand, numbers) for operand in formula[1:]]
    try:
        result: int | float | None = None if None in operands else OPERATORS[formula[0]](*operands)
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        return None
    return result


def parts(formula: Formula | None) -> Iterator[Formula]:
    """Yields the formula and all that it is made of."""
    if formula is not None:
        yield formula
    for operand in formula[1:] if isinstance(formula, tuple) else ():
        yield from parts(operand)


def unknowns(*formulas: Formula | None) -> list[str]:
    """Returns their names, in the order of their first use."""
    return list(dict.fromkeys(part for formula in formulas for part in parts(formula) if isinstance(part, str)))
