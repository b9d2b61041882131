"""Proposes shapes for a block that the launch does not give.

An axis that the launch gives is kept, and one that the kernel never reads is 1. The other axes take the usual
extents, then those that the kernel's code hints at, then the rarer ones. A hint is no fact.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import isqrt, prod

from ptxlint.analysis.ir.predicates import without_negations
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.proofs.protocols import uses_shared_memory
from ptxlint.analysis.ranges.counters import Linear
from ptxlint.core.block import MAX_BLOCK_THREADS, BlockShape, legal_block
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.launch import Launch

_Extents = tuple[int, ...]
"""Of the open axes, in order."""

_PLANES = [(x, threads // x) for threads in (128, 64, 256, 512, 1024) for x in (32, 16, 8, threads, 64)]
_USUAL: dict[int, list[_Extents]] = {0: [], 1: [(256,), (128,)], 2: [(32, 8), (16, 16)], 3: [(32, 4, 2), (8, 8, 8)]}
_RARE: dict[int, list[_Extents]] = {
    0: [],
    1: [(64,), (512,), (1024,), (32,), (16,)],
    2: [*_PLANES],
    3: [(8, 8, 4), (4, 4, 4), *_PLANES],
}
"""Both are by the number of open axes."""
_FEWEST_USUAL_THREADS = 128
_NARROWEST_USUAL_ROW = 16
_FEWEST_TILE_ELEMENTS = 8
_MOST_TILE_SHAPES = 3
_FEWEST_ROLE_INSTRUCTIONS = 24
_MOST_BEHIND_AN_INDEX = 24


class Blocks:
    """The shapes that one launch may have, the likeliest first."""

    def __init__(self, kernel: Kernel, launch: Launch, seen: Sequence[BlockShape] = ()) -> None:
        """`seen` has the blocks of the kernel's other launches. They are the first of the usual shapes."""
        self._kernel = kernel
        self._launch = launch
        self._seen = seen
        given = launch.block if legal_block([extent or 1 for extent in launch.block]) else (None, None, None)
        is_read = kernel.once(_read_axes)
        self._known = [extent or (None if is_read[axis] else 1) for axis, extent in enumerate(given)]
        self._open_axes = self._known.count(None)
        self._known_threads = prod(filter(None, self._known))
        self._bound = legal_block(kernel.function.directives.get("maxntid", ()))

    @cached_property
    def usual(self) -> list[BlockShape]:
        """There is at least one."""
        seen = [shape for shape in self._seen if self._has_known_axes(shape)]
        return list(dict.fromkeys([*seen, *(self._shapes(self._usual_extents()) or [self._largest()])]))

    @cached_property
    def rare(self) -> list[BlockShape]:
        shapes = [*self._for_narrow_rows, *self._for_tiles(), *self._shapes(_RARE[self._open_axes])]
        return [shape for shape in dict.fromkeys(shapes) if shape not in self.usual and prod(shape) > self._last_role]

    def is_plausible(self, shape: BlockShape) -> bool:
        """False for a rare shape that only a fit with the shared arrays would speak for."""
        if shape in self._for_narrow_rows:
            return True
        if prod(shape) > WARP_SIZE:
            return self._kernel.once(uses_shared_memory)
        return prod(shape) == WARP_SIZE and not self._expects_several_warps

    def _usual_extents(self) -> list[_Extents]:
        if self._last_role:
            return [(min(2 * self._last_role, MAX_BLOCK_THREADS),), (self._last_role + WARP_SIZE,)]
        least = WARP_SIZE if self._known[0] is None and self._known_threads > 1 else 1
        return [(max(first // self._known_threads, least), *rest) for first, *rest in _USUAL[self._open_axes]]

    def _largest(self) -> BlockShape:
        """For a kernel whose bound admits no usual shape, or a launch with no open axis."""
        most = max((prod(self._bound) if self._bound else MAX_BLOCK_THREADS) // self._known_threads, 1)
        extents: _Extents = (WARP_SIZE, most // WARP_SIZE) if self._open_axes > 1 and most % WARP_SIZE == 0 else (most,)
        if self._bound and self._bound[1:] != (1, 1):
            extents = self._bound
        return self._shape(extents) or self._shape(()) or (1, 1, 1)

    def _for_tiles(self) -> list[BlockShape]:
        """A thread for each element of a shared array, with and without its padding or halo."""
        counts = self._kernel.once(_tile_elements)
        extents: list[_Extents] = []
        if self._open_axes == 1:
            extents = [(size,) for count in counts for size in (count, _power_of_two_below(count))]
        elif self._open_axes == 2:
            extents = [(side, side) for count in counts for side in (_power_of_two_below(isqrt(count)), isqrt(count))]
        return self._shapes(extents)[:_MOST_TILE_SHAPES]

    @cached_property
    def _for_narrow_rows(self) -> list[BlockShape]:
        width = self._kernel.once(_narrow_row) if self._known[:2] == [None, None] else None
        return self._shapes([(width, width) if width > 1 else (1, 256)]) if width else []

    @cached_property
    def _last_role(self) -> int:
        first_thread = self._kernel.once(_first_thread_of_last_role) if self._known == [None, 1, 1] else 0
        return first_thread if not self._bound or first_thread < prod(self._bound) else 0

    @cached_property
    def _expects_several_warps(self) -> bool:
        if self._open_axes > 1:
            return True
        launched = Launched(self._kernel, self._launch, self.usual[0])
        return _combines_warps(self._kernel) and not _strides_by_one_warp(launched)

    def _has_known_axes(self, shape: BlockShape) -> bool:
        return all(known in (None, extent) for known, extent in zip(self._known, shape, strict=True))

    def _shapes(self, choices: Iterable[_Extents]) -> list[BlockShape]:
        """Leaves out the shapes that CUDA or the kernel's bound refuses."""
        most = prod(self._bound) if self._bound else MAX_BLOCK_THREADS
        return [shape for shape in dict.fromkeys(map(self._shape, choices)) if shape and prod(shape) <= most]

    def _shape(self, extents: _Extents) -> BlockShape | None:
        remaining = iter(extents)
        return legal_block([known or next(remaining, 1) for known in self._known])


def _read_axes(kernel: Kernel) -> list[bool]:
    """A kernel that asks for its lane, or whose threads act together, has several even if it reads no index."""
    specials = kernel.ssa.specials
    x, y, z = (f"%tid.{axis}" in specials for axis in "xyz")
    reads_lane = any(name.startswith(("%lane", "%warpid")) for name in specials)
    acts_together = bool(kernel.values_of("shfl", "vote", "wmma", "mma", "elect", "bar", "barrier"))
    return [x or reads_lane or (acts_together and not y), y, z]


def _tile_elements(kernel: Kernel) -> list[int]:
    """Returns how many elements each shared array has, the most first."""
    shared = (access for access in kernel.accesses if access.space == "shared")
    arrays = {(kernel.pointers.variable(access.base), access.size) for access in shared}
    counts = {array.size // size for array, size in arrays if array and array.size >= _FEWEST_TILE_ELEMENTS * size}
    return sorted(counts, reverse=True)


def _power_of_two_below(number: int) -> int:
    return 1 << number.bit_length() - 1


def _narrow_row(kernel: Kernel) -> int | None:
    """Returns a row's threads, where `a[ty * 4 + tx]` shows that it has few, or `tile[ty]` that it has one."""
    bases = [access.base for access in kernel.accesses if access.space == "shared"]
    is_by_y = not _computed_from(kernel, "%tid.y").isdisjoint(bases)
    if is_by_y and _computed_from(kernel, "%tid.x", "%laneid").isdisjoint(bases):
        return 1
    addresses = (_constant_scales(kernel, access) for access in kernel.accesses if access.data)
    widths = (scales["%tid.y"] // scales["%tid.x"] for scales in addresses if {"%tid.x", "%tid.y"} <= scales.keys())
    return min((width for width in widths if 1 < width < _NARROWEST_USUAL_ROW), default=None)


def _constant_scales(kernel: Kernel, access: Access) -> dict[str, int]:
    """By the name of each register that a constant alone multiplies in the address."""
    addresses = kernel.addresses
    terms = ((addresses.atoms[atoms[0]].value, scale) for atoms, scale in addresses.at(access).terms if not atoms[1:])
    return {value.name: scale for value, scale in terms if value is not None}


def _computed_from(kernel: Kernel, *registers: str) -> set[Value]:
    starts = [kernel.ssa.specials[name] for name in registers if name in kernel.ssa.specials]
    return set(walk(starts, kernel.users.__getitem__))


def _first_thread_of_last_role(kernel: Kernel) -> int:
    """Returns `n` where `if (tid < n)` leaves other work to the threads that a usual block lacks, and else 0."""
    first = 0
    for block in kernel.graph.blocks:
        if block.condition is None or len(block.successors) != 2:
            continue
        test, holds = without_negations(block.condition)
        if test.op != "setp" or (test.args[0].name, test.args[1].op) != ("%tid.x", "const"):
            continue
        order = test.opcode.comparison
        bound = test.args[1].number + (order in ("le", "gt"))
        if order in ("lt", "le", "gt", "ge") and _FEWEST_USUAL_THREADS <= bound < MAX_BLOCK_THREADS:
            later = kernel.arms.of(block)[(order in ("lt", "le")) == holds]
            first = max(first, bound) if later.size >= _FEWEST_ROLE_INSTRUCTIONS else first
    return first


def _combines_warps(kernel: Kernel) -> bool:
    """True if it has a barrier of the block, or divides the thread's index or the block's size by 32."""
    if any("warp" not in barrier.opcode.qualifiers for barrier in kernel.values_of("bar", "barrier")):
        return True
    shifts = (shift for shift in kernel.values_of("shr") if shift.args[1].op == "const")
    by_warp = (shift for shift in shifts if shift.args[1].number == WARP_SIZE.bit_length() - 1)
    sources = (source for shift in by_warp for source in behind(shift, _is_computed, _MOST_BEHIND_AN_INDEX))
    return any(source.name.startswith(("%tid", "%ntid")) for source in sources)


def _is_computed(value: Value) -> bool:
    return is_arithmetic(value) or value.is_loop_phi


def _strides_by_one_warp(launched: Launched) -> bool:
    """True for `for (i = tid; ...; i += 32)` that every thread may enter: a second warp would repeat the first."""
    kernel = launched.kernel
    return any(
        (counter.first.name, counter.step) == ("%tid.x", Linear(constant=WARP_SIZE))
        and launched.facts.possible(loop.header) >> WARP_SIZE
        for loop in kernel.graph.loops
        for counter in kernel.counters.of(loop).linear.values()
    )
