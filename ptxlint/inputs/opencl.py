"""One OpenCL C file to one PTX module."""

import os
from collections.abc import Iterator
from functools import partial

from ptxlint.core.language import Language
from ptxlint.core.settings import Settings
from ptxlint.inputs.c.census import skipped_in_build
from ptxlint.inputs.c.compiling import arch_remarks, compile_in_project
from ptxlint.inputs.c.flags import PREPROCESSOR_OPTIONS, read_options
from ptxlint.inputs.c.included import load_source
from ptxlint.inputs.content import entry_names
from ptxlint.inputs.unit import FrontEnd, Loaded, Unit
from ptxlint.toolchain.clang import clang_key, compile_opencl
from ptxlint.toolchain.compiler_output import CompileError
from ptxlint.toolchain.options import DEFAULT_ARCH

_FAST_MATH = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations", "-cl-denorms-are-zero")


def load_opencl(path: str, settings: Settings) -> Iterator[Loaded]:
    """The options that a host program gives to clBuildProgram come from --nvcc-flag."""
    source, arch = os.path.abspath(path), settings.arch or DEFAULT_ARCH
    options = list(read_options(settings.nvcc_flags, os.getcwd(), is_nvcc=False))
    flags = []
    for name, value, _ in options:
        if name.startswith("-cl-"):
            flags.append(name)
        elif name in PREPROCESSOR_OPTIONS:
            flags += [name, value or ""]
    compilation = compile_in_project(
        path, flags, lambda used: compile_opencl(source, used, arch, settings.timeout), _advise
    )
    text = compilation.compiled.text
    yield from compilation.notes
    yield from arch_remarks("clang", arch, compilation.compiled.arch)
    yield from skipped_in_build(text, source, compilation.own_texts, None)
    if entry_names(text):
        yield Unit(
            path,
            text,
            f"{path}.ptx",
            Language.OPENCL,
            folder=os.sep,
            fast_math_flag=next((flag for flag in _FAST_MATH if flag in flags), None),
            library_folders=compilation.libraries.system_folders,
            own_files=tuple(compilation.own_texts),
        )


def _advise(error: CompileError) -> str:
    if error.missing_header:
        return "give its folder with --nvcc-flag=-I/its/folder"
    return "fix that, or give the host program's build options (-D, -I, -cl-...) with --nvcc-flag"


FRONT_END = FrontEnd(partial(load_source, load_opencl), lambda path, settings: clang_key(), lambda path, settings: True)
