"""Where what `ptxlint run` measured meets what the code alone shows. Each rule is asked three times:

    observed    `check_run`, on each launch that was executed or refused
    actual      the rule's static half, with the sizes and arguments of the program's launches
    typical     the same with their blocks and any sizes, as `check` would have it

A line and a rule give one finding, from the first of these that has one. What data or arguments decide is measured
wherever the code ran, so a doubt becomes a finding, or goes. What `check` shows stays, so toy sizes erase nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.guesses import Guesses
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence, Finding, Frame, Severity
from ptxlint.core.launch import Extent, Launch
from ptxlint.core.remedy import AddBarrier
from ptxlint.engine.check.context import Context
from ptxlint.engine.check.diagnose import diagnose, diagnose_launches, diagnose_runs, is_measured
from ptxlint.engine.check.findings import Findings
from ptxlint.engine.check.launches import Launches
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Advice, Diagnosis, Family, Harm, Rule, Said, Unmodelled
from ptxlint.rules.severity import severity_of

_MOST_EXECUTED = 3
"""The static half takes this many of the executed launches, and of their blocks. The run has checked them all."""
_OTHER_SIZES = Evidence("note", "this follows from the code at other sizes than those of this run")
_OF_ARGUMENTS = ("out-of-bounds", "misaligned-access")
_FOR_LIBRARY = Advice("this kernel is a library's: check the pointers and the sizes that your call gives it")

_Line = tuple[str, int]


class Observations:
    def __init__(self, context: Context, kernel: Kernel, launches: Launches, findings: Findings) -> None:
        self._kernel = kernel
        self._findings = findings
        observed = context.hints(kernel.function).observed
        self._guesses: dict[Extent, Guesses] = {}
        self._runs = [
            Run(kernel, report, self._with_any_sizes(report.launch).first if report.execution else None)
            for report in observed
            if report.execution or report.refusal
        ]
        self._executed = [run for run in self._runs if run.observed.execution]
        if self._executed and len(self._runs) == len(observed):
            self._skipped = launches._replace(judged=[], left_out=())
            self._actual = launches._replace(judged=launches.judged[:_MOST_EXECUTED], left_out=())
        else:
            self._skipped = self._actual = launches
        blocks = {guesses.launch.block: guesses.launch for guesses in reversed(launches.weighed)}
        typical = [self._with_any_sizes(launch) for launch in reversed(blocks.values())]
        self._typical = Launches([], typical[:_MOST_EXECUTED])

    def diagnose(self, rule: Rule) -> Iterator[Said]:
        said = list(diagnose_runs(rule, self._runs))
        yield from (remark for remark in said if isinstance(remark, Unmodelled))
        observed = [remark for remark in said if isinstance(remark, Diagnosis)]
        if not rule.finds_wrong_results:
            observed = self._of_worst_launches(rule, observed)
        spoken_for = set(map(self._line, observed))
        static: list[Diagnosis] = []
        try:
            for remark in self._static(rule):
                if isinstance(remark, Diagnosis):
                    static.append(remark)
                elif not (is_measured(rule) and self.was_reached(remark.at)):
                    yield remark
        except Exception:
            # What was observed stands even if the static half fails.
            yield from observed
            raise
        yield from observed if rule.finds_wrong_results else self._as_costly_as(rule, static, observed)
        yield from (diagnosis for diagnosis in static if self._line(diagnosis) not in spoken_for)

    def reached_share(self) -> float | None:
        """Of the lines that have code. None if no launch was executed."""
        if not self._executed:
            return None
        by_location: dict[object, list[Instruction]] = defaultdict(list)
        for instruction in self._kernel.body.instructions:
            by_location[instruction.location or instruction].append(instruction)
        lines: dict[_Line, bool] = defaultdict(bool)
        for instructions in by_location.values():
            lines[self._findings.place(instructions[0]).frames[0][:2]] |= any(map(self.was_reached, instructions))
        return sum(lines.values()) / len(lines) if lines else 1.0

    def _static(self, rule: Rule) -> Iterator[Said]:
        """An executed launch's own sizes tell nothing more of speed than was measured, or than `check` shows."""
        is_speed = not rule.finds_wrong_results and rule.family is not Family.LAUNCH
        launches = self._skipped if is_speed else self._actual
        lines = set[_Line]()
        for remark in diagnose(rule, self._kernel, launches):
            if isinstance(remark, Unmodelled):
                yield remark
            elif not self._is_settled(rule, remark):
                lines.add(self._line(remark))
                yield remark
        if rule.family is Family.LAUNCH or not (is_speed or self._executed):
            return
        for remark in diagnose_launches(rule, self._typical):
            if isinstance(remark, Unmodelled):
                yield from () if launches.judged else (remark,)
            elif self._line(remark) not in lines and not self._is_settled(rule, remark):
                yield from self._at_other_sizes(rule, remark) if launches.judged else (remark,)

    def _at_other_sizes(self, rule: Rule, diagnosis: Diagnosis) -> Iterator[Diagnosis]:
        """The program's own sizes do not show it. Its host code, which `check` would read, may allow no others."""
        if self._executed and not self.was_reached(diagnosis.at):
            yield diagnosis.at_most(Confidence.LIKELY)
        elif severity_of(rule, diagnosis) is not Severity.NOTE:
            # A test of one tile hides a missing barrier, and a loop over tiles shows that more are expected.
            is_hidden_bug = rule.family is Family.SYNC and (diagnosis.harm is Harm.BREAKS or _lacks_barrier(diagnosis))
            ceiling = Confidence.LIKELY if is_hidden_bug else Confidence.POSSIBLE
            yield diagnosis.at_most(ceiling)._replace(evidence=(*diagnosis.evidence, _OTHER_SIZES))

    def _is_settled(self, rule: Rule, diagnosis: Diagnosis) -> bool:
        """A launch runs only some of the copies that unrolling makes, and those speak for the rest."""
        at = diagnosis.at
        is_minor_cost = not rule.finds_wrong_results and severity_of(rule, diagnosis) is Severity.NOTE
        if not (diagnosis.depends_on_data or is_minor_cost) or not is_measured(rule) or not isinstance(at, Instruction):
            return False
        return place_in_source(at) in self._reached_places

    @cached_property
    def _reached_places(self) -> set[object]:
        return set(map(place_in_source, filter(self.was_reached, self._kernel.body.instructions)))

    def _of_worst_launches(self, rule: Rule, diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
        """For each line, those of the one launch in which it wastes the most work."""
        by_line: dict[_Line, dict[int, list[Diagnosis]]] = defaultdict(lambda: defaultdict(list))
        for diagnosis in diagnoses:
            by_line[self._line(diagnosis)][id(diagnosis.observed)].append(diagnosis)
        gravity = partial(_gravity, rule)
        return [diagnosis for launches in by_line.values() for diagnosis in max(launches.values(), key=gravity)]

    def _as_costly_as(
        self, rule: Rule, static: Sequence[Diagnosis], observed: Sequence[Diagnosis]
    ) -> Iterator[Diagnosis]:
        """An edit that `check` finds worth making still is, though it saves little at the sizes of a test."""
        warned = {
            self._line(diagnosis): diagnosis for diagnosis in static if severity_of(rule, diagnosis) is Severity.WARNING
        }
        for diagnosis in observed:
            typical = warned.get(self._line(diagnosis))
            if typical and severity_of(rule, diagnosis) is Severity.NOTE:
                yield diagnosis._replace(
                    edit=typical.edit, saving=typical.saving, is_always_shown=typical.is_always_shown
                )
            else:
                yield diagnosis

    def _with_any_sizes(self, launch: Launch) -> Guesses:
        if launch.block not in self._guesses:
            self._guesses[launch.block] = Guesses(self._kernel, Launch(launch.block), ())
        return self._guesses[launch.block]

    def was_reached(self, at: object) -> bool:
        return isinstance(at, Instruction) and any(run.has_reached(at) for run in self._executed)

    def _line(self, diagnosis: Diagnosis) -> _Line:
        return self._findings.place(diagnosis.call or diagnosis.at).frames[0][:2]


def bad_arguments(context: Context, kernel: Kernel, rules: Sequence[Rule], start: Frame) -> list[Finding]:
    """For a library's kernel, whose code is not judged. If it leaves an array, the user gave it a wrong one."""
    runs = [Run(kernel, report) for report in context.hints(kernel.function).observed if report.execution]
    findings: list[Finding] = []
    for rule in (rule for rule in rules if rule.name in _OF_ARGUMENTS):
        errors = (
            remark
            for remark in diagnose_runs(rule, runs)
            if isinstance(remark, Diagnosis) and severity_of(rule, remark) is Severity.ERROR
        )
        if (first := next(errors, None)) and first.observed:
            at = first.observed.launch.frame or start
            diagnosis = first._replace(at=at, advice=_FOR_LIBRARY, related=(), cause=None)
            findings += Findings(context, kernel).of(rule, [diagnosis])
    return findings


def _lacks_barrier(diagnosis: Diagnosis) -> bool:
    """True for a race between warps, which nothing keeps in step as it mostly does the lanes of one."""
    remedy = diagnosis.cause.remedy if diagnosis.cause else None
    return isinstance(remedy, AddBarrier) and remedy.scope == "block"


def _gravity(rule: Rule, diagnoses: Sequence[Diagnosis]) -> tuple[int, float]:
    """Of one line in one launch: its severity, and the warp-instructions that it wastes."""
    observed = diagnoses[0].observed
    steps = observed.execution.steps if observed and observed.execution else 0
    rank = max(severity_of(rule, diagnosis).rank for diagnosis in diagnoses)
    return rank, steps * sum(diagnosis.cost or 0 for diagnosis in diagnoses)
