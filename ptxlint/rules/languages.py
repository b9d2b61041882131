"""The rules that apply in languages whose compiler makes many of the decisions.

A finding is reported only if the kernel's author can change its cause. Triton chooses the layout of each tile, the
width of each access, shared memory, barriers and pipelines, and its branches never split a warp. Its spills depend on
tile sizes and dtypes, which are mostly guessed. Warp leaves branches and addresses to the author, but not alignment,
shared memory, barriers or the arithmetic of `wp.tid()`. In both, `global-race` reports only lost updates and
cleared totals. `does-not-compile` applies to both too, but needs no entry, since it sees no compiled kernel.
"""

from collections.abc import Iterable

from ptxlint.core.language import Language
from ptxlint.rules.rule import Rule

_ONLY = {
    Language.TRITON: {
        "uncoalesced-access",
        "index-overflow",
        "fast-exp-overflow",
        "fp64-promotion",
        "global-race",
        "launch-limit",
        "out-of-bounds",
        "slow-pow",
    },
    Language.WARP: {
        *("divergent-branch", "divergent-loop", "missed-predication"),
        *("uncoalesced-access", "local-memory", "register-spill", "select-store", "atomic-contention"),
        *("fast-pow-domain", "fast-trig-range", "fast-div-range", "fast-exp-overflow", "fast-log-accuracy"),
        *("slow-pow", "global-race", "out-of-bounds"),
    },
}


def rules_for(language: Language | None, rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if language not in _ONLY or rule.name in _ONLY[language]]
