"""A finding is data: a place, labelled places that tell its cause, and evidence."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple


class Severity(StrEnum):
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"

    @property
    def rank(self) -> int:
        """Order by this: the members themselves compare as strings."""
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Frame(NamedTuple):
    """A position in a file. Lines and columns count from 1; column 0 means the whole line."""

    path: str
    line: int
    column: int = 0


class Label(NamedTuple):
    """A place that explains a finding, such as where a value began to differ between lanes."""

    frame: Frame
    text: str


class Evidence(NamedTuple):
    """One line of proof. `lanes` is empty or describes one warp, with None for an idle lane.

    For `lanes`, an entry is the side that the lane takes (1 or 0). For `sectors` it is the 32-byte sector that the lane
    touches, counted from the warp's lowest. For `banks` it is the lane's first 4-byte word, whose bank is `word % 32`.
    """

    kind: Literal["lanes", "sectors", "banks", "range", "note"]
    text: str
    lanes: tuple[int | None, ...] = ()


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    help: str
    input: str
    kernels: tuple[str, ...]
    """PTX entry names."""
    path: str
    line: int
    column: int
    inlined_at: tuple[Frame, ...] = ()
    ptx_line: int = 0
    assumes: tuple[str, ...] = ()
    fingerprint: str = ""
    label: str = ""
    """A few words to print under the offending code."""
    related: tuple[Label, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    opcode: str = ""
    """The offending instruction without its operands, which outlives a renumbering of registers."""
    ptx_excerpt: tuple[tuple[int, str], ...] = ()
    """The numbered PTX lines around `ptx_line`: the module itself may exist only in memory."""
    in_ptx: bool = False
    """There is no source position, so `path` and `line` point into the PTX."""
    needs_signature: bool = False
    """Lowered to a note because it rests on a guessed Numba dtype."""

    @property
    def frame(self) -> Frame:
        return Frame(self.path, self.line, self.column)
