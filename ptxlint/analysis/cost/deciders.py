"""What makes a value differ between the lanes of a warp: their index, a random number, their data or an atomic.

An execution shows that lanes differ, and the code says why. The walk goes back through each operand that is not known
to be the same for a whole warp, with the conditions of the joins and loops on its way.
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto

from ptxlint.analysis.cases.randomness import random_values
from ptxlint.analysis.ir.values import Value, whole
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Sample
from ptxlint.ptx.opcodes import Kind

_MOST_FOLLOWED = 256


class Decider(Enum):
    """What makes the lanes of a warp disagree."""

    INDEX = auto()
    """The thread's index, or nothing at all."""
    SMOOTH = auto()
    """A floating-point function of the index, on which neighbours mostly agree."""
    RANDOM = auto()
    """A number that the kernel draws. Lanes disagree alike for all seeds."""
    DATA = auto()
    ATOMIC = auto()


def decider_of(launched: Launched, value: Value, run: Run) -> Decider:
    """`run` shows which loads give a whole warp one element, where the code does not prove it."""
    lanes, broadcasts = launched.facts.lanes, run.once(_broadcast_loads)
    random = launched.kernel.once(random_values)

    def may_differ(value: Value) -> bool:
        return not lanes.of(value).is_warp_uniform

    def is_lane_data(value: Value) -> bool:
        if value.opcode.kind is Kind.LOAD and launched.kernel.library.owns(whole(value)):
            return False  # A sine's table is part of the function.
        return (value.opcode.kind is Kind.LOAD or value.op in ("call", "tex")) and whole(value) not in broadcasts

    def is_random(value: Value) -> bool:
        return whole(value) in random or value in random

    def sources_up_to(is_end: Callable[[Value], bool]) -> list[Value]:
        def operands(value: Value) -> Iterable[Value]:
            return () if is_end(value) else filter(may_differ, lanes.inputs(value))

        return list(walk(filter(may_differ, [value]), operands, _MOST_FOLLOWED))

    # A warp may agree on an element only because its invented indices do, so that load's address is followed too.
    sources = sources_up_to(lambda source: is_lane_data(source) or is_random(source))
    if any(_is_set_by_other_threads(launched, source) for source in sources):
        return Decider.ATOMIC
    if any(is_lane_data(source) and not is_random(source) for source in sources):
        return Decider.DATA
    if any(map(is_random, sources)):
        return Decider.RANDOM
    is_cut_short = len(sources) >= _MOST_FOLLOWED
    if is_cut_short and any(may_differ(read) and is_lane_data(read) for read in launched.kernel.dependence.of(value)):
        return Decider.DATA
    computed = sources_up_to(lambda source: source.opcode.kind is Kind.LOAD)
    is_of_index = any(source.op == "special" for source in computed)
    return Decider.SMOOTH if is_of_index and any(source.opcode.is_float for source in computed) else Decider.INDEX


def _broadcast_loads(run: Run) -> set[Value]:
    """Returns the plain loads whose lanes all asked for one address, in each request that was sampled."""
    found = set[Value]()
    for traffic in run.execution.traffic:
        if traffic.taken == traffic.requests and all(map(_has_one_address, traffic.samples)):
            loads = (access for access in run.accesses(traffic.site) if access.kind is Kind.LOAD and access.is_plain)
            found.update(load.value for load in loads)
    return found


def _has_one_address(sample: Sample) -> bool:
    return len({address for lane, address in enumerate(sample.addresses) if sample.mask >> lane & 1}) == 1


def _is_set_by_other_threads(launched: Launched, value: Value) -> bool:
    """Old code marks shared memory volatile only to keep the lanes of a warp in step."""
    accesses = launched.kernel.accesses_of.get(value, ())
    return any(access.kind is Kind.ATOMIC or (not access.is_plain and access.space != "shared") for access in accesses)
