"""`cupy.cuda.memory`. Nothing is pooled: each array is an allocation of its own, so that its overruns are seen."""

from __future__ import annotations

import contextlib
import ctypes
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .. import device
from . import runtime
from .errors import OutOfMemoryError
from .streams import Device

_POOL_GRANULE = 512


class BaseMemory:
    ptr = 0
    size = 0
    device_id = 0

    @property
    def device(self) -> Device:
        return Device(self.device_id)

    def __int__(self) -> int:
        return self.ptr


class Memory(BaseMemory):
    _placement = device.Placement.UNWRITTEN

    def __init__(self, size: int) -> None:
        self.size = size = int(size)
        if size:
            try:
                self.ptr = device.allocate(size, self._placement)
            except MemoryError:
                raise OutOfMemoryError(size, device.live_bytes()) from None
            # An exit handler may still use the array.
            weakref.finalize(self, device.free, self.ptr).atexit = False


class ManagedMemory(Memory):
    _placement = device.Placement.HOST_VISIBLE

    def prefetch(self, stream: object, *, device_id: int | None = None) -> None:
        """There is one copy of the bytes, so nothing moves."""

    def advise(self, advise: int, dev: object) -> None:
        """There is one copy of the bytes, so nothing moves."""


class UnownedMemory(BaseMemory):
    def __init__(self, ptr: int, size: int, owner: object, device_id: int = -1) -> None:
        self.ptr = ptr
        self.size = size
        self._owner = owner


class MemoryPointer:
    device_id = 0

    def __init__(self, mem: BaseMemory, offset: int) -> None:
        self.mem = mem
        self.ptr = mem.ptr + offset

    @property
    def device(self) -> Device:
        return self.mem.device

    def __int__(self) -> int:
        return self.ptr

    def __add__(self, offset: int) -> MemoryPointer:
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + int(offset))

    __radd__ = __add__

    def __sub__(self, offset: int) -> MemoryPointer:
        return self + -offset

    def copy_from(self, mem: Any, size: int, stream: object = None) -> None:
        runtime.memcpy(self.ptr, _address(mem), size, runtime.memcpyDefault)

    copy_from_async = copy_from_device = copy_from_device_async = copy_from_host = copy_from_host_async = copy_from

    def copy_to_host(self, mem: Any, size: int, stream: object = None) -> None:
        runtime.memcpy(_address(mem), self.ptr, size, runtime.memcpyDeviceToHost)

    copy_to_host_async = copy_to_host

    def memset(self, value: int, size: int, stream: object = None) -> None:
        runtime.memset(self.ptr, value, size)

    memset_async = memset


def _address(pointer: Any) -> int:
    return (pointer.value or 0) if isinstance(pointer, ctypes.c_void_p) else int(pointer)


Allocator = Callable[[int], MemoryPointer]


def malloc_async(size: int) -> MemoryPointer:
    return MemoryPointer(Memory(size), 0)


def malloc_managed(size: int) -> MemoryPointer:
    return MemoryPointer(ManagedMemory(size), 0)


class MemoryPool:
    """It counts its bytes as CuPy's does, and keeps none that were freed."""

    def __init__(self, allocator: Allocator | None = None) -> None:
        self._allocator = allocator or malloc_async
        self._used = 0
        self._limit = 0

    def malloc(self, size: int) -> MemoryPointer:
        rounded = -(-size // _POOL_GRANULE) * _POOL_GRANULE
        if self._limit and self._used + rounded > self._limit:
            raise OutOfMemoryError(rounded, self._used, self._limit)
        pointer = self._allocator(size)
        self._used += rounded
        weakref.finalize(pointer.mem, self._release, rounded).atexit = False
        return pointer

    def _release(self, size: int) -> None:
        self._used -= size

    def used_bytes(self) -> int:
        return self._used

    total_bytes = used_bytes

    def free_bytes(self) -> int:
        return 0

    n_free_blocks = free_bytes

    def free_all_blocks(self, stream: object = None) -> None:
        """There are none."""

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        self._limit = int(size or (fraction or 0) * device.properties().memory_bytes)

    def get_limit(self) -> int:
        return self._limit


class MemoryAsyncPool(MemoryPool):
    def __init__(self, pool_handles: object = "current") -> None:
        super().__init__()


class PinnedMemory(ManagedMemory):
    def __init__(self, size: int, flags: int = 0) -> None:
        super().__init__(size)


def alloc_pinned_memory(size: int) -> Any:
    """CuPy's result is a buffer, which a Python class cannot be before 3.12. So this is an array of ctypes."""
    memory = PinnedMemory(max(size, 1))
    pointer: Any = (ctypes.c_char * size).from_address(memory.ptr)
    pointer.mem, pointer.ptr, pointer.size = memory, memory.ptr, lambda: size
    return pointer


class PinnedMemoryPool(MemoryPool):
    def malloc(self, size: int) -> Any:
        return alloc_pinned_memory(size)


def set_pinned_memory_allocator(allocator: object = None) -> None:
    """Transfers need no staging here."""


class _Allocators(threading.local):
    of_process: Allocator
    of_thread: Allocator | None = None


_POOL = MemoryPool()
_PINNED_POOL = PinnedMemoryPool()
_allocators = _Allocators()


def get_default_memory_pool() -> MemoryPool:
    return _POOL


def get_default_pinned_memory_pool() -> PinnedMemoryPool:
    return _PINNED_POOL


def set_allocator(allocator: Allocator | None = None) -> None:
    _Allocators.of_process = staticmethod(allocator or malloc_async)


def get_allocator() -> Allocator:
    return _allocators.of_thread or _allocators.of_process


@contextlib.contextmanager
def using_allocator(allocator: Allocator | None = None) -> Iterator[None]:
    outer, _allocators.of_thread = _allocators.of_thread, allocator or malloc_async
    try:
        yield
    finally:
        _allocators.of_thread = outer


def alloc(size: int) -> MemoryPointer:
    return get_allocator()(size)


set_allocator(_POOL.malloc)
