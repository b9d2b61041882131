"""Names the padding, swizzle or new index that would clear the bank conflicts of one array, and words that edit."""

from ptxlint.analysis.cases.case import is_invented
from ptxlint.analysis.cost.banks import Conflict, Layout, Tile, TriedLayout
from ptxlint.analysis.cost.conflict_shapes import spans_rows
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.remedy import PadArray
from ptxlint.rules.declarations import shared_declaration
from ptxlint.rules.rule import Advice, Decision
from ptxlint.rules.witnesses import array_name

_CHECKED = "no access to it conflicts then"
ADJACENT = "let neighbouring threads take neighbouring elements"
_INTERLEAVE = f"{ADJACENT}, and step by the block's size from one of a thread's elements to the next"
_NO_LAYOUT = "no simple padding or swizzle clears every access to this array, so only a new access order would help"
INDEX_STEP_KEY = "index with a step of"
"""Begins the key of a cause that lies in an index, which several arrays may share."""


def layout_cause(launched: Launched, tile: Tile, worst: Conflict, tried: TriedLayout | None) -> Decision:
    accesses = [traffic.access for traffic in tile.accesses]
    declared = tile.variable and shared_declaration(launched.kernel, tile.variable, accesses)
    subject = f"`{declared.name}`" if declared else "this shared array"
    is_part = tile.variable is None or not tile.variable.size
    if tile.variable is not None and is_part:
        subject = f"the part of {subject if declared else 'dynamic shared memory'} that starts at byte {tile.offset}"
        sources = launched.kernel.dependence.of(*(access.base for access in accesses))
        if any(is_invented(launched, source) for source in sources):
            subject = "this part of the dynamic shared memory"
    # The rows of a dynamic buffer are laid out where it is indexed, and not where it is declared.
    at = declared.at if declared and not is_part else worst.access.instruction
    key = f"pitch of {declared.name if declared else ''}" + (f" at {tile.offset}" if is_part else "")
    layout = tried.layout if tried else None
    if tried is None or layout is None or layout.is_flat or (layout.padding and not tile.has_fixed_rows(worst)):
        message = f"the lanes of a warp meet in the banks of {subject}"
        if spans_rows(launched, worst):
            message = f"a warp spans several rows of {subject}, which overlap in the banks"
            advice = "make the block 32 threads wide in x, so that each warp stays within one row"
            return Decision(at, key, message, Advice(advice), "conflicts")
        if worst.is_of_own_elements:
            key = f"{INDEX_STEP_KEY} {worst.step}"
            message = f"the index puts neighbouring threads {worst.step} bytes apart in shared memory"
        advice = _flat_advice(launched.kernel, tile, worst, tried)
        return Decision(worst.access.instruction, key, message, Advice(advice), "conflicts")
    item, unit = _unit(launched.kernel, tile, layout)
    row, padding = layout.row // item, layout.padding // item
    if padding:
        advice = f"pad each row of {subject} from {row} to {row + padding} {unit}"
        advice += ", and enlarge the launch's shared size to match" if is_part else ""
    else:
        number = "row" if layout.rows_alike == 1 else f"row / {layout.rows_alike}"
        scale = f" * {layout.unit // item}" if layout.unit > item else ""
        advice = f"counting in {unit}, keep each column at `column ^ ({number} % {layout.columns}{scale})`"
    return Decision(
        at,
        key,
        f"the rows of {subject} are {layout.row} bytes long, which puts several lanes of a warp in one bank",
        Advice(f"{advice}: {_what_remains(tried)}"),
        f"rows of {row} {unit}",
        PadArray(declared.name, row, padding) if declared and padding and unit == "elements" and not is_part else None,
    )


def _what_remains(tried: TriedLayout) -> str:
    if not tried.left:
        return _CHECKED
    ways = max(usage.taken / usage.ideal for usage in tried.left.values())
    verbs = sorted({access.verb for access in tried.left})
    return f"a {ways:.2g}-way conflict remains in a {' and a '.join(verbs)}"


def _unit(kernel: Kernel, tile: Tile, layout: Layout) -> tuple[int, str]:
    """An element's size is known from the declaration, or if every access moves one number of one size."""
    accesses = (traffic.access for traffic in tile.accesses)
    sizes = {access.size if access.value.opcode.bits == 8 * access.size else 0 for access in accesses}
    item = sizes.pop() if len(sizes) == 1 else 0
    if tile.variable is not None and tile.variable.size:
        item = array_name(kernel, tile.variable, item or 1).item_bytes
    is_whole = item > 1 and not any(size % item for size in (layout.row, layout.padding, layout.unit))
    return (item, "elements") if is_whole else (1, "bytes")


def _flat_advice(kernel: Kernel, tile: Tile, worst: Conflict, tried: TriedLayout | None) -> str:
    if tried is None:
        return _INTERLEAVE if worst.is_of_own_elements else _NO_LAYOUT
    layout = tried.layout
    item, unit = _unit(kernel, tile, layout)
    row, padding = layout.row // item, layout.padding // item
    spread = f"i / {row}" + (f" * {padding}" if padding > 1 else "")
    advice = (
        f"keep {unit.removesuffix('s')} `i` at `i + {spread}`, and enlarge the array to match: {_what_remains(tried)}"
    )
    return f"{_INTERLEAVE}; or {advice}" if worst.is_of_own_elements else advice
