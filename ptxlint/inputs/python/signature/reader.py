"""Reads the type of a launch's argument from how the argument is made."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable

from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import keyword, last_name, root_name
from .arguments import RNG_STATE, Argument, Holder, array, dtype_named, scalar
from .libraries import ARRAY_LIBRARIES, CONVERTING, KEEPING_METHODS, RANDOM, SHAPED

_MAX_DEPTH = 20
_NUMBA_ARRAYS = ("to_device", "device_array", "device_array_like")
_PYCUDA_COPIES = ("to_gpu", "to_gpu_async", "to_device", "In", "Out", "InOut")
_GIVING_FLOATS = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "radians")
_FLOAT_CONSTANTS = {f"{owner}.{name}" for owner in ("math", "numpy", "cupy") for name in ("pi", "e", "inf", "nan")}
_GIVING_INDICES = ("argsort", "argmin", "argmax", "searchsorted", "flatnonzero")
_REDUCTIONS = ("sum", "min", "max", "mean", "std", "var")
"""CuPy's give an array on the device, which has no axes."""
_NEW_ON_THE_HOST = {*SHAPED, *RANDOM, "full", "array", "arange", "linspace", "rand", "randn"}
"""NumPy's other functions may hand on to CuPy, or give back PyCUDA's managed memory."""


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
                return _python_number(dtype_named(type(value).__name__))
            case ast.Attribute() | ast.Name() if scope.source.dotted(node) in _FLOAT_CONSTANTS:
                return _python_number("float64")
            case ast.Tuple(items) if items and not any(isinstance(item, ast.Starred) for item in items):
                return Argument(items=tuple(self.read(item, scope) for item in items))
            case ast.UnaryOp(ast.USub(), operand):
                return self.read(operand, scope)
            case ast.BinOp(left, op, right):
                operands = self.read(left, scope), self.read(right, scope)
                result = _arithmetic(operands[0].as_type(), operands[1].as_type(), isinstance(op, ast.Div))
                # A whole number to a negative power is a float.
                is_open = isinstance(op, ast.Pow) and result.dtype == "int64" and not isinstance(right, ast.Constant)
                return result if is_open or not result.dtype else result.held_as(_holder_of_result(*operands))
            case ast.Attribute(owner, "size" | "ndim"):
                return _python_number("int64") if self.read(owner, scope).is_array else scalar("int64")
            case ast.Subscript(ast.Attribute(_, "shape") | ast.Call(ast.Name("range")), ast.Constant()):
                return _python_number("int64")
            case ast.Attribute(owner, "T"):
                known = self.read(owner, scope)
                flipped = {"C": "F", "F": "C"}.get(known.layout, "A")
                return array(known.dtype, known.ndim, flipped).held_as(known.holder) if known.is_array else Argument()
            case ast.Subscript(owner, index) if (known := self.read(owner, scope)).is_array:
                is_field = any(isinstance(value, str) for value in self._tracer.constants(Origin(index, scope)))
                # An element of CuPy's array is an array too, and one of NumPy's is a number.
                holder = Holder.TYPED if known.holder == Holder.HOST_ARRAY else known.holder
                return Argument() if is_field else Argument(known.dtype, holder=holder)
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
            return _python_number("int64")
        if dotted in ("int", "float", "bool"):
            return _python_number(dtype_named(dotted))
        if dotted in ("min", "max", "abs") and call.args and not call.keywords:
            number = _agreed(self.read(item, scope) for item in call.args)
            return number if number.holder == Holder.PYTHON_NUMBER and number.dtype != "complex128" else Argument()
        if library == "math" and name in _GIVING_FLOATS:
            return _python_number("float64")
        if library == "numpy" and name in _GIVING_FLOATS and len(call.args) == 1 and not call.keywords:
            is_of_a_number = self.read(call.args[0], scope).holder == Holder.PYTHON_NUMBER
            return scalar("float64").held_as(Holder.NUMPY_NUMBER) if is_of_a_number else Argument()
        if library == "cupy" and name in _GIVING_INDICES and not keyword(call, "dtype"):
            return Argument("int64", holder=Holder.DEVICE_ARRAY)
        if library == "pycuda":
            return self._pycuda_result(call, scope, name)
        if library in ARRAY_LIBRARIES or dotted.endswith(f"cuda.{name}"):
            result = self._library_result(call, scope, name, dotted)
            return result.held_as(self._holder(call, scope, result))
        return (
            self._method_result(call, call.func.value, scope, name)
            if isinstance(call.func, ast.Attribute)
            else Argument()
        )

    def _holder(self, call: ast.Call, scope: Scope, result: Argument) -> str:
        """Returns the kind of object that a library's function gives, or "" if that is not certain."""
        name, library = last_name(call.func), scope.source.dotted(call.func).partition(".")[0]
        first = self.read(call.args[0], scope) if call.args else Argument()
        if name in _NUMBA_ARRAYS and library == "numba" and not _hides_arguments(call):
            return Holder.DEVICE_ARRAY if self._is_dtype_certain(call, scope, name) else ""
        may_be_other_library = root_name(call) in scope.source.varying_imports
        if library not in ("numpy", "cupy") or may_be_other_library or _hides_arguments(call):
            return ""
        if dtype_named(name):
            return Holder.HOST_ARRAY if result.is_array else Holder.NUMPY_NUMBER
        if name in _REDUCTIONS and library == "cupy":
            return Holder.DEVICE_ARRAY
        if not result.is_array or not self._is_dtype_certain(call, scope, name):
            return ""
        if library == "cupy":
            return Holder.DEVICE_ARRAY
        is_new = name in _NEW_ON_THE_HOST and not keyword(call, "like")
        return Holder.HOST_ARRAY if is_new or first.holder == Holder.HOST_ARRAY else Holder.TYPED

    def _is_dtype_certain(self, call: ast.Call, scope: Scope, name: str) -> bool:
        """False if it is taken from an argument, or from another array, whose own type is only likely."""
        given = [keyword(call, "dtype"), *call.args]
        origins = (origin for node in given if node for origin in self._tracer.origins(Origin(node, scope)))
        lenders = [
            Origin(node.value, home)
            for node, home in origins
            if isinstance(node, ast.Attribute) and node.attr == "dtype"
        ]
        if not keyword(call, "dtype") and name not in SHAPED and name not in RANDOM and not name.startswith("rand"):
            values = call.args[1:2] if name == "full" else call.args
            lenders += [Origin(item, scope) for node in values for item in getattr(node, "elts", [node])]
        return all(lender.holder or not lender.dtype for lender in itertools.starmap(self.read, lenders))

    def _pycuda_result(self, call: ast.Call, scope: Scope, name: str) -> Argument:
        first = self.read(call.args[0], scope) if call.args else Argument()
        dtype = first.dtype if first.holder else None
        if name == "mem_alloc":
            return Argument(self._copied_dtype(call, scope), holder=Holder.DEVICE_ARRAY)
        if name in ("zeros", "empty", "GPUArray", "zeros_like", "empty_like"):
            is_certain = self._is_dtype_certain(call, scope, name) and not _hides_arguments(call)
            dtype = self._dtype(call, scope, 1, dtype if name.endswith("_like") else None) if is_certain else None
        elif name not in _PYCUDA_COPIES:
            return Argument()
        return array(dtype, None).held_as(Holder.DEVICE_ARRAY)

    def _copied_dtype(self, allocation: ast.Call, scope: Scope) -> str | None:
        """The dtype of the arrays that PyCUDA copies to and from a plain allocation, if all are in its function."""
        dtypes = set()
        for call in scope.source.calls:
            name = last_name(call.func)
            if name.startswith(("memcpy_htod", "memcpy_dtoh")) and len(call.args) >= 2:
                device, host = call.args[:2] if "htod" in name else call.args[1::-1]
                is_here = next(scope.source.enclosing(call), scope.source.tree) is scope.node
                if is_here and self._tracer.origins(Origin(device, scope)) == [Origin(allocation, scope)]:
                    copied = self.read(host, scope)
                    dtypes.add(copied.dtype if copied.holder else None)
        return dtypes.pop() if len(dtypes) == 1 else None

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
            return array(self._dtype(call, scope, 5, usual), 1)
        if name == "arange":
            bounds = {self.read(item, scope).dtype for item in call.args}
            default = "int64" if bounds == {"int64"} else usual if "float64" in bounds else None
            return array(self._dtype(call, scope, 3, default), 1)
        return self._random(call, scope, name) if ".random." in dotted else Argument()

    def _method_result(self, call: ast.Call, receiver: ast.expr, scope: Scope, name: str) -> Argument:
        owner = self.read(receiver, scope)
        if name == "item":
            return self._item_of(receiver, scope)
        if name == "astype":
            holder = (owner.holder or Holder.TYPED) if self._is_dtype_certain(call, scope, name) else ""
            return array(self._dtype(call, scope, 0, None), owner.ndim or None, owner.layout).held_as(holder)
        if name == "reshape":
            return array(owner.dtype, self._rank(call, scope, True)).held_as(owner.holder)
        if name in ("ravel", "flatten"):
            return array(owner.dtype, 1).held_as(owner.holder)
        if name in _REDUCTIONS and owner.holder == Holder.DEVICE_ARRAY:
            return Argument(holder=owner.holder)
        if name in KEEPING_METHODS and owner.is_array:
            layout = self._order(call, scope, "C" if name in ("copy", "contiguous") else owner.layout)
            holder = Holder.HOST_ARRAY if name == "get" and owner.holder == Holder.DEVICE_ARRAY else owner.holder
            return array(owner.dtype, owner.ndim, layout).held_as(holder)
        makers = {
            last_name(getattr(item.node, "func", item.node)) for item in self._tracer.origins(Origin(receiver, scope))
        }
        result = self._random(call, scope, name) if makers <= {"default_rng", "RandomState"} else Argument()
        return result.held_as(Holder.TYPED) if result.is_array and not _hides_arguments(call) else result

    def _item_of(self, node: ast.expr, scope: Scope) -> Argument:
        """An element of an array of floats, and their sum or their mean, become Python's float."""
        match node:
            case ast.Call(ast.Attribute(whole, name), []) if name in _REDUCTIONS and not node.keywords:
                node = whole
        owner = self.read(node, scope)
        return _python_number("float64") if owner.holder and "float" in (owner.dtype or "") else Argument()

    def _random(self, call: ast.Call, scope: Scope, name: str) -> Argument:
        if name not in RANDOM:
            return Argument()
        position, dtype = RANDOM[name]
        shape = _given(call, "size", position)
        return array(self._dtype(call, scope, position + 1, dtype), self._length(shape, scope)) if shape else Argument()

    def _literal(self, node: ast.expr, scope: Scope) -> Argument:
        items = [
            self._literal(item, scope) if isinstance(item, ast.List) else self.read(item, scope)
            for item in getattr(node, "elts", ())
        ]
        items = list(map(Argument.as_type, items))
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


def _hides_arguments(call: ast.Call) -> bool:
    return any(isinstance(item, ast.Starred) for item in call.args[1:]) or not all(item.arg for item in call.keywords)


def _python_number(dtype: str | None) -> Argument:
    return scalar(dtype).held_as(Holder.PYTHON_NUMBER)


def _holder_of_result(left: Argument, right: Argument) -> str:
    """What NumPy's own numbers do to an array's dtype depends on its version."""
    holders = {left.holder, right.holder}
    if len(holders) == 2 and (left.is_array or right.is_array):
        holders.discard(Holder.PYTHON_NUMBER)
    return holders.pop() if len(holders) == 1 else ""


def _agreed(alternatives: Iterable[Argument]) -> Argument:
    first, *others = alternatives
    agreed = Argument._make(
        value if all(other[index] == value for other in others) else Argument()[index]
        for index, value in enumerate(first)
    )
    # Tuples of one type may differ in what holds their items.
    is_one_type = all(other.as_type().items == first.as_type().items for other in others)
    return agreed._replace(items=first.as_type().items) if is_one_type and not agreed.items else agreed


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
