"""Words for a lost update: why the threads meet, and the atomic that takes its place in each language."""

from collections.abc import Iterator

from ptxlint.analysis.faults.keys import Binning
from ptxlint.analysis.faults.updates import Collision, Sign, Update, operation_of
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.finding import Evidence
from ptxlint.core.phrases import counted
from ptxlint.rules.rule import Advice, Position
from ptxlint.rules.wording import launch_line

_BINS = {
    Binning.ROUNDING: "the index is rounded from a float, so all values that are near each other pick one element",
    Binning.REMAINDER: "the index is a remainder or a few bits of a value, so many values pick one element",
    Binning.QUOTIENT: "the index is a quotient of a value, so many values pick one element",
    Binning.COMPARISON: "tests of the data choose the index, so many values pick one element",
}
_FOR_ANY = Advice(
    "update it with an atomic, or give each element to one thread",
    cuda="update it with an atomic, such as `atomicAdd` or a loop of `atomicCAS`, or give each element to one thread",
    numba="update it with an atomic such as `cuda.atomic.add`, or give each element to one thread",
    opencl="update it with an atomic such as `atomic_add`, or give each element to one work-item",
    ptx="update it with `atom` or `red`, or give each element to one thread",
    triton="update it with an atomic such as `tl.atomic_add`, or give each element to one program",
    warp="update it with an atomic such as `wp.atomic_add`, or give each element to one thread",
)
_OWN_STATE = "give each thread a state of its own: make as many as there are threads, and index them by {}"
FOR_RANDOM_STATE = Advice(
    "the thread's index in the grid",
    cuda="`blockIdx.x * blockDim.x + threadIdx.x`",
    numba="`cuda.grid(1)`",
    opencl="`get_global_id(0)`",
    warp="`wp.tid()`",
).within(_OWN_STATE)


def atomic_advice(kernel: Kernel, update: Update, array: str) -> Advice:
    """`array` is the name in the source, or empty."""
    name, is_float, _ = kernel.once(operation_of, update)
    if not name or (is_float and name not in ("add", "max", "min")):
        return _FOR_ANY
    array = array or "array"
    cuda = f"use `atomic{name.title()}(&{array}[index], value)`"
    opencl = f"use `atomic_{name}(&{array}[index], value)`"
    if is_float:
        opencl = "use a loop of `atomic_cmpxchg` on the float's bits, since OpenCL's other atomics take only integers"
    if is_float and name != "add":
        cuda = f"use a loop of `atomicCAS` on the float's bits, or `atomic{name.title()}` on them if none is negative"
    in_numba = f"{name}_" if name in ("or", "and") else name
    advice = Advice(
        "use an atomic",
        cuda=cuda,
        numba=f"use `cuda.atomic.{in_numba}({array}, index, value)`",
        opencl=opencl,
        ptx=f"use `red.{name}` or `atom.{name}`",
        triton=f"use `tl.atomic_{name}({array} + offsets, value, mask=mask)` in place of the load and the store",
        warp=f"use `wp.atomic_{name}({array}, index, value)`",
    )
    is_narrow = update.store.size < 4 and not is_float
    return advice.within("give it 32-bit elements, and {}" if is_narrow else "{}, or give each element to one thread")


def collision_evidence(collision: Collision | None, array: str) -> Iterator[Evidence]:
    if collision is None:
        return
    if collision.binning:
        yield Evidence("note", _BINS[collision.binning])
    elif collision.crowding:
        elements, updates = collision.crowding
        many = f"{updates:,} updates" if updates else "all the threads' updates"
        yield Evidence("note", f"{many} go to at most {counted(elements, 'place')} in {array}, so some go to the same")
    elif collision.sign is Sign.WRAPPED_INDEX:
        yield Evidence("note", "the index is the thread's own modulo a size, so threads that far apart share it")
    elif collision.sign is Sign.MATCHES:
        yield Evidence("note", "every thread whose two values match counts in this one element")
    elif collision.sign is Sign.COUNT:
        yield Evidence("note", "it counts by a loaded index, which makes sense only if indices repeat")
    else:
        yield Evidence("note", "the kernel expects this index to repeat, since it counts by it or uses it in an atomic")


def collision_labels(launched: Launched, collision: Collision | None) -> Iterator[tuple[Position, str]]:
    if collision and collision.sibling:
        yield collision.sibling.instruction, "the same index is used here"
    if collision and collision.crowding and collision.crowding.updates:
        yield from launch_line(launched)
