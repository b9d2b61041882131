"""Bounds the effort spent on one kernel."""

from ptxlint.core.errors import LimitError
from ptxlint.core.limits import ANALYSIS_STEPS


class Budget:
    """A step is a few microseconds of work: one value evaluated, or one block walked."""

    __slots__ = ("_left",)

    def __init__(self) -> None:
        self._left = ANALYSIS_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitError(f"its analysis takes over {ANALYSIS_STEPS:,} steps, which is ptxlint's limit")
