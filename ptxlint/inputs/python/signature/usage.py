"""Learns what a kernel's arguments are from what it does with them.

One abstract pass over the syntax, into the device functions that it calls. A value remembers which arguments it is a
view of (`row = a[i]` is `a` less one dimension) and which it was computed from, so `x[col[k] + 1]` shows that `col`
is an array of integers. Branches are merged, and a loop is walked twice.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from types import FunctionType
from typing import Any, NamedTuple

from ..evaluate.source import keyword, last_name, parameters
from .arguments import dtype_named
from .functions import definition_of, outer_value, parameter_names, python_function

_MAX_CALL_DEPTH = 8
_MAX_CALLS = 400
_ARRAY_ATTRIBUTES = {"shape", "size", "ndim", "strides", "dtype", "itemsize", "nbytes", "T", "flat"}
_INDEX_ATTRIBUTES = {"threadIdx", "blockIdx", "blockDim", "gridDim", "laneid", "warpsize"}
_BIT_FUNCTIONS = {"popc", "clz", "ffs", "brev"}
_INTEGER_ATOMICS = {"and_", "or_", "xor", "inc", "dec", "cas", "compare_and_swap", "exch"}


class Kind(IntEnum):
    """The widest thing, other than arguments, that went into a value."""

    NONE = 0
    BOOL = 1
    LITERAL = 2
    INTEGER = 3
    FLOAT = 4
    COMPLEX = 5


@dataclass(eq=False)
class Use:
    """What was seen of one argument, of one field of its records, or of one item of a tuple."""

    ndim: int = 0
    needs_integer: bool = False
    needs_complex: bool = False
    is_rng_state: bool = False
    seems_integer: bool = False
    is_exponent: bool = False
    is_tested: bool = False
    is_computed_on: bool = False
    largest_index: int = 0
    fields: dict[str, Use] = field(default_factory=dict)
    items: list[Use] | None = None
    """The items that were seen, if the argument is a tuple."""
    stored: list[Value] = field(default_factory=list)
    compared: list[Value] = field(default_factory=list)
    lines: set[tuple[str, int]] = field(default_factory=set)


class Value(NamedTuple):
    kind: Kind = Kind.NONE
    views: frozenset[tuple[Use, int]] = frozenset()
    """Each argument that the value is a view of, and how many of its dimensions were subscripted."""
    terms: frozenset[Use] = frozenset()
    """The arguments that must be integers if the value is one."""
    sources: frozenset[Use] = frozenset()
    """The value is complex if one of these arguments is."""
    items: tuple[Value, ...] | None = None
    """The items, if the value is a tuple."""

    def merged(self, other: Value) -> Value:
        items = self.items or other.items
        if self.items and other.items and len(self.items) == len(other.items):
            items = tuple(map(Value.merged, self.items, other.items))
        return Value(
            max(self.kind, other.kind),
            self.views | other.views,
            self.terms | other.terms,
            self.sources | other.sources,
            items,
        )


INTEGER = Value(Kind.INTEGER)


def find_uses(function: FunctionType) -> list[Use]:
    uses = [Use() for _ in range(function.__code__.co_argcount)]
    rest = [Use(items=[]) for _ in parameter_names(function)[len(uses) :]]
    walk = _Walk(function, [], iter(range(_MAX_CALLS)))
    walk.call([_view([(use, 0)]) for use in uses], {}, *(_view([(use, 0)]) for use in rest))
    uses += rest
    for use in uses:
        _share_dimensions(use, 0)
    return uses


def _share_dimensions(use: Use, outer: int) -> None:
    """`a["x"][i]` is `a[i]["x"]`, so a field's subscripts were counted from the argument's first. Part them here."""
    if use.fields and not use.ndim and not outer:
        use.ndim = min(part.ndim for part in use.fields.values())
    for item in use.items or ():
        _share_dimensions(item, 0)
    for part in use.fields.values():
        _share_dimensions(part, max(use.ndim, outer))
    use.ndim = max(use.ndim - outer, 0)


def _view(views: list[tuple[Use, int]]) -> Value:
    uses = frozenset(use for use, _ in views)
    return Value(Kind.NONE, frozenset(views), uses, uses)


def _whole_argument(value: Value) -> Use | None:
    (use, depth), *others = value.views or [(None, 1)]
    return None if depth or others else use


def _tuple_items(value: Value, count: int) -> tuple[Value, ...] | None:
    """The items of an argument that is a tuple, which is now known to have `count` or more."""
    use = _whole_argument(value)
    if not use or use.items is None:
        return value.items
    use.items += [Use() for _ in range(count - len(use.items))]
    return tuple(_view([(item, 0)]) for item in use.items)


def _constant(value: object) -> Value:
    if isinstance(value, tuple):
        return Value(items=tuple(map(_constant, value)))
    name = dtype_named(str(getattr(value, "dtype", type(value).__name__))) or ""
    kinds = {"b": Kind.BOOL, "i": Kind.LITERAL, "u": Kind.LITERAL, "f": Kind.FLOAT, "c": Kind.COMPLEX}
    return Value(kinds.get(name[:1], Kind.NONE))


def _merged(values: list[Value]) -> Value:
    result = Value()
    for value in values:
        result = result.merged(value)
    return result


def _computed(values: list[Value]) -> Value:
    result = _merged(values)._replace(views=frozenset(), items=None)
    for use in result.terms:
        use.is_computed_on = True
    return result


def _integer(value: Value) -> Value:
    for use in value.terms:
        use.needs_integer = True
    for item in value.items or ():
        _integer(item)
    return value


def _dimensions(value: Value, count: int) -> None:
    for use, depth in value.views:
        use.ndim = max(use.ndim, depth + count)


class _Walk:
    """One call of one function."""

    def __init__(self, function: FunctionType, callers: list[FunctionType], budget: Any) -> None:
        self._function = function
        self._callers = callers
        self._budget = budget
        self._names: dict[str, Value] = {}
        self._result = Value()

    def call(self, arguments: list[Value], keywords: dict[str, Value], rest: Value | None = None) -> Value:
        """`rest` is a `*rest` of unknown length that follows the arguments."""
        definition = definition_of(self._function)
        if definition and next(self._budget, None) is not None:
            names = [item.arg for item in parameters(definition) if item.arg not in keywords]
            missing = len(names) - len(definition.args.defaults) - len(arguments)
            if rest and missing > 0:
                arguments, rest = [*arguments, *(_tuple_items(rest, missing) or ())], None
            self._names = dict(zip(names, arguments, strict=False)) | keywords
            if definition.args.vararg:
                self._names[definition.args.vararg.arg] = rest or Value(items=tuple(arguments[len(names) :]))
            self._block(definition.body)
        return self._result

    def _block(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value), value)
            case ast.AugAssign(target, op, value):
                result = self._binary(self._value(target), op, self._value(value))
                counts = (
                    isinstance(target, ast.Name | ast.Subscript)
                    and result.kind == Kind.LITERAL
                    and isinstance(op, ast.Add)
                    and getattr(value, "value", None) == 1
                )
                self._assign(target, result._replace(kind=Kind.INTEGER) if counts else result, value)
            case ast.Return(ast.expr() as value):
                self._result = self._result.merged(self._value(value))
            case ast.If(test, body, orelse):
                self._test(test)
                self._either(lambda: self._block(body), lambda: self._block(orelse))
            case ast.While(test, body, orelse):
                for _ in range(self._passes(node)):
                    self._test(test)
                    self._either(lambda: self._block(body), lambda: self._block(orelse))
            case ast.For(target, items, body, orelse):
                item = self._iterated(self._value(items))
                for _ in range(self._passes(node)):
                    self._assign(target, item, None)
                    self._either(lambda: self._block(body), lambda: self._block(orelse))
            case ast.Expr(value) | ast.Assert(value):
                self._value(value)

    def _passes(self, loop: ast.For | ast.While) -> int:
        """Two passes show what one iteration hands to the next. Two at every level of a nest would be exponential."""
        inner = (node for item in loop.body for node in ast.walk(item))
        return 1 if any(isinstance(node, ast.While | type(loop)) for node in inner) else 2

    def _either(self, first: Callable[[], None], second: Callable[[], None]) -> None:
        before = dict(self._names)
        first()
        after, self._names = self._names, before
        second()
        for name, value in after.items():
            self._names[name] = value.merged(self._names.get(name, Value()))

    def _assign(self, target: ast.expr, value: Value, written: ast.expr | None) -> None:
        match target:
            case ast.Name(name):
                self._names[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                if isinstance(written, ast.Attribute) and written.attr in ("shape", "strides"):
                    _dimensions(self._value(written.value), len(parts))
                if (use := _whole_argument(value)) and use.items is None and not use.ndim and not use.fields:
                    use.items = []
                items = _tuple_items(value, len(parts))
                items = items if len(items or ()) == len(parts) else None
                for part, item in zip(parts, items or [self._iterated(value)] * len(parts), strict=True):
                    self._assign(part, item, None)
            case _:
                self._store(self._value(target), value)

    def _store(self, place: Value, value: Value) -> None:
        for use, _ in place.views:
            use.stored.append(value)

    def _iterated(self, value: Value) -> Value:
        if items := _tuple_items(value, 1):
            return _merged(list(items))
        return self._indexed(value, 1, 1) if value.views else value

    def _indexed(self, value: Value, axes: int, consumed: int) -> Value:
        _dimensions(value, axes)
        return _view([(use, min(depth + consumed, 8)) for use, depth in value.views])._replace(
            kind=value.kind if not value.views else Kind.NONE
        )

    def _test(self, node: ast.expr) -> Value:
        for use, _ in self._value(node).views:
            use.is_tested = True
        return Value(Kind.BOOL)

    def _value(self, node: ast.expr) -> Value:
        value = self._evaluate(node)
        for use in value.sources:
            use.lines.add((self._function.__code__.co_filename, node.lineno))
        return value

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value):
                return _constant(value)
            case ast.Name(name):
                return self._names[name] if name in self._names else _constant(self._outer(node))
            case ast.Tuple(items):
                return Value(items=tuple(map(self._value, items)))
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.BinOp(left, op, right):
                return self._binary(self._value(left), op, self._value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return self._test(operand)
            case ast.UnaryOp(op, operand):
                result = _computed([self._value(operand)])
                return _integer(result) if isinstance(op, ast.Invert) else result
            case ast.BoolOp(_, operands):
                return _merged(list(map(self._test, operands)))
            case ast.IfExp(test, chosen, other):
                self._test(test)
                return self._value(chosen).merged(self._value(other))
            case ast.Compare():
                return self._compare(node)
            case ast.Call():
                return self._call(node)
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.expr):
                self._value(part)
        return Value()

    def _outer(self, node: ast.expr) -> Any:
        """The object that a dotted name from outside the function stands for, or None."""
        if isinstance(node, ast.Attribute):
            return getattr(self._outer(node.value), node.attr, None)
        return (
            outer_value(self._function, node.id) if isinstance(node, ast.Name) and node.id not in self._names else None
        )

    def _attribute(self, node: ast.Attribute) -> Value:
        if not _INDEX_ATTRIBUTES.isdisjoint([node.attr, last_name(node.value)]):
            return INTEGER
        if (outer := self._outer(node)) is not None:
            return _constant(outer)
        owner = self._value(node.value)
        if node.attr in _ARRAY_ATTRIBUTES:
            _dimensions(owner, 1)
            return owner if node.attr in ("T", "flat") else INTEGER
        if node.attr in ("real", "imag"):
            if owner.kind != Kind.COMPLEX and (owner.views or len(owner.sources) == 1):
                for use in owner.sources:
                    use.needs_complex = True
            # It may be the parts of a whole array, as an atomic takes them.
            return Value(Kind.FLOAT, owner.views)
        return self._field(owner, node.attr)

    def _field(self, owner: Value, name: str) -> Value:
        return _view([(use.fields.setdefault(name, Use()), depth) for use, depth in owner.views])

    def _subscript(self, node: ast.Subscript) -> Value:
        owner = self._value(node.value)
        key = node.slice.value if isinstance(node.slice, ast.Constant) else self._outer(node.slice)
        if isinstance(key, str):
            return self._field(owner, key)
        if isinstance(key, int):
            if isinstance(node.value, ast.Attribute) and node.value.attr in ("shape", "strides"):
                _dimensions(self._value(node.value.value), key + 1)
            if (items := _tuple_items(owner, key + 1)) and key < len(items):
                return items[key]
            for use, _ in owner.views:
                use.largest_index = max(use.largest_index, key)
        return self._element(owner, node.slice)

    def _element(self, owner: Value, index: ast.expr) -> Value:
        axes = consumed = 0
        for part in index.elts if isinstance(index, ast.Tuple) else [index]:
            if isinstance(part, ast.Slice):
                axes += 1
                for bound in filter(None, (part.lower, part.upper, part.step)):
                    _integer(self._value(bound))
            elif not (isinstance(part, ast.Constant) and part.value in (None, ...)):
                count = len(_integer(self._value(part)).items or [part])
                axes, consumed = axes + count, consumed + count
        items = _tuple_items(owner, 1)
        return _merged(list(items)) if items else self._indexed(owner, axes, consumed)

    def _binary(self, left: Value, op: ast.operator, right: Value) -> Value:
        result = _computed([left, right])
        if isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor | ast.LShift | ast.RShift):
            return _integer(result)
        if isinstance(op, ast.Div):
            return Value(max(result.kind, Kind.FLOAT), sources=result.sources)
        if isinstance(op, ast.Pow):
            for use in right.terms:
                use.is_exponent = True
        if isinstance(op, ast.Mod | ast.FloorDiv) and result.kind <= Kind.INTEGER:
            for use in result.terms:
                use.seems_integer = True
        if isinstance(op, ast.Mult) and result.kind == Kind.INTEGER and result.terms:
            # `i * dx` is as likely as `row * width`.
            return result._replace(kind=Kind.LITERAL)
        return result

    def _compare(self, node: ast.Compare) -> Value:
        values = list(map(self._value, [node.left, *node.comparators]))
        for op, left, right, written in zip(node.ops, values, values[1:], node.comparators, strict=False):
            # A float is compared with 0 too, but `mode == 2` is an integer's test.
            if (
                isinstance(op, ast.Eq | ast.NotEq)
                and right.kind == Kind.LITERAL
                and not right.terms
                and getattr(written, "value", 1) != 0
            ):
                right = INTEGER
            if right.kind == Kind.BOOL:
                for use, _ in left.views:
                    use.is_tested = True
            elif max(left.kind, right.kind) <= Kind.INTEGER:
                for one, other in ((left, right), (right, left)):
                    for use in one.terms:
                        use.compared.append(other)
        return Value(Kind.BOOL)

    def _call(self, node: ast.Call) -> Value:
        name = last_name(node.func)
        arguments, rest = list[Value](), None
        for item in node.args:
            if not isinstance(item, ast.Starred):
                arguments.append(self._value(item))
            elif (spread := self._value(item.value)).items is not None:
                arguments += spread.items
            elif use := _whole_argument(spread):
                use.items, rest = use.items or [], spread
        keywords = {item.arg: self._value(item.value) for item in node.keywords if item.arg}
        callee = self._outer(node.func)
        first = arguments[0] if arguments else Value()
        if name.startswith("xoroshiro128p_") and arguments and not python_function(callee):
            _dimensions(first, 1)
            for use, _ in _merged([first, *(first.items or ())]).views:
                use.is_rng_state = True
            _integer(_merged(arguments[1:]))
            return Value(Kind.FLOAT)
        if function := python_function(callee):
            callers = [*self._callers, self._function]
            if function in callers or len(callers) > _MAX_CALL_DEPTH:
                return Value()
            return _Walk(function, callers, self._budget).call(arguments, keywords, rest)
        if isinstance(node.func, ast.Attribute):
            if last_name(node.func.value) == "atomic" and arguments:
                return self._atomic(name, node, arguments)
            if callee is None:
                owner = self._value(node.func.value)
                if name != "conjugate" and name != "view":
                    _dimensions(owner, 1)
                return _computed([owner]) if name == "conjugate" else Value()
        return self._builtin(
            getattr(callee, "__name__", None) or getattr(callee, "name", name), callee, node, arguments
        )

    def _atomic(self, name: str, node: ast.Call, arguments: list[Value]) -> Value:
        indexed = name != "compare_and_swap" and len(arguments) > 2
        place = self._element(arguments[0], node.args[1]) if indexed else self._indexed(arguments[0], 1, 1)
        operand = arguments[-1]
        counts = operand.kind == Kind.LITERAL and not operand.terms
        self._store(place, INTEGER if counts else operand)
        return _integer(place) if name in _INTEGER_ATOMICS else place

    def _builtin(self, name: str, callee: Any, node: ast.Call, arguments: list[Value]) -> Value:
        first = arguments[0] if arguments else Value()
        if name in ("grid", "gridsize"):
            count = getattr(node.args[0], "value", 1) if node.args else 1
            return Value(items=(INTEGER,) * count) if count in (2, 3) else INTEGER
        if name in ("range", "prange") or name in _BIT_FUNCTIONS:
            _integer(_merged(arguments))
            return INTEGER
        if name == "len":
            _dimensions(first, 1)
            return INTEGER
        if name in ("enumerate", "zip"):
            items = [self._iterated(item) for item in arguments]
            return Value(items=(Value(items=(INTEGER, items[0]) if name == "enumerate" else tuple(items)),))
        if name in ("min", "max", "fma"):
            return _computed(arguments if len(arguments) > 1 else [self._iterated(first)])
        if name == "abs":
            return _computed(arguments)._replace(sources=frozenset(), kind=min(first.kind, Kind.FLOAT))
        if name == "selp":
            return _merged(arguments[1:])
        if name.startswith("shfl") and len(arguments) == 3:
            _integer(_merged(arguments[::2]))
            return _computed([arguments[1]])
        if name == "pow" and len(arguments) == 2:
            self._binary(first, ast.Pow(), arguments[1])
        result = _computed(arguments)
        if getattr(callee, "__module__", None) == "cmath":
            return Value(Kind.COMPLEX)
        if name == "array":
            # A shared or local array: its elements are what it is declared with.
            written = keyword(node, "dtype") or (node.args[1] if len(node.args) > 1 else node)
            name = last_name(written)
        if dtype := dtype_named(name):
            return Value({"b": Kind.BOOL, "f": Kind.FLOAT, "c": Kind.COMPLEX}.get(dtype[0], Kind.INTEGER))
        return Value(Kind.FLOAT, sources=result.sources) if arguments else Value()
