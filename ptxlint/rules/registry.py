"""Finds the rules: each module of this package that has a `FAMILY`.

They are read and not imported, so that a run which the cache answers never loads the analysis.
"""

import ast
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from ptxlint.rules.rule import Family, Rule

_HEAD = re.compile(r'(?s)(""".*?""")\n.*?^FAMILY = Family\.(\w+)\n(FINDS_WRONG_RESULTS = True)?', re.MULTILINE)


@cache
def all_rules() -> dict[str, Rule]:
    """By name, in the order of their families."""
    rules = []
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        if head := _HEAD.match(path.read_text(encoding="utf-8")):
            summary, _, manual = ast.literal_eval(head[1]).partition("\n")
            rules.append(Rule(path.stem.replace("_", "-"), Family[head[2]], summary, manual.strip(), bool(head[3])))
    return {rule.name: rule for family in Family for rule in rules if rule.family is family}


def selected_rules(select: Collection[str], ignore: Collection[str]) -> list[Rule]:
    """Each name is a rule's or a family's. A rule that is selected by its own name outlasts ignoring its family."""
    return [
        rule
        for rule in all_rules().values()
        if rule.name not in ignore
        and (rule.name in select or ((not select or rule.family in select) and rule.family not in ignore))
    ]
