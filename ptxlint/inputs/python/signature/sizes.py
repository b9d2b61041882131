"""The sizes of one launch as formulas, and the problem's sizes that reach its grid or its block with no bound."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..worker.messages import SeenLaunch, SeenSizes, SeenUnclamped
from .facts import is_known_at_run_time, tests_a_type
from .formulas import Formula, Formulas, parts, product, substituted, unknowns
from .values import Array, Unknown, Value, axes_of, extents_of, is_shape

_CHOSEN_FOR_THE_GPU = re.compile(r"(?i)thread|block|tpb|bpg|warp|lane|tile|group|chunk|grid|smem|shared")
"""A number with such a name is a setting of the launch, even where the kernel is passed it too."""
MOST_THREADS = 1024
MOST_ROWS = 65535
"""The most blocks along the grid's y or z."""
_DEFAULT_SHARED_BYTES = 48 * 1024


class Configuration(NamedTuple):
    grid: Value
    block: Value
    shared_bytes: Value


def with_sizes(
    launch: SeenLaunch,
    configuration: Configuration,
    arguments: Sequence[Value],
    tests: Mapping[Unknown, bool],
    item_bytes: Sequence[int | None] | None = None,
) -> SeenLaunch:
    """`item_bytes` is for a kernel that takes pointers: the width of each array's elements, or 0 if that is not known.

    It has None for what is no array.
    """
    formulas = Formulas(arguments if item_bytes is None else ())
    numbers = _used_as_numbers(arguments, configuration)
    grid, block = (tuple(map(formulas.of, _axes(value, numbers))) for value in configuration[:2])
    shared_bytes = formulas.of(configuration.shared_bytes)
    sizes = SeenSizes(grid, block, tuple(map(formulas.of, arguments)), path=launch.path, line=launch.line)
    if item_bytes is None:
        sizes = sizes._replace(shapes=tuple(map(formulas.shape, arguments)))
    else:
        sizes = _with_allocations(sizes, list(map(formulas.size, map(_unless_view, arguments))), item_bytes)
    conditions = [
        formulas.of(test) if outcome else ("not", formulas.of(test))
        for test, outcome in tests.items()
        if not tests_a_type(test)
    ]
    growth = _Growth(formulas, sizes, conditions)
    known_threads = math.prod(threads for threads in block if isinstance(threads, int))
    launch = launch._replace(
        unclamped_grid=growth.along(grid, configuration.grid, MOST_ROWS),
        unclamped_block=growth.along(block, configuration.block, MOST_THREADS // max(1, known_threads)),
        unclamped_shared=growth.beyond(shared_bytes, _DEFAULT_SHARED_BYTES),
    )
    if growth.is_tested_opaquely(unknowns(grid)):
        return launch
    used = unknowns([*grid, *block, *sizes.arguments, *_buffer_sizes(sizes)])
    relevant = tuple(condition for condition in conditions if not used.isdisjoint(unknowns([condition])))
    return launch._replace(host_sizes=(sizes._replace(conditions=relevant),))


def with_ranks(sizes: SeenSizes, ranks: Mapping[int, int]) -> SeenSizes:
    """For the overload of a Numba kernel whose arrays, by position, have these ranks."""
    shapes = [
        shape if shape and len(shape) >= ranks.get(position, len(shape) + 1) else None
        for position, shape in enumerate(sizes.shapes)
    ]
    kept = tuple(shape and shape[: ranks[position]] for position, shape in enumerate(shapes))
    beyond = [extent for position, shape in enumerate(shapes) if shape for extent in shape[ranks[position] :]]
    ones = dict.fromkeys({extent for extent in beyond if isinstance(extent, str)}.difference(*filter(None, kept)), 1)

    def fitted(formulas: Sequence[Formula]) -> tuple[Formula, ...]:
        return tuple(substituted(formula, ones) for formula in formulas)

    return sizes._replace(
        grid=fitted(sizes.grid),
        block=fitted(sizes.block),
        arguments=fitted([None if position in ranks else scalar for position, scalar in enumerate(sizes.arguments)]),
        shapes=tuple(shape and fitted(shape) for shape in kept),
        conditions=fitted(sizes.conditions),
    )


def _unless_view(array: Value) -> Value:
    """A kernel may rightly go past the end of a row or a slice."""
    return None if isinstance(array, Array) and array.is_view else array


def _with_allocations(sizes: SeenSizes, counts: Sequence[Formula], item_bytes: Sequence[int | None]) -> SeenSizes:
    widths = dict(enumerate(item_bytes))
    allocations, shapes = [], []
    for position, count in enumerate(counts):
        width = None if count is None else widths.get(position, 0)
        allocations.append((product([count, width]),) if width else None)
        # The kernel's own type then gives the width. That is a guess, on which a constant size would rest an error.
        shapes.append((count,) if width == 0 and unknowns([count]) else None)
    return sizes._replace(allocations=tuple(allocations), shapes=tuple(shapes))


def _buffer_sizes(sizes: SeenSizes) -> list[Formula]:
    return [formula for given in (*sizes.shapes, *sizes.allocations) for formula in given or ()]


def _used_as_numbers(arguments: Sequence[Value], configuration: Configuration) -> set[Unknown]:
    """The operands and results of the launch's arithmetic, and the sizes that the kernel is passed."""
    numbers: set[Unknown] = set()
    pending = [*arguments, *configuration]
    while pending:
        value = pending.pop()
        if isinstance(value, tuple):
            pending += value
        elif isinstance(value, Unknown) and value.formula and not is_shape(value) and value not in numbers:
            numbers.add(value)
            pending += value.formula.operands
            numbers.update(part for part in value.formula.operands if isinstance(part, Unknown) and not part.formula)
    sizes = [*arguments, *(extent for array in arguments for extent in extents_of(array))]
    passed = (value for value in sizes if isinstance(value, Unknown) and not is_shape(value))
    return numbers.union(value for value in passed if not _CHOSEN_FOR_THE_GPU.search(value.spelling))


def _axes(value: Value, numbers: set[Unknown]) -> tuple[Value, ...]:
    """An unknown may be a tuple of sizes, unless it is also used as a number."""
    if is_shape(value):
        return tuple(value.formula.operands[:3]) + (1,) * (3 - len(value.formula.operands))
    return (value, 1, 1) if isinstance(value, Unknown) and value in numbers else axes_of(value)


class _Growth:
    """Which of a problem's sizes a number of threads, blocks or bytes grows with."""

    def __init__(self, formulas: Formulas, sizes: SeenSizes, conditions: Sequence[Formula]) -> None:
        self._leaves = formulas.leaves
        self._passed = unknowns([*sizes.arguments, *_buffer_sizes(sizes)])
        self._scalars = sizes.arguments
        quotients = (part for axis in sizes.grid for part in parts(axis) if isinstance(part, tuple))
        self._divisors = unknowns(part[2] for part in quotients if part[0] in ("floordiv", "truediv"))
        self._tested = unknowns(conditions)
        self._bounded = unknowns(filter(_may_bound, conditions))

    def along(self, axes: Sequence[Formula], given: Value, limit: int) -> tuple[SeenUnclamped | None, ...]:
        """Of a shape whose rank is not known, only the first axis is certainly there."""
        x, y, z = (self.beyond(axis, limit) for axis in axes)
        return (x, None, None) if is_shape(given) else (x, y, z)

    def beyond(self, formula: Formula, limit: int) -> SeenUnclamped | None:
        size = self.of(formula)
        return size if size and (size.most is None or size.most > limit) else None

    def of(self, formula: Formula) -> SeenUnclamped | None:
        match formula:
            case str(name) if self._is_unbounded_size(name):
                # A buffer may have `blocks * threads` elements, which looks just like `rows * columns`.
                is_size = self._leaves[name].is_extent or name in self._scalars
                return SeenUnclamped(name.partition("#")[0], may_be_chosen=not is_size)
            case ("int" | "ceil" | "floor" | "next_power_of_2", inner):
                return self.of(inner)
            case ("+" | "-" | "max", inner, int()) | ("+" | "max", int(), inner):
                return self.of(inner)
            case ("min", inner, int(most)) | ("min", int(most), inner) if size := self.of(inner):
                return size._replace(most=most if size.most is None else min(most, size.most))
            case ("-", 0, ("floordiv", ("-", 0, inner), int(divisor))) | ("floordiv" | "truediv", inner, int(divisor)):
                return _scaled(self.of(inner), divisor=divisor)
            case ("truediv", inner, float(divisor)) if divisor.is_integer():
                return _scaled(self.of(inner), divisor=int(divisor))
            case ("*", inner, int(factor)) | ("*", int(factor), inner):
                return _scaled(self.of(inner), factor=factor)
            case ("*", left, right) if (first := self.of(left)) and (second := self.of(right)):
                return _product(first, second)
        return None

    def is_tested_opaquely(self, names: set[str]) -> bool:
        """True if a test that has no formula, such as `fits(n)`, may speak of one of these unknowns."""
        tested = [self._leaves[name].inputs for name in self._tested - names if self._leaves[name].is_opaque]
        return any(not self._leaves[name].inputs.isdisjoint(inputs) for name in names for inputs in tested)

    def _is_unbounded_size(self, name: str) -> bool:
        leaf = self._leaves[name]
        if name.startswith("#") or not is_known_at_run_time(leaf.inputs) or name in self._divisors:
            return False
        is_size = leaf.is_extent or (name in self._passed and not _CHOSEN_FOR_THE_GPU.search(name))
        return is_size and not self._may_be_bounded(name)

    def _may_be_bounded(self, name: str) -> bool:
        """A bound on `a.size` is one on `a.shape[0]` too."""
        leaf = self._leaves[name]
        extents = (self._leaves[other] for other in self._bounded if self._leaves[other].is_extent)
        is_size_bounded = leaf.is_extent and any(other.inputs == leaf.inputs for other in extents)
        return name in self._bounded or is_size_bounded or self.is_tested_opaquely({name})


def _may_bound(condition: Formula, outcome: bool = True) -> bool:
    """False for tests that a large size passes: `n > 0`, `n != 0`, and that two sizes agree."""
    match condition:
        case ("not", inner):
            return _may_bound(inner, not outcome)
        case ("and" | "or", *tests):
            return any(_may_bound(test, outcome) for test in tests)
        case (">" | ">=" | "!=", _, int()) | ("<" | "<=" | "!=", int(), _) | str():
            return not outcome
        case ("<" | "<=" | "==", _, int()) | (">" | ">=" | "==", int(), _):
            return outcome
        case ("==" | "!=", left, right):
            return not (_is_product_of_unknowns(left) and _is_product_of_unknowns(right))
    return True


def _is_product_of_unknowns(formula: Formula) -> bool:
    return all(isinstance(part, str) or (isinstance(part, tuple) and part[0] == "*") for part in parts(formula))


def _scaled(size: SeenUnclamped | None, divisor: int = 1, factor: int = 1) -> SeenUnclamped | None:
    if size is None or divisor < 1 or factor < 1:
        return None
    most = size.most and size.most * factor // divisor
    divisor, factor = size.divisor * divisor, size.factor * factor
    common = math.gcd(divisor, factor)
    return size._replace(divisor=divisor // common, factor=factor // common, most=most)


def _product(first: SeenUnclamped, second: SeenUnclamped) -> SeenUnclamped | None:
    size = _scaled(first._replace(name=_product_name(first.name, second.name)), second.divisor, second.factor)
    most = first.most and second.most and first.most * second.most
    return size and size._replace(most=most, may_be_chosen=first.may_be_chosen and second.may_be_chosen)


def _product_name(first: str, second: str) -> str:
    """The extents of one array multiply to its size."""
    array, _, axis = second.rpartition(".shape")
    return f"{array}.size" if axis and first in (f"{array}.shape[0]", f"{array}.size") else f"{first} * {second}"
