"""Finds the headers that a bare nvcc lacks, such as cuBLAS's and torch's, or says how to install them.

Only folders are looked at: no Python is started, and no package is imported.
"""

import glob
import importlib.util
import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterable, Iterator

from ptxlint.core.settings import Settings
from ptxlint.inputs.c.includers import headers_outside_project
from ptxlint.inputs.c.project import project_folders, scanned_once
from ptxlint.source.syntax import read_source
from ptxlint.toolchain.find import tool_release

# By how a header's name starts. Those of CUDA 12 have `-cu12` after their names.
_WHEELS = {
    "cublas": "nvidia-cublas",
    "cuda_profiler_api": "nvidia-cuda-profiler-api",
    "cufft": "nvidia-cufft",
    "curand": "nvidia-curand",
    "cusolver": "nvidia-cusolver",
    "cusparse": "nvidia-cusparse",
    "npp": "nvidia-npp",
    "nvjpeg": "nvidia-nvjpeg",
    "nvml": "nvidia-nvml-dev",
    "nvrtc": "nvidia-cuda-nvrtc",
    "nvtx3/": "nvidia-nvtx",
}
_WHEELS_NAMED_BY_RELEASE = {"cudnn": "nvidia-cudnn", "nccl": "nvidia-nccl"}
_TORCH = ("torch/", "ATen/", "c10/", "THC/")
_INCLUDED_BY_TORCH = ("cublas_v2.h", "cusolverDn.h", "cusparse.h")
_COMPILER = "cuda-toolkit[nvcc,nvvm,crt,cudart,cccl]"
"""torch pins the toolkit's release. Unless they are installed together, nvcc is left with another release's headers."""
# What torch.utils.cpp_extension gives nvcc. The last lets a CPU build's headers do without a file that CMake writes.
_TORCH_MACROS = (
    *(
        f"-D__CUDA_NO_{name}__"
        for name in ("HALF_OPERATORS", "HALF_CONVERSIONS", "HALF2_OPERATORS", "BFLOAT16_CONVERSIONS")
    ),
    "-DTORCH_EXTENSION_NAME=extension",
    "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE",
    "--expt-relaxed-constexpr",
)
_IN_PACKAGES = {
    "pybind11/": "pybind11/include",
    "numpy/": "numpy/*core/include",
    "cupy/": "cupy/_core/include",
    "pycuda-": "pycuda/cuda",
}


def installed_flags(path: str, settings: Settings, header: str) -> list[str]:
    """The flags with which the file `path` finds `header`; none if nothing that is installed has it."""
    prefixes, packages = environments(project_folders(path)[-1], settings.python)
    if header.startswith(_TORCH):
        torch = next(_folders_with("ATen/ATen.h", packages, "torch/include"), None)
        return _torch_flags(torch) if torch else []
    patterns = ["nvidia/*/include", *(each for start, each in _IN_PACKAGES.items() if header.startswith(start))]
    folders = [folder for pattern in patterns for folder in _folders_with(header, packages, pattern)]
    if header == "Python.h":
        folders += [
            *_folders_with(header, prefixes, "include/python3*"),
            *_folders_with(header, [sysconfig.get_path("include")], ""),
        ]
    elif header.startswith((*_WHEELS, *_WHEELS_NAMED_BY_RELEASE)):
        toolkits = [*prefixes, *filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH"))), "/usr/local/cuda"]
        folders += [
            folder for each in ("targets/*/include", "include") for folder in _folders_with(header, toolkits, each)
        ]
    # Searched last, so that the compiler's own headers win over another release's.
    return [f"-idirafter={folder}" for folder in folders[:1]]


def install_advice(path: str, settings: Settings, nvcc: str, header: str) -> str | None:
    """One step that brings `header`, and with it the toolkit's other headers that the project includes."""
    if header == "Python.h":
        return "install Python's headers: `apt install python3-dev` on Debian or Ubuntu"
    if not header.startswith((*_WHEELS, *_WHEELS_NAMED_BY_RELEASE, *_TORCH, *_IN_PACKAGES)):
        return None
    major = (*tool_release(nvcc), 13)[0]
    wheels = {start: f"{name}-cu{major}" for start, name in _WHEELS_NAMED_BY_RELEASE.items()}
    wheels |= {start: name if major >= 13 else f"{name}-cu{major}" for start, name in _WHEELS.items()}
    wheels |= {start: start[:-1] for start in _IN_PACKAGES} | {"cupy/": f"cupy-cuda{major}x"}
    # cuDNN and NCCL are large, and mostly under an #if.
    included = headers_outside_project(path)
    needed = [each for each in included if each.startswith(tuple(_WHEELS))]
    if any(each.startswith(_TORCH) for each in (header, *included)):
        needed += _INCLUDED_BY_TORCH
    names = [header, *(each for each in needed if not installed_flags(path, settings, each))]
    packages = sorted({wheel for start, wheel in wheels.items() for name in names if name.startswith(start)})
    if header.startswith(_TORCH):
        packages = ["torch"]  # It brings the libraries too.
    if os.environ.get("PRE_COMMIT") and os.path.basename(sys.prefix).startswith("py_env"):
        listed = ", ".join(f'"{each}"' for each in [".[cuda]", *packages])
        return f"give the hook `additional_dependencies: [{listed}]` in .pre-commit-config.yaml"
    if packages == ["torch"] and nvcc.startswith(os.path.join(sys.prefix, "")):
        packages.append(_COMPILER)
    pip = [sys.executable, "-m", "pip", "install"]
    installer = pip if importlib.util.find_spec("pip") else ["uv", "pip", "install", "--python", sys.executable]
    return f"name an environment that has it with --python, or run `{shlex.join([*installer, *packages])}`"


@scanned_once
def environments(root: str, python: str | None) -> tuple[list[str], list[str]]:
    """The prefixes and the package folders of the user's environments, then ptxlint's.

    pre-commit makes its own environment the active one, and leaves the user's on PATH.
    """
    named = [os.path.abspath(os.path.expanduser(python))] if python else []
    prefixes = [
        *named,
        *(os.path.dirname(os.path.dirname(each)) for each in named),
        *filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))),
        *(os.path.join(root, name) for name in (".venv", "venv")),
        *(os.path.dirname(each) for each in os.get_exec_path() if os.path.basename(each) == "bin"),
    ]
    prefixes = [each for each in dict.fromkeys(prefixes) if os.path.isdir(each)]
    packages = [each for prefix in prefixes for each in _matches(prefix, "lib/python3*/site-packages")]
    return prefixes, list(dict.fromkeys([*packages, *(each for each in sys.path if each.endswith("-packages"))]))


def _torch_flags(include: str) -> list[str]:
    standard = re.search(r"#error.*C\+\+(\d\d)", read_source(os.path.join(include, "ATen", "ATen.h")))
    folders = [include, os.path.join(include, "torch", "csrc", "api", "include")]
    return [*(f"-idirafter={each}" for each in folders), f"-std=c++{standard[1] if standard else 17}", *_TORCH_MACROS]


def _folders_with(header: str, parents: Iterable[str], pattern: str) -> Iterator[str]:
    folders = (folder for parent in parents for folder in _matches(parent, pattern))
    return (os.path.normpath(folder) for folder in folders if os.path.isfile(os.path.join(folder, header)))


def _matches(parent: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(parent), pattern)))
