"""An element that moves in several narrow accesses, and what the compiler needs to merge them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import lowest_bit
from ptxlint.analysis.memory.aliasing import Overlap
from ptxlint.ptx.opcodes import Kind
from ptxlint.source.layouts import Layout

WIDEST_ACCESS = 16
LARGEST_STRUCT = 64


class SplitElement(NamedTuple):
    fields: tuple[Access, ...]
    """In order: all loads or all stores."""
    size: int
    width: int
    """The bytes that one access could move, which is the alignment that it needs."""
    is_struct: bool = True
    """False for what is, or may be, consecutive numbers of a plain array."""
    obstacle: Access | None = None
    """An access between the fields that may alias them, which keeps them apart whatever their alignment."""
    assumed: frozenset[Parameter] = frozenset()
    """The strides that are taken to be the item's size."""
    is_of_numbers: bool = False
    """The signature or the source says that its array holds plain numbers, so there is no type to align."""
    layout: Layout | None = None
    """The user's struct that it is, where the source tells."""
    row: Parameter | None = None
    """For the channels of a Numba pixel, the array's last extent. A row is taken to be one element."""
    record: Parameter | None = None
    """The array, if these are the bytes of wider numbers in a Numba record."""
    leaves_gaps: bool = False
    """True if much of what lies between two lanes' elements is not used, which no wider access changes."""

    @property
    def narrow_count(self) -> int:
        """How many accesses move it. A lone one is in a loop over a pixel's channels."""
        return len(self.fields) if len(self.fields) > 1 else self.size // self.fields[0].size

    @property
    def is_partly_used(self) -> bool:
        """True for a few adjacent fields of a struct of the user's."""
        return self.layout is not None and not is_most_of(self.used_bytes, self.size)

    @property
    def used_bytes(self) -> int:
        return sum(field.size for field in self.fields)

    @property
    def wide_bytes(self) -> int:
        """The size of one wide access."""
        return self.used_bytes if self.is_partly_used and 2 * self.used_bytes <= self.width else self.width

    @property
    def wide_count(self) -> int:
        """How many wide accesses would do."""
        return -(-self.used_bytes // self.width)


def width_for(size: int) -> int:
    return min(lowest_bit(size), WIDEST_ACCESS)


def could_be_wider(by_offset: dict[int, Access], size: int, width: int, *, may_skip_fields: bool = False) -> bool:
    """A load may fetch a field that it does not need; a store must not write one, unless `may_skip_fields`.

    Fields of several sizes stay apart even in an aligned struct.
    """
    field_size = next(iter(by_offset.values())).size
    if field_size >= width or any(field.size != field_size or at % field_size for at, field in by_offset.items()):
        return False
    covered = field_size * len(by_offset)
    is_load = next(iter(by_offset.values())).kind is Kind.LOAD
    return covered == size or ((is_load or may_skip_fields) and is_most_of(covered, size))


def is_most_of(used: int, size: int) -> bool:
    return 4 * used >= 3 * size


def by_element(kernel: Kernel, group: list[Access], size: int) -> list[dict[int, Access]]:
    """Returns, for each element of this size, the first access at each offset."""
    elements: dict[int, dict[int, Access]] = defaultdict(dict)
    for access in group:
        index, offset = divmod(kernel.addresses.at(access).constant, size)
        elements[index].setdefault(offset, access)
    return list(elements.values())


def obstacles(kernel: Kernel, fields: Sequence[Access]) -> Iterator[Access]:
    """Yields the accesses between the fields that may alias them."""
    first = fields[0]
    if _is_read_only(first):
        return
    for other in kernel.aliasing.accesses_between(first, fields[-1]):
        if other in fields or Kind.STORE not in (first.kind, other.kind) or _is_read_only(other):
            continue
        if kernel.aliasing.overlap(first, other) in (Overlap.IF_ARRAYS_DO, Overlap.PERHAPS):
            yield other


def _is_read_only(access: Access) -> bool:
    return "nc" in access.value.opcode.qualifiers
