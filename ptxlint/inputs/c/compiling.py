"""What compiling CUDA C++ and OpenCL C share: finding a project's headers, wording a failure, listing dependencies."""

import os
from collections.abc import Callable, Iterator, Sequence

from ptxlint.core.errors import InputError
from ptxlint.inputs.c.project import find_include_folder, project_files, shown_path
from ptxlint.inputs.unit import Dependency, Remark
from ptxlint.toolchain.compiler_output import Compiled, CompileError
from ptxlint.toolchain.nvcc import is_safe_for_nvcc
from ptxlint.toolchain.process import ToolError, ToolTimeoutError

_MAX_GUESSED_FOLDERS = 12


class SourceError(InputError):
    """The compiler ran, and rejected the code."""


def compile_in_project(
    path: str, compile_with: Callable[[list[str]], Compiled], advise: Callable[[CompileError], str]
) -> tuple[Compiled, list[str]]:
    """Compiles, adding `-I` flags for the missing headers that the project has. Returns the added folders too."""
    folders: list[str] = []
    files: list[str] = []
    while True:
        try:
            return compile_with([f"-I{folder}" for folder in folders]), folders
        except CompileError as error:
            folder = None
            if error.missing_header and error.path and len(folders) < _MAX_GUESSED_FOLDERS:
                files = files or list(project_files(path))
                folder = find_include_folder(error.missing_header, os.path.abspath(error.path), files)
            if folder is None or folder in folders or not is_safe_for_nvcc(folder):
                raise SourceError(f"{_describe(path, error)}; {advise(error)}") from None
            folders.append(folder)
        except ToolTimeoutError as error:
            raise InputError(f"{path}: {error}; if it needs longer, raise `timeout` in the configuration") from None
        except ToolError as error:
            raise InputError(f"{path}: {error}") from None


def compile_remarks(compiler: str, wanted_arch: str, compiled: Compiled, guessed: Sequence[str]) -> Iterator[Remark]:
    if compiled.arch != wanted_arch:
        yield Remark(f"this {compiler} does not support {wanted_arch}, so the code is compiled for {compiled.arch}")
    if guessed:
        yield Remark(
            f"missing headers were found in the project, with {' '.join(f'-I{shown_path(f)}' for f in guessed)}"
        )


def dependencies(compiled: Compiled, source: str, include_folders: Sequence[str]) -> Iterator[Dependency]:
    """The files that were read, and the places where a new header would hide one that was found on the include path."""
    yield from map(Dependency, compiled.files)
    searched = [os.path.dirname(source), *include_folders]
    hiding = {
        os.path.join(earlier, file.removeprefix(folder + os.sep))
        for index, folder in enumerate(searched)
        for file in compiled.files
        if file.startswith(folder + os.sep)
        for earlier in searched[:index]
    }
    yield from map(Dependency, sorted(hiding - set(compiled.files)))


def _describe(path: str, error: CompileError) -> str:
    cause = f"the header {error.missing_header} was not found" if error.missing_header else str(error)
    more = f" (and {error.more} more {'error' if error.more == 1 else 'errors'})" if error.more else ""
    if error.path is None:
        return f"{path}: does not compile: {cause}"
    if os.path.abspath(error.path) == os.path.abspath(path):
        return f"{path}:{error.line}: does not compile: {cause}{more}"
    return f"{path}: does not compile: {shown_path(os.path.normpath(error.path))}:{error.line}: {cause}{more}"
