"""Runs one rule on one kernel, under each launch that the rule needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import islice

from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.observed.run import Run
from ptxlint.analysis.safety.shapes import Guesses
from ptxlint.core.block import shape_text
from ptxlint.core.finding import Evidence, Severity
from ptxlint.engine.check.launches import Launches
from ptxlint.inputs.record import FILE_NAME
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Diagnosis, Family, Rule, Unmodelled

Said = Diagnosis | Unmodelled
_Check = Callable[[Launched], Iterable[Said]]
_MOST_DOUBTS = 10
_STATE_THE_BLOCK = "state the block with `--block`, or under `[kernels.NAME]` in the configuration"


def diagnose(rule: Rule, kernel: Kernel, launches: Launches) -> Iterator[Said]:
    module = import_module(rule.module_name)
    if hasattr(module, "check"):
        yield from module.check(kernel)
    if launches.unrecorded is None:
        yield from diagnose_launches(rule, launches)
    else:
        yield from _with_record(rule, launches, launches.unrecorded)
    yield from (Unmodelled(at, reason) for reason, at in kernel.left_out.items())


def diagnose_launches(rule: Rule, launches: Launches) -> Iterator[Said]:
    """Only what depends on the launch."""
    module = import_module(rule.module_name)
    if hasattr(module, "check_and_weigh"):
        yield from _under_costliest(module.check_and_weigh, launches)
    if hasattr(module, "check_launch") and rule.family is Family.LAUNCH:
        for guesses in launches.every:
            yield from _naming_record(module.check_launch(guesses.first), guesses)
    elif hasattr(module, "check_launch"):
        for guesses in launches.judged:
            yield from _naming_record(_under_each_guess(rule, module.check_launch, guesses), guesses)
    if rule.family is not Family.LAUNCH and (hasattr(module, "check_launch") or hasattr(module, "check_and_weigh")):
        yield from (Unmodelled(None, reason) for reason in launches.left_out)


def diagnose_runs(rule: Rule, runs: Sequence[Run]) -> Iterator[Said]:
    """What the launches that were executed or refused show, each judged alone."""
    for run in runs if is_measured(rule) else ():
        for said in import_module(rule.module_name).check_run(run):
            yield said._replace(observed=run.observed) if isinstance(said, Diagnosis) else said


def is_measured(rule: Rule) -> bool:
    return hasattr(import_module(rule.module_name), "check_run")


def at_most_a_warning(said: Said) -> Said:
    return said._replace(severity=Severity.WARNING) if isinstance(said, Diagnosis) and _is_error(said) else said


def _is_error(said: Said) -> bool:
    return isinstance(said, Diagnosis) and said.severity is Severity.ERROR


def _with_record(rule: Rule, launches: Launches, unrecorded: Launches) -> Iterator[Said]:
    """A record may be stale, so an error must stand without it."""
    found = list(diagnose_launches(rule, launches))
    if any(map(_is_error, found)):
        yield from filter(_is_error, diagnose_launches(rule, unrecorded))
    yield from map(at_most_a_warning, found)


def _naming_record(found: Iterable[Said], guesses: Guesses) -> Iterator[Said]:
    for said in found:
        if isinstance(said, Diagnosis) and guesses.launch.is_recorded:
            yield said._replace(assumes=(*said.assumes, f"the launch is still as {FILE_NAME} has it"))
        else:
            yield said


def _under_costliest(check: _Check, launches: Launches) -> Iterator[Said]:
    """Each launch gives the same diagnoses at another cost. So a further one can only raise a note."""
    for guesses in launches.weighed:
        has_notes = False
        for said in check(guesses.first):
            has_notes |= isinstance(said, Diagnosis) and said.severity is Severity.NOTE
            yield said
        if not has_notes:
            return


def _under_each_guess(rule: Rule, check: _Check, guesses: Guesses) -> Iterator[Said]:
    """What the first guess finds and the others confirm, at the least severity that any gives it."""
    found = []
    for said in check(guesses.first):
        if isinstance(said, Unmodelled) or said.holds_for_any_block:
            yield said
        else:
            found.append(said)
    if not found:
        return
    for other in guesses.others:
        again = _severities(check, other) if found else {}
        found = [
            each._replace(severity=min(each.severity, again[_site(each)], key=lambda severity: severity.rank))
            for each in found
            if _site(each) in again
        ]
    if rule.finds_wrong_results and not guesses.first.is_known:
        found = _doubted(check, guesses, found)
    shapes = " or ".join(shape_text(each.shape) for each in (guesses.first, *guesses.others))
    yield from (each._replace(assumes=(f"block is {shapes}", *each.assumes)) for each in found)


def _doubted(check: _Check, guesses: Guesses, found: list[Diagnosis]) -> list[Diagnosis]:
    standing = {_site(each) for each in found if each.severity is not Severity.NOTE}
    if standing and guesses.are_doubts_too_costly:
        note = Evidence("note", f"the block is a guess, and the kernel is too large to try others: {_STATE_THE_BLOCK}")
        return [each._replace(severity=Severity.NOTE, evidence=(*each.evidence, note)) for each in found]
    removers: dict[object, Launched] = {}
    for doubt in islice(guesses.doubts(), _MOST_DOUBTS) if standing else ():
        again = _severities(check, doubt)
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
        doubted.append(each._replace(severity=Severity.NOTE if remover else each.severity, evidence=evidence))
    return doubted


def _severities(check: _Check, launched: Launched) -> dict[object, Severity]:
    """The highest at each site."""
    diagnoses = (each for each in check(launched) if isinstance(each, Diagnosis))
    return {_site(each): each.severity for each in sorted(diagnoses, key=lambda each: each.severity.rank)}


def _site(diagnosis: Diagnosis) -> object:
    """Another block may run another of the copies that unrolling made."""
    return place_in_source(diagnosis.at) if isinstance(diagnosis.at, Instruction) else diagnosis.at


def place_in_source(instruction: Instruction) -> object:
    """Equal for the copies that unrolling made of one operation."""
    if instruction.location and instruction.location.line:
        return instruction.location.lines, instruction.opcode.name, instruction.opcode.space
    return instruction
