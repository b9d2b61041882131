"""Words the cause of a group of uncoalesced accesses, and the edit that would fix them."""

from collections import defaultdict

from ptxlint.analysis.cost.access_groups import (
    can_share_a_row,
    is_a_transpose,
    is_of_structs,
    is_serial,
    recurs_in_place,
)
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.requests import SECTOR_BYTES
from ptxlint.analysis.cost.rows import Rows
from ptxlint.analysis.cost.sectors import BY_DATA, Pattern, Sectors, Uncoalesced
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.elements.element import WIDEST_ACCESS
from ptxlint.core.language import Language
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import TransposeArray
from ptxlint.ptx.model import Instruction
from ptxlint.rules.declarations import pointee
from ptxlint.rules.rule import Advice, Decision
from ptxlint.rules.wording import named_array, parameter_text

_LARGEST_WARP_VALUE = 144
"""A `wp.spatial_matrix`."""
_OWN_ROWS = (Pattern.ROWS, Pattern.SHORT_ROWS, Pattern.SPARSE_ROWS)
_MOST_OF_THE_COST = 0.6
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
    f"let neighbouring threads take neighbouring {WIDEST_ACCESS}-byte pieces",
)
_WHOLE_STRUCT = ("each thread takes its own struct{}, one field at a time", _BY_FIELD)
_PART_OF_A_STRUCT = ("each thread uses a part of its own struct{}, so only a part of each sector is used", _BY_FIELD)


def group_cause(launched: Launched, sectors: Sectors, group: list[Uncoalesced], at: Instruction) -> Decision:
    pattern, kernel = group[0].pattern, launched.kernel
    arrays: dict[Parameter, Uncoalesced] = {}
    for found in sorted(group, key=lambda found: -found.cost):
        if array := named_array(kernel, found.access):
            arrays.setdefault(array, found)
    names = listed([parameter_text(array) for array in arrays])
    if kernel.language is Language.TRITON:
        return _cause_in_triton(at, pattern, names)
    message, advice = _CAUSES[pattern]
    remedy = None
    wider = wider_accesses(kernel, group)
    if pattern is Pattern.SPARSE_ROWS and group[0].path.has_a_condition:
        message = "each thread loops over its own row{}, whose length its data gives"
    if is_of_structs(kernel, group):
        message, advice = _PART_OF_A_STRUCT if pattern is Pattern.FIELDS else _WHOLE_STRUCT
    elif pattern is Pattern.ROWS:
        advice, remedy = _advice_on_rows(launched, sectors, group, arrays)
    elif pattern is Pattern.NARROW and group[0].is_ordinary:
        advice = f"make the block at least {SECTOR_BYTES // group[0].access.size} threads wide in x"
    elif pattern is Pattern.SPARSE_ROWS and is_serial(kernel, group):
        advice = "store the rows interleaved, with the thread's index varying fastest"
    elif pattern is Pattern.SHORT_ROWS and any(found.access.size >= WIDEST_ACCESS for found in group):
        message, advice = _SEVERAL_VECTORS
    elif pattern is Pattern.SHORT_ROWS and kernel.language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    if wider and recurs_in_place(kernel, group):
        advice, remedy = wider, None
    elif wider:
        advice = f"{wider}; or else {advice}"
    message = message.format(f" of {names}" if names else "")
    return Decision(at, pattern.name.lower(), message, Advice(advice, warp=_IN_WARP.get(pattern, "")), _LABEL, remedy)


def wider_accesses(kernel: Kernel, group: list[Uncoalesced]) -> str | None:
    """Returns the advice to move vectors, if the language has them and they would serve most of the cost."""
    if kernel.language not in (Language.CUDA, Language.OPENCL, Language.PTX) or group[0].pattern not in _OWN_ROWS:
        return None
    if group[0].pattern is Pattern.SPARSE_ROWS and not is_serial(kernel, group):
        # Such rows start anywhere, and a warp can share one as it lies.
        return None
    narrow = [found for found in group if kernel.once(Rows).could_be_wider(found.access)]
    if not narrow or sum(found.cost for found in narrow) < _MOST_OF_THE_COST * sum(found.cost for found in group):
        return None
    worst = max(narrow, key=lambda found: found.cost)
    has_fixed_rows = worst.path.run_time_factor is None and worst.pattern is not Pattern.SPARSE_ROWS
    if has_fixed_rows and worst.step % WIDEST_ACCESS:
        return None
    verbs = " and ".join(sorted({found.access.verb for found in narrow}))
    code = worst.access.value.opcode
    vector = "uint4" if not code.is_float else "double2" if code.bits == 64 else "float4"
    as_vector = "" if kernel.language is Language.PTX else f", as a `{vector}`"
    condition = "" if has_fixed_rows else f", from a {WIDEST_ACCESS}-byte boundary in rows of 16 elements or more"
    return f"{verbs} {WIDEST_ACCESS} bytes at a time{as_vector}{condition}"


def _advice_on_rows(
    launched: Launched,
    sectors: Sectors,
    group: list[Uncoalesced],
    arrays: dict[Parameter, Uncoalesced],
) -> tuple[str, TransposeArray | None]:
    language = launched.kernel.language
    stored = listed([parameter_text(array) for array in arrays], 8) or "the array"
    if language is Language.WARP:
        return f"store {stored} transposed, or reorder the launch's `dim` if it has several, {_LAST_IS_LAST}", None
    if is_a_transpose(launched, group):
        return _THROUGH_A_TILE, None
    can_share = can_share_a_row(launched.kernel, group)
    if any(sectors.is_coalesced_elsewhere(found.access) for found in group):
        return _SHARE_A_ROW if can_share else _THROUGH_A_TILE, None
    if language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    else:
        advice = f"store {stored} transposed, with the thread's index varying fastest"
    name = next(iter(arrays)).name if len(arrays) == 1 else None
    if can_share:
        advice = f"{advice}, or {_SHARE_A_ROW}"
    return advice, TransposeArray(name) if name else None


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


def library_layout_cause(kernel: Kernel, found: Uncoalesced) -> Decision | None:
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
