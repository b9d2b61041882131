"""A finding is data: a place, labelled places that explain it, evidence, a cost and a cause."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from string import Template
from typing import Literal, NamedTuple

from ptxlint.core.remedy import Remedy


class Severity(StrEnum):
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"

    @property
    def rank(self) -> int:
        """Order by this: the members themselves compare as strings."""
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Confidence(StrEnum):
    """How sure it is that a finding's fault or cost occurs."""

    POSSIBLE = "possible"
    """Another guess that is just as plausible removes it: a dtype, a block, sorted data, an increment of 1."""
    LIKELY = "likely"
    """Ordinary inputs cause it, or a recorded launch does."""
    PROVEN = "proven"
    """It follows from the code and its stated launch."""
    OBSERVED = "observed"
    """A real run showed it."""

    @property
    def rank(self) -> int:
        """Order by this: the members themselves compare as strings."""
        return _CONFIDENCE_RANKS[self]

    def at_most(self, ceiling: "Confidence") -> "Confidence":
        return self if self.rank <= ceiling.rank else ceiling


_CONFIDENCE_RANKS = {confidence: rank for rank, confidence in enumerate(Confidence)}


class Impact(Enum):
    """How much a finding matters if it is real."""

    LOW = auto()
    """A cost that is small or that no edit would remove, or a fault that the author may intend."""
    MEDIUM = auto()
    """A cost that is worth its edit, or a bug that a program often survives."""
    HIGH = auto()
    """A wrong result, a crash or a hang."""


class Frame(NamedTuple):
    """A position in a file. Lines and columns count from 1; column 0 means the whole line."""

    path: str
    line: int
    column: int = 0
    cell: int = 0
    """Set only in a finished report, for a place in a notebook: then `line` counts from the start of this cell."""

    @property
    def file(self) -> "Frame":
        """The file, or the notebook's cell, with no line."""
        return Frame(self.path, 0, 0, self.cell)

    @property
    def position(self) -> str:
        """`path:line:column`, or `path:cell 3:line:column`, without the parts that are unknown."""
        numbers = (self.cell and f"cell {self.cell}", self.line, self.line and self.column)
        return ":".join([self.path, *(str(number) for number in numbers if number)])


class Label(NamedTuple):
    """A place that explains a finding, such as where a value began to differ between lanes."""

    frame: Frame
    text: str


class ThreadAccess(NamedTuple):
    """One side of a race."""

    thread: str
    """Such as "thread 33", "thread (1, 2)" or "thread 0 of block 1"."""
    action: Literal["reads", "writes", "updates"]
    frame: Frame | None = None


class Race(NamedTuple):
    """Two threads touch the same memory, and nothing orders them. `first` comes first in the program."""

    first: ThreadAccess
    second: ThreadAccess
    memory: str
    """Such as "tile[33]"."""
    missing: str = ""
    """What would order them, in the user's language, such as "__syncthreads()". Empty if no barrier can."""
    account: str = ""
    """One sentence, in which `$first` and `$second` stand for the two places. Those may yet move."""

    @property
    def sentence(self) -> str:
        one, other = (side.frame or Frame("", 0) for side in (self.first, self.second))
        first, second = (
            f"line {frame.line}" if one.file == other.file else f"line {frame.line} of {_file_name(frame)}"
            for frame in (one, other)
        )
        return Template(self.account).safe_substitute(first=first, second=second)


def _file_name(frame: Frame) -> str:
    return f"cell {frame.cell}" if frame.cell else os.path.basename(frame.path)


class Evidence(NamedTuple):
    """One line of proof. `lanes` is empty or describes one warp, with None for an idle lane.

    For `lanes`, an entry is 1 for a lane that runs the code in question (enters the `if`, stays in the loop, reaches
    the barrier) and 0 for one that does not, whichever way the PTX tests. For `sectors` it is the 32-byte sector that
    the lane touches, counted from the warp's lowest. For `banks` it is the lane's first 4-byte word, whose bank is
    `word % 32`.
    """

    kind: Literal["lanes", "sectors", "banks", "race", "range", "note"]
    text: str
    lanes: tuple[int | None, ...] = ()
    width: int = 0
    """For `banks`: the bytes that each lane accesses. Past 4, a lane takes several banks and a warp several phases."""
    stride: str = ""
    """For `sectors`: the run-time distance between them, such as "`n` elements". `lanes` then only numbers them."""
    sides: tuple[str, str] = ("take it", "skip it")
    """For `lanes`: what the lanes marked 1 do, and what those marked 0 do."""
    race: Race | None = None


class SeenLaunch(NamedTuple):
    """The real launch in which `ptxlint run` saw or measured a finding."""

    number: int
    """Among its kernel's launches in its process, from 1."""
    grid: tuple[int | None, ...]
    block: tuple[int | None, ...]
    test: str = ""

    @property
    def text(self) -> str:
        grid, block = ("x".join(map(str, extent)) for extent in (self.grid, self.block))
        return f"launch {self.number} (grid {grid}, block {block})" + (f", from {self.test}" if self.test else "")


LAUNCHED_HERE = "launched here"
"""The label at that launch's line."""


class Origin(NamedTuple):
    """The decision in the source that a finding follows from. Findings with equal ones share a cause."""

    frame: Frame
    key: str
    """What is decided there, such as "axes" or "pitch of tile". Two origins are equal if line and key are."""
    message: str
    help: str
    label: str = ""
    """A few words to print under the deciding code."""
    remedy: Remedy | None = None
    inlined_at: tuple[Frame, ...] = ()
    """The calls that lead to `frame`, innermost first. A cause in an excluded header moves out along them."""


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    help: str
    input: str
    kernels: tuple[str, ...]
    """PTX entry names."""
    path: str
    line: int
    column: int
    inlined_at: tuple[Frame, ...] = ()
    ptx_line: int = 0
    assumes: tuple[str, ...] = ()
    fingerprint: str = ""
    label: str = ""
    """A few words to print under the offending code."""
    related: tuple[Label, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    opcode: str = ""
    """The offending instruction without its operands, which outlives a renumbering of registers."""
    ptx_excerpt: tuple[tuple[int, str], ...] = ()
    """The numbered PTX lines around `ptx_line`: the module itself may exist only in memory."""
    in_ptx: bool = False
    """There is no source position, so `path` and `line` point into the PTX."""
    needs_signature: bool = False
    """It is only `possible`, because it rests on a guessed Numba dtype."""
    origin: Origin | None = None
    """None where the finding is its own cause."""
    cost: float | None = None
    """The share of its kernel's estimated time that this site costs, from 0 to 1. None for a bug, or if unknown."""
    brief: str = ""
    """The site in a list of sites, such as "16 sectors a warp, where 4 would do". `label` serves if this is empty."""
    inlined_from: tuple[Frame, ...] = ()
    """The frames in vendored or excluded files that the finding was moved out of, innermost first."""
    cause: str = ""
    """The `id` of its cause in the report."""
    cell: int = 0
    launch: SeenLaunch | None = None
    """None where the finding follows from the code alone."""
    confidence: Confidence = Confidence.LIKELY
    impact: Impact = Impact.MEDIUM
    """This and the confidence give the severity, unless the configuration sets one."""
    is_measurable: bool = False
    """`ptxlint run` can execute its kernel, and has a detector for its rule."""
    likelihood: float | None = None
    """Ranks the notes of a rule that gets one a kernel. A note with 0 is never reported, but can be suppressed."""

    @property
    def frame(self) -> Frame:
        return Frame(self.path, self.line, self.column, self.cell)

    @property
    def call_lines(self) -> tuple[tuple[str, int], ...]:
        return tuple(frame[:2] for frame in self.inlined_at)

    def with_frames(self, change: Callable[[Frame], Frame]) -> "Finding":
        """A copy with `change` applied to every position that it holds."""

        def in_evidence(evidence: Evidence) -> Evidence:
            if race := evidence.race:
                first, second = (
                    one._replace(frame=one.frame and change(one.frame)) for one in (race.first, race.second)
                )
                race = race._replace(first=first, second=second)
                return evidence._replace(text=race.sentence, race=race)
            return evidence

        origin = self.origin
        return replace(
            self,
            **change(self.frame)._asdict(),
            inlined_at=tuple(map(change, self.inlined_at)),
            inlined_from=tuple(map(change, self.inlined_from)),
            related=tuple(Label(change(label.frame), label.text) for label in self.related),
            evidence=tuple(map(in_evidence, self.evidence)),
            origin=origin
            and origin._replace(frame=change(origin.frame), inlined_at=tuple(map(change, origin.inlined_at))),
        )
