"""The process's stand-in device, for the stand-ins of Numba and CuPy. `native/device.h` says what each call does."""

from __future__ import annotations

import contextlib
import ctypes
import enum
import functools
import json
import os
import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from .library import library

_CONFIGURATION = struct.Struct("10q")


class Options(NamedTuple):
    """Those of `ptxlint run`."""

    arch: str
    cpu: bool
    """Launches run on the executor even if there is a GPU."""
    skip_launches: bool


class Status(enum.IntEnum):
    OK = 0
    INVALID_CONFIGURATION = 1
    INVALID_VALUE = 2
    OUT_OF_RESOURCES = 3
    COOPERATIVE_TOO_LARGE = 4
    NO_CODE = 5
    NOT_FOUND = 6
    TRAPPED = 7
    ASSERT_FAILED = 8
    UNSUPPORTED = 9


class DeviceError(Exception):
    """The report already has what this says."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Placement(enum.IntEnum):
    UNWRITTEN = 0
    ZEROED = 1
    HOST_VISIBLE = 2


class Properties(NamedTuple):
    name: str
    memory_bytes: int
    attributes: Mapping[str, int]
    """By what follows `CU_DEVICE_ATTRIBUTE_`, such as MULTIPROCESSOR_COUNT. One that is not listed is 0."""
    numbers: Mapping[int, int]
    """The same, by the attribute's number."""


class KernelDescription(TypedDict, total=False):
    """The first three are those of `KernelHints`."""

    display_name: str
    parameter_names: Sequence[str]
    slots: Sequence[tuple[int, str, int, int, str, str, int, bool]]
    types: Sequence[str]
    """Of a Numba kernel's parameters, each as `--signature` takes it."""
    declared_types: Sequence[tuple[str, str, bool, bool]]
    """As in `KernelHints`."""


class Description(TypedDict, total=False):
    """What the front end knows of a module. Most keys are those of `Unit`."""

    input: str
    """The absolute path of the file that defines the kernels. The default is the PTX's main file."""
    name: str
    """What is shown in brackets after `input`, for a position in the PTX."""
    language: str
    folder: str
    fast_math_flag: str | None
    ptxas: str | None
    ptxas_options: Sequence[str]
    library_folders: Sequence[str]
    kernels: Mapping[str, KernelDescription]
    """By entry name. The key "" stands for every entry."""
    is_library: bool
    """The kernels are not the user's, so they are executed and are not checked."""


class Attributes(NamedTuple):
    static_shared_bytes: int
    most_dynamic_shared_bytes: int
    most_threads: int
    registers: int
    local_bytes: int
    const_bytes: int
    target: int


class Texels(NamedTuple):
    """The memory of a texture. `execute/native/textures.h` says what these fields and those of `Sampling` mean."""

    address: int
    width: int
    height: int
    depth: int
    pitch: int
    is_buffer: bool
    kind: int
    channels: int
    channel_bits: int


class Sampling(NamedTuple):
    addressing: Sequence[int]
    filter: int
    has_normalized_coordinates: bool
    reads_normalized_floats: bool
    is_srgb: bool
    border: Sequence[float]


class Passed(NamedTuple):
    """One argument. All but the last are fields of `core.calls.Passed`."""

    holder: str = ""
    dtype: str = ""
    number: int | float | None = None
    elements: int | None = None
    allocated_bytes: int = 0


class Context(NamedTuple):
    """What is known of a launch. `arguments`, `shapes` and `elements` are those of `core.launch.Launch`."""

    path: str = ""
    line: int = 0
    test: str = ""
    """If it is empty, PYTEST_CURRENT_TEST is read."""
    arguments: Sequence[int | float | None] | None = None
    """If it is None, the scalars are read from the parameters."""
    shapes: Sequence[Sequence[int] | None] = ()
    elements: int | None = None
    passed: Sequence[Passed] | None = None
    """For a launch of CuPy's, which has no `arguments`."""


@functools.cache
def has_gpu() -> bool:
    """True if this machine has a real one. It starts no driver here, which would be lost to a forked child."""
    return bool(ask("has-gpu", {"environment": dict(os.environ)})["has_gpu"])


@functools.cache
def properties() -> Properties:
    name, memory_bytes, *lines = library().ptxlint_properties().decode().splitlines()
    rows = [line.split() for line in lines]
    by_name = {attribute: int(value) for _, attribute, value in rows}
    return Properties(name, int(memory_bytes), by_name, {int(number): int(value) for number, _, value in rows})


def allocate(size: int, placement: Placement = Placement.UNWRITTEN, name: str = "") -> int:
    """Raises MemoryError if there is no room."""
    if address := library().ptxlint_allocate(min(size, 2**64 - 1), placement, name.encode()):
        return int(address)
    raise MemoryError(f"out of memory allocating {size:,} bytes")


def adopt(address: int, size: int, name: str = "") -> bool:
    """Lets kernels use the host's own bytes, until they are freed. False if they overlap an allocation."""
    return bool(library().ptxlint_adopt(address, size, name.encode()))


def free(address: int) -> bool:
    return bool(library().ptxlint_free(address))


def live_bytes() -> int:
    return int(library().ptxlint_live_bytes())


def host_pointer(address: int, size: int) -> int:
    """Where the bytes are, until they are freed. Call `mark_written` after writing there."""
    pointer = library().ptxlint_bytes(address, size)
    _require(bool(pointer), address)
    return int(pointer)


def read(address: int, size: int) -> bytes:
    return bytes((ctypes.c_char * size).from_address(host_pointer(address, size))) if size else b""


def write(address: int, data: bytes) -> None:
    _require(library().ptxlint_write(address, data, len(data)), address)


def fill(address: int, byte: int, size: int) -> None:
    _require(library().ptxlint_fill(address, byte, size), address)


def copy(
    destination: int,
    source: int,
    size: int,
    shape: Sequence[int] = (),
    destination_strides: Sequence[int] = (),
    source_strides: Sequence[int] = (),
) -> None:
    """Copies `size` bytes for each element of `shape`. Strides are in bytes. Unwritten bytes stay unwritten."""
    layout = map(_integers, (shape, destination_strides, source_strides))
    _require(library().ptxlint_copy(destination, source, size, len(shape), *layout), destination)


def mark_written(address: int, size: int, shape: Sequence[int] = (), strides: Sequence[int] = ()) -> None:
    """Marks `size` bytes for each element of `shape`. Strides are in bytes."""
    _require(library().ptxlint_mark_written(address, size, len(shape), _integers(shape), _integers(strides)), address)


def create_texture(texels: Texels, sampling: Sampling) -> int:
    """Its handle, which also serves for a surface. It is 0 if there can be no such texture."""
    numbers = _integers([*texels, *sampling.addressing, *sampling[1:-1]])
    return int(library().ptxlint_create_texture(numbers, struct.pack("4f", *sampling.border)))


def destroy_texture(handle: int) -> None:
    library().ptxlint_destroy_texture(handle)


class Module:
    """Several texts are linked. Nothing is translated until it is needed, and then DeviceError may be raised."""

    def __init__(self, texts: Sequence[str], description: Description) -> None:
        encoded = (ctypes.c_char_p * len(texts))(*map(os.fsencode, texts))
        self._handle = library().ptxlint_load_ptx(encoded, len(texts), json.dumps(description).encode())

    def variable(self, name: str) -> tuple[int, int]:
        """Its address and its size."""
        found = (ctypes.c_uint64 * 2)()
        _check(library().ptxlint_find_variable(self._handle, name.encode(), found))
        return found[0], found[1]

    def kernel(self, entry: str) -> Kernel:
        return Kernel(library().ptxlint_find_kernel(self._handle, entry.encode()))

    def stand_for_cubin(self, cubin: bytes) -> None:
        """Has the stand-in driver load this module when it is given `cubin`."""
        library().ptxlint_stand_for_cubin(self._handle, cubin)


class Kernel:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    @functools.cached_property
    def layout(self) -> list[tuple[int, int]]:
        """The offset and the size of each parameter of the PTX."""
        numbers, count = ctypes.POINTER(ctypes.c_uint32)(), ctypes.c_uint64()
        _check(library().ptxlint_layout(self._handle, ctypes.byref(numbers), ctypes.byref(count)))
        return [(numbers[2 * index], numbers[2 * index + 1]) for index in range(count.value)]

    def attributes(self) -> Attributes:
        numbers = (ctypes.c_uint32 * len(Attributes._fields))()
        _check(library().ptxlint_attributes(self._handle, numbers))
        return Attributes(*numbers)

    def opt_in_to_shared(self, dynamic_bytes: int) -> None:
        _check(library().ptxlint_opt_in_to_shared(self._handle, dynamic_bytes))

    def resident_blocks(self, threads: int, dynamic_bytes: int = 0) -> int:
        blocks = ctypes.c_uint32()
        _check(library().ptxlint_resident_blocks(self._handle, threads, dynamic_bytes, ctypes.byref(blocks)))
        return blocks.value

    def launch(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        parameters: Sequence[bytes],
        shared_bytes: int = 0,
        context: Context = Context(),  # noqa: B008
        *,
        is_cooperative: bool = False,
        is_on_gpu: bool = False,
    ) -> None:
        """`grid` and `block` have three extents. Each of `parameters` is cut, or padded with zeros, to the PTX's size.

        It raises DeviceError if the launch is refused or does not finish. With `is_on_gpu` the launch is only noted.
        """
        packed = bytearray()
        for position, (offset, size) in enumerate(self.layout):
            packed += bytes(offset - len(packed))
            packed += (parameters[position] if position < len(parameters) else b"")[:size].ljust(size, b"\0")
        details, *hashes = _details(context)
        configuration = _CONFIGURATION.pack(*grid, *block, shared_bytes, is_cooperative, *hashes)
        place = os.fsencode(context.path), context.line, os.fsencode(context.test)
        _flush_output()
        _check(
            library().ptxlint_launch(
                self._handle, configuration, bytes(packed), len(packed), *place, details.encode(), is_on_gpu
            )
        )


def ask(service: str, request: Mapping[str, Any]) -> dict[str, Any]:
    """Calls one of the services of `inputs/program/host.py`, in the `ptxlint run` process."""
    _check(library().ptxlint_ask(service.encode(), json.dumps(request).encode()))
    return dict(json.loads(library().ptxlint_message()))


@contextlib.contextmanager
def launching(context: Context) -> Iterator[None]:
    """Gives `context` to the launch that this thread makes meanwhile through the stand-in driver."""
    details, *hashes = _details(context)
    _flush_output()
    library().ptxlint_set_launch_context(os.fsencode(context.path), context.line, details.encode(), *hashes)
    try:
        yield
    finally:
        library().ptxlint_set_launch_context(b"", 0, b"", 0, 0)


def not_provided(call: str) -> None:
    """The report names it, and the exit status is 2. The caller raises what the program should see."""
    library().ptxlint_not_provided(call.encode())


def problem(message: str, path: str = "", line: int = 0) -> None:
    """An error of the report, such as a kernel that does not compile. It is shown after `path:line: `."""
    library().ptxlint_problem(os.fsencode(message), os.fsencode(path), line)


def remark(message: str) -> None:
    library().ptxlint_remark(os.fsencode(message))


def _details(context: Context) -> tuple[str, int, int]:
    """The last three fields of a Context in `native/device.h`."""
    if context.passed is not None:
        sizes = [(passed.holder, passed.dtype, passed.allocated_bytes) for passed in context.passed]
        scalars = [passed.number for passed in context.passed]
        fields = [(passed.holder, passed.dtype, passed.number, passed.elements) for passed in context.passed]
        return json.dumps({"passed": fields}), hash(str(sizes)), hash(str(scalars))
    if context.arguments is None:
        return "", 0, 0
    # JSON has no NaN and no infinity.
    numbers = [None if number is None or number - number else number for number in context.arguments]
    text = json.dumps({"arguments": numbers, "shapes": context.shapes, "elements": context.elements})
    integers = [number for number in numbers if isinstance(number, int)]
    return text, hash(str((context.shapes, context.elements))), hash(str(integers))


def _flush_output() -> None:
    """What a kernel prints must come after what Python has printed."""
    if sys.stdout and not sys.stdout.closed:
        sys.stdout.flush()


def _integers(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)


def _require(is_in_allocation: bool, address: int) -> None:
    if not is_in_allocation:
        raise DeviceError(Status.INVALID_VALUE, f"the bytes at {address:#x} are not all in one live allocation")


def _check(status: int) -> None:
    if status:
        raise DeviceError(Status(status), os.fsdecode(library().ptxlint_message()))
