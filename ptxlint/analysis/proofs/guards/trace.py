"""What one walk through a kernel's source records: each access and each test, with the path that leads to it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.conditions import Comparison, Path
from ptxlint.analysis.proofs.guards.symbols import Symbols
from ptxlint.ptx.model import Location
from ptxlint.source.queries.routine import Written

Action = Literal["load", "store", "atomic"]


class SourcePlace(NamedTuple):
    written: Written
    file: int
    """Its number in the PTX."""
    caller: "SourcePlace | None" = None
    """The call of its function. None in the kernel itself."""

    @property
    def location(self) -> Location:
        return Location(
            self.file, self.written.line, self.written.column, self.caller.location if self.caller else None
        )


@dataclass(eq=False)
class WrittenAccess:
    action: Action
    array: Sum
    subscripts: tuple[Sum, ...]
    extents: tuple[Sum, ...]
    """Of an array that the function declares."""
    place: SourcePlace
    path: Path
    order: int
    condition: Written | None = None
    """The `&&` or `||` that it stands in."""
    uses: list[Path] = field(default_factory=list)
    """For a load, the conditions under which its value decides a branch or an address, or goes to a call."""
    stores: list[tuple["WrittenAccess", Path]] = field(default_factory=list)
    """For a load, each store that its value goes to, with the conditions under which it does."""
    stores_a_constant: bool = False


class WrittenTest(NamedTuple):
    comparison: Comparison
    place: SourcePlace
    path: Path
    order: int
    condition: Written | None = None
    is_clamp: bool = False
    """True for a `min` or a `max`."""
    is_next_iteration: bool = False
    """True for a loop's test as the end of its body reaches it."""


class Replacement(NamedTuple):
    """A variable that held `old` is given another value."""

    old: Sum
    new: Sum
    path: Path


@dataclass
class Trace:
    symbols: Symbols = field(default_factory=Symbols)
    accesses: list[WrittenAccess] = field(default_factory=list)
    tests: list[WrittenTest] = field(default_factory=list)
    returns: list[Path] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)
