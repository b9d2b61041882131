"""Lists the rules. It imports none of them, so a run that the cache answers never loads the analysis."""

from collections.abc import Collection
from functools import cache

from ptxlint.rules.rule import Family, Rule

_RULES = (
    Rule("divergent-branch", Family.BRANCH),
    Rule("divergent-loop", Family.BRANCH),
    Rule("missed-predication", Family.BRANCH),
    Rule("divergent-barrier", Family.SYNC, finds_wrong_results=True),
    Rule("divergent-warp-sync", Family.SYNC, finds_wrong_results=True),
    Rule("global-race", Family.SYNC, finds_wrong_results=True),
    Rule("shared-race", Family.SYNC, finds_wrong_results=True),
    Rule("index-overflow", Family.SAFETY, finds_wrong_results=True),
    Rule("out-of-bounds", Family.SAFETY, finds_wrong_results=True),
    Rule("uninitialized-global", Family.SAFETY, finds_wrong_results=True),
    Rule("uninitialized-shared", Family.SAFETY, finds_wrong_results=True),
    Rule("argument-mismatch", Family.LAUNCH, finds_wrong_results=True),
    Rule("block-size", Family.LAUNCH),
    Rule("does-not-compile", Family.LAUNCH, finds_wrong_results=True),
    Rule("launch-limit", Family.LAUNCH, finds_wrong_results=True),
    Rule("atomic-contention", Family.MEMORY),
    Rule("bank-conflict", Family.MEMORY),
    Rule("local-memory", Family.MEMORY),
    Rule("misaligned-access", Family.MEMORY, finds_wrong_results=True),
    Rule("redundant-load", Family.MEMORY),
    Rule("register-spill", Family.MEMORY),
    Rule("select-store", Family.MEMORY),
    Rule("split-access", Family.MEMORY),
    Rule("uncoalesced-access", Family.MEMORY),
    Rule("fast-div-range", Family.MATH, finds_wrong_results=True),
    Rule("fast-exp-overflow", Family.MATH, finds_wrong_results=True),
    Rule("fast-log-accuracy", Family.MATH, finds_wrong_results=True),
    Rule("fast-pow-domain", Family.MATH, finds_wrong_results=True),
    Rule("fast-trig-range", Family.MATH, finds_wrong_results=True),
    Rule("flush-to-zero", Family.MATH, finds_wrong_results=True),
    Rule("fp64-promotion", Family.MATH),
    Rule("slow-int-division", Family.MATH),
    Rule("slow-pow", Family.MATH),
)


@cache
def all_rules() -> dict[str, Rule]:
    """By name, in the order of their families."""
    return {rule.name: rule for rule in _RULES}


def selected_rules(select: Collection[str], ignore: Collection[str]) -> list[Rule]:
    """Each name is a rule's or a family's. A rule that is selected by its own name outlasts ignoring its family."""
    return [
        rule
        for rule in all_rules().values()
        if rule.name not in ignore
        and (rule.name in select or ((not select or rule.family in select) and rule.family not in ignore))
    ]
