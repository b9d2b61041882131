"""Groups uncoalesced accesses by the one edit that would fix them, and words that edit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.cost.axes import best_swap
from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.requests import SECTOR_BYTES
from ptxlint.analysis.cost.rows import VECTOR_BYTES, Rows
from ptxlint.analysis.cost.sectors import BY_DATA, Pattern, Sectors, Uncoalesced
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.pointees import pointees
from ptxlint.analysis.run import Run
from ptxlint.core.language import Language
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import TransposeArray
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules.causes import swapped_axes
from ptxlint.rules.declarations import pointee
from ptxlint.rules.rule import Advice, Decision, EditKind
from ptxlint.rules.severity import WORTH_A_NEW_LAYOUT, WORTH_A_STRUCTURAL_EDIT
from ptxlint.rules.wording import named_array, parameter_text

_LARGEST_WARP_VALUE = 144
"""A `wp.spatial_matrix`."""
_OWN_ROWS = (Pattern.ROWS, Pattern.SHORT_ROWS, Pattern.SPARSE_ROWS)
_MOST_OF_THE_COST = 0.6
_SHORTEST_COSTLY_ROW = 24
_FEWEST_COSTLY_PIECES = 3
_IN_L2 = "the arrays stay in L2, since the wait for DRAM would hide much of this"
_LABEL = "puts neighbouring lanes far apart"
_ADJACENT = "let neighbouring threads take neighbouring elements"
_SHARE_A_ROW = "give each row to a warp, whose lanes step along it together"
_LAST_IS_LAST = "so that the last result of `wp.tid()` is the last subscript"
_THROUGH_A_TILE = "pass the data through a tile in shared memory, so that every access runs along rows"
_CAUSES = {
    Pattern.ROWS: ("each thread takes its own row{}, so the lanes of a warp are a row apart", ""),
    Pattern.SHORT_ROWS: (
        "each thread takes a short row{} of its own, one element at a time",
        "keep each column in an array of its own",
    ),
    Pattern.FIELDS: (
        "neighbouring threads skip elements{}, so only a part of each sector is used",
        f"keep the elements that they use side by side in an array of their own, or {_ADJACENT}",
    ),
    Pattern.COLUMN: (
        "the threads take one column{}, so the lanes of a warp are a row apart",
        "if this column is used more than the rows are, keep it in an array of its own",
    ),
    Pattern.INCREMENT: ("the thread's index{} is multiplied by a run-time stride", f"unless that is 1, {_ADJACENT}"),
    Pattern.NARROW: (
        "a warp covers several short stretches{}, and uses a part of each sector",
        "make the block wider in x, and start each row at a multiple of 32 bytes",
    ),
    Pattern.SCATTERED: (
        "the index{} scatters neighbouring threads",
        f"{_ADJACENT}, and reorder them in shared memory",
    ),
    Pattern.SPARSE_ROWS: (
        "each thread loops over its own row{}, whose start its data gives",
        f"if the rows are long, {_SHARE_A_ROW}; rows of a few elements are best left as they are",
    ),
    Pattern.GATHER: (
        "each lane's data gives the index{}",
        "if the indices are scattered, sort or renumber them so that neighbouring threads use near ones",
    ),
    Pattern.TILE: (
        "`wmma` moves tiles{} straight through global memory, using a part of each sector at a time",
        "pass them through a padded tile in shared memory, which the block copies with 16-byte accesses",
    ),
}
"""The message, with room for the arrays' names, and the advice."""
_IN_WARP = {
    Pattern.NARROW: "make the last dimension of the launch wider, and start each row at a multiple of 32 bytes",
    Pattern.SCATTERED: _ADJACENT,
    Pattern.SPARSE_ROWS: "store the rows interleaved, with `wp.tid()` varying fastest",
}
"""Warp gives a kernel no block shape, no shared arrays and no way to pass values between lanes."""
_BY_FIELD = "keep each field in an array of its own"
_SEVERAL_VECTORS = (
    "each thread takes more adjacent bytes{} than one access moves",
    f"let neighbouring threads take neighbouring {VECTOR_BYTES}-byte pieces",
)
_WHOLE_STRUCT = ("each thread takes its own struct{}, one field at a time", _BY_FIELD)
_PART_OF_A_STRUCT = ("each thread uses a part of its own struct{}, so only a part of each sector is used", _BY_FIELD)


_Key = tuple[Pattern, bool, bool, object]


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
        elif layout := _librarys_layout(launched.kernel, found):
            yield Caused(found, layout, EditKind.NONE, found.cost)
        else:
            key = found.pattern, found.is_ordinary, _waits_for_a_swap(launched, found), _shared_by(found)
            groups[key].append(found)
    for group in _joined_by_place(launched, _with_short_rows_among_long_ones(groups)):
        cause, edit = _cause(launched, sectors, group), _edit(launched, sectors, group)
        saving, assumes = _saving(subject.once(Work), group)
        yield from (Caused(found, cause, edit, saving, assumes) for found in group)


def _saving(work: Work, group: list[Uncoalesced]) -> tuple[float, tuple[str, ...]]:
    """Returns what the edit would save, and what that assumes."""
    saving = sum(found.cost for found in group if not found.is_served_by_l1)
    if saving < WORTH_A_STRUCTURAL_EDIT and any(map(_stores_a_row_in_pieces, group)):
        from_l2 = work.saving_from_l2(sum((found.waste.excess for found in group), Demand()))
        if from_l2 >= WORTH_A_NEW_LAYOUT:
            return from_l2, (_IN_L2,)
    return saving, ()


def _with_short_rows_among_long_ones(groups: dict[_Key, list[Uncoalesced]]) -> Iterator[list[Uncoalesced]]:
    """The edits that serve a thread's long rows serve its short ones too."""
    long_rows = groups.pop((Pattern.ROWS, True, False, None), [])
    for key, group in groups.items():
        if long_rows and key[:3] == (Pattern.SHORT_ROWS, True, False) and not group[0].is_served_by_l1:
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
        joined[(place, first.step, _waits_for_a_swap(launched, first)) if is_joined else number] += group
    return joined.values()


def _stores_a_row_in_pieces(found: Uncoalesced) -> bool:
    """L1 serves such loads again, but each store goes to L2. From this size on, that took 1.5 to 8 times as long."""
    is_in_pieces = found.step >= max(_SHORTEST_COSTLY_ROW, _FEWEST_COSTLY_PIECES * found.access.size)
    return found.pattern is Pattern.SHORT_ROWS and found.access.kind is Kind.STORE and is_in_pieces


def _edit(launched: Launched, sectors: Sectors, group: list[Uncoalesced]) -> EditKind:
    pattern, kernel = group[0].pattern, launched.kernel
    # A matrix whose edge one kernel sets is laid out for the kernels that use all of it.
    if _waits_for_a_swap(launched, group[0]) or pattern is Pattern.COLUMN:
        return EditKind.NONE
    if pattern is Pattern.SPARSE_ROWS and not _is_serial(kernel, group):
        return EditKind.LOCAL
    are_bare = (sectors.is_a_bare_stride(found.access, found.path, found.step) for found in group)
    if pattern is Pattern.FIELDS and all(are_bare) and not _is_of_structs(kernel, group):
        return EditKind.LOCAL
    if _wider_accesses(kernel, group) or _is_a_transpose(launched, group):
        return EditKind.STRUCTURAL
    if pattern is Pattern.SPARSE_ROWS:
        return EditKind.NONE
    return EditKind.STRUCTURAL if pattern is Pattern.INCREMENT or pattern in BY_DATA else EditKind.LAYOUT


def _librarys_layout(kernel: Kernel, found: Uncoalesced) -> Decision | None:
    """Returns the cause if the elements are of a library's type, whose layout its user cannot change."""
    array = kernel.aliasing.parameter(found.access)
    if array is not None and (pointee(kernel, array) or "").startswith("curandState"):
        message = f"each thread moves its own cuRAND state in {parameter_text(array)}"
        advice = "draw more numbers in each launch, or seed a Philox state inside the kernel and store none"
        return Decision(None, f"states {array.position}", message, Advice(advice))
    is_whole = found.pattern in (Pattern.ROWS, Pattern.SHORT_ROWS) and found.path.run_time_factor is None
    if kernel.language is Language.WARP and is_whole and found.step <= _LARGEST_WARP_VALUE:
        message = "Warp moves each thread's vector or matrix one number at a time"
        advice = "keep each component in an array of its own"
        return Decision(found.access.instruction, "values", message, Advice(advice), _LABEL)
    return None


def _waits_for_a_swap(launched: Launched, found: Uncoalesced) -> bool:
    """A layout that suits today's axes would be the wrong one after the swap that this kernel needs."""
    swap = launched.once(best_swap)
    return swap is not None and swap.pays and found.access in swap.narrowed


def _shared_by(found: Uncoalesced) -> object:
    """Returns what the accesses of one cause have in common, besides their pattern. All long rows have one cure."""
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


def _cause(launched: Launched, sectors: Sectors, group: list[Uncoalesced]) -> Decision:
    pattern, kernel = group[0].pattern, launched.kernel
    arrays: dict[Parameter, Uncoalesced] = {}
    for found in sorted(group, key=lambda found: -found.cost):
        if array := named_array(kernel, found.access):
            arrays.setdefault(array, found)
    at, names = _place_of_cause(launched, group), listed([parameter_text(array) for array in arrays])
    if kernel.language is Language.TRITON:
        return _cause_in_triton(at, pattern, names)
    (message, advice), remedy = _CAUSES[pattern], None
    if pattern is Pattern.SPARSE_ROWS and group[0].path.has_a_condition:
        message = "each thread loops over its own row{}, whose length its data gives"
    if _is_of_structs(kernel, group):
        message, advice = _PART_OF_A_STRUCT if pattern is Pattern.FIELDS else _WHOLE_STRUCT
    elif pattern is Pattern.ROWS:
        advice, remedy = _advice_on_rows(launched, sectors, group, arrays)
    elif pattern is Pattern.NARROW and group[0].is_ordinary:
        advice = f"make the block at least {SECTOR_BYTES // group[0].access.size} threads wide in x"
    elif pattern is Pattern.SPARSE_ROWS and _is_serial(kernel, group):
        advice = "store the rows interleaved, with the thread's index varying fastest"
    elif pattern is Pattern.SHORT_ROWS and any(found.access.size >= VECTOR_BYTES for found in group):
        message, advice = _SEVERAL_VECTORS
    elif pattern is Pattern.SHORT_ROWS and kernel.language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    if wider := _wider_accesses(kernel, group):
        advice, remedy = (wider, None) if _recurs_in_place(kernel, group) else (f"{wider}; or else {advice}", remedy)
    message = message.format(f" of {names}" if names else "")
    return Decision(at, pattern.name.lower(), message, Advice(advice, warp=_IN_WARP.get(pattern, "")), _LABEL, remedy)


def _is_of_structs(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    """True if each thread has one element of a struct's type, and does not loop over an array in it."""
    found = max(group, key=lambda found: found.cost)
    if found.pattern not in (Pattern.ROWS, Pattern.SHORT_ROWS, Pattern.FIELDS) or kernel.once(Rows).walks(found.access):
        return False
    # A struct of one array is a vector, and has no fields to part.
    with_fields = (layout for layout in pointees(kernel, found.access).structs if not layout.is_one_array)
    has_the_size = any(layout.size == found.step for layout in with_fields)
    return has_the_size and found.access.size < VECTOR_BYTES


def _is_a_transpose(launched: Launched, group: list[Uncoalesced]) -> bool:
    """True if swapped axes would clear these accesses, and so would have been their cause if they spoilt no others."""
    swap = launched.once(best_swap)
    return swap is not None and group[0].access in swap.cleared


def _is_serial(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    return any(kernel.once(Rows).is_serial(found.access) for found in group)


def _can_share_a_row(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    """True if a thread takes enough of its row to deal out among lanes, and in any order."""
    along = (found for found in group if kernel.once(Rows).takes_a_stretch(found.access, found.step))
    is_mostly_along = 2 * sum(found.cost for found in along) >= sum(found.cost for found in group)
    return is_mostly_along and not _is_serial(kernel, group)


def _recurs_in_place(kernel: Kernel, group: list[Uncoalesced]) -> bool:
    """Each load of such a recurrence waits for the store before it. Only along a row does it hit in L1."""
    loaded, stored = (
        {kernel.aliasing.arrays(found.access) for found in group if found.access.kind is kind}
        for kind in (Kind.LOAD, Kind.STORE)
    )
    return not loaded.isdisjoint(stored) and _is_serial(kernel, group)


def _wider_accesses(kernel: Kernel, group: list[Uncoalesced]) -> str | None:
    """Returns the advice to move vectors, if the language has them and they would serve most of the cost."""
    if kernel.language not in (Language.CUDA, Language.OPENCL, Language.PTX) or group[0].pattern not in _OWN_ROWS:
        return None
    if group[0].pattern is Pattern.SPARSE_ROWS and not _is_serial(kernel, group):
        # Such rows start anywhere, and a warp can share one as it lies.
        return None
    narrow = [found for found in group if kernel.once(Rows).could_be_wider(found.access)]
    if not narrow or sum(found.cost for found in narrow) < _MOST_OF_THE_COST * sum(found.cost for found in group):
        return None
    worst = max(narrow, key=lambda found: found.cost)
    has_fixed_rows = worst.path.run_time_factor is None and worst.pattern is not Pattern.SPARSE_ROWS
    if has_fixed_rows and worst.step % VECTOR_BYTES:
        return None
    verbs = " and ".join(sorted({found.access.verb for found in narrow}))
    code = worst.access.value.opcode
    vector = "uint4" if not code.is_float else "double2" if code.bits == 64 else "float4"
    as_vector = "" if kernel.language is Language.PTX else f", as a `{vector}`"
    condition = "" if has_fixed_rows else f", from a multiple of {VECTOR_BYTES} bytes on"
    return f"{verbs} {VECTOR_BYTES} bytes at a time{as_vector}{condition}"


def _advice_on_rows(
    launched: Launched, sectors: Sectors, group: list[Uncoalesced], arrays: dict[Parameter, Uncoalesced]
) -> tuple[str, TransposeArray | None]:
    language = launched.kernel.language
    stored = listed([parameter_text(array) for array in arrays], 8) or "the array"
    if language is Language.WARP:
        return f"store {stored} transposed, or reorder the launch's `dim` if it has several, {_LAST_IS_LAST}", None
    if _is_a_transpose(launched, group):
        return _THROUGH_A_TILE, None
    can_share = _can_share_a_row(launched.kernel, group)
    if any(sectors.is_coalesced_elsewhere(found.access) for found in group):
        return _SHARE_A_ROW if can_share else _THROUGH_A_TILE, None
    if language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    else:
        advice = f"store {stored} transposed, with the thread's index varying fastest"
    name = next(iter(arrays)).name if len(arrays) == 1 else None
    return f"{advice}, or {_SHARE_A_ROW}" if can_share else advice, TransposeArray(name) if name else None


def _cause_in_triton(at: Instruction, pattern: Pattern, names: str) -> Decision:
    """Triton's author chooses offsets, and not threads."""
    offsets = f"the offsets into {names}" if names else "the offsets"
    if pattern in BY_DATA:
        message, advice = (
            f"loaded data gives {offsets}",
            "if they are scattered, sort them, or load a whole row at each",
        )
    else:
        message = f"{offsets} are not consecutive along any axis of the tile"
        advice = "let one `tl.arange` run along the tensor's contiguous axis, as in a 2-D tile, or transpose the tensor"
    return Decision(at, pattern.name.lower(), message, Advice(advice), "spreads the tile out")


def _reordering(launched: Launched, arrays: dict[Parameter, Uncoalesced]) -> str:
    """The other order helps only if the thread's index is the subscript that varies slowest."""
    by_order: dict[str, list[str]] = defaultdict(list)
    for array, found in arrays.items():
        strides = launched.arguments.strides(array)
        scaled_by = launched.once(Paths).stride_parameters(found.path)
        is_slowest = len(strides) > 1 and (
            sum(size.role is Role.EXTENT and size.position == array.position for size in scaled_by) >= len(strides) - 1
            or strides[-1 if strides[0].usual_value else 0] in scaled_by
        )
        by_order["" if not is_slowest else "C" if strides[0].usual_value else "F"].append(parameter_text(array))
    return ", and ".join(
        f'allocate {listed(names, 8)} with `order="{order}"` (in any signature too)'
        if order
        else f"lay out {listed(names, 8)} so that the thread's index varies fastest"
        for order, names in by_order.items()
    )
