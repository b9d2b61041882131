"""Proposes shapes for a block that the launch does not give.

An axis that the launch gives is kept, and one that the kernel never reads is 1. The other axes take their extents from
the usual shapes, then from those that the kernel's code hints at, then from the rare ones. A hint is no fact.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import isqrt, prod

from ptxlint.analysis.ir.predicates import without_negations
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import members
from ptxlint.core.block import MAX_BLOCK_SHAPE, MAX_BLOCK_THREADS, BlockShape, legal_block
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.launch import Launch

_Extents = tuple[int, ...]
"""Of the axes that may have several threads, in order."""

_PLANES = [(x, threads // x) for threads in (128, 64, 256, 512, 1024) for x in (32, 16, 8, threads, 64)]
_USUAL: dict[int, list[_Extents]] = {0: [], 1: [(256,), (128,)], 2: [(32, 8), (16, 16)], 3: [(32, 4, 2), (8, 8, 8)]}
_RARE: dict[int, list[_Extents]] = {
    0: [],
    1: [(64,), (512,), (1024,), (32,), (16,)],
    2: [*_PLANES],
    3: [(8, 8, 4), (4, 4, 4), *_PLANES],
}
"""Both are by the number of such axes."""
_NARROWEST_USUAL_ROW = 16
_FEWEST_USUAL_THREADS = 128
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
        self.is_open = None in self._known
        self._rank = 3 - self._known.count(1)
        self._bound = legal_block(kernel.function.directives.get("maxntid", ()))
        self._most_threads = prod(self._bound) if self._bound else MAX_BLOCK_THREADS

    def __iter__(self) -> Iterator[BlockShape]:
        yield from self.usual
        yield from self.rare

    @cached_property
    def usual(self) -> list[BlockShape]:
        """There is at least one."""
        seen = [shape for shape in self._seen if self._has_known_axes(shape)]
        return list(dict.fromkeys([*seen, *(self._shapes(self._usual_extents()) or [self._largest()])]))

    @cached_property
    def rare(self) -> list[BlockShape]:
        shapes = [*self._for_row_width, *self._for_tiles(), *self._shapes(_RARE[self._rank])]
        return [shape for shape in dict.fromkeys(shapes) if shape not in self.usual and prod(shape) > self._last_role]

    def is_plausible(self, shape: BlockShape) -> bool:
        """False for a rare shape so small that only a fit with the shared arrays would speak for it."""
        if shape in self._for_row_width or prod(shape) > WARP_SIZE:
            return True
        return prod(shape) == WARP_SIZE and self._rank == 1 and not self._kernel.once(_combines_warps)

    def _usual_extents(self) -> list[_Extents]:
        if self._last_role:
            return [(min(2 * self._last_role, MAX_BLOCK_THREADS),), (self._last_role + WARP_SIZE,)]
        return _USUAL[self._rank]

    def _largest(self) -> BlockShape:
        """Fills the kernel's bound, or CUDA's, for a launch in which no usual shape is legal."""
        if self._bound and self._bound[1:] != (1, 1) and self._has_known_axes(self._bound):
            return self._bound
        most = max(self._most_threads // prod(filter(None, self._known)), 1)
        is_plane = self._known.count(None) > 1 and most % WARP_SIZE == 0
        extents = iter((WARP_SIZE, most // WARP_SIZE) if is_plane else (most,))
        x, y, z = (known or next(extents, 1) for known in self._known)
        return x, y, min(z, MAX_BLOCK_SHAPE[2])

    def _for_tiles(self) -> list[BlockShape]:
        """A thread for each element of a shared array, with and without its padding or halo."""
        counts = self._kernel.once(_tile_elements)
        extents: list[_Extents] = []
        if self._rank == 1:
            extents = [(size,) for count in counts for size in (count, _power_of_two_below(count))]
        elif self._rank == 2:
            extents = [(side, side) for count in counts for side in (_power_of_two_below(isqrt(count)), isqrt(count))]
        return self._shapes(extents)[:_MOST_TILE_SHAPES]

    @cached_property
    def _for_row_width(self) -> list[BlockShape]:
        width = _row_width(Launched(self._kernel, self._launch, self.usual[0])) if self._known[0] is None else None
        return self._shapes([(width, width) if width > 1 else (1, 256)]) if width else []

    @cached_property
    def _last_role(self) -> int:
        first_thread = self._kernel.once(_first_thread_of_last_role) if self._known == [None, 1, 1] else 0
        return first_thread if not self._bound or first_thread < prod(self._bound) else 0

    def _has_known_axes(self, shape: BlockShape) -> bool:
        return all(known in (None, extent) for known, extent in zip(self._known, shape, strict=True))

    def _shapes(self, choices: Iterable[_Extents]) -> list[BlockShape]:
        """Leaves out the shapes that CUDA or the kernel's bound refuses."""
        shapes = dict.fromkeys(map(self._shape, choices))
        return [shape for shape in shapes if shape and prod(shape) <= self._most_threads]

    def _shape(self, extents: _Extents) -> BlockShape | None:
        remaining = iter(extents)
        proposed = [1 if known == 1 else next(remaining, 1) for known in self._known]
        return legal_block([known or extent for known, extent in zip(self._known, proposed, strict=True)])


def _read_axes(kernel: Kernel) -> list[bool]:
    specials = kernel.ssa.specials
    x, y, z = (f"%tid.{axis}" in specials for axis in "xyz")
    return [x or any(name.startswith(("%lane", "%warpid")) for name in specials), y, z]


def _tile_elements(kernel: Kernel) -> list[int]:
    """Returns how many elements each shared array has, the most first."""
    shared = (access for access in kernel.accesses if access.space == "shared")
    arrays = {(kernel.pointers.variable(access.base), access.size) for access in shared}
    counts = {array.size // size for array, size in arrays if array and array.size >= _FEWEST_TILE_ELEMENTS * size}
    return sorted(counts, reverse=True)


def _power_of_two_below(number: int) -> int:
    return 1 << number.bit_length() - 1


def _row_width(launched: Launched) -> int | None:
    """Returns how many threads lie along x, where the addresses show that they are fewer than usual.

    a[ty * 4 + tx]                         4, since the next row starts there
    for (i = tx; i < n; i += 32) a[i]      32, since a second warp would repeat the first one's work
    tile[ty]                               1, since all of a row's threads would share the element
    """
    kernel = launched.kernel
    bases = [access.base for access in kernel.accesses if access.space == "shared"]
    is_by_y = not _computed_from(kernel, "%tid.y").isdisjoint(bases)
    if is_by_y and _computed_from(kernel, "%tid.x", "%laneid").isdisjoint(bases):
        return 1
    return min((width for access in kernel.accesses for width in _steps_past_x(launched, access)), default=None)


def _steps_past_x(launched: Launched, access: Access) -> Iterator[int]:
    """Yields the elements by which the next row, or the next iteration, moves an access that `%tid.x` indexes."""
    addresses = launched.kernel.addresses
    terms = [(addresses.atoms[atoms[0]].value, scale) for atoms, scale in addresses.at(access).terms if len(atoms) == 1]
    element = next((scale for value, scale in terms if value and value.name == "%tid.x"), None)
    if element is None:
        return
    for value, scale in terms:
        step = scale // element
        is_narrow_row = value is not None and value.name == "%tid.y" and 1 < step < _NARROWEST_USUAL_ROW
        if (is_narrow_row and access.data) or (value is None and step == WARP_SIZE):
            # Under `if (tx < 4)` a wider row would do no harm.
            threads = members(launched.facts.possible(access.value.block, access.value.guard))
            if any(thread % launched.shape[0] >= step for thread in threads):
                yield step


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
    sources = (source for shift in by_warp for source in behind(shift, is_arithmetic, _MOST_BEHIND_AN_INDEX))
    return any(source.name.startswith(("%tid", "%ntid")) for source in sources)
