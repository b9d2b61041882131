"""The rule and family names that a user may write, and the nearest name to a misspelt one."""

from collections.abc import Iterable

from ptxlint.core.errors import UsageError
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Family

UNUSED_SUPPRESSION = "unused-suppression"
"""The one finding that the engine makes itself. It is ignored, suppressed and given a severity as a rule is."""

UNUSED_SUPPRESSION_MANUAL = (
    "A `ptxlint: ignore` comment suppresses nothing: the fault was fixed, or the code moved away from the comment. "
    "Remove the comment, or it will hide the next fault there. It is reported only where its rule ran and all the "
    "code that it covers was checked."
)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    import difflib

    known = sorted(known)
    word = name.lower().replace("_", "-")
    nearest = [it for it in known if word in it.split("-")] or difflib.get_close_matches(word, known, n=1)
    advice = f"did you mean `{'` or `'.join(nearest)}`?" if nearest else f"choose from {', '.join(known)}"
    return UsageError(f"unknown {kind} `{name}`; {advice}")


def known_names() -> list[str]:
    return [*all_rules(), *(family.value for family in Family), UNUSED_SUPPRESSION]


def check_name(name: str) -> str:
    if name not in known_names():
        raise unknown_name("rule", name, known_names())
    return name


def expand(names: Iterable[str]) -> set[str]:
    """The rules that rule and family names stand for."""
    names = set(names)
    members = {rule.name for rule in all_rules().values() if rule.family in names}
    return members | (names - set(Family))
