"""A device and its memory, on the host: enough for modules to be imported with no GPU."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

# An H100's.
_LIMITS = {
    "WARP_SIZE": 32,
    "MAX_THREADS_PER_BLOCK": 1024,
    "MAX_THREADS_PER_MULTI_PROCESSOR": 2048,
    "MAX_THREADS_PER_MULTIPROCESSOR": 2048,
    "MULTIPROCESSOR_COUNT": 132,
    "MAX_BLOCK_DIM_X": 1024,
    "MAX_BLOCK_DIM_Y": 1024,
    "MAX_BLOCK_DIM_Z": 64,
    "MAX_GRID_DIM_X": 2**31 - 1,
    "MAX_GRID_DIM_Y": 65535,
    "MAX_GRID_DIM_Z": 65535,
    "MAX_SHARED_MEMORY_PER_BLOCK": 48 << 10,
    "MAX_REGISTERS_PER_BLOCK": 64 << 10,
    "TOTAL_CONSTANT_MEMORY": 64 << 10,
}
_MEMORY = 80 << 30


class Device(contextlib.nullcontext[None]):
    id = 0
    name = b"ptxlint stand-in"
    compute_capability = (9, 0)
    supports_float16 = supports_bfloat16 = supports_fp8 = True

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(_LIMITS, _device=self)


class Devices(list[Device]):
    @property
    def current(self) -> Device:
        return self[0]


class Stream:
    """Also an event: all work is done by the time that it is queued."""

    def __init__(self, *_: object, **__: object) -> None:
        self.synchronize = self.record = self.wait = _nothing

    def query(self) -> bool:
        return True

    def elapsed_time(self, _: object) -> float:
        # Not zero, which a program would divide by.
        return 1.0

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self


class DeviceArray(np.ndarray[Any, Any]):
    def copy_to_host(self, ary: Any = None, stream: object = 0) -> Any:
        if ary is None:
            return np.array(self, order="K")
        np.copyto(ary, self)
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        np.copyto(self, ary)

    def is_c_contiguous(self) -> bool:
        return self.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.flags.f_contiguous


class HostCuPy(ModuleType):
    """CuPy's dtypes are NumPy's own, and its functions give the same constants."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if not hasattr(np, name):
            raise ModuleNotFoundError("No module named 'cupy'", name="cupy")
        return getattr(np, name)


def _nothing(*_: object, **__: object) -> None:
    return None


def _host_array(shape: Any, dtype: Any = float, strides: object = None, order: Any = "C", *_: Any, **__: Any) -> Any:
    return np.zeros(
        shape, getattr(dtype, "name", dtype) if type(dtype).__module__.startswith("numba") else dtype, order
    )


def _to_device(obj: Any, stream: object = 0, copy: bool = True, to: Any = None) -> Any:
    if to is None:
        return np.array(obj, order="K").view(DeviceArray)
    np.copyto(to, obj)
    return to


def replacements(device: Device) -> dict[str, Any]:
    """By their names in `numba.cuda`."""
    memory = (_MEMORY, _MEMORY)
    context = SimpleNamespace(device=device, synchronize=_nothing, reset=_nothing, get_memory_info=lambda: memory)
    devices = Devices([device])
    return {
        "gpus": devices,
        "list_devices": lambda: devices,
        **dict.fromkeys(("is_available", "detect"), lambda: True),
        **dict.fromkeys(("current_context", "get_context"), lambda *_: context),
        **dict.fromkeys(("get_current_device", "select_device"), lambda *_, **__: device),
        **dict.fromkeys(("synchronize", "close", "profile_start", "profile_stop"), _nothing),
        **dict.fromkeys(("pinned", "defer_cleanup", "profiling"), lambda *_: contextlib.nullcontext()),
        **dict.fromkeys(("stream", "default_stream", "legacy_default_stream", "per_thread_default_stream"), Stream),
        "event": Stream,
        "event_elapsed_time": Stream.elapsed_time,
        "to_device": _to_device,
        "is_cuda_array": lambda value: isinstance(value, DeviceArray),
        "pinned_array": _host_array,
        "pinned_array_like": lambda ary: np.zeros_like(ary, subok=False),
        **dict.fromkeys(
            ("device_array", "managed_array", "mapped_array"),
            lambda *args, **options: _host_array(*args, **options).view(DeviceArray),
        ),
        **dict.fromkeys(
            ("device_array_like", "mapped_array_like"), lambda ary, *_, **__: np.zeros_like(ary).view(DeviceArray)
        ),
    }
