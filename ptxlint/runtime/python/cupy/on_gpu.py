"""Where the real CuPy has a GPU, it does the work, and the launches of raw kernels are noted.

CuPy's classes are compiled, so their methods cannot be replaced. Each gets a subclass, which keeps a twin of the
stand-in's for the PTX.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from .. import device
from . import raw
from .compiled import extents
from .errors import CompileException, CUDADriverError
from .origins import origin


def watch_launches(cupy: Any, *, are_skipped: bool) -> None:
    class RawKernel(cupy.RawKernel):  # type: ignore[misc]
        twin: raw.RawKernel | None = None

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            if _is_the_programs():
                self.twin = raw.RawKernel(*args, **kwargs)

        def __call__(self, grid: Sequence[Any], block: Sequence[Any], args: Iterable[Any], **kwargs: Any) -> None:
            args = tuple(args)
            if self.twin:
                try:
                    self.twin.max_dynamic_shared_size_bytes = self.max_dynamic_shared_size_bytes
                    self.twin.note_launch(extents(grid), extents(block), args, kwargs.get("shared_mem", 0))
                except CompileException:  # The report names it.
                    self.twin = None
                except CUDADriverError:
                    pass  # The GPU refuses it too.
            if not (are_skipped and self.twin):
                super().__call__(grid, block, args, **kwargs)

    class RawModule(cupy.RawModule):  # type: ignore[misc]
        twin: raw.RawModule | None = None

        def __init__(self, **kwargs: Any) -> None:
            super().__init__(**kwargs)
            if _is_the_programs() and self.code is not None:
                self.twin = raw.RawModule(**kwargs)
            elif _is_the_programs():
                _remark_unchecked("modules that are loaded from a file")

        def get_function(self, name: str) -> RawKernel:
            kernel = RawKernel.__new__(RawKernel)
            kernel.__setstate__(super().get_function(name).__getstate__())
            with contextlib.suppress(CompileException, CUDADriverError):
                kernel.twin = self.twin.get_function(name) if self.twin else None
            return kernel

    for watching in (RawKernel, RawModule, _remarking(cupy.ElementwiseKernel), _remarking(cupy.ReductionKernel)):
        watching.__module__, watching.__qualname__ = "cupy", watching.__name__
        setattr(cupy, watching.__name__, watching)


def _remarking(kind: Any) -> type:
    def initialize(self: object, *args: Any, **kwargs: Any) -> None:
        kind.__init__(self, *args, **kwargs)
        if _is_the_programs():
            _remark_unchecked("elementwise and reduction kernels")

    return type(kind.__name__, (kind,), {"__init__": initialize})


def _is_the_programs() -> bool:
    """CuPy's own modules make kernels too."""
    return origin().package not in ("cupy", "cupyx")


def _remark_unchecked(kernels: str) -> None:
    device.remark(f"CuPy's {kernels} are not checked on a GPU; give --cpu to check them")
