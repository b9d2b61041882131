"""Runs one rule on one kernel, under each launch that the rule needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.safety.shapes import Guesses
from ptxlint.core.block import shape_text
from ptxlint.core.finding import Confidence, Evidence, Severity
from ptxlint.engine.check.launches import Launches
from ptxlint.inputs.record import FILE_NAME
from ptxlint.ptx.model import Instruction
from ptxlint.rules.checks import CHECKS
from ptxlint.rules.rule import Diagnosis, Family, Rule, Said, Unmodelled
from ptxlint.rules.severity import ceiling_from, severity_of, with_savings

_Check = Callable[[Launched], Iterable[Said]]
_MOST_DOUBTS = 10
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
        yield from _under_costliest(rule, checks.check_and_weigh, launches)
    if checks.check_launch and rule.family is Family.LAUNCH:
        for guesses in launches.every:
            yield from _naming_record(_weighed(checks.check_launch(guesses.first)), guesses)
    elif checks.check_launch:
        for guesses in launches.judged:
            yield from _naming_record(_under_each_guess(rule, checks.check_launch, guesses), guesses)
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


def _under_costliest(rule: Rule, check: _Check, launches: Launches) -> Iterator[Said]:
    """Each launch gives the same diagnoses at another cost. So a further one can only raise a note."""
    for guesses in launches.weighed:
        has_notes = False
        for said in _weighed(check(guesses.first)):
            has_notes |= isinstance(said, Diagnosis) and severity_of(rule, said) is Severity.NOTE
            yield said
        if not has_notes:
            return


def _under_each_guess(rule: Rule, check: _Check, guesses: Guesses) -> Iterator[Said]:
    """What the first guess finds and the others confirm, with less confidence if any makes it less severe."""
    found = []
    for said in _weighed(check(guesses.first)):
        if isinstance(said, Unmodelled) or said.holds_for_any_block:
            yield said
        else:
            found.append(said)
    if not found:
        return
    for other in guesses.others:
        again = _severities(rule, check, other) if found else {}
        found = [_confirmed(rule, each, again[_site(each)]) for each in found if _site(each) in again]
    if rule.finds_wrong_results and not guesses.first.is_known:
        found = _doubted(rule, check, guesses, found)
    shapes = " or ".join(shape_text(each.shape) for each in (guesses.first, *guesses.others))
    yield from (each._replace(assumes=(f"block is {shapes}", *each.assumes)) for each in found)


def _confirmed(rule: Rule, diagnosis: Diagnosis, elsewhere: Severity) -> Diagnosis:
    if elsewhere.rank < severity_of(rule, diagnosis).rank:
        return diagnosis.at_most(ceiling_from(elsewhere))
    return diagnosis


def _doubted(rule: Rule, check: _Check, guesses: Guesses, found: list[Diagnosis]) -> list[Diagnosis]:
    standing = {_site(each) for each in found if severity_of(rule, each) is not Severity.NOTE}
    if standing and guesses.are_doubts_too_costly:
        note = Evidence("note", f"the block is a guess, and the kernel is too large to try others: {_STATE_THE_BLOCK}")
        return [each._replace(confidence=Confidence.POSSIBLE, evidence=(*each.evidence, note)) for each in found]
    removers: dict[object, Launched] = {}
    for doubt in islice(guesses.doubts(), _MOST_DOUBTS) if standing else ():
        again = _severities(rule, check, doubt)
        removers |= {site: doubt for site in standing if again.get(site, Severity.NOTE) is Severity.NOTE}
        if not (standing := standing - removers.keys()):
            break
    doubted = []
    for each in found:
        remover = removers.get(_site(each))
        if remover and guesses.fits_better(remover):
            continue
        text = f"a block of {shape_text(remover.shape)} has no such fault" if remover else "the block is a guess"
        evidence = (*each.evidence, Evidence("note", f"{text}: {_STATE_THE_BLOCK}"))
        confidence = Confidence.POSSIBLE if remover else each.confidence
        doubted.append(each._replace(confidence=confidence, evidence=evidence))
    return doubted


def _severities(rule: Rule, check: _Check, launched: Launched) -> dict[object, Severity]:
    """The highest at each site."""
    found = [
        (_site(each), severity_of(rule, each)) for each in _weighed(check(launched)) if isinstance(each, Diagnosis)
    ]
    return dict(sorted(found, key=lambda pair: pair[1].rank))


def _site(diagnosis: Diagnosis) -> object:
    """Another block may run another of the copies that unrolling made."""
    return place_in_source(diagnosis.at) if isinstance(diagnosis.at, Instruction) else diagnosis.at
