"""The widths of the arrays that CuPy and PyCUDA pass, and the types that are given to PyCUDA's `prepare`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin
from ..evaluate.source import last_name
from ..signature.arguments import Holder, dtype_named
from ..signature.facts import Facts
from ..signature.reader import ArgumentReader
from ..signature.values import Array, Value
from ..worker.messages import SeenArgument

_FORMATS = {
    "b": "int8",
    "B": "uint8",
    "h": "int16",
    "H": "uint16",
    "i": "int32",
    "I": "uint32",
    "?": "boolean",
    "l": "int64",
    "L": "uint64",
    "q": "int64",
    "Q": "uint64",
    "f": "float32",
    "d": "float64",
    "F": "complex64",
    "D": "complex128",
}
_FORMAT_ITEM = re.compile(r"(\d{0,2})(\S)")


def item_bytes(argument: SeenArgument) -> int | None:
    """The width of an array's elements, or 0 if that is not known. None for what is no array on the device."""
    if argument.holder not in ("", Holder.DEVICE_ARRAY, Holder.TYPED):
        return None
    return _width(argument.dtype)


def _width(dtype: str) -> int:
    bits = re.fullmatch(r"(?:u?int|float|complex)(\d+)", dtype)
    return int(bits[1]) // 8 if bits else int(dtype == "boolean")


def raw_allocation(origin: Origin, reader: ArgumentReader, tracer: Tracer, facts: Facts) -> tuple[Value, int] | None:
    """For memory from PyCUDA's `mem_alloc`: an array of its size, and the width of that one's elements, or 0."""
    (node, scope), *others = tracer.origins(origin) or [origin]
    if others or not isinstance(node, ast.Call) or len(node.args) != 1:
        return None
    if getattr(facts.value(node.func, scope), "name", "") != "pycuda.driver.mem_alloc":
        return None
    if array := _measured_array(node.args[0]):
        measured = reader.read(array, scope)
        return facts.value(array, scope), _width(measured.dtype or "") if measured.holder else 0
    return Array((facts.value(node.args[0], scope),)), 1


def _measured_array(size: ast.expr) -> ast.expr | None:
    """Returns `a` for `a.nbytes`, and for `a.size * a.dtype.itemsize`."""
    match size:
        case ast.Attribute(array, "nbytes"):
            return array
        case ast.BinOp(ast.Attribute(array, "size"), ast.Mult(), ast.Attribute(typed, "itemsize")):
            return array if ast.unparse(typed).removesuffix(".dtype") == ast.unparse(array) else None
    return None


def prepared(types: Origin, tracer: Tracer) -> Sequence[SeenArgument] | None:
    """`types` is the argument of `prepare`: a format of `struct`'s, or a list of NumPy's types. None if unknown."""
    (node, scope), *others = tracer.origins(types)
    if isinstance(node, ast.List | ast.Tuple) and not others:
        names = [scope.source.dotted(item) for item in node.elts]
        if all(name.startswith("numpy.") for name in names):
            dtypes = (dtype_named(last_name(item)) or "" for item in node.elts)
            return [SeenArgument(Holder.NUMPY_NUMBER if dtype else "", dtype) for dtype in dtypes]
    match tracer.constants(types):
        case [str(text)]:
            codes = "".join(code * int(count or 1) for count, code in _FORMAT_ITEM.findall(text))
            return list(map(_formatted, codes)) if set(codes) <= {*_FORMATS, "P"} else None
    return None


def _formatted(code: str) -> SeenArgument:
    if code == "P":
        return SeenArgument(Holder.DEVICE_ARRAY, spelling=code)
    return SeenArgument(Holder.NUMPY_NUMBER, _FORMATS[code], code)
