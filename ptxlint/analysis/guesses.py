"""Chooses a block where the launch gives none, and decides whether a finding rests on that choice.

The first guess is the likeliest shape under which the kernel stays within its shared arrays, and reads only what it
wrote. A finding that another plausible shape removes, where that shape fits the arrays as well, is only possible.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ptxlint.analysis.cases.blocks import Blocks
from ptxlint.analysis.cases.case import is_invented
from ptxlint.analysis.cases.loops import bounded_loops
from ptxlint.analysis.confirm import invented_sources
from ptxlint.analysis.faults.arrays import access_at
from ptxlint.analysis.faults.unwritten import unwritten_uses
from ptxlint.analysis.ir.values import is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.protocols import uses_shared_memory
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.block import BlockShape
from ptxlint.core.errors import LimitError
from ptxlint.core.finding import Confidence
from ptxlint.core.launch import Launch
from ptxlint.execute.results import BadAccess

_MOST_RARE_SHAPES = 10
"""A bug is looked for again under this many."""

Confidences = Mapping[Hashable, Confidence]
"""Of one rule's findings under one block, by their places. Notes are left out."""


class Doubt(NamedTuple):
    shape: BlockShape
    confidence: Confidence
    """What is left to the finding under that shape."""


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
        misfits = {}
        for shape in self._blocks:
            misfits[shape] = self._misfit(shape)
            if misfits[shape] is _Misfit.NONE:
                break
        return self._under(min(misfits, key=misfits.__getitem__))

    @cached_property
    def others(self) -> list[Launched]:
        """The shapes that are as usual as the first."""
        usual = self._blocks.usual
        return list(self._fitting(usual)) if self.first.shape in usual else []

    def doubts(
        self, found: Confidences, find: Callable[[Launched], Confidences], *, is_bug: bool
    ) -> dict[Hashable, Doubt]:
        """Returns the findings of the first guess that are less sure under another. A bug must survive rare ones."""
        doubts: dict[Hashable, Doubt] = {}
        standing = dict(found)
        rivals = self._rivals(is_bug=is_bug)
        while standing and (rival := next(rivals, None)):
            again = find(rival)
            for place, confidence in list(standing.items()):
                left = again.get(place, Confidence.POSSIBLE)
                if left.rank < confidence.rank:
                    doubts[place] = Doubt(rival.shape, left)
                    standing[place] = left
                if left is Confidence.POSSIBLE:
                    del standing[place]
        return doubts

    def _rivals(self, *, is_bug: bool) -> Iterator[Launched]:
        yield from self.others
        if is_bug:
            plausible = [shape for shape in self._blocks.rare if self._blocks.is_plausible(shape)]
            yield from islice(self._fitting(plausible), _MOST_RARE_SHAPES)

    def _fitting(self, shapes: Sequence[BlockShape]) -> Iterator[Launched]:
        first = self.first.shape
        for shape in shapes:
            if shape != first and self._misfit(shape) <= self._misfit(first):
                yield self._under(shape)

    def _misfit(self, shape: BlockShape) -> "_Misfit":
        return self._under(shape).once(_misfit)

    def _under(self, shape: BlockShape) -> Launched:
        if shape not in self._launched:
            self._launched[shape] = Launched(self._kernel, self.launch, shape)
        return self._launched[shape]


class _Misfit(IntEnum):
    NONE = 0
    GUARDED = 1
    """The block leaves a shared array under a guard such as `tid < n`, which a smaller `n` may keep it within."""
    UNWRITTEN = 2
    """It uses no shared array, or reads one unwritten."""
    LEAVES = 3


def _misfit(launched: Launched) -> _Misfit:
    if not launched.kernel.once(uses_shared_memory):
        return _Misfit.NONE
    try:
        trial = launched.once(Trials).typical
    except LimitError:
        # The rules that need an execution report this. The others can do with any block.
        return _Misfit.NONE
    overruns = [access for access in _overruns(trial) if not _has_invented_address(launched, access)]
    if any(not invented_sources(launched, [access.value]) for access in overruns):
        return _Misfit.LEAVES
    if not _reaches_shared_memory(trial) or _reads_unwritten(trial):
        return _Misfit.UNWRITTEN
    return _Misfit.GUARDED if overruns else _Misfit.NONE


def _overruns(trial: Trial) -> Iterator[Access]:
    for fault in trial.execution.faults:
        if not isinstance(fault, BadAccess) or fault.space != "shared" or fault.kind == "misaligned":
            continue
        if access := access_at(trial, fault.actor.site, fault.action):
            yield access


def _reaches_shared_memory(trial: Trial) -> bool:
    accesses = (access.value for access in trial.kernel.accesses if access.space in ("shared", "generic"))
    return any(value.instruction and trial.has_reached(value.instruction) for value in accesses)


def _reads_unwritten(trial: Trial) -> bool:
    for _, load in unwritten_uses(trial, "shared"):
        accesses = [load, *trial.kernel.dependence.stores_for(load)] if load else []
        if accesses and not any(_has_invented_address(trial.launched, access) for access in accesses):
            return True
    return False


def _has_invented_address(launched: Launched, access: Access) -> bool:
    """True if an invented size or datum says where the access goes, or how far a loop takes it."""
    kernel = launched.kernel
    if any(is_invented(launched, source) for source in kernel.dependence.of(access.base)):
        return True
    open_loops = {bounded.loop for bounded in launched.once(bounded_loops) if not bounded.is_fixed}
    counters = (value for value in behind(access.base, is_arithmetic) if value.is_loop_phi)
    return any(counter.block.loop in open_loops and access.value.block in counter.block.loop for counter in counters)
