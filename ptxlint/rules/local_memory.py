"""A thread's own array stays in local memory instead of registers.

## What it finds

A per-thread array that ptxas leaves on the stack, because it is indexed at run time or reached by a function that is
not inlined. A struct parameter that is indexed at run time is copied there too.

It is silent on arrays that ptxas promotes to registers, on `printf`'s arguments, on the slow paths of the math
library, and on the scalars that numba-cuda-mlir keeps on the stack. It is a note for an array that is too large for
registers (over 1,020 bytes), for one that a called function reaches, for one whose accesses are under 2% of the
kernel's work (15% for over 64 bytes), and, without ptxas, for one that is small enough to be promoted.

## Why it matters

Registers cannot be indexed. Local memory is private to a thread, but it lies in device memory behind the same caches as
global data: each access is a load or a store, and lanes with different indices touch different sectors.

## Measured cost

On an H100 the CUDA sample takes 1.7 times as long as the fixed version from DRAM, and 2.5 times in L2. The Numba sample
takes 5.4 and 8.4 times as long.

## Bad

```cuda
float patch[64];
for (int k = 0; k < count; ++k) out[k * n + i] = patch[k];
```

## Good

```cuda
float patch[64];
#pragma unroll
for (int k = 0; k < 64; ++k)
    if (k < count) out[k * n + i] = patch[k];
```

## When to ignore it

When the index truly depends on data and the array is too large for registers or shared memory, like the stack of a tree
traversal.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.work import MEMORY_SLOTS, Work
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.stack import LocalArray, find_local_arrays
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.gpu import MAX_THREAD_REGISTERS
from ptxlint.core.phrases import counted
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules.declarations import local_declaration
from ptxlint.rules.rule import Advice, Checks, Diagnosis, EditKind, Position
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import ptxas_assumptions

_LARGEST_PROMOTED = 64
_LARGEST_ON_CHIP = 4 * MAX_THREAD_REGISTERS
"""A larger array fits neither a thread's registers nor, for a whole block, shared memory."""

_CONSTANT_INDICES = "loop over the whole array with a fixed bound, and test the run-time index or bound inside the loop"
_UNROLL = Advice(
    f"make each index a constant: {_CONSTANT_INDICES}; or keep the array in shared memory",
    cuda=f"{_CONSTANT_INDICES}, under `#pragma unroll`; or keep the array in `__shared__` memory, one column a thread",
    numba=f"{_CONSTANT_INDICES}, so that it is unrolled; or use `cuda.shared.array`, with one column a thread",
    opencl=f"{_CONSTANT_INDICES}, under `#pragma unroll`; or keep the array in `__local` memory, one column an item",
    ptx="hold the elements in registers and choose between them with `selp`, or keep the array in `.shared`",
    warp="index vectors and matrices with constants: loop over a constant `range`, within the module's `max_unroll`",
)
_SHRINK = Advice("it is too large for registers: work on a part of it at a time, or let a warp share one such array")
_INLINE = Advice(
    "inline the function that takes the array, or pass its elements by value",
    cuda="declare the function that takes the array `__forceinline__`, or pass its elements by value",
)
_READ_IN_PLACE = Advice(
    "pass the table in an array, so that it is read in place",
    cuda="declare the parameter `const __grid_constant__`, so that it is read in place",
    ptx="index the parameter in place, with `ld.param` through its address",
)


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    return weighed(launched, _diagnoses(launched.kernel))


def _diagnoses(kernel: Kernel) -> Iterator[tuple[Diagnosis, Waste]]:
    for array in find_local_arrays(kernel):
        if kernel.library.owns(array.cause.value):
            continue
        is_indexed = array.index_parts is not None
        cause = "it is indexed at run time" if is_indexed else "a function that is not inlined reaches it"
        what = "a parameter is copied to" if array.is_parameter_copy else "a per-thread array stays in"
        loads = sum(access.kind is Kind.LOAD for access in array.accesses)
        counts = f"{counted(loads, 'load')} and {counted(len(array.accesses) - loads, 'store')}"
        origins = [value.instruction for value in array.index_parts or () if value.instruction is not None]
        related: list[tuple[Position, str]] = [(origin, "the index is computed here") for origin in origins[:1]]
        if declared := local_declaration(kernel, array.cause):
            related.append((declared.at, "declared here"))
        diagnosis = Diagnosis(
            array.cause.instruction,
            _confidence(kernel, array),
            f"{what} local memory, because {cause}",
            _advice(array),
            label="this index is not a constant" if is_indexed else "reached through a pointer",
            related=related,
            evidence=(Evidence("note", f"{array.variable.size} bytes of arrays a thread, with {counts} in the code"),),
            assumes=ptxas_assumptions(kernel),
            edit=_edit(array),
        )
        if declared:
            message = f"`{declared.name}` stays in local memory, because {cause}"
            diagnosis = diagnosis._replace(cause=diagnosis.as_cause(f"array {declared.name}")._replace(message=message))
        yield diagnosis, partial(_waste, array)


def _advice(array: LocalArray) -> Advice:
    if array.index_parts is None:
        return _INLINE
    if array.is_parameter_copy:
        return _READ_IN_PLACE
    return _SHRINK if array.variable.size > _LARGEST_ON_CHIP else _UNROLL


def _waste(array: LocalArray, work: Work) -> float:
    """Local memory interleaves the lanes, so a warp's access of `size` bytes takes at least `size` sectors."""
    sectors = sum(work.runs(access.value.block) * access.size for access in array.accesses)
    return work.share_of_extra(MEMORY_SLOTS * sectors)


def _confidence(kernel: Kernel, array: LocalArray) -> Confidence:
    if kernel.machine is not None:
        return Confidence.PROVEN
    return Confidence.POSSIBLE if array.variable.size <= _LARGEST_PROMOTED else Confidence.LIKELY


def _edit(array: LocalArray) -> EditKind:
    if _advice(array) in (_INLINE, _SHRINK):
        return EditKind.NONE
    # In registers, a large array costs occupancy and a loop over all of it.
    return EditKind.STRUCTURAL if array.variable.size > _LARGEST_PROMOTED else EditKind.LOCAL


CHECKS = Checks(check_and_weigh=check_and_weigh)
