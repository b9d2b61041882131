"""What the worker tells ptxlint of a string."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..worker.messages import Failed, SeenCall, SeenLaunch

GENERATED = "/* generated */"
"""Ends each line that is not the user's."""


class Program(NamedTuple):
    text: str
    options: Sequence[str] = ()
    instances: Sequence[str] = ()
    """Of kernel templates, such as `scale<float>`."""


class Code(NamedTuple):
    site: int
    programs: Sequence[Program]
    """One, unless it rests on guesses. Then the first two that compile are used."""
    is_extern_c: bool = False
    launches: Sequence[tuple[str, SeenLaunch]] = ()
    """Each with its kernel's name."""
    guessed: str = ""
    """What the programs assume."""
    failure: Failed | None = None
    """Why the text had to be guessed, to be reported if no guess compiles."""
    calls: Sequence[tuple[str, SeenCall]] = ()
    """Each with its kernel's name."""
    has_guessed_text: bool = False
    """False if `guessed` is only about the types of an elementwise kernel's arguments."""


class LeftOut(NamedTuple):
    """The site has texts besides its Codes."""

    site: int
    reason: str
    """Completes the sentence "it is not checked ..."."""


def generated(text: str) -> str:
    return "".join(f"{line} {GENERATED}\n" for line in text.strip().splitlines())
