"""`cupy.cuda.texture`."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from .. import device
from . import runtime
from .arrays import ndarray, view_of
from .errors import CUDARuntimeError
from .views import HostArray

_KINDS = "iuf"
"""NumPy's letters, by `cudaChannelFormatKind`."""


class ChannelFormatDescriptor:
    def __init__(self, x: int, y: int, z: int, w: int, f: int) -> None:
        self._format = {"x": x, "y": y, "z": z, "w": w, "f": f}
        self.channels = sum(bits > 0 for bits in (x, y, z, w))
        self.bits = x
        self.kind = f

    def get_channel_format(self) -> dict[str, int]:
        return dict(self._format)


class CUDAarray:
    def __init__(
        self, desc: ChannelFormatDescriptor, width: int, height: int = 0, depth: int = 0, flags: int = 0
    ) -> None:
        if not width or (depth and not height):
            raise ValueError("A CUDA array needs a width, and a height if it has a depth.")
        self.desc = desc
        self.width = width
        self.height = height
        self.depth = depth
        self.flags = flags
        shape = [extent for extent in (depth, height, width * desc.channels) if extent]
        self.ndim = len(shape)
        self._texels = ndarray(shape, f"{_KINDS[desc.kind]}{desc.bits // 8}")
        self.ptr = self._texels.data.ptr

    def copy_from(self, in_arr: ndarray | HostArray, stream: object = None) -> None:
        self._require_alike(in_arr)
        self._texels[...] = in_arr

    def copy_to(self, out_arr: ndarray | HostArray, stream: object = None) -> None:
        self._require_alike(out_arr)
        out_arr[...] = view_of(self._texels)

    def _require_alike(self, array: Any) -> None:
        if array.shape != self._texels.shape:
            raise ValueError("shape mismatch")
        if array.dtype != view_of(self._texels).dtype:
            raise ValueError("dtype mismatch")


class ResourceDescriptor:
    def __init__(
        self,
        restype: int,
        cuArr: Any = None,
        arr: Any = None,
        chDesc: Any = None,
        sizeInBytes: int = 0,
        width: int = 0,
        height: int = 0,
        pitchInBytes: int = 0,
    ) -> None:
        if restype == runtime.cudaResourceTypeMipmappedArray:
            raise NotImplementedError("cudaResourceTypeMipmappedArray is currently not supported.")
        self.cuArr = cuArr
        self.arr = arr
        self.chDesc = chDesc
        is_array = restype == runtime.cudaResourceTypeArray
        is_buffer = restype == runtime.cudaResourceTypeLinear
        channels = cuArr.desc if is_array else chDesc
        texel_bytes = channels.channels * channels.bits // 8
        if is_array:
            extents = cuArr.width, cuArr.height or 1, cuArr.depth or 1
        else:
            extents = (sizeInBytes // texel_bytes, 1, 1) if is_buffer else (width, height, 1)
        self.texels = device.Texels(
            cuArr.ptr if is_array else arr.data.ptr,
            *extents,
            pitchInBytes or extents[0] * texel_bytes,
            is_buffer,
            channels.kind,
            channels.channels,
            channels.bits,
        )


class TextureDescriptor:
    def __init__(
        self,
        addressModes: Sequence[int] | None = None,
        filterMode: int = 0,
        readMode: int = 0,
        sRGB: int | None = None,
        borderColors: Sequence[float] | None = None,
        normalizedCoords: int | None = None,
        maxAnisotropy: int | None = None,
    ) -> None:
        self.sampling = device.Sampling(
            (*(addressModes or ()), 0, 0, 0)[:3],
            filterMode,
            bool(normalizedCoords),
            bool(readMode),
            bool(sRGB),
            (*(borderColors or ()), 0, 0, 0, 0)[:4],
        )


class SurfaceObject:
    def __init__(self, ResDesc: ResourceDescriptor) -> None:
        self._create(ResDesc, TextureDescriptor())

    def _create(self, resource: ResourceDescriptor, texture: TextureDescriptor) -> None:
        self.ResDesc = resource
        self.ptr = device.create_texture(resource.texels, texture.sampling)
        if not self.ptr:
            raise CUDARuntimeError(1, "cudaErrorInvalidValue: there is no such channel format, or an extent is 0")
        weakref.finalize(self, device.destroy_texture, self.ptr).atexit = False


class TextureObject(SurfaceObject):
    def __init__(self, ResDesc: ResourceDescriptor, TexDesc: TextureDescriptor) -> None:
        self.TexDesc = TexDesc
        self._create(ResDesc, TexDesc)
