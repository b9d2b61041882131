"""What does the host's code add to a contradiction? Can the test fail in its launch, and where does the array end?

The launch's formulas are evaluated with a few ragged values for their unknowns, and an answer must hold for them all.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from math import prod

from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.bounds import Fit
from ptxlint.analysis.proofs.guards.contradictions import Contradiction
from ptxlint.analysis.proofs.guards.symbols import Origin, Symbol, Symbols
from ptxlint.core.formulas import Allocation, Formula, HostSizes, evaluate, unknowns
from ptxlint.core.launch import Launch

_RAGGED_SIZES = ((1009, 6), (5021, -34))
"""The first unknown's value, and the step to the next one's. Two unrelated unknowns change places between them."""
_ROUND_SIZES = ((1024, 1024), (65536, -1024))
"""For a host that allows no ragged ones."""
_MOST_PADDING = 4096


class Support(Enum):
    NONE = auto()
    NEVER_FAILS = auto()
    """No thread of this launch fails the test."""
    LONGER = auto()
    """The array goes on where the test fails."""
    SHORTER = auto()
    """The array ends long before the test fails, so the test is about another."""
    ROUNDED_UP = auto()
    """The last block has threads that fail the test."""
    ALLOCATION = auto()
    """The allocation ends where the test fails."""


def host_support(
    launch: Launch, symbols: Symbols, found: Contradiction, item_bytes: int, constant: Callable[[str], int | None]
) -> Support:
    array = symbols.alone(found.access.array)
    axes = {symbols[atom].axis for atom in symbols.varying(found.bound.tested)}
    padded = dict(enumerate(launch.padded_axes)).get(array.position, ()) if array and array.position is not None else ()
    if found.bound.size and axes <= set(padded):
        return Support.LONGER
    if found.bound.size and axes <= set(launch.exact_axes) and found.bound.excess == Sum():
        return Support.NEVER_FAILS
    sites = launch.host_sizes or (_as_formulas(launch),)
    supports = [
        {_Sample(sizes, numbers, symbols, constant).support(found, item_bytes) for numbers in _samples(sizes)}
        for sizes in sites
    ]
    agreed = {support.pop() if len(support) == 1 else Support.NONE for support in supports}
    order = (Support.ALLOCATION, Support.ROUNDED_UP, Support.NONE, Support.NEVER_FAILS, Support.SHORTER, Support.LONGER)
    return min(agreed, key=order.index)


def _as_formulas(launch: Launch) -> HostSizes:
    allocations = tuple(buffer and Allocation(buffer.size, buffer.offset) for buffer in launch.buffers)
    return HostSizes(launch.grid, launch.block, launch.arguments, allocations, launch.shapes)


def _samples(sizes: HostSizes) -> Iterator[dict[str, int]]:
    extents = (extent for shape in sizes.shapes for extent in shape or ())
    allocated = (
        part for allocation in sizes.allocations if allocation for part in (allocation.size, allocation.offset)
    )
    names = unknowns(*sizes.arguments, *sizes.grid, *extents, *allocated, *sizes.conditions)
    # An unknown in the block is a block size, and no problem's.
    block = dict.fromkeys(unknowns(*sizes.block), 32)
    for choices in (_RAGGED_SIZES, _ROUND_SIZES):
        samples = [{name: first + at * step for at, name in enumerate(names)} | block for first, step in choices]
        allowed = [sample for sample in samples if all(evaluate(test, sample) for test in sizes.conditions)]
        if allowed:
            yield from allowed
            return


class _Sample:
    """One launch, with a number for each of its unknowns."""

    def __init__(
        self, sizes: HostSizes, numbers: dict[str, int], symbols: Symbols, constant: Callable[[str], int | None]
    ) -> None:
        self._sizes = sizes
        self._numbers = numbers
        self._symbols = symbols
        self._constant = constant

    def support(self, found: Contradiction, item_bytes: int) -> Support:
        bound, array = found.bound, self._symbols.alone(found.access.array)
        position = array.position if array else None
        if bound.size is None:
            allocation = self._allocation(position)
            return Support.LONGER if allocation and allocation.offset else Support.NONE
        margin = self._least(bound.margin)
        failing = self._least(bound.size.times(bound.scale).plus(self._symbols.uniform_part(bound.excess)))
        length = self._length(position, found, item_bytes) if bound.fit is Fit.PLAIN else None
        if failing is not None and length is not None and 2 * length < failing and self._are_related(failing, length):
            return Support.SHORTER
        if margin is not None and margin >= 0:
            return Support.NEVER_FAILS if self._are_related(margin, 0) else Support.NONE
        first_thread = self._least(self._without_threads(bound.margin))
        is_in_last_block = margin is not None and first_thread is not None and first_thread >= 0
        if failing is not None and length is not None and self._are_related(failing, length):
            if failing < length:
                return Support.LONGER
            is_reached = is_in_last_block or (margin is not None and not self._numbers)
            return Support.ALLOCATION if is_reached else Support.NONE
        has_blocks = Origin.BLOCK in self._symbols.origins(bound.tested)
        return Support.ROUNDED_UP if is_in_last_block and has_blocks and bound.fit is not Fit.OFFSET else Support.NONE

    def _are_related(self, first: int, second: int) -> bool:
        """Sizes that are far apart may come from different unknowns, whose invented values say nothing."""
        return not self._numbers or max(first, second) <= 4 * min(first, second) + _MOST_PADDING

    def _without_threads(self, polynomial: Sum) -> Sum:
        threads = {atom for atom in self._symbols.varying(polynomial) if self._symbols[atom].origin is Origin.THREAD}
        return Sum(tuple(term for term in polynomial.terms if threads.isdisjoint(term[0])), polynomial.constant)

    def _least(self, polynomial: Sum) -> int | None:
        """Returns its least value over the grid."""
        total = polynomial.constant
        for atoms, scale in polynomial.terms:
            if scale > 0 and self._symbols.term_varies((atoms, scale)):
                continue
            factors = [self._greatest(self._symbols[atom]) for atom in atoms]
            if None in factors:
                return None
            total += scale * prod(factor or 0 for factor in factors)
        return total

    def _greatest(self, symbol: Symbol) -> int | None:
        sizes = self._sizes
        match symbol.origin:
            case Origin.THREAD | Origin.BLOCK:
                count = self._at(sizes.block if symbol.origin is Origin.THREAD else sizes.grid, symbol.axis)
                return None if count is None else count - 1
            case Origin.BLOCK_SIZE | Origin.GRID_SIZE:
                return self._at(sizes.block if symbol.origin is Origin.BLOCK_SIZE else sizes.grid, symbol.axis)
            case Origin.PARAMETER:
                return self._at(sizes.arguments, symbol.position)
            case Origin.CONSTANT:
                return self._constant(symbol.name)
            case Origin.EXTENT:
                return self._extent(symbol.position, symbol.axis)
        return None

    def _extent(self, position: int | None, axis: int | None) -> int | None:
        shape = dict(enumerate(self._sizes.shapes)).get(position) if position is not None else None
        if not shape or axis is not None:
            return self._at(shape or (), axis)
        extents = [self._at(shape, axis) for axis in range(len(shape))]
        return None if None in extents else prod(extent or 0 for extent in extents)

    def _length(self, position: int | None, found: Contradiction, item_bytes: int) -> int | None:
        """Returns how many values the subscript can take."""
        if found.access.subscripts[1:]:
            return self._extent(position, found.axis)
        allocation = self._allocation(position)
        size = self._at([("-", allocation.size, allocation.offset)], 0) if allocation else None
        return self._extent(position, None) if size is None else size // item_bytes

    def _allocation(self, position: int | None) -> Allocation | None:
        return dict(enumerate(self._sizes.allocations)).get(position) if position is not None else None

    def _at(self, formulas: Sequence[Formula | None], position: int | None) -> int | None:
        is_given = position is not None and position < len(formulas)
        number = evaluate(formulas[position or 0], self._numbers) if is_given else None
        return None if number is None else int(number)
