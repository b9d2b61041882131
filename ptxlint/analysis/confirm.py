"""Decides whether a fault that an invented case shows is the code's own.

A fault that depends on nothing invented is proven. On any other the cases that its detector names take a vote: it is
likely if enough of them show it at the same place, and otherwise possible. Where the block is a guess, a finding is no
surer than it is under each other plausible block.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Generic, NamedTuple, Protocol, TypeVar

from ptxlint.analysis.cases.case import invented_inputs, tests_an_open_pointer
from ptxlint.analysis.cases.loops import Purpose
from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.faults.premises import Premises
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import Trial
from ptxlint.core.block import BlockShape
from ptxlint.core.finding import Confidence

UNANIMOUS = 1


class Fault(Protocol):
    @property
    def operations(self) -> Sequence[Value]:
        """The accesses that it is about."""


Found = TypeVar("Found", bound=Fault)


class Detector(NamedTuple, Generic[Found]):
    find: Callable[[Run], Iterable[Found]]
    premises: Callable[[Kernel, Found], Premises]
    voters: Callable[[Trial, Found], Iterable[Trial]]
    """Names the cases that vote on a fault which a trial shows."""
    quorum: Callable[[Found], float] = lambda _: UNANIMOUS
    """The share of the votes from which a fault is likely."""
    gravity: Callable[[Found], tuple[int, ...]] = lambda _: ()
    """Ranks the forms that one fault takes. The gravest form that a quorum shows is reported."""


class Confirmed(NamedTuple, Generic[Found]):
    fault: Found
    trial: Trial
    """The first of the voters that show it."""
    confidence: Confidence


def confirmed(
    launched: Launched, detector: Detector[Found], suspects: Iterable[tuple[Trial, Found]]
) -> list[Confirmed[Found]]:
    """Returns a verdict for each place. A fault has none if no voter shows it, or if all must and one does not.

    A place whose fault is only possible is voted on again for each further suspect there.
    """
    verdicts: dict[Hashable, Confirmed[Found]] = {}
    faults_of = cache(partial(by_place, detector))
    for trial, fault in suspects:
        place = place_of(launched.kernel, fault.operations)
        if place in verdicts and verdicts[place].confidence is not Confidence.POSSIBLE:
            continue
        if _is_proven(launched, trial, detector.premises(launched.kernel, fault)):
            verdicts[place] = Confirmed(fault, trial, Confidence.PROVEN)
            continue
        ballots = ((voter, faults_of(voter).get(place)) for voter in detector.voters(trial, fault))
        if verdict := _vote(detector, fault, ballots):
            verdicts[place] = verdict
    return list(verdicts.values())


def place_of(kernel: Kernel, operations: Iterable[Value]) -> Hashable:
    """Equal for the copies that unrolling made of some accesses, but not for two arrays on one line."""
    accesses = (kernel.accesses_of[operation][-1] for operation in operations)
    return tuple((place_in_source(access.instruction), kernel.aliasing.identities(access)) for access in accesses)


def by_place(detector: Detector[Found], trial: Trial) -> dict[Hashable, Found]:
    """Returns the gravest fault that the trial shows at each place."""
    faults: dict[Hashable, Found] = {}
    for fault in sorted(detector.find(trial), key=detector.gravity, reverse=True):
        faults.setdefault(place_of(trial.kernel, fault.operations), fault)
    return faults


def _is_proven(launched: Launched, trial: Trial, premises: Premises) -> bool:
    """A pin is a guess even where no input counts as invented, as when it makes a pointer null."""
    if trial.launched is not launched or not launched.is_known or trial.case.pins:
        return False
    if premises.needs_several_blocks and not all(launched.launch.grid):
        return False
    conditions = [node for operation in premises.operations for node in (operation.block, operation.guard)]
    nodes = [*conditions, *premises.numbers]
    if invented_inputs(launched, *nodes) or tests_an_open_pointer(launched, premises.operations):
        return False
    return not rests_on_a_cut_loop(trial, premises.operations, nodes)


def rests_on_a_cut_loop(trial: Trial, operations: Sequence[Value], nodes: Sequence[Value | Block | None]) -> bool:
    """A loop of a fixed count that was cut leaves wrong numbers in what it computes, and in the arrays that it uses."""
    cut = [bounded for bounded in trial.cut_loops if bounded.is_fixed and not _is_cut_after(bounded.loop, operations)]
    loops = trial.kernel.dependence.loops_behind(*nodes) if cut else ()
    return any(bounded.purpose is not Purpose.OTHER or bounded.loop in loops for bounded in cut)


def _is_cut_after(loop: Loop, operations: Iterable[Value]) -> bool:
    """True if the operations ran before the cut. An inner loop may be entered again after it."""
    return loop.parent is None and all(operation.block in loop for operation in operations)


def _vote(
    detector: Detector[Found], suspect: Found, ballots: Iterable[tuple[Trial, Found | None]]
) -> Confirmed[Found] | None:
    """Each ballot is a voter, with the form of the fault that it shows, if any."""
    forms, voters = list[Confirmed[Found]](), 0
    for trial, fault in ballots:
        voters += 1
        if fault is not None:
            forms.append(Confirmed(fault, trial, Confidence.LIKELY))
        elif detector.quorum(suspect) == UNANIMOUS:
            return None
    for form in sorted(forms, key=lambda form: detector.gravity(form.fault), reverse=True):
        votes = sum(detector.gravity(other.fault) >= detector.gravity(form.fault) for other in forms)
        if votes >= detector.quorum(form.fault) * voters:
            return form
    return forms[0]._replace(confidence=Confidence.POSSIBLE) if forms else None


Confidences = Mapping[Hashable, Confidence]
"""The confidence of each of one rule's findings under one block, by its place. Notes are left out."""


class Doubt(NamedTuple):
    shape: BlockShape
    confidence: Confidence
    """The confidence that the finding has under that shape."""


def doubts(
    found: Confidences, rivals: Iterator[Launched], find: Callable[[Launched], Confidences]
) -> dict[Hashable, Doubt]:
    """Returns the findings of a guessed block that are less sure under one of its rivals."""
    lowered: dict[Hashable, Doubt] = {}
    standing = dict(found)
    while standing and (rival := next(rivals, None)):
        again = find(rival)
        for place, confidence in list(standing.items()):
            left = again.get(place, Confidence.POSSIBLE)
            if left.rank < confidence.rank:
                lowered[place] = Doubt(rival.shape, left)
                standing[place] = left
            if left is Confidence.POSSIBLE:
                del standing[place]
    return lowered
