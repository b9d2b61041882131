"""The sectors and wavefronts that each global and shared access took, and which accesses took far more than they need.

The figures are the executor's: those of one real run, or of a launch's invented cases as `Work` weighs them. It counts
the PTX as it is written. Where ptxas merges shared accesses into a wider one, the sampled requests are counted again.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.merges import Merges
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.requests import ROW_OF_BANKS, SECTOR_BYTES, WORD_BYTES, Request, Requests, Vector, count
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.execute import results
from ptxlint.ptx.opcodes import Form, Kind

_LEAST_EXCESS = 1.9
"""The multiple of its ideal from which an access is wasteful."""
_DEEP_EXCESS = 3.5
_CONTIGUOUS_SECTORS = 5
"""What a warp of adjacent floats may touch."""


class Usage(NamedTuple):
    """What some requests ask of the memory system."""

    space: str
    width: int
    """The bytes that a lane moves at once."""
    requests: float
    taken: float
    """Sectors or wavefronts."""
    ideal: float

    @property
    def excess(self) -> float:
        return self.taken - self.ideal

    @property
    def is_wasteful(self) -> bool:
        fewest = _CONTIGUOUS_SECTORS if self.space == "global" else 0
        return self.taken > fewest * self.requests and self.taken >= _LEAST_EXCESS * self.ideal

    @property
    def per_request(self) -> tuple[str, str]:
        """`taken` and `ideal`, for a message."""
        return f"{self.taken / self.requests:.3g}", f"{self.ideal / self.requests:.3g}"


class AccessTraffic:
    """The requests of one access to one space."""

    def __init__(self, access: Access, run: Run, counts: results.Traffic, weight: float) -> None:
        self.access = access
        self.run = run
        self.space = counts.space
        self.written = Usage(
            counts.space, counts.size, weight * counts.requests, weight * counts.taken, weight * counts.ideal
        )
        """As the PTX has the access."""
        self._counts = counts

    @cached_property
    def samples(self) -> Requests:
        return Requests.of(self._counts.samples)

    @cached_property
    def worst(self) -> Request:
        """The first of the requests that waste the most."""
        return Requests.of([self._counts.worst]).row(0)

    @property
    def only_has_idle_lanes(self) -> bool:
        """True if lanes merely sit out of one or two contiguous stretches of global memory, which adds no traffic."""
        if self.space != "global" or self.worst.active.all():
            return False
        starts = self.worst.addresses - self.access.size * np.arange(WARP_SIZE)
        return len(set(starts[self.worst.active].tolist())) <= 2

    def recounted(self, requests: Requests, width: int = 0) -> Usage:
        """Returns the usage if the access made requests like these, at this width or else at that of the PTX."""
        taken, ideal = self._count(requests, width or self.written.width)
        scale = self.written.requests / max(int(np.count_nonzero(taken)), 1)
        return self.written._replace(
            width=width or self.written.width, taken=scale * int(taken.sum()), ideal=scale * int(ideal.sum())
        )

    def example(self, usage: Usage) -> Request:
        """Returns the request that is nearest to the mean, so that a picture agrees with the figures beside it."""
        requests = Requests.of([self._counts.worst, *self._counts.samples])
        taken, ideal = self._count(requests, usage.width)
        distances = np.where(taken > ideal, np.abs(taken - usage.taken / usage.requests), np.inf)
        return requests.row(int(distances.argmin()))

    def _count(self, requests: Requests, width: int) -> tuple[Vector, Vector]:
        may_pair = width > WORD_BYTES and self.access.kind is Kind.LOAD and self.access.form is Form.SCALAR
        return count(self.space, requests, width, may_pair=may_pair)


class Waste(NamedTuple):
    traffic: AccessTraffic
    usage: Usage
    """As the machine code has the access."""
    needs_many_lanes: bool
    """True if data picks the lanes that take part, and fewer of them would waste nothing."""
    excess: Demand
    """What it would no longer ask for if its lanes were adjacent."""
    cost: float = 0
    """Its part of what the kernel would save if no access to its space were wasteful."""

    @property
    def access(self) -> Access:
        return self.traffic.access


class Traffic:
    def __init__(self, subject: Run | Launched) -> None:
        self._kernel = subject.kernel
        self._work = subject.once(Work)
        self._wastes: dict[str, list[Waste]] = {}
        self.launched = subject.typical
        """The launch whose facts explain the traffic."""
        self.accesses = list(self._counted_accesses())
        """In the order of the code. Those that only threads at the edge of the data reach are left out."""

    def in_space(self, space: str) -> list[AccessTraffic]:
        return [traffic for traffic in self.accesses if traffic.space == space]

    def wastes(self, space: str) -> list[Waste]:
        """Returns the accesses that take about twice what they need, or more."""
        if space not in self._wastes:
            found = (self._waste(traffic) for traffic in self.in_space(space) if traffic.written.excess)
            self._wastes[space] = self._weighed([waste for waste in found if waste])
        return self._wastes[space]

    def as_compiled(self, traffic: AccessTraffic) -> Usage | None:
        """Returns None if ptxas drops the access, or merges it into an earlier one."""
        width = self._kernel.once(Merges).width(traffic.access)
        if width == traffic.access.size:
            return traffic.written
        return traffic.recounted(traffic.samples, width) if width else None

    def _waste(self, traffic: AccessTraffic) -> Waste | None:
        is_thinned = self._is_thinned_by_invented_data(traffic)
        if not (traffic.written.is_wasteful or is_thinned) or (usage := self.as_compiled(traffic)) is None:
            return None
        excess = self._excess_on_chip(traffic, usage)
        if is_thinned and not usage.is_wasteful:
            usage = traffic.recounted(traffic.worst.alone, usage.width)
        if not usage.is_wasteful or traffic.only_has_idle_lanes or self._kernel.library.owns(traffic.access.value):
            return None
        return Waste(traffic, usage, is_thinned and usage.taken < _DEEP_EXCESS * usage.ideal, excess)

    def _excess_on_chip(self, traffic: AccessTraffic, usage: Usage) -> Demand:
        if traffic.space == "shared":
            return Demand(wavefronts=usage.excess)
        fewest = max(usage.requests, usage.ideal * SECTOR_BYTES / ROW_OF_BANKS)
        wavefronts = max(self._work.traffic(traffic.access).wavefronts - fewest, 0)
        return Demand(wavefronts=wavefronts, l2_sectors=0 if traffic.access.kind is Kind.LOAD else usage.excess)

    def _weighed(self, wastes: list[Waste]) -> list[Waste]:
        by_array: dict[object, list[Waste]] = defaultdict(list)
        for waste in wastes:
            by_array[self._kernel.aliasing.arrays(waste.access), waste.access.kind].append(waste)
        excesses = {waste: excess for group in by_array.values() for waste, excess in self._with_unused_sectors(group)}
        scale = self._work.saved_fraction(sum(excesses.values(), Demand()))
        return [
            waste._replace(excess=excesses[waste], cost=scale * self._work.share_of(excesses[waste]))
            for waste in wastes
        ]

    def _with_unused_sectors(self, wastes: list[Waste]) -> Iterator[tuple[Waste, Demand]]:
        """One access may use what another fetched, so those to one array share the sectors that none of them needs."""
        moved = sum(self._work.traffic(waste.access).dram_sectors for waste in wastes)
        unused = max(moved - sum(waste.usage.ideal for waste in wastes), 0)
        spread = sum(waste.usage.excess for waste in wastes)
        for waste in wastes:
            sectors = unused * waste.usage.excess / spread
            is_load = waste.access.kind is Kind.LOAD
            yield waste, waste.excess + Demand(l2_sectors=sectors if is_load else 0, dram_sectors=sectors)

    def _is_thinned_by_invented_data(self, traffic: AccessTraffic) -> bool:
        """Real data may let in more lanes, or fewer. So the worst request counts, and a slight waste is not sure."""
        return not traffic.run.is_real and self.launched.once(Paths).has_lanes_by_data(traffic.access.value)

    def _counted_accesses(self) -> Iterator[AccessTraffic]:
        for access in self._kernel.accesses:
            counted = self._work.counted(access.value.block)
            if counted is None or counted.is_at_edge or not (site := counted.run.site(access.instruction)):
                continue
            for counts in counted.run.once(_by_site).get(site, ()):
                if counts.ideal and access.space in (counts.space, "generic"):
                    yield AccessTraffic(access, counted.run, counts, counted.weight / len(counted.run.copies(site)))


def _by_site(run: Run) -> dict[results.Site, list[results.Traffic]]:
    found: dict[results.Site, list[results.Traffic]] = {}
    for counts in run.execution.traffic:
        found.setdefault(counts.site, []).append(counts)
    return found
