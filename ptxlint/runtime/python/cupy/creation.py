"""The functions of `cupy` that make arrays or move them, and others that are not simply NumPy's."""

from __future__ import annotations

import functools
import importlib
from typing import Any

import numpy as np

from .arrays import (
    Function,
    as_device_array,
    as_shape,
    call,
    is_in_order,
    ndarray,
    to_host,
    view_of,
    wrap,
)
from .views import HostArray, copied_to_device, dense_strides


def empty(shape: Any, dtype: Any = float, order: str = "C", *, device: object = None) -> ndarray:
    return ndarray(shape, dtype, order=order)


def zeros(shape: Any, dtype: Any = float, order: str = "C", *, device: object = None) -> ndarray:
    return _filled(empty(shape, dtype, order), 0)


def ones(shape: Any, dtype: Any = float, order: str = "C", *, device: object = None) -> ndarray:
    return _filled(empty(shape, dtype, order), 1)


def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: object = None) -> ndarray:
    dtype = np.asarray(to_host(fill_value)).dtype if dtype is None else dtype
    return _filled(empty(shape, dtype, order), fill_value)


def empty_like(a: Any, dtype: Any = None, order: str = "K", subok: object = None, shape: Any = None) -> ndarray:
    like = np.asarray(to_host(a))
    shape = like.shape if shape is None else as_shape(shape)
    dtype = np.dtype(like.dtype if dtype is None else dtype)
    return ndarray(shape, dtype, strides=dense_strides(shape, dtype.itemsize, order, like))


def zeros_like(a: Any, *args: Any, **kwargs: Any) -> ndarray:
    return _filled(empty_like(a, *args, **kwargs), 0)


def ones_like(a: Any, *args: Any, **kwargs: Any) -> ndarray:
    return _filled(empty_like(a, *args, **kwargs), 1)


def full_like(a: Any, fill_value: Any, *args: Any, **kwargs: Any) -> ndarray:
    return _filled(empty_like(a, *args, **kwargs), fill_value)


def _filled(array: ndarray, value: Any) -> ndarray:
    call(np.copyto, (array, value, "unsafe"), {})
    return array


def array(
    obj: Any,
    dtype: Any = None,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    *,
    blocking: bool = False,
) -> ndarray:
    if (result := as_device_array(obj)) is not None:
        view = view_of(result)
        result = result.astype(view.dtype if dtype is None else dtype, order, copy=bool(copy))
    else:
        try:
            host = np.asarray(obj, dtype)
        except TypeError:  # Only now is a long list searched for device arrays.
            host = np.asarray(to_host(obj), dtype)
        result = wrap(copied_to_device(host, _upload_order(host, order)))
    missing_axes = ndmin - len(result.shape)
    return result[(None,) * missing_axes] if missing_axes > 0 else result


def _upload_order(host: HostArray, order: str | None) -> str:
    """What CuPy uploads is contiguous, even where it is to keep the order of a transposed array."""
    return "A" if (order or "K").upper() == "K" else str(order)


def asarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    copy: bool | None = None,
    blocking: bool = False,
    device: Any = None,
) -> ndarray:
    return array(a, dtype, copy, order)


asanyarray = asarray


def ascontiguousarray(a: Any, dtype: Any = None) -> ndarray:
    return array(a, dtype, False, "C", ndmin=1)


def asfortranarray(a: Any, dtype: Any = None) -> ndarray:
    return array(a, dtype, False, "F", ndmin=1)


def require(a: Any, dtype: Any = None, requirements: Any = None) -> ndarray:
    letters = {requirement[0].upper() for requirement in requirements or ()}
    order = "F" if "F" in letters else "C" if "C" in letters else "A"
    return array(a, dtype, "O" in letters, order)


def copy(a: Any, order: str = "K") -> ndarray:
    return array(a, order=order)


def take(a: ndarray, indices: Any, axis: int | None = None, out: ndarray | None = None) -> Any:
    return a.take(indices, axis, out)


def put(a: ndarray, ind: Any, v: Any, mode: str = "wrap") -> None:
    call(np.put, (a, ind, v, mode), {})


def asnumpy(a: Any, stream: object = None, order: Any = "C", out: Any = None, *, blocking: bool = True) -> Any:
    if (on_device := as_device_array(a)) is not None:
        return on_device.get(stream, order, out)
    host = np.asarray(a)
    if out is None:
        return host if is_in_order(host, order) else host.copy(order)
    out[...] = host
    return out


def get_array_module(*args: object) -> Any:
    return importlib.import_module("cupy") if any(isinstance(each, ndarray) for each in args) else np


def is_available() -> bool:
    return True


def fuse(function: Function | None = None, *, kernel_name: str | None = None) -> Function:
    """Fused or not, it gives the same results."""
    return function or fuse


def memoize(for_each_device: bool = False) -> Function:
    return functools.cache
