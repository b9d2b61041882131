"""The values that `facts` works with: Python's own numbers, strings, None, tuples and dicts, and the classes here."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from ..evaluate.origins import OPERATORS
from ..evaluate.scopes import Origin
from ..evaluate.source import last_name

Value = Any
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}


_USUAL_RANK = 3


class Formula(NamedTuple):
    function: Callable[..., Any]
    operands: tuple[Value, ...]


@dataclass(frozen=True)
class Unknown:
    key: object
    """Two unknowns with equal keys are the same value."""
    inputs: frozenset[object] = field(default=frozenset(), compare=False)
    """The keys of the unknowns that it was computed from. Tests that share one may be correlated."""
    is_number: bool = field(default=False, compare=False)
    is_sequence: bool = field(default=True, compare=False)
    """False if it is certainly no tuple or list."""
    divisor: Value = field(default=None, compare=False)
    """The value is `dividend` divided by this and rounded up."""
    dividend: Value = field(default=None, compare=False)
    formula: Formula | None = field(default=None, compare=False)
    """How it follows from other values, if they are numbers."""
    extents: tuple[Value, ...] = field(default=(), compare=False)
    """Its likely length along the first axes, if it is an array."""
    has_exact_extents: bool = field(default=False, compare=False)
    name: str = field(default="", compare=False)
    """The dotted name of a builtin or of something in a library."""
    written: ast.expr | None = field(default=None, compare=False)
    """The expression that names it best."""

    @property
    def spelling(self) -> str:
        return ast.unparse(self.written) if self.written else ""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Keys nest and share their parts, so hashing each afresh would take exponential time.
        return hash(self.key)


class RoundedUp(int):
    """A size divided by `divisor` and rounded up, where that leaves some over."""

    divisor: int


@dataclass(frozen=True)
class Array:
    shape: tuple[Value, ...]
    is_view: bool = False
    """It may be a part of a larger array."""


@dataclass(frozen=True)
class SizeOf:
    """The function of `array.size`. It gives the first extent, since whatever divides that divides the size."""

    array: Unknown

    def __call__(self, first_extent: int) -> int:
        return first_extent


@dataclass(frozen=True)
class Defined:
    """A module, class or function of the user's."""

    origin: Origin
    receiver: Constructed | None = None
    """The instance that a method is bound to."""


@dataclass(frozen=True)
class Constructed:
    """An instance of a class of the user's."""

    of: Origin
    call: Origin | None


def unknown(key: object, parts: Iterable[Value] = (), *, is_number: bool = False) -> Unknown:
    inputs = frozenset().union(*map(inputs_of, parts)) or frozenset([key])
    return Unknown(key, inputs, is_number, is_sequence=not is_number)


def computed(result: Unknown, function: Callable[..., Any], *operands: Value) -> Unknown:
    return replace(result, formula=Formula(function, operands))


def same_as(result: Unknown, value: Value) -> Unknown:
    """`result` keeps its own key, since the two are only likely to be equal."""
    return replace(computed(result, same, value), extents=getattr(value, "extents", ()))


def same(value: Value) -> Value:
    return value


def all_true(*tests: object) -> bool:
    return all(tests)


def any_true(*tests: object) -> bool:
    return any(tests)


def extents_of(array: Value) -> tuple[Value, ...]:
    """Where nothing is known of them, they are unknowns of their own."""
    if isinstance(array, Unknown):
        others = (unknown(("extent", array, axis)) for axis in range(len(array.extents), _USUAL_RANK))
        return (*array.extents, *others)
    return array.shape if isinstance(array, Array) else ()


def array_of_extent(value: Value) -> Unknown | None:
    """The array, if `value` is one of the unknowns that `extents_of` made for it."""
    match value:
        case Unknown(key=("extent", Unknown() as array, int())):
            return array
    return None


def is_shape(value: Value) -> bool:
    """True for the `shape` of an array whose rank is not known."""
    return isinstance(value, Unknown) and value.formula is not None and value.formula.function is _as_shape


def axes_of(value: Value) -> tuple[Value, ...]:
    """The three sizes of a grid or a block."""
    if isinstance(value, int) or (isinstance(value, Unknown) and not value.is_sequence):
        value = (value,)
    if isinstance(value, tuple) and 1 <= len(value) <= 3:
        return (*value, 1, 1)[:3]
    # The items of an unknown tuple, keyed as a subscript of it is.
    return tuple(unknown((value if isinstance(value, Unknown) else object(), axis)) for axis in range(3))


def sizes_in(shape: Value) -> tuple[Value, ...]:
    """The extents that a size, a tuple of sizes or another array's shape asks for."""
    if is_shape(shape):
        return tuple(shape.formula.operands)
    return shape if isinstance(shape, tuple) else () if shape is None else (shape,)


def member(owner: Unknown, name: str) -> Unknown:
    result = unknown((owner.key, name), [owner], is_number=name in ("size", "ndim"))
    if name == "shape":
        return computed(result, _as_shape, *extents_of(owner))
    return computed(result, SizeOf(owner), extents_of(owner)[0]) if name == "size" else result


def _as_shape(*extents: int) -> tuple[int, ...]:
    return extents


def item_of(owner: Value, key: Value) -> Value:
    if isinstance(owner, tuple) and isinstance(key, int) and -len(owner) <= key < len(owner):
        return owner[key]
    if isinstance(owner, dict) and is_constant(key) and key in owner:
        return owner[key]
    is_size = isinstance(owner, Unknown) and isinstance(owner.key, tuple) and owner.key[-1] == "shape"
    result = unknown((key_of(owner), key_of(key)), [owner, key], is_number=is_size)
    if is_size and isinstance(key, int) and 0 <= key < len(sizes_in(owner)):
        return same_as(result, sizes_in(owner)[key])
    is_quotient_or_rest = isinstance(owner, Unknown) and owner.formula and owner.formula.function is divmod
    return computed(result, operator.getitem, owner, key) if is_quotient_or_rest else result


def library(name: str) -> Unknown:
    return Unknown(name, frozenset([name]), name=name)


def inputs_of(value: Value) -> frozenset[object]:
    if isinstance(value, Unknown):
        return value.inputs
    parts = value.shape if isinstance(value, Array) else value if isinstance(value, tuple) else ()
    return frozenset().union(*map(inputs_of, parts))


def is_constant(value: Value) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return value is None or isinstance(value, int | float | complex | str)


def is_comparison(value: Value) -> bool:
    function = value.formula.function if isinstance(value, Unknown) and value.formula else None
    return function in (*_COMPARISONS.values(), operator.not_, all_true, any_true)


def is_number(value: Value) -> bool:
    return value.is_number if isinstance(value, Unknown) else isinstance(value, int | float | complex)


def integer(value: Value) -> int | None:
    return int(value) if isinstance(value, int) else None


def key_of(value: Value) -> object:
    return tuple(map(key_of, value)) if isinstance(value, tuple) else id(value) if isinstance(value, dict) else value


def arithmetic(op: type, left: Value, right: Value) -> Value:
    """For operands that are not arrays."""
    if op is ast.Add and isinstance(left, tuple) and isinstance(right, tuple):
        return left + right
    if op is ast.Mult and isinstance(left, tuple) and isinstance(right, int) and right <= 8:
        return left * right
    if op in OPERATORS and isinstance(left, int | float) and isinstance(right, int | float):
        try:
            if op not in (ast.Pow, ast.LShift) or right <= 64:
                return OPERATORS[op](left, right)
        except (ArithmeticError, TypeError, ValueError):
            pass
    result = unknown((op, key_of(left), key_of(right)), (left, right), is_number=is_number(left) and is_number(right))
    is_sequence = op is ast.Mult or (op is ast.Add and not is_number(left) and not is_number(right))
    extents = getattr(left, "extents", ()) or getattr(right, "extents", ())
    result = replace(result, is_sequence=is_sequence and not result.is_number, extents=extents)
    is_arithmetic = op in OPERATORS and all(map(_may_be_number, (left, right)))
    return computed(result, OPERATORS[op], left, right) if is_arithmetic else result


def _may_be_number(value: Value) -> bool:
    return isinstance(value, int | float) or (isinstance(value, Unknown) and sizes_in(value) == (value,))


def product(sizes: Sequence[Value]) -> Value:
    result = sizes[0] if sizes else 1
    for size in sizes[1:]:
        result = arithmetic(ast.Mult, result, size)
    return result


def compare(op: type, left: Value, right: Value) -> Value:
    if op in (ast.Is, ast.IsNot) and (left is None or right is None):
        if not isinstance(left, Unknown) and not isinstance(right, Unknown):
            return (left is right) == (op is ast.Is)
    elif op in _COMPARISONS and is_constant(left) and is_constant(right):
        try:
            return _COMPARISONS[op](left, right)
        except TypeError:
            pass
    result = unknown((op, key_of(left), key_of(right)), (left, right))
    return computed(result, _COMPARISONS[op], left, right) if op in _COMPARISONS else result


def rounded_up(quotient: Value, size: Value, divisor: Value) -> Value:
    """Marks `quotient` as `size / divisor` rounded up, unless that is known to fit exactly."""
    if isinstance(quotient, Unknown):
        return replace(quotient, is_sequence=False, divisor=divisor, dividend=size, name="")
    if not isinstance(quotient, int) or not isinstance(divisor, int) or quotient * divisor == size:
        return quotient
    marked = RoundedUp(quotient)
    marked.divisor = divisor
    return marked


def with_rounding(node: ast.expr, result: Value, value_of: Callable[[ast.expr], Value]) -> Value:
    """`result`, which is the value of `node`, marked if `node` rounds up a quotient, or rounds to a power of two."""
    match node:
        case ast.BinOp(ast.Constant(2), ast.Pow(), bits) | ast.BinOp(ast.Constant(1), ast.LShift(), bits):
            if isinstance(result, Unknown) and (size := _size_with_bits(bits)):
                return computed(replace(result, is_sequence=False), next_power_of_2, value_of(size))
        case ast.UnaryOp(ast.USub(), ast.BinOp(ast.UnaryOp(ast.USub(), size), ast.FloorDiv(), divisor)):
            return rounded_up(result, value_of(size), value_of(divisor))
        case ast.BinOp(ast.BinOp(size, ast.FloorDiv(), divisor), ast.Add(), ast.Constant(1)) | ast.BinOp(
            ast.Constant(1), ast.Add(), ast.BinOp(size, ast.FloorDiv(), divisor)
        ):
            match size:
                case ast.BinOp(whole, ast.Sub(), ast.Constant(1)):
                    size = whole
            return rounded_up(result, value_of(size), value_of(divisor))
        case ast.Call(ast.Name("ceil") | ast.Attribute(_, "ceil"), [ast.BinOp(size, ast.Div(), divisor)]):
            return rounded_up(result, value_of(size), value_of(divisor))
        case ast.BinOp(total, ast.FloorDiv(), divisor) | ast.Call(
            ast.Name("int"), [ast.BinOp(total, ast.Div(), divisor)]
        ):
            terms = [(sign, value_of(term)) for sign, term in _terms(total, 1)]
            step = value_of(divisor)
            for index, (sign, term) in enumerate(terms):
                if sign == 1 and _is_one_less(terms[:index] + terms[index + 1 :], step):
                    return rounded_up(result, term, step)
    return result


def next_power_of_2(size: int) -> int:
    return 1 << max(0, int(size) - 1).bit_length()


def _size_with_bits(bits: ast.expr) -> ast.expr | None:
    """Returns `n` for `ceil(log2(n))` and for `(n - 1).bit_length()`."""
    match bits:
        case ast.Call(ast.Name("int"), [inner]):
            return _size_with_bits(inner)
        case ast.Call(outer, [ast.Call(inner, [size])]) if (last_name(outer), last_name(inner)) == ("ceil", "log2"):
            return size
        case ast.Call(ast.Attribute(ast.BinOp(size, ast.Sub(), ast.Constant(1)), "bit_length")):
            return size
    return None


def _terms(node: ast.expr, sign: int) -> list[tuple[int, ast.expr]]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return _terms(node.left, sign) + _terms(node.right, sign if isinstance(node.op, ast.Add) else -sign)
    return [(sign, node)]


def _is_one_less(terms: list[tuple[int, Value]], divisor: Value) -> bool:
    if isinstance(divisor, int) and all(isinstance(value, int) for _, value in terms):
        return bool(terms) and sum(sign * value for sign, value in terms) == divisor - 1
    return terms in ([(1, divisor), (-1, 1)], [(-1, 1), (1, divisor)])
