"""An index leaves its array.

## What it finds

An access past either end of a shared, local, constant or `__device__` array, or of the dynamic shared memory that the
launch gives. In Numba also an access past the end of an array argument: a guard on the wrong axis, `i + 1`, `<=`, or no
guard under `forall` or a grid that is rounded up. A run of the block on the CPU gives the thread and the index.

It is an error for a store where nothing was made up, and otherwise a warning.

It is silent on launches that fit their arrays exactly, on Numba's negative indices, and on what only an unknown
parameter or loaded data could cause. It does not know the size behind a C++ pointer.

## Why it matters

A GPU checks no index. A stray store lands in a neighbouring array, and the result is wrong somewhere else. A stray load
gives whatever lies there.

## Measured cost

On an H100, memcheck reports an invalid read in both bad samples and passes the fixed versions. Every result of the CUDA
sample is wrong once shared memory holds another kernel's data, and the last result of the Numba sample is wrong.

## Bad

```cuda
__shared__ float taps[TAPS];
for (int k = 0; k <= TAPS; ++k) sum += taps[k] * in[i + k];
```

## Good

```cuda
__shared__ float taps[TAPS];
for (int k = 0; k < TAPS; ++k) sum += taps[k] * in[i + k];
```

## When to ignore it

When a load's value is thrown away and you know that the memory beyond the array exists.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.safety.array_bounds import ArrayOverrun, array_overruns
from ptxlint.analysis.safety.bounds import Overrun, overruns
from ptxlint.analysis.safety.buffer_bounds import BufferOverrun, buffer_overruns
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.core.finding import Evidence, Severity
from ptxlint.core.launch import launch_text
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules.rule import Advice, Decision, Diagnosis, Family
from ptxlint.rules.witnesses import array_name, assumed_values, block_name, thread_name
from ptxlint.rules.wording import parameter_text

FAMILY = Family.SAFETY
FINDS_WRONG_RESULTS = True


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    found = [(overrun, _on_chip(launched, overrun)) for overrun in overruns(launched)]
    stores = {
        (overrun.array.variable, overrun.offset): diagnosis
        for overrun, diagnosis in found
        if overrun.touch.access.kind is Kind.STORE and diagnosis.cause is None
    }
    loaded = {(it.array.variable, it.offset) for it, _ in found if it.touch.access.kind is Kind.LOAD}
    for overrun, diagnosis in found:
        # To store an element and load it again shows an array that is too small, which is one fault.
        element = overrun.array.variable, overrun.offset
        is_shared = element in stores and element in loaded
        yield diagnosis._replace(cause=stores[element].as_cause("array size")) if is_shared else diagnosis
    yield from (_in_argument(launched, overrun) for overrun in array_overruns(launched))
    yield from (_in_buffer(launched, overrun) for overrun in buffer_overruns(launched))


def _on_chip(launched: Launched, overrun: Overrun) -> Diagnosis:
    access, variable, frame = overrun.touch.access, overrun.array.variable, launched.launch.frame
    array = array_name(launched.kernel, variable, access.size)
    witness = f"{thread_name(overrun.thread, launched.shape)} {_verb(access.kind)} {array.element(overrun.offset)}"
    message, cause = (
        f"this {access.verb} is {'before the start' if overrun.offset < 0 else 'past the end'} of {array}",
        None,
    )
    advice = Advice("keep the index inside the array, or make the array larger")
    if overrun.size is not None and variable.is_dynamic_shared:
        witness += f", and the launch gives {overrun.size} bytes of dynamic shared memory"
        if overrun.offset >= 0 and frame is not None:
            advice = Advice("give the launch more dynamic shared memory, counted in bytes, or keep the index inside it")
            cause = Decision(
                frame, "dynamic shared size", f"the launch gives {array} too few bytes", advice, f"{overrun.size} bytes"
            )
    elif overrun.size is not None:
        witness += f", and there are {array.capacity(overrun.size)}"
    is_certain = access.kind is not Kind.LOAD and launched.once(Scenarios).is_certain(overrun.taint)
    return Diagnosis(
        access.instruction,
        Severity.ERROR if is_certain else Severity.WARNING,
        message,
        advice,
        label="out of bounds",
        related=((array.declaration, "declared here"),) if array.declaration else (),
        evidence=(Evidence("note", witness),),
        assumes=assumed_values(launched.kernel, overrun.trace, overrun.taint),
        cause=cause,
    )


def _in_argument(launched: Launched, overrun: ArrayOverrun) -> Diagnosis:
    access, array, launch = overrun.touch.access, parameter_text(overrun.array), launched.launch
    block = block_name(overrun.trace.inputs.block_index, launched.kernel)
    who = f"{thread_name(overrun.thread, launched.shape)} of {block}"
    index, shape = ", ".join(map(str, overrun.subscripts)), " x ".join(map(str, overrun.shape))
    name = overrun.array.name or "a"
    axis = next((axis for axis, at in enumerate(overrun.subscripts) if at >= overrun.shape[axis]), 0)
    subscript = f"subscript {axis + 1} of {len(overrun.shape)}" if overrun.shape[1:] else "its subscript"
    is_certain = launched.is_known and all(launch.grid) and not overrun.is_made_up and access.kind is not Kind.LOAD
    assumes = [f"the shape of {array} is {shape}"] if overrun.is_made_up else []
    return Diagnosis(
        access.instruction,
        Severity.ERROR if is_certain else Severity.WARNING,
        f"this {access.verb} is past the end of {array}",
        Advice(f"make this {access.verb} only where {subscript}, with any offset, is below `{name}.shape[{axis}]`"),
        label="out of bounds",
        related=((launch.frame, "launched here"),) if launch.frame else (),
        evidence=(Evidence("note", f"{who} {_verb(access.kind)} `{name}[{index}]`, and there are {shape} elements"),),
        assumes=(*assumes, *([] if all(launch.grid) else ["the grid covers the array"])),
    )


def _in_buffer(launched: Launched, overrun: BufferOverrun) -> Diagnosis:
    access, launch, pointer = overrun.access, launched.launch, parameter_text(overrun.pointer)
    block = block_name(overrun.trace.inputs.block_index, launched.kernel)
    who = f"{thread_name(overrun.thread, launched.shape)} of {block}"
    start = overrun.buffer.offset + overrun.offset
    witness = f"{who} {_verb(access.kind)} {access.size} bytes at byte {start:,} of {overrun.buffer.size:,}"
    return Diagnosis(
        access.instruction,
        Severity.WARNING,
        f"this {access.verb} is {'before the start' if start < 0 else 'past the end'} of {pointer}",
        Advice("keep the index inside the buffer, or allocate more"),
        label="out of bounds",
        related=((launch.frame, "launched here"),) if launch.frame else (),
        evidence=(Evidence("note", f"{witness}, where {launch_text(launch)}"),),
    )


def _verb(kind: Kind) -> str:
    return "reads" if kind is Kind.LOAD else "writes"
