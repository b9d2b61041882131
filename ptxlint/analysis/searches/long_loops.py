"""What a case loses by cutting a loop: the last iteration, which may leave an array or skip a prefetch."""

from collections.abc import Callable, Iterable, Sequence

from ptxlint.analysis.cases.case import invented_inputs
from ptxlint.analysis.cases.grids import FIRST_BLOCK
from ptxlint.analysis.cases.loops import Purpose
from ptxlint.analysis.confirm import place_of
from ptxlint.analysis.faults.overruns import Overrun
from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.block import BlockShape

LONG_EFFORT = 8
LOOP_IS_TOO_LONG = "overruns are looked for in only the first iterations of a long loop"


def with_longer_loops(trial: Trial) -> Trial:
    """Returns the trial itself, unless it cut a loop of a fixed count."""
    longer = trial.case._replace(effort=LONG_EFFORT, is_counted=False)
    return trial.launched.once(Trials).of(longer) if trial.has_cut_a_fixed_loop else trial


def unfinished_walks(trial: Trial, accesses: Sequence[Access]) -> list[tuple[Loop, Access]]:
    """Returns each loop of a fixed count that the trial cut, with each access that moves through its array there."""
    addresses = trial.kernel.addresses
    return [
        (bounded.loop, access)
        for bounded in trial.cut_loops
        for access in accesses
        if bounded.is_fixed
        and access.value.block in bounded.loop
        and addresses.moves_in(access, bounded.loop)
        and not invented_inputs(trial.launched, access.base)
    ]


def cuts_between(trial: Trial, operations: Sequence[Value]) -> list[Loop]:
    """Returns the cut loops that end between these, or that steer them from outside, as they do their remainders."""
    loops = [bounded.loop for bounded in trial.cut_loops if bounded.purpose is not Purpose.OTHER]
    loops = [loop for loop in loops if not all(operation.block in loop for operation in operations)]
    blocks = [operation.block for operation in operations]
    steering = trial.kernel.dependence.loops_behind(*blocks) if loops else ()
    first, last = min(block.index for block in blocks), max(block.index for block in blocks)
    return [
        loop for loop in loops if loop in steering or (loop.header.index <= last and first <= loop.blocks[-1].index)
    ]


def misses_a_last_iteration(trial: Trial, operations: Sequence[Value]) -> bool:
    """True if a cut loop ends between these, and tests its counter before one of them or before a barrier.

    Under `if (k + 1 < tiles)` a real last iteration stores no next tile, but the one at which the loop was cut did.
    """
    kernel = trial.kernel
    for loop in cuts_between(trial, operations):
        barriers = [barrier for barrier in kernel.values_of("bar", "barrier") if barrier.block in loop]
        conditions = {test for value in (*operations, *barriers) for test in kernel.gates.conditions_before(value)}
        for condition in conditions - {block.condition for block in loop.exits}:
            if not kernel.counters.of(loop).linear.keys().isdisjoint(behind(condition, is_arithmetic)):
                return True
    return False


def overruns_in_cut_iterations(
    trial: Trial,
    accesses: Sequence[Access],
    find: Callable[[Trial], Iterable[Overrun]],
    blocks: tuple[BlockShape, ...] = (),
) -> list[tuple[Trial, Overrun]]:
    """Runs the loops of these accesses' unfinished walks whole, in `blocks` or else in the trial's own.

    Where even that is cut, the kernel says so.
    """
    kernel, walks = trial.kernel, unfinished_walks(trial, accesses)
    if not walks:
        return []
    loops, blocks = frozenset(loop for loop, _ in walks), blocks or trial.case.blocks or (FIRST_BLOCK,)
    case = trial.case._replace(blocks=blocks, is_counted=False, effort=LONG_EFFORT, whole_loops=loops)
    longer = trial.launched.once(Trials).of(case)
    if longer.execution.ending == "stopped" or any(map(longer.has_cut, loops)):
        kernel.left_out.setdefault(LOOP_IS_TOO_LONG, walks[0][1].instruction)
    places = {place_of(kernel, [access.value]) for _, access in walks}
    return [(longer, overrun) for overrun in find(longer) if place_of(kernel, overrun.operations[:1]) in places]
