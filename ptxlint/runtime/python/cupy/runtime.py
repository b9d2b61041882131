"""`cupy.cuda.runtime`, for one device that finishes each call before it returns."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from .. import device
from .errors import CUDARuntimeError as CUDARuntimeError

is_hip = False
memcpyHostToHost, memcpyHostToDevice, memcpyDeviceToHost, memcpyDeviceToDevice, memcpyDefault = range(5)
cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned, cudaChannelFormatKindFloat = range(3)
cudaResourceTypeArray, cudaResourceTypeMipmappedArray, cudaResourceTypeLinear, cudaResourceTypePitch2D = range(4)
cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder = range(4)
cudaFilterModePoint, cudaFilterModeLinear = range(2)
cudaReadModeElementType, cudaReadModeNormalizedFloat = range(2)
cudaArrayDefault, cudaArraySurfaceLoadStore = 0, 2

_RELEASE = 13000
_SPELLINGS = {
    "MultiprocessorCount": "MultiProcessorCount",
    "MaxThreadsPerMultiprocessor": "MaxThreadsPerMultiProcessor",
    "MultiGpuBoard": "IsMultiGpuBoard",
}
"""Where the runtime's name of an attribute is not the driver's, in camel case."""
_PROPERTIES = {
    "major": "COMPUTE_CAPABILITY_MAJOR",
    "minor": "COMPUTE_CAPABILITY_MINOR",
    "sharedMemPerBlock": "MAX_SHARED_MEMORY_PER_BLOCK",
    "sharedMemPerBlockOptin": "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
    "sharedMemPerMultiprocessor": "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
    "regsPerBlock": "MAX_REGISTERS_PER_BLOCK",
    "regsPerMultiprocessor": "MAX_REGISTERS_PER_MULTIPROCESSOR",
    "totalConstMem": "TOTAL_CONSTANT_MEMORY",
    "memoryBusWidth": "GLOBAL_MEMORY_BUS_WIDTH",
    "memPitch": "MAX_PITCH",
    "maxBlocksPerMultiProcessor": "MAX_BLOCKS_PER_MULTIPROCESSOR",
    "ECCEnabled": "ECC_ENABLED",
    "integrated": "INTEGRATED",
    "pciBusID": "PCI_BUS_ID",
    "pciDeviceID": "PCI_DEVICE_ID",
    "pciDomainID": "PCI_DOMAIN_ID",
}
"""Where a field of `cudaDeviceProp` is not named as its attribute is."""


@functools.cache
def device_attributes() -> dict[str, int]:
    """By what follows `cudaDevAttr`."""
    named = {name.title().replace("_", ""): value for name, value in device.properties().attributes.items()}
    return {_SPELLINGS.get(name, name): value for name, value in named.items()}


def __getattr__(name: str) -> str:
    """An attribute's constant serves only to be passed to `deviceGetAttribute`, so it is its own name."""
    if name.startswith("cudaDevAttr"):
        return name.removeprefix("cudaDevAttr")
    raise AttributeError(name)


def deviceGetAttribute(attrib: int | str, device_id: int) -> int:
    setDevice(device_id)
    if isinstance(attrib, str):
        return device_attributes().get(attrib, 0)
    return device.properties().numbers.get(attrib, 0)


def getDeviceProperties(device_id: int) -> dict[str, Any]:
    setDevice(device_id)
    name, memory_bytes, attributes, _ = device.properties()
    return {
        **{key[0].lower() + key[1:]: value for key, value in device_attributes().items()},
        **{field: attributes.get(attribute, 0) for field, attribute in _PROPERTIES.items()},
        "name": name.encode(),
        "totalGlobalMem": memory_bytes,
        "maxThreadsDim": tuple(attributes[f"MAX_BLOCK_DIM_{axis}"] for axis in "XYZ"),
        "maxGridSize": tuple(attributes[f"MAX_GRID_DIM_{axis}"] for axis in "XYZ"),
    }


def getDeviceCount() -> int:
    return 1


def getDevice() -> int:
    return 0


def setDevice(device_id: int) -> None:
    if device_id != 0:
        raise CUDARuntimeError(101, "cudaErrorInvalidDevice: invalid device ordinal")


def deviceCanAccessPeer(device_id: int, peer: int) -> int:
    return 0


def runtimeGetVersion() -> int:
    return _RELEASE


driverGetVersion = runtimeGetVersion


def compiler_version() -> tuple[int, int]:
    return divmod(_RELEASE // 10, 100)


def deviceSynchronize(*handles: int) -> None:
    """All work is already done."""


streamSynchronize = eventSynchronize = deviceSynchronize


def memGetInfo() -> tuple[int, int]:
    total = device.properties().memory_bytes
    return total - device.live_bytes(), total


def malloc(size: int, stream: int = 0) -> int:
    return _allocate(size, device.Placement.UNWRITTEN)


def mallocManaged(size: int, flags: int = 0) -> int:
    return _allocate(size, device.Placement.HOST_VISIBLE)


def _allocate(size: int, placement: device.Placement) -> int:
    try:
        return device.allocate(size, placement) if size else 0
    except MemoryError:
        raise CUDARuntimeError(2, "cudaErrorMemoryAllocation: out of memory") from None


def free(ptr: int, stream: int = 0) -> None:
    if ptr and not device.free(ptr):
        raise CUDARuntimeError(1, f"cudaErrorInvalidValue: {ptr:#x} is not the start of a live allocation")


def memset(ptr: int, value: int, size: int, stream: int = 0) -> None:
    try:
        if size:
            device.fill(ptr, value & 0xFF, size)
    except device.DeviceError as error:
        raise CUDARuntimeError(1, f"cudaErrorInvalidValue: {error}") from None


def memcpy(dst: int, src: int, size: int, kind: int, stream: int = 0) -> None:
    if not size:
        return
    is_to_device = kind in (memcpyHostToDevice, memcpyDeviceToDevice) or _is_on_device(dst)
    is_from_device = kind in (memcpyDeviceToHost, memcpyDeviceToDevice) or _is_on_device(src)
    try:
        if is_to_device and is_from_device:
            device.copy(dst, src, size)
        elif is_to_device:
            device.write(dst, ctypes.string_at(src, size))
        else:
            ctypes.memmove(dst, device.host_pointer(src, size) if is_from_device else src, size)
    except device.DeviceError as error:
        raise CUDARuntimeError(1, f"cudaErrorInvalidValue: {error}") from None


def memcpy2D(dst: int, dpitch: int, src: int, spitch: int, width: int, height: int, kind: int, stream: int = 0) -> None:
    for row in range(height):
        memcpy(dst + row * dpitch, src + row * spitch, width, kind)


mallocAsync = malloc
hostAlloc = mallocManaged
freeAsync = freeHost = free
memsetAsync = memset
memcpyAsync = memcpy
memcpy2DAsync = memcpy2D


def _is_on_device(address: int) -> bool:
    try:
        device.host_pointer(address, 1)
    except device.DeviceError:
        return False
    return True
