"""Shows the overlay to a compiler, which can only read files.

The folders that a source's #include lines lead through are made again under a scratch folder, with the overlay's
contents in place and a link for every other entry. The compiler is given paths in this mirror, so it searches for
headers just as it would in the real folders, and the mirror's prefix is taken off whatever it writes.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence

from ptxlint.core.overlay import is_overlaid, open_text, overlaid
from ptxlint.core.paths import ancestors
from ptxlint.toolchain.process import ToolError

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include(?:_next)?[ \t]*["<]([^">\n]+)', re.MULTILINE)

_PATH_FLAG = re.compile(r"(-I|-isystem=|-idirafter=|-include=|)(/.*)", re.DOTALL)


class Mirror:
    """With no overlay nothing is made, and `source` and `flags` are those that were given."""

    def __init__(self, scratch: str, source: str, flags: Sequence[str]) -> None:
        self.source, self.flags = source, tuple(flags)
        self._root = os.path.join(os.path.realpath(scratch), "mirror")
        self._made: set[str] = set()
        if not overlaid():
            return
        paths = [path[2] for flag in flags if (path := _PATH_FLAG.fullmatch(flag)) and os.path.exists(path[2])]
        folders = list(filter(os.path.isdir, paths))
        files = _reached([source, *filter(os.path.isfile, paths)], folders)
        os.mkdir(self._root)
        for each in (*overlaid(), *files, *folders):
            self._make(each)
        self._link_the_rest(set(map(os.path.realpath, [*folders, *map(os.path.dirname, files)])))
        self.source = self._root + source
        self.flags = tuple(
            path[1] + self._root + path[2] if (path := _PATH_FLAG.fullmatch(flag)) and path[2] in paths else flag
            for flag in flags
        )

    def unmirrored(self, text: str) -> str:
        return text.replace(self._root, "") if self._made else text

    def real_files(self, read: Sequence[str]) -> list[str]:
        """The files that the compiler read. Raises ToolError if it went around the mirror to an overlaid one."""
        if stale := next(filter(is_overlaid, read), None):
            raise ToolError(f"{stale} is included by an absolute path or a macro, so it can be checked only as saved")
        return list(dict.fromkeys(map(self.unmirrored, read)))

    def _make(self, path: str) -> None:
        parent, name = os.path.split(path.rstrip(os.sep))
        if not name:
            return
        self._make(parent)
        entry = os.path.join(os.path.realpath(parent), name)
        if name in (os.curdir, os.pardir) or entry in self._made:
            return
        self._made.add(entry)
        if os.path.islink(entry):
            os.symlink(self._root + os.path.realpath(entry), self._root + entry)
            self._make(os.path.realpath(entry))
        elif os.path.isdir(entry):
            os.mkdir(self._root + entry)
        elif entry in overlaid():
            with open(self._root + entry, "wb") as file:
                file.write(overlaid()[entry])
        else:
            os.symlink(entry, self._root + entry)

    def _link_the_rest(self, searched: set[str]) -> None:
        """For the includes that only the preprocessor can work out."""
        for folder in self._made:
            if os.path.isdir(folder) and not os.path.islink(folder) and not searched.isdisjoint(ancestors(folder)):
                with contextlib.suppress(PermissionError):
                    for entry in {os.path.join(folder, name) for name in os.listdir(folder)} - self._made:
                        os.symlink(entry, self._root + entry)


def _reached(sources: Iterable[str], folders: Sequence[str]) -> list[str]:
    """Every file that an #include line may mean, spelt as the preprocessor would."""
    files = list(sources)
    seen = set(files)
    for file in files:
        with contextlib.suppress(OSError), open_text(file) as text:
            here = os.path.realpath(os.path.dirname(file))
            paths = (os.path.join(each, name) for name in INCLUDE.findall(text.read()) for each in (here, *folders))
            for path in paths:
                if path not in seen:
                    seen.add(path)
                    files += [path] if os.path.isfile(path) else []
    return files
