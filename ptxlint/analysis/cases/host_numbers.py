"""Chooses numbers for the unknowns in the host's formulas, so that the grid, the scalars and the buffers agree.

A size is a power of two, which suits nearly every kernel, unless the grid rounds it up. The host then expects sizes
that the block does not divide, and gets one. The numbers meet the host's own conditions, and make a legal launch.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import zip_longest
from math import prod
from typing import NamedTuple

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.pointees import element_bytes
from ptxlint.core.block import legal_block
from ptxlint.core.formulas import Allocation, Formula, HostSizes, evaluate, item_at, next_power_of_two, parts, unknowns
from ptxlint.core.gpu import MAX_GRID, rounded_up
from ptxlint.core.launch import Buffer

Numbers = Mapping[str, int]

_SCALES = (1024, 256, 64, 16, 4)
"""The largest size is the first of these at which no array is too large."""
_MOST_USUAL_BYTES = 1 << 27
_MOST_BYTES = (1 << 31) - 1
"""No index into such an array overflows."""
_WIDEST_ELEMENT = 8
_GROWTHS = (15, 3)
"""These factors also suit a kernel that takes its sizes for multiples of 96 or of 160."""
_LEAST_SIZES = (0, 1, 2, 4, 16, 64, 256)
_SHORTFALL = 23
"""How far a ragged size falls short of a power of two."""
_MULTIPLE_OF_EVERY_TILE = 4096 * 9 * 125 * 7
_VECTOR_LENGTHS = (1, 2, 4, 8, 16)
_DIVISIBILITY = ("%", "mod", "&")


class Rounding(NamedTuple):
    """How one axis of the grid rounds a size up."""

    size: str
    tile: int
    """How much of the size one block covers."""
    step: int
    """The least remainder for which the grid has a further block: 4 in `(n / 4 + 255) / 256`."""


class HostNumbers:
    def __init__(self, launched: Launched, sizes: HostSizes) -> None:
        self._launched = launched
        self.sizes = sizes
        self.grid = _completed(sizes.grid, launched.launch.grid, "grid")
        self.block = _completed(sizes.block, launched.launch.block, "block")
        self._threads = {
            formula: threads
            for formula, threads in zip(self.block, launched.shape, strict=True)
            if isinstance(formula, str)
        }
        """An unknown that is an extent of the block takes the one that was guessed for the kernel."""
        self.allocations = dict(self._allocations())
        self._shapes = {at: shape for at, shape in enumerate(sizes.shapes) if shape and at not in self.allocations}
        self.arrays = {at: unknowns(given.size, given.offset) for at, given in self.allocations.items()}
        """The unknowns in the size of each array that has one, by its position."""
        self.arrays |= {at: unknowns(*shape) for at, shape in self._shapes.items()}
        in_arrays = [name for names in self.arrays.values() for name in names]
        self.names = [name for name in unknowns(*in_arrays, *self.grid, *self.block) if name not in self._threads]
        """The sizes to choose. A scalar with any other unknown in it stays open."""

    def launched(self, numbers: Numbers) -> Launched:
        """Returns the launch at numbers that one of the other methods gave."""
        launch, shape = self._launched.launch, legal_block(_whole_numbers(self.block, numbers))
        assert shape
        x, y, z = _whole_numbers(self.grid, numbers)
        scalars = zip_longest(launch.arguments, (evaluate(formula, numbers) for formula in self.sizes.arguments))
        shapes = dict(enumerate(launch.shapes))
        shapes |= {at: tuple(_whole_numbers(shape, numbers)) for at, shape in self._shapes.items()}
        buffers = {at: _buffer(allocation, numbers) for at, allocation in self.allocations.items()}
        launch = launch._replace(
            block=shape,
            grid=(x, y, z),
            arguments=tuple(computed if known is None else known for known, computed in scalars),
            shapes=tuple(map(shapes.get, range(max(shapes, default=-1) + 1))),
            buffers=tuple(map(buffers.get, range(max(buffers, default=-1) + 1))),
            host_sizes=(self.sizes,),
        )
        return Launched(self._launched.kernel, launch, shape)

    @cached_property
    def usual(self) -> list[Numbers]:
        """Sizes that descend, and sizes that ascend. It is empty if no numbers were found that the host accepts."""
        found = [self._at_first_scale(order) for order in (self.names, self.names[::-1])]
        return [numbers for at, numbers in enumerate(found) if numbers is not None and numbers not in found[:at]]

    def equal(self, numbers: Numbers, names: Collection[str]) -> Numbers | None:
        """Gives these sizes the least of their values."""
        return self._accepted({**numbers, **dict.fromkeys(names, min(numbers[name] for name in names))})

    def grown(self, numbers: Numbers, names: Collection[str]) -> Numbers | None:
        """Makes these sizes several times as large, and no more or less ragged."""
        for factor in _GROWTHS:
            added = {name: (factor - 1) * next_power_of_two(numbers[name]) for name in names}
            if accepted := self._accepted({name: number + added.get(name, 0) for name, number in numbers.items()}):
                return accepted
        return None

    def without_remainders(self, numbers: Numbers) -> Numbers | None:
        """Rounds each ragged size up to a power of two."""
        return self._accepted({**numbers, **{name: next_power_of_two(numbers[name]) for name in self._steps}})

    def shrunk(self, numbers: Numbers, names: Collection[str]) -> Iterator[Numbers]:
        """Yields ever larger values for these sizes, from the least that the host accepts."""
        candidates = ({**numbers, **dict.fromkeys(names, size)} for size in _LEAST_SIZES)
        return filter(None, map(self._accepted, candidates))

    def with_other_block(self, numbers: Numbers) -> Numbers | None:
        """Returns None if no unknown is an extent of the block."""
        halved = {name: max(threads // 2, 1) for name, threads in self._threads.items()}
        return self._accepted({**numbers, **halved}) if halved else None

    def roundings(self, axis: int) -> list[Rounding]:
        """The sizes whose product this axis of the grid rounds up."""
        if axis in self._launched.launch.exact_axes:
            return []
        sizes = (name for name in unknowns(self.grid[axis]) if name in self.names and not self._may_be_divided(name))
        return list(filter(None, (self._rounding(self.grid[axis], name) for name in sizes)))

    def is_padded(self, rounding: Rounding) -> bool:
        """True if the host rounds the size up to a multiple, which it does to leave room for the spare threads."""
        formulas = (*self.grid, *self.sizes.arguments, *self._array_sizes)
        for part in (part for formula in formulas for part in parts(formula)):
            sizes = (_MULTIPLE_OF_EVERY_TILE + steps * rounding.step for steps in range(3))
            whole, ragged, longer = (self._of_one_size(part, rounding.size, size) for size in sizes)
            if ragged == longer and ragged - whole >= rounding.tile:
                return True
        return False

    @cached_property
    def _array_sizes(self) -> list[Formula | None]:
        """The bytes of each allocation, and the extents of each shape."""
        extents = (extent for shape in self._shapes.values() for extent in shape)
        return [*(allocation.size for allocation in self.allocations.values()), *extents]

    def _allocations(self) -> Iterator[tuple[int, Allocation]]:
        """An array whose dtype the host does not show has the elements that the kernel declares."""
        kernel = self._launched.kernel
        for parameter in kernel.parameters.values():
            shape = self.sizes.shape(parameter.position)
            if allocation := self.sizes.allocation(parameter.position):
                yield parameter.position, allocation
            elif shape and None not in shape and (size := element_bytes(kernel, parameter)):
                total: Formula = size
                for extent in shape:
                    total = "*", total, extent
                yield parameter.position, Allocation(total)

    def _at_first_scale(self, order: Sequence[str]) -> Numbers | None:
        for scale in _SCALES:
            sizes = {name: self._ragged(name, max(scale >> at % 3, 2)) for at, name in enumerate(order)}
            numbers = self._accepted(self._threads | sizes)
            if numbers is not None and (not order or self._most_bytes(numbers) <= self._usual_bytes):
                return numbers
        return None

    @cached_property
    def _usual_bytes(self) -> int:
        """An array of a constant size may be as large as it likes."""
        return max(_MOST_USUAL_BYTES, self._most_bytes({}))

    def _most_bytes(self, numbers: Numbers) -> int:
        sizes = _whole_numbers([allocation.size for allocation in self.allocations.values()], numbers)
        for shape in self._shapes.values():
            sizes.append(_WIDEST_ELEMENT * prod(filter(None, _whole_numbers(shape, numbers))))
        return max(filter(None, sizes), default=0)

    def _ragged(self, name: str, size: int) -> int:
        step = self._steps.get(name, 0)
        if size > 2 * step * _SHORTFALL:
            return size - step * _SHORTFALL
        return size - step if size > step else size + step

    @cached_property
    def _steps(self) -> dict[str, int]:
        return {rounding.size: rounding.step for axis in range(3) for rounding in self.roundings(axis)}

    def _rounding(self, formula: Formula, name: str) -> Rounding | None:
        blocks = partial(self._of_one_size, formula, name)
        whole = _MULTIPLE_OF_EVERY_TILE
        further = blocks(2 * whole) - blocks(whole)
        tile = whole // further if further > 0 else 0
        step = next((step for step in _VECTOR_LENGTHS if blocks(whole + step) * tile > whole), None)
        return Rounding(name, tile, step) if step and step < tile else None

    def _of_one_size(self, formula: Formula, name: str, size: int) -> int:
        """Returns the formula's value where all the other sizes are 1."""
        return int(evaluate(formula, dict.fromkeys(self.names, 1) | self._threads | {name: size}) or 0)

    def _may_be_divided(self, name: str) -> bool:
        """True if the host tests the size for a divisor that is no part of the launch, and so cannot be tried."""
        tests = (part for test in self.sizes.conditions for part in parts(test) if _is_operation(part, _DIVISIBILITY))
        chosen = {*self.names, *self._threads}
        return any(name in tested and not chosen.issuperset(tested) for tested in map(unknowns, tests))

    def _accepted(self, numbers: Numbers) -> Numbers | None:
        """Changes one size at a time until all the requirements are met. Returns None if that fails."""
        while unmet := self._unmet(numbers):
            changed = (
                {**numbers, name: number}
                for name in unknowns(unmet[0])
                if name in numbers
                for number in _alternatives(numbers[name], unmet[0], numbers)
            )
            better = next((other for other in changed if len(self._unmet(other)) < len(unmet)), None)
            if better is None:
                return None
            numbers = better
        return numbers if self._is_legal(numbers) else None

    def _unmet(self, numbers: Numbers) -> list[Formula]:
        return [requirement for requirement in self._requirements if evaluate(requirement, numbers) == 0]

    @cached_property
    def _requirements(self) -> list[Formula]:
        """The host's conditions, and what the launch says, which the configuration may have stated."""
        launch, sizes = self._launched.launch, self.sizes
        pairs = (
            *zip(self.grid, launch.grid, strict=True),
            *zip(self.block, launch.block, strict=True),
            *zip(sizes.arguments, launch.arguments, strict=False),
        )
        found = [*sizes.conditions, *(("==", formula, known) for formula, known in pairs if isinstance(known, int))]
        for position, factor, axis in launch.multiples:
            size = sizes.argument(position) if axis is None else item_at(sizes.shape(position), axis)
            found.append(("==", ("%", size, factor), 0))
        return found

    def _is_legal(self, numbers: Numbers) -> bool:
        grid = _whole_numbers(self.grid, numbers)
        if not all(blocks and 0 < blocks <= most for blocks, most in zip(grid, MAX_GRID, strict=True)):
            return False
        open_sizes = list(filter(unknowns, self._array_sizes))
        if any(size is not None and size <= 0 for size in _whole_numbers(open_sizes, numbers)):
            return False
        fits = self._most_bytes(numbers) <= max(_MOST_BYTES, self._usual_bytes)
        return fits and legal_block(_whole_numbers(self.block, numbers)) is not None


def _completed(formulas: Sequence[Formula | None], known: Sequence[int | None], noun: str) -> list[Formula]:
    """An axis that has neither a formula nor a number is an unknown of its own."""
    given = [item_at(formulas, axis) for axis in range(len(known))]
    return [given[axis] or extent or f"#{noun}{axis}" for axis, extent in enumerate(known)]


def _whole_numbers(formulas: Sequence[Formula | None], numbers: Numbers) -> list[int | None]:
    results = (evaluate(formula, numbers) for formula in formulas)
    return [None if result is None else int(result) for result in results]


def _buffer(allocation: Allocation, numbers: Numbers) -> Buffer | None:
    """Returns None if it is empty, and so may be null, or if the pointer itself lies outside it."""
    size, offset = _whole_numbers([allocation.size, allocation.offset], numbers)
    return Buffer(size, offset) if size and offset is not None and 0 <= offset < size else None


def _is_operation(formula: Formula, operators: Collection[str]) -> bool:
    return isinstance(formula, tuple) and formula[0] in operators


def _alternatives(number: int, requirement: Formula, numbers: Numbers) -> Iterator[int]:
    """Yields the values that may meet a requirement, the nearest first."""
    operands = _whole_numbers(list(parts(requirement)), numbers)
    constants = sorted({operand for operand in operands if operand and operand > 0})
    yield from (rounded_up(number, constant) for constant in constants if constant < number)
    yield next_power_of_two(number)
    yield from (constant + nudge for constant in reversed(constants) for nudge in (0, -1, 1) if constant + nudge)
