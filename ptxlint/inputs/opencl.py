"""One OpenCL C file to one PTX module."""

import os
from collections.abc import Iterator
from functools import partial

from ptxlint.core.language import Language
from ptxlint.core.settings import Settings
from ptxlint.inputs.c.compiling import compile_in_project, compile_remarks, dependencies
from ptxlint.inputs.c.flags import include_folders, read_options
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
    options = list(read_options(settings.nvcc_flags, os.getcwd()))
    flags = []
    for name, value, _ in options:
        if name.startswith("-cl-"):
            flags.append(name)
        elif name in ("-D", "-U", "-I", "-isystem", "-include"):
            flags += [name, value or ""]
    compiled, guessed = compile_in_project(
        path, lambda includes: compile_opencl(source, [*flags, *includes], arch, settings.timeout), _advise
    )
    yield from dependencies(compiled, source, [*include_folders(options), *guessed])
    yield from compile_remarks("clang", arch, compiled, guessed)
    if entry_names(compiled.text):
        fast_math = next((flag for flag in _FAST_MATH if flag in flags), None)
        yield Unit(path, compiled.text, f"{path}.ptx", Language.OPENCL, folder=os.sep, fast_math_flag=fast_math)


def _advise(error: CompileError) -> str:
    if error.missing_header:
        return "give its folder with --nvcc-flag=-I/its/folder"
    return "fix that, or give the host program's build options (-D, -I, -cl-...) with --nvcc-flag"


FRONT_END = FrontEnd(partial(load_source, load_opencl), lambda path, settings: clang_key(), lambda path, settings: True)
