"""Compile kernels to the PTX that is checked in beside them: `python samples/regenerate.py [SOURCE ...]`.

With no argument it compiles every sample. It needs nvcc on PATH and numba-cuda, but no GPU. It calls the compilers
itself, so that the PTX which tests ptxlint's rules does not depend on ptxlint's loaders.
"""

import re
import runpy
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

SAMPLES = Path(__file__).resolve().parent
COMPUTE_CAPABILITY = (9, 0)
ARCH = "sm_{}{}".format(*COMPUTE_CAPABILITY)


def sample_sources() -> list[Path]:
    return sorted([*SAMPLES.glob("*/*.cu"), *SAMPLES.glob("*/*.py")])


def ptx_path(source: Path) -> Path:
    return source.with_name(source.name + ".ptx")


def nvcc_flags(source: Path) -> list[str]:
    """The flags that a first line of `// nvcc-flags: ...` asks for."""
    stated = re.match(r"// nvcc-flags: (.*)", source.read_text())
    return shlex.split(stated[1]) if stated else []


def compile_cuda(source: Path) -> str:
    command = ["nvcc", f"-arch={ARCH}", "-ptx", "-lineinfo", *nvcc_flags(source), str(source), "-o", "-"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compile_numba(source: Path) -> str:
    """The PTX of the file's one kernel, which has a signature in its decorator."""
    from numba import cuda

    real_jit = cuda.jit
    modules: list[str] = []

    def jit(signature: str | None = None, **options: Any) -> Callable[[Callable[..., Any]], Any]:
        if options.get("device"):
            return lambda function: real_jit(function, lineinfo=True, **options)
        return lambda function: modules.append(
            cuda.compile_ptx(function, signature, cc=COMPUTE_CAPABILITY, lineinfo=True, **options)[0]
        )

    # Numba asks the driver for the device before it compiles a device function.
    device = SimpleNamespace(compute_capability=COMPUTE_CAPABILITY)
    with mock.patch("numba.cuda.jit", jit), mock.patch("numba.cuda.dispatcher.get_current_device", lambda: device):
        runpy.run_path(str(source), run_name=source.stem)
    (ptx,) = modules
    return ptx


def with_portable_paths(ptx: str, source: Path) -> str:
    """Name the source relative to its PTX, and a toolkit's file from the toolkit's own root."""

    def shorten(directive: re.Match[str]) -> str:
        path = Path(directive[2]).resolve()
        name = source.name if path == source else re.sub(r".*/(?=include/|site-packages/)", "", path.as_posix())
        return f'{directive[1]}"{name}"'

    return re.sub(r'(\.file\s+\d+\s+)"([^"]*)".*', shorten, ptx)


def regenerate(source: Path) -> None:
    ptx = compile_cuda(source) if source.suffix == ".cu" else compile_numba(source)
    ptx_path(source).write_text(with_portable_paths(ptx, source))


if __name__ == "__main__":
    for source in [Path(argument).resolve() for argument in sys.argv[1:]] or sample_sources():
        print(f"{source.parent.name}/{source.name}", flush=True)
        regenerate(source)
