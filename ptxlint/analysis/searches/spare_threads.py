"""Judges a tail guard that is missing or has the wrong bound, where the array's size is not in view.

The evidence is then the host's grid, which says how many elements it was made for, or else the kernel's own use of the
bound. Neither proves anything, since the array may be longer.
"""

from collections.abc import Collection, Iterator, Sequence
from math import prod
from typing import NamedTuple

from ptxlint.analysis.cases.host_numbers import HostNumbers, Numbers
from ptxlint.analysis.cases.uses import Meaning, Uses
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.tail_guards import (
    InclusiveGuard,
    PitchGuard,
    has_a_record_for_each_block,
    inclusive_guards,
    limits_along,
    pitch_guards,
    pitches_along,
    unguarded_accesses,
)
from ptxlint.analysis.pointees import declared_pointee
from ptxlint.analysis.run import Run
from ptxlint.core.block import index_of
from ptxlint.core.finding import Confidence
from ptxlint.core.formulas import evaluate, parts, unknowns
from ptxlint.core.phrases import words_in
from ptxlint.execute.results import BadAccess
from ptxlint.ptx.opcodes import Kind

_OF_COUNTS = words_in(
    "n m num number count cnt size sz len length total numel elements elems items width height depth w h rows cols "
    "columns nrows ncols nx ny nz"
)
_OF_LAST_INDICES = words_in("last max end upper hi high limit stop bound index idx id minus")
_OF_FENCE_POSTS = words_in(
    "offsets offs indptr rowptr rowptrs starts prefix scan cumsum cdf edges bounds boundaries knots nodes faces"
)
"""Such an array has one more element than there are rows, bins or cells."""


class SpareThreads(NamedTuple):
    """A grid that covers more than its size, and the accesses that nothing keeps the spare threads from."""

    host: HostNumbers
    axis: int
    numbers: Numbers
    """The sizes whose product the axis rounds up. It is empty for a constant grid."""
    blocks: int
    covered: int
    accesses: list[Access]
    has_whole_records: bool = False
    """True if the data comes in records of one block each, so that the size is most likely a multiple of them."""


class MixedUpSizes(NamedTuple):
    """A guard of the rows by their length, under a grid that is made for another of the kernel's parameters."""

    host: HostNumbers
    guard: PitchGuard
    rows: Parameter


def unguarded_spare_threads(launched: Launched, host: HostNumbers) -> Iterator[SpareThreads]:
    for axis in range(3):
        roundings, blocks = host.roundings(axis), launched.launch.grid[axis]
        if blocks and _was_rounded_up(launched, axis):
            if accesses := launched.kernel.once(unguarded_accesses, axis):
                yield SpareThreads(host, axis, {}, blocks, blocks * launched.shape[axis], accesses)
        elif roundings and not any(map(host.is_padded, roundings)):
            accesses = launched.kernel.once(unguarded_accesses, axis)
            for numbers in host.usual[:1] if accesses else ():
                sizes = {rounding.size: numbers[rounding.size] for rounding in roundings}
                blocks, tile = int(evaluate(host.grid[axis], numbers) or 0), roundings[0].tile
                if 0 < blocks * tile - prod(sizes.values()) <= tile:
                    has_records = has_a_record_for_each_block(launched.kernel, axis, tile)
                    yield SpareThreads(host, axis, sizes, blocks, blocks * tile, accesses, has_records)


def mixed_up_sizes(kernel: Kernel, host: HostNumbers) -> Iterator[MixedUpSizes]:
    """A size that also limits or multiplies the index may be that of a padded square, and the larger of the two."""
    for guard in kernel.once(pitch_guards):
        roundings = host.roundings(guard.axis)
        bound = [host.sizes.argument(parameter.position) for parameter in guard.bound]
        if len(roundings) != 1 or None in bound or roundings[0].size in unknowns(*bound):
            continue
        rows = roundings[0].size
        passed = [given for given in kernel.parameters.values() if host.sizes.argument(given.position) == rows]
        used = limits_along(kernel, guard.axis) | pitches_along(kernel, guard.axis)
        if passed and used.isdisjoint(passed):
            yield MixedUpSizes(host, guard, passed[0])


def guard_that_admits(run: Run, fault: BadAccess, access: Access) -> InclusiveGuard | None:
    """Returns the `index <= bound` around the access, if the faulting thread's index equals the bound."""
    shape = run.launched.shape
    block, thread = index_of(fault.actor.block, run.launch.grid), index_of(fault.actor.thread, shape)
    for guard in run.kernel.once(inclusive_guards):
        index = block[guard.axis] * shape[guard.axis] + thread[guard.axis]
        bound = prod(run.launched.arguments.number(parameter) or 0 for parameter in guard.bound)
        if access in guard.accesses and index == bound and not guard.may_be_meant:
            return guard
    return None


def axis_of_spare_threads(run: Run, access: Access, elements: int) -> int | None:
    """Returns an axis with no guard, in whose last block the array's `elements` or one of the launch's sizes end."""
    launch = run.launched.launch
    sizes = [elements, *launch.arguments, *(extent for shape in launch.shapes for extent in shape or ())]
    for axis, threads in enumerate(run.launched.shape):
        covered = (run.launch.grid[axis] or 1) * threads
        is_ragged = any(isinstance(size, int) and max(covered - threads, 1) <= size < covered for size in sizes)
        if is_ragged and access in run.kernel.once(unguarded_accesses, axis):
            return axis
    return None


def _was_rounded_up(launched: Launched, axis: int) -> bool:
    """For a constant grid, of which the launch says only that some axis leaves a remainder."""
    launch, threads = launched.launch, launched.shape[axis]
    covered = (launch.grid[axis] or 0) * threads
    if not (launch.is_rounded_up and launched.is_known and all(launch.grid)) or covered in launch.arguments:
        return False
    is_only_axis = threads == prod(launched.shape) > 1
    return is_only_axis or any(
        isinstance(size, int) and covered - threads < size < covered for size in launch.arguments
    )


def off_by_one_guards(
    kernel: Kernel, hosts: Sequence[HostNumbers], judged: Collection[Access]
) -> Iterator[tuple[InclusiveGuard, Confidence]]:
    """Leaves out a guard that has accesses among those `judged` against real sizes."""
    for guard in kernel.once(inclusive_guards):
        if guard.may_be_meant or any(access in judged for access in guard.accesses):
            continue
        if any(_makes_room_for_one_more(host, guard) for host in hosts):
            continue
        bound = {word for parameter in guard.bound for word in words_in(parameter.member or parameter.name or "")}
        arrays = {array for access in guard.accesses if (array := kernel.array_parameter(access))}
        if any(_stops_at_the_bound(host, guard) for host in hosts):
            yield guard, Confidence.LIKELY
        elif not bound & _OF_LAST_INDICES and not any(map(_may_hold_fence_posts, arrays)):
            is_a_count = bool(bound & _OF_COUNTS) or _is_an_extent(guard) or not bound
            is_likely = guard.is_a_pitch or (is_a_count and _is_elementwise(kernel, guard, arrays))
            yield guard, Confidence.LIKELY if is_likely else Confidence.POSSIBLE


def _may_hold_fence_posts(array: Parameter) -> bool:
    words = words_in(array.name or "")
    return bool(words & _OF_FENCE_POSTS or (words & {"ptr", "offset", "start"} and words & {"row", "col", "seg"}))


def _is_an_extent(guard: InclusiveGuard) -> bool:
    return all(parameter.role is Role.EXTENT for parameter in guard.bound)


def _is_elementwise(kernel: Kernel, guard: InclusiveGuard, arrays: Collection[Parameter]) -> bool:
    """False for a lone array of whole numbers that is only written, as a table of n + 1 counts or flags is."""
    loads = [access.value for access in guard.accesses if access.kind is Kind.LOAD]
    if len(arrays) > 1 or any(kernel.once(Uses).of(load).meaning is Meaning.REAL for load in loads):
        return True
    return any({"float", "double"} & words_in(declared_pointee(kernel, array) or "") for array in arrays)


def _makes_room_for_one_more(host: HostNumbers, guard: InclusiveGuard) -> bool:
    """True if the host passes `n - 1` for the bound, or sizes the grid for the bound plus 1."""
    for bound in filter(None, (host.sizes.argument(parameter.position) for parameter in guard.bound)):
        if isinstance(bound, tuple) and (bound[0], bound[-1]) == ("-", 1):
            return True
        if not {("+", bound, 1), ("+", 1, bound)}.isdisjoint(parts(host.grid[guard.axis])):
            return True
    return False


def _stops_at_the_bound(host: HostNumbers, guard: InclusiveGuard) -> bool:
    """True if a bound that the block divides gets no thread of its own, so that the host cannot want it handled."""
    roundings = host.roundings(guard.axis)
    if not roundings or not host.usual:
        return False
    tile = roundings[0].tile
    numbers = {**host.usual[0], **{rounding.size: tile for rounding in roundings}}
    bound = prod(evaluate(host.sizes.argument(parameter.position), numbers) or 0 for parameter in guard.bound)
    return bound == (evaluate(host.grid[guard.axis], numbers) or 0) * tile > 0
