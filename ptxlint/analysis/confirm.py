"""Decides whether a fault that an invented case shows is the code's own, by one vote.

A fault that depends on nothing invented is proven. Any other is looked for again at the other sizes. The cases that
reach its source lines vote, and of those only the most typical: one that traps, overruns or was cut short has no vote
beside one that does not. It is likely if enough of them show it, and otherwise possible.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from ptxlint.analysis.cases.case import Case, Sizing, is_invented
from ptxlint.analysis.cases.reach import Reach, place_in_source
from ptxlint.analysis.faults.unwritten import unwritten_uses
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.finding import Confidence
from ptxlint.execute.results import BadAccess


class Fault(Protocol):
    @property
    def operations(self) -> Sequence[Value]:
        """The accesses or barriers that it is about."""


Found = TypeVar("Found", bound=Fault)
Premise = Value | Block | None


class Detector(NamedTuple, Generic[Found]):
    find: Callable[[Run], Iterable[Found]]
    quorum: Callable[[Found], float]
    """The share of the votes from which a fault is likely."""
    sizings: Sequence[Sizing] = tuple(Sizing)
    """Those at which faults are looked for."""
    voters: Sequence[Sizing] = tuple(Sizing)
    """Those at which a fault that was found is voted on."""
    vary: Callable[[Case], Case] | None = None
    """Changes each case before it runs, for a fault that needs other blocks or other data than the usual ones."""
    gravity: Callable[[Found], Sequence[int]] = lambda _: ()
    """Ranks the forms that one fault takes. The gravest form that a quorum shows is reported."""
    premises: Callable[[Kernel, Found], Iterable[Premise]] | None = None
    """What must depend on nothing invented for a proof, if that is not just whether and where the operations run."""
    is_odd: Callable[[Trial], bool] = lambda trial: trial.is_cut_short
    """True for a case that neither traps nor overruns, but whose invention may still be what makes the fault."""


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
    for usual, own_blocks in starts:
        start = trials.of(detector.vary(usual.case._replace(is_counted=False))) if detector.vary else usual
        for trial in trials.resized(start, detector.sizings if own_blocks is None else ()):
            for place, fault in ballots.of(trial).items():
                # A lead's inputs are unusual, so it speaks only of the code that it was made for.
                is_its_own = own_blocks is None or any(value.block in own_blocks for value in fault.operations)
                if is_its_own and place not in verdicts:
                    if _is_proven(trial, fault, detector):
                        verdicts[place] = Confirmed(fault, trial, Confidence.PROVEN)
                    else:
                        verdicts[place] = ballots.vote(place, fault, trials.resized(start, detector.voters))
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
            for fault in sorted(self._detector.find(trial), key=self._gravity, reverse=True):
                self._found[trial].setdefault(_places(fault), fault)
        return self._found[trial]

    def vote(self, place: Hashable, fault: Found, trials: Sequence[Trial]) -> Confirmed[Found] | None:
        present = [trial for trial in trials if place in self.of(trial) or has_reached(trial, fault.operations)]
        most_typical = min(map(self._oddness, present))
        voters = [trial for trial in present if self._oddness(trial) == most_typical]
        showing = [trial for trial in voters if place in self.of(trial)]
        if not showing:
            return None
        forms = [Confirmed(self.of(trial)[place], trial, Confidence.LIKELY) for trial in showing]
        for form in sorted(forms, key=lambda form: self._gravity(form.fault), reverse=True):
            votes = sum(self._gravity(other.fault) >= self._gravity(form.fault) for other in forms)
            if votes >= self._detector.quorum(form.fault) * len(voters):
                return form
        return forms[0]._replace(confidence=Confidence.POSSIBLE)

    def _gravity(self, fault: Found) -> tuple[int, ...]:
        return tuple(self._detector.gravity(fault))

    def _oddness(self, trial: Trial) -> tuple[bool, ...]:
        return trial.execution.ending != "finished", *trial.once(misfit), self._detector.is_odd(trial)


def _is_proven(trial: Trial, fault: Found, detector: Detector[Found]) -> bool:
    """A pin is a guess even where no input counts as invented, as when it makes a pointer null."""
    launched = trial.launched
    if not launched.is_known or trial.is_cut_short or trial.case.pins:
        return False
    if detector.premises is None:
        return not invented_sources(launched, fault.operations)
    return all(map(trial.is_given, trial.kernel.dependence.of(*detector.premises(trial.kernel, fault))))


def _places(fault: Fault) -> Hashable:
    """Equal for the faults of the copies that unrolling made."""
    return tuple(place_in_source(value.instruction) for value in fault.operations if value.instruction)


def has_reached(trial: Trial, operations: Iterable[Value]) -> bool:
    """True if some copy of each operation ran."""
    return all(trial.once(_reach).has(value.instruction) for value in operations if value.instruction)


def _reach(trial: Trial) -> Reach:
    reach = Reach(trial.kernel)
    reach.add(trial.has_reached)
    return reach
