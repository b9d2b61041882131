"""Turns the paths that were named into the files to check, in a fixed order and each once."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from ptxlint.core.errors import UsageError
from ptxlint.core.paths import ENVIRONMENT_MARKS, ancestors, matches, path_patterns, repository_root
from ptxlint.core.report import Notice, Unchecked
from ptxlint.core.settings import Settings
from ptxlint.core.sources import C_SUFFIXES, OPENCL_SUFFIXES, SOURCE_SUFFIXES, suffix
from ptxlint.engine.config.files import Configuration
from ptxlint.inputs.load import is_lintable
from ptxlint.inputs.unit import STANDARD_INPUT

# CMakeFiles holds the .cu and .ptx files with which CMake identifies the compiler.
_SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", "__pycache__", "CMakeFiles", "node_modules", "site-packages"}
)

_IgnoreFile = tuple[str, tuple[str, ...]]
"""The absolute folder of a .gitignore, and its patterns."""


@dataclass
class Discovery:
    files: dict[str, Settings] = field(default_factory=dict)
    other_c_files: list[str] = field(default_factory=list)
    """The C and C++ files that a walk passed, which are checked only where one of `files` includes them."""
    errors: list[Unchecked] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def discover(paths: Iterable[str], configuration: Configuration) -> Discovery:
    found = Discovery()
    by_real_path: dict[str, str] = {}
    for path in paths:
        is_folder = path != STANDARD_INPUT and os.path.isdir(path)
        if path != STANDARD_INPUT and is_excluded(path, configuration):
            found.notices.append(Notice(path, "not checked: the configuration excludes it"))
            continue
        for file in _walk(path, configuration, found) if is_folder else [path]:
            by_real_path.setdefault(os.path.realpath(file), file)
    found.files = {file: configuration.for_file(file) for file in by_real_path.values()}
    return found


def is_excluded(path: str, configuration: Configuration) -> bool:
    """The working folder's exclusions hold even inside a vendored project that has a configuration of its own."""
    here = configuration.for_folder()
    if matches(here.exclude, here.config_folder, path):
        return True
    own = configuration.for_file(path)
    return own is not here and matches(own.exclude, own.config_folder, path)


def _walk(top: str, configuration: Configuration, found: Discovery) -> list[str]:
    """Links to folders are not followed, as git does not follow them, so no loop can form."""
    files = []
    pending = [(top, _ignore_files_above(os.path.abspath(top)))]
    while pending:
        folder, ignore_files = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            found.errors.append(
                Unchecked(folder, f"cannot list this folder: {error.strerror}; fix that, or exclude it")
            )
            continue
        ignore_files = ignore_files + _read_ignore_file(os.path.abspath(folder), ".gitignore")
        for entry in entries:
            path = entry.name if folder == os.curdir else entry.path
            is_folder = entry.is_dir(follow_symlinks=False)
            if not is_folder and suffix(path) not in SOURCE_SUFFIXES:
                continue
            if _is_ignored(os.path.abspath(path), is_folder, ignore_files) or is_excluded(path, configuration):
                continue
            if is_folder:
                if entry.name not in _SKIPPED_FOLDERS and not _is_environment(path):
                    pending.append((path, ignore_files))
            elif (os.path.isfile(path) or not os.path.exists(path)) and is_lintable(path, configuration.for_file(path)):
                files.append(path.removeprefix(os.curdir + os.sep))
            elif suffix(path) in C_SUFFIXES | OPENCL_SUFFIXES:
                found.other_c_files.append(path.removeprefix(os.curdir + os.sep))
    return sorted(files, key=lambda file: (os.path.islink(file), file))


def _is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ENVIRONMENT_MARKS)


def _ignore_files_above(top: str) -> list[_IgnoreFile]:
    """Outermost first. None of them holds in a folder that they ignore and that the user named all the same."""
    root = repository_root(top)
    if root is None:
        return []
    above = [folder for folder in ancestors(top) if len(root) <= len(folder) < len(top)]
    ignore_files = _read_ignore_file(root, os.path.join(".git", "info", "exclude"))
    for folder in reversed(above):
        ignore_files += _read_ignore_file(folder, ".gitignore")
    return [] if top != root and _is_ignored(top, True, ignore_files) else ignore_files


def _read_ignore_file(folder: str, name: str) -> list[_IgnoreFile]:
    try:
        with open(os.path.join(folder, name), encoding="utf-8-sig", errors="surrogateescape") as stream:
            lines = stream.read().splitlines()
    except OSError:
        return []
    patterns = []
    for line in lines:
        if line and not line.startswith(("#", "./")):
            # git passes over a malformed pattern too.
            with contextlib.suppress(UsageError):
                path_patterns((line,))
                patterns.append(line)
    return [(folder, tuple(patterns))] if patterns else []


def _is_ignored(path: str, is_folder: bool, ignore_files: list[_IgnoreFile]) -> bool:
    """The innermost file with a pattern for the path decides."""
    for folder, patterns in reversed(ignore_files):
        inside = path[len(os.path.join(folder, "")) :].replace(os.sep, "/")
        verdict = path_patterns(patterns).check_file(inside + "/" if is_folder else inside).include
        if verdict is not None:
            return verdict
    return False
