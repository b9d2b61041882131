"""CuPy's modules, each made of members of the files here and of a module of NumPy or SciPy."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from .errors import Missing

_VERSION = "14.0.0"
"""Of the CuPy that the stand-in follows."""


class _Namespace(NamedTuple):
    members: Mapping[str, str] = {}
    """For a file here, the names that it gives. `a=b` gives its `b` as `a`, and `*` all its public names."""
    library: str = ""
    """The module that has the other members."""
    constants: Mapping[str, object] = {}
    missing: str = ""
    """What CuPy has and the stand-in lacks. `*` is for every other public name."""


_CREATION = """array asarray asanyarray ascontiguousarray asfortranarray require copy empty zeros ones full empty_like
    zeros_like ones_like full_like take put asnumpy get_array_module is_available fuse memoize"""
_MEMORY = """BaseMemory Memory ManagedMemory UnownedMemory MemoryPointer MemoryPool MemoryAsyncPool alloc malloc_async
    malloc_managed get_allocator set_allocator using_allocator"""
_PINNED = "PinnedMemory PinnedMemoryPool alloc_pinned_memory set_pinned_memory_allocator"
_DEVICE = "Device get_device_id"
_STREAMS = "Stream ExternalStream Event get_current_stream get_elapsed_time"
_KERNELS = {"raw": "RawKernel RawModule", "generated": "ElementwiseKernel ReductionKernel"}
_LACKING = _Namespace(missing="*")
_UNAVAILABLE = _Namespace(constants={"available": False}, missing="*")
_RUNTIME = _Namespace({"runtime": "*", "extras": "profilerStart=ignore profilerStop=ignore"}, missing="*")
_DRIVER = _Namespace({"errors": "CUDADriverError", "runtime": "get_build_version=runtimeGetVersion"}, missing="*")
_NVRTC = _Namespace({"runtime": "getVersion=compiler_version"}, missing="*")
_FFT_PLANS = {"extras": "get_fft_plan=Scope"}
_SCATTERS = "scatter_add scatter_max scatter_min"
_PINNED_ARRAYS = "empty_pinned zeros_pinned empty_like_pinned zeros_like_pinned"

_NAMESPACES = {
    "cupy": _Namespace(
        {
            **_KERNELS,
            "arrays": "ndarray ufunc flatiter",
            "creation": _CREATION,
            "memory": "get_default_memory_pool get_default_pinned_memory_pool",
            "extras": "clear_memo=ignore show_config=ignore",
        },
        "numpy",
        {"__version__": _VERSION},
        "from_dlpack fromDlpack make_aligned_dtype",
    ),
    "cupy._core": _Namespace({**_KERNELS, "arrays": "ndarray ufunc"}, missing="*"),
    "cupy._core.core": _Namespace({"arrays": "ndarray _ndarray_base=ndarray"}, missing="*"),
    "cupy._util": _Namespace({"creation": "memoize", "errors": "PerformanceWarning", "extras": "clear_memo=ignore"}),
    "cupy.cuda": _Namespace(
        {
            "memory": f"{_MEMORY} {_PINNED}",
            "streams": f"{_DEVICE} {_STREAMS}",
            "creation": "is_available",
            "extras": "get_nvcc_path",
            "runtime": "get_local_runtime_version=runtimeGetVersion",
        },
        missing="*",
    ),
    "cupy.cuda.compiler": _Namespace({"errors": "CompileException"}, missing="*"),
    "cupy.cuda.device": _Namespace({"streams": f"{_DEVICE} get_compute_capability"}, missing="*"),
    "cupy.cuda.driver": _DRIVER,
    "cupy.cuda.memory": _Namespace({"memory": _MEMORY, "errors": "OutOfMemoryError"}, missing="*"),
    "cupy.cuda.nvtx": _Namespace({"extras": "Mark=ignore RangePush=ignore RangePop=ignore"}, missing="*"),
    "cupy.cuda.pinned_memory": _Namespace({"memory": _PINNED}, missing="*"),
    "cupy.cuda.profiler": _Namespace({"extras": "start=ignore stop=ignore"}),
    "cupy.cuda.runtime": _RUNTIME,
    "cupy.cuda.stream": _Namespace({"streams": _STREAMS}, missing="*"),
    **{f"cupy.cuda.{name}": _UNAVAILABLE for name in ("cub", "cutensor", "nccl", "thrust")},
    **{f"cupy.cuda.{name}": _LACKING for name in ("cublas", "cufft", "curand", "cusolver", "cusparse")},
    "cupy.cuda.nvrtc": _NVRTC,
    **{f"cupy.cuda.{name}": _LACKING for name in ("function", "graph", "memory_hook", "memory_hooks")},
    "cupy.cuda.texture": _Namespace({"texture": "*"}),
    "cupy.cublas": _LACKING,
    "cupy.exceptions": _Namespace(library="numpy.exceptions"),
    "cupy.fft": _Namespace(library="numpy.fft"),
    "cupy.fft.config": _Namespace({"extras": "get_plan_cache=PlanCache clear_plan_cache=ignore"}, missing="*"),
    "cupy.lib": _Namespace(),
    "cupy.lib.stride_tricks": _Namespace(library="numpy.lib.stride_tricks"),
    "cupy.linalg": _Namespace(library="numpy.linalg"),
    "cupy.polynomial": _Namespace(),
    "cupy.polynomial.polynomial": _Namespace(library="numpy.polynomial.polynomial"),
    "cupy.random": _Namespace({"random": "*"}),
    "cupy.testing": _Namespace({"testing": "*"}, missing="*"),
    "cupy.typing": _Namespace(library="numpy.typing"),
    "cupy_backends": _Namespace(),
    "cupy_backends.cuda": _Namespace(),
    "cupy_backends.cuda.api": _Namespace(),
    "cupy_backends.cuda.api.driver": _DRIVER,
    "cupy_backends.cuda.api.runtime": _RUNTIME,
    "cupy_backends.cuda.libs": _LACKING,
    "cupy_backends.cuda.libs.nvrtc": _NVRTC,
    "cupyx": _Namespace(
        {"extras": f"{_SCATTERS} {_PINNED_ARRAYS} rsqrt errstate=Scope allow_synchronize=Scope"},
        missing="GeneralizedUFunc get_runtime_info",
    ),
    **{f"cupyx.{name}": _LACKING for name in ("cusolver", "cusparse", "cutensor", "distributed", "lapack", "linalg")},
    "cupyx.jit": _Namespace({"extras": "rawkernel"}, missing="*"),
    "cupyx.optimizing": _Namespace({"extras": "optimize=Scope"}),
    "cupyx.profiler": _Namespace({"extras": "benchmark profile=Scope time_range=Scope"}),
    "cupyx.scipy": _Namespace({"extras": "get_array_module=scipy_module"}),
    "cupyx.scipy.fft": _Namespace(_FFT_PLANS, "scipy.fft"),
    "cupyx.scipy.fftpack": _Namespace(_FFT_PLANS, "scipy.fftpack"),
    "cupyx.signal": _LACKING,
    **{
        f"cupyx.scipy.{name}": _Namespace(library=f"scipy.{name}")
        for name in (
            *("interpolate", "linalg", "ndimage", "signal", "signal.windows", "spatial", "spatial.distance"),
            *("sparse", "sparse.csgraph", "sparse.linalg", "special", "stats"),
        )
    },
}


def stand_in_spec(name: str) -> ModuleSpec | None:
    """CuPy's internal modules can be imported too, and lack every member."""
    is_internal = "._" in name or name.startswith("cupy_backends.")
    return ModuleSpec(name, _Loader(), origin=__file__, is_package=True) if name in _NAMESPACES or is_internal else None


class _Loader(importlib.abc.Loader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        namespace = _NAMESPACES.get(module.__name__, _LACKING)
        vars(module).update(namespace.constants, __file__=__file__)
        for file, names in namespace.members.items():
            for name, _, own_name in (each.partition("=") for each in names.split() if each != "*"):
                setattr(module, name, getattr(_file(file), own_name or name))


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_") and hasattr(self, each)]
        for member in self._find(name):
            setattr(self, name, member)
            return member
        raise AttributeError(f"module '{self.__name__}' has no attribute '{name}' (under `ptxlint run`)")

    def __dir__(self) -> list[str]:
        library = _NAMESPACES.get(self.__name__, _LACKING).library
        return sorted({*vars(self), *(dir(importlib.import_module(library)) if library else ())})

    def _find(self, name: str) -> Iterator[Any]:
        from .foreign import lift

        namespace, whole_name = _NAMESPACES.get(self.__name__, _LACKING), f"{self.__name__}.{name}"
        if whole_name in _NAMESPACES:
            yield importlib.import_module(whole_name)
        if name.startswith("_"):
            return
        for file, names in namespace.members.items():
            if names == "*" and hasattr(_file(file), name):
                yield getattr(_file(file), name)
        if name in namespace.missing.split() or namespace.missing == "*":
            yield Missing(whole_name)
        if namespace.library and not importlib.util.find_spec(namespace.library.partition(".")[0]):
            yield Missing(whole_name, "SciPy stands in for `cupyx.scipy`, so install it in the program's Python")
        elif namespace.library and hasattr(library := importlib.import_module(namespace.library), name):
            member = getattr(library, name)
            if not isinstance(member, ModuleType):
                yield lift(member)


def _file(name: str) -> ModuleType:
    return importlib.import_module(f".{name}", __package__)
