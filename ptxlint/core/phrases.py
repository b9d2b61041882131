"""Counts and lists in English."""

import re
from collections.abc import Sequence


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """`a`, `a and b`, or past `most` names, `a, b, c and 2 more`."""
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def listed_as_code(names: Sequence[str], most: int = 4) -> str:
    """As `listed`, with each name in backticks."""
    return listed([f"`{name}`" for name in names], most)


def words_in(text: str) -> set[str]:
    """`rowPtr` and `d_row_ptr` both have `row` and `ptr`."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)}
