"""Whether more threads make an access than its array has elements for them, so that two must pick the same.

The elements are bounded by the array's declaration, by the host's allocation, and by the range of a loaded index. The
threads are bounded by the launch, and by every number that a test on the way compares with.
"""

from collections.abc import Collection, Iterator
from math import inf, prod
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.dependence import is_data
from ptxlint.analysis.ranges.guards import Place
from ptxlint.core.formulas import evaluate, item_at

_FEWER_THAN_ANY_GRID = 256
"""A launch whose size is not known is taken to have more threads than this."""


class Crowding(NamedTuple):
    elements: int
    updates: int | None
    """None if the launch leaves their number open."""


def crowding(launched: Launched, access: Access, load: Access, indices: Collection[Value]) -> Crowding | None:
    """`indices` are the loads that pick the element, and `load` reads its old value, which a maximum tests."""
    elements = min(_bounds_on_elements(launched, access, indices), default=None)
    updates = None if elements is None else _least_updates(launched, access, load, indices)
    if elements is None or updates is None:
        return None
    if updates == inf:
        return Crowding(elements, None) if elements <= _FEWER_THAN_ANY_GRID else None
    return Crowding(elements, int(updates)) if elements < updates else None


def _bounds_on_elements(launched: Launched, access: Access, indices: Collection[Value]) -> Iterator[int]:
    kernel = launched.kernel
    if size := _array_bytes(launched, access):
        yield max(size // _bytes_between_elements(launched, access, indices), 1)
    if indices:
        spans = [kernel.ranges.integer(index, access.value.block) for index in indices]
        yield prod(
            min(span.high - span.low + 1, 1 << (index.opcode.bits or 64))
            for index, span in zip(indices, spans, strict=True)
        )


def _array_bytes(launched: Launched, access: Access) -> int | None:
    kernel, launch = launched.kernel, launched.launch
    if variable := kernel.pointers.variable(access.base):
        return launch.shared_bytes if variable.is_dynamic_shared else variable.size
    parameter = kernel.aliasing.parameter(access)
    if parameter is None:
        return None
    if parameter.role is Role.DATA:
        elements = launched.arguments.number(parameter._replace(role=Role.EXTENT))
        return None if elements is None else int(elements) * parameter.item_bytes
    if buffer := item_at(launch.buffers, parameter.position):
        return buffer.size
    allocations = (site.allocation(parameter.position) for site in launch.host_sizes)
    sizes = [evaluate(allocation.size, {}) for allocation in allocations if allocation]
    return min((int(size) for size in sizes if size), default=None)


def _bytes_between_elements(launched: Launched, access: Access, indices: Collection[Value]) -> int:
    """An index may pick a whole row, as in `sums[label[i], axis]`."""
    addresses = launched.kernel.addresses
    steps = []
    for term in addresses.at(access).terms:
        factors = addresses.values_in([term])
        if any(factor in indices for factor in factors):
            steps.append(abs(term[1] * prod(_number(launched, factor) or 1 for factor in factors)))
    return max(min(steps, default=0), access.size)


def _least_updates(launched: Launched, access: Access, load: Access, indices: Collection[Value]) -> float | None:
    """Returns infinity if a size that is not known sets their number, and None if other data may leave few."""
    kernel, value = launched.kernel, access.value
    threads = launched.facts.possible(value.block, value.guard).bit_count()
    grid = [1] if access.space == "shared" else launched.launch.grid
    reads_grid = any(name.startswith("%ctaid") for name in kernel.ssa.specials)
    blocks = prod(extent or (inf if reads_grid else 1) for extent in grid)
    bounds = [threads * blocks] if value.block.loop is None else []
    for test in (test for condition in kernel.gates.conditions_before(value) for test in comparisons(condition)):
        sources = kernel.dependence.of(test)
        if any(map(is_data, sources)):
            if load.value not in sources and not _checks_the_index(launched, test, access, indices):
                return None
            continue
        bounds += [side.number for side in map(inside, test.args) if side.op == "const" and side.number > 1]
        bounds += [number for source in sources if (number := _number(launched, source)) is not None]
    return min(bounds, default=threads * blocks)


def _checks_the_index(launched: Launched, test: Value, access: Access, indices: Collection[Value]) -> bool:
    """True if the test is of an index that has an upper bound. A lower bound alone skips the gaps in a list."""
    sides = [value for side in test.args for value in behind(side, lambda step: step.op == "cvt")]
    guards, place = launched.kernel.ranges.guards, Place(access.value.block)
    is_bounded = any(relation.comparison in ("lt", "le") for side in sides for relation in guards.on(side, place))
    return is_bounded and any(side in indices for side in sides)


def _number(launched: Launched, value: Value) -> int | None:
    parameter = launched.kernel.parameters.get(value.name) if value.op == "param" else None
    number = launched.arguments.number(parameter) if parameter and not value.number else None
    return number if isinstance(number, int) else None
