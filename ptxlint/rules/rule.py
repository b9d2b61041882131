"""What a rule is, and what it reports.

A rule is a module of this package. Its file name gives its name, and its docstring its summary and manual. It defines
`FAMILY`, and on the next line `FINDS_WRONG_RESULTS = True` if it is not about speed. Then it has `check(kernel)`, or
`check_launch(launched)` if its answer depends on the launch, or `check_and_weigh(launched)` if only its cost does. It
may add `check_run(run)`, which is given each launch that `ptxlint run` executed or refused. Each may also yield
`Unmodelled`.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

from ptxlint.core.finding import Evidence, Frame, Severity
from ptxlint.core.language import Language
from ptxlint.core.remedy import Remedy
from ptxlint.ptx.model import Instruction, Location

if TYPE_CHECKING:
    from ptxlint.inputs.observed import Observed

WITHOUT_PTXAS = "ptxas was not consulted, so the machine code is estimated"


class Family(StrEnum):
    BRANCH = "branch"
    SYNC = "sync"
    SAFETY = "safety"
    LAUNCH = "launch"
    MEMORY = "memory"
    MATH = "math"


class Advice(NamedTuple):
    """`plain` names no language's constructs, and serves each language that has no wording of its own."""

    plain: str
    cuda: str = ""
    numba: str = ""
    opencl: str = ""
    ptx: str = ""
    triton: str = ""
    warp: str = ""

    def worded_for(self, language: Language) -> str:
        return getattr(self, language.value, "") or self.plain


Position = Instruction | Location | Frame | None
"""A location or a frame is for what has no instruction, such as a launch. None is the kernel as a whole."""


class Decision(NamedTuple):
    """The cause of a diagnosis: the one thing to change. Diagnoses with the same line and key share a cause."""

    at: Position
    key: str
    message: str
    advice: Advice
    label: str = ""
    remedy: Remedy | None = None


class RaceSide(NamedTuple):
    thread: str
    action: Literal["reads", "writes", "updates"]
    at: Position


class RaceWitness(NamedTuple):
    sides: tuple[RaceSide, RaceSide]
    memory: str
    missing: Advice
    account: str
    """See `Race`."""


class Unmodelled(NamedTuple):
    """Code that a rule could not judge. It is reported as skipped, once for each kernel and reason."""

    at: Instruction | None
    reason: str


class Diagnosis(NamedTuple):
    """A finding in terms of instructions. The engine places it in the user's source and merges its copies."""

    at: Instruction | Frame | None
    """A frame is a launch's. None is the kernel as a whole."""
    severity: Severity
    message: str
    advice: Advice
    label: str = ""
    """A few words to print under the offending code."""
    related: Iterable[tuple[Position, str]] = ()
    """Read once, and only for the copy that is reported."""
    evidence: tuple[Evidence, ...] = ()
    assumes: tuple[str, ...] = ()
    cost: float | None = None
    """The share of the kernel's work that this instruction wastes. None for a bug."""
    cause: Decision | None = None
    race: RaceWitness | None = None
    call: Location | None = None
    """The call that leads to `at`, if the finding should stand there instead."""
    holds_for_any_block: bool = False
    """No other guess at the block is tried, and none is named among its assumptions."""
    is_doubt: bool = False
    """It rests on made-up data or arguments, so it goes if a real launch reaches it and `check_run` finds nothing."""
    observed: "Observed | None" = None
    """The launch that showed it. The engine sets this."""

    def as_cause(self, key: str, remedy: Remedy | None = None) -> Decision:
        """A cause that stands at this diagnosis, in its words."""
        return Decision(self.at, key, self.message, self.advice, self.label, remedy)


class Rule(NamedTuple):
    name: str
    family: Family
    summary: str
    """The first line of the rule's docstring."""
    manual: str
    """The rest of it, in Markdown: `##` sections, paragraphs, lists and fenced code."""
    finds_wrong_results: bool = False
    """The other rules are skipped on a debug build."""

    @property
    def module_name(self) -> str:
        return f"{__package__}.{self.name.replace('-', '_')}"
