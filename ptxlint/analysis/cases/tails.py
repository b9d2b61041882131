"""Finds the sizes that a tail guard tests, as `n` in `if (blockIdx.x * blockDim.x + threadIdx.x < n)`.

More is known of those than of other parameters: ordinary values fill whole blocks, and end within the last.
"""

from collections.abc import Iterable, Mapping
from itertools import starmap
from typing import NamedTuple

from ptxlint.analysis.cases.case import Case, Pin, Sizing, is_invented
from ptxlint.analysis.cases.grids import grid_of
from ptxlint.analysis.cases.inputs import Inputs
from ptxlint.analysis.cases.loops import has_invented_address
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.gpu import rounded_up

_MOST_FOLLOWED = 48
_LARGEST_GROUP = 8
"""Threads that work in groups need a size that fills each group. One of so many successive sizes does."""


class _Limit(NamedTuple):
    """A comparison of the thread's index with open parameters."""

    bounds: set[Value]
    """The parameters on the side that has no thread index."""
    has_block: bool


def sizes_that_fill_blocks(launched: Launched, accesses: Iterable[Access]) -> set[Value]:
    """Returns the tail guards' sizes that may stay large while a fault of these accesses is tested."""
    limits = launched.once(_limits).values()
    sizes = {size for limit in limits if limit.has_block for size in limit.bounds}
    sizes -= {size for limit in limits if not limit.has_block for size in limit.bounds}
    return set() if any(_grows_with_a_size(launched, access) for access in accesses) else sizes


def partial_blocks(launched: Launched) -> list[Case]:
    """Returns cases of one block, where a tail guard keeps about half the threads from storing to shared memory."""
    kernel, limits, sizes = launched.kernel, launched.once(_limits), set[Value]()
    for store in kernel.accesses if limits else ():
        if store.space == "shared" and store.data:
            guards = [limits[test] for test in tests_before(launched, store.value) if test in limits]
            if any(guard.has_block for guard in guards):
                sizes.update(size for guard in guards for size in guard.bounds)
    numbers = Inputs(launched, Case(Sizing.ONE_BLOCK), lambda *_: 0).numbers if sizes else {}
    full = {size: int(number) for size, number in numbers.items() if size in sizes}
    return [_partial_block(launched, full, step) for step in range(_LARGEST_GROUP) if full]


def _partial_block(launched: Launched, full: Mapping[Value, int], step: int) -> Case:
    """A size that the launch makes a multiple of some number may end in a later block than the first."""
    numbers = {
        size: allowed_size(launched, size, whole // 2 + step % max(whole // 2, 1)) for size, whole in full.items()
    }
    last = (min(numbers.values()) - 1) // launched.shape[0] if launched.shape[1:] == (1, 1) else 0
    block = min(last, grid_of(launched)[0] - 1), 0, 0
    return Case(pins=tuple(starmap(Pin, numbers.items())), blocks=(block,))


def allowed_size(launched: Launched, size: Value, least: int) -> int:
    """Returns the first positive number from `least` on that the launch may give this input."""
    return rounded_up(max(least, 1), _factor(launched, size))


def tests_before(launched: Launched, operation: Value) -> list[Value]:
    """Returns the comparisons that decide whether the operation runs."""
    conditions = launched.kernel.gates.conditions_before(operation)
    return [test for condition in conditions for test in comparisons(condition)]


def _factor(launched: Launched, size: Value) -> int:
    parameter = launched.kernel.parameters.get(size.name) if size.op == "param" and not size.number else None
    return launched.arguments.factor(parameter) if parameter else 1


def _limits(launched: Launched) -> dict[Value, _Limit]:
    limits = {}
    for test in launched.kernel.values_of("setp"):
        sides = [list(behind(side, is_arithmetic, _MOST_FOLLOWED)) for side in test.args[:2]]
        bound_sides = [side for side in sides if not _reads(side, "%tid")]
        if len(bound_sides) == 1 and not test.opcode.is_float:
            bounds = {value for value in bound_sides[0] if value.op == "param" and is_invented(launched, value)}
            limits[test] = _Limit(bounds, any(_reads(side, "%ctaid") for side in sides))
    return limits


def _reads(values: Iterable[Value], register: str) -> bool:
    return any(value.name.startswith(register) for value in values)


def _grows_with_a_size(launched: Launched, access: Access) -> bool:
    return has_invented_address(launched, access) or _reads(launched.kernel.dependence.of(access.base), "%ctaid")
