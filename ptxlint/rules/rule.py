"""What a rule is, and what it reports.

A rule is a module of this package. Its file name gives its name, and its docstring its summary and manual. It defines
`FAMILY` and `check(kernel)`, and `FINDS_WRONG_RESULTS = True` if it is not about speed.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from ptxlint.core.finding import Evidence, Severity
from ptxlint.core.language import Language
from ptxlint.ptx.model import Instruction

if TYPE_CHECKING:
    from ptxlint.analysis.kernel import Kernel

WITHOUT_PTXAS = "ptxas was not consulted, so the machine code is estimated"


class Family(StrEnum):
    BRANCH = "branch"
    SYNC = "sync"
    MEMORY = "memory"
    MATH = "math"


class Advice(NamedTuple):
    """`plain` names no language's constructs, and serves each language that has no wording of its own."""

    plain: str
    cuda: str = ""
    numba: str = ""
    opencl: str = ""
    ptx: str = ""

    def worded_for(self, language: Language) -> str:
        return getattr(self, language.value, "") or self.plain


class Diagnosis(NamedTuple):
    """A finding in terms of instructions. The engine places it in the user's source and merges its copies."""

    at: Instruction | None
    """None for the kernel as a whole."""
    severity: Severity
    message: str
    advice: Advice
    label: str = ""
    """A few words to print under the offending code."""
    related: Iterable[tuple[Instruction, str]] = ()
    """Read once, and only for the copy that is reported."""
    evidence: tuple[Evidence, ...] = ()
    assumes: tuple[str, ...] = ()
    rests_on_block: bool = False
    """It came from `kernel.warps`. If the block's shape is not known, it must hold for each usual shape."""


class Rule(NamedTuple):
    name: str
    family: Family
    summary: str
    """The first line of the rule's docstring."""
    manual: str
    """The rest of it, in Markdown: `##` sections, paragraphs, lists and fenced code."""
    check: Callable[["Kernel"], Iterable[Diagnosis]]
    finds_wrong_results: bool = False
    """The other rules stand down on a debug build."""
