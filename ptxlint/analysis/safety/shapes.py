"""Guesses at a block's shape where the launch does not give it, by what the kernel itself shows.

An axis that the launch gives is kept, and one that the kernel never reads is 1. For the rest the usual shapes are
tried, less those under which the kernel leaves its shared arrays or reads parts of them that it never wrote.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from math import isqrt, prod

from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import BOUND, DATA, PARAMETER
from ptxlint.analysis.dryrun.trace import Touch
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.proofs.protocols import uses_shared_memory
from ptxlint.analysis.safety.bounds import strays
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.analysis.safety.shape_hints import first_of_last_role, narrow_width, strides_by_one_warp, takes_warp_index
from ptxlint.analysis.safety.uninitialized import unwritten_reads
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.core.block import MAX_BLOCK_THREADS, BlockShape, legal_block
from ptxlint.core.launch import Launch

_Choices = dict[int, list[tuple[int, ...]]]
"""By the number of open axes."""
_USUAL: _Choices = {0: [()], 1: [(256,), (128,)], 2: [(32, 8), (16, 16)], 3: [(32, 4, 2), (8, 8, 8)]}
_UNUSUAL: _Choices = {
    0: [],
    1: [(64,), (32,), (16,)],
    2: [(32, 4), (16, 8), (8, 8), (128, 2)],
    3: [(8, 8, 4), (4, 4, 4)],
}
_PLANES = [(x, threads // x) for threads in (256, 128, 64, 512, 1024) for x in (32, threads, 64, 16, 8) if x <= threads]
_ANY: _Choices = {0: [], 1: [(x,) for x in (64, 512, 1024, 32)], 2: [*_PLANES], 3: [*_PLANES, (8, 8, 4), (4, 4, 4)]}
_MOST_SUGGESTED = 3
_MOST_EVENTS_TO_DOUBT = 3000


class Guesses:
    """The shapes under which one launch is judged: its own, if it has one."""

    def __init__(self, kernel: Kernel, launch: Launch, likely: Sequence[BlockShape] = ()) -> None:
        """`likely` are the blocks of the kernel's other launches. They count among the usual shapes, and come first."""
        self._likely = likely
        self._kernel = kernel
        self.launch = launch
        self._launched: dict[BlockShape, Launched] = {}
        specials = kernel.ssa.specials
        is_read = [f"%tid.{axis}" in specials for axis in "xyz"]
        is_read[0] |= any(name.startswith(("%lane", "%warpid")) for name in specials)
        is_read[0] |= not is_read[1] and bool(
            kernel.values_of("shfl", "vote", "wmma", "mma", "elect", "bar", "barrier")
        )
        known = launch.block if legal_block([extent or 1 for extent in launch.block]) else (None, None, None)
        self._known = [extent or (None if is_read[axis] else 1) for axis, extent in enumerate(known)]
        self._bound = legal_block(kernel.function.directives.get("maxntid", ()))

    @cached_property
    def first(self) -> Launched:
        """The likeliest."""
        if not self._kernel.once(uses_shared_memory) or len(self._candidates) == 1:
            return self._under((self._usual or self._candidates)[0])
        shapes = map(self._under, self._candidates)
        return next((it for it in shapes if not it.once(_misfit)), None) or min(
            map(self._under, self._candidates), key=lambda it: it.once(_misfit)
        )

    @cached_property
    def others(self) -> list[Launched]:
        """Shapes as likely as the first, so that a finding must hold under them too."""
        usual = (self._under(shape) for shape in self._usual if shape != self.first.shape)
        return [each for each in usual if self._fits_as_well(each)] if self.first.shape in self._usual else []

    def doubts(self) -> Iterator[Launched]:
        """Less likely shapes that suit the shared arrays as well. A fault that one of them removes is a note."""
        rank, tried = self._known.count(None), {each.shape for each in (self.first, *self.others)}
        any_shapes = self._filled(_ANY[rank]) if self._kernel.once(uses_shared_memory) else self._filled([(WARP_SIZE,)])
        fewest = max(WARP_SIZE + self._expects_several_warps, self._first_of_last_role + 1)
        large_enough = (shape for shape in (*self._suggested, *any_shapes) if prod(shape) >= fewest)
        for shape in dict.fromkeys([*self._narrow, *large_enough]):
            if shape not in tried and self._fits_as_well(self._under(shape)):
                yield self._under(shape)

    @property
    def are_doubts_too_costly(self) -> bool:
        """Each shape takes up to a dozen dry runs, and their traces are kept."""
        return self._kernel.once(uses_shared_memory) and len(self.first.once(dry_run).events) > _MOST_EVENTS_TO_DOUBT

    def fits_better(self, launched: Launched) -> bool:
        """If so, the first guess was wrong."""
        return self._kernel.once(uses_shared_memory) and launched.once(_misfit) < self.first.once(_misfit)

    def _under(self, shape: BlockShape) -> Launched:
        if shape not in self._launched:
            self._launched[shape] = Launched(self._kernel, self.launch, shape)
        return self._launched[shape]

    def _fits_as_well(self, launched: Launched) -> bool:
        return not self._kernel.once(uses_shared_memory) or launched.once(_misfit) <= self.first.once(_misfit)

    @cached_property
    def _candidates(self) -> list[BlockShape]:
        others = *self._suggested, *self._filled(_UNUSUAL[self._known.count(None)]), *self._narrow
        return list(dict.fromkeys([*self._usual, *(it for it in others if prod(it) > self._first_of_last_role)]))

    @cached_property
    def _usual(self) -> list[BlockShape]:
        rank, given = self._known.count(None), prod(filter(None, self._known))
        # The axes that are known take their part of the usual size.
        choices = [
            (max(first // given, 1), *rest) if given > 1 else (first, *rest)
            for first, *rest in filter(None, _USUAL[rank])
        ]
        if first := self._first_of_last_role:
            choices = [(min(2 * first, MAX_BLOCK_THREADS),), (first + WARP_SIZE,)]
        if rank and self._known[0] is None and given > 1:
            choices.insert(0, (WARP_SIZE, *choices[0][1:]))
        most = prod(self._bound) // given if self._bound else MAX_BLOCK_THREADS // given
        fitted = (WARP_SIZE, most // WARP_SIZE, 1) if rank > 1 and most % WARP_SIZE == 0 else (max(most, 1), 1, 1)
        exact = self._bound if self._bound and self._bound[1:] != (1, 1) else fitted
        usual = (
            self._filled(choices or [()])[:2]
            or self._filled([exact], bounded=False)
            or self._filled([(1, 1, 1)], bounded=False)
        )
        return list(dict.fromkeys([*filter(self._agrees, self._likely), *usual]))

    def _agrees(self, shape: BlockShape) -> bool:
        return all(known in (None, extent) for known, extent in zip(self._known, shape, strict=True))

    @cached_property
    def _suggested(self) -> list[BlockShape]:
        """A thread for each element of a shared array, less any padding or halo."""
        kernel, rank = self._kernel, self._known.count(None)
        arrays = {(kernel.pointers.variable(it.base), it.size) for it in kernel.accesses if it.space == "shared"}
        counts = sorted(
            {array.size // size for array, size in arrays if array and array.size >= 8 * size}, reverse=True
        )
        if rank == 1:
            sizes = [(size,) for count in counts for size in (count, _power_of_two_below(count))]
            return self._filled(sizes)[:_MOST_SUGGESTED]
        sides = [side for count in counts for side in (_power_of_two_below(isqrt(count)), isqrt(count))]
        return self._filled([(side, side) for side in sides])[:_MOST_SUGGESTED] if rank == 2 else []

    @cached_property
    def _narrow(self) -> list[BlockShape]:
        width = narrow_width(self._kernel) if self._known[:2] == [None, None] else None
        return self._filled([(width, width) if width > 1 else (1, 256)]) if width else []

    @cached_property
    def _first_of_last_role(self) -> int:
        first = first_of_last_role(self._kernel) if self._known == [None, 1, 1] else 0
        return first if not self._bound or first < prod(self._bound) else 0

    @property
    def _expects_several_warps(self) -> bool:
        if self._known.count(None) > 1:
            return True
        kernel = self._kernel
        has_barrier = any("warp" not in it.opcode.qualifiers for it in kernel.values_of("bar", "barrier"))
        return (has_barrier or takes_warp_index(kernel)) and not strides_by_one_warp(self.first)

    def _filled(self, choices: Sequence[tuple[int, ...]], *, bounded: bool = True) -> list[BlockShape]:
        """Each choice gives the open axes in order. Shapes that CUDA or the kernel's bound refuses are left out."""

        def shapes() -> Iterator[BlockShape | None]:
            for choice in choices:
                extents = iter(choice)
                yield legal_block([extent or next(extents, 1) for extent in self._known])

        is_open = bounded and None in self._known and self._bound
        most = prod(self._bound) if is_open and self._bound else MAX_BLOCK_THREADS
        return [shape for shape in dict.fromkeys(shapes()) if shape and prod(shape) <= most]


def _power_of_two_below(number: int) -> int:
    return 1 << number.bit_length() - 1


class _Misfit(IntEnum):
    NONE = 0
    GUARDED = 1
    """The block leaves a shared array under a guard such as `tid < n`, which a smaller `n` may keep it within."""
    UNWRITTEN = 2
    """It uses no shared array, or reads one unwritten."""
    LEAVES = 3


def _misfit(launched: Launched) -> _Misfit:
    scenarios, least = launched.once(Scenarios), _Misfit.NONE
    for stray in scenarios.of(strays, scenarios.interior):
        touch = stray.touch
        is_by_parameter = touch.taint & PARAMETER or (touch.control & BOUND and touch.visit.round.number)
        if touch.space == "shared" and not is_by_parameter and not touch.control & DATA:
            if not touch.control & BOUND:
                return _Misfit.LEAVES
            least = _Misfit.GUARDED
    reads = scenarios.of(unwritten_reads, scenarios.interior).values()
    is_used = any(type(touch) is Touch and touch.space == "shared" for touch in scenarios.interior.events)
    return _Misfit.UNWRITTEN if not is_used or any(not read.touch.taint & PARAMETER for read in reads) else least
