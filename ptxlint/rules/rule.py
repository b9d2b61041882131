"""What a rule is, and what it reports.

A rule is a module of this package, whose docstring is its summary and manual, and which ends with its `Checks`. Its
`Rule` stands in `registry.py`. It reports how sure and how costly a fault is, and `severity.py` gives the severity.
"""

import ast
import tokenize
from collections.abc import Callable, Iterable
from enum import Enum, StrEnum, auto
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ptxlint.core.finding import Confidence, Evidence, Frame
from ptxlint.core.language import Language
from ptxlint.core.remedy import Remedy
from ptxlint.ptx.model import Instruction, Location

if TYPE_CHECKING:
    from ptxlint.analysis.kernel import Kernel, Launched
    from ptxlint.analysis.run import Run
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

    def within(self, sentence: str) -> "Advice":
        """Puts each language's wording in place of the `{}` of a sentence."""
        return Advice(*(wording and sentence.format(wording) for wording in self))

    def worded_for(self, language: Language) -> str:
        wording: str = getattr(self, language.value, "") or self.plain
        return wording.replace("shared memory", "`__local` memory") if language is Language.OPENCL else wording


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


class Harm(Enum):
    """What a bug does to the program."""

    BREAKS = auto()
    """It gives a wrong result, a crash or a hang."""
    FORGIVEN = auto()
    """Programs often survive it today: lanes that lack `__syncwarp`, a load just past an array, a few lost digits."""
    MAY_BE_MEANT = auto()
    """Correct programs do the same on purpose, as when they copy bytes that nothing wrote."""


class EditKind(Enum):
    """The edit that would remove a cost. The more work it is, the more it has to save."""

    LOCAL = auto()
    """It changes a few lines of the kernel or its launch."""
    STRUCTURAL = auto()
    """It changes the algorithm, or how the threads share out the work."""
    LAYOUT = auto()
    """It changes the layout of data, and so all other code that uses the data."""
    NONE = auto()
    """No edit here would pay, whatever the cost."""


class Diagnosis(NamedTuple):
    """A finding in terms of instructions. The engine places it in the user's source and merges its copies."""

    at: Instruction | Frame | None
    """A frame is a launch's. None is the kernel as a whole."""
    confidence: Confidence
    message: str
    advice: Advice
    label: str = ""
    """A few words to print under the offending code."""
    related: Iterable[tuple[Position, str]] = ()
    """Read once, and only for the copy that is reported."""
    evidence: tuple[Evidence, ...] = ()
    assumes: tuple[str, ...] = ()
    cost: float | None = None
    """The share of the kernel's time that this instruction costs. None for a bug."""
    cause: Decision | None = None
    race: RaceWitness | None = None
    call: Location | None = None
    """Where the finding should stand instead, such as the call that leads to `at`."""
    likelihood: float | None = None
    """See `Finding`."""
    holds_for_any_block: bool = False
    """No other guess at the block is tried, and none is named among its assumptions."""
    holds_for_any_types: bool = False
    """The types and constants that were guessed to compile the kernel are not named among its assumptions."""
    depends_on_data: bool = False
    """It rests on invented data, so it goes if a real launch reaches it and `check_run` finds nothing."""
    harm: Harm = Harm.BREAKS
    """Only for a bug."""
    edit: EditKind = EditKind.LOCAL
    """Only for a cost, as are the next two."""
    saving: float | None = None
    """The share of the kernel's time that the edit would save. If a rule gives none, it is the cost of the cause."""
    is_always_shown: bool = False
    """The edit is worth making however little it saves."""
    observed: "Observed | None" = None
    """The launch that showed it. The engine sets this."""

    def at_most(self, ceiling: Confidence) -> "Diagnosis":
        return self._replace(confidence=self.confidence.at_most(ceiling))

    def as_cause(self, key: str, remedy: Remedy | None = None) -> Decision:
        """A cause that stands at this diagnosis, in its words."""
        return Decision(self.at, key, self.message, self.advice, self.label, remedy)


Said = Diagnosis | Unmodelled


class Checks(NamedTuple):
    """The functions of a rule. It has one of the first three, or `check_run`, or both."""

    check: "Callable[[Kernel], Iterable[Said]] | None" = None
    """For an answer that does not depend on the launch."""
    check_launch: "Callable[[Launched], Iterable[Said]] | None" = None
    """For an answer that does."""
    check_and_weigh: "Callable[[Launched], Iterable[Said]] | None" = None
    """For an answer of which only the cost does."""
    check_run: "Callable[[Run], Iterable[Said]] | None" = None
    """It is given each launch that `ptxlint run` executed or refused. The engine marks what it finds `observed`."""


class Rule(NamedTuple):
    name: str
    family: Family
    finds_wrong_results: bool = False
    """The other rules are about speed, and are skipped on a debug build."""

    @property
    def summary(self) -> str:
        """The first line of the rule's docstring."""
        return _docstring(self.name).partition("\n")[0]

    @property
    def manual(self) -> str:
        """The rest of the docstring, in Markdown: `##` sections, paragraphs, lists and fenced code."""
        return _docstring(self.name).partition("\n")[2].strip()


@cache
def _docstring(rule: str) -> str:
    """Reads the module's first token. Importing it would load the analysis, and parsing all of it is slow."""
    with Path(__file__).with_name(f"{rule.replace('-', '_')}.py").open(encoding="utf-8") as source:
        return str(ast.literal_eval(next(tokenize.generate_tokens(source.readline)).string))
