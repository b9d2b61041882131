"""Reads the type of a launch's argument from how the argument is made."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import keyword, last_name
from .arguments import RNG_STATE, Argument, array, dtype_named, scalar
from .libraries import ARRAY_LIBRARIES, CONVERTING, KEEPING_METHODS, RANDOM, SHAPED

_MAX_DEPTH = 20


class ArgumentReader:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._known: dict[Origin, Argument] = {}
        self._depth = 0
        self.records: dict[str, Origin] = {}
        """The structured dtypes that arguments were made with, by the name that their `Argument.dtype` has."""

    def read(self, node: ast.AST, scope: Scope) -> Argument:
        origin = Origin(node, scope)
        if origin not in self._known and self._depth < _MAX_DEPTH:
            self._known[origin] = Argument()
            self._depth += 1
            self._known[origin] = _agreed(self._made_by(*item) for item in self._tracer.origins(origin))
            self._depth -= 1
        return self._known.get(origin, Argument())

    def _made_by(self, node: ast.AST, scope: Scope) -> Argument:
        match node:
            case ast.Constant(bool() | int() | float() | complex() as value):
                return scalar(dtype_named(type(value).__name__))
            case ast.Tuple(items) if items and not any(isinstance(item, ast.Starred) for item in items):
                return Argument(items=tuple(self.read(item, scope) for item in items))
            case ast.UnaryOp(ast.USub(), operand):
                return self.read(operand, scope)
            case ast.BinOp(left, op, right):
                return _arithmetic(self.read(left, scope), self.read(right, scope), isinstance(op, ast.Div))
            case ast.Attribute(_, "size" | "ndim") | ast.Subscript(ast.Attribute(_, "shape"), ast.Constant()):
                return scalar("int64")
            case ast.Attribute(owner, "T"):
                known = self.read(owner, scope)
                flipped = {"C": "F", "F": "C"}.get(known.layout, "A")
                return array(known.dtype, known.ndim, flipped) if known.is_array else Argument()
            case ast.Subscript(owner, index) if (known := self.read(owner, scope)).is_array:
                is_field = any(isinstance(value, str) for value in self._tracer.constants(Origin(index, scope)))
                return Argument(None if is_field else known.dtype)
            case ast.Call():
                return self._result(node, scope)
        return Argument()

    def _result(self, call: ast.Call, scope: Scope) -> Argument:
        name = last_name(call.func)
        dotted = scope.source.dotted(call.func)
        library = dotted.partition(".")[0]
        if name == "create_xoroshiro128p_states":
            return array(RNG_STATE, 1)
        if dotted == "len":
            return scalar("int64")
        if dotted in ("int", "float", "bool"):
            return scalar(dtype_named(dotted))
        if library in ARRAY_LIBRARIES or dotted.endswith(f"cuda.{name}"):
            return self._library_result(call, scope, name, dotted)
        return (
            self._method_result(call, call.func.value, scope, name)
            if isinstance(call.func, ast.Attribute)
            else Argument()
        )

    def _library_result(self, call: ast.Call, scope: Scope, name: str, dotted: str) -> Argument:
        first = self.read(call.args[0], scope) if call.args else Argument()
        is_torch = dotted.startswith("torch.")
        usual = "float32" if is_torch else "float64"
        if dtype := dtype_named(name):
            # Of a scalar it is a scalar, and it is seldom applied to anything else.
            return array(dtype, first.ndim, first.layout) if first.is_array else Argument(dtype, first.ndim)
        if name in SHAPED:
            return array(
                self._dtype(call, scope, None if is_torch else 1, usual),
                self._rank(call, scope, is_torch),
                self._order(call, scope, "C"),
            )
        if name == "full":
            fill = self.read(call.args[1], scope).dtype if len(call.args) > 1 and not is_torch else None
            return array(
                self._dtype(call, scope, 2, fill), self._rank(call, scope, False), self._order(call, scope, "C")
            )
        if name.endswith("_like"):
            dtype = self._dtype(call, scope, None if "array" in name else 2 if name == "full_like" else 1, first.dtype)
            return array(dtype, None if keyword(call, "shape") else first.ndim, first.layout)
        if name in CONVERTING:
            if call.args and isinstance(call.args[0], ast.List):
                first = self._literal(call.args[0], scope)
            layout = {"ascontiguousarray": "C", "asfortranarray": "F"}.get(name, first.layout)
            dtype = self._dtype(call, scope, 1 if name.endswith("array") and "cuda" not in name else None, first.dtype)
            return array(dtype, first.ndim or None, self._order(call, scope, layout))
        if name in ("rand", "randn"):
            return (
                array(self._dtype(call, scope, None, usual), self._rank(call, scope, True)) if call.args else Argument()
            )
        if name == "linspace":
            return array(self._dtype(call, scope, None, usual), 1)
        if name == "arange":
            bounds = {self.read(item, scope).dtype for item in call.args}
            return array(
                self._dtype(
                    call, scope, None, "int64" if bounds == {"int64"} else usual if "float64" in bounds else None
                ),
                1,
            )
        return self._random(call, scope, name) if ".random." in dotted else Argument()

    def _method_result(self, call: ast.Call, receiver: ast.expr, scope: Scope, name: str) -> Argument:
        owner = self.read(receiver, scope)
        if name == "astype":
            return array(self._dtype(call, scope, 0, None), owner.ndim or None, owner.layout)
        if name == "reshape":
            return array(owner.dtype, self._rank(call, scope, True))
        if name in ("ravel", "flatten"):
            return array(owner.dtype, 1)
        if name in KEEPING_METHODS and owner.is_array:
            return array(
                owner.dtype,
                owner.ndim,
                self._order(call, scope, "C" if name in ("copy", "contiguous") else owner.layout),
            )
        makers = {
            last_name(getattr(item.node, "func", item.node)) for item in self._tracer.origins(Origin(receiver, scope))
        }
        return self._random(call, scope, name) if makers <= {"default_rng", "RandomState"} else Argument()

    def _random(self, call: ast.Call, scope: Scope, name: str) -> Argument:
        if name not in RANDOM:
            return Argument()
        position, dtype = RANDOM[name]
        shape = _given(call, "size", position)
        return array(self._dtype(call, scope, None, dtype), self._length(shape, scope)) if shape else Argument()

    def _literal(self, node: ast.expr, scope: Scope) -> Argument:
        items = [
            self._literal(item, scope) if isinstance(item, ast.List) else self.read(item, scope)
            for item in getattr(node, "elts", ())
        ]
        dtypes = {item.dtype for item in items}
        known = _agreed(items) if items else Argument()
        return array(
            "float64" if dtypes == {"int64", "float64"} else known.dtype, None if known.ndim is None else known.ndim + 1
        )

    def _dtype(self, call: ast.Call, scope: Scope, position: int | None, default: str | None) -> str | None:
        node = _given(call, "dtype", position)
        if not node:
            return default
        names = {self._dtype_of(item, node) for item in self._tracer.origins(Origin(node, scope))}
        return names.pop() if len(names) == 1 else None

    def _dtype_of(self, origin: Origin, written: ast.expr) -> str | None:
        node, scope = origin
        match node:
            case ast.Constant(str(text)):
                return dtype_named(text)
            case ast.Attribute(owner, "dtype"):
                return self.read(owner, scope).dtype
            case ast.Call(callee, [ast.List() | ast.Dict(), *_]) if last_name(callee) == "dtype" and last_name(written):
                self.records[last_name(written)] = origin
                return last_name(written)
            case ast.Call(callee, [inner]) if last_name(callee) == "dtype":
                return self._dtype_of(Origin(inner, scope), written)
        dotted = scope.source.dotted(node)
        if dotted in ("torch.float", "torch.int"):
            return f"{last_name(node)}32"
        is_type = dotted in ("int", "float", "bool", "complex") or dotted.partition(".")[0] in ARRAY_LIBRARIES
        return dtype_named(dotted.rpartition(".")[2]) if is_type else None

    def _order(self, call: ast.Call, scope: Scope, default: str) -> str:
        node = keyword(call, "order")
        orders = self._tracer.constants(Origin(node, scope)) if node else []
        return str(orders[0]) if orders in (["C"], ["F"]) else default

    def _rank(self, call: ast.Call, scope: Scope, variadic: bool) -> int | None:
        if any(isinstance(item, ast.Starred) for item in call.args):
            return None
        shape = _given(call, "shape", 0)
        return len(call.args) if variadic and len(call.args) > 1 else self._length(shape, scope) if shape else None

    def _length(self, shape: ast.expr, scope: Scope) -> int | None:
        lengths: set[int | None] = set()
        for node, home in self._tracer.origins(Origin(shape, scope)):
            if isinstance(node, ast.Tuple | ast.List):
                lengths.add(None if any(isinstance(item, ast.Starred) for item in node.elts) else len(node.elts))
            elif isinstance(node, ast.Attribute) and node.attr == "shape":
                lengths.add(self.read(node.value, home).ndim)
            else:
                lengths.add(1 if self.read(node, home).ndim == 0 else None)
        return lengths.pop() if len(lengths) == 1 else None


def _given(call: ast.Call, name: str, position: int | None) -> ast.expr | None:
    return call.args[position] if position is not None and position < len(call.args) else keyword(call, name)


def _agreed(alternatives: Iterable[Argument]) -> Argument:
    first, *others = alternatives
    return Argument._make(
        value if all(other[index] == value for other in others) else Argument()[index]
        for index, value in enumerate(first)
    )


def _arithmetic(left: Argument, right: Argument, divides: bool) -> Argument:
    """NumPy's result where it is plain: a Python number does not widen an array of floats."""
    if left.ndim == 0 and right.is_array:
        left, right = right, left
    if left.is_array and right.ndim == 0 and right.dtype in ("int64", "float64"):
        if left.dtype and left.dtype.startswith(("float", "complex")):
            return left
        return left._replace(
            dtype="float64"
            if left.dtype and (divides or right.dtype == "float64")
            else None
            if divides or right.dtype == "float64"
            else left.dtype
        )
    if left.ndim == right.ndim == 0 and {left.dtype, right.dtype} <= {"int64", "float64"}:
        return scalar("float64" if divides or left.dtype != right.dtype else left.dtype)
    if left == right and left.items is None and not (divides and "int" in (left.dtype or "")):
        return left
    return array(None, None) if left.is_array or right.is_array else Argument()
