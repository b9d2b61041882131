"""The source tree that a file belongs to: where to look for its build, its headers and the files that include it."""

import os
import stat
from collections.abc import Iterator

_VERSION_CONTROL = (".git", ".hg")
_BUILD_FILES = ("CMakeLists.txt", "meson.build", "Makefile", "setup.py", "pyproject.toml", "compile_commands.json")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_SKIPPED_FOLDERS = (".", "CMakeFiles", "node_modules")
_MAX_FOLDERS = 20_000


def project_folders(path: str) -> list[str]:
    """The folders from the file's own up to its project's root.

    The root is the repository's; failing that, the outermost folder that has a build file or is the working folder.
    """
    folders = list(_private_ancestors(os.path.dirname(os.path.abspath(path))))
    for index, folder in enumerate(folders):
        if _holds_any(folder, _VERSION_CONTROL):
            return folders[: index + 1]
    roots = [i for i, folder in enumerate(folders) if folder == os.getcwd() or _holds_any(folder, _BUILD_FILES)]
    return folders[: max(roots, default=0) + 1]


def project_files(path: str) -> Iterator[str]:
    """The files of the project that holds `path`, in a fixed order, without its virtual environments."""
    root = project_folders(path)[-1]
    for _, (folder, subfolders, names) in zip(range(_MAX_FOLDERS), os.walk(root), strict=False):
        if folder != root and any(marker in names or marker in subfolders for marker in _ENVIRONMENT_MARKERS):
            subfolders.clear()
            continue
        entered = sorted(name for name in subfolders if not name.startswith(_SKIPPED_FOLDERS))
        subfolders[:] = [] if is_shared(folder) else entered
        yield from (os.path.join(folder, name) for name in sorted(names))


def find_include_folder(header: str, includer: str, files: list[str]) -> str | None:
    """The folder under which `header` names one of `files`: the one nearest to `includer`, unless two are as near."""
    ending = os.sep + os.path.normpath(header)
    folders = [path.removesuffix(ending) for path in files if path.endswith(ending)]
    nearness = [len(os.path.commonpath([folder, includer])) for folder in folders]
    return folders[nearness.index(max(nearness))] if folders and nearness.count(max(nearness)) == 1 else None


def shown_path(path: str) -> str:
    """For a message: relative to the working folder, where it is inside it."""
    return "." if path == os.getcwd() else path.removeprefix(os.getcwd() + os.sep)


def is_shared(folder: str) -> bool:
    """Like /tmp, where a stranger could leave a compilation database that names a program to run."""
    return os.path.isdir(folder) and bool(os.stat(folder).st_mode & stat.S_ISVTX)


def _private_ancestors(folder: str) -> Iterator[str]:
    yield folder
    while (folder := os.path.dirname(folder)) not in (os.path.dirname(folder), os.path.expanduser("~")):
        if is_shared(folder):
            return
        yield folder


def _holds_any(folder: str, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)
