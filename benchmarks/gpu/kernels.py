"""Assemble a kernel's checked-in PTX and launch it, so that the GPU runs the very code that ptxlint reads."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from samples.regenerate import ARCH, SAMPLES, ptx_path

WORK = SAMPLES.parent / "build" / "gpu"
Array = NDArray[Any]
Arguments = Mapping[str, Array | int | float]
"""By parameter name. A kernel takes the ones that it names, so one set serves its CUDA and Numba versions."""


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: Arguments


def entry_name(ptx: str) -> str:
    (name,) = re.findall(r"\.entry (\w+)", ptx)
    return str(name)


def assemble(ptx: str, cubin: Path) -> Path:
    source = cubin.with_suffix(".ptx")
    # A newer NVVM may have written it than this ptxas accepts, but no kernel here uses anything past CUDA 13.0.
    source.write_text(re.sub(r"(?m)^\.version 9\.\d+", ".version 9.0", ptx))
    subprocess.run(["ptxas", f"-arch={ARCH}", "-lineinfo", str(source), "-o", str(cubin)], check=True)
    return cubin


def describe_machine() -> dict[str, str]:
    def output(*command: str) -> str:
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    query = output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    card, driver = query.splitlines()[0].split(", ")
    tools = {tool: re.findall(r"V(?:ersion )?(\d[\d.]+)", output(tool, "--version"))[0] for tool in ("ptxas", "ncu")}
    return {"card": card, "driver": driver, **tools}


def soil_shared_memory() -> None:
    """Leave a huge number in all shared memory. A fresh context tends to have zeros, which hide unwritten reads."""
    source = """extern "C" __global__ void soil() {
        __shared__ volatile float words[8192];
        for (int k = threadIdx.x; k < 8192; k += blockDim.x) words[k] = 1e30f;
        __nanosleep(100000);
    }"""
    cupy.RawKernel(source, "soil")((4096,), (256,), ())
    cupy.cuda.Device().synchronize()


def parameters(source: Path) -> dict[str, str | None]:
    """The kernel's parameter names, each with the dtype that a Numba signature gives it."""
    text = source.read_text()
    if source.suffix == ".cu":
        (declared,) = re.findall(r"__global__ void(?: __launch_bounds__\(.*?\))?\s+\w+\((.*?)\)", text, re.DOTALL)
        return dict.fromkeys(re.findall(r"(\w+)(?:,|$)", declared))
    ((signature, names),) = re.findall(r'"void\((.*?)\)".*?def \w+\((.*?)\)', text, re.DOTALL)
    return dict(zip(re.findall(r"\w+", names), re.findall(r"[a-z]+\d+", signature), strict=True))


def flatten(value: Any, numba_type: str | None) -> list[Any]:
    """One argument as the entry's parameters."""
    if isinstance(value, int | float):
        return [np.dtype(numba_type or f"{type(value).__name__}32").type(value)]
    if numba_type is None:
        return [value]
    array = value.view(numba_type)
    meminfo = parent = 0
    return [
        *map(np.int64, (meminfo, parent, array.size, array.itemsize)),
        array,
        *map(np.int64, (*array.shape, *array.strides)),
    ]


class Kernel:
    """The one kernel of a source file, bound to its own device copy of the arguments."""

    def __init__(self, source: Path, cubin: Path, launch: Launch) -> None:
        self.module = cupy.RawModule(path=str(cubin))
        self._function = self.module.get_function(entry_name(ptx_path(source).read_text()))
        self._launch = launch
        self._values: dict[str, Any] = {}
        self._flat: list[Any] = []
        for name, numba_type in parameters(source).items():
            value = launch.arguments[name]
            self._values[name] = cupy.asarray(value) if isinstance(value, np.ndarray) else value
            self._flat += flatten(self._values[name], numba_type)

    def start(self) -> None:
        self._function(self._launch.grid, self._launch.block, tuple(self._flat))

    def run(self) -> None:
        self.start()
        cupy.cuda.Device().synchronize()

    def read(self, name: str, step: int = 1) -> Array:
        return np.asarray(self._values[name].ravel()[::step].get())
