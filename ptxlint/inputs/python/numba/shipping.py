"""Carries a live kernel from the caller of `ptxlint.check_kernel` to the worker, with the values that it reads now.

The caller may be on Numba's simulator, where nothing compiles, and its kernel may be a closure, which no import can
reach. So functions travel as code. Both ends are the same Python.
"""

from __future__ import annotations

import builtins
import importlib
import io
import marshal
import pickle
import sys
from types import CellType, FunctionType, ModuleType
from typing import Any

from ..evaluate.failures import StatementFailed, Unavailable
from ..evaluate.modules import is_installed
from ..signature.functions import outer_names, outer_value, python_function
from .failures import BACKEND_PACKAGES


def pack(kernel: Any, signature: Any) -> bytes:
    buffer = io.BytesIO()
    jitted = _Jitted(kernel) if isinstance(kernel, FunctionType) else kernel
    _Packer(buffer).dump((jitted, signature))
    return buffer.getvalue()


def unpack(data: bytes, path: str, line: int) -> Any:
    try:
        return _Unpacker(io.BytesIO(data)).load()
    except Unavailable:
        raise
    except Exception as error:
        raise StatementFailed(error, path, line) from None


def backend_package(kernel: Any) -> str:
    package = type(kernel).__module__.partition(".")[0]
    return (
        package
        if package in BACKEND_PACKAGES
        else next((name for name in BACKEND_PACKAGES if name in sys.modules), "numba")
    )


class _Jitted:
    def __init__(self, function: FunctionType) -> None:
        self.py_func = function


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return importlib.import_module, (value.__name__,)
        function = python_function(value)
        if not function or function.__module__ in (__name__, "importlib"):
            return NotImplemented
        if function is not value:
            return _jit, (backend_package(value), function, _options(value), _signatures(value))
        if (
            is_installed(function.__code__.co_filename)
            and "<locals>" not in function.__qualname__
            and getattr(sys.modules.get(function.__module__), function.__name__, None) is function
        ):
            return NotImplemented
        chains = list(outer_names(function.__code__))
        names = {chain[0] for chain in chains} & {*function.__globals__, *function.__code__.co_freevars}
        values = {name: outer_value(function, name) for name in sorted(names)}
        # A module of the user's may have been configured since its import.
        settings: list[tuple[Any, str, Any]] = []
        for name, *attributes in chains:
            owner = values.get(name)
            for attribute in attributes:
                if not isinstance(owner, ModuleType) or is_installed(
                    getattr(owner, "__file__", None) or sys.prefix + "/site-packages"
                ):
                    break
                settings.append((owner, attribute, owner := getattr(owner, attribute, None)))
        # The values come second, so that a function can refer to itself.
        state = (values, settings, function.__defaults__)
        return _function, (marshal.dumps(function.__code__),), state, None, None, _fill


class _Unpacker(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return globals()[name] if module.endswith("python.numba.shipping") else super().find_class(module, name)


def _options(dispatcher: Any) -> dict[str, Any]:
    # The simulator's kernels keep only these.
    options = getattr(dispatcher, "targetoptions", None) or {
        name: getattr(dispatcher, f"_{name}", None) for name in ("device", "fastmath")
    }
    kept = ("device", "fastmath", "opt", "debug", "inline", "forceinline", "launch_bounds", "max_registers")
    return {name: options[name] for name in kept if options.get(name) is not None}


def _signatures(dispatcher: Any) -> list[Any]:
    """The signatures that the kernel was declared with, or has been launched with."""
    is_lazy_callee = getattr(dispatcher, "targetoptions", {}).get("device") and getattr(
        dispatcher, "_can_compile", True
    )
    return (
        []
        if is_lazy_callee or type(dispatcher).__name__ == "CPUDispatcher"
        else list(getattr(dispatcher, "signatures", ()))
    )


def _jit(package: str, function: FunctionType, options: dict[str, Any], signatures: list[Any]) -> Any:
    return importlib.import_module(f"{package}.cuda").jit(signatures or None, **options)(function)


def _function(code: bytes) -> FunctionType:
    loaded = marshal.loads(code)
    cells = tuple(CellType() for _ in loaded.co_freevars)
    return FunctionType(loaded, {"__name__": "__main__", "__builtins__": builtins}, closure=cells)


def _fill(function: FunctionType, state: tuple[dict[str, Any], list[tuple[ModuleType, str, Any]], Any]) -> None:
    values, settings, function.__defaults__ = state
    function.__globals__.update(values)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        cell.cell_contents = values.get(name)
    for module, name, value in settings:
        setattr(module, name, value)
