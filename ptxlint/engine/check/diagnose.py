"""Runs one rule on one kernel, under each launch that the rule needs."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import islice

from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.safety.shapes import Guesses
from ptxlint.core.block import shape_text
from ptxlint.core.finding import Evidence, Severity
from ptxlint.engine.check.launches import Launches
from ptxlint.rules.rule import Diagnosis, Family, Rule, Unmodelled

Said = Diagnosis | Unmodelled
_Check = Callable[[Launched], Iterable[Said]]
_MOST_DOUBTS = 10
_STATE_THE_BLOCK = "state the block with `--block`, or under `[kernels.NAME]` in the configuration"


def diagnose(rule: Rule, kernel: Kernel, launches: Launches) -> Iterator[Said]:
    module = import_module(rule.module_name)
    if hasattr(module, "check"):
        yield from module.check(kernel)
    if hasattr(module, "check_and_weigh"):
        yield from module.check_and_weigh(launches.judged[0].first)
    if hasattr(module, "check_launch") and rule.family is Family.LAUNCH:
        for guesses in launches.every:
            yield from module.check_launch(guesses.first)
    elif hasattr(module, "check_launch"):
        for guesses in launches.judged:
            yield from _under_each_guess(rule, module.check_launch, guesses)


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
        again = _by_instruction(check, other) if found else {}
        found = [min(each, again[each.at], key=lambda one: one.severity.rank) for each in found if each.at in again]
    if rule.finds_wrong_results and not guesses.first.is_known:
        found = _doubted(check, guesses, found)
    shapes = " or ".join(shape_text(each.shape) for each in (guesses.first, *guesses.others))
    yield from (each._replace(assumes=(f"block is {shapes}", *each.assumes)) for each in found)


def _doubted(check: _Check, guesses: Guesses, found: list[Diagnosis]) -> list[Diagnosis]:
    removers: dict[object, Launched] = {}
    for doubt in (
        islice(guesses.doubts(), _MOST_DOUBTS) if any(each.severity is not Severity.NOTE for each in found) else ()
    ):
        again = {at for at, each in _by_instruction(check, doubt).items() if each.severity is not Severity.NOTE}
        removers = {
            each.at: doubt for each in found if each.at not in again and each.severity is not Severity.NOTE
        } | removers
        if all(each.at in removers or each.severity is Severity.NOTE for each in found):
            break
    doubted = []
    for each in found:
        remover = removers.get(each.at)
        if remover and guesses.fits_better(remover):
            continue
        text = f"a block of {shape_text(remover.shape)} has no such fault" if remover else "the block is a guess"
        evidence = (*each.evidence, Evidence("note", f"{text}: {_STATE_THE_BLOCK}"))
        doubted.append(each._replace(severity=Severity.NOTE if remover else each.severity, evidence=evidence))
    return doubted


def _by_instruction(check: _Check, launched: Launched) -> dict[object, Diagnosis]:
    diagnoses = (each for each in check(launched) if isinstance(each, Diagnosis))
    return {each.at: each for each in sorted(diagnoses, key=lambda each: each.severity.rank)}
