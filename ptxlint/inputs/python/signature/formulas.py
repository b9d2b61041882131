"""Spells the host's arithmetic as `core.formulas` does, so that it can leave the worker."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..evaluate.origins import OPERATORS
from .values import (
    Array,
    SizeOf,
    Unknown,
    Value,
    all_true,
    any_true,
    array_of_extent,
    extents_of,
    is_shape,
    next_power_of_2,
    same,
    unknown,
)

Formula = Any
"""A number, the name of an unknown, or an operator followed by its operands. None where there is no formula."""
_SPELLINGS: dict[Callable[..., Any], str] = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "truediv",
    operator.floordiv: "floordiv",
    operator.mod: "mod",
    operator.and_: "&",
    operator.or_: "|",
    OPERATORS[ast.LShift]: "<<",
    operator.rshift: ">>",
    operator.not_: "not",
    all_true: "and",
    any_true: "or",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
    operator.ne: "!=",
    min: "min",
    max: "max",
    int: "int",
    math.ceil: "ceil",
    math.floor: "floor",
    math.sqrt: "sqrt",
    next_power_of_2: "next_power_of_2",
}
_MOST_PARTS = 60


class Leaf(NamedTuple):
    """What an unknown's name stands for."""

    inputs: frozenset[object]
    is_extent: bool
    """It is an array's size, or one number of its shape."""
    is_opaque: bool
    """It is computed from its inputs, in a way that no formula shows."""


class Formulas:
    """The formulas of one launch, in which one value has one name."""

    def __init__(self, shaped: Sequence[Value] = ()) -> None:
        """The size of an array in `shaped` is spelled as the product of its extents, since its rank will be known."""
        self._first_extents = [extents[0] for extents in map(extents_of, shaped) if extents]
        self._names: dict[Unknown, str] = {}
        self._known: dict[Unknown, Formula] = {}
        self.leaves: dict[str, Leaf] = {}

    def of(self, value: Value, spelling: str = "") -> Formula:
        if isinstance(value, int):
            return int(value)
        if not isinstance(value, Unknown):
            return value if isinstance(value, float) and math.isfinite(value) else None
        if value not in self._known:
            spelling = spelling or value.spelling
            formula = self._computed(value, spelling)
            if formula is None or sum(1 for _ in parts(formula)) > _MOST_PARTS:
                formula = self._unknown(value, spelling)
            self._known[value] = formula
        return self._known[value]

    def shape(self, array: Value) -> tuple[Formula, ...] | None:
        """Where the rank is not known, it has more axes than the array may have."""
        if isinstance(array, Unknown) and (array.is_number or (array.extents and not array.has_exact_extents)):
            return None
        return tuple(map(self.of, extents_of(array))) or None

    def size(self, array: Value, spelling: str = "") -> Formula:
        """The number of an array's elements."""
        if isinstance(array, Array):
            return product(map(self.of, array.shape))
        if not isinstance(array, Unknown):
            return None
        if array.extents and array.has_exact_extents:
            if like := array_of_extent(array.extents[0]):
                return self.size(like, spelling)
            return product(self.of(extent) for extent in array.extents if not array_of_extent(extent))
        if not array.extents and extents_of(array)[0] in self._first_extents:
            return product(map(self.of, extents_of(array)))
        leaf = Leaf(array.inputs, is_extent=True, is_opaque=False)
        return self._named(unknown(("size", array)), spelling or _member(array, "size"), leaf)

    def _computed(self, value: Unknown, spelling: str) -> Formula:
        if not value.formula:
            return None
        function, operands = value.formula
        if function is same:
            return self.of(operands[0], spelling)
        if isinstance(function, SizeOf):
            return self.size(function.array, spelling)
        if function is operator.getitem and operands[1] in (0, 1):
            return self._applied(("floordiv", "mod")[operands[1]], operands[0].formula.operands)
        if function in (operator.eq, operator.ne) and all(map(is_shape, operands)):
            pairs = zip(*(shape.formula.operands for shape in operands), strict=False)
            are_equal = ("and", *(self._applied("==", pair) for pair in pairs))
            if None in are_equal:
                return None
            return are_equal if function is operator.eq else ("not", are_equal)
        if function is float:
            return self.of(operands[0], spelling) if operands else None
        if function is int and len(operands) == 1 and not getattr(operands[0], "formula", None):
            return self.of(operands[0], getattr(operands[0], "spelling", "") if _is_name(operands[0]) else spelling)
        if function not in _SPELLINGS or (function in (min, max) and len(operands) < 2):
            return None
        return self._applied(_SPELLINGS[function], operands)

    def _applied(self, name: str, operands: Iterable[Value]) -> Formula:
        formula = (name, *map(self.of, operands))
        return None if None in formula else formula

    def _unknown(self, value: Unknown, spelling: str) -> str:
        if array := array_of_extent(value):
            leaf = Leaf(array.inputs, is_extent=True, is_opaque=False)
            assert isinstance(value.key, tuple)
            return self._named(value, spelling or _member(array, f"shape[{value.key[2]}]"), leaf)
        is_member = isinstance(value.written, ast.Attribute | ast.Subscript) and not value.formula
        is_opaque = not is_member and value.inputs != {value.key}
        return self._named(value, spelling, Leaf(value.inputs, is_extent=False, is_opaque=is_opaque))

    def _named(self, value: Unknown, spelling: str, leaf: Leaf) -> str:
        name = self._names.setdefault(value, f"{spelling.partition('#')[0]}#{len(self._names)}")
        self.leaves.setdefault(name, leaf)
        return name


def _is_name(value: Value) -> bool:
    return isinstance(getattr(value, "written", None), ast.Name | ast.Attribute)


def _member(array: Unknown, name: str) -> str:
    return f"{array.spelling}.{name}" if array.spelling else ""


def product(formulas: Iterable[Formula]) -> Formula:
    factors = [factor for factor in formulas if factor != 1]
    if None in factors:
        return None
    if all(isinstance(factor, int) for factor in factors):
        return math.prod(factors)
    return functools.reduce(lambda left, right: ("*", left, right), factors)


def parts(formula: Formula) -> Iterator[Formula]:
    """Yields the formula and all that it is made of."""
    yield formula
    for operand in formula[1:] if isinstance(formula, tuple) else ():
        yield from parts(operand)


def unknowns(formulas: Iterable[Formula]) -> set[str]:
    return {part for formula in formulas for part in parts(formula) if isinstance(part, str)}


def substituted(formula: Formula, numbers: Mapping[str, int]) -> Formula:
    if not isinstance(formula, tuple):
        return numbers.get(formula, formula)
    operands = [substituted(operand, numbers) for operand in formula[1:]]
    return product(operands) if formula[0] == "*" else (formula[0], *operands)
