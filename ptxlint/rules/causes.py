"""The causes and labels that several rules about speed share."""

from collections.abc import Collection, Iterator

from ptxlint.analysis.cost.axes import best_swap
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import SwapAxes
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Advice, Decision

PICKS_THREADS = "picks threads"
"""The key of `tid % stride == 0`. One edit removes both the division and the branch."""


def differs_from(launched: Launched, value: Value, site: Instruction) -> Iterator[tuple[Instruction, str]]:
    """A label where `value` begins to differ between lanes."""
    paths = launched.once(Paths)
    path = paths.to(value)
    if path.load is not None and path.load.instruction is not None:
        yield path.load.instruction, "each lane loads its own value here"
    elif path.values[0].op == "special" and (start := paths.start(path, site)):
        yield start, "differs between lanes from here"


def swapped_axes(subject: Run | Launched, access: Access) -> tuple[Decision, float] | None:
    """Returns the access's cause and its cost, if exchanging two axes of the block clears it and most other waste."""
    launched = subject.once(Traffic).launched
    swap = launched.once(best_swap)
    if swap is None or not swap.pays or access not in swap.cleared:
        return None
    return launched.once(_axes_decision), subject.once(_saving_of_the_swap)


def lines_of(accesses: Collection[Access]) -> str:
    """Such as "lines 3 and 7", or "2 accesses" where there is no source."""
    lines = {place.line if (place := access.instruction.location) else 0 for access in accesses}
    if 0 in lines:
        return f"{len(accesses)} {'accesses' if len(accesses) > 1 else 'access'}"
    return f"{'lines' if len(lines) > 1 else 'line'} {listed([str(line) for line in sorted(lines)])}"


def _saving_of_the_swap(subject: Run | Launched) -> float:
    traffic = subject.once(Traffic)
    swap = traffic.launched.once(best_swap)
    wastes = (*traffic.wastes("global"), *traffic.wastes("shared"))
    return sum(waste.cost for waste in wastes if swap and waste.access in swap.cleared)


def _axes_decision(launched: Launched) -> Decision:
    swap, paths = launched.once(best_swap), launched.once(Paths)
    assert swap is not None
    starts = (paths.start(paths.to(access.base), access.instruction) for access in swap.cleared)
    at = next(filter(None, starts), None)
    line = launched.kernel.source(at)
    index = line.thread_index() if line else None
    names = list(index.names) if index else []
    other = "xyz".index(swap.axis)
    if names:
        message = f"`{names[0]}` takes the x thread index, so the lanes of a warp run down the columns"
    else:
        message = "the x thread index selects the row, so the lanes of a warp run down the columns"
    rewrite = ""
    if index and other < len(names):
        names[0], names[other] = names[other], names[0]
        rewrite = f"write `{', '.join(names)} = {index.grid_call}`, "
    remains = f"; some waste remains at {lines_of(swap.left)}" if swap.left else ""
    sizes = f"the x and {swap.axis} sizes of the block and the grid{remains}"
    indices = f"swap `.x` with `.{swap.axis}` in `threadIdx`, `blockIdx` and `blockDim`, and swap {sizes}"
    advice = Advice(
        f"swap the x and {swap.axis} thread and block indices, and {sizes}",
        cuda=indices,
        numba=f"{rewrite}swap any `.x` with `.{swap.axis}`, and swap {sizes}" if rewrite else indices,
        opencl=f"swap dimensions 0 and {other} in `get_global_id` and its like, and swap {sizes}",
    )
    return Decision(at, "axes", message, advice, "differs between neighbouring lanes", SwapAxes("x", swap.axis))
