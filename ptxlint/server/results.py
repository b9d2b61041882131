"""What the worker tells the server of one file. Every path is a real path."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ptxlint.core.finding import Severity
from ptxlint.rules import does_not_compile

NOT_CHECKED = "not-checked"
SKIPPED = "skipped"


class Span(NamedTuple):
    """A part of one line, counted in characters from 0."""

    path: str
    text: str
    """All of the file as it was checked, so that the span can follow later edits."""
    line: int
    start: int
    end: int


class Related(NamedTuple):
    span: Span
    message: str


class Item(NamedTuple):
    """One diagnostic: a cause, a failure to check, or skipped code."""

    span: Span
    code: str
    """A rule's name, NOT_CHECKED or SKIPPED."""
    severity: Severity
    message: str
    related: tuple[Related, ...] = ()
    kernels: frozenset[str] = frozenset()
    """Readable names, which stay the same from one compile to the next."""
    hover: str = ""
    """Markdown."""
    cause: str = ""
    """The cause's id."""
    fix_title: str = ""
    """Empty if no fix is known."""
    is_fix_safe: bool = False
    is_kernel: bool = False
    """True if what was skipped is a whole kernel, which the check of another file may reach."""


class Hint(NamedTuple):
    """A remark at the end of a line."""

    span: Span
    label: str
    details: tuple[str, ...]
    kernels: frozenset[str]


class Replacement(NamedTuple):
    """Lines and characters count from 0."""

    path: str
    start: tuple[int, int]
    end: tuple[int, int]
    text: str


@dataclass
class Result:
    kernels: frozenset[str] = frozenset()
    causes: list[Item] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    failure: Item | None = None
    is_incomplete: bool = False
    """True too where `causes`, and not `failure`, say why a kernel was not checked."""
    skipped: list[Item] = field(default_factory=list)
    reached: set[tuple[str, int]] = field(default_factory=set)
    """The device functions in its kernels, by file and by line from 0."""
    notices: list[str] = field(default_factory=list)
    dependencies: set[str] = field(default_factory=set)
    """The files whose content or absence decided this result."""
    buffers: frozenset[str] = frozenset()
    """The files that were taken from the editor, so that a change on disk does not matter."""
    users: list[str] = field(default_factory=list)
    """For a header or a module of device functions, the files that may use it, the nearest first."""

    def after(self, earlier: "Result") -> "Result":
        """A failed check keeps what the earlier one said of the kernels that it did not reach."""
        if self.failure or self.is_incomplete:
            lost = earlier.kernels - self.kernels
            lasting = (cause for cause in earlier.causes if cause.code != does_not_compile.NAME)
            self.causes += [cause for cause in lasting if cause.kernels and cause.kernels <= lost]
            self.hints += [hint for hint in earlier.hints if hint.kernels <= lost]
            self.kernels |= lost
            self.reached |= earlier.reached
            self.dependencies |= earlier.dependencies
            self.users = self.users or earlier.users
        return self
