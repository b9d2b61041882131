"""Runs Numba's launches on the stand-in device, or notes those that go to a GPU.

Numba itself is unchanged down to the driver, for which `runtime/driver` stands in. The hooks here only add what a
driver is never told: the PTX of a cubin, the kernel's types, and the line and the arguments of a launch.

`abi`, `imports` and `lines` also serve the worker of `ptxlint check`.
"""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from .imports import watch_import

if TYPE_CHECKING:
    from ..device import Options


def install(options: Options) -> None:
    """Every Python of the program calls this, so nothing more is imported until Numba is."""

    def part(name: str) -> ModuleType:
        return import_module(f"{__name__}.{name}")

    def hook(name: str) -> None:
        try:
            part(name).hook()
        except (AttributeError, ImportError) as error:
            from ..device import problem

            problem(f"the launches of this version of Numba cannot be checked ({error}); install another")

    watch_import("numba.core.config", after=lambda: part("simulator").keep_off())
    watch_import("numba.cuda", before=lambda: part("driver").choose(options), after=lambda: hook("numba_cuda"))
    watch_import("numba_cuda_mlir", before=lambda: part("driver").choose(options))
    watch_import("numba_cuda_mlir.cuda", after=lambda: hook("mlir"))
