"""A stand-in for CuPy, whose arrays are in the executor's memory and whose array functions are NumPy's.

namespaces  which of the files here, and which of NumPy's and SciPy's modules, make each of CuPy's modules
arrays      `ndarray`, on `views` and `memory`; `creation`, `foreign` and `random` give the functions
raw         RawKernel and RawModule; `generated` has ElementwiseKernel and ReductionKernel; `compiled` serves both
on_gpu      in place of all that, where the real CuPy has a GPU
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from ..device import Options, has_gpu
from ..numba.imports import watch_import

_PACKAGES = ("cupy", "cupyx", "cupy_backends")


def install(options: Options) -> None:
    """Every Python of the program calls this, so nothing more is imported until CuPy is."""
    finder = _Finder(options)
    sys.meta_path.insert(0, finder)
    watch_import("cupy", after=finder.start_watching)


class _Finder:
    def __init__(self, options: Options) -> None:
        self._options = options

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _PACKAGES or self._uses_gpu:
            return None
        from .namespaces import stand_in_spec

        return stand_in_spec(name)

    def start_watching(self) -> None:
        from .on_gpu import watch_launches
        from .origins import watch_opened_files

        watch_opened_files()
        if self._uses_gpu:
            watch_launches(sys.modules["cupy"], are_skipped=self._options.skip_launches)

    @functools.cached_property
    def _uses_gpu(self) -> bool:
        """Numba and CuPy must be on one device, and a suite that asks for Numba's simulator gets the stand-in."""
        from ..numba import simulator

        is_ruled_out = self._options.cpu or simulator.is_requested()
        return not is_ruled_out and PathFinder.find_spec("cupy") is not None and has_gpu()
