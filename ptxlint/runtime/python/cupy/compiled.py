"""A module that the ptxlint process has compiled, as `inputs/program/cupy_kernels.py` describes, and its launches."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import device
from .errors import CompileException, CUDADriverError, as_cuda_errors, refuse
from .origins import Origin

_ENTRY = re.compile(r"\.entry\s+([\w$]+)")
_PYTHON_SCALARS: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


class Module:
    def __init__(self, ptx: str, description: device.Description, mapping: Mapping[str, str]) -> None:
        self.mapping = mapping
        """The PTX's name for each of `name_expressions`."""
        self._entries = frozenset(_ENTRY.findall(ptx))
        self._loaded = device.Module([ptx], description)

    def kernel(self, name: str) -> device.Kernel:
        entry = self.mapping.get(name, name)
        if entry not in self._entries:
            raise CUDADriverError(500, f"CUDA_ERROR_NOT_FOUND: named symbol not found: {name}")
        return self._loaded.kernel(entry)

    def variable(self, name: str) -> tuple[int, int]:
        with as_cuda_errors():
            return self._loaded.variable(self.mapping.get(name, name))


_modules: dict[str, Module] = {}


def compile_module(program: Mapping[str, Any], options: Sequence[str], origin: Origin) -> Module:
    """As in CuPy, the same text and options give the same module, with the same variables."""
    key = json.dumps([program, options])
    if key not in _modules:
        place = {"path": origin.path, "line": origin.line, "files": origin.files(), "python": sys.executable}
        answer = device.ask("cupy", {**program, **place, "options": options})
        if "error" in answer:
            if answer["is_in_code"]:  # The program may expect that.
                device.remark(f"a CuPy kernel is not checked, since nvcc does not compile it: {answer['error']}")
            else:
                device.problem(f"this kernel cannot be compiled: {answer['error']}", origin.path, origin.line)
            raise CompileException(answer["error"], program.get("code", ""), "kern.cu", tuple(options))
        _modules[key] = Module(answer["ptx"], answer["description"], answer["mapping"])
    return _modules[key]


def load_module(path: str) -> Module:
    if path not in _modules:
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                text = file.read().rstrip("\0")
        except OSError as error:
            raise CUDADriverError(301, f"CUDA_ERROR_FILE_NOT_FOUND: {error}") from None
        if "\0" in text:
            refuse("cupy.RawModule for a cubin or a fatbin (give it the PTX or the code)")
        _modules[path] = Module(text, {"input": path}, {})
    return _modules[path]


def scalar_of(value: Any) -> np.generic:
    """CuPy does not look at the parameter's type: a Python number has 64 bits."""
    if isinstance(value, np.generic):
        return value
    if type(value) not in _PYTHON_SCALARS:
        raise TypeError(f"Unsupported type {type(value)}")
    scalar: np.generic = (np.uint64 if type(value) is int and value >= 1 << 63 else _PYTHON_SCALARS[type(value)])(value)
    return scalar


def extents(given: Sequence[Any]) -> list[int]:
    """CuPy launches one block or thread where it is asked for none."""
    if not isinstance(given, tuple):
        raise TypeError(f"The grid and the block must be tuples, not {type(given).__name__}")
    return [max(1, int(extent)) for extent in (*given, 1, 1, 1)[:3]]
