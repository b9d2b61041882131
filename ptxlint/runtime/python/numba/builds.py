"""Finds the PTX behind each cubin that Numba links, and describes the kernel in it for the report."""

from __future__ import annotations

import functools
import importlib
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .. import device
from .abi import Slot, slots, spelled
from .lines import NO_LINES, has_lines

_PACKAGES = ("numba", "numba_cuda_mlir")
_UFUNC_CORE = "__core__"
"""What the kernel that Numba writes around a `vectorize` function calls that function."""

_texts_by_cubin: dict[int, list[str]] = {}


class Build(NamedTuple):
    kernel: device.Kernel
    slots: Sequence[Slot]


def is_numbas(module_name: str) -> bool:
    return module_name.partition(".")[0] in _PACKAGES


def watch_linker(driver: ModuleType) -> None:
    """`driver` is Numba's `cudadrv.driver`. A cubin that is never described holds Numba's own kernels."""
    complete = driver._Linker.complete

    def complete_and_keep_ptx(linker: Any) -> Any:
        cubin = complete(linker)
        texts = _texts_by_cubin[hash(bytes(cubin.code))] = _ptx_of(linker)
        device.Module(texts, {"is_library": True, "ptxas": _ptxas()}).stand_for_cubin(bytes(cubin.code))
        return cubin

    driver._Linker.complete = complete_and_keep_ptx


def _ptx_of(linker: Any) -> list[str]:
    """Machine code is left out, so a call of a function in it is named if it is reached."""
    core = importlib.import_module("cuda.core")
    parts = [part for part in linker._object_codes if part.code_type == "ptx"]
    if optimised := [part for part in linker._object_codes if part.code_type == "ltoir"]:
        options = core.LinkerOptions(arch=linker.arch, link_time_optimization=True, ptx=True, lineinfo=True)
        parts.append(core.Linker(*optimised, options=options).link("ptx"))
    texts = [os.fsdecode(bytes(part.code)).rstrip("\0") for part in parts]
    return sorted(texts, key=lambda text: ".entry" not in text)


def describe(
    cubin: bytes, entry: str, function: FunctionType, types: Sequence[Any], options: Mapping[str, Any], *, is_mlir: bool
) -> Build:
    """`options` are those of `cuda.jit`."""
    texts = _texts_by_cubin[hash(bytes(cubin))]
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    if _UFUNC_CORE in code.co_names:
        function = function.__globals__[_UFUNC_CORE].py_func
        code = function.__code__
        names = (*code.co_varnames[: code.co_argcount], "result")[: len(types)]
    is_library = is_numbas(function.__module__ or "")
    if not is_library and not has_lines(texts[0]):
        device.remark(NO_LINES.format(function.__name__))
    kernel: device.KernelDescription = {
        "display_name": function.__name__,
        "parameter_names": names,
        "slots": slots(types, is_mlir),
        "types": [spelled(each, with_fields=True) for each in types],
    }
    most_registers = options.get("max_registers")
    description: device.Description = {
        "input": os.path.abspath(code.co_filename),
        "name": function.__name__,
        "language": "numba",
        "fast_math_flag": "fastmath=True" if options.get("fastmath") else None,
        "ptxas": _ptxas(),
        "ptxas_options": [f"-maxrregcount={most_registers}"] if most_registers else [],
        "kernels": {entry: kernel},
        "is_library": is_library,
    }
    module = device.Module(texts, description)
    module.stand_for_cubin(bytes(cubin))
    return Build(module.kernel(entry), kernel["slots"])


@functools.cache
def _ptxas() -> str | None:
    """The one beside this Numba: an older ptxas rejects the PTX of a newer NVVM."""
    wheels = [os.path.join(root, "nvidia", name) for name in ("cu13", "cuda_nvcc") for root in sys.path]
    return shutil.which("ptxas", path=os.pathsep.join(os.path.join(home, "bin") for home in (*wheels, sys.prefix)))
