"""Groups uncoalesced accesses by the one edit that would fix them, and says how hard that edit is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.cost.access_groups import (
    is_a_transpose,
    is_of_structs,
    is_serial,
    stores_a_row_in_pieces,
    waits_for_a_swap,
)
from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.sectors import BY_DATA, Pattern, Sectors, Uncoalesced
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.ptx.model import Instruction
from ptxlint.rules.causes import swapped_axes
from ptxlint.rules.rule import Decision, EditKind
from ptxlint.rules.severity import WORTH_A_NEW_LAYOUT, WORTH_A_STRUCTURAL_EDIT
from ptxlint.rules.uncoalesced_advice import group_cause, library_layout_cause, wider_accesses

_IN_L2 = "the arrays stay in L2, since the wait for DRAM would hide much of this"


class _Key(NamedTuple):
    """Equal for the accesses of one group."""

    pattern: Pattern
    is_ordinary: bool
    waits_for_a_swap: bool
    shared: object


class Caused(NamedTuple):
    found: Uncoalesced
    cause: Decision
    edit: EditKind
    saving: float
    assumes: tuple[str, ...] = ()


def with_causes(subject: Run | Launched, accesses: Sequence[Uncoalesced]) -> Iterator[Caused]:
    launched, sectors = subject.once(Traffic).launched, subject.once(Sectors)
    groups: dict[_Key, list[Uncoalesced]] = defaultdict(list)
    for found in accesses:
        if axes := swapped_axes(subject, found.access):
            cause, saving = axes
            yield Caused(found._replace(is_ordinary=True), cause, EditKind.STRUCTURAL, saving)
        elif layout := library_layout_cause(launched.kernel, found):
            yield Caused(found, layout, EditKind.NONE, found.cost)
        else:
            key = _Key(found.pattern, found.is_ordinary, waits_for_a_swap(launched, found), _shared_by(found))
            groups[key].append(found)
    for group in _joined_by_place(launched, _with_short_rows_among_long_ones(groups)):
        cause = group_cause(launched, sectors, group, _place_of_cause(launched, group))
        edit = _edit(launched, sectors, group)
        saving, assumes = _saving(subject.once(Work), group)
        yield from (Caused(found, cause, edit, saving, assumes) for found in group)


def _saving(work: Work, group: list[Uncoalesced]) -> tuple[float, tuple[str, ...]]:
    """Returns what the edit would save, and what that assumes."""
    saving = sum(found.cost for found in group if not found.is_served_by_l1)
    if saving < WORTH_A_STRUCTURAL_EDIT and any(map(stores_a_row_in_pieces, group)):
        from_l2 = work.saving_from_l2(sum((found.waste.excess for found in group), Demand()))
        if from_l2 >= WORTH_A_NEW_LAYOUT:
            return from_l2, (_IN_L2,)
    return saving, ()


def _with_short_rows_among_long_ones(groups: dict[_Key, list[Uncoalesced]]) -> Iterator[list[Uncoalesced]]:
    """The edits that serve a thread's long rows serve its short ones too."""
    long_rows = groups.pop(_Key(Pattern.ROWS, is_ordinary=True, waits_for_a_swap=False, shared=None), [])
    for key, group in groups.items():
        is_of_short_rows = key.pattern is Pattern.SHORT_ROWS and key.is_ordinary and not key.waits_for_a_swap
        if long_rows and is_of_short_rows and not group[0].is_served_by_l1:
            long_rows += group
        else:
            yield group
    if long_rows:
        yield long_rows


def _joined_by_place(launched: Launched, groups: Iterable[list[Uncoalesced]]) -> Iterable[list[Uncoalesced]]:
    """Rows of one length that are moved in pieces of several sizes are one cause, if one line makes their index."""
    joined: dict[object, list[Uncoalesced]] = defaultdict(list)
    for number, group in enumerate(groups):
        first, place = group[0], _line(_place_of_cause(launched, group))
        is_joined = first.pattern is Pattern.SHORT_ROWS and first.is_ordinary and place is not None
        joined[(place, first.step, waits_for_a_swap(launched, first)) if is_joined else number] += group
    return joined.values()


def _edit(launched: Launched, sectors: Sectors, group: list[Uncoalesced]) -> EditKind:
    pattern, kernel = group[0].pattern, launched.kernel
    # A matrix whose edge one kernel sets is laid out for the kernels that use all of it.
    if waits_for_a_swap(launched, group[0]) or pattern is Pattern.COLUMN:
        return EditKind.NONE
    if pattern is Pattern.SPARSE_ROWS and not is_serial(kernel, group):
        return EditKind.LOCAL
    are_bare = (sectors.is_a_bare_stride(found.access, found.path, found.step) for found in group)
    if pattern is Pattern.FIELDS and all(are_bare) and not is_of_structs(kernel, group):
        return EditKind.LOCAL
    if wider_accesses(kernel, group) or is_a_transpose(launched, group):
        return EditKind.STRUCTURAL
    if pattern is Pattern.SPARSE_ROWS:
        return EditKind.NONE
    return EditKind.STRUCTURAL if pattern is Pattern.INCREMENT or pattern in BY_DATA else EditKind.LAYOUT


def _shared_by(found: Uncoalesced) -> object:
    """Returns what the accesses of one cause have in common, besides their pattern. Long rows all need one edit."""
    if found.pattern is Pattern.SHORT_ROWS and found.path.run_time_factor is None:
        return found.step // found.access.size
    is_by_the_block = found.pattern is Pattern.NARROW and found.is_ordinary
    return None if found.pattern is Pattern.ROWS or is_by_the_block else _line(_deciding_instruction(found))


def _deciding_instruction(found: Uncoalesced) -> Instruction:
    """Returns the load or the multiplication that puts the lanes apart."""
    values = [found.path.load] if found.pattern in BY_DATA else [scaling.product for scaling in found.path.scalings]
    instructions = (value.instruction for value in values if value and value.instruction)
    placed = (instruction for instruction in instructions if instruction.location and instruction.location.line)
    return next(placed, found.access.instruction)


def _place_of_cause(launched: Launched, group: list[Uncoalesced]) -> Instruction:
    """Returns the line that computes the index, or the one that uses it, or else the one that reads the thread's."""
    first, site = group[0], group[0].access.instruction
    deciding = _deciding_instruction(first)
    # A compiler gives what it hoists the line of the `for` or the `if` that it lands beside.
    line = launched.kernel.source(deciding)
    is_own_line = first.path.load is not None or (line is not None and line.assigns_a_product())
    if is_own_line and len({_line(_deciding_instruction(found)) for found in group}) == 1:
        return deciding
    if len({_line(found.access.instruction) for found in group}) == 1:
        return site
    return launched.once(Paths).start(first.path, site) or site


def _line(instruction: Instruction) -> tuple[int, int] | None:
    return (instruction.location.file, instruction.location.line) if instruction.location else None
