"""The other files of the user's project that a fix must take into account."""

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from ptxlint.core.sources import suffix
from ptxlint.inputs.c.includers import included_names
from ptxlint.inputs.c.project import project_folders, scan_project, scanned_once
from ptxlint.source.syntax import read_source

_text_of = scanned_once(read_source)


def with_includes(paths: Iterable[str], names_in: Callable[[str], Iterable[str]] = included_names) -> list[str]:
    """The real paths of these files, and of those in their projects that they may include."""
    files = list(dict.fromkeys(map(os.path.realpath, paths)))
    for file in files:
        project = scan_project(project_folders(file)[-1])
        for name in names_in(file):
            beside = os.path.join(os.path.dirname(file), name)
            ending = os.path.normpath(name).replace(".." + os.sep, "")
            found = [beside] if os.path.isfile(beside) else filter(os.path.isfile, project.files_ending_with(ending))
            files += [each for each in dict.fromkeys(map(os.path.realpath, found)) if each not in files]
    return files


def files_naming(word: str, beside: str, suffixes: Collection[str]) -> Iterator[tuple[str, str]]:
    """The real path and the text of each other file in the project of `beside` that has `word`."""
    project = scan_project(project_folders(beside)[-1])
    paths = (
        os.path.realpath(path) for name, each in project.files.items() if suffix(name) in suffixes for path in each
    )
    for path in sorted(set(filter(os.path.isfile, paths)) - {os.path.realpath(beside)}):
        with contextlib.suppress(OSError):
            if word in (text := _text_of(path)) and re.search(rf"\b{re.escape(word)}\b", text):
                yield path, text
