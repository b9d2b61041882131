"""Which atomics have many lanes on one address, so that the lanes take turns, and what combining them would save.

The queues of different addresses drain side by side, and beside the kernel's other work. So the longest one sets the
kernel's time, and nothing is gained until all the long ones are shortened.
"""

from statistics import fmean
from typing import NamedTuple

from ptxlint.analysis.cost.duration import Duration, WarpCycles, known_blocks, saving
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.traffic import AccessTraffic, Traffic
from ptxlint.analysis.ir.values import is_special
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.opcodes import Kind

_FEWEST_LANES = 8
WRAPPING = ("inc", "dec")
"""These step by one, and start again at the limit that their operand gives."""
_LEAST_UNREACHED_LIMIT = 1 << 16
_COMBINABLE = ("add", "min", "max", "and", "or", "xor", *WRAPPING)
"""A warp could combine these itself. An exchange, or a compare-and-swap, is how a lock or a retry is made."""

# What one lane's turn takes on an H200, in cycles.
_FLOAT_TURN = 3.5
_INTEGER_TURN = 1.5
"""At an address that the whole grid updates, each multiprocessor also waits for the turns of all the others."""
_TURN_OF_A_BLOCK = 20
_TURN_OF_A_WARP = 6
_TURN_IN_SHARED_MEMORY = 13
"""These three include the other multiprocessors' load on the memory system."""
_NATIVE_TURN_IN_SHARED_MEMORY = 1
"""Shared memory itself updates 32-bit integers. Other types retry a compare-and-swap."""
_COMBINING = WarpCycles(latency=140, issue=4, caches=10)
"""Five shuffles and sums, each of which waits for the one before."""


class Contention(NamedTuple):
    access: Access
    space: str
    operation: str
    lanes: float
    """The mean number of turns that one warp takes at one address."""
    is_ordinary: bool
    """False where invented data decides which lanes take part, or an invented argument which share an address."""
    requests: float
    """How often one warp runs it."""
    queue: float
    """The cycles that one warp's turns take."""
    is_repeated: bool
    """True if each iteration of its loop updates the same address."""


def contended_atomics(subject: Run | Launched) -> list[Contention]:
    """Returns the atomics in which many lanes of one warp share an address."""
    return [found for found in subject.once(_queues) if found.lanes >= _FEWEST_LANES]


def thinned_atomics(subject: Run | Launched) -> list[Contention]:
    """Returns the atomics at which invented data lets a few lanes share an address. Real data may let in more."""
    return [found for found in subject.once(_queues) if 1 < found.lanes < _FEWEST_LANES and not found.is_ordinary]


def combined_atomics(subject: Run | Launched) -> list[Contention]:
    """Returns the atomics at which a warp takes few turns, but a whole grid of known size shares one address."""
    if known_blocks(subject.launched) is None:
        return []
    found = (found for found in subject.once(_queues) if found.lanes < _FEWEST_LANES and found.space == "global")
    return [queue for queue in found if _is_for_the_grid(subject.kernel, queue.access)]


def saving_of(subject: Run | Launched, atomics: list[Contention]) -> float:
    """Returns the share of the time saved if each warp takes one turn. Where it does already, 32 warps share one."""
    duration = subject.once(Duration)
    queue = sum(found.queue for found in atomics)
    left = sum(found.queue / (found.lanes if found.lanes > 1 else WARP_SIZE) for found in atomics)
    combined = duration.warp_cycles.plus(_COMBINING.times(sum(found.requests for found in atomics)))
    before = duration.cycles(duration.warp_cycles._replace(queue=queue))
    return saving(before, duration.cycles(combined._replace(queue=left)))


def costs_of(subject: Run | Launched, atomics: list[Contention]) -> list[float]:
    """Divides their saving among the atomics, by the lengths of their queues."""
    total = sum(found.queue for found in atomics)
    share = saving_of(subject, atomics) / total if total else 0
    return [share * found.queue for found in atomics]


def _queues(subject: Run | Launched) -> list[Contention]:
    found = []
    for traffic in subject.once(Traffic).accesses:
        access = traffic.access
        operations = [name for name in _COMBINABLE if name in access.value.opcode.qualifiers]
        if access.kind is not Kind.ATOMIC or not operations or _is_meant_to_wrap(access, operations[0]):
            continue
        if not _is_a_histogram(subject.typical.once(Paths), access):
            found.append(_contention(subject, traffic, operations[0]))
    return found


def _contention(subject: Run | Launched, traffic: AccessTraffic, operation: str) -> Contention:
    kernel, access = subject.kernel, traffic.access
    loop = access.value.block.loop
    paths, duration = subject.typical.once(Paths), subject.once(Duration)
    lanes, addresses = _lanes_and_addresses(traffic)
    turns = addresses if _is_combined(kernel, traffic, operation) else lanes
    requests = duration.per_warp(traffic.written.requests)
    return Contention(
        access,
        traffic.space,
        operation,
        lanes=turns / addresses,
        is_ordinary=traffic.run.is_real or (paths.is_fixed(access.base) and not paths.has_lanes_by_data(access.value)),
        requests=requests,
        queue=requests * turns * _turn(kernel, duration, traffic),
        is_repeated=loop is not None and not kernel.addresses.moves_in(access, loop),
    )


def _turn(kernel: Kernel, duration: Duration, traffic: AccessTraffic) -> float:
    access = traffic.access
    if traffic.space == "shared":
        is_native = access.size == 4 and not access.value.opcode.is_float
        return _NATIVE_TURN_IN_SHARED_MEMORY if is_native else _TURN_IN_SHARED_MEMORY
    if _is_for_the_grid(kernel, access):
        busy = min(duration.grid.blocks, duration.card.multiprocessors)
        return busy * (_FLOAT_TURN if access.value.opcode.is_float else _INTEGER_TURN)
    return _TURN_OF_A_WARP if _depends_on(kernel, access, "%tid") else _TURN_OF_A_BLOCK


def _is_for_the_grid(kernel: Kernel, access: Access) -> bool:
    """True if all blocks update the same address, whichever iteration they are in."""
    if _depends_on(kernel, access, "%ctaid", "%tid"):
        return False
    return not any(kernel.addresses.moves_in(access, loop) for loop in access.value.block.loops())


def _depends_on(kernel: Kernel, access: Access, *registers: str) -> bool:
    return any(is_special(source, *registers) for source in kernel.dependence.of(access.base))


def _lanes_and_addresses(traffic: AccessTraffic) -> tuple[float, float]:
    """Returns the means of the sampled requests."""
    requests = [addresses[active] for addresses, active in zip(*traffic.samples, strict=True)]
    return fmean(map(len, requests)), fmean(len(set(request.tolist())) for request in requests)


def _is_meant_to_wrap(access: Access, operation: str) -> bool:
    """No one atomic takes a warp's steps round a small limit."""
    limit = access.value.args[1]
    return operation in WRAPPING and limit.op == "const" and 0 <= limit.number < _LEAST_UNREACHED_LIMIT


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
    is_combinable = is_integer and operation not in WRAPPING and (access.size == 4 or operand.op == "const")
    if kernel.machine is None:
        return is_combinable
    # Neighbouring atomics share one vote, and that of a loop stands before it.
    shares_a_vote = is_combinable and bool(kernel.machine.vote_lines) and not _depends_on(kernel, access, "%tid")
    return shares_a_vote or access.instruction.line in kernel.machine.vote_lines
