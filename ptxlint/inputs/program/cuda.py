"""Builds a `.cu` file as its project would, but with PTX, line information and the shared runtime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import ptxlint.runtime
from ptxlint.core.errors import InputError
from ptxlint.core.language import Language
from ptxlint.core.settings import Settings
from ptxlint.inputs.c.compiling import arch_remarks
from ptxlint.inputs.cuda.build import plan_build
from ptxlint.inputs.cuda.loader import compile_with_remedies, has_stand_ins
from ptxlint.inputs.unit import Remark
from ptxlint.toolchain.find import sibling_tool, tool_release
from ptxlint.toolchain.nvcc import NvccCommand, build_executable

_LIBRARIES = os.path.dirname(ptxlint.runtime.__file__)
AUDITOR = os.path.join(_LIBRARIES, "libredirect.so")
"""In LD_AUDIT, it makes a program load the stand-ins for CUDA's runtime and driver."""

_STAND_INS = (
    "the host code uses what CUDA 13 removed, so it is built with stand-ins, "
    "and a removed member of cudaDeviceProp has the value of another"
)


class Built(NamedTuple):
    executable: str
    described: Mapping[str, Any]
    """What the build says of the program's modules, as keys of a Description."""
    remarks: Sequence[str]


def build_program(path: str, settings: Settings, folder: str) -> Built:
    """It writes only in `folder`. Raises InputError."""
    try:
        build = plan_build(path, settings)
        libraries = _stand_ins_for(build.nvcc)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    os.mkdir(os.path.join(folder, "bin"))
    executable = os.path.join(folder, "bin", os.path.splitext(os.path.basename(path))[0])
    flags = (*build.flags, *build.host_optimization)
    command = NvccCommand(build.nvcc, os.path.abspath(path), flags, build.arch, settings.timeout)
    compilation = compile_with_remedies(
        path, settings, build, command, lambda command: build_executable(command, libraries, executable)
    )
    notes = [*compilation.notes, *arch_remarks("nvcc", build.arch, compilation.compiled.arch)]
    remarks = [*build.remarks, *(note.message for note in notes if isinstance(note, Remark))]
    if has_stand_ins(compilation):
        remarks.append(_STAND_INS)
    described = {
        "input": command.source,
        "language": Language.CUDA.value,
        "fast_math_flag": build.fast_math_flag,
        "ptxas": sibling_tool(build.nvcc, "ptxas"),
        "ptxas_options": build.ptxas_options,
        "library_folders": compilation.libraries.system_folders,
    }
    return Built(executable, described, remarks)


def _stand_ins_for(nvcc: str) -> dict[str, str]:
    """The program is linked with these, since NVIDIA's wheels have neither name."""
    release = tool_release(nvcc)
    if release[:1] not in ((12,), (13,)):
        version = ".".join(map(str, release)) or "unknown"
        raise InputError(f"`ptxlint run` needs CUDA 12 or 13, and the release of {nvcc} is {version}; use --nvcc")
    return {
        "libcudart.so": os.path.join(_LIBRARIES, f"libcudart{release[0]}.so"),
        "libcuda.so": os.path.join(_LIBRARIES, "libnodriver.so"),
    }
