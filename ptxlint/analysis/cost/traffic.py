"""The sectors and wavefronts of each global and shared access, summed over the dry run.

All accesses are counted together, a few large arrays at a time, and unrolled copies of an access are counted once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.frequency import Frequency
from ptxlint.analysis.cost.requests import SECTOR_BYTES, WORD_BYTES, Request, count
from ptxlint.analysis.dryrun.memory import made_up_data
from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import CHOSEN, LANE_DATA, LOADED, PER_LANE
from ptxlint.analysis.dryrun.trace import Mask, Touch, Vector, varies_in_a_warp
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.opcodes import Form, Kind

LEAST_EXCESS = 1.9
"""The multiple of its ideal from which an access is faulty."""
CONTIGUOUS_SECTORS = 5
"""What a warp of adjacent floats may touch."""
_LEAST_EXCESS_BY_DATA, _CHOSEN_SECTORS = 1.5, 2
_LANES_AT_ONCE = 1 << 16

Change = Callable[[Vector, Mask], tuple[Vector, Mask]]
"""Tries a remedy: it takes and gives addresses and masks, with a row for each execution."""


@dataclass(eq=False)
class Site:
    """One access, with its executions."""

    access: Access
    space: str
    width: int
    """The bytes that a lane moves at once."""
    touches: list[Touch] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    taint: int = 0
    """Of its addresses."""
    control: int = 0
    """The taint of the conditions that lead to it."""

    @property
    def may_pair(self) -> bool:
        return may_pair(self.access, self.width)


class Count(NamedTuple):
    """Sums over all executions of a site."""

    site: Site
    requests: float
    taken: float
    ideal: float
    worst: Touch

    @property
    def excess(self) -> float:
        return self.taken - self.ideal

    @property
    def is_wasteful(self) -> bool:
        """An index that data gives has lower marks, since a few iterations of made-up data spread it only a little."""
        taint = self.site.taint
        if self.site.space == "shared":
            return self.taken >= (_LEAST_EXCESS_BY_DATA if taint & LANE_DATA else LEAST_EXCESS) * self.ideal > 0
        fewest = _CHOSEN_SECTORS if taint & CHOSEN else CONTIGUOUS_SECTORS
        return self.taken > fewest * self.requests and self.taken >= LEAST_EXCESS * self.ideal

    @property
    def per_request(self) -> tuple[str, str]:
        """`taken` and `ideal`, for a message."""
        return f"{self.taken / self.requests:.3g}", f"{self.ideal / self.requests:.3g}"


class Traffic:
    def __init__(self, launched: Launched) -> None:
        frequency = launched.once(Frequency)
        sites: dict[tuple[Access, str], Site] = {}
        for touch in launched.once(dry_run).events:
            if (
                isinstance(touch, Touch)
                and touch.space in ("global", "shared")
                and not frequency.is_at_edge(touch.visit)
            ):
                key = touch.access, touch.space
                site = sites.get(key) or sites.setdefault(key, Site(*key, touch.access.size))
                weight = frequency.weight(touch.visit)
                if touch.may is not touch.mask and touch.control & PER_LANE:
                    # Real data may let in every lane. The made-up data only says how much the access counts.
                    weight *= int(np.count_nonzero(touch.mask)) / max(int(np.count_nonzero(touch.may)), 1)
                    touch = replace(touch, mask=touch.may)
                site.touches.append(_scattered(touch) if touch.taint & LOADED else touch)
                site.weights.append(weight)
                site.taint |= touch.taint
                site.control |= touch.control
        self.counts = measure(sorted(sites.values(), key=lambda site: site.access.value.order))
        """In the order of the code, and with the widths that the PTX has."""

    def in_space(self, space: str) -> list[Site]:
        return [site for site in self.counts if site.space == space]


def may_pair(access: Access, width: int) -> bool:
    """True if shared memory serves twice as many lanes at a time, where they come in pairs."""
    return width > WORD_BYTES and access.kind is Kind.LOAD and access.form is Form.SCALAR


def measure(sites: Sequence[Site], change: Change | None = None, *, moves_bytes: bool = False) -> dict[Site, Count]:
    """`moves_bytes` says that `change` depends on the addresses themselves, and not only on their distances."""
    patterns: dict[tuple[str, int, bool], dict[object, tuple[Touch, int]]] = defaultdict(dict)
    keys: list[list[object]] = []
    for site in sites:
        # Moving every lane by whole sectors or words changes no count.
        period = SECTOR_BYTES if site.space == "global" else max(site.width, WORD_BYTES)
        offset = site.access.offset if moves_bytes else site.access.offset % period
        keys.append([(id(touch.bases), id(touch.mask), offset) for touch in site.touches])
        patterns[site.space, site.width, site.may_pair].update(
            zip(keys[-1], ((touch, offset) for touch in site.touches), strict=True)
        )
    totals = {
        kind: dict(zip(alike, _totals(*kind, list(alike.values()), change), strict=True))
        for kind, alike in patterns.items()
    }
    counts = {}
    for site, own in zip(sites, keys, strict=True):
        rows = [totals[site.space, site.width, site.may_pair][key] for key in own]
        requests = taken = ideal = 0.0
        worst, most = site.touches[0], 0.0
        for touch, weight, row in zip(site.touches, site.weights, rows, strict=True):
            requests, taken, ideal = requests + weight * row[0], taken + weight * row[1], ideal + weight * row[2]
            if row[1] - row[2] > most:
                worst, most = touch, row[1] - row[2]
        counts[site] = Count(site, requests, taken, ideal, worst)
    return counts


def worst_request(site: Site, touch: Touch) -> Request:
    addresses, active = (touch.bases + site.access.offset).reshape(-1, WARP_SIZE), touch.mask.reshape(-1, WARP_SIZE)
    taken, ideal = count(site.space, addresses, active, site.width, may_pair=site.may_pair)
    warp = int(np.argmax(2 * taken - ideal))
    return Request(warp, addresses[warp], active[warp])


def excess_of(counts: Iterable[Count]) -> float:
    return sum(each.excess for each in counts if each.is_wasteful)


def _scattered(touch: Touch) -> Touch:
    """Made-up data and arguments can give every lane the same index, as `node >> 32` does. Real data does not."""
    if touch.bases[0] != touch.bases[1] or varies_in_a_warp(touch.bases):
        return touch
    indices = made_up_data(np.arange(touch.bases.size), "u32")
    return replace(touch, bases=touch.bases + indices * touch.access.size)


def _totals(
    space: str, width: int, may_pair: bool, patterns: list[tuple[Touch, int]], change: Change | None
) -> Iterator[list[int]]:
    """Requests, sectors or wavefronts, and their ideal, for each pattern."""
    at_once = max(_LANES_AT_ONCE // patterns[0][0].mask.size, 1)
    for start in range(0, len(patterns), at_once):
        part = patterns[start : start + at_once]
        addresses = np.array([touch.bases for touch, _ in part]) + np.array([[offset] for _, offset in part])
        active = np.array([touch.mask for touch, _ in part])
        if change:
            addresses, active = change(addresses, active)
        taken, ideal = count(space, addresses, active, width, may_pair=may_pair)
        yield from np.stack([taken > 0, taken, ideal]).reshape(3, len(part), -1).sum(axis=2).T.tolist()
