"""Finds the source files that may include a header, by reading #include lines."""

import functools
import os
import re

from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.database import cuda_commands
from ptxlint.inputs.c.project import project_files
from ptxlint.source.syntax import read_source
from ptxlint.toolchain.find import tool_key

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)


def possible_includers(path: str, settings: Settings) -> list[str]:
    """The source files from which a chain of #include lines may lead to the header, whatever the include path."""
    files = list(project_files(path))
    built = [command.file for command in cuda_commands(path, settings.compile_commands).values()]
    sources = {os.path.realpath(each): each for each in files if suffix(each) in (".cu", ".cl")}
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
