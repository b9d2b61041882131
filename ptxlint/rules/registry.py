"""Finds the rules: each module of this package that has a `FAMILY`."""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from pathlib import Path

from ptxlint.rules.rule import Family, Rule


@cache
def all_rules() -> dict[str, Rule]:
    """By name, in the order of their families."""
    rules = []
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        module = import_module(f"{__package__}.{path.stem}")
        if hasattr(module, "FAMILY"):
            summary, _, manual = (module.__doc__ or "").partition("\n")
            correctness = getattr(module, "FINDS_WRONG_RESULTS", False)
            rules.append(
                Rule(path.stem.replace("_", "-"), module.FAMILY, summary, manual.strip(), module.check, correctness)
            )
    return {rule.name: rule for family in Family for rule in rules if rule.family is family}


def selected_rules(select: Collection[str], ignore: Collection[str]) -> list[Rule]:
    """Each name is a rule's or a family's. A rule that is selected by its own name outlasts ignoring its family."""
    return [
        rule
        for rule in all_rules().values()
        if rule.name not in ignore
        and (rule.name in select or ((not select or rule.family in select) and rule.family not in ignore))
    ]
