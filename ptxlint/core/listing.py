"""What `ptxlint inspect` and an editor show of a kernel."""

from typing import NamedTuple

from ptxlint.core.finding import Frame


class Request(NamedTuple):
    """What one access asks of memory, on average for a warp: sectors if it is global, wavefronts if it is shared."""

    space: str
    taken: float
    ideal: float
    is_gather: bool
    """Each lane's data decides its address, so the counts rest on invented data."""


class Row(NamedTuple):
    """One line of PTX."""

    number: int
    text: str
    source: Frame | None = None
    remark: str = ""
    lanes: tuple[int | None, ...] = ()
    is_costly: bool = False


class Listing(NamedTuple):
    input: str
    name: str
    block: str
    resources: str
    occupancy: str
    rows: list[Row]


class Profile(NamedTuple):
    """A listing without the PTX."""

    name: str
    frame: Frame
    block: str
    registers: int | None
    occupancy: float | None
    remarks: tuple[str, ...]
    accesses: list[tuple[Frame, Request, str]]
    """Each with its line in the source and its remark."""
