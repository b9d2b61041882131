"""`cupy.RawKernel` and `cupy.RawModule`."""

from __future__ import annotations

import copy
import functools
import math
import os
import struct
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

import numpy as np

from .. import device
from .arrays import SCALARS, CArray, ndarray
from .compiled import Module, compile_module, extents, load_module, scalar_of
from .errors import as_cuda_errors
from .memory import MemoryPointer, UnownedMemory
from .origins import caller, origin
from .texture import SurfaceObject

_ATTRIBUTES = {
    "max_threads_per_block": "most_threads",
    "shared_size_bytes": "static_shared_bytes",
    "const_size_bytes": "const_bytes",
    "local_size_bytes": "local_bytes",
    "num_regs": "registers",
    "ptx_version": "target",
    "binary_version": "target",
}


class RawModule:
    def __init__(
        self,
        *,
        code: str | None = None,
        path: str | None = None,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Iterable[str] | None = None,
        jitify: bool | None = None,
    ) -> None:
        if (code is None) == (path is None):
            raise TypeError("Exactly one of `code` and `path` keyword arguments must be given.")
        if not isinstance(options, tuple):
            raise TypeError(f"Argument 'options' has incorrect type (expected tuple, got {type(options).__name__})")
        if (name_expressions is not None or jitify) and (code is None or backend != "nvrtc"):
            raise ValueError("only nvrtc supports name expressions and Jitify, and they need CUDA C++ code")
        self.code = code
        self.file_path = path
        self.options = options
        self.backend = backend
        self.translate_cucomplex = translate_cucomplex
        self.enable_cooperative_groups = enable_cooperative_groups
        self.name_expressions = None if name_expressions is None else tuple(name_expressions)
        self.jitify = jitify
        self._origin = origin()

    @property
    def module(self) -> Module:
        if self.file_path is not None:
            return load_module(os.path.abspath(self.file_path))
        if self.backend not in ("nvrtc", "nvcc"):
            raise ValueError(f"Invalid backend {self.backend}")
        program = {
            "code": self.code,
            "instances": self.name_expressions or (),
            "translates_complex": self.translate_cucomplex,
        }
        return compile_module(program, self.options, self._origin)

    def compile(self, log_stream: TextIO | None = None) -> None:
        _ = self.module

    def get_function(self, name: str) -> RawKernel:
        kernel = RawKernel(self.code or "", self.module.mapping.get(name, name))
        kernel._module = copy.copy(self)
        kernel.compile()
        return kernel

    def get_global(self, name: str) -> MemoryPointer:
        return MemoryPointer(UnownedMemory(*self.module.variable(name), self), 0)


class RawKernel:
    cache_mode_ca = 0
    preferred_shared_memory_carveout = -1

    def __init__(
        self, code: str, name: str, options: tuple[str, ...] = (), backend: str = "nvrtc", **settings: Any
    ) -> None:
        self.name = self.__name__ = name
        self._module = RawModule(code=code, options=options, backend=backend, **settings)

    def __call__(
        self, grid: Sequence[Any], block: Sequence[Any], args: Iterable[Any], *, shared_mem: int = 0, stream: Any = None
    ) -> None:
        kernel, grid, block = self._kernel, extents(grid), extents(block)
        arguments = list(args)
        parameters = list(map(_parameter, arguments))
        is_cooperative = self._module.enable_cooperative_groups
        with as_cuda_errors():
            if len(parameters) < len(kernel.layout):
                message = f"`{self.name}` has {len(kernel.layout)} parameters, and this launch passes {len(parameters)}"
                device.problem(message, *caller())
                raise TypeError(message)
            if is_cooperative:
                grid = self._resident(grid, math.prod(block), int(shared_mem))
            context = device.Context(*caller(), passed=list(map(_passed, arguments)))
            kernel.launch(grid, block, parameters, int(shared_mem), context, is_cooperative=is_cooperative)

    def note_launch(self, grid: list[int], block: list[int], args: Iterable[Any], shared_bytes: int) -> None:
        """For a launch of the real CuPy's. Only its scalars mean anything here."""
        arguments = list(args)
        parameters = [_parameter(value if isinstance(value, (*SCALARS, np.ndarray)) else None) for value in arguments]
        context = device.Context(*caller(), passed=list(map(_passed, arguments)))
        with as_cuda_errors():
            self._kernel.launch(grid, block, parameters, int(shared_bytes), context, is_on_gpu=True)

    def _resident(self, grid: list[int], threads: int, shared_bytes: int) -> list[int]:
        """CuPy shortens a cooperative grid of one axis to the blocks that fit on the GPU together."""
        multiprocessors = device.properties().attributes["MULTIPROCESSOR_COUNT"]
        most = self._kernel.resident_blocks(threads, shared_bytes) * multiprocessors
        if not most or math.prod(grid) <= most:  # Where none fits, the launch is refused for its block.
            return grid
        if grid[1:] != [1, 1]:
            raise ValueError(f"The specified grid size ({' * '.join(map(str, grid))}) exceeds the limit ({most}).")
        warnings.warn(f"The grid size will be reduced from {grid[0]} to {most}, which is the limit.", stacklevel=3)
        return [most, 1, 1]

    @functools.cached_property
    def _kernel(self) -> device.Kernel:
        return self._module.module.kernel(self.name)

    def compile(self, log_stream: TextIO | None = None) -> None:
        _ = self._kernel

    @property
    def kernel(self) -> RawKernel:
        """It also serves as its own `cupy.cuda.Function`."""
        self.compile()
        return self

    @property
    def max_dynamic_shared_size_bytes(self) -> int:
        return self._attributes().most_dynamic_shared_bytes

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size: int) -> None:
        with as_cuda_errors():
            self._kernel.opt_in_to_shared(int(size))

    @property
    def attributes(self) -> dict[str, int]:
        others = "cache_mode_ca", "max_dynamic_shared_size_bytes", "preferred_shared_memory_carveout"
        return {name: getattr(self, name) for name in (*_ATTRIBUTES, *others)}

    def _attributes(self) -> device.Attributes:
        with as_cuda_errors():
            return self._kernel.attributes()

    def __getattr__(self, name: str) -> Any:
        if name in _ATTRIBUTES:
            return getattr(self._attributes(), _ATTRIBUTES[name])
        if name in ("code", "options", "backend", "enable_cooperative_groups", "file_path", "name_expressions"):
            return getattr(self._module, name)
        raise AttributeError(f"'RawKernel' object has no attribute '{name}'")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}


def _passed(argument: Any) -> device.Passed:
    if isinstance(argument, SCALARS):
        scalar = scalar_of(argument)
        holder = "numpy-number" if isinstance(argument, np.generic) else "python-number"
        is_finite = scalar.dtype.kind in "iu" or (scalar.dtype.kind == "f" and math.isfinite(scalar.item()))
        return device.Passed(holder, _dtype_name(scalar.dtype), scalar.item() if is_finite else None)
    if isinstance(argument, np.ndarray):
        return device.Passed("host-array", _dtype_name(argument.dtype), None, argument.size)
    # The real CuPy's arrays are not `ndarray`s.
    pointer = argument if isinstance(argument, MemoryPointer) else getattr(argument, "data", None)
    if pointer is None or not hasattr(pointer, "mem"):
        return device.Passed()
    dtype = _dtype_name(argument.dtype) if pointer is not argument else ""
    return device.Passed("device-array", dtype, None, getattr(argument, "size", None), pointer.mem.size)


def _dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.kind == "b":
        return "boolean"
    return dtype.name if dtype.kind in "iufc" else ""


def _parameter(argument: Any) -> bytes:
    if isinstance(argument, ndarray):
        argument = argument.data
    if argument is None or isinstance(argument, MemoryPointer):
        return struct.pack("Q", argument.ptr if argument else 0)
    if isinstance(argument, SurfaceObject):
        return struct.pack("Q", argument.ptr)
    if isinstance(argument, CArray):
        return argument.packed()
    if not isinstance(argument, np.ndarray):
        return scalar_of(argument).tobytes()
    if argument.size != 1:
        raise TypeError(
            f"A numpy.ndarray of shape {argument.shape} cannot be a kernel's argument. One of size one is passed by "
            "value; to pass a pointer, use a cupy.ndarray."
        )
    return argument.tobytes()
