"""Places a rule's diagnoses in the user's source, and makes one finding of the copies that a compiler made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.callbacks import has_the_librarys_layout
from ptxlint.core.finding import LAUNCHED_HERE, Evidence, Finding, Frame, Label, Origin, Race, SeenLaunch, ThreadAccess
from ptxlint.core.language import Language
from ptxlint.engine.check.context import Context
from ptxlint.engine.check.places import Place
from ptxlint.ptx.model import Instruction, Location
from ptxlint.rules.checks import CHECKS
from ptxlint.rules.rule import Decision, Diagnosis, Family, Position, Rule
from ptxlint.rules.severity import impact_of, severity_of

_MOST_COPIES_NAMED = 4
_MOST_FAULTS_NAMED = 2
_ABOUT_LAYOUT = ("uncoalesced-access", "bank-conflict")
_RUNNABLE = (Language.CUDA, Language.NUMBA)

_Copy = tuple[Diagnosis, Place]


class Findings:
    def __init__(self, context: Context, kernel: Kernel) -> None:
        self._context = context
        self._kernel = kernel

    def of(self, rule: Rule, diagnoses: Iterable[Diagnosis]) -> Iterator[Finding]:
        copies: dict[object, list[_Copy]] = {}
        for diagnosis in sorted(diagnoses, key=partial(_worst_first, rule)):
            place = self.place(diagnosis.call or diagnosis.at)
            if self._context.settings.include_libraries or not self._is_up_to_a_library(rule, diagnosis, place):
                # With no source lines, the copies that a compiler made are known only by reading alike.
                is_anonymous = place.in_ptx and self._kernel.language is not Language.PTX
                key = diagnosis.message if is_anonymous else tuple(frame[:2] for frame in place.frames)
                copies.setdefault((key, diagnosis.cause and diagnosis.cause.key), []).append((diagnosis, place))
        for unsorted in copies.values():
            group = self._speaker_first(rule, unsorted)
            (diagnosis, place), *others = group
            diagnosis = diagnosis._replace(evidence=(*diagnosis.evidence, *_unlike(rule, diagnosis, others)))
            lines = sorted({other.frames[0].line for _, other in others} - {place.frames[0].line})
            if place.in_ptx and lines:
                diagnosis = diagnosis._replace(evidence=(*diagnosis.evidence, _also_on(lines)))
            costs = {copy.at: copy.cost for copy, _ in reversed(group) if copy.cost is not None}
            yield self._finding(rule, diagnosis._replace(cost=min(sum(costs.values()), 1) if costs else None), place)

    def _is_up_to_a_library(self, rule: Rule, diagnosis: Diagnosis, place: Place) -> bool:
        if _is_a_librarys_affair(place, rule):
            return True
        places, at = self._context.places, diagnosis.at
        if diagnosis.likelihood is not None:  # It may have moved from the library's product to the user's access.
            return self.place(at).is_library
        if rule.name not in _ABOUT_LAYOUT or not isinstance(at, Instruction) or not places.is_called_back(at):
            return False
        accesses = [access for access in self._kernel.accesses if access.instruction is at]
        return any(has_the_librarys_layout(self._kernel, access, places.is_users) for access in accesses)

    def _speaker_first(self, rule: Rule, group: list[_Copy]) -> list[_Copy]:
        """Of a line's most severe accesses or branches, the one that wastes most is drawn."""
        first = group[0][0]
        if not any(evidence.lanes for diagnosis, _ in group for evidence in diagnosis.evidence):
            return group
        # Unrolled copies read alike and waste together. Each launch reports an instruction again.
        costs: dict[tuple[str, str], dict[object, float]] = defaultdict(dict)
        for diagnosis, _ in group:
            costs[_wording(diagnosis)].setdefault(diagnosis.at, diagnosis.cost or 0)
        wasted = {wording: sum(own.values()) for wording, own in costs.items()}
        return sorted(
            group, key=lambda copy: (not self._may_speak_for(rule, copy[0], first), -wasted[_wording(copy[0])])
        )

    def _may_speak_for(self, rule: Rule, other: Diagnosis, first: Diagnosis) -> bool:
        """Where the source cannot be read, baselines know a finding by the opcode of its first instruction."""
        if severity_of(rule, other) is not severity_of(rule, first):
            return False
        if not isinstance(first.at, Instruction) or not isinstance(other.at, Instruction):
            return True
        has_source = self._kernel.source(first.at) is not None
        return has_source or other.at.opcode.name == first.at.opcode.name

    def place(self, at: Position) -> Place:
        places, kernel = self._context.places, self._kernel
        if isinstance(at, Frame):
            return Place((at,))
        if isinstance(at, Location):
            return places.of_location(at) or self.place(None)
        return places.of(at, kernel.body) if at else places.of_kernel(kernel.body, kernel.function.line)

    def _finding(self, rule: Rule, diagnosis: Diagnosis, place: Place) -> Finding:
        context, kernel, frame = self._context, self._kernel, place.frames[0]
        at = None if isinstance(diagnosis.at, Frame) else diagnosis.at
        ptx_line = at.line if at else kernel.function.line
        labels = [Label(self.place(where).frames[0], text) for where, text in diagnosis.related]
        guesses = () if diagnosis.holds_for_any_types else context.hints(kernel.function).assumes
        seen = None
        if (observed := diagnosis.observed) is not None:
            seen = SeenLaunch(observed.number, observed.launch.grid, observed.launch.block, observed.test)
            if observed.launch.frame is not None:
                labels.append(Label(observed.launch.frame, LAUNCHED_HERE))
        return Finding(
            rule=rule.name,
            severity=severity_of(rule, diagnosis),
            message=diagnosis.message,
            help=diagnosis.advice.worded_for(kernel.language),
            input=context.unit.input,
            kernels=(kernel.function.name,),
            path=frame.path,
            line=frame.line,
            column=frame.column,
            inlined_at=place.frames[1:],
            ptx_line=ptx_line,
            assumes=(*diagnosis.assumes, *guesses),
            label=diagnosis.label,
            related=tuple(dict.fromkeys(label for label in labels if label.frame[:2] != frame[:2])),
            evidence=(*self._race(diagnosis), *diagnosis.evidence),
            opcode=at.opcode.text if at else "",
            ptx_excerpt=context.places.excerpt(ptx_line),
            in_ptx=place.in_ptx,
            origin=diagnosis.cause and self._origin(diagnosis.cause),
            cost=None if diagnosis.cost is None else float(diagnosis.cost),
            launch=seen,
            confidence=diagnosis.confidence,
            impact=impact_of(rule, diagnosis),
            is_measurable=CHECKS[rule.name].check_run is not None and kernel.language in _RUNNABLE,
            likelihood=diagnosis.likelihood,
        )

    def _origin(self, cause: Decision) -> Origin:
        frame, *calls = self.place(cause.at).frames
        advice = cause.advice.worded_for(self._kernel.language)
        return Origin(frame, cause.key, cause.message, advice, cause.label, cause.remedy, tuple(calls))

    def _race(self, diagnosis: Diagnosis) -> Iterator[Evidence]:
        if (witness := diagnosis.race) is not None:
            sides = [ThreadAccess(side.thread, side.action, self.place(side.at).frames[0]) for side in witness.sides]
            missing = witness.missing.worded_for(self._kernel.language)
            race = Race(sides[0], sides[1], witness.memory, missing, witness.account)
            yield Evidence("race", race.sentence, race=race)


def _worst_first(rule: Rule, diagnosis: Diagnosis) -> tuple[int, float, int, bool]:
    """Of two equally severe diagnoses of one instruction, the one with evidence comes first."""
    line = diagnosis.at.line if diagnosis.at else 0
    return -severity_of(rule, diagnosis).rank, -(diagnosis.likelihood or 0), line, not diagnosis.evidence


def _wording(diagnosis: Diagnosis) -> tuple[str, str]:
    return diagnosis.message, diagnosis.label


def _unlike(rule: Rule, speaker: Diagnosis, others: list[_Copy]) -> Iterator[Evidence]:
    """Names the other faults of a finding's line. Two wastes of one size, such as both halves of a `+=`, are one."""
    if rule.family is Family.BRANCH:  # The branches of a line are parts of one condition.
        return
    distinct: dict[str, Diagnosis] = {}
    for diagnosis in (speaker, *(other for other, _ in others)):
        distinct.setdefault(diagnosis.message if rule.finds_wrong_results else diagnosis.label, diagnosis)
    faults = [
        f"{other.message} ({other.label})" if other.label and not rule.finds_wrong_results else other.message
        for other in distinct.values()
        if other.message != speaker.message
    ]
    if faults:
        more = f"; and {len(faults) - _MOST_FAULTS_NAMED} more" if faults[_MOST_FAULTS_NAMED:] else ""
        yield Evidence("note", f"also on this line: {'; '.join(faults[:_MOST_FAULTS_NAMED])}{more}")


def _also_on(lines: list[int]) -> Evidence:
    listed = ", ".join(map(str, lines[:_MOST_COPIES_NAMED])) + (", ..." if lines[_MOST_COPIES_NAMED:] else "")
    return Evidence("note", f"the same on {len(lines)} more {'lines' if lines[1:] else 'line'}: {listed}")


def _is_a_librarys_affair(place: Place, rule: Rule) -> bool:
    """How a library branches, or how CUB and Thrust move their data, is not for their caller to fix."""
    if place.is_library or (place.inlined_from and rule.family is Family.BRANCH):
        return True
    return place.in_template_library and not rule.finds_wrong_results
