"""What the builtins and the array libraries return, as far as numbers and shapes go. NotImplemented is unknown."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from .values import (
    Array,
    Unknown,
    Value,
    arithmetic,
    computed,
    extents_of,
    integer,
    is_constant,
    is_number,
    key_of,
    product,
    same_as,
    unknown,
)

ARRAY_LIBRARIES = ("numpy", "cupy", "torch", "numba", "numba_cuda_mlir")
SHAPED = {"zeros", "ones", "empty", "device_array", "pinned_array", "managed_array", "mapped_array"}
CONVERTING = {
    *("to_device", "as_cuda_array", "from_numpy", "array", "asarray"),
    *("copy", "sort", "ascontiguousarray", "asfortranarray"),
}
KEEPING_METHODS = {"copy", "copy_to_host", "get", "cuda", "contiguous", "detach", "clone"}
RANDOM = {
    **dict.fromkeys(("random", "random_sample", "standard_normal"), (0, "float64")),
    **dict.fromkeys(("uniform", "normal"), (2, "float64")),
    **dict.fromkeys(("randint", "integers"), (2, "int64")),
}
"""The position of the shape, and the dtype."""
_GENERATORS = ("default_rng", "RandomState")
_ELEMENTWISE = {"abs", "sqrt", "exp", "log", "sin", "cos", "tanh", "ceil", "floor", "float32", "float64"}
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (int, float, bool, min, max, abs, round, divmod, sum)},
    **{f"math.{function.__name__}": function for function in (math.ceil, math.floor, math.sqrt, math.log2, math.prod)},
    "numpy.ceil": math.ceil,
    "numpy.prod": math.prod,
}
_GIVING_NUMBERS = ("int", "float", "len", "math.ceil", "math.floor", "math.prod")
_INTEGER_BITS = {"int32": 31, "uint32": 32, "int64": 63, "uint64": 64, "intp": 63}
_MOST_ITEMS = 16
_PYCUDA_AS_CUPY = {
    **dict.fromkeys(("In", "Out", "InOut", "to_device", "to_gpu", "to_gpu_async"), "cupy.array"),
    **dict.fromkeys(("mem_alloc_like", "empty_like", "zeros_like", "ones_like"), "cupy.empty_like"),
    **dict.fromkeys(("empty", "zeros", "ones", "GPUArray"), "cupy.empty"),
}


def by_its_usual_name(function: str) -> str:
    """Returns CuPy's name for a function of PyCUDA's that makes device memory of the same shape."""
    return _PYCUDA_AS_CUPY.get(function.rpartition(".")[2], function) if function.startswith("pycuda.") else function


def call_function(name: str, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    first = arguments[0] if arguments else unknown(name)
    owner, _, last = name.rpartition(".")
    if name in ("int", "numpy.int32", "numpy.int64") and (getattr(first, "divisor", None) is not None):
        return first
    if name in _ON_CONSTANTS and not keywords and is_constant(tuple(arguments)):
        try:
            return _ON_CONSTANTS[name](*arguments)
        except (ArithmeticError, TypeError, ValueError):
            return NotImplemented
    if name == "isinstance" and len(arguments) == 2:
        return _is_instance(*arguments)
    if name == "len" and isinstance(first, tuple | Array):
        return len(first) if isinstance(first, tuple) else first.shape[0] if first.shape else NotImplemented
    if name in ("tuple", "list") and isinstance(first, tuple):
        return first
    if name == "range" and arguments and all(isinstance(each, int) for each in arguments) and 0 not in arguments[2:]:
        return NotImplemented if range(*arguments)[_MOST_ITEMS:] else tuple(range(*arguments))
    if name in _GIVING_NUMBERS or (name in ("min", "max") and len(arguments) > 1 and all(map(is_number, arguments))):
        return unknown((name, key_of(tuple(arguments))), arguments, is_number=True)
    if name.partition(".")[0] not in ARRAY_LIBRARIES:
        return NotImplemented
    if last in _GENERATORS:
        return Unknown(object(), name=owner)
    if isinstance(first, int | float) and len(arguments) == 1 and (last in _INTEGER_BITS or last.startswith("float")):
        return _cast(last, first)
    shape = _shape_of_result(name, first, arguments, keywords)
    is_view = last in CONVERTING and isinstance(first, Array) and first.is_view
    return NotImplemented if shape is None else Array(shape, is_view)


def with_formula(result: Unknown, name: str, arguments: Sequence[Value]) -> Unknown:
    """`result` is what the function `name` returns."""
    if name == "len" and arguments and (extents := extents_of(arguments[0])):
        return same_as(result, extents[0])
    function = int if name.rpartition(".")[2] in _INTEGER_BITS else _ON_CONSTANTS.get(name)
    return computed(result, function, *arguments) if function and not result.formula else result


def _is_instance(value: Value, classes: Value) -> Value:
    """Distinguishes a size from a sequence of sizes, but not a list from a tuple."""
    names = {getattr(each, "name", "") for each in (classes if isinstance(classes, tuple) else [classes])}
    if isinstance(value, tuple) and names <= {"int", "float"}:
        return False
    if isinstance(value, int) and (names <= {"tuple", "list"} or "int" in names):
        return "int" in names
    return NotImplemented


def _cast(dtype: str, number: float) -> Value:
    if dtype in ("float32", "float64"):
        return float(number)
    fits = dtype in _INTEGER_BITS and (number >= 0 or dtype[0] == "i") and abs(number) < 1 << _INTEGER_BITS[dtype]
    return int(number) if fits else NotImplemented


def _shape_of_result(
    name: str, first: Value, arguments: Sequence[Value], keywords: Mapping[str, Value]
) -> tuple[Value, ...] | None:
    last, is_torch = name.rpartition(".")[2], name.startswith("torch.")

    def given(keyword: str, position: int) -> Value:
        return arguments[position] if position < len(arguments) else keywords.get(keyword)

    if last in ("rand", "randn") or (is_torch and last in SHAPED):
        return _sizes(first if len(arguments) == 1 else tuple(arguments)) if arguments else None
    if last in SHAPED or last == "full":
        return _sizes(given("shape", 0))
    if last.endswith("_like") or last in CONVERTING or last in _ELEMENTWISE:
        is_plain = keywords.keys().isdisjoint(("shape", "ndmin", "axis", "to", "out")) and len(arguments) <= 3
        return (
            _shape(first) or None if is_plain and (last != "sort" or (len(arguments) == 1 and not is_torch)) else None
        )
    if last == "arange":
        bounds = arguments if keywords.keys() <= {"dtype", "device"} else ()
        if 1 <= len(bounds) <= 3 and all(isinstance(each, int) for each in bounds) and 0 not in bounds[2:]:
            return (len(range(*bounds)),)
        length = unknown(object(), arguments, is_number=True)
        return (same_as(length, first) if len(bounds) == 1 else length,)
    if last == "linspace" and len(arguments) >= 2 and all(map(is_number, arguments[:2])) and "retstep" not in keywords:
        return _sizes(given("steps" if is_torch else "num", 2))
    if last in RANDOM and ".random." in name:
        return _sizes(given("size", RANDOM[last][0]))
    if last == "create_xoroshiro128p_states":
        return (_size(given("n", 0)),)
    return None


def _shape(value: Value) -> tuple[Value, ...] | None:
    """Of an array, or of what `np.array` makes of a number or of nested sequences."""
    if isinstance(value, tuple):
        inner = {_shape(item) for item in value}
        shape = inner.pop() if len(inner) == 1 else None
        # A tuple in a list may be a record, and lists are not told from tuples.
        return (len(value), *shape) if shape is not None else None
    return value.shape if isinstance(value, Array) else () if is_number(value) else None


def _sizes(shape: Value) -> tuple[Value, ...] | None:
    sizes = shape if isinstance(shape, tuple) else (shape,) if is_number(shape) else None
    return None if sizes is None else tuple(map(_size, sizes))


def _size(value: Value) -> Value:
    if isinstance(value, Unknown):
        return replace(unknown(value.key, [value], is_number=True), formula=value.formula, written=value.written)
    return int(value) if isinstance(value, int) and value >= 0 else unknown(object(), is_number=True)


def attribute(array: Array, name: str) -> Value:
    shape = array.shape
    known = {"shape": shape, "size": product(shape), "ndim": len(shape), "T": Array(shape[::-1], array.is_view)}
    return known.get(name, NotImplemented)


def call_method(array: Array, name: str, arguments: Sequence[Value]) -> Value:
    if name in KEEPING_METHODS or name in ("astype", "to", "float", "double"):
        return array
    if name in ("ravel", "flatten") and not arguments:
        return Array((product(array.shape),), array.is_view)
    if name == "numel":
        return product(array.shape)
    if name != "reshape" or not arguments:
        return NotImplemented
    sizes = arguments[0] if len(arguments) == 1 and not is_number(arguments[0]) else tuple(arguments)
    if not isinstance(sizes, tuple):
        return NotImplemented
    rest = arithmetic(ast.FloorDiv, product(array.shape), product([size for size in sizes if size != -1]))
    return Array(tuple(_size(rest if size == -1 else size) for size in sizes), array.is_view)


def broadcast(left: Value, right: Value) -> Value:
    first, second = _shape(left), _shape(right)
    if first is None or second is None:
        return NotImplemented

    def size(one: Value, other: Value) -> Value:
        if one == other or other == 1 or (integer(one) or 0) > 1:
            return one
        return other if one == 1 or (integer(other) or 0) > 1 else unknown(object(), (one, other), is_number=True)

    return Array(tuple(size(*pair) for pair in zip_longest(first[::-1], second[::-1], fillvalue=1))[::-1])


def index(array: Array, parts: Sequence[Value]) -> Value:
    """`parts` are numbers, None and slices; any other may select in ways that depend on data."""
    axes, shape = list(array.shape), []
    for part in parts:
        if part is None:
            shape.append(1)
        elif not axes or not (isinstance(part, slice) or is_number(part)) or isinstance(part, bool):
            return NotImplemented
        elif isinstance(part, slice):
            shape.append(_sliced(axes.pop(0), part))
        else:
            axes.pop(0)
    return Array((*shape, *axes), is_view=True) if shape or axes else NotImplemented


def is_constant_slice(part: slice) -> bool:
    return (
        all(bound is None or isinstance(bound, int) for bound in (part.start, part.stop, part.step)) and part.step != 0
    )


def _sliced(size: Value, part: slice) -> Value:
    if part == slice(None):
        return size
    is_known = isinstance(size, int) and is_constant_slice(part)
    if is_known:
        return len(range(size)[part])
    length = unknown(object(), [size], is_number=True)
    is_prefix = part.start is None and part.step is None
    return computed(length, lambda size, stop: len(range(size)[:stop]), size, part.stop) if is_prefix else length
