"""An index leaves its array.

## What it finds

An access past either end of a shared, local, constant or `__device__` array, or of the dynamic shared memory that the
launch gives. In Numba also an access past the end of an array argument: a guard on the wrong axis, `i + 1`, `<=`, or no
guard under `forall` or a grid that is rounded up. A run of the block on the CPU gives the thread and the index.

It is an error for a store where nothing was made up, and otherwise a warning.

It is silent on launches that fit their arrays exactly, on Numba's negative indices, and on what only an unknown
parameter or loaded data could cause. It does not know the size behind a C++ pointer.

`ptxlint run` does. There it is an error for any access outside its allocation or variable, and for one through a
pointer that is null, has been freed, or leads to the host's memory. It is a warning for a load whose value is
discarded. An index that leaves one row for the next, or a view for the rest of its allocation, is not seen by the run.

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

from ptxlint.analysis.dryrun.taint import DATA
from ptxlint.analysis.faults.arrays import access_at, argument_of, variable_of
from ptxlint.analysis.faults.wraps import wrap_behind
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.analysis.safety.array_bounds import ArrayOverrun, array_overruns
from ptxlint.analysis.safety.bounds import Overrun, overruns
from ptxlint.analysis.safety.buffer_bounds import BufferOverrun, buffer_overruns
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.core.finding import Confidence, Evidence, Frame
from ptxlint.core.launch import launch_text
from ptxlint.execute.results import BadAccess, Region
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, Harm
from ptxlint.rules.run_wording import VERBS, access_noun, actor_name, argument_text, touched, witness
from ptxlint.rules.witnesses import array_name, assumed_values, block_name, thread_name
from ptxlint.rules.wording import parameter_text

_FOR_ON_CHIP = Advice("keep the index inside the array, or make the array larger")
_FOR_DYNAMIC = Advice("give the launch more dynamic shared memory, counted in bytes, or keep the index inside it")
_FOR_PAST_END = Advice("test the index against the array's size first, or allocate as much as the kernel needs")
_FOR_BEFORE_START = Advice("keep the index from going below 0")
_FOR_FREED = Advice("free the array only after the last launch that uses it")
_FOR_NULL = Advice("allocate the array before the launch, or test the pointer in the kernel")
_FOR_WILD = Advice("allocate the array on the device and copy the data there, or use managed memory")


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
    account = f"{thread_name(overrun.thread, launched.shape)} {_verb(access.kind)} {array.element(overrun.offset)}"
    message, cause = (
        f"this {access.verb} is {'before the start' if overrun.offset < 0 else 'past the end'} of {array}",
        None,
    )
    advice = _FOR_ON_CHIP
    if overrun.size is not None and variable.is_dynamic_shared:
        account += f", and the launch gives {overrun.size} bytes of dynamic shared memory"
        if overrun.offset >= 0 and frame is not None:
            advice, cause = _FOR_DYNAMIC, _too_few_bytes(frame, str(array), overrun.size)
    elif overrun.size is not None:
        account += f", and there are {array.capacity(overrun.size)}"
    is_certain = launched.once(Scenarios).is_certain(overrun.taint)
    return Diagnosis(
        access.instruction,
        Confidence.PROVEN if is_certain else Confidence.LIKELY,
        message,
        advice,
        label="out of bounds",
        related=((array.declaration, "declared here"),) if array.declaration else (),
        evidence=(Evidence("note", account),),
        assumes=assumed_values(launched.kernel, overrun.trace, overrun.taint),
        cause=cause,
        depends_on_data=bool(overrun.taint & DATA),
        harm=_harm(access.kind),
    )


def _in_argument(launched: Launched, overrun: ArrayOverrun) -> Diagnosis:
    access, array, launch = overrun.touch.access, parameter_text(overrun.array), launched.launch
    block = block_name(overrun.trace.inputs.block_index, launched.kernel)
    who = f"{thread_name(overrun.thread, launched.shape)} of {block}"
    index, shape = ", ".join(map(str, overrun.subscripts)), " x ".join(map(str, overrun.shape))
    name = overrun.array.name or "a"
    axis = next((axis for axis, at in enumerate(overrun.subscripts) if at >= overrun.shape[axis]), 0)
    subscript = f"subscript {axis + 1} of {len(overrun.shape)}" if overrun.shape[1:] else "its subscript"
    is_certain = launched.is_known and all(launch.grid) and not overrun.is_made_up
    assumes = [f"the shape of {array} is {shape}"] if overrun.is_made_up else []
    return Diagnosis(
        access.instruction,
        Confidence.PROVEN if is_certain else Confidence.LIKELY,
        f"this {access.verb} is past the end of {array}",
        Advice(f"make this {access.verb} only where {subscript}, with any offset, is below `{name}.shape[{axis}]`"),
        label="out of bounds",
        related=((launch.frame, "launched here"),) if launch.frame else (),
        evidence=(Evidence("note", f"{who} {_verb(access.kind)} `{name}[{index}]`, and there are {shape} elements"),),
        assumes=(*assumes, *([] if all(launch.grid) else ["the grid covers the array"])),
        harm=_harm(access.kind),
    )


def _in_buffer(launched: Launched, overrun: BufferOverrun) -> Diagnosis:
    access, launch, pointer = overrun.access, launched.launch, parameter_text(overrun.pointer)
    block = block_name(overrun.trace.inputs.block_index, launched.kernel)
    who = f"{thread_name(overrun.thread, launched.shape)} of {block}"
    start = overrun.buffer.offset + overrun.offset
    account = f"{who} {_verb(access.kind)} {access.size} bytes at byte {start:,} of {overrun.buffer.size:,}"
    return Diagnosis(
        access.instruction,
        Confidence.LIKELY,
        f"this {access.verb} is {'before the start' if start < 0 else 'past the end'} of {pointer}",
        Advice("keep the index inside the buffer, or allocate more"),
        label="out of bounds",
        related=((launch.frame, "launched here"),) if launch.frame else (),
        evidence=(Evidence("note", f"{account}, where {launch_text(launch)}"),),
    )


def _harm(kind: Kind) -> Harm:
    """A compiler may run a load ahead of its condition, and then discard the value."""
    return Harm.FORGIVEN if kind is Kind.LOAD else Harm.BREAKS


def _verb(kind: Kind) -> str:
    return "reads" if kind is Kind.LOAD else "writes"


def _too_few_bytes(launch: Frame, array: str, size: int) -> Decision:
    message = f"the launch gives {array} too few bytes"
    return Decision(launch, "dynamic shared size", message, _FOR_DYNAMIC, f"{size} bytes")


def check_run(run: Run) -> Iterator[Diagnosis]:
    causes: dict[object, Decision] = {}
    for fault in run.execution.faults:
        if not isinstance(fault, BadAccess) or fault.kind == "misaligned" or wrap_behind(run, fault):
            continue
        access = access_at(run, fault.actor.site, fault.action)
        if fault.kind == "overrun" and fault.region:
            yield _overrun(run, fault, fault.region, access)
            continue
        diagnosis = _bad_pointer(run, fault, access)
        # Every use of one bad pointer has one fix.
        pointer = run.kernel.aliasing.arrays(access) if access else fault.actor.site
        yield diagnosis._replace(cause=causes.setdefault(pointer, diagnosis.as_cause("pointer")))


def _overrun(run: Run, fault: BadAccess, region: Region, access: Access | None) -> Diagnosis:
    memory, is_before = touched(run, region, fault.space, fault.size, access), region.offset < 0
    account = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {memory.element}"
    if 0 <= region.offset < region.size:
        account = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {fault.size} bytes from {memory.element} on"
    advice = _FOR_BEFORE_START if is_before else _FOR_PAST_END if fault.space == "global" else _FOR_ON_CHIP
    capacity, cause, variable = memory.capacity, None, variable_of(run, region, fault.space, access)
    if variable is not None and variable.is_dynamic_shared and not is_before:
        advice, capacity = _FOR_DYNAMIC, f"the launch gives {region.size:,} bytes of dynamic shared memory"
        cause = run.launch.frame and _too_few_bytes(run.launch.frame, memory.array, region.size)
    side = "before the start" if is_before else "past the end"
    evidence = [witness(fault, f"{account}, and {capacity}")]
    if fault.use == "none":
        evidence.append(Evidence("note", "the value is discarded, so this goes wrong only where no memory lies there"))
    return Diagnosis(
        run.position(fault.actor.site),
        Confidence.OBSERVED,
        f"this {access_noun(fault.action, access)} is {side} of {memory.array}",
        advice,
        label="out of bounds",
        related=memory.declared_here,
        evidence=tuple(evidence),
        cause=cause,
        harm=Harm.FORGIVEN if fault.use == "none" else Harm.BREAKS,
    )


def _bad_pointer(run: Run, fault: BadAccess, access: Access | None) -> Diagnosis:
    argument = argument_of(run, fault.region, access)
    through = f"through {argument_text(argument)}, which" if argument else "through a pointer that"
    account = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} "
    if fault.kind == "freed" and fault.region:
        problem, label, advice = f"{through} has been freed", "use after free", _FOR_FREED
        account += touched(run, fault.region, fault.space, fault.size, access).element
    elif fault.kind == "null":
        problem, label, advice = f"{through} is null", "null pointer", _FOR_NULL
        account += f"the address {fault.address:#x}"
    elif fault.space not in ("global", "generic") or (argument and argument.is_allocated):
        array = argument_text(argument) if argument else f"{fault.space} memory"
        problem, label, advice = f"far outside {array}", "out of bounds", _FOR_PAST_END
        account += f"the address {fault.address:#x}"
    else:
        problem, label, advice = f"{through} does not point to device memory", "not device memory", _FOR_WILD
        account += f"the address {fault.address:#x}, which is in no allocation"
    message = f"this {access_noun(fault.action, access)} goes {problem}"
    return Diagnosis(
        run.position(fault.actor.site), Confidence.OBSERVED, message, advice, label, evidence=(witness(fault, account),)
    )


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
