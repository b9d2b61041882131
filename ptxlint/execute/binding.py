"""The executor in this process, through `ctypes`. `native/binding.cpp` is the other side."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_uint64, c_void_p
from functools import cache
from pathlib import Path

from ptxlint.core.block import BlockShape
from ptxlint.core.errors import LimitError
from ptxlint.execute.controls import Controls
from ptxlint.execute.results import Execution, Site, read_execution
from ptxlint.execute.translate import Linked, parameter_offsets

_BYTES = (c_char_p, c_uint64)
_SIGNATURES = {
    "open": (c_void_p, ()),
    "close": (None, (c_void_p,)),
    "text": (c_char_p, (c_void_p,)),
    "printed": (c_char_p, (c_void_p,)),
    "allocate": (c_uint64, (c_void_p, c_uint64)),
    "reserve": (c_uint64, (c_void_p, c_uint64)),
    "rewind": (None, (c_void_p,)),
    "touched_pages": (c_void_p, (c_void_p, c_void_p)),
    "preload": (c_void_p, (c_void_p, *_BYTES)),
    "free": (c_bool, (c_void_p, c_uint64)),
    "write": (c_bool, (c_void_p, c_uint64, *_BYTES)),
    "bytes": (c_void_p, (c_void_p, c_uint64, c_uint64)),
    "load_image": (c_void_p, (c_void_p, *_BYTES)),
    "address_of": (c_uint64, (c_void_p, c_char_p)),
    "load_program": (c_void_p, (c_void_p, c_void_p, *_BYTES)),
    "launch": (c_char_p, (c_void_p, c_void_p, c_void_p, *_BYTES, *_BYTES)),
}


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(Path(__file__).with_name("libexecutor.so")))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, f"ptxlint_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Device:
    """Its memory and its modules live as long as it does."""

    def __init__(self) -> None:
        self.handle = _library().ptxlint_open()
        weakref.finalize(self, _library().ptxlint_close, self.handle)

    def allocate(self, size: int) -> int:
        """Its bytes count as unwritten. Raises MemoryError."""
        address: int = _library().ptxlint_allocate(self.handle, size)
        if not address:
            raise MemoryError(f"there is no room for {size:,} bytes")
        return address

    def reserve(self, size: int) -> int:
        """Gives sparse memory, which takes room only where a kernel touches it. Raises MemoryError."""
        address: int = _library().ptxlint_reserve(self.handle, size)
        if not address:
            raise MemoryError("there is no room for sparse memory")
        return address

    def upload(self, data: bytes) -> int:
        address = self.allocate(len(data))
        self.write(address, data)
        return address

    def write(self, address: int, data: bytes) -> None:
        _library().ptxlint_write(self.handle, address, data, len(data))

    def rewind(self) -> None:
        """Makes sparse memory untouched, the heap free and the clock zero, as they were before the first launch."""
        _library().ptxlint_rewind(self.handle)

    def touched_pages(self) -> bytes:
        """Returns what launches found in sparse memory since `rewind`, and what they left, as `pages.py` reads it."""
        size = c_uint64()
        data = _library().ptxlint_touched_pages(self.handle, ctypes.byref(size))
        return ctypes.string_at(data, size.value) if data else b""

    def preload(self, pages: bytes) -> None:
        """Gives sparse memory the first values of these pages, in place of the `Controls`' own. Raises LimitError."""
        if not _library().ptxlint_preload(self.handle, pages, len(pages)):
            raise self.refusal()

    def read(self, address: int, size: int) -> bytes:
        """Raises IndexError unless all the bytes are in one allocation."""
        data = _library().ptxlint_bytes(self.handle, address, size)
        if not data:
            raise IndexError(f"no allocation holds {size:,} bytes at {address:#x}")
        return ctypes.string_at(data, size)

    def free(self, address: int) -> None:
        _library().ptxlint_free(self.handle, address)

    def load(self, linked: Linked) -> "LoadedModule":
        """Raises InputError."""
        return LoadedModule(self, linked)

    @property
    def printed(self) -> str:
        """By all the launches so far."""
        text: bytes = _library().ptxlint_printed(self.handle)
        return text.decode(errors="replace")

    def refusal(self) -> LimitError:
        """Why the last call failed."""
        return LimitError(f"the executor cannot take it: {_library().ptxlint_text(self.handle).decode()}")


class LoadedModule:
    def __init__(self, device: Device, linked: Linked) -> None:
        self._device = device
        self._linked = linked
        self._programs: dict[str, tuple[int, list[Site]]] = {}
        image = linked.image()
        self._image = _library().ptxlint_load_image(device.handle, image, len(image))
        if not self._image:
            raise device.refusal()

    def address_of(self, variable: str) -> int:
        """0 if there is none of that name."""
        address: int = _library().ptxlint_address_of(self._image, variable.encode())
        return address

    def launch(
        self,
        kernel: str,
        grid: BlockShape = (1, 1, 1),
        block: BlockShape = (32, 1, 1),
        parameters: Sequence[bytes] = (),
        shared_bytes: int = 0,
        counted_blocks: int = 16,
        most_steps: int = (1 << 64) - 1,
        is_cooperative: bool = False,
        controls: Controls | None = None,
    ) -> Execution:
        """A parameter that is missing or short is filled with zeros. Raises InputError."""
        program, sites = self._program(kernel)
        packed = b""
        for offset, parameter in zip(parameter_offsets(self._linked.kernel(kernel)), parameters, strict=False):
            packed = packed.ljust(offset, b"\0")[:offset] + parameter
        numbers = (c_uint64 * 10)(*grid, *block, shared_bytes, is_cooperative, counted_blocks, most_steps)
        asked = bytes(controls) if controls else b""
        text = _library().ptxlint_launch(self._device.handle, program, numbers, packed, len(packed), asked, len(asked))
        if text is None:
            raise self._device.refusal()
        return read_execution(text, sites)

    def _program(self, kernel: str) -> tuple[int, list[Site]]:
        if kernel not in self._programs:
            code, sites, _ = self._linked.program(kernel)
            program = _library().ptxlint_load_program(self._device.handle, self._image, code, len(code))
            if not program:
                raise self._device.refusal()
            self._programs[kernel] = program, sites
        return self._programs[kernel]
