"""Groups uncoalesced accesses by the one edit that would fix them, and words that edit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.cost.axes import best_swap
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.sectors import BY_DATA, Pattern, Sectors, Uncoalesced
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.core.language import Language
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import TransposeArray
from ptxlint.ptx.model import Instruction
from ptxlint.rules.causes import swapped_axes
from ptxlint.rules.declarations import pointee
from ptxlint.rules.rule import Advice, Decision, EditKind
from ptxlint.rules.wording import parameter_text

_LARGEST_WARP_VALUE = 144
"""A `wp.spatial_matrix`."""
_OF_THE_INDEX = (Pattern.FIELDS, Pattern.INCREMENT, Pattern.SCATTERED)
"""Another index removes these. The others need another layout or algorithm."""
_LABEL = "puts neighbouring lanes far apart"
_ADJACENT = "let neighbouring threads take neighbouring elements"
_SHARE_A_ROW = "give each row to a warp, whose lanes step along it together"
_CAUSES = {
    Pattern.ROWS: ("each thread takes its own row{}, so the lanes of a warp are a row apart", ""),
    Pattern.SHORT_ROWS: (
        "each thread takes a short row{} of its own, one element at a time",
        "keep each column in an array of its own, or move each row as one vector",
    ),
    Pattern.FIELDS: (
        "each thread uses a part of its own record{}, and the rest of each sector is wasted",
        f"keep each field in an array of its own, or {_ADJACENT}",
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
        f"if the rows are long, {_SHARE_A_ROW}; if they are short, store them interleaved",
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


class Caused(NamedTuple):
    found: Uncoalesced
    cause: Decision
    edit: EditKind
    saving: float


def with_causes(subject: Run | Launched, accesses: Sequence[Uncoalesced]) -> Iterator[Caused]:
    launched = subject.once(Traffic).launched
    groups: dict[object, list[Uncoalesced]] = defaultdict(list)
    for found in accesses:
        if axes := swapped_axes(subject, found.access):
            cause, saving = axes
            yield Caused(found._replace(is_ordinary=True), cause, EditKind.LOCAL, saving)
        elif layout := _librarys_layout(launched.kernel, found):
            yield Caused(found, layout, EditKind.NONE, found.cost)
        else:
            groups[found.pattern, found.is_ordinary, _waits_for_a_swap(launched, found), _shared_by(found)].append(
                found
            )
    for group in groups.values():
        cause, edit = _cause(launched, subject.once(Sectors), group), _edit(launched, group)
        saving = sum(found.cost for found in group if not found.is_served_by_l1)
        yield from (Caused(found, cause, edit, saving) for found in group)


def _edit(launched: Launched, group: list[Uncoalesced]) -> EditKind:
    if _waits_for_a_swap(launched, group[0]):
        return EditKind.NONE
    return EditKind.LOCAL if group[0].pattern in _OF_THE_INDEX else EditKind.STRUCTURAL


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
    return None if found.pattern is Pattern.ROWS else _line(_deciding_instruction(found))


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
        if (array := kernel.aliasing.parameter(found.access)) and array.name:
            arrays.setdefault(array, found)
    at, names = _place_of_cause(launched, group), listed([parameter_text(array) for array in arrays])
    if kernel.language is Language.TRITON:
        return _cause_in_triton(at, pattern, names)
    (message, advice), remedy = _CAUSES[pattern], None
    if pattern is Pattern.ROWS:
        advice, remedy = _advice_on_rows(launched, sectors, group, arrays)
    elif pattern is Pattern.SHORT_ROWS and kernel.language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    message = message.format(f" of {names}" if names else "")
    return Decision(at, pattern.name.lower(), message, Advice(advice), _LABEL, remedy)


def _advice_on_rows(
    launched: Launched, sectors: Sectors, group: list[Uncoalesced], arrays: dict[Parameter, Uncoalesced]
) -> tuple[str, TransposeArray | None]:
    language, swap = launched.kernel.language, launched.once(best_swap)
    stored = listed([parameter_text(array) for array in arrays], 8) or "the array"
    if language is Language.WARP:
        return f"make the last result of `wp.tid()` the last subscript, or store {stored} transposed", None
    if swap is not None and group[0].access in swap.cleared:
        return "pass the data through a tile in shared memory, so that every access runs along rows", None
    if any(sectors.is_coalesced_elsewhere(found.access) for found in group):
        return _SHARE_A_ROW, None
    if language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    else:
        advice = f"store {stored} transposed, with the thread's index varying fastest"
    name = next(iter(arrays)).name if len(arrays) == 1 else None
    return f"{advice}, or {_SHARE_A_ROW}", TransposeArray(name) if name else None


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
