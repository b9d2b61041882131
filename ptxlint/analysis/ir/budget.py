"""Bounds the effort that one analysis spends on one kernel."""

from ptxlint.core.errors import LimitError
from ptxlint.core.limits import ANALYSIS_STEPS


class Budget:
    """A step is a few microseconds of work: one value evaluated, or one block walked. A spent budget stays spent."""

    __slots__ = ("_left", "_subject")

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._left = ANALYSIS_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitError(
                f"the analysis of its {self._subject} takes over {ANALYSIS_STEPS:,} steps, which is ptxlint's limit"
            )


class Budgets(dict[str, Budget]):
    """One kernel's budgets, by what each analysis studies."""

    def __missing__(self, subject: str) -> Budget:
        return self.setdefault(subject, Budget(subject))
