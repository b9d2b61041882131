"""Chooses a block where the launch gives none, and the rival blocks under which its findings must stand.

The first guess is the likeliest shape under which the kernel stays within its shared arrays, and reads only what it
wrote. A rival is another plausible shape that fits the arrays as well.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import islice

from ptxlint.analysis.cases.blocks import Blocks
from ptxlint.analysis.cases.case import invented_sources
from ptxlint.analysis.cases.loops import has_invented_address
from ptxlint.analysis.faults.shape_errors import shape_errors
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.leads import far_block
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.protocols import uses_shared_memory
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.block import BlockShape
from ptxlint.core.errors import LimitError
from ptxlint.core.launch import Launch

_MOST_RARE_SHAPES = 10
"""A bug is looked for again under at most this many rare shapes."""


class Guesses:
    """The shapes under which one launch is judged: its own, if it has one."""

    def __init__(self, kernel: Kernel, launch: Launch, seen: Sequence[BlockShape] = ()) -> None:
        """`seen` has the blocks of the kernel's other launches."""
        self.launch = launch
        self._kernel = kernel
        self._blocks = Blocks(kernel, launch, seen)
        self._launched: dict[BlockShape, Launched] = {}

    @cached_property
    def first(self) -> Launched:
        if not self._blocks.is_open:
            return self._under(self._blocks.usual[0])
        errors = {}
        for shape in self._blocks:
            errors[shape] = self._shape_error(shape)
            if errors[shape] is _ShapeError.NONE:
                break
        return self._under(min(errors, key=errors.__getitem__))

    @cached_property
    def others(self) -> list[Launched]:
        """The shapes that are as usual as the first."""
        usual = self._blocks.usual
        return list(self._fitting(usual)) if self.first.shape in usual else []

    def rivals(self, *, is_bug: bool) -> Iterator[Launched]:
        """A bug must survive the rare shapes too."""
        yield from self.others
        if is_bug:
            plausible = [shape for shape in self._blocks.rare if self._blocks.is_plausible(shape)]
            yield from islice(self._fitting(plausible), _MOST_RARE_SHAPES)

    def _fitting(self, shapes: Sequence[BlockShape]) -> Iterator[Launched]:
        first = self.first.shape
        for shape in shapes:
            if shape != first and self._shape_error(shape) <= self._shape_error(first):
                yield self._under(shape)

    def _shape_error(self, shape: BlockShape) -> "_ShapeError":
        return self._under(shape).once(_shape_error)

    def _under(self, shape: BlockShape) -> Launched:
        if shape not in self._launched:
            self._launched[shape] = Launched(self._kernel, self.launch, shape)
        return self._launched[shape]


class _ShapeError(IntEnum):
    NONE = 0
    GUARDED = 1
    """The block leaves a shared array under a guard such as `tid < n`, which a smaller `n` may keep it within."""
    UNWRITTEN = 2
    """It uses no shared array, or reads one unwritten."""
    LEAVES = 3


def _shape_error(launched: Launched) -> _ShapeError:
    if not launched.kernel.once(uses_shared_memory):
        return _ShapeError.NONE
    try:
        trial = _using_shared_memory(launched)
    except LimitError:
        # The rules that need an execution report this. The others can do with any block.
        return _ShapeError.NONE
    errors = trial.once(shape_errors)
    accesses = filter(None, (overrun.access for overrun in errors.overruns))
    overruns = [access for access in accesses if not has_invented_address(launched, access)]
    if any(not invented_sources(launched, [access.value]) for access in overruns):
        return _ShapeError.LEAVES
    if not _reaches_shared_memory(trial) or any(_is_due_to_the_block(launched, use.access) for use in errors.unwritten):
        return _ShapeError.UNWRITTEN
    return _ShapeError.GUARDED if overruns else _ShapeError.NONE


def _using_shared_memory(launched: Launched) -> Trial:
    """Returns the typical trial, or else a far block's: a stencil's first row may return before it uses any."""
    typical = launched.once(Trials).typical
    if _reaches_shared_memory(typical):
        return typical
    return far_block(typical) or typical


def _reaches_shared_memory(trial: Trial) -> bool:
    accesses = (access.value for access in trial.kernel.accesses if access.space in ("shared", "generic"))
    return any(value.instruction and trial.has_reached(value.instruction) for value in accesses)


def _is_due_to_the_block(launched: Launched, load: Access | None) -> bool:
    """For a load of unwritten memory: true if nothing invented says where it and the stores to its array go."""
    accesses = [load, *launched.kernel.dependence.stores_for(load)] if load else []
    return bool(accesses) and not any(has_invented_address(launched, access) for access in accesses)
