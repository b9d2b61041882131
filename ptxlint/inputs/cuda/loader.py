"""One CUDA C++ file to one PTX module."""

import os
import re
from collections.abc import Iterator
from functools import partial

from ptxlint.core.errors import InputError
from ptxlint.core.language import Language
from ptxlint.core.launch import Launch
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.compiling import compile_in_project, compile_remarks, dependencies
from ptxlint.inputs.c.included import load_source
from ptxlint.inputs.c.project import project_folders
from ptxlint.inputs.c_text import blank_comments, read_source
from ptxlint.inputs.cuda.build import Build, build_key, plan_build
from ptxlint.inputs.cuda.entries import entries_by_name, unused_templates
from ptxlint.inputs.cuda.launches import launch_shapes
from ptxlint.inputs.unit import Dependency, FrontEnd, KernelHints, Loaded, Remark, Unit
from ptxlint.toolchain.compiler_output import CompileError
from ptxlint.toolchain.find import sibling_tool
from ptxlint.toolchain.nvcc import compile_cuda

# The headers of a full toolkit that NVIDIA's nvcc wheel lacks, and the wheel that has each.
_LIBRARY_WHEELS = {
    "cublas": "nvidia-cublas",
    "cuda_profiler_api": "nvidia-cuda-profiler-api",
    "cufft": "nvidia-cufft",
    "curand": "nvidia-curand",
    "cusolver": "nvidia-cusolver",
    "cusparse": "nvidia-cusparse",
    "npp": "nvidia-npp",
    "nvml": "nvidia-nvml-dev",
    "nvrtc": "nvidia-cuda-nvrtc",
    "nvtx3": "nvidia-nvtx",
}
_MAKE_DATABASE = "write a compile_commands.json (cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, or bear -- make)"


def load_cuda(path: str, settings: Settings) -> Iterator[Loaded]:
    source = os.path.abspath(path)
    try:
        build = plan_build(path, settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    yield Dependency(build.nvcc)
    yield from map(Remark, build.remarks)
    compiled, guessed = compile_in_project(
        path,
        lambda includes: compile_cuda(build.nvcc, source, [*build.flags, *includes], build.arch, settings.timeout),
        partial(_advise, build),
    )
    yield from dependencies(compiled, source, [*build.include_folders, *guessed])
    yield from compile_remarks("nvcc", build.arch, compiled, guessed)

    code = blank_comments(read_source(path))
    entries = entries_by_name(compiled.text)
    for file in compiled.files:
        if file.startswith(project_folders(path)[-1]):
            yield from unused_templates(file, entries)
    if entries:
        shapes = launch_shapes(code, re.findall(r"(?:-D|--define-macro)[ =]?(\w+)", " ".join(build.flags)))
        yield Unit(
            path,
            compiled.text,
            f"{path}.ptx",
            Language.CUDA,
            hints={
                entry: KernelHints(launches=(Launch(shapes[name]),))
                for name in shapes
                for entry in entries.get(name, ())
            },
            fast_math_flag=build.fast_math_flag,
            ptxas=sibling_tool(build.nvcc, "ptxas"),
            ptxas_options=build.ptxas_options,
        )


def _advise(build: Build, error: CompileError) -> str:
    if header := error.missing_header:
        if wheel := next((wheel for start, wheel in _LIBRARY_WHEELS.items() if header.startswith(start)), None):
            return f"use a full CUDA toolkit (--nvcc), or NVIDIA's nvcc wheel with `pip install {wheel}` beside it"
        if header.startswith(("torch/", "ATen/", "c10/")):
            return "give each folder of torch.utils.cpp_extension.include_paths(), and Python's, with --nvcc-flag=-I..."
        advice = "give its folder with --nvcc-flag=-I/its/folder"
        if build.has_database:
            return f"if the build generates it, build first; otherwise {advice}"
        return f"{advice}, or {_MAKE_DATABASE}"
    if error.path is None and re.search(r"^(?:gcc|g\+\+): No such file|cc1plus|host compiler", str(error)):
        return "nvcc needs a C++ compiler: install g++, or name one with --nvcc-flag=-ccbin=PATH"
    if error.path is None:
        return "check --nvcc and --nvcc-flag"
    if build.has_database:
        return "fix that, or add what it needs with --nvcc-flag"
    return f"fix that, or give the build's flags with --nvcc-flag, or {_MAKE_DATABASE}"


FRONT_END = FrontEnd(partial(load_source, load_cuda), build_key, lambda path, settings: suffix(path) == ".cu")
