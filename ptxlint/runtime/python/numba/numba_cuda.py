"""The hooks in numba-cuda."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from importlib import import_module
from types import FunctionType
from typing import Any

from .. import device
from . import builds, driver, launches
from .lines import Lines

_MOST_IN_AN_EXTENT = 2**32 - 1
_DEBUG_VERSION_FLAG = ('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"')
"""As Numba writes it with line information, and as NVRTC does. Link-time optimisation refuses a mixture."""


def hook() -> None:
    if getattr(import_module("numba.cuda"), "implementation", "") != "NVIDIA":
        device.problem("Numba's built-in CUDA target is not supported; install numba-cuda")
        return
    dispatchers = import_module("numba.cuda.dispatcher")
    # A build from the cache would have no lines, and one with lines must not be saved in it.
    dispatchers.CUDADispatcher.enable_caching = lambda _: None
    builds.watch_linker(import_module("numba.cuda.cudadrv.driver"))
    launches.watch_for_all(dispatchers.ForAll)
    _watch_compiles(dispatchers._Kernel, Lines(dispatchers.CUDADispatcher, is_mlir=False))
    _watch_launches(dispatchers._Kernel)


def _watch_compiles(kernel_class: type[Any], lines: Lines) -> None:
    construct = kernel_class.__init__

    def construct_and_describe(kernel: Any, function: FunctionType, types: Sequence[Any], **options: Any) -> None:
        def build() -> None:
            construct(kernel, function, types, **options | {"lineinfo": lines.are_on and not options.get("debug")})

        lines.compile(build, functools.partial(_may_inline_late, function))
        kernel.library._llvm_strs = [text.replace(*_DEBUG_VERSION_FLAG) for text in kernel.library.llvm_strs]
        cubin = _link(kernel.library)
        kernel.ptxlint_build = builds.describe(cubin, kernel.entry_name, function, types, options, is_mlir=False)

    kernel_class.__init__ = construct_and_describe


def _may_inline_late(kernel: FunctionType, callee: FunctionType) -> bool:
    """Each copy that Numba inlines has shared arrays of its own, whereas LLVM's copies have them in common."""
    return callee.__code__.co_filename != kernel.__code__.co_filename and "shared" not in callee.__code__.co_names


def _link(library: Any) -> bytes:
    """Without link-time optimisation the PTX is the same as that of `ptxlint check`.

    Linked code needs it: Numba declares a result for a C function that has none, and only the optimiser allows that.
    """
    wanted = library._lto
    library._lto = wanted and bool(library._linking_files)
    try:
        return bytes(library.get_cubin().code)
    finally:
        library._lto = wanted


def _watch_launches(kernel_class: type[Any]) -> None:
    launch = kernel_class.launch

    def launch_in_context(
        kernel: Any, args: Sequence[Any], griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0
    ) -> None:
        context = launches.context_of(kernel.argument_types, args)
        reaches_driver = sharedmem >= 0 and all(0 < extent <= _MOST_IN_AN_EXTENT for extent in (*griddim, *blockdim))
        if not (driver.is_standing_in() and reaches_driver):
            launches.note(kernel.ptxlint_build, griddim, blockdim, sharedmem, args, context)
        with device.launching(context):
            launch(kernel, args, griddim, blockdim, stream, sharedmem)

    kernel_class.launch = launch_in_context
