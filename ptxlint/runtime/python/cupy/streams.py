"""CuPy's devices, streams and events. Work is done in the order of its calls, so nothing waits."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable
from typing import Any, ClassVar

from . import runtime
from .errors import Missing

_handles = itertools.count(0x1000, 0x10)


class Device:
    cublas_handle = Missing("cupy.cuda.Device.cublas_handle")
    cusolver_handle = Missing("cupy.cuda.Device.cusolver_handle")
    cusparse_handle = Missing("cupy.cuda.Device.cusparse_handle")
    pci_bus_id = "0000:00:00.0"

    def __init__(self, device: Any = None) -> None:
        self.id = 0 if device is None else int(device)

    def use(self) -> Device:
        runtime.setDevice(self.id)
        return self

    __enter__ = use

    def __exit__(self, *exception: object) -> None:
        """There is one device, so the outer one is the same."""

    def synchronize(self) -> None:
        self.use()

    @property
    def attributes(self) -> dict[str, int]:
        self.use()
        return dict(runtime.device_attributes())

    @property
    def compute_capability(self) -> str:
        return "{major}{minor}".format(**runtime.getDeviceProperties(self.id))

    @property
    def mem_info(self) -> tuple[int, int]:
        self.use()
        return runtime.memGetInfo()

    def __int__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.id == self.id

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<CUDA Device {self.id}>"


def get_device_id() -> int:
    return runtime.getDevice()


def get_compute_capability() -> str:
    return Device().compute_capability


class Event:
    done = True

    def __init__(self, block: bool = False, disable_timing: bool = False, interprocess: bool = False) -> None:
        self.ptr = next(_handles)
        self.record()

    def record(self, stream: Stream | None = None) -> None:
        self.seconds = time.perf_counter()

    def synchronize(self) -> None:
        """It has already happened."""


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    return (end_event.seconds - start_event.seconds) * 1000


class Stream:
    null: ClassVar[Stream]
    ptds: ClassVar[Stream]
    done = True
    device_id = 0
    begin_capture = Missing("cupy.cuda.Stream.begin_capture")

    def __init__(self, null: bool = False, non_blocking: bool = False, ptds: bool = False, priority: int = 0) -> None:
        self.ptr = 0 if null else 2 if ptds else next(_handles)
        self.is_non_blocking = non_blocking
        self.priority = priority

    def use(self) -> Stream:
        _current.streams[-1] = self
        return self

    def __enter__(self) -> Stream:
        _current.streams.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.streams.pop()

    def synchronize(self) -> None:
        """Its work is already done."""

    def wait_event(self, event: Event) -> None:
        """The event has already happened."""

    def record(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: object) -> None:
        callback(self, 0, arg)

    def launch_host_func(self, callback: Callable[[Any], object], arg: object) -> None:
        callback(arg)

    def is_capturing(self) -> bool:
        return False

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.ptr == self.ptr

    def __hash__(self) -> int:
        return self.ptr


class ExternalStream(Stream):
    def __init__(self, ptr: int, device_id: int = -1) -> None:
        super().__init__()
        self.ptr = ptr


Stream.null = Stream(null=True)
Stream.ptds = Stream(ptds=True)


class _Current(threading.local):
    def __init__(self) -> None:
        self.streams = [Stream.null]


_current = _Current()


def get_current_stream(device_id: int = -1) -> Stream:
    return _current.streams[-1]
