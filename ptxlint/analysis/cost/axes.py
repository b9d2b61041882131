"""Whether exchanging the x axis of a block with another one would remove most of a kernel's wasted traffic.

The exchange gives the same threads the same addresses, and only groups them into other warps. So it is tried by
watching each warp's first request at each access of an invented case, and reordering the lanes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.requests import Requests, Vector, lanes_of
from ptxlint.analysis.cost.traffic import AccessTraffic, Traffic, Usage
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.elements.element import LARGEST_STRUCT
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.block import BlockShape
from ptxlint.core.gpu import WARP_SIZE, warp_count
from ptxlint.execute.controls import Watch
from ptxlint.execute.results import Probe
from ptxlint.ptx.model import Address, Group
from ptxlint.ptx.opcodes import Form, Kind

_MOST_LEFT = 0.45
"""A stencil's offsets and a complex number's two halves leave some waste in any block."""
_MUCH_CLOSER = 8

Axis = Literal["y", "z"]
_AXES: tuple[Axis, ...] = ("y", "z")


class Swap(NamedTuple):
    axis: Axis
    cleared: Collection[Access]
    """The wasteful accesses that would be so no longer, or far less. They are in the order of the code."""
    left: list[Access]
    """The accesses that would be wasteful afterwards."""
    narrowed: Collection[Access]
    """Those of them whose lanes would lie much closer, as at `pixels[x, y, 0]`, where only a pixel would part them."""
    excess: float
    """The sectors and wavefronts that would still be wasted."""
    pays: bool
    """False where it would only move the waste to other accesses, as in a transpose."""


def best_swap(launched: Launched) -> Swap | None:
    """Returns None if no exchange clears any access."""
    axes = [axis for axis, extent in zip(_AXES, launched.shape[1:], strict=True) if extent > 1]
    if not axes:
        return None
    paths = launched.once(Paths)
    # Neither a tile's lanes, which the instruction places, nor a gather's follow the axes.
    indexed = [
        traffic
        for traffic in launched.once(Traffic).accesses
        if traffic.access.form is not Form.TILE and paths.to(traffic.access.base).load is None
    ]
    if not any(traffic.written.is_wasteful for traffic in indexed):
        return None
    watched = _first_requests(launched, indexed)
    swaps = (_tried(axis, _exchanged_threads(launched.shape, axis), watched) for axis in axes)
    return min((swap for swap in swaps if swap.cleared), key=lambda swap: swap.excess, default=None)


def _tried(axis: Axis, order: Vector, watched: Mapping[AccessTraffic, Requests]) -> Swap:
    cleared, left, narrowed = [], [], set()
    excess_before = excess_after = excess = 0.0
    for traffic, requests in watched.items():
        exchanged = Requests(requests.addresses.take(order), requests.active.take(order))
        before, after = _excess(traffic.recounted(requests)), _excess(traffic.recounted(exchanged))
        excess += after
        if before and _has_adjacent_elements(traffic, requests, exchanged):
            continue
        if before and after <= _MOST_LEFT * before:
            cleared.append(traffic.access)
        elif after:
            left.append(traffic.access)
            if before and _is_narrowed(requests, exchanged):
                narrowed.add(traffic.access)
                continue
        excess_before += before
        excess_after += after
    return Swap(axis, dict.fromkeys(cleared), left, narrowed, excess, excess_after <= _MOST_LEFT * excess_before)


def _excess(usage: Usage) -> float:
    return usage.excess if usage.is_wasteful else 0


def _has_adjacent_elements(traffic: AccessTraffic, before: Requests, after: Requests) -> bool:
    """True if neighbouring lanes have neighbouring short rows or structs, which the other axis does not index.

    The exchange would make the lanes share one, and so only move the rest to other warps.
    """
    if traffic.space != "global" or before.row(0).step > LARGEST_STRUCT:
        return False
    return before.row(0).step > traffic.access.size and _usual_step(after) == 0


def _usual_step(requests: Requests) -> float:
    return float(np.median(np.abs(np.diff(requests.addresses[0]))))


def _is_narrowed(before: Requests, after: Requests) -> bool:
    return _MUCH_CLOSER * _usual_step(after) <= _usual_step(before)


def _exchanged_threads(shape: BlockShape, axis: Axis) -> Vector:
    """Returns, for each lane of each warp of the exchanged block, the thread that it is today."""
    threads = np.arange(prod(shape)).reshape(shape[::-1]).swapaxes(2, "zy".index(axis)).ravel()
    return np.append(threads, np.arange(threads.size, warp_count(threads.size) * WARP_SIZE)).reshape(-1, WARP_SIZE)


def _first_requests(launched: Launched, accesses: Iterable[AccessTraffic]) -> dict[AccessTraffic, Requests]:
    """Returns a row for each warp of the counted block. Accesses with one base register are watched once."""
    warps, watched = warp_count(prod(launched.shape)), dict[AccessTraffic, Access]()
    by_base: dict[object, Access] = {}
    watches: dict[Trial, dict[Value, Watch]] = defaultdict(dict)
    for traffic in accesses:
        access = traffic.access
        first = watched[traffic] = by_base.setdefault((access.base, access.value.block, access.value.guard), access)
        assert isinstance(traffic.run, Trial)
        watches[traffic.run][first.value] = Watch(warps)
    runs: dict[object, Trial] = {trial: launched.once(Trials).watching(trial, own) for trial, own in watches.items()}
    bases = {
        first: _bases(first, runs[traffic.run].probes(first.value), warps)
        for traffic, first in watched.items()
        if first is traffic.access
    }
    return {
        traffic: bases[first]._replace(addresses=bases[first].addresses + traffic.access.offset)
        for traffic, first in watched.items()
    }


def _bases(access: Access, probes: Sequence[Probe], warps: int) -> Requests:
    addresses, active = np.zeros((warps, WARP_SIZE), np.int64), np.zeros((warps, WARP_SIZE), np.bool_)
    slot = _slot_of_base(access)
    for probe in probes:
        if probe.block == probes[-1].block:
            addresses[probe.warp] = np.frombuffer(probe.packed, np.int64).reshape(-1, WARP_SIZE)[slot]
            active[probe.warp] = lanes_of([probe.mask])[0]
    return Requests(addresses, active & (np.arange(WARP_SIZE) < access.rows))


def _slot_of_base(access: Access) -> int:
    """An address comes first, or after the results. The source of a copy follows its destination's base and offset."""
    first = access.instruction.operands[0]
    if isinstance(first, Address):
        return 2 if access.kind is Kind.LOAD else 0
    return len(first.items) if isinstance(first, Group) else max(access.value.opcode.bits // 64, 1)
