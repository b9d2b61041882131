"""One CUDA C++ file to one PTX module."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ptxlint.core.errors import InputError
from ptxlint.core.gpu import DEFAULT_SHARED_BYTES
from ptxlint.core.language import Language
from ptxlint.core.launch import Launch
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.census import HIP, is_hip, skipped_in_build, skipped_whole
from ptxlint.inputs.c.compiling import Compilation, SourceError, arch_remarks, compile_in_project
from ptxlint.inputs.c.database import cuda_commands
from ptxlint.inputs.c.included import load_source
from ptxlint.inputs.content import entry_names
from ptxlint.inputs.cuda.build import Build, build_key, plan_build
from ptxlint.inputs.cuda.library_headers import install_advice, installed_flags
from ptxlint.inputs.unit import Dependency, FrontEnd, KernelHints, Loaded, Remark, Skip, Unit
from ptxlint.source.syntax import read_source
from ptxlint.toolchain.compiler_output import Compiled, CompileError
from ptxlint.toolchain.find import sibling_tool
from ptxlint.toolchain.nvcc import NvccCommand, compile_cuda, preprocess_for_host
from ptxlint.toolchain.preprocessed import OwnCode, files_in, own_code
from ptxlint.toolchain.process import run_tool

_LAUNCH = re.compile(r"<<\s*<|\bcudaLaunch")
_ALLOWS_OVERSIZED = re.compile(r"SharedMemoryMode|SHARED_MEMORY_MODE")
_REMOVED_IN_CUDA_13 = re.compile(r'"cudaDeviceProp" has no member|"cudaThread\w+" is undefined|to "cudaMemLocation"')
_LAMBDAS = "--extended-lambda"
"""It makes a small compile 40% longer, so only code that asks for it gets it."""
_ASKS_FOR_LAMBDAS = re.compile(r"\]\s*__(?:host|device)__|extended.lambda", re.IGNORECASE)
_TILES = ("--enable-tile", "-std=c++20")
_TILE_HEADER = "cuda_tile.h"
_STAND_INS = (
    f"-idirafter={os.path.join(os.path.dirname(__file__), 'include')}",
    "-include=ptxlint_removed_in_cuda_13.h",
)
_OF_A_GPU_LIBRARY = re.compile(r"cu(?:blas|fft|rand|solver|sparse|dnn|tensor)|npp[is]|nccl|nvjpeg")
_MAKE_DATABASE = "write a compile_commands.json (cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, or bear -- make)"


def load_cuda(path: str, settings: Settings) -> Iterator[Loaded]:
    return load_generated(path, os.path.abspath(path), (), settings)


def load_generated(path: str, source: str, flags: Sequence[str], settings: Settings) -> Iterator[Loaded]:
    """Compiles the file `source`, with more of nvcc's `flags`, as a part of the input `path` and of its project.

    For CUDA in a string, `source` is a scratch file. Raises InputError.
    """
    settings = replace(settings, nvcc_flags=(*flags, *settings.nvcc_flags))
    try:
        build = plan_build(path, settings, is_embedded=source != os.path.abspath(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    yield Dependency(build.nvcc)
    yield from map(Remark, build.remarks)
    command = NvccCommand(build.nvcc, source, build.flags, build.arch, settings.timeout)
    try:
        compilation = compile_with_remedies(path, settings, build, command, compile_cuda)
    except SourceError as error:
        if not (error.missing_header or "").startswith("hip/") or not is_hip(path, read_source(path)):
            raise
        yield from skipped_whole(source, read_source(path), HIP)
        return
    compiled = compilation.compiled
    yield from compilation.notes
    if has_stand_ins(compilation):
        yield Remark("the host code uses what CUDA 13 removed, so it is compiled with stand-ins for that")
    yield from arch_remarks("nvcc", build.arch, compiled.arch)
    code = own_code(compiled.preprocessed, compilation.libraries.is_own)
    yield from skipped_in_build(compiled.text, source, compilation.own_texts, code)
    if entry_names(compiled.text):
        unit = Unit(
            path,
            compiled.text,
            f"{path}.ptx",
            Language.CUDA,
            fast_math_flag=build.fast_math_flag,
            ptxas=sibling_tool(build.nvcc, "ptxas"),
            ptxas_options=build.ptxas_options,
            library_folders=compilation.libraries.system_folders,
            own_files=tuple(compilation.own_texts),
        )
        yield from _with_launches(
            unit, command._replace(flags=compilation.flags, arch=compiled.arch), compilation, code
        )


def compile_with_remedies(
    path: str, settings: Settings, build: Build, command: NvccCommand, compiler: Callable[[NvccCommand], Compiled]
) -> Compilation:
    """Adds the flags that the source and its errors ask for. Raises InputError."""
    source = command.source
    has_lambdas = os.path.isfile(source) and _ASKS_FOR_LAMBDAS.search(read_source(source)) is not None
    return compile_in_project(
        path,
        (*command.flags, *[_LAMBDAS] * has_lambdas),
        lambda flags: compiler(command._replace(flags=flags)),
        partial(_advise, path, settings, build),
        partial(_remedy, path, settings, build.nvcc),
    )


def has_stand_ins(compilation: Compilation) -> bool:
    """True if the host code uses what CUDA 13 removed."""
    return _STAND_INS[-1] in compilation.flags


def _with_launches(unit: Unit, command: NvccCommand, compilation: Compilation, code: OwnCode) -> Iterator[Loaded]:
    texts, preprocessed = compilation.own_texts, compilation.compiled.preprocessed
    if not any(map(_LAUNCH.search, [code.text, *texts.values()])):
        yield unit
        return
    from ptxlint.inputs.cuda.launches.entries import read_launches
    from ptxlint.inputs.cuda.launches.host_compiler import HostCompiler

    if any("__CUDA_ARCH__" in text for text in texts.values()):
        preprocessed = preprocess_for_host(command)
        if not preprocessed:
            reason = "its launches are not checked, since it does not preprocess as host code, without __CUDA_ARCH__"
            yield Skip(command.source, 1, reason, is_part=True)
        code = own_code(preprocessed, compilation.libraries.is_own)
        yield from map(Dependency, filter(os.path.isfile, files_in(preprocessed)))
    kernels, is_whole_program = read_launches(code, preprocessed, entry_names(unit.text), os.path.abspath(unit.input))
    if is_whole_program and not _ALLOWS_OVERSIZED.search(code.text):
        kernels = {
            entry: kernel._replace(launches=tuple(map(_not_oversized, kernel.launches)))
            for entry, kernel in kernels.items()
        }
    hints = {
        entry: KernelHints(launches=each.launches, has_open_launch=each.is_open) for entry, each in kernels.items()
    }
    open_kernels = {entry: each.launches for entry, each in kernels.items() if each.is_open}
    yield unit._replace(hints=hints, find_launches=HostCompiler(command, is_whole_program, open_kernels))


def _not_oversized(launch: Launch) -> Launch:
    return launch._replace(may_oversize=False) if (launch.shared_bytes or 0) > DEFAULT_SHARED_BYTES else launch


def _is_lintable(path: str, settings: Settings) -> bool:
    """Some projects keep CUDA in C++ files, and build them with `-x cu`."""
    if suffix(path) == ".cu":
        return True
    try:
        command = cuda_commands(path, settings.compile_commands).get(os.path.realpath(path))
    except InputError:
        return False  # Any .cu file reports the database's fault.
    return command is not None and command.is_cuda


def _remedy(path: str, settings: Settings, nvcc: str, error: CompileError) -> Sequence[str]:
    if error.missing_header == _TILE_HEADER:
        return ()  # Another toolkit's copy is of no use to a compiler that knows no tiles.
    if error.missing_header:
        return installed_flags(path, settings, error.missing_header)
    if _ASKS_FOR_LAMBDAS.search(str(error)):
        return (_LAMBDAS,)
    if _REMOVED_IN_CUDA_13.search(str(error)):
        return _STAND_INS
    return _TILES if _may_be_about_tiles(error) and _knows_tiles(nvcc) else ()


def _may_be_about_tiles(error: CompileError) -> bool:
    """Without --enable-tile, nvcc takes a tile kernel for a host function."""
    return os.path.basename(error.path or "") == _TILE_HEADER or "host function call cannot be configured" in str(error)


def _knows_tiles(nvcc: str) -> bool:
    return _TILES[0] in run_tool([nvcc, "--help"], timeout=20).stdout


def _advise(path: str, settings: Settings, build: Build, error: CompileError) -> str:
    if error.missing_header == _TILE_HEADER:
        return "this nvcc is too old for tile code: name a newer one with --nvcc or CUDA_HOME"
    if error.undefined:
        return _link_advice(error.undefined)
    if header := error.missing_header:
        if install := install_advice(path, settings, build.nvcc, header):
            return install
        advice = "give its folder with --nvcc-flag=-I/its/folder"
        if not build.needs_database:
            return f"if the build generates it, build first; otherwise {advice}"
        return f"{advice}, or {_MAKE_DATABASE}"
    if str(error) == "texture is not a template":
        return "CUDA 12 removed texture references, so name an nvcc of CUDA 11 with --nvcc"
    if error.path is None and re.search(r"^(?:gcc|g\+\+): No such file|cc1plus|host compiler", str(error)):
        return "nvcc needs a C++ compiler: install g++, or name one with --nvcc-flag=-ccbin=PATH"
    if error.path is None:
        return "check --nvcc and --nvcc-flag"
    if not build.needs_database:
        return "fix that, or add what it needs with --nvcc-flag"
    return f"fix that, or give the build's flags with --nvcc-flag, or {_MAKE_DATABASE}"


def _link_advice(names: Sequence[str]) -> str:
    if "main" in names:
        return "name the file that has `main`, or build the program and run that"
    if all(map(_OF_A_GPU_LIBRARY.match, names)):
        return "that library needs a GPU, so `ptxlint run` does not provide it"
    return "give its other files and libraries, as in --nvcc-flag=util.cu --nvcc-flag=-lpng, or build it and run that"


FRONT_END = FrontEnd(partial(load_source, load_cuda), build_key, _is_lintable)
