"""What compiling CUDA C++ and OpenCL C share: finding missing headers, wording a failure, and what was read."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ptxlint.core.errors import InputError
from ptxlint.core.finding import Frame
from ptxlint.core.paths import relative_to, shown_path
from ptxlint.core.phrases import listed
from ptxlint.inputs.c.dependencies import dependencies
from ptxlint.inputs.c.flags import include_folders, read_options
from ptxlint.inputs.c.project import project_folders, scan_project
from ptxlint.inputs.unit import Dependency, Remark
from ptxlint.ptx.names import readable_name
from ptxlint.source.syntax import read_source
from ptxlint.toolchain.compiler_output import HEADER_VARIABLES, Compiled, CompileError
from ptxlint.toolchain.libraries import Libraries
from ptxlint.toolchain.process import ToolError, ToolTimeoutError

_MAX_ATTEMPTS = 24


class SourceError(InputError):
    """The compiler ran, and rejected the code."""

    def __init__(self, message: str, missing_header: str | None, reason: str = "") -> None:
        super().__init__(message)
        self.missing_header = missing_header
        self.reason = reason
        """The compiler's first error, without its place."""


class Compilation(NamedTuple):
    compiled: Compiled
    flags: tuple[str, ...]
    """With those that were added for missing headers."""
    libraries: Libraries
    """The system folders are those that the compiler searches by itself, and the build's outside the project."""
    own_texts: dict[str, str]
    """The user's files among those that were read."""
    notes: list[Dependency | Remark]


def compile_in_project(
    path: str,
    flags: Sequence[str],
    compile_with: Callable[[tuple[str, ...]], Compiled],
    advise: Callable[[CompileError], str],
    remedy: Callable[[CompileError], Sequence[str]] = lambda error: (),
) -> Compilation:
    """Compiles, adding the flags that `remedy` gives for each error, or the folder of a header that the project has."""
    root = project_folders(path)[-1]
    installed: list[str] = []
    guessed: list[str] = []
    while True:
        all_flags = (*installed, *flags, *(f"-I{folder}" for folder in guessed))
        try:
            compiled = compile_with(all_flags)
            break
        except CompileError as error:
            header = error.missing_header if len(installed) + len(guessed) < _MAX_ATTEMPTS else None
            if more := [each for each in remedy(error) if each not in installed]:
                installed += more
                continue
            includer = os.path.abspath(error.path or path)
            folder = scan_project(root).include_folder(header, includer) if header else None
            if folder is None or folder in guessed:
                failure = SourceError(f"{_describe(path, error)}; {advise(error)}", error.missing_header, str(error))
                raise failure.at(Frame(includer, error.line) if error.path else None) from None
            guessed.append(folder)
        except ToolTimeoutError as error:
            raise InputError(f"{path}: {error}; if it needs longer, raise `timeout` in the configuration") from None
        except ToolError as error:
            raise InputError(f"{path}: {error}") from None

    own_folders = _own_folders(all_flags[len(installed) :], root)
    library_folders = tuple(each for each in compiled.search_path.folders if each not in own_folders)
    libraries = Libraries(path, library_folders)
    own_texts = {file: read_source(file) for file in compiled.files if libraries.is_own(file) and os.path.isfile(file)}
    notes: list[Dependency | Remark] = [*dependencies(compiled, own_texts, [*own_folders, *_named_folders(all_flags)])]
    if guessed:
        added = " ".join(f"-I{shown_path(folder)}" for folder in guessed)
        notes.append(Remark(f"missing headers were found in the project, with {added}"))
        # A namesake that appears anywhere in the project may change the guess.
        notes += map(Dependency, scan_project(root).folders)
    return Compilation(compiled, all_flags, libraries, own_texts, notes)


def arch_remarks(compiler: str, wanted: str, used: str) -> Iterator[Remark]:
    if used.endswith("a") and not wanted.endswith("a"):
        yield Remark(f"the code has instructions that {wanted} lacks, so it is compiled for {used}")
    elif used != wanted:
        yield Remark(f"this {compiler} does not support {wanted}, so the code is compiled for {used}")


def _named_folders(flags: Sequence[str]) -> list[str]:
    return include_folders(read_options(flags, os.getcwd(), is_nvcc=False))


def _own_folders(flags: Sequence[str], root: str) -> list[str]:
    """Bazel, for one, names a project's own folders with -isystem."""
    options = list(read_options(flags, os.getcwd(), is_nvcc=False))
    in_variables = (
        each for name in HEADER_VARIABLES if os.environ.get(name) for each in os.environ[name].split(os.pathsep)
    )
    return [
        *include_folders(each for each in options if each.name != "-isystem" or relative_to(each.value or "", root)),
        *map(os.path.abspath, in_variables),
    ]


def _describe(path: str, error: CompileError) -> str:
    cause = f"the header {error.missing_header} was not found" if error.missing_header else str(error)
    more = f" (and {error.more} more {'error' if error.more == 1 else 'errors'})" if error.more else ""
    if error.undefined:
        return (
            f"{path}: does not link: nothing defines {listed([f'`{readable_name(name)}`' for name in error.undefined])}"
        )
    if error.path is None:
        return f"{path}: does not compile: {cause}"
    if os.path.abspath(error.path) == os.path.abspath(path):
        return f"{path}:{error.line}: does not compile: {cause}{more}"
    return f"{path}: does not compile: {shown_path(os.path.normpath(error.path))}:{error.line}: {cause}{more}"
