"""A stand-in for CuPy, whose arrays are in the executor's memory and whose array functions are NumPy's.

namespaces  which of the files here, and which of NumPy's and SciPy's modules, make each of CuPy's modules
arrays      `ndarray`, on `views` and `memory`; `creation`, `foreign` and `random` give the functions
raw         RawKernel and RawModule; `generated` has ElementwiseKernel and ReductionKernel; `compiled` serves both
on_gpu      in place of all that, where the real CuPy has a GPU
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from ..device import Options, has_gpu

_PACKAGES = ("cupy", "cupyx", "cupy_backends")


def install(options: Options) -> None:
    sys.meta_path.insert(0, _Finder(options))


class _Finder:
    def __init__(self, options: Options) -> None:
        self._options = options

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _PACKAGES:
            return None
        if self._uses_gpu:
            return importlib.import_module(".on_gpu", __name__).watching_spec() if name == "cupy" else None
        spec: ModuleSpec | None = importlib.import_module(".namespaces", __name__).stand_in_spec(name)
        return spec

    @functools.cached_property
    def _uses_gpu(self) -> bool:
        from .origins import watch_opened_files

        watch_opened_files()
        return (
            not (self._options.cpu or self._options.skip_launches) and bool(PathFinder.find_spec("cupy")) and has_gpu()
        )
