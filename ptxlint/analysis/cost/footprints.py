"""Where the lanes of each warp point when they run a memory access, in a typical launch."""

from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.lane_values import LaneValue, Origin
from ptxlint.analysis.threads.vectors import WARP_SIZE, Threads, Vector
from ptxlint.analysis.typical.warps import Warps

Request = tuple[int | None, ...]
"""The address of each lane of one warp; None for an idle lane."""


class Spread(Enum):
    FIXED = auto()
    """The distances between lanes follow from the code."""
    RUN_TIME = auto()
    """They grow with a value that only the launch decides, for which a sample stands."""
    GATHER = auto()
    """Each lane's own data is its index."""
    UNKNOWN = auto()


class Footprint(NamedTuple):
    address: LaneValue
    active: int

    @property
    def spread(self) -> Spread:
        origins = self.address.origins
        if self.address.has_known_spread:
            return Spread.RUN_TIME if origins & Origin.SCALED else Spread.FIXED
        is_gather = origins & Origin.LOADED and not origins & (Origin.TICKET | Origin.EXCHANGED)
        return Spread.GATHER if is_gather else Spread.UNKNOWN


def footprints(warps: Warps, access: Access) -> list[Footprint]:
    """One for each moment at which some thread runs it."""
    found = []
    for moment in warps.moments(access.value.block):
        if active := moment.active(access.value.block, access.value.guard):
            found.append(Footprint(moment.samples.of(access.base), active))
    return found


def requests(threads: Threads, offsets: Vector, active: int) -> list[Request]:
    """Of each warp that has an active lane, counted from the first thread's address."""
    return [
        tuple(offset if lanes >> lane & 1 else None for lane, offset in enumerate(offsets.items[at : at + WARP_SIZE]))
        for at, lanes in zip(threads.warp_starts, threads.warps_of(active), strict=True)
        if lanes
    ]


@lru_cache(maxsize=1 << 10)
def lane_step(request: Request) -> int:
    """The commonest distance from one active lane to the next that has another address."""
    addresses = [address for address in request if address is not None]
    steps = [abs(b - a) for a, b in pairwise(addresses) if a != b]
    return max(steps, key=steps.count, default=0)
