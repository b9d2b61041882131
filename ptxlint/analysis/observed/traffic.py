"""Which accesses of a real launch took far more sectors or wavefronts than they needed.

The executor counts the PTX as it is written. Where ptxas merges shared accesses into a wider one, the sampled requests
are counted again at that width.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.deciders import Decider, decider_of
from ptxlint.analysis.cost.flow import lanes_of
from ptxlint.analysis.cost.merges import Merges
from ptxlint.analysis.cost.requests import Request, count
from ptxlint.analysis.cost.sectors import Pattern
from ptxlint.analysis.cost.traffic import CONTIGUOUS_SECTORS, LEAST_EXCESS, may_pair
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.dryrun.trace import Vector
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Sample, Space, Traffic


class Measured(NamedTuple):
    """Sums over the counted blocks."""

    access: Access
    width: int
    """The bytes that a lane moves, as the machine code has it."""
    requests: int
    taken: float
    ideal: float
    request: Request
    """A typical one of those that waste."""
    cost: float

    @property
    def per_request(self) -> tuple[str, str]:
        """`taken` and `ideal`, for a message."""
        return f"{self.taken / self.requests:.3g}", f"{self.ideal / self.requests:.3g}"


def wasted_sectors(run: Run) -> Iterator[Measured]:
    counted = _accesses_in(run, "global")
    merges = Merges(run.kernel, list(counted))
    for access, traffic in counted.items():
        if traffic.taken < LEAST_EXCESS * traffic.ideal or traffic.taken <= CONTIGUOUS_SECTORS * traffic.requests:
            continue
        if all(_is_contiguous(sample, traffic.size) for sample in (traffic.worst, *traffic.samples)):
            continue
        if not merges.is_repeated_load(access) and not run.kernel.library.owns(access.value):
            yield _measured(run, access, traffic, traffic.size, traffic.taken, traffic.ideal)


def wasted_wavefronts(run: Run) -> Iterator[Measured]:
    counted = _accesses_in(run, "shared")
    merges = Merges(run.kernel, list(counted))
    for access, traffic in counted.items():
        if traffic.taken <= traffic.ideal:
            continue
        # The machine code has no shared instruction for a pointer that may lead to several spaces.
        width = traffic.size if access.space == "generic" else merges.shared_width(access)
        if not width:
            continue
        taken, ideal = float(traffic.taken), float(traffic.ideal)
        if width != traffic.size:
            recounted = _counts(access, traffic.space, traffic.samples or [traffic.worst], width)
            taken, ideal = (traffic.requests * float(each.mean()) for each in recounted)
        if taken >= LEAST_EXCESS * ideal:
            yield _measured(run, access, traffic, width, taken, ideal)


def seen_pattern(run: Run, measured: Measured) -> Pattern:
    """As much of the pattern as one request and the code tell."""
    if decider_of(run.typical, measured.access.base) in (Decider.DATA, Decider.ATOMIC):
        return Pattern.GATHER
    if measured.request.step <= measured.width:
        return Pattern.NARROW
    return Pattern.INCREMENT if measured.request.is_regular else Pattern.SCATTERED


def _accesses_in(run: Run, space: Space) -> dict[Access, Traffic]:
    """In the order of the code."""
    found = {
        access: traffic
        for traffic in run.execution.traffic
        if traffic.space == space and traffic.ideal
        for access in run.accesses(traffic.site)
        if access.space in (space, "generic")
    }
    return dict(sorted(found.items(), key=lambda pair: pair[0].value.order))


def _measured(run: Run, access: Access, traffic: Traffic, width: int, taken: float, ideal: float) -> Measured:
    cost = run.once(Work).share_of_traffic((taken - ideal) / len(run.copies(traffic.site)))
    samples = [traffic.worst, *traffic.samples]
    each_taken, _ = _counts(access, traffic.space, samples, width)
    # The picture should agree with the figures beside it, which are means.
    distances = np.abs(each_taken - taken / traffic.requests)
    sample = samples[int(distances.argmin())]
    request = Request(sample.warp, np.array(sample.addresses, np.uint64).astype(np.int64), lanes_of(sample.mask))
    return Measured(access, width, traffic.requests, taken, ideal, request, cost)


def _counts(access: Access, space: Space, samples: Sequence[Sample], width: int) -> tuple[Vector, Vector]:
    addresses = np.array([sample.addresses for sample in samples], np.uint64).astype(np.int64)
    active = np.array([lanes_of(sample.mask) for sample in samples])
    return count(space, addresses, active, width, may_pair=may_pair(access, width))


def _is_contiguous(sample: Sample, size: int) -> bool:
    """Lanes that merely sit out of a contiguous access add no traffic."""
    starts = {address - lane * size for lane, address in enumerate(sample.addresses) if sample.mask >> lane & 1}
    return len(starts) == 1
