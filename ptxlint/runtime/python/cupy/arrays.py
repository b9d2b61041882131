"""`cupy.ndarray`, and how a function of NumPy's is called on such arrays.

An array holds a NumPy view of the executor's memory. A call gets the views, and its results are copied to the device
unless they are views too. NumPy does not say what it wrote, so each argument counts as written afterwards, unless the
function is known only to read it or has only made a view of it.
"""

from __future__ import annotations

import functools
import importlib
import operator
import struct
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .errors import Missing
from .memory import MemoryPointer, UnownedMemory
from .streams import Device
from .views import HostArray, copied_to_device, dense_strides, new_view, window_of

Function = Callable[..., Any]
SCALARS = (int, float, complex, np.generic)

_READ_NO_ELEMENT = frozenset(
    ("shape", "size", "ndim", "result_type", "can_cast", "iscomplexobj", "isrealobj", "isscalar", "isfortran")
) | {"may_share_memory", "shares_memory", "broadcast_arrays"}
_GIVE_ARRAYS = frozenset(("allclose", "array_equal", "array_equiv", "count_nonzero", "norm", "matrix_rank"))
"""NumPy's may give a Python number."""
_TRANSFORMS = frozenset(f"{kind}fft{axes}" for kind in ("", "i", "r", "ir", "h", "ih") for axes in ("", "2", "n"))
_CALL_A_METHOD = frozenset(
    ("sum", "prod", "mean", "var", "std", "min", "max", "amin", "amax", "trace", "dot", "clip", "sort", "argsort")
) | {"reshape", "ravel", "transpose", "squeeze", "swapaxes", "repeat", "diagonal", "flip"}
"""CuPy's only call a method of their first argument, so they give NumPy's result for an array of NumPy's."""


class ndarray:
    __module__ = "cupy"
    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]
    __class_getitem__ = classmethod(types.GenericAlias)  # type: ignore[var-annotated]
    # It has no `__dlpack__`, which Numba would prefer to `__cuda_array_interface__`.
    toDlpack = Missing("cupy.ndarray.toDlpack")
    mdspan = Missing("cupy.ndarray.mdspan")

    def __init__(
        self, shape: Any, dtype: Any = float, memptr: MemoryPointer | None = None, strides: Any = None, order: Any = "C"
    ) -> None:
        shape, dtype = as_shape(shape), np.dtype(dtype)
        if strides is None:
            strides = dense_strides(shape, dtype.itemsize, order or "C")
        self._hold(new_view(shape, dtype, strides, memptr))

    def _hold(self, view: HostArray) -> None:
        window = window_of(view)
        assert window
        self._view = view
        self._window = window
        self.base = window.first_array()
        if self.base is None:
            window.first_array = weakref.ref(self)

    @property
    def data(self) -> MemoryPointer:
        return self._window.pointer_to(self._view)

    @property
    def device(self) -> Device:
        return Device()

    @property
    def cstruct(self) -> CArray:
        return CArray(self)

    @property
    def flat(self) -> flatiter:
        return flatiter(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._view.shape)

    @shape.setter
    def shape(self, shape: Any) -> None:
        view = self._view.reshape(shape)
        if window_of(view) is None:
            raise AttributeError("incompatible shape")
        self._view = view

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        pointer = self.data.ptr if self._view.size else 0
        return {**self._view.__array_interface__, "data": (pointer, False), "stream": 1}

    def get(self, stream: object = None, order: Any = "C", out: HostArray | None = None, blocking: bool = True) -> Any:
        if out is None:
            return self._view.copy(order)
        _require_alike(self._view, out)
        out[...] = self._view
        return out

    def set(self, arr: HostArray, stream: object = None) -> None:
        _require_alike(self._view, arr)
        self[...] = arr

    def copy(self, order: str = "C") -> ndarray:
        return wrap(copied_to_device(self._view, order))

    def astype(
        self, dtype: Any, order: Any = "K", casting: Any = None, subok: Any = None, copy: bool = True
    ) -> ndarray:
        if not copy and self._view.dtype == np.dtype(dtype) and is_in_order(self._view, order):
            return self
        return wrap(copied_to_device(self._view, order or "K", np.dtype(dtype)))

    def take(self, indices: Any, axis: int | None = None, out: ndarray | None = None) -> Any:
        return call(np.take, (self, indices, axis), {"out": out, "mode": "wrap"})

    def __getitem__(self, key: Any) -> Any:
        key = _index(key)
        try:
            return to_device(self._view[key])
        except IndexError:
            return to_device(self._view[_wrapped(key, self.shape)])

    def __setitem__(self, key: Any, value: Any) -> None:
        key, value = _index(key), to_host(value)
        try:
            with np.errstate(all="ignore"):
                self._view[key] = value
        except IndexError:
            key = _wrapped(key, self.shape)
            self._view[key] = value
        is_slice = not any(isinstance(item, np.ndarray | list | tuple) for item in key)
        part = self._view[key] if is_slice else self._view
        self._window.mark_written(part if window_of(part) else self._view)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._view)))

    def __copy__(self) -> ndarray:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.get(),)

    def __array__(self, dtype: Any = None, copy: Any = None) -> HostArray:
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()` to make one.")

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if not all(map(_is_operand, inputs)):
            return NotImplemented
        return getattr(ufunc(function), method)(*inputs, **kwargs)

    def __array_function__(self, function: Function, kinds: Any, args: Any, kwargs: Any) -> Any:
        try:
            module = importlib.import_module(function.__module__.replace("numpy", "cupy", 1))
            return getattr(module, function.__name__)(*args, **kwargs)
        except ModuleNotFoundError:
            return NotImplemented


class CArray:
    """An array as the struct of that name, which a kernel takes by value."""

    def __init__(self, array: ndarray) -> None:
        self._array = array

    def packed(self) -> bytes:
        view = self._array._view
        return struct.pack(f"Q{1 + 2 * view.ndim}q", self._array.data.ptr, view.size, *view.shape, *view.strides)


class flatiter:
    def __init__(self, array: ndarray) -> None:
        self.base = array

    def __len__(self) -> int:
        return int(self.base._view.size)

    def __getitem__(self, key: Any) -> Any:
        return to_device(self.base._view.flat[to_host(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        call(lambda view, key, value: operator.setitem(view.flat, key, value), (self.base, key, value), {})


class ufunc:
    __module__ = "cupy"

    def __init__(self, function: np.ufunc) -> None:
        self._function = function
        self.__name__ = function.__name__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for argument in args:
            if isinstance(argument, np.ndarray) and argument.ndim:
                raise TypeError(f"Unsupported type {type(argument)}")
        return call(self._function, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._function, name)
        return lifted(found) if callable(found) else found


def wrap(view: HostArray) -> ndarray:
    array = ndarray.__new__(ndarray)
    array._hold(view)
    return array


def as_device_array(value: Any) -> ndarray | None:
    """Another library's device array is viewed, in the same memory."""
    if isinstance(value, ndarray):
        return value
    if isinstance(value, (*SCALARS, type)) or not (interface := getattr(value, "__cuda_array_interface__", None)):
        return None
    is_record = interface["typestr"][1] == "V" and "descr" in interface
    dtype = np.dtype(interface["descr" if is_record else "typestr"])
    pointer = MemoryPointer(UnownedMemory(interface["data"][0] or 0, 0, value), 0)
    return ndarray(interface["shape"], dtype, pointer, interface.get("strides"))


def view_of(array: ndarray) -> HostArray:
    """For reading."""
    return array._view


def as_shape(shape: Any) -> tuple[int, ...]:
    shape = to_host(shape)
    return () if shape is None else tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


def is_in_order(view: HostArray, order: str | None) -> bool:
    return {"C": view.flags.c_contiguous, "F": view.flags.f_contiguous}.get((order or "K").upper(), True)


def to_host(value: Any, seen: list[ndarray] | None = None) -> Any:
    """Puts the view in the place of each device array in `value`, and adds those arrays to `seen`."""
    if type(value) in (tuple, list):
        return type(value)([to_host(item, seen) for item in value])
    if isinstance(value, slice):
        return slice(*to_host((value.start, value.stop, value.step)))
    if (array := as_device_array(value)) is None:
        return value
    if seen is not None:
        seen.append(array)
    return array._view


def to_device(value: Any, given: Sequence[ndarray] = (), order: str = "C") -> Any:
    """The inverse of `to_host`, which gave `given`. CuPy's new arrays are in C order, whatever their operands'."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OUS":
        for array in given:
            if array._view is value:
                return array
        if isinstance(value, np.ndarray) and window_of(value):
            value.flags.writeable = True
            return wrap(value)
        return wrap(copied_to_device(np.asarray(value), order))
    if isinstance(value, tuple | list):
        items = [to_device(item, given, order) for item in value]
        return value._make(items) if hasattr(value, "_make") else items if isinstance(value, list) else tuple(items)
    return value


def call(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = getattr(function, "__name__", "")
    arrays: list[ndarray] = []
    host_args = to_host(tuple(args), arrays)
    host_kwargs = {key: to_host(value, arrays) for key, value in kwargs.items()}
    with np.errstate(all="ignore"):
        result = function(*host_args, **host_kwargs)
    if name in _CALL_A_METHOD and not arrays and args and isinstance(args[0], np.ndarray):
        return result
    for array in _may_have_written(function, args, arrays, result):
        array._window.mark_written(array._view)
    if name in _TRANSFORMS and arrays and arrays[0]._view.dtype.char in "fF":  # NumPy 1 gives double precision.
        result = result.astype({"d": "f", "D": "F"}.get(result.dtype.char, result.dtype), copy=False)
    order = kwargs.get("order") if name != "reshape" else None
    return to_device(np.asarray(result) if name in _GIVE_ARRAYS else result, arrays, "K" if order else "C")


def _may_have_written(function: Function, args: Sequence[Any], arrays: list[ndarray], result: Any) -> list[ndarray]:
    results = result if isinstance(result, list | tuple) else [result]
    if isinstance(function, np.ufunc):  # It returns its outputs.
        return [array for array in arrays if any(array._view is each for each in results)]
    if len(arrays) == 1 and args and args[0] is arrays[0]:  # A first argument is no output if views of it are returned.
        windows = {window_of(each) if isinstance(each, np.ndarray) else None for each in results}
        if windows == {arrays[0]._window}:
            return []
    return [] if getattr(function, "__name__", "") in _READ_NO_ELEMENT else arrays


def lifted(function: Function) -> Function:
    @functools.wraps(function, updated=())
    def on_device(*args: Any, **kwargs: Any) -> Any:
        return call(function, args, kwargs)

    return on_device


def _index(key: Any) -> Any:
    """With an ellipsis, NumPy gives one element as a view."""
    key = to_host(key)
    if isinstance(key, str):
        return key
    items = key if isinstance(key, tuple) else (key,)
    return items if any(item is Ellipsis for item in items) else (*items, ...)


def _wrapped(key: tuple[Any, ...], shape: Sequence[int]) -> tuple[Any, ...]:
    """In CuPy, an array of indices wraps around its axis."""
    items: list[Any] = [np.asarray(item) if isinstance(item, list) else item for item in key]
    widths = [0 if item is None or item is ... else np.ndim(item) if _has_kind(item, "b") else 1 for item in items]
    axis = 0
    for position, item in enumerate(items):
        if _has_kind(item, "iu") and 0 <= axis < len(shape) and shape[axis]:
            items[position] = item % np.int64(shape[axis])
        axis += len(shape) - sum(widths) if item is ... else widths[position]
    return tuple(items)


def _has_kind(item: object, kinds: str) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind in kinds


def _require_alike(view: HostArray, other: object) -> None:
    if not isinstance(other, np.ndarray):
        raise TypeError("Only a numpy.ndarray can be copied to or from a cupy.ndarray")
    if other.dtype != view.dtype:
        raise TypeError(f"The host's array is {other.dtype}, and the device's is {view.dtype}")
    if other.shape != view.shape:
        raise ValueError(f"Shape mismatch: the host's array is {other.shape}, and the device's is {view.shape}")


def _is_operand(value: object) -> bool:
    return isinstance(value, (ndarray, np.ndarray, *SCALARS)) or hasattr(value, "__cuda_array_interface__")


def _define_operator(name: str, function: ufunc, *, is_arithmetic: bool) -> None:
    def forward(self: ndarray, other: object) -> Any:
        return function(self, other) if _is_operand(other) else NotImplemented

    def reflected(self: ndarray, other: object) -> Any:
        return function(other, self) if _is_operand(other) else NotImplemented

    def in_place(self: ndarray, other: object) -> Any:
        return function(self, other, out=self) if _is_operand(other) else NotImplemented

    setattr(ndarray, f"__{name}__", forward)
    if is_arithmetic:
        setattr(ndarray, f"__r{name}__", reflected)
        setattr(ndarray, f"__i{name}__", in_place)


def _define_part(name: str) -> None:
    def get(self: ndarray) -> Any:
        return to_device(getattr(self._view, name), [self])

    def assign(self: ndarray, value: object) -> None:
        get(self)[...] = value

    setattr(ndarray, name, property(get, assign))


def _on_view(name: str) -> Function:
    return lambda self, *args, **kwargs: getattr(self._view, name)(*args, **kwargs)


def _define_members() -> None:
    arithmetic = """add:add sub:subtract mul:multiply truediv:true_divide floordiv:floor_divide mod:remainder
        pow:power divmod:divmod matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor
        lshift:left_shift rshift:right_shift"""
    comparisons = "lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal"
    for table in (arithmetic, comparisons):
        for name, function in (pair.split(":") for pair in table.split()):
            _define_operator(name, ufunc(getattr(np, function)), is_arithmetic=table is arithmetic)
    methods = """__neg__ __pos__ __abs__ __invert__ all any argmax argmin argpartition argsort byteswap choose clip
        compress conj conjugate cumprod cumsum diagonal dot fill flatten max mean min nonzero partition prod put ravel
        repeat reshape round searchsorted sort squeeze std sum swapaxes trace transpose var view"""
    for name in methods.split():
        setattr(ndarray, name, lifted(getattr(np.ndarray, name)))
    conversions = """__len__ __bool__ __int__ __float__ __complex__ __format__ __repr__ __str__ __contains__
        item tolist tobytes tofile"""
    for name in conversions.split():
        setattr(ndarray, name, _on_view(name))
    for name in ("dtype", "ndim", "size", "itemsize", "nbytes", "strides", "flags"):
        setattr(ndarray, name, property(operator.attrgetter(f"_view.{name}")))
    for name in ("c_contiguous", "f_contiguous"):
        setattr(ndarray, f"_{name}", property(operator.attrgetter(f"_view.flags.{name}")))
    for name in ("T", "mT", "real", "imag"):
        _define_part(name)


_define_members()
