"""What a fault follows from. If the code and the launch decide all of that, the fault is proven."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.accesses import Access


class Premises(NamedTuple):
    operations: Sequence[Value]
    """It matters whether these run."""
    numbers: Sequence[Value | None]
    """It matters what these are, as an address does."""
    needs_several_blocks: bool = False


def addresses_of(accesses: Iterable[Access]) -> list[Value | None]:
    return [value for access in accesses for value in (access.base, access.extent)]
