"""What a fixer is asked, and what it answers."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.core.remedy import SwapAxes
from ptxlint.fix.text import Change

AXES_MATTER = "the kernel uses warp operations, or reads its indices in a helper or a macro"
LAUNCHES_NOT_PLAIN = "no launch of the kernel was found, or it is used in a way that the fix cannot edit"
NOT_ALL_ARRIVE = "some threads may not reach a barrier there"
DROPS_A_COMMENT = "the edit would drop a comment"
NOT_ONE_ASSIGNMENT = "the arms are not one assignment each, to one target"
ARMS_HAVE_EFFECTS = "the condition or an arm has a call or a side effect"
NO_PLAIN_POWER = "the statement has no power with a literal exponent and a base that is a variable"
NO_PLAIN_REMAINDER = "the statement does not have exactly one `%` by a variable"
LAYOUT_MATTERS = "the array is used other than element by element, so padding may change what is read"
EXACT_IN_A_FLOAT = 1 << 24
"""Every whole number below it is."""


class NoFixError(Exception):
    """Says why a cause is left alone, in words for the user. A fixer may raise it, also after its last draft."""


class Request(NamedTuple):
    at: Frame
    """The cause's position."""
    lines: tuple[int, ...]
    """Those in the same file that the cause's sites and labels name, its own first."""
    inputs: tuple[str, ...]
    """The files that were compiled."""
    related_lines: tuple[int, ...]
    """Those of `lines` that a label names, such as a race's other access."""

    def relates_only_inside(self, first: int, last: int) -> bool:
        """True if there are related lines, and all are after `first` and up to `last`."""
        return bool(self.related_lines) and all(first < line <= last for line in self.related_lines)

    def relates_outside(self, first: int, last: int) -> bool:
        """True if a related line is before `first` or after `last`."""
        return any(not first <= line <= last for line in self.related_lines)


class Draft(NamedTuple):
    """One way to carry out a remedy. A fixer yields the likeliest first, and none where the code is not plain."""

    title: str
    changes: Sequence[Change]
    also_check: Sequence[str] = ()
    """Other inputs that may run the changed code."""
    is_safe: bool = False
    """True only with a proof that holds for every launch, caller, build and instance."""


def fits_float32(number: float) -> bool:
    """False for a literal that would become infinite, zero or subnormal."""
    return number == 0 or 1.18e-38 <= abs(number) <= 3.4e38


def exchanged(sizes: Sequence[str], remedy: SwapAxes) -> list[str]:
    """The sizes of a grid or a block, with a 1 for any axis that was left out and is now needed."""
    first, second = "xyz".index(remedy.first), "xyz".index(remedy.second)
    result = [*sizes, *["1"] * (max(first, second) + 1 - len(sizes))]
    result[first], result[second] = result[second], result[first]
    return result


def unused_names(stem: str, text: str) -> Iterator[str]:
    """Yields `stem1`, `stem2` and so on, without those that occur in `text`."""
    return (name for number in count(1) if (name := f"{stem}{number}") not in text)
