"""Which offsets of a Triton kernel are computed in 32 bits, under one launch.

A program's id has 32 bits, and so has an integer argument under 2^31. Arithmetic takes its wider operand's type.
The body is interpreted once with those widths, and with the launch's numbers for its first and last program. Helpers
are followed. Both sides of an open test are taken, and a loop's body once.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any, Literal, NamedTuple

from ..decorated.messages import SeenOffset
from ..evaluate.failures import Unavailable
from ..evaluate.source import Location, keyword, last_name, parameters
from ..signature.functions import definition_of

_LARGEST = (1 << 31) - 1
_LEAST_ROW = 32
"""A smaller factor is a count of parts, such as 2 for a pair."""
_MAX_DEPTH = 4
_MOST_PRODUCTS = 16
_CONVERSIONS = ("to", "cast")
_HINTS = ("multiple_of", "max_contiguous", "max_constancy", "reshape", "view", "trans", "expand_dims", "broadcast_to")
_CHOICES: dict[str, Callable[[int, int], int]] = {"minimum": min, "min": min, "maximum": max, "max": max}
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda dividend, divisor: min(dividend, divisor - 1),
}


class Index(NamedTuple):
    """A program's id, or an integer that is loaded."""

    place: Location
    text: str
    is_loaded: bool = False
    is_width_known: bool = True
    is_remainder: bool = False
    """True for `pid % heads`, which is an inner coordinate."""
    table: str = ""
    """The tensor that it is loaded from."""


class Product(NamedTuple):
    source: Index
    place: Location
    size: Size
    is_wide: bool
    largest: int | None
    axes: frozenset[ast.Call]


class Size(NamedTuple):
    text: str
    role: Literal["stride", "length", "tile"] = "length"


class Tensor(NamedTuple):
    name: str
    elements: int | None = None
    item_bits: int | None = None
    """Of its integers: 0 for floats, and None where the launch does not show."""


class Number(NamedTuple):
    """What is known of a scalar, a tile or a pointer."""

    is_wide: bool = False
    ends: tuple[int, int] | None = None
    """Its last element in the grid's first program, and in its last."""
    indices: tuple[Index, ...] = ()
    """Those that it grows with."""
    size: Size | None = None
    """Set if it is a stride or a length, or a multiple of one."""
    products: tuple[Product, ...] = ()
    """Those among its terms, in the order in which they are added."""
    tensor: Tensor | None = None
    axes: frozenset[ast.Call] = frozenset()
    """The calls that give a tile its extents: `tl.arange`, or one that makes a block pointer."""
    constant: Any = NotImplemented
    """A `tl.constexpr` whose value is known."""
    items: tuple[Number, ...] = ()


class Access(NamedTuple):
    address: Number
    is_store: bool = False


UNKNOWN = Number(is_wide=True)
"""It is taken to be wide, so that nothing is reported of it."""


def constant(value: Any) -> Number:
    if isinstance(value, int):
        return Number(value > _LARGEST, (value, value), constant=value)
    return UNKNOWN._replace(constant=value)


def narrow_offsets(
    function: FunctionType, arguments: dict[str, Number], grid: Sequence[int | None], launch: Location | None
) -> list[SeenOffset]:
    accesses: list[Access] = []
    _Body(function, arguments, grid, accesses, depth=0).run()
    tables = {index.table for access in accesses for index in access.address.indices if index.table}
    return list(dict.fromkeys(offset for access in accesses for offset in _offsets_in(access, tables, launch)))


def _offsets_in(access: Access, tables: set[str], launch: Location | None) -> Iterator[SeenOffset]:
    address = access.address
    tensor = address.tensor or Tensor("")
    has_rows = tensor.name not in tables
    outermost = min(
        address.products, key=lambda product: (product.size.role == "tile", product.source.is_remainder), default=None
    )
    for product in address.products:
        index, size = product.source, product.size
        if not product.is_wide:
            yield SeenOffset(
                product.place,
                index.place,
                index.text,
                size.text,
                index.is_loaded,
                index.is_width_known,
                size.role,
                is_outermost=product is outermost,
                steps_over_rows=has_rows and not index.is_remainder and bool(address.axes - product.axes),
                is_stored=access.is_store,
                largest=product.largest,
                tensor=tensor.name,
                elements=tensor.elements,
                launch=launch,
            )


class _Body:
    def __init__(
        self,
        function: FunctionType,
        arguments: dict[str, Number],
        grid: Sequence[int | None],
        accesses: list[Access],
        depth: int,
    ) -> None:
        self._function = function
        self._names = dict(arguments)
        self._grid = grid
        self._accesses = accesses
        self._depth = depth
        self._returned: list[Number] = []

    def run(self) -> Number:
        """Notes the function's accesses, and gives what it returns."""
        definition = definition_of(self._function)
        self._run(definition.body if definition else [])
        return _either(*self._returned) if self._returned else UNKNOWN

    def _place(self, node: ast.expr | ast.stmt) -> Location:
        return self._function.__code__.co_filename, node.lineno, node.col_offset + 1

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.Assign(targets, value):
                    number = self._value(value)
                    for target in targets:
                        self._assign(target, number)
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._assign(target, self._value(value))
                case ast.AugAssign(target, op, value):
                    self._assign(target, self._value(ast.copy_location(ast.BinOp(target, op, value), statement)))
                case ast.Return(ast.expr() as value):
                    self._returned.append(self._value(value))
                case ast.Expr(value):
                    self._value(value)
                case ast.If():
                    self._branch(statement)
                case ast.For() | ast.While():
                    self._loop(statement)
                case ast.With():
                    self._run(statement.body)

    def _assign(self, target: ast.expr, number: Number) -> None:
        if isinstance(target, ast.Name):
            self._names[target.id] = number
        for position, part in enumerate(getattr(target, "elts", ())):
            self._assign(part, number.items[position] if position < len(number.items) else UNKNOWN)

    def _branch(self, statement: ast.If) -> None:
        outcome = self._value(statement.test).constant
        if outcome is not NotImplemented:
            self._run(statement.body if outcome else statement.orelse)
            return
        before = dict(self._names)
        self._run(statement.body)
        taken, self._names = self._names, before
        self._run(statement.orelse)
        for name, number in taken.items():
            self._names[name] = _either(number, self._names.get(name, number))

    def _loop(self, loop: ast.For | ast.While) -> None:
        counter = self._counter(loop.iter) if isinstance(loop, ast.For) else UNKNOWN
        stored = (node for node in ast.walk(loop) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        for name in {node.id for node in stored} & self._names.keys():
            self._names[name] = self._names[name]._replace(ends=None, constant=NotImplemented)
        if isinstance(loop, ast.For):
            self._assign(loop.target, counter)
        self._run(loop.body)

    def _counter(self, steps: ast.expr) -> Number:
        """Returns the loop's counter in its last iteration."""
        if not isinstance(steps, ast.Call) or not last_name(steps.func).endswith("range") or not steps.args:
            return UNKNOWN
        bounds = [self._value(bound) for bound in steps.args]
        if len(bounds) == 1:
            bounds.insert(0, constant(0))
        start, stop, step, *_ = *bounds, constant(1)
        ends = _combined(lambda end, length: end - length, stop, step)
        return Number(any(bound.is_wide for bound in bounds), ends, start.indices, products=start.products)

    def _value(self, node: ast.expr) -> Number:
        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name):
                known = self._function.__globals__.get(name, NotImplemented)
                return self._names.get(name) or constant(getattr(known, "value", known))
            case ast.Tuple(parts) | ast.List(parts):
                return UNKNOWN._replace(items=tuple(map(self._value, parts)))
            case ast.Subscript(owner, ast.Constant(int(position))):
                items = self._value(owner).items
                return items[position] if position < len(items) else UNKNOWN
            case ast.Subscript(owner, ast.Tuple() | ast.Slice() | ast.Constant(None)):
                return self._value(owner)
            case ast.BinOp(left, op, right):
                return self._arithmetic(node, type(op), self._value(left), self._value(right))
            case ast.IfExp(test, chosen, other):
                outcome = self._value(test).constant
                if outcome is NotImplemented:
                    return _either(self._value(chosen), self._value(other))
                return self._value(chosen if outcome else other)
            case ast.Call():
                return self._call(node)
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.expr):
                self._value(part)
        return UNKNOWN

    def _arithmetic(self, node: ast.BinOp, op: type, left: Number, right: Number) -> Number:
        if op not in _ARITHMETIC:
            return UNKNOWN
        is_wide, ends = left.is_wide or right.is_wide, _combined(_ARITHMETIC[op], left, right)
        result = Number(is_wide, ends, left.indices, axes=left.axes | right.axes)
        if op is ast.Mod:
            return result._replace(indices=tuple(index._replace(is_remainder=True) for index in left.indices))
        if op is ast.FloorDiv:
            return result._replace(size=left.size)
        if op is not ast.Sub:
            result = result._replace(indices=tuple(dict.fromkeys(left.indices + right.indices)))
        products = (left.products + right.products)[:_MOST_PRODUCTS]
        result = result._replace(products=products, tensor=left.tensor or right.tensor)
        if not result.indices and not result.tensor and not result.axes:
            return result._replace(size=left.size or right.size)
        if op is not ast.Mult or not result.indices:
            return result
        index, factor, written = (left, right, node.right) if left.indices else (right, left, node.left)
        largest = max(ends) if ends else None
        is_long = factor.ends is None or max(factor.ends) >= _LEAST_ROW
        size = Size(ast.unparse(written), factor.size.role if factor.size and is_long else "tile")
        if size.role == "tile" and products and (is_wide or (largest or 0) <= _LARGEST):
            return result
        source = min(index.indices, key=lambda candidate: candidate.is_remainder)
        product = Product(source, self._place(node), size, is_wide, largest, result.axes)
        # In `(batch * heads + head) * length`, the inner product only numbers the rows.
        inner = [earlier for earlier in products if is_wide and (earlier.largest or 0) > _LARGEST]
        return result._replace(products=(product, *inner))

    def _call(self, call: ast.Call) -> Number:
        name = last_name(call.func)
        operands = [self._value(argument) for argument in call.args]
        named = {item.arg: self._value(item.value) for item in call.keywords if item.arg}
        if helper := self._helper(call.func):
            return self._followed(helper, operands, named)
        is_method = isinstance(call.func, ast.Attribute) and not self._is_module(call.func.value)
        if is_method and isinstance(call.func, ast.Attribute):
            operands.insert(0, self._value(call.func.value))
        first = next(iter(operands), None) or next(iter(named.values()), UNKNOWN)
        if name in ("program_id", "num_programs"):
            return self._of_grid(call, first.constant)
        if name in _CONVERSIONS:
            after_the_value = call.args if is_method else call.args[1:]
            dtype = keyword(call, "dtype") or next(iter(after_the_value), None)
            return _converted(first, last_name(dtype) if dtype else "")
        if name in ("load", "store") or name.startswith("atomic_"):
            self._accesses.append(Access(first, is_store=name != "load"))
            return self._loaded(call, first) if name == "load" else UNKNOWN
        if name in ("make_block_ptr", "make_tensor_descriptor"):
            base = operands[0] if operands else named.get("base", UNKNOWN)
            # Triton adds the block's own offsets in 64 bits.
            self._accesses.append(Access(base._replace(axes=frozenset([call]))))
            return UNKNOWN
        if name == "arange" and operands:
            return Number(ends=_combined(operator.sub, operands[-1], constant(1)), axes=frozenset([call]))
        return _computed(name, operands) if operands else UNKNOWN

    def _is_module(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id not in self._names

    def _helper(self, callee: ast.expr) -> FunctionType | None:
        """Returns the user's own `@triton.jit` function of that name."""
        helper = getattr(self._global(callee), "fn", None)
        is_users = isinstance(helper, FunctionType) and not (helper.__module__ or "").startswith("triton.")
        return helper if is_users and self._depth < _MAX_DEPTH else None

    def _global(self, node: ast.expr) -> Any:
        """Returns what a name, or a module's attribute, stands for."""
        if not isinstance(node, ast.Attribute):
            return self._function.__globals__.get(getattr(node, "id", ""))
        owner = self._global(node.value)
        try:
            return getattr(owner, node.attr, None) if isinstance(owner, ModuleType) else None
        except Unavailable:
            return None

    def _followed(self, helper: FunctionType, operands: list[Number], named: dict[str, Number]) -> Number:
        definition = definition_of(helper)
        names = [parameter.arg for parameter in parameters(definition)] if definition else []
        arguments = dict.fromkeys(names, UNKNOWN) | dict(zip(names, operands, strict=False)) | named
        return _Body(helper, arguments, self._grid, self._accesses, self._depth + 1).run()

    def _of_grid(self, call: ast.Call, axis: Any) -> Number:
        count = self._grid[axis] if isinstance(axis, int) and axis in range(len(self._grid)) else None
        if last_name(call.func) == "num_programs":
            return Number(ends=(count, count) if count else None)
        return Number(ends=(0, count - 1) if count else None, indices=(Index(self._place(call), ast.unparse(call)),))

    def _loaded(self, call: ast.Call, address: Number) -> Number:
        if address.tensor is None or address.tensor.item_bits == 0:
            return UNKNOWN
        name, _, bits = address.tensor
        index = Index(self._place(call), "tl.load(...)", is_loaded=True, is_width_known=bits is not None, table=name)
        return Number(bits == 64, indices=(index,), axes=address.axes)


def _combined(operation: Callable[[int, int], int], left: Number, right: Number) -> tuple[int, int] | None:
    if left.ends is None or right.ends is None:
        return None
    try:
        return operation(left.ends[0], right.ends[0]), operation(left.ends[1], right.ends[1])
    except ZeroDivisionError:
        return None


def _converted(number: Number, dtype: str) -> Number:
    if dtype not in ("int32", "uint32"):
        return number._replace(is_wide=True)
    indices = tuple(index._replace(is_width_known=True) for index in number.indices)
    return number._replace(is_wide=False, indices=indices)


def _computed(function: str, operands: list[Number]) -> Number:
    first, last = operands[0], operands[-1]
    if function in _HINTS:
        return first
    if function == "where":
        return _either(*operands[-2:])
    if function in _CHOICES and len(operands) == 2:
        return _either(first, last)._replace(ends=_combined(_CHOICES[function], first, last))
    if function == "cdiv":
        ends = _combined(lambda size, step: -(-size // step), first, last)
        return Number(first.is_wide or last.is_wide, ends, first.indices)
    return UNKNOWN


def _either(first: Number, *others: Number) -> Number:
    """An index that some path widens counts as wide, since its author has chosen when it must be."""
    every = (first, *others)
    if all(other is first for other in others):
        return first
    return Number(
        is_wide=any(number.is_wide for number in every),
        indices=tuple(dict.fromkeys(index for number in every for index in number.indices)),
        size=next(filter(None, (number.size for number in every)), None),
        products=tuple(dict.fromkeys(product for number in every for product in number.products))[:_MOST_PRODUCTS],
        tensor=next(filter(None, (number.tensor for number in every)), None),
        axes=frozenset(axis for number in every for axis in number.axes),
        items=tuple(_either(*items) for items in zip(*(number.items for number in every), strict=False)),
    )
