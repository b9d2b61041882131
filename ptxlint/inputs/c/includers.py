"""Finds the source files that may include a header, by reading #include lines."""

import os

from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.database import databases_for, read_databases
from ptxlint.inputs.c.project import project_folders, scan_project, scanned_once
from ptxlint.source.syntax import read_source
from ptxlint.toolchain.mirror import INCLUDE


class _IncludeGraph:
    """All that a set of source files may include, whatever the include path."""

    def __init__(self, root: str, sources: list[str]) -> None:
        self._sources = frozenset(sources)
        self._included_by: dict[str, set[str]] = {}
        self.unresolved: dict[str, set[str]] = {}
        project = scan_project(root)
        pending, seen = list(sources), set(sources)
        while pending:
            file = pending.pop()
            for name in included_names(file):
                beside = os.path.normpath(os.path.join(os.path.dirname(file), name))
                ending = os.path.normpath(name).replace(".." + os.sep, "")
                targets = [beside] if os.path.isfile(beside) else project.files_ending_with(ending)
                if not targets:
                    self.unresolved.setdefault(os.sep + ending, set()).add(file)
                for target in targets:
                    self._included_by.setdefault(os.path.realpath(target), set()).add(file)
                    if target not in seen:
                        seen.add(target)
                        pending.append(target)

    def sources_reaching(self, header: str) -> list[str]:
        # The header may lie in a folder that the scan leaves out.
        path = os.path.abspath(header)
        endings = (path[index:] for index, character in enumerate(path) if character == os.sep)
        reached = {file for ending in endings for file in self.unresolved.get(ending, ())}
        pending = [header, *reached]
        while pending:
            includers = self._included_by.get(os.path.realpath(pending.pop()), set()) - reached
            reached |= includers
            pending += includers
        return sorted(reached & self._sources)


def possible_includers(path: str, settings: Settings) -> list[str]:
    """The source files from which a chain of #include lines may lead to the header."""
    root = project_folders(path)[-1]
    # What the build leaves out often does not compile, so it is used only if nothing else has the header.
    in_build = _graph_of_build(root, databases_for(path, settings.compile_commands)).sources_reaching(path)
    return in_build or _graph_of_project(root).sources_reaching(path)


def headers_outside_project(path: str) -> list[str]:
    """What any source file of the project that holds `path` may include, and the project does not have."""
    return [name.removeprefix(os.sep) for name in _graph_of_project(project_folders(path)[-1]).unresolved]


@scanned_once
def included_names(path: str) -> list[str]:
    return INCLUDE.findall(read_source(path)) if os.path.isfile(path) and os.access(path, os.R_OK) else []


@scanned_once
def _graph_of_build(root: str, databases: tuple[str, ...]) -> _IncludeGraph:
    return _IncludeGraph(root, [each.file for each in read_databases(databases).values() if os.path.isfile(each.file)])


@scanned_once
def _graph_of_project(root: str) -> _IncludeGraph:
    files = (
        path for name, paths in scan_project(root).files.items() if suffix(name) in (".cu", ".cl") for path in paths
    )
    return _IncludeGraph(root, list({os.path.realpath(each): each for each in files}.values()))
