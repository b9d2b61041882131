"""Decides whether a fault that an invented case shows is the code's own, by one vote.

A fault that depends on nothing invented is proven. Any other is looked for again at the other sizes. The cases that
reach its source lines vote, and of those only the most typical: one that traps, overruns or was cut short has no vote
beside one that does not. It is likely if enough of them show it, and otherwise possible.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from ptxlint.analysis.cases.case import Sizing, is_invented
from ptxlint.analysis.cases.reach import Reach, place_in_source
from ptxlint.analysis.faults.unwritten import unwritten_uses
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence
from ptxlint.execute.results import BadAccess


class Fault(Protocol):
    @property
    def operations(self) -> Sequence[Value]:
        """The accesses or barriers that it is about."""


Found = TypeVar("Found", bound=Fault)


class Detector(NamedTuple, Generic[Found]):
    find: Callable[[Run], Iterable[Found]]
    quorum: Callable[[Found], float]
    """The share of the votes from which a fault is likely."""
    sizings: Sequence[Sizing] = tuple(Sizing)
    """Those at which faults are looked for. A fault that is found is voted on at all sizes."""
    is_of_misfits: bool = False
    """True if an overrun or an unwritten read is what it finds, so that having one takes no case's vote away."""


class Confirmed(NamedTuple, Generic[Found]):
    fault: Found
    trial: Trial
    """The first of the voters that show it."""
    confidence: Confidence


def confirmed(launched: Launched, detector: Detector[Found]) -> list[Confirmed[Found]]:
    """Returns one verdict for each fault and its unrolled copies, but none for a fault that no typical case shows."""
    trials, verdicts = launched.once(Trials), dict[Hashable, Confirmed[Found] | None]()
    ballots = _Ballots(detector)
    starts = [(trials.typical, None), *((lead.trial, lead.blocks) for lead in trials.leads)]
    for start, own_blocks in starts:
        for trial in trials.resized(start, detector.sizings if own_blocks is None else ()):
            for place, fault in ballots.of(trial).items():
                # A lead's inputs are unusual, so it speaks only of the code that it was made for.
                is_its_own = own_blocks is None or any(value.block in own_blocks for value in fault.operations)
                if is_its_own and place not in verdicts:
                    if _is_proven(trial, fault):
                        verdicts[place] = Confirmed(fault, trial, Confidence.PROVEN)
                    else:
                        verdicts[place] = ballots.vote(place, fault, trials.resized(start))
    return list(filter(None, verdicts.values()))


def invented_sources(launched: Launched, operations: Iterable[Value]) -> list[Value]:
    """Returns the invented inputs that decide whether these run, or at which addresses."""
    sources = (source for operation in operations for source in launched.kernel.dependence.of_effect(operation))
    return [source for source in dict.fromkeys(sources) if is_invented(launched, source)]


def misfit(trial: Trial) -> tuple[bool, bool]:
    """Returns whether the case leaves a shared array, and whether it uses shared memory that nothing wrote."""
    overruns = any(isinstance(fault, BadAccess) and fault.space == "shared" for fault in trial.execution.faults)
    return overruns, any(unwritten_uses(trial, "shared"))


class _Ballots(Generic[Found]):
    def __init__(self, detector: Detector[Found]) -> None:
        self._detector = detector
        self._found: dict[Trial, dict[Hashable, Found]] = {}

    def of(self, trial: Trial) -> dict[Hashable, Found]:
        """Returns the trial's faults by their places in the source."""
        if trial not in self._found:
            self._found[trial] = {}
            for fault in self._detector.find(trial):
                self._found[trial].setdefault(frozenset(_places(fault)), fault)
        return self._found[trial]

    def vote(self, place: Hashable, fault: Found, trials: Sequence[Trial]) -> Confirmed[Found] | None:
        present = [trial for trial in trials if place in self.of(trial) or _has_reached(trial, fault)]
        most_typical = min(map(self._oddness, present))
        voters = [trial for trial in present if self._oddness(trial) == most_typical]
        showing = [trial for trial in voters if place in self.of(trial)]
        if not showing:
            return None
        witness = self.of(showing[0])[place]
        is_likely = len(showing) >= self._detector.quorum(witness) * len(voters)
        return Confirmed(witness, showing[0], Confidence.LIKELY if is_likely else Confidence.POSSIBLE)

    def _oddness(self, trial: Trial) -> tuple[bool, ...]:
        misfits = () if self._detector.is_of_misfits else trial.once(misfit)
        return trial.execution.ending != "finished", *misfits, trial.is_cut_short


def _is_proven(trial: Trial, fault: Fault) -> bool:
    launched = trial.launched
    return launched.is_known and not trial.is_cut_short and not invented_sources(launched, fault.operations)


def _places(fault: Fault) -> Iterator[Hashable]:
    return (place_in_source(value.instruction) for value in fault.operations if value.instruction)


def _has_reached(trial: Trial, fault: Fault) -> bool:
    return all(trial.once(_reach).has(value.instruction) for value in fault.operations if value.instruction)


def _reach(trial: Trial) -> Reach:
    reach = Reach(trial.kernel)
    reach.add(trial.has_reached)
    return reach
