"""The sets of cases that may vote on a fault. A case votes only if it reaches the fault's source lines."""

from collections.abc import Callable, Collection, Iterable, Iterator

from ptxlint.analysis.cases.case import Sizing
from ptxlint.analysis.cases.variants import in_one_block, with_small_numbers
from ptxlint.analysis.confirm import Fault
from ptxlint.analysis.faults.shape_errors import shape_errors
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.searches.long_loops import LONG_EFFORT
from ptxlint.analysis.trials import Trial, Trials


def alone(trial: Trial, _: Fault) -> list[Trial]:
    """For a case that was made to show the fault."""
    return [trial]


def most_typical(trial: Trial, fault: Fault, sizings: Iterable[Sizing], is_odd: Callable[[Trial], bool]) -> list[Trial]:
    """Returns the trial at these sizes. One that ends early, has a shape error or is odd yields to the others."""

    def oddness(voter: Trial) -> tuple[bool, ...]:
        overruns, unwritten = voter.once(shape_errors)
        return voter.execution.ending != "finished", bool(overruns), bool(unwritten), is_odd(voter)

    resized = trial.launched.once(Trials).resized(trial, sizings)
    present = [voter for voter in resized if voter is trial or voter.has_reached_copies_of(fault.operations)]
    least_odd = min(map(oddness, present))
    return [voter for voter in present if oddness(voter) == least_odd]


def least_and_all_sizes(trial: Trial, fault: Fault, block: int, kept: Collection[Value]) -> Iterator[Trial]:
    """Yields the trial, then this block of it at the least numbers that reach the fault, and at every size.

    Sizes that do not suit a kernel cause overruns and unwritten reads, so on those all these must agree. The sizes in
    `kept` stay as the trial has them. If no small number reaches the fault, nobody votes.
    """
    launched, trials = trial.launched, trial.launched.once(Trials)
    case = in_one_block(launched, trial.case, block, fault.operations, {size: trial.numbers.get(size) for size in kept})
    if trial.has_cut_a_fixed_loop:
        # A loop that is cut leaves wrong numbers behind it, which may be indices.
        case = case._replace(effort=LONG_EFFORT)
    small = map(trials.of, with_small_numbers(launched, case, trial.numbers, fault.operations))
    if least := next((voter for voter in small if _has_reached_its_kind(voter, fault)), None):
        yield from (trial, least)
        resized = (trials.of(case._replace(sizing=sizing)) for sizing in Sizing)
        yield from (voter for voter in resized if voter.has_reached_copies_of(fault.operations))


def _has_reached_its_kind(trial: Trial, fault: Fault) -> bool:
    """With no line information, any such access of the same array may be a copy that unrolling made."""
    kernel = trial.kernel
    own = kernel.accesses_of[fault.operations[0]][-1]
    if own.instruction.location:
        return trial.has_reached_copies_of(fault.operations)
    alike = (access for access in kernel.accesses if access.kind is own.kind and trial.has_reached(access.instruction))
    return any(kernel.aliasing.identities(access) == kernel.aliasing.identities(own) for access in alike)
