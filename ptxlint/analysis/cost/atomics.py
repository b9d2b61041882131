"""Which atomics have many lanes of a warp on one address, so that the lanes take turns."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.traffic import AccessTraffic, Traffic
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.ptx.opcodes import Kind

_FEWEST_LANES = 8
_COMBINABLE = ("add", "min", "max", "and", "or", "xor", "inc", "dec")
"""A warp could combine these itself. An exchange, or a compare-and-swap, is how a lock or a retry is made."""


class Contention(NamedTuple):
    access: Access
    space: str
    operation: str
    lanes: float
    """On one address, on average."""
    cost: float
    is_ordinary: bool
    """False where data decides which lanes take part, or an argument which of them share an address."""


def contended_atomics(subject: Run | Launched) -> Iterator[Contention]:
    for traffic in subject.once(Traffic).accesses:
        access = traffic.access
        operations = [name for name in _COMBINABLE if name in access.value.opcode.qualifiers]
        if access.kind is not Kind.ATOMIC or not operations:
            continue
        lanes, addresses = _lanes_and_addresses(traffic)
        if lanes < _FEWEST_LANES * addresses or _is_combined(subject.kernel, traffic, operations[0]):
            continue
        paths = subject.typical.once(Paths)
        if _is_a_histogram(paths, access):
            continue
        is_ordinary = paths.is_fixed(access.base) and not paths.has_lanes_by_data(access.value)
        cost = subject.once(Work).share_of_traffic(traffic.written.requests * (lanes - addresses))
        yield Contention(access, traffic.space, operations[0], lanes / addresses, cost, is_ordinary)


def _lanes_and_addresses(traffic: AccessTraffic) -> tuple[float, float]:
    """Returns the means of the sampled requests."""
    requests = [addresses[active] for addresses, active in zip(*traffic.samples, strict=True)]
    return fmean(map(len, requests)), fmean(len(set(request.tolist())) for request in requests)


def _is_a_histogram(paths: Paths, access: Access) -> bool:
    """Lanes whose data picks the address cannot know that they share one, so no shuffle combines them."""
    return paths.to(access.base).load is not None


def _is_combined(kernel: Kernel, traffic: AccessTraffic, operation: str) -> bool:
    """ptxas makes one atomic of a warp's where it can prove one address, for 32-bit integers and for counting."""
    access = traffic.access
    is_integer, operand = not access.value.opcode.is_float, access.value.args[1]
    counts_lanes = is_integer and operation == "add" and operand.op == "const" and operand.number == 1
    if counts_lanes and traffic.space == "shared" and access.size == 4:
        # `ATOMS.POPC.INC` counts the lanes on each address, with no vote.
        return True
    if kernel.machine is not None:
        return access.instruction.line in kernel.machine.vote_lines
    return is_integer and operation not in ("inc", "dec") and (access.size == 4 or operand.op == "const")
