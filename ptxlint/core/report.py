"""The result of a check."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ptxlint.core.finding import Finding, Frame


class CheckedKernel(NamedTuple):
    input: str
    name: str
    """The PTX entry name."""
    display_name: str
    library: bool = False
    """It has line information but no frame in the user's code."""
    frame: Frame | None = None
    """Where its source begins."""


class Unchecked(NamedTuple):
    """An input, or one kernel of it, that was not checked. The message has the position, the cause and what to do."""

    input: str
    message: str


class Skipped(NamedTuple):
    """Code that this build does not contain, or that ptxlint does not model. The reason names the code."""

    input: str
    path: str
    line: int
    reason: str
    is_kernel: bool = False
    """A whole kernel, which another input may check. Otherwise a part of one, such as a call through a pointer."""


class Notice(NamedTuple):
    """One line on how an input was checked, such as a fallback that was taken."""

    input: str
    message: str
    transient: bool = False
    """A tool failed and may not fail again, so the result is neither cached nor taken as complete."""


@dataclass(slots=True)
class Report:
    findings: list[Finding] = field(default_factory=list)
    kernels: list[CheckedKernel] = field(default_factory=list)
    errors: list[Unchecked] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    exit_code: int = 0
    files: int = 0
    """How many inputs were looked at."""
    suppressed: int = 0
    baselined: int = 0
    stale_baseline_entries: int = 0
    below_severity: int = 0
    needing_signature: int = 0
    """Notes, shown or not, that a `--signature` would settle."""
    libraries_shown: bool = False
    """`--include-libraries` was given, so the findings of library kernels are among `findings`."""
    roots: tuple[str, ...] = ()
    """Absolute folders. A report quotes only source files under these."""
    skipped: list[Skipped] = field(default_factory=list)
    strict: bool = False
    """`--strict` was given, so skipped code makes the exit status 2."""
