"""What a rule is given: a kernel, or a kernel under one launch.

The analyses above this file take one of the two as their argument. `once` shares an analysis between rules.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeVar, TypeVarTuple

from ptxlint.analysis.facts import Facts
from ptxlint.analysis.ir.arguments import Arguments
from ptxlint.analysis.library.approximations import Approximations
from ptxlint.analysis.library.ownership import Library
from ptxlint.analysis.threads.block import BlockFacts
from ptxlint.core.block import BlockShape
from ptxlint.core.launch import Launch
from ptxlint.ptx.model import Instruction

Result = TypeVar("Result")
Subjects = TypeVarTuple("Subjects")


class Analysed:
    @cached_property
    def _results(self) -> dict[object, Any]:
        return {}

    def once(self, analysis: Callable[[Self, *Subjects], Result], *subjects: *Subjects) -> Result:
        """`analysis(self, *subjects)`, worked out the first time that it is asked for."""
        key = (analysis, subjects) if subjects else analysis
        if key not in self._results:
            self._results[key] = analysis(self, *subjects)
        result: Result = self._results[key]
        return result


class Kernel(Facts, Analysed):
    @cached_property
    def left_out(self) -> dict[str, Instruction | None]:
        """What a limit kept an analysis from looking for, and where. The engine reports each as skipped."""
        return {}

    @cached_property
    def library(self) -> Library:
        return Library(self)

    @cached_property
    def approximations(self) -> Approximations:
        return Approximations(self, self.library)


class Launched(Analysed):
    def __init__(self, kernel: Kernel, launch: Launch, shape: BlockShape) -> None:
        self.kernel = kernel
        self.launch = launch
        """What is really known."""
        self.shape = shape
        """The launch's block, with a guess for each axis that is not known."""
        self.is_known = launch.block == shape

    @property
    def typical(self) -> Self:
        """The launch itself. A run has one too, so that a cost is worked out in one way for both."""
        return self

    @property
    def launched(self) -> Self:
        """The launch itself, where a run has its real one."""
        return self

    @cached_property
    def arguments(self) -> Arguments:
        return Arguments(self.kernel.parameters, self.launch)

    @cached_property
    def facts(self) -> BlockFacts:
        """What holds in every launch that has this block."""
        kernel = self.kernel
        return BlockFacts(kernel, kernel.pointers, kernel.ranges, self.shape)
