"""Where the real CuPy has a GPU, it does the work, and the launches of raw kernels are noted."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from . import raw
from .compiled import extents
from .errors import CompileException, CUDADriverError


def watch_launches(cupy: Any, *, are_skipped: bool) -> None:
    """CuPy's classes are compiled, so their methods cannot be replaced. Each gets a subclass with a stand-in twin."""

    class RawKernel(cupy.RawKernel):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self.twin = raw.RawKernel(*args, **kwargs)

        def __call__(self, grid: Sequence[Any], block: Sequence[Any], args: Iterable[Any], **kwargs: Any) -> None:
            args = tuple(args)
            _note(self, grid, block, args, kwargs.get("shared_mem", 0))
            if not are_skipped:
                super().__call__(grid, block, args, **kwargs)

    class RawModule(cupy.RawModule):  # type: ignore[misc]
        def __init__(self, **kwargs: Any) -> None:
            super().__init__(**kwargs)
            self.twin = raw.RawModule(**kwargs)

        def get_function(self, name: str) -> RawKernel:
            kernel = RawKernel.__new__(RawKernel)
            kernel.__setstate__(super().get_function(name).__getstate__())
            if self.code is not None:
                with contextlib.suppress(CompileException, CUDADriverError):
                    kernel.twin = self.twin.get_function(name)
            return kernel

    for watching in (RawKernel, RawModule):
        watching.__module__, watching.__qualname__ = "cupy", watching.__name__
        setattr(cupy, watching.__name__, watching)


def _note(kernel: Any, grid: Sequence[Any], block: Sequence[Any], args: Sequence[Any], shared_bytes: int) -> None:
    # An unpickled kernel has no twin. The report already names one whose twin does not compile.
    if twin := getattr(kernel, "twin", None):
        with contextlib.suppress(CompileException, CUDADriverError):
            twin.max_dynamic_shared_size_bytes = kernel.max_dynamic_shared_size_bytes
            twin.note_launch(extents(grid), extents(block), args, shared_bytes)
