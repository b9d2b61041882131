"""NumPy arrays whose bytes are the device's."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import device
from .memory import MemoryPointer, alloc

HostArray = np.ndarray[Any, np.dtype[Any]]


class Window:
    """A range of device memory. It is the last `base` of each NumPy view of it, and keeps the memory alive."""

    def __init__(self, pointer: MemoryPointer, size: int) -> None:
        self.pointer = pointer
        self.size = size
        self.start = device.host_pointer(pointer.ptr, size) if size else id(self)
        self.first_array: Callable[[], Any] = lambda: None
        """A weak reference to the array that CuPy would give as the `base` of the others."""
        self.__array_interface__ = {"data": (self.start, False), "shape": (size,), "typestr": "|u1", "version": 3}

    def pointer_to(self, view: HostArray) -> MemoryPointer:
        return self.pointer + (view.ctypes.data - self.start if self.size else 0)

    def mark_written(self, view: HostArray) -> None:
        if not view.size:
            return
        address = self.pointer_to(view).ptr
        if view.flags.forc:
            device.mark_written(address, view.nbytes)
            return
        # The axes that are contiguous make one run of bytes.
        run, axes = view.itemsize, []
        for stride, length in sorted(zip(view.strides, view.shape, strict=True), key=lambda axis: abs(axis[0])):
            if stride == run:
                run *= length
            elif stride:
                axes.append((length, stride))
        device.mark_written(address, run, [length for length, _ in axes], [stride for _, stride in axes])


def window_of(view: HostArray) -> Window | None:
    base: Any = view.base
    while base is not None and not isinstance(base, Window):
        base = getattr(base, "base", None)
    return base if isinstance(base, Window) else None


def new_view(
    shape: Sequence[int], dtype: np.dtype[Any], strides: Sequence[int], pointer: MemoryPointer | None = None
) -> HostArray:
    """`pointer` is that of the first element. Without it, the view has new memory, which is unwritten."""
    if dtype.kind in "OUSMm":
        raise ValueError(f"Unsupported dtype {dtype}")
    if min(shape, default=0) < 0:
        raise ValueError("Negative dimensions are not allowed")
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)] if all(shape) else []
    before = -sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + dtype.itemsize if all(shape) else 0
    window = Window(pointer - before if pointer else alloc(size), size)
    return np.ndarray(shape, dtype, np.asarray(window), before, strides if size else None)


def dense_strides(shape: Sequence[int], itemsize: int, order: str, like: HostArray | None = None) -> list[int]:
    """`order` is NumPy's. A and K follow `like`."""
    order = order.upper()
    if order not in ("C", "F", *(() if like is None else ("A", "K"))):
        raise ValueError(f"order not understood. order={order}")
    axes = list(range(len(shape)))
    if order in "AK" and like is not None and not like.flags.c_contiguous:
        if like.flags.f_contiguous:
            order = "F"
        elif order == "K" and like.ndim == len(shape):
            axes.sort(key=lambda axis: -abs(like.strides[axis]))
    if order == "F":
        axes.reverse()
    return [itemsize * math.prod(shape[inner] for inner in axes[axes.index(axis) + 1 :]) for axis in range(len(shape))]


def copied_to_device(source: HostArray, order: str = "C", dtype: Any = None) -> HostArray:
    dtype = (source.dtype if dtype is None else np.dtype(dtype)).newbyteorder("=")
    view = new_view(source.shape, dtype, dense_strides(source.shape, dtype.itemsize, order, source))
    with np.errstate(all="ignore"):
        np.copyto(view, source, casting="unsafe")
    window = window_of(view)
    assert window
    window.mark_written(view)
    return view
