"""The hooks in numba-cuda."""

from __future__ import annotations

import functools
import os
import re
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
_MAY_LACK_ITS_RESULT = re.compile(r'^declare (?:i8\*|ptr) @"(?!NRT_|llvm\.)', re.MULTILINE)
"""Numba declares a pointer as the result of a C function that has none. Only link-time optimisation allows that."""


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
    """Without link-time optimisation, unless an input needs it, the PTX is the same as that of `ptxlint check`."""
    wanted = library._lto
    is_needed = any(map(_is_for_optimiser, library._linking_files))
    library._lto = wanted and (is_needed or any(map(_MAY_LACK_ITS_RESULT.search, library.llvm_strs)))
    try:
        return bytes(library.get_cubin().code)
    finally:
        library._lto = wanted


def _is_for_optimiser(linked: Any) -> bool:
    kind = os.path.splitext(linked)[1] if isinstance(linked, str) else type(linked).__name__
    return kind in (".ltoir", "LTOIR")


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
