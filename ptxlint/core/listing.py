"""What `ptxlint inspect` shows of a kernel."""

from typing import NamedTuple

from ptxlint.core.finding import Frame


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
