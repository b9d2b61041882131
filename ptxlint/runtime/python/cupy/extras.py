"""The parts of `cupyx` that SciPy lacks, and CuPy's profiling and FFT plans, which change no result."""

from __future__ import annotations

import contextlib
import importlib
import math
import shutil
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrays import Function, as_shape, call, ndarray, to_host
from .errors import Missing
from .memory import alloc_pinned_memory
from .views import HostArray, dense_strides


def scatter_add(a: ndarray, slices: Any, value: Any) -> None:
    call(np.add.at, (a, slices, value), {})


def scatter_max(a: ndarray, slices: Any, value: Any) -> None:
    call(np.maximum.at, (a, slices, value), {})


def scatter_min(a: ndarray, slices: Any, value: Any) -> None:
    call(np.minimum.at, (a, slices, value), {})


def rsqrt(x: Any) -> Any:
    return 1 / call(np.sqrt, (x,), {})


def zeros_pinned(shape: Any, dtype: Any = float, order: str = "C") -> HostArray:
    shape, dtype = as_shape(shape), np.dtype(dtype)
    memory = alloc_pinned_memory(math.prod(shape) * dtype.itemsize)
    return np.ndarray(shape, dtype, memory, strides=dense_strides(shape, dtype.itemsize, order))


def zeros_like_pinned(
    a: Any, dtype: Any = None, order: str = "K", subok: object = None, shape: Any = None
) -> HostArray:
    like = np.asarray(to_host(a))
    if order.upper() in "AK":
        order = "F" if np.isfortran(like) else "C"
    return zeros_pinned(like.shape if shape is None else shape, like.dtype if dtype is None else dtype, order)


empty_pinned = zeros_pinned
empty_like_pinned = zeros_like_pinned


def rawkernel(**options: Any) -> Function:
    """A module that defines such a kernel can still be imported."""
    return lambda function: Missing(f"cupyx.jit (the kernel `{function.__name__}`)")


def scipy_module(*args: object) -> Any:
    return importlib.import_module("cupyx.scipy" if any(isinstance(each, ndarray) for each in args) else "scipy")


def get_nvcc_path() -> str | None:
    return shutil.which("nvcc")


def ignore(*args: Any, **kwargs: Any) -> None:
    """For a call that only marks a profile, or tunes a library."""


class Scope(contextlib.ContextDecorator, contextlib.nullcontext[None]):
    """For a range of a profile or a plan of an FFT."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class PlanCache:
    """It is always empty."""

    clear = set_size = set_memsize = show_info = ignore

    def get_curr_size(self) -> int:
        return 0

    get_size = get_memsize = get_curr_memsize = get_curr_size


class Timings(NamedTuple):
    name: str
    cpu_times: HostArray
    gpu_times: HostArray

    def to_str(self, show_gpu: bool = False) -> str:
        return f"{self.name:<20}: {self.cpu_times.mean() * 1e6:9.3f} us on ptxlint's executor"

    def __str__(self) -> str:
        return self.to_str()


def benchmark(
    func: Function, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None, n_repeat: int = 1, **limits: Any
) -> Timings:
    """The times say nothing of a GPU, so one call stands for all the repeats."""
    start = time.perf_counter()
    func(*args, **kwargs or {})
    seconds = np.full(n_repeat, time.perf_counter() - start)
    return Timings(limits.get("name") or func.__name__, seconds, seconds[None])
