"""Whether exchanging the x axis of a block with another one would remove most of a kernel's wasted traffic.

The exchange gives the same threads the same addresses, and only groups them into other warps. So it is tried by
reordering the lanes of the dry run.
"""

from collections.abc import Collection
from functools import partial
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from ptxlint.analysis.cost.traffic import Count, Site, Traffic, excess_of, measure
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.dryrun.inputs import lane_count
from ptxlint.analysis.dryrun.taint import PER_LANE
from ptxlint.analysis.dryrun.trace import Mask, Vector
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.vectors import WARP_SIZE

_MOST_LEFT = 0.45
_MUCH_CLOSER = 8


class Swap(NamedTuple):
    axis: Literal["y", "z"]
    cleared: Collection[Site]
    """The wasteful accesses that would be so no longer, or far less. They are in the order of the code."""
    left: list[Site]
    """The accesses that would be wasteful afterwards."""
    narrowed: Collection[Site]
    """Those of them whose lanes would lie much closer, as at `pixels[x, y, 0]`, where only a pixel would part them."""
    cost: float
    pays: bool
    """False where it would only move the waste to other accesses, as in a transpose."""


def best_swap(launched: Launched) -> Swap | None:
    """None if no exchange clears any access."""
    counts = launched.once(Traffic).counts.items()
    # A tile's lanes are placed by the instruction, whatever the axes are.
    before = {site: count for site, count in counts if not site.taint & PER_LANE and site.access.tile is None}
    best, least = None, float("inf")
    axes: tuple[Literal["y", "z"], ...] = ("y", "z")
    for number, axis in enumerate(axes, 1):
        if launched.shape[number] == 1 or not excess_of(before.values()):
            continue
        threads = np.arange(prod(launched.shape)).reshape(launched.shape[::-1]).swapaxes(2, 2 - number).ravel()
        order = np.append(threads, np.arange(threads.size, lane_count(launched.shape)))
        after = measure(list(before), partial(_reordered, order))
        cleared = dict.fromkeys(site for site, count in before.items() if _is_cleared(count, after[site]))
        if cleared and (excess := excess_of(after.values())) < least:
            cost = launched.once(Work).share_of_traffic(sum(before[site].excess for site in cleared))
            left = [site for site, count in after.items() if count.is_wasteful and site not in cleared]
            narrowed = {site for site in left if _is_narrowed(before[site], order)}
            judged = [site for site in before if site not in narrowed]
            pays = excess_of(map(after.__getitem__, judged)) <= _MOST_LEFT * excess_of(map(before.__getitem__, judged))
            best, least = Swap(axis, cleared, left, narrowed, cost, pays), excess
    return best


def _is_cleared(before: Count, after: Count) -> bool:
    """A stencil's offsets and a complex number's two halves leave some waste in any block."""
    return before.is_wasteful and (not after.is_wasteful or after.excess <= _MOST_LEFT * before.excess)


def _is_narrowed(before: Count, order: Vector) -> bool:
    bases = before.worst.bases
    step_before, step_after = (np.median(np.abs(np.diff(it[:WARP_SIZE]))) for it in (bases, bases[order]))
    return bool(before.is_wasteful and _MUCH_CLOSER * step_after <= step_before)


def _reordered(order: Vector, addresses: Vector, active: Mask) -> tuple[Vector, Mask]:
    return addresses[:, order], active[:, order]
