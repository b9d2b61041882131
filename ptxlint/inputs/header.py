"""A header has no code of its own, so it is checked through the CUDA and OpenCL files that include it."""

import functools
import os
import re
from collections.abc import Iterator

from ptxlint.core.errors import InputError
from ptxlint.core.settings import Settings
from ptxlint.inputs.c_text import blank_comments, read_source
from ptxlint.inputs.content import suffix_of
from ptxlint.inputs.cuda.build import build_key
from ptxlint.inputs.cuda.database import cuda_commands
from ptxlint.inputs.cuda.entries import entries_by_name, unused_templates
from ptxlint.inputs.cuda.loader import load_cuda
from ptxlint.inputs.opencl import load_opencl
from ptxlint.inputs.project import project_files, shown_path
from ptxlint.inputs.unit import Dependency, Loaded, Problem, Remark, Unit
from ptxlint.toolchain.clang import clang_key
from ptxlint.toolchain.find import tool_key

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)


def load_header(path: str, settings: Settings) -> Iterator[Loaded]:
    header = os.path.realpath(path)
    compiled_names: set[str] = set()
    is_included = has_failed = False
    for includer in _possible_includers(path, settings):
        loader = load_opencl if suffix_of(includer) == ".cl" else load_cuda
        try:
            loaded = list(loader(shown_path(includer), settings))
        except InputError as error:
            has_failed = True
            yield Problem(str(error))
            continue
        files = [each for each in loaded if isinstance(each, Dependency)]
        yield from files
        # The compiler has the last word: an #include may be switched off, or find another file of the same name.
        if any(os.path.realpath(each.path) == header for each in files):
            is_included = True
            yield from (Remark(f"{shown_path(includer)}: {e.message}") for e in loaded if isinstance(e, Remark))
            for unit in (each for each in loaded if isinstance(each, Unit)):
                compiled_names.update(entries_by_name(unit.text))
                yield unit._replace(input=path)
    if has_failed:
        return
    code = blank_comments(read_source(path))
    if is_included:
        yield from unused_templates(code, compiled_names)
    elif "__global__" in code:
        yield Remark("no CUDA file in the project includes it, so it is compiled by itself")
        yield from load_cuda(path, settings)
    elif "__device__" in code:
        yield Remark("no CUDA file in the project includes it, so its device functions are not checked")


def header_key(path: str, settings: Settings) -> str:
    """Changes when a file begins to include the header, which no Dependency of an earlier run could tell."""
    try:
        sources = [path, *_possible_includers(path, settings)]
    except InputError as error:
        return str(error)
    return repr([(each, clang_key() if suffix_of(each) == ".cl" else build_key(each, settings)) for each in sources])


def _possible_includers(path: str, settings: Settings) -> list[str]:
    """The source files from which a chain of #include lines may lead to the header, whatever the include path."""
    files = list(project_files(path))
    built = [command.file for command in cuda_commands(path, settings.compile_commands).values()]
    sources = {os.path.realpath(each): each for each in files if suffix_of(each) in (".cu", ".cl")}
    if built:
        # What the build leaves out often does not compile, so it is used only if nothing else has the header.
        in_build = _reaching(path, [each for each in built if os.path.isfile(each)], files)
        if in_build:
            return in_build
    return _reaching(path, list(sources.values()), files)


def _reaching(header: str, sources: list[str], files: list[str]) -> list[str]:
    by_name: dict[str, list[str]] = {}
    for file in {*files, os.path.abspath(header)}:
        by_name.setdefault(os.path.basename(file), []).append(file)
    included_by: dict[str, set[str]] = {}
    pending, seen = list(sources), set(sources)
    while pending:
        file = pending.pop()
        for name in _includes(file, tool_key(file)):
            beside = os.path.normpath(os.path.join(os.path.dirname(file), name))
            ending = os.sep + os.path.normpath(name).replace(".." + os.sep, "")
            anywhere = [each for each in by_name.get(os.path.basename(name), ()) if each.endswith(ending)]
            for target in [beside] if os.path.isfile(beside) else anywhere:
                included_by.setdefault(os.path.realpath(target), set()).add(file)
                if target not in seen:
                    seen.add(target)
                    pending.append(target)
    reached: set[str] = set()
    pending = [header]
    while pending:
        includers = included_by.get(os.path.realpath(pending.pop()), set()) - reached
        reached |= includers
        pending += includers
    return sorted(reached.intersection(sources))


@functools.lru_cache(maxsize=1 << 14)
def _includes(path: str, _version: str) -> list[str]:
    return _INCLUDE.findall(read_source(path)) if os.path.isfile(path) and os.access(path, os.R_OK) else []
