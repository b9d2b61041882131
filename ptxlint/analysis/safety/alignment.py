"""Accesses whose address is not a multiple of their size.

There are three proofs. Two lanes may be a wrong distance apart. The address may be known down to its low bits, from a
variable's declared alignment. Or it is a wrong distance from a pointer, which is taken to be aligned as allocations
are. Code that tests an address, or anything else that the analysis cannot follow, before the access is left alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.lane_values import LaneValue
from ptxlint.analysis.threads.vectors import Threads, Vector, members
from ptxlint.analysis.typical.conditions import Split
from ptxlint.analysis.typical.warps import Warps


class Misalignment(NamedTuple):
    access: Access
    remainder: int
    """Of one lane's address, or of the distance between two lanes."""
    lanes: tuple[int, ...] = ()
    """The one or two threads that show it; none if it is so in every thread."""
    is_proven: bool = True
    """False where it rests on the alignment of the array's start."""


def misalignments(warps: Warps) -> Iterator[Misalignment]:
    for access in (access for space in ("global", "shared", "generic", "const") for access in warps.accesses(space)):
        if access.size > 1 and _could_be_misaligned(warps, access):
            found = _from_lanes(warps, access) or _from_start(warps, access)
            if found and _is_unconditional(warps, access):
                yield found


def _could_be_misaligned(warps: Warps, access: Access) -> bool:
    """A quick filter: what holds in every launch holds in the typical one."""
    address = warps.typical.samples.of(access.base)
    return bool((address.base + access.offset) % access.size) or 1 << address.offsets.zero_bits < access.size


def _from_lanes(warps: Warps, access: Access) -> Misalignment | None:
    address: LaneValue = warps.lanes.of(access.base)
    active = warps.possible(access.value.block, access.value.guard)
    if 1 << address.zero_bits >= access.size:
        start = address.base + access.offset
        wrong = [thread for thread in members(active) if (start + address.offsets.items[thread]) % access.size]
        if not wrong:
            return None
        remainder = (start + address.offsets.items[wrong[0]]) % access.size
        return Misalignment(access, remainder, () if len(wrong) == active.bit_count() else (wrong[0],))
    pair = warps.threads.memoised(_wrong_pair, address.offsets, address.unknown, active, access.size)
    return Misalignment(access, *pair) if pair else None


def _wrong_pair(
    threads: Threads, offsets: Vector, unknown: Vector, active: int, size: int
) -> tuple[int, tuple[int, int]] | None:
    firsts: dict[int, int] = {}
    for thread in members(active):
        first = firsts.setdefault(unknown.items[thread], thread)
        if remainder := (offsets.items[thread] - offsets.items[first]) % size:
            return remainder, (first, thread)
    return None


def _from_start(warps: Warps, access: Access) -> Misalignment | None:
    kernel = warps.kernel
    address = kernel.addresses.at(access)
    odd_terms = [term for term in address.terms if term[1] % access.size]
    if address.assumed or not address.constant % access.size or len(odd_terms) != 1 or odd_terms[0][1] != 1:
        return None
    starts = kernel.addresses.values_in(odd_terms)
    if len(starts) != 1 or starts[0].op not in ("param", "symbol"):
        return None
    return Misalignment(access, address.constant % access.size, is_proven=False)


def _is_unconditional(warps: Warps, access: Access) -> bool:
    """Nothing but bounds and exact patterns decide who runs it."""
    blocks = warps.kernel.gates.all_controllers([access.value.block])
    for condition in (access.value.guard, *(block.condition for block in blocks)):
        if condition is not None and warps.lanes.of(condition).unknown is not None:
            known = warps.typical.conditions.of(condition)
            is_bound = known.test.op == "setp" and known.test.opcode.comparison not in ("eq", "ne")
            if not is_bound or known.split not in (Split.UNIFORM, Split.BOUNDARY):
                return False
    return bool(warps.possible(access.value.block, access.value.guard))
