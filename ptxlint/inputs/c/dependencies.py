"""What a compile's result rests on: the files that were read, and the places where a new file would change it."""

import os
import re
from collections.abc import Iterator, Mapping

from ptxlint.inputs.c.includers import included_names
from ptxlint.inputs.unit import Dependency
from ptxlint.toolchain.compiler_output import Compiled, SearchPath

_PROBE = re.compile(r'__has_include(?:_next)?\s*\(\s*["<]([^">\n]+)')
_COMPUTED_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]+[A-Za-z_]", re.MULTILINE)


def dependencies(compiled: Compiled, own_texts: Mapping[str, str], own_folders: list[str]) -> Iterator[Dependency]:
    """`own_texts` are the user's files among those that were read, and `own_folders` the user's on the search path."""
    yield from map(Dependency, compiled.files)
    names = _names_on(compiled.search_path, compiled.files)
    places = {(folder, name) for folder in own_folders for name in names}
    probes = set()
    for path, text in own_texts.items():
        folder = os.path.dirname(path)
        written = names if _COMPUTED_INCLUDE.search(text) else included_names(path)
        places |= {(folder, name) for name in written}
        probes |= {(each, name) for name in _PROBE.findall(text) for each in (folder, *compiled.search_path.folders)}
    watched = {_first_absent(*place) for place in places | probes} - {None}
    watched |= {os.path.normpath(os.path.join(*probe)) for probe in probes}
    yield from map(Dependency, sorted(filter(None, watched)))
    yield from map(Dependency, compiled.search_path.absent)


def _names_on(search_path: SearchPath, files: list[str]) -> set[str]:
    """What an #include may have called each file."""
    prefixes = [os.path.join(folder, "") for folder in search_path.folders]
    return {file.removeprefix(prefix) for prefix in prefixes for file in files if file.startswith(prefix)}


def _first_absent(folder: str, name: str) -> str | None:
    """One absent folder stands for all the headers that it could bring."""
    for part in os.path.normpath(name).split(os.sep):
        if not os.path.exists(folder := os.path.normpath(os.path.join(folder, part))):
            return folder
    return None
