"""What a rule is."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any, NamedTuple


class Family(StrEnum):
    BRANCH = "branch"
    SYNC = "sync"
    MEMORY = "memory"
    MATH = "math"


class Rule(NamedTuple):
    name: str
    family: Family
    summary: str
    """The first line of the rule's docstring."""
    manual: str
    """The rest of it, in Markdown: `##` sections, paragraphs, lists and fenced code."""
    check: Callable[[Any], Iterable[Any]]
