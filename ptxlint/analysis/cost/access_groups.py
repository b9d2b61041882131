"""Questions about uncoalesced accesses that one edit would fix. The answers decide which edits are open to them."""

from ptxlint.analysis.cost.axes import best_swap
from ptxlint.analysis.cost.rows import Rows
from ptxlint.analysis.cost.sectors import Pattern, Uncoalesced
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.elements.element import WIDEST_ACCESS
from ptxlint.analysis.pointees import pointees
from ptxlint.ptx.opcodes import Kind

_SHORTEST_COSTLY_ROW = 24
_FEWEST_COSTLY_PIECES = 3


def stores_a_row_in_pieces(found: Uncoalesced) -> bool:
    """L1 serves such loads again, but each store goes to L2. From this size on, that took 1.5 to 8 times as long."""
    is_in_pieces = found.step >= max(_SHORTEST_COSTLY_ROW, _FEWEST_COSTLY_PIECES * found.access.size)
    return found.pattern is Pattern.SHORT_ROWS and found.access.kind is Kind.STORE and is_in_pieces


def waits_for_a_swap(launched: Launched, found: Uncoalesced) -> bool:
    """A layout that suits today's axes would be the wrong one after the swap that this kernel needs."""
    swap = launched.once(best_swap)
    return swap is not None and swap.pays and found.access in swap.narrowed


def is_a_transpose(launched: Launched, group: list[Uncoalesced]) -> bool:
    """True if swapped axes would clear these accesses, and so would have been their cause if they spoilt no others."""
    swap = launched.once(best_swap)
    return swap is not None and group[0].access in swap.cleared


def is_of_structs(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    """True if each thread has one element of a struct's type, and does not loop over an array in it."""
    found = max(group, key=lambda found: found.cost)
    if found.pattern not in (Pattern.ROWS, Pattern.SHORT_ROWS, Pattern.FIELDS) or kernel.once(Rows).walks(found.access):
        return False
    # A struct of one array is a vector, and has no fields to store apart.
    with_fields = (layout for layout in pointees(kernel, found.access).structs if not layout.is_one_array)
    has_the_size = any(layout.size == found.step for layout in with_fields)
    return has_the_size and found.access.size < WIDEST_ACCESS


def is_serial(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    return any(kernel.once(Rows).is_serial(found.access) for found in group)


def can_share_a_row(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    """True if a thread takes enough of its row to share among lanes, and in any order."""
    along = (found for found in group if kernel.once(Rows).takes_a_stretch(found.access, found.step))
    is_mostly_along = 2 * sum(found.cost for found in along) >= sum(found.cost for found in group)
    return is_mostly_along and not is_serial(kernel, group)


def recurs_in_place(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    """Each load of such a recurrence waits for the store before it. Only along a row does it hit in L1."""
    loaded, stored = (
        {kernel.aliasing.arrays(found.access) for found in group if found.access.kind is kind}
        for kind in (Kind.LOAD, Kind.STORE)
    )
    return not loaded.isdisjoint(stored) and is_serial(kernel, group)
