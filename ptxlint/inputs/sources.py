"""CUDA C++ and OpenCL C files. A header makes no code itself, so it is checked through the files that include it."""

import os
from collections.abc import Generator, Iterator

from ptxlint.core.errors import InputError
from ptxlint.core.settings import Settings
from ptxlint.inputs.c_text import blank_comments, read_source
from ptxlint.inputs.compiling import SourceError
from ptxlint.inputs.content import suffix_of
from ptxlint.inputs.cuda.build import build_key
from ptxlint.inputs.cuda.entries import entries_by_name, unused_templates
from ptxlint.inputs.cuda.loader import load_cuda
from ptxlint.inputs.includers import possible_includers
from ptxlint.inputs.opencl import load_opencl
from ptxlint.inputs.project import shown_path
from ptxlint.inputs.unit import Dependency, Loaded, Problem, Remark, Unit
from ptxlint.toolchain.clang import clang_key


def load_header(path: str, settings: Settings) -> Iterator[Loaded]:
    is_included = yield from _load_includers(path, possible_includers(path, settings), settings)
    if is_included:
        return
    code = blank_comments(read_source(path))
    if "__global__" in code:
        yield Remark("no CUDA file in the project includes it, so it is compiled by itself")
        yield from load_cuda(path, settings)
    elif "__device__" in code:
        yield Remark("no CUDA file in the project includes it, so its device functions are not checked")


def load_source(path: str, settings: Settings) -> Iterator[Loaded]:
    """A `.cu` or `.cl` file. One that does not compile by itself may be meant for another to include."""
    try:
        yield from _compile(path, settings)
    except SourceError:
        includers = [each for each in possible_includers(path, settings) if not os.path.samefile(each, path)]
        loaded = list(_load_includers(path, includers, settings))
        if not any(isinstance(each, Unit) for each in loaded):
            raise
        yield Remark("does not compile by itself, so it is checked through the files that include it")
        yield Dependency(os.path.dirname(os.path.abspath(path)))
        yield from loaded


def header_key(path: str, settings: Settings) -> str:
    """Changes when a file begins to include the header, which no Dependency of an earlier run could tell."""
    try:
        sources = [path, *possible_includers(path, settings)]
    except InputError as error:
        return str(error)
    return repr([(each, clang_key() if suffix_of(each) == ".cl" else build_key(each, settings)) for each in sources])


def _compile(path: str, settings: Settings) -> Iterator[Loaded]:
    return load_opencl(path, settings) if suffix_of(path) == ".cl" else load_cuda(path, settings)


def _load_includers(path: str, includers: list[str], settings: Settings) -> Generator[Loaded, None, bool]:
    """Returns whether any of them includes `path`, or may do so but does not compile."""
    compiled_names: set[str] = set()
    is_included = has_failed = False
    for includer in map(shown_path, includers):
        try:
            loaded = list(_compile(includer, settings))
        except InputError as error:
            has_failed = True
            yield Problem(str(error))
            continue
        files = [each for each in loaded if isinstance(each, Dependency)]
        yield from files
        # The compiler has the last word: an #include may be switched off, or find another file of the same name.
        if os.path.realpath(path) in (os.path.realpath(each.path) for each in files):
            is_included = True
            yield from (Remark(f"{includer}: {each.message}") for each in loaded if isinstance(each, Remark))
            for unit in (each for each in loaded if isinstance(each, Unit)):
                compiled_names.update(entries_by_name(unit.text))
                yield unit._replace(input=path)
    if is_included and not has_failed:
        yield from unused_templates(blank_comments(read_source(path)), compiled_names, "by the files that include it")
    return is_included or has_failed
