"""Where a path lies: in the project, under a folder, or within a .gitignore pattern."""

import functools
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ptxlint.core.errors import UsageError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
"""A folder that holds one of these is a virtual or conda environment."""


def ancestors(folder: str) -> Iterator[str]:
    """An absolute folder, then each folder above it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def repository_root(folder: str) -> str | None:
    return next((above for above in ancestors(folder) if os.path.exists(os.path.join(above, ".git"))), None)


def project_root() -> str:
    return repository_root(os.getcwd()) or os.getcwd()


def relative_to(path: str, folder: str) -> str | None:
    """`path` from an absolute `folder`, with forward slashes, or None where it lies outside."""
    if "\0" in path:
        return None
    for resolve in (os.path.abspath, os.path.realpath):
        inner, outer = resolve(path), resolve(folder)
        prefix = os.path.join(outer, "")
        if inner == outer or inner.startswith(prefix):
            return inner[len(prefix) :].replace(os.sep, "/") or "."
    return None


def shown_path(path: str) -> str:
    """Relative to the working folder for a file in it or in its repository, and otherwise unchanged."""
    if not os.path.isabs(path) or "\0" in path:
        return path
    here = os.getcwd()
    if (inside := relative_to(path, here)) is not None:
        return inside
    root = repository_root(here)
    if root and (inside := relative_to(path, root)) is not None:
        return os.path.relpath(os.path.join(root, inside))
    return path


@functools.cache
def path_patterns(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except (ValueError, re.error) as error:
        raise UsageError(f"{error}; patterns are written as in .gitignore") from None


def matches(patterns: tuple[str, ...], folder: str, path: str) -> bool:
    """Whether `path`, or a folder above it, matches patterns that are relative to `folder`."""
    inside = relative_to(path, folder) if patterns else None
    if inside is None or inside == ".":
        return False
    return path_patterns(patterns).match_file(inside + "/" if os.path.isdir(path) else inside)
