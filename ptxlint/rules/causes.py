"""The causes and labels that several rules about speed share."""

from collections.abc import Collection, Iterator

from ptxlint.analysis.cost.axes import best_swap
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import SwapAxes
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Advice, Decision
from ptxlint.rules.wording import of_array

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


def _named(kernel: Kernel, accesses: Collection[Access]) -> str:
    """Such as "the load of `a` and the store of `b`". No line is named, since a notebook's are numbered later."""
    names = (f"the {access.verb}{of_array(kernel, access)}" for access in accesses if access.space != "shared")
    of_shared = ["shared memory"] if any(access.space == "shared" for access in accesses) else []
    return listed([*dict.fromkeys(names), *of_shared])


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
    remains = f"; some waste remains in {_named(launched.kernel, swap.left)}" if swap.left else ""
    sizes = f"the x and {swap.axis} sizes of the block and the grid{remains}"
    indices = f"swap `.x` with `.{swap.axis}` in `threadIdx`, `blockIdx` and `blockDim`, and swap {sizes}"
    advice = Advice(
        f"swap the x and {swap.axis} thread and block indices, and {sizes}",
        cuda=indices,
        numba=f"{rewrite}swap any `.x` with `.{swap.axis}`, and swap {sizes}" if rewrite else indices,
        opencl=f"swap dimensions 0 and {other} in `get_global_id` and its like, and swap {sizes}",
    )
    return Decision(at, "axes", message, advice, "differs between neighbouring lanes", SwapAxes("x", swap.axis))
