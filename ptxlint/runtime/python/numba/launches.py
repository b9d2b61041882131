"""Tells the device the line and the arguments of the launch that Numba is about to make."""

from __future__ import annotations

import contextlib
import numbers
import operator
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

from .. import device
from . import driver
from .abi import Slot, converted, is_array
from .builds import Build, is_numbas

_PACKAGE = __name__.rpartition(".")[0]


class _ForAll(threading.local):
    elements: int | None = None


_for_all = _ForAll()


def watch_for_all(launcher_class: type[Any]) -> None:
    call = launcher_class.__call__

    def call_with_count(launcher: Any, *arguments: Any) -> Any:
        _for_all.elements = operator.index(launcher.ntasks)
        try:
            return call(launcher, *arguments)
        finally:
            _for_all.elements = None

    launcher_class.__call__ = call_with_count


def context_of(types: Sequence[Any], arguments: Sequence[Any]) -> device.Context:
    """It is placed at the innermost caller that is not part of Numba."""
    frame = sys._getframe()
    while frame.f_back and _is_between(frame.f_globals.get("__name__", "")):
        frame = frame.f_back
    passed = list(zip(arguments, types, strict=False))
    return device.Context(
        os.path.abspath(frame.f_code.co_filename),
        frame.f_lineno,
        arguments=[_scalar(argument, numba_type) for argument, numba_type in passed],
        shapes=[_shape(argument) if is_array(numba_type) else None for argument, numba_type in passed],
        elements=_for_all.elements,
    )


def note(
    build: Build,
    grid: Sequence[int],
    block: Sequence[int],
    shared_bytes: int,
    arguments: Sequence[Any],
    context: device.Context,
) -> None:
    """For a launch that the stand-in driver will not see: it goes to a GPU, or `cuda.core` refuses it.

    Of the PTX's parameters only the strides are filled in, since `context` has the rest of what is of use.
    """
    parameters = [_stride(slot, arguments).to_bytes(8, "little", signed=True) for slot in build.slots]
    with contextlib.suppress(device.DeviceError):
        build.kernel.launch(grid, block, parameters, shared_bytes, context, is_on_gpu=not driver.is_standing_in())


def _stride(slot: Slot, arguments: Sequence[Any]) -> int:
    position, part, axis, item_bytes, *_ = slot
    strides = getattr(arguments[position], "strides", None) if part.endswith("stride") else None
    if not isinstance(strides, tuple):
        return 0
    return int(strides[axis]) // (max(item_bytes, 1) if part == "item-stride" else 1)


def _is_between(module_name: str) -> bool:
    return module_name.startswith(_PACKAGE) or is_numbas(module_name)


def _scalar(argument: Any, numba_type: Any) -> float | None:
    # NumPy calls a `timedelta64` an integer, but it has no `__index__`.
    if isinstance(argument, numbers.Integral):
        return converted(operator.index(argument), numba_type) if hasattr(argument, "__index__") else None
    return converted(float(argument), numba_type) if isinstance(argument, numbers.Real) else None


def _shape(array: Any) -> list[int] | None:
    if not hasattr(array, "shape"):
        # `cuda.In` and `cuda.Out` wrap an array.
        array = getattr(array, "value", array)
    shape = array.shape if hasattr(array, "shape") else getattr(array, "__cuda_array_interface__", {}).get("shape")
    return None if shape is None else list(map(int, shape))
