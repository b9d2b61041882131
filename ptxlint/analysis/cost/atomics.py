"""Which atomics have many lanes of a warp on one address, so that the lanes take turns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptxlint.analysis.cost.traffic import Site, Traffic
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.dryrun.taint import MADE_UP, PER_LANE, UNKNOWN
from ptxlint.analysis.dryrun.trace import Touch
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.opcodes import Kind

_FEWEST_LANES = 8
_COMBINABLE = ("add", "min", "max", "and", "or", "xor", "inc", "dec")
"""A warp could combine these itself. An exchange, or a compare-and-swap, is how a lock or a retry is made."""


class Contention(NamedTuple):
    site: Site
    operation: str
    lanes: float
    """On one address, on average."""
    cost: float
    is_certain: bool
    """False where data decides which lanes take part, or an argument which of them share an address."""


def contended_atomics(launched: Launched) -> Iterator[Contention]:
    for site in launched.once(Traffic).counts:
        access = site.access
        operation = next((name for name in _COMBINABLE if name in access.value.opcode.qualifiers), None)
        if access.kind is not Kind.ATOMIC or operation is None or site.taint & (PER_LANE | UNKNOWN):
            continue
        lanes, addresses = np.array(site.weights) @ np.array([_lanes_and_addresses(it) for it in site.touches])
        if lanes >= _FEWEST_LANES * addresses and not _is_combined(launched.kernel, site, operation):
            is_shared_for_sure = not site.taint & MADE_UP or launched.facts.lanes.of(access.base).is_warp_uniform
            is_certain = is_shared_for_sure and not site.control & PER_LANE
            cost = launched.once(Work).share_of_traffic(lanes - addresses)
            yield Contention(site, operation, lanes / addresses, cost, is_certain)


def _lanes_and_addresses(touch: Touch) -> tuple[int, int]:
    """Both are summed over warps."""
    threads = np.flatnonzero(touch.mask)
    return threads.size, len(set(zip((threads // WARP_SIZE).tolist(), touch.bases[threads].tolist(), strict=True)))


def _is_combined(kernel: Kernel, site: Site, operation: str) -> bool:
    """ptxas makes one atomic of a warp's where it can prove one address, for 32-bit integers and for counting."""
    value = site.access.value
    is_integer, operand = not value.opcode.is_float, value.args[1]
    counts_lanes = is_integer and operation == "add" and operand.op == "const" and operand.number == 1
    if counts_lanes and site.space == "shared" and site.width == 4:
        # `ATOMS.POPC.INC` counts the lanes on each address, with no vote.
        return True
    if kernel.machine is not None:
        return site.access.instruction.line in kernel.machine.vote_lines
    return is_integer and operation not in ("inc", "dec") and (site.width == 4 or operand.op == "const")
