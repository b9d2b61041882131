"""A thread's own array stays in local memory instead of registers.

## What it finds

A per-thread array that ptxas leaves on the stack, because it is indexed at run time or reached by a function that is
not inlined. A struct parameter that is indexed at run time is copied there too, and so is a table of constants.

The advice is the edit that suits the array, and the cost is what that edit would save of the kernel's time:

- A table of constants becomes `static const`. `--fix --unsafe-fixes` makes this edit.
- A parameter is read in place.
- Loops whose counters are the only indices are unrolled, and a ring buffer is shifted.
- Any other array of up to 192 bytes moves to shared memory if it fits there. If not, one of up to 256 is read through
  selects.

It is a warning from 5% for a table or a parameter, and from 15% for other arrays. It is a note for a larger array, for
one that a called function reaches, and, without ptxas, for one that is small enough to be promoted. So is a move to
shared memory where all lanes store to the same element, since local memory is coalesced then.

It is silent on arrays that ptxas promotes to registers, on `printf`'s arguments, on the slow paths of the math library,
and on the scalars that numba-cuda-mlir keeps on the stack.

## Why it matters

Registers cannot be indexed. Local memory is private to a thread, but it lies in device memory behind the same caches as
global data. L1 serves the loads, but each store goes on to L2, and lanes with different indices store to different
sectors. So an array costs most when it is filled for a few reads, or updated at an index that data gives.

## Measured cost

On an H100 the CUDA sample takes 1.7 times as long as the fixed version from DRAM, and 2.5 times in L2. The Numba sample
takes 5.4 and 8.4 times as long. On an H200, one lookup in a table of 16 floats takes 4 times as long as with `static`,
and one in a table of 256 takes 80 times as long.

## Bad

```cuda
const float weights[] = {0.05f, 0.25f, 0.4f, 0.25f, 0.05f};
float patch[64];
for (int k = 0; k < count; ++k) out[k * n + i] = patch[k] * weights[kind[i]];
```

## Good

```cuda
static const float weights[] = {0.05f, 0.25f, 0.4f, 0.25f, 0.05f};
float patch[64];
#pragma unroll
for (int k = 0; k < 64; ++k)
    if (k < count) out[k * n + i] = patch[k] * weights[kind[i]];
```

## When to ignore it

When the index truly depends on data and the array is too large for registers or shared memory, like the stack of a tree
traversal.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.local import Cure, array_saving, cure_for, has_scattered_stores
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.patterns.stack import LocalArray, find_local_arrays
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.language import Language
from ptxlint.core.phrases import counted, listed_as_code
from ptxlint.core.remedy import MakeStatic
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules.declarations import Declaration, local_declaration, table_declarations
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind, Position
from ptxlint.rules.weighing import weighed
from ptxlint.rules.wording import ptxas_assumptions

_LARGEST_PROMOTED = 64

_WHOLE_ARRAY = "loop over the whole array with a fixed bound, and test the run-time {} inside the loop"
_IN_WARP = "index vectors and matrices with constants: loop over a constant `range`, within the module's `max_unroll`"
_COLUMNS = "with the thread as the last index, so that each thread has a column"


def _unrolled(tested: str) -> Advice:
    loop = _WHOLE_ARRAY.format(tested)
    return Advice(
        f"make each index a constant: {loop}",
        cuda=f"{loop}, under `#pragma unroll`",
        numba=f"{loop}, so that it is unrolled",
        opencl=f"{loop}, under `#pragma unroll`",
        ptx="hold the elements in registers, and choose between them with `selp`",
        warp=_IN_WARP,
    )


_ADVICE = {
    Cure.ONE_TABLE: Advice(
        "keep one copy of the table for all threads, and pass it in an array",
        cuda="declare the table `static const`, with its values in the initialiser, so that all threads read one copy",
        numba="build the table once on the host, and pass it as a device array; `cuda.const.array_like` is as fast "
        "only if all lanes read the same element",
        opencl="declare the table `__constant`, so that all work-items read one copy",
        ptx="declare the table `.global` with its values, and read it with `ld.global.nc`",
        warp="build the table once as a `wp.array`, and pass it to the kernel",
    ),
    Cure.READ_IN_PLACE: Advice(
        "pass the table in an array, so that it is read in place",
        cuda="declare the parameter `const __grid_constant__`, so that it is read in place",
        ptx="index the parameter in place, with `ld.param` through its address",
    ),
    Cure.INLINE: Advice(
        "inline the function that takes the array, or pass its elements by value",
        cuda="declare the function that takes the array `__forceinline__`, or pass its elements by value",
    ),
    Cure.UNROLL: _unrolled("bound"),
    Cure.SHIFT: Advice(
        "shift the elements by one in each iteration instead of advancing the index, so that every index is a constant"
    ),
    Cure.SHARED_MEMORY: Advice(
        f"keep the array in shared memory, {_COLUMNS}",
        cuda=f"keep the array in `__shared__` memory, {_COLUMNS}",
        numba=f"use `cuda.shared.array`, {_COLUMNS}",
        opencl="keep the array in `__local` memory, with the work-item as the last index, so that each has a column",
        ptx="keep the array in `.shared`, with neighbouring threads' elements side by side",
        warp=_IN_WARP,
    ),
    Cure.SELECT: _unrolled("index"),
    Cure.SHRINK: Advice(
        "it is too large for registers: work on a part of it at a time, or let a warp share one such array",
        warp="it is too large for registers: work on a part of it at a time",
    ),
}
_EDITS = {
    Cure.ONE_TABLE: EditKind.LOCAL,
    Cure.READ_IN_PLACE: EditKind.LOCAL,
    Cure.INLINE: EditKind.NONE,
    Cure.UNROLL: EditKind.STRUCTURAL,
    Cure.SHIFT: EditKind.STRUCTURAL,
    Cure.SHARED_MEMORY: EditKind.STRUCTURAL,
    Cure.SELECT: EditKind.STRUCTURAL,
    Cure.SHRINK: EditKind.NONE,
}
"""Registers and shared memory cost occupancy, which the saving leaves out, so those edits must save more."""


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    arrays = [array for array in find_local_arrays(kernel) if not kernel.library.owns(array.cause.value)]
    tables = sum(array.is_table for array in arrays)
    found = [(_diagnosis(launched, array, tables), partial(_saving, launched, array)) for array in arrays]
    return weighed(launched, found)


def _saving(launched: Launched, array: LocalArray, _: Work) -> float:
    return array_saving(launched, array)


def _diagnosis(launched: Launched, array: LocalArray, tables: int) -> Diagnosis:
    """`tables` counts the kernel's tables of constants."""
    kernel, cure = launched.kernel, cure_for(launched, array)
    is_indexed = array.index_parts is not None
    reason = "it is indexed at run time" if is_indexed else "a function that is not inlined reaches it"
    loads = sum(access.kind is Kind.LOAD for access in array.accesses)
    counts = f"{counted(loads, 'load')} and {counted(len(array.accesses) - loads, 'store')}"
    origins = [value.instruction for value in array.index_parts or () if value.instruction is not None]
    related: list[tuple[Position, str]] = [(origin, "the index is computed here") for origin in origins[:1]]
    initialised = table_declarations(kernel, array.cause) if cure is Cure.ONE_TABLE else []
    # With more of them than tables, one is written later, and the line does not say which.
    named_tables = initialised if len(initialised) <= tables else []
    declared = named_tables or list(filter(None, [local_declaration(kernel, array.cause)]))
    related += [(declaration.at, "declared here") for declaration in declared]
    diagnosis = Diagnosis(
        array.cause.instruction,
        _confidence(kernel, array),
        f"{_what(array, cure)} local memory, because {reason}",
        _ADVICE[cure],
        label="this index is not a constant" if is_indexed else "reached through a pointer",
        related=related,
        evidence=(Evidence("note", f"{array.size} bytes of arrays a thread, with {counts} in the code"),),
        assumes=ptxas_assumptions(kernel),
        edit=_edit(launched, array, cure),
    )
    if named_tables:
        return diagnosis._replace(cause=_copied_tables(kernel, named_tables, diagnosis.advice))
    if declared:
        stays = "is filled with the same constants by each thread, in" if cure is Cure.ONE_TABLE else "stays in"
        message = f"`{declared[0].name}` {stays} local memory, because {reason}"
        return diagnosis._replace(cause=diagnosis.as_cause(f"array {declared[0].name}")._replace(message=message))
    return diagnosis


def _edit(launched: Launched, array: LocalArray, cure: Cure) -> EditKind:
    """Where the lanes agree on the index, local memory is coalesced, and shared memory gained nothing or lost."""
    if cure is Cure.SHARED_MEMORY and not has_scattered_stores(launched, array):
        return EditKind.NONE
    return _EDITS[cure]


def _what(array: LocalArray, cure: Cure) -> str:
    if cure is Cure.ONE_TABLE:
        return "each thread copies a table of constants to"
    return "a parameter is copied to" if array.is_parameter_copy else "a per-thread array stays in"


def _copied_tables(kernel: Kernel, tables: list[Declaration], advice: Advice) -> Decision:
    names = tuple(table.name for table in tables)
    return Decision(
        tables[0].at,
        f"table {' '.join(names)}",
        f"each thread copies the constants of {listed_as_code(names)} to local memory, to index them at run time",
        advice,
        "filled again by each thread",
        MakeStatic(names) if kernel.language is Language.CUDA else None,
    )


def _confidence(kernel: Kernel, array: LocalArray) -> Confidence:
    if kernel.machine is not None:
        return Confidence.PROVEN
    return Confidence.POSSIBLE if array.size <= _LARGEST_PROMOTED else Confidence.LIKELY


CHECKS = Checks(check_and_weigh=check_and_weigh)
