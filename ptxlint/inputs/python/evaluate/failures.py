"""Turns what went wrong into a cause, a place and advice."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .growth import EndlessGrowth
from .obstacles import innermost_own_line, obstacle

failed_statements: dict[tuple[str, int], str | None] = {}
"""For the path and line of each, what it tried that a check may not do, if anything."""


Place = tuple[str, int]


class Rejection(NamedTuple):
    """A compiler's error that is the kernel's own fault, and not that of a guess or of the machine."""

    compiler: str
    reason: str
    advice: str
    places: tuple[Place, ...]
    """The failing line, and then the calls that lead to it."""
    remarks: tuple[str, ...] = ()
    assumes: str = ""
    unless: str = ""
    """A regular expression. If the project's code matches, the program may mend the fault as it runs."""


class Unavailable(Exception):
    """Something that a kernel needs cannot be had."""

    def __init__(
        self, cause: str, advice: str, path: str = "", line: int = 0, rejection: Rejection | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.advice = advice
        self.advice_without_run = advice
        """For the kinds of kernel that `ptxlint run` does not record."""
        self.path = path
        self.line = line
        self.rejection = rejection


class StatementFailed(Unavailable):
    """The user's statement at `path` and `line` raised `error`. A front end may know better what that means."""

    def __init__(self, error: BaseException, path: str, line: int) -> None:
        self.error = error
        failed_statements.setdefault((path, line), None)
        advice = by_running = "if the program gets past that when it runs, use `ptxlint run` on it"
        if isinstance(error, ModuleNotFoundError) and error.name:
            cause, advice = f"it needs the module `{error.name}`, which is not installed", install_advice("install it")
        elif isinstance(error, SyntaxError) and error.filename:
            cause, advice = f"invalid Python: {error.msg}", "fix that line"
            path, line = error.filename, error.lineno or 0
        elif isinstance(error, EndlessGrowth):
            cause, advice = str(error), "make that loop end"
        elif isinstance(error, MemoryError):
            cause, advice = "a statement that it needs ran out of memory", "look for a value that grows without end"
        elif isinstance(error, SystemExit):
            cause = f"a statement that it needs called sys.exit({error.code!r})"
        elif attempt := obstacle(error, first_line(str(error))):
            failed_statements[path, line] = attempt
            inner_path, inner_line = innermost_own_line(error) or (path, line)
            statement = "a statement that it needs"
            if (inner_path, inner_line) != (path, line):
                statement = f"the statement at {os.path.basename(path)}:{line}, which it needs,"
            cause, path, line = f"{statement} {attempt}", inner_path, inner_line
            advice = by_running = "give the kernel its values without that, or use `ptxlint run`, which is not confined"
        else:
            cause = f"a statement that it needs raised {type(error).__name__}: {first_line(str(error))}"
        super().__init__(cause, advice, path, line)
        if advice is by_running:
            self.advice_without_run = "let the kernel be made without that statement, or exclude the file"


def install_advice(command: str) -> str:
    return (
        f"{command}, or name a Python that has it with --python "
        "(under pre-commit, list it in the hook's additional_dependencies, or put --python in its args)"
    )


def first_line(text: str) -> str:
    """The first line of an error's text, without the addresses that differ from run to run."""
    return re.sub(r" at 0x[0-9a-f]+", "", text.strip().partition("\n")[0]).rstrip(".:")[:400]
