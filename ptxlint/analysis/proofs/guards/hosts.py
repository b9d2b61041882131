"""What does the host's code add to a contradiction? Can the test fail in its launch, and where does the array end?

The launch's formulas are evaluated with a few ragged values for their unknowns, and an answer must hold for them all.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from math import prod

from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.bounds import Bound, Fit
from ptxlint.analysis.proofs.guards.contradictions import Contradiction
from ptxlint.analysis.proofs.guards.symbols import Origin, Symbol, Symbols, atoms_of, negative
from ptxlint.core.formulas import Allocation, Formula, HostSizes, evaluate, item_at, parts, unknowns
from ptxlint.core.launch import Launch

_RAGGED_SIZES = ((1009, 6), (50021, -1030))
"""The first unknown's value, and the step to the next one's. Two unrelated unknowns change places between them,
and are more than a block apart in the second."""
_ROUND_SIZES = ((1024, 1024), (65536, -1024))
"""For a host that allows no ragged ones."""
_MOST_PADDING = 4096


class Support(Enum):
    """From what speaks most against a fault to what speaks most for it. Of several launch sites, the worst counts."""

    LONGER = auto()
    """The array goes on where the test fails."""
    SHORTER = auto()
    """The array ends long before the test fails, so the test is about another."""
    NEVER_FAILS = auto()
    """No thread of this launch fails the test."""
    OTHER_SIZE = auto()
    """The grid is made for another size than the test's limit, or for a padded one."""
    NONE = auto()
    ROUNDED_UP = auto()
    """The last block has threads that fail the test."""
    ALLOCATION = auto()
    """The allocation ends where the test fails."""


def host_support(
    launch: Launch, symbols: Symbols, found: Contradiction, item_bytes: int, constant: Callable[[str], int | None]
) -> Support:
    array = symbols.alone(found.access.array)
    axes = {symbols[atom].axis for atom in symbols.varying(found.bound.tested)}
    padded = item_at(launch.padded_axes, array.position if array else None) or ()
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
    support = max(agreed, key=lambda support: support.value)
    is_for_another_size = all(_has_a_grid_for_another_size(sizes, symbols, found.bound) for sizes in sites)
    return Support.OTHER_SIZE if is_for_another_size and support in (Support.NONE, Support.ROUNDED_UP) else support


def _has_a_grid_for_another_size(sizes: HostSizes, symbols: Symbols, bound: Bound) -> bool:
    """An unknown that only the grid has may be a count of blocks, which a caller made from the limit."""
    if bound.size is None or Origin.COUNTER in symbols.origins(bound.tested):
        return False
    parameters = (symbols[atom] for atom in atoms_of(bound.size) if symbols[atom].origin is Origin.PARAMETER)
    limit = set(unknowns(*(sizes.argument(parameter.position) for parameter in parameters)))
    indices = (symbols[atom] for atom in atoms_of(bound.tested) if symbols[atom].origin is Origin.BLOCK)
    grid = [item_at(sizes.grid, index.axis or 0) for index in indices]
    other_sizes = set(unknowns(*sizes.arguments, *_of_arrays(sizes))) - limit
    return bool(limit and grid) and None not in grid and other_sizes.issuperset(unknowns(*grid))


def _of_arrays(sizes: HostSizes) -> list[Formula | None]:
    extents = [extent for shape in sizes.shapes for extent in shape or ()]
    return [*extents, *(part for given in sizes.allocations if given for part in (given.size, given.offset))]


def _as_formulas(launch: Launch) -> HostSizes:
    allocations = tuple(buffer and Allocation(buffer.size, buffer.offset) for buffer in launch.buffers)
    return HostSizes(launch.grid, launch.block, launch.arguments, allocations, launch.shapes)


def _samples(sizes: HostSizes) -> Iterator[dict[str, int]]:
    names = unknowns(*sizes.arguments, *sizes.grid, *_of_arrays(sizes), *sizes.conditions)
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
            allocation = self._sizes.allocation(position)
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
        if not (is_in_last_block and has_blocks) or bound.fit is Fit.OFFSET:
            return Support.NONE
        return Support.OTHER_SIZE if self._is_padded(bound) else Support.ROUNDED_UP

    def _is_padded(self, bound: Bound) -> bool:
        """True if the host computes the very count of indices that the grid covers, as it does to make room for all."""
        last = self._least(negative(bound.tested))
        formulas = (*self._sizes.grid, *self._sizes.arguments)
        computed = (evaluate(part, self._numbers) for formula in formulas for part in parts(formula))
        return last is not None and bool(self._numbers) and 1 - last in computed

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
        shape = self._sizes.shape(position)
        if not shape or axis is not None:
            return self._at(shape, axis)
        extents = [self._at(shape, axis) for axis in range(len(shape))]
        return None if None in extents else prod(extent or 0 for extent in extents)

    def _length(self, position: int | None, found: Contradiction, item_bytes: int) -> int | None:
        """Returns how many values the subscript can take."""
        if self._has_a_size_of_its_own(position):
            return None
        if found.access.subscripts[1:]:
            return self._extent(position, found.axis)
        allocation = self._sizes.allocation(position)
        size = self._at([("-", allocation.size, allocation.offset)], 0) if allocation else None
        return self._extent(position, None) if size is None else size // item_bytes

    def _has_a_size_of_its_own(self, position: int | None) -> bool:
        """True if all that the host says of the array's size is unknowns that the launch does not use."""
        allocation = self._sizes.allocation(position)
        own = set(unknowns(allocation and allocation.size, *self._sizes.shape(position)))
        return bool(own) and own.isdisjoint(unknowns(*self._sizes.arguments, *self._sizes.grid))

    def _at(self, formulas: Sequence[Formula | None], position: int | None) -> int | None:
        number = evaluate(item_at(formulas, position), self._numbers)
        return None if number is None else int(number)
