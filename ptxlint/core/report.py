"""The result of a check."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ptxlint.core.finding import Confidence, Finding, Frame, Severity
from ptxlint.core.listing import Profile
from ptxlint.core.remedy import Remedy


class CheckedKernel(NamedTuple):
    input: str
    name: str
    """The PTX entry name."""
    display_name: str
    library: bool = False
    """True if the kernel has line information but no frame in the user's code."""
    frame: Frame | None = None
    """Where its source begins."""
    reached: float | None = None
    """The share of its lines that `ptxlint run` executed. None if no launch of it was executed."""
    is_launched: bool = False
    """True if its input shows a launch of it."""


class Unchecked(NamedTuple):
    """An input, or one kernel of it, that was not checked. The message has the position, the cause and what to do."""

    input: str
    message: str


class Uncompiled(NamedTuple):
    """A Python kernel that its compiler rejects, through a fault of its own. One string may hold several."""

    names: tuple[str, ...]
    start: Frame
    compiler: str
    reason: str
    advice: str
    frames: tuple[Frame, ...]
    """The failing line, and then the calls that lead to it."""
    remarks: tuple[str, ...] = ()
    assumes: tuple[str, ...] = ()


class Skipped(NamedTuple):
    """Code that this build does not contain, or that ptxlint does not model. The reason names the code."""

    input: str
    path: str
    line: int
    reason: str
    is_kernel: bool = False
    """A whole kernel, which another input may check. Otherwise a part of one, such as a call through a pointer."""
    cell: int = 0
    kernel: str = ""
    """The kernel that it is a part of, without template arguments. Empty for a whole kernel, or if not known."""
    brief: str = ""
    """The reason without that kernel's name."""

    @property
    def frame(self) -> Frame:
        return Frame(self.path, self.line, 0, self.cell)


class Shortfall(StrEnum):
    """Why a check may have missed findings that another machine or build would give."""

    NO_PTXAS = "no-ptxas"
    DEBUG_BUILD = "debug-build"


class Notice(NamedTuple):
    """One line on how an input was checked, such as a fallback that was taken."""

    input: str
    message: str
    transient: bool = False
    """A tool failed and may not fail again, so the result is neither cached nor taken as complete."""
    shortfall: Shortfall | None = None


class Edit(NamedTuple):
    """Replaces the text from `start` up to `end`, each a line and a column counted from 1. Columns are characters."""

    path: str
    start: tuple[int, int]
    end: tuple[int, int]
    text: str


class Fix(NamedTuple):
    """The edits that remove a cause, in order. They do not overlap, and each counts in the unchanged file."""

    title: str
    edits: tuple[Edit, ...]
    is_safe: bool
    """False where results, layout or an interface may change."""
    doubt: str | None = "it has not been run"
    """Why running it did not confirm it. None if it did."""


class Offer(NamedTuple):
    """A fix that the source allows. It has not been compiled, so `--fix` may still refuse it."""

    title: str
    is_safe: bool


class Applied(NamedTuple):
    """A fix that `--fix` wrote, at the line where its cause stood."""

    rule: str
    frame: Frame
    title: str


@dataclass(frozen=True, slots=True)
class Cause:
    """One thing to change, at the line that decides it. Its worst site gives its rule and severity."""

    id: str
    rule: str
    severity: Severity
    message: str
    help: str
    path: str
    line: int
    column: int
    cell: int
    cost: float | None
    """The share of a kernel's estimated time that the sites cost. None for a bug, or where it is not known."""
    sites: tuple[Finding, ...]
    """The worst first."""
    label: str = ""
    remedy: Remedy | None = None
    fix: Fix | None = None
    """Set only under `--show-fixes`."""
    offer: Offer | None = None
    """A fix that this command did not try."""
    why_unfixed: str = ""
    """Set only where a fix was asked for and there is none."""
    twins: tuple[Frame, ...] = ()
    """The other lines that need the same edit, as in a copy of the kernel."""

    @property
    def confidence(self) -> Confidence:
        return self.sites[0].confidence

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.fix.edits if self.fix else ()

    @property
    def frame(self) -> Frame:
        return Frame(self.path, self.line, self.column, self.cell)

    @property
    def kernels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for site in self.sites for name in site.kernels))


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
    causes: list[Cause] = field(default_factory=list)
    """`findings` grouped by what to change, in the order to fix them."""
    possible_costs: list[Finding] = field(default_factory=list)
    """The notes among `below_severity` that would be warnings about speed if a run confirmed them."""
    all_sites: bool = False
    """`--all-sites` was given, so no list of causes or sites is shortened."""
    rules: tuple[str, ...] = ()
    """The rules that were selected."""
    newer_sources: set[str] = field(default_factory=set)
    """Files that have findings, and that were edited after their PTX was built."""
    profiles: list[Profile] = field(default_factory=list)
    """Only in the report of one module, under `Settings.profile`."""
    applied: list[Applied] = field(default_factory=list)
    explained: dict[Unchecked, str] = field(default_factory=dict)
    """Those of `errors` whose cause is among `findings`, each with a short message that does not repeat it."""
