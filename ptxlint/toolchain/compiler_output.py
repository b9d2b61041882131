"""What nvcc and clang write besides PTX: errors, and the list of files that they read."""

import os
import re
from typing import NamedTuple

from ptxlint.core.errors import InputError
from ptxlint.toolchain.process import ToolResult

HEADER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
"""The environment variables that change which headers are found."""

# `k.cu(3): error: ...` is nvcc's own form, and `k.cu:3:5: error: ...` is that of gcc and clang.
_ERROR = re.compile(
    r"^(?P<path>\S.*?)(?:\((?P<nvcc_line>\d+)\)|:(?P<line>\d+)(?::\d+)?): (?:fatal |catastrophic )?[eE]rror(?: #\S+)?: "
    r"(?P<cause>.*)",
    re.MULTILINE,
)
_MISSING_HEADER = re.compile(r"(.+): No such file or directory|'(.+)' file not found.*")
_UNDEFINED = re.compile(r"(?:[uU]ndefined reference to|Unresolved extern function) [`'](.+?)'")
_SEARCH_LIST = re.compile(
    r'^ignoring .* directory ".*\n|^#include "\.\.\." search(?s:.*?)End of search list\.\n', re.MULTILINE
)
_LONGEST_CAUSE = 300


class SearchPath(NamedTuple):
    """Where the preprocessor looked for headers."""

    folders: tuple[str, ...]
    absent: tuple[str, ...]
    """The folders that the compiler would search if they existed."""


class Compiled(NamedTuple):
    text: str
    arch: str
    """What it was compiled for, which may be the nearest to what was asked."""
    files: list[str]
    """Absolute paths of all that the compiler read."""
    search_path: SearchPath
    preprocessed: str = ""


class CompileError(InputError):
    """The first error of a failed compile."""

    def __init__(self, result: ToolResult) -> None:
        output = result.stderr + result.stdout
        errors = list(_ERROR.finditer(output))
        self.path: str | None = errors[0]["path"] if errors else None
        self.line = int(errors[0]["nvcc_line"] or errors[0]["line"]) if errors else 0
        self.more = max(0, len(errors) - 1)
        cause = errors[0]["cause"] if errors else _last_words(output, result.returncode)
        missing = _MISSING_HEADER.fullmatch(cause) if errors else None
        self.missing_header: str | None = (missing[1] or missing[2]) if missing else None
        self.undefined = list(dict.fromkeys(_UNDEFINED.findall(output)))
        """The names that a link could not resolve."""
        super().__init__(cause if len(cause) <= _LONGEST_CAUSE else cause[: _LONGEST_CAUSE - 3] + "...")


def read_dependencies(makefile: str) -> list[str]:
    """The prerequisites of the one rule that `-MD -MF` wrote."""
    with open(makefile, "rb") as file:
        prerequisites = os.fsdecode(file.read()).replace("\\\n", " ").partition(": ")[2]
    words = re.findall(r"(?:\\[ #]|[^ \t\n])+", prerequisites)
    return list(dict.fromkeys(os.path.abspath(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words))


def read_output(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def split_search_path(messages: str) -> tuple[SearchPath, str]:
    """What the preprocessor's `-v` lists, and the other messages."""
    listings = "".join(_SEARCH_LIST.findall(messages))
    folders, absent = (
        tuple(dict.fromkeys(map(os.path.abspath, re.findall(pattern, listings, re.MULTILINE))))
        for pattern in (r"^ (\S.*)", r'^ignoring nonexistent directory "(.*)"')
    )
    return SearchPath(folders, absent), _SEARCH_LIST.sub("", messages)


def environment_key(*names: str) -> str:
    return repr([os.environ.get(name) for name in names])


def _last_words(output: str, status: int) -> str:
    lines = [" ".join(line.split()) for line in output.splitlines() if line.strip()]
    telling = [
        line
        for line in lines
        if re.search(r"error|fatal|not found|No such file|cannot find|undefined reference", line, re.IGNORECASE)
    ]
    ending = f"it was killed by signal {-status}" if status < 0 else f"it ended with status {status}"
    return (telling or lines or [ending])[0]
