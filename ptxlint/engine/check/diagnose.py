"""Runs one rule on one kernel, under each launch that the rule needs."""

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module

from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.block import shape_text
from ptxlint.rules.rule import Diagnosis, Rule, Unmodelled

Said = Diagnosis | Unmodelled


def diagnose(rule: Rule, kernel: Kernel, launches: Sequence[Sequence[Launched]]) -> Iterable[Said]:
    module = import_module(rule.module_name)
    if hasattr(module, "check"):
        yield from module.check(kernel)
    if hasattr(module, "check_launch"):
        for guesses in launches:
            yield from _under_each_guess(module.check_launch, guesses)


def _under_each_guess(check: Callable[[Launched], Iterable[Said]], guesses: Sequence[Launched]) -> list[Said]:
    """What the first guess finds and the others bear out, at the least severity that any gives it."""
    said = list(check(guesses[0]))
    found = [each for each in said if isinstance(each, Diagnosis)]
    for guess in guesses[1:]:
        again = {each.at: each for each in check(guess) if isinstance(each, Diagnosis)} if found else {}
        found = [min(each, again[each.at], key=lambda one: one.severity.rank) for each in found if each.at in again]
    assumption = f"block is {' or '.join(shape_text(guess.shape) for guess in guesses)}"
    found = [each._replace(assumes=(assumption, *each.assumes)) for each in found]
    return [*found, *(each for each in said if isinstance(each, Unmodelled))]
