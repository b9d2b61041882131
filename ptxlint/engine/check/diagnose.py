"""Runs one rule on one kernel, under each launch that the rule needs."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.confirm import Confidences, Doubt, doubts
from ptxlint.analysis.guesses import Guesses
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.core.block import shape_text
from ptxlint.core.finding import Confidence, Evidence, Severity
from ptxlint.engine.check.launches import Launches
from ptxlint.inputs.record import FILE_NAME
from ptxlint.ptx.model import Instruction
from ptxlint.rules.checks import CHECKS
from ptxlint.rules.rule import Diagnosis, Family, Rule, Said, Unmodelled
from ptxlint.rules.severity import severity_of, with_savings

_Check = Callable[[Launched], Iterable[Said]]
_STATE_THE_BLOCK = "state the block with `--block`, or under `[kernels.NAME]` in the configuration"


def diagnose(rule: Rule, kernel: Kernel, launches: Launches) -> Iterator[Said]:
    if check := CHECKS[rule.name].check:
        yield from _weighed(check(kernel))
    if launches.unrecorded is None:
        yield from diagnose_launches(rule, launches)
    else:
        yield from _with_record(rule, launches, launches.unrecorded)
    yield from (Unmodelled(at, reason) for reason, at in kernel.left_out.items())


def diagnose_launches(rule: Rule, launches: Launches) -> Iterator[Said]:
    """Only what depends on the launch."""
    checks = CHECKS[rule.name]
    if checks.check_and_weigh:
        for guesses in launches.weighed:
            yield from _weighed(checks.check_and_weigh(guesses.first))
    if checks.check_launch and rule.family is Family.LAUNCH:
        for guesses in launches.every:
            yield from _naming_record(_weighed(checks.check_launch(guesses.first)), guesses)
    elif checks.check_launch:
        for guesses in launches.judged:
            yield from _naming_record(_under_guesses(rule, checks.check_launch, guesses), guesses)
    if rule.family is not Family.LAUNCH and (checks.check_launch or checks.check_and_weigh):
        yield from (Unmodelled(None, reason) for reason in launches.left_out)


def diagnose_runs(rule: Rule, runs: Sequence[Run]) -> Iterator[Said]:
    """What the launches that were executed or refused show, each judged alone."""
    if (check_run := CHECKS[rule.name].check_run) is None:
        return
    for run in runs:
        for said in _weighed(check_run(run)):
            if isinstance(said, Diagnosis):
                yield said._replace(confidence=Confidence.OBSERVED, observed=run.observed)
            else:
                yield said


def is_measured(rule: Rule) -> bool:
    return CHECKS[rule.name].check_run is not None


def at_most_likely(said: Said) -> Said:
    return said.at_most(Confidence.LIKELY) if isinstance(said, Diagnosis) else said


def _weighed(said: Iterable[Said]) -> Iterator[Said]:
    """Gives each diagnosis its cause's cost. What a rule found before it failed still stands."""
    found: list[Said] = []
    try:
        found.extend(said)
    except Exception:
        yield from with_savings(found)
        raise
    yield from with_savings(found)


def _with_record(rule: Rule, launches: Launches, unrecorded: Launches) -> Iterator[Said]:
    """A record may be stale, so an error must stand without it."""

    def is_error(said: Said) -> bool:
        return isinstance(said, Diagnosis) and severity_of(rule, said) is Severity.ERROR

    found = list(diagnose_launches(rule, launches))
    if any(map(is_error, found)):
        yield from filter(is_error, diagnose_launches(rule, unrecorded))
    yield from map(at_most_likely, found)


def _naming_record(found: Iterable[Said], guesses: Guesses) -> Iterator[Said]:
    for said in found:
        if isinstance(said, Diagnosis) and guesses.launch.is_recorded:
            yield said._replace(assumes=(*said.assumes, f"the launch is still as {FILE_NAME} has it"))
        else:
            yield said


def _under_guesses(rule: Rule, check: _Check, guesses: Guesses) -> Iterator[Said]:
    """What the first guess at the block finds, with the confidence that the other guesses leave it."""
    found = []
    for said in _weighed(check(guesses.first)):
        if isinstance(said, Unmodelled) or said.holds_for_any_block:
            yield said
        else:
            found.append(said)
    lowered = doubts(
        _confidences(rule, found),
        guesses.rivals(is_bug=rule.finds_wrong_results),
        lambda launched: _confidences(rule, _weighed(check(launched))),
    )
    for diagnosis in found:
        yield _with_block_named(rule, diagnosis, guesses, lowered.get(_site(diagnosis)))


def _with_block_named(rule: Rule, diagnosis: Diagnosis, guesses: Guesses, doubt: Doubt | None) -> Diagnosis:
    if doubt:
        diagnosis = diagnosis.at_most(doubt.confidence)
    is_note = severity_of(rule, diagnosis) is Severity.NOTE
    blocks = [guesses.first] if is_note else [guesses.first, *guesses.others]
    shapes = " or ".join(shape_text(launched.shape) for launched in blocks)
    evidence = diagnosis.evidence
    if doubt and is_note:
        evidence += (Evidence("note", f"a block of {shape_text(doubt.shape)} does not confirm it: {_STATE_THE_BLOCK}"),)
    elif rule.finds_wrong_results and not guesses.first.is_known:
        evidence += (Evidence("note", f"the block is a guess: {_STATE_THE_BLOCK}"),)
    return diagnosis._replace(evidence=evidence, assumes=(f"block is {shapes}", *diagnosis.assumes))


def _confidences(rule: Rule, found: Iterable[Said]) -> Confidences:
    """The highest at each site. A note has nothing to lose, and confirms nothing."""
    diagnoses = [said for said in found if isinstance(said, Diagnosis) and severity_of(rule, said) is not Severity.NOTE]
    diagnoses.sort(key=lambda diagnosis: diagnosis.confidence.rank)
    return {_site(diagnosis): diagnosis.confidence for diagnosis in diagnoses}


def _site(diagnosis: Diagnosis) -> Hashable:
    """Another block may run another of the copies that unrolling made."""
    return place_in_source(diagnosis.at) if isinstance(diagnosis.at, Instruction) else diagnosis.at
