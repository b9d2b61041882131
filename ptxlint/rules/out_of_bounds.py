"""An index leaves its array.

## What it finds

An access past either end of a shared, local, constant or `__device__` array, or of the dynamic shared memory that the
launch gives. Also an access past either end of a Numba array, or of an array that the host's code allocates in C++,
CuPy or PyCUDA: a guard on the wrong axis or against the wrong size, `i + 1`, `<=`, a wrong stride, a vector's tail, a
size in elements rather than bytes, or no guard under `forall` or a grid that is rounded up. A run of the block on the
CPU gives the thread and the index.

It is an error for a store that the code and its launch alone decide. It is a warning if ordinary inputs lead to it: the
overrun must then show at every size that reaches its line, down to 1, though a size that a tail guard tests stays large
enough to fill a block.

Where the array's size is not in view, three faults are warnings, except in Warp:

- a grid that is rounded up, as by Triton's `cdiv`, for a kernel that never limits its index along that axis. It is a
  note if each block reads one packed record, since such a format has whole records;
- `row < cols` as the only guard of `a[row * cols + k]`, under a grid that is made for `rows`;
- `i <= n` where the grid, a row's pitch or the bound's name shows that `n` is a count. This needs no launch. It is a
  note if nothing shows that.

It is silent on launches that fit their arrays exactly, on sizes that the host pads or asserts to be multiples, on
Numba's negative indices, and on what only an unknown parameter or loaded data could cause.

It also finds a kernel that contradicts its own guard, in CUDA C++, OpenCL, Numba, Triton and Warp. This needs the
source, and no launch. A test shows that an index can be out of range, and yet the index is used:

- before the test: above `if (i >= n) return;`, in `a[i] > 0 && i < n`, or before a neighbour is clamped or replaced;
- in the test's `else`, after its block, or in Triton without the mask. Under a grid that is rounded up, that includes
  the `else` of a stencil's `i < n - 1`, which the spare threads take too;
- under a test that lets it through: `x < w || y < h`, `i >= 0 || i < n`, C's `0 <= i < n`, or an unsigned `i - 1 >= 0`.

That is a warning if something shows that the test marks the end of this very array: its own `shape`, the host's
allocation or rounded grid, another access to the element under the test, or a value that is thrown away where the test
fails. It is a note if the test only guards another array, if no thread of the launch fails it, or if it may mark a part
of the array and the grid is made for another size. It is silent if the kernel limits the index in any other way, or if
the host pads the array. It does not read an elementwise kernel.

The report names a kernel as partly skipped if a function has a label or syntax that could not be read, or if a loop
over an array was too long to run to its end.

Under `ptxlint run` it is an error for any access outside its allocation or variable, and for one through a
pointer that is null, has been freed, or leads to the host's memory. It is a warning for a load whose value is
discarded. An index that leaves one row for the next, or a view for the rest of its allocation, is not seen by the run.

## Why it matters

A GPU checks no index. A store past the end lands in a neighbouring array, and the result is wrong somewhere else.
Such a load gives whatever lies there.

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

When a load's value is thrown away and you know that the memory beyond the array exists. Where a size is always a
multiple of the block, assert that in the host's code.
"""

from collections.abc import Hashable, Iterator, Sequence

from ptxlint.analysis.confirm import Confirmed, place_of
from ptxlint.analysis.faults.arrays import Argument, argument_of, variable_of
from ptxlint.analysis.faults.overruns import Overrun, overruns
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.allocations import AllocationSearch, allocation_searches
from ptxlint.analysis.searches.arguments import overruns_of_arguments
from ptxlint.analysis.searches.spare_threads import mixed_up_sizes, off_by_one_guards, unguarded_spare_threads
from ptxlint.analysis.searches.variables import overruns_of_variables
from ptxlint.core.finding import Confidence, Evidence, Frame
from ptxlint.core.language import Language
from ptxlint.execute.results import BadAccess, Region
from ptxlint.rules.extent_wording import (
    assumed_sizes,
    cause_of_overrun,
    host_places,
    of_inclusive_guard,
    of_mixed_up_sizes,
    of_spare_threads,
)
from ptxlint.rules.guard_wording import with_contradicted_guards
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, Harm
from ptxlint.rules.run_wording import VERBS, access_noun, actor_name, argument_text, touched, witness
from ptxlint.rules.witnesses import DATA_LEADS_HERE, assumptions
from ptxlint.rules.wording import launch_line

_FOR_ON_CHIP = Advice("keep the index inside the array, or make the array larger")
_FOR_DYNAMIC = Advice("give the launch more dynamic shared memory, counted in bytes, or keep the index inside it")
_FOR_PAST_END = Advice("test the index against the array's size first, or allocate as much as the kernel needs")
_FOR_BEFORE_START = Advice("keep the index from going below 0")
_FOR_FREED = Advice("free the array only after the last launch that uses it")
_FOR_NULL = Advice("allocate the array before the launch, or test the pointer in the kernel")
_FOR_WILD = Advice("allocate the array on the device and copy the data there, or use managed memory")


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    # Warp's own loop over `dim` hides the sizes of a launch.
    from_sizes = () if launched.kernel.language is Language.WARP else _from_sizes(launched)
    yield from with_contradicted_guards(launched, from_sizes)


def _from_sizes(launched: Launched) -> Iterator[Diagnosis]:
    kernel, searches = launched.kernel, allocation_searches(launched)
    found: dict[Hashable, tuple[Overrun, Diagnosis]] = {}
    if kernel.language is not Language.TRITON:
        for verdict in (*overruns_of_variables(launched), *overruns_of_arguments(launched)):
            found[place_of(kernel, verdict.fault.operations)] = verdict.fault, _of_trial(launched, verdict)
    for overrun, diagnosis in (pair for search in searches for pair in _against_host_sizes(search)):
        place = place_of(kernel, overrun.operations)
        if place not in found or found[place][1].confidence.rank < diagnosis.confidence.rank:
            found[place] = overrun, diagnosis
    yield from _with_causes(list(found.values()))
    shown = [access for overrun, _ in found.values() for access in overrun.accesses]
    yield from _of_tail_guards(launched, searches, shown)


def _of_tail_guards(
    launched: Launched, searches: Sequence[AllocationSearch], shown: Sequence[Access]
) -> Iterator[Diagnosis]:
    """Leaves out the accesses that were judged against a real size or an invented shape."""
    kernel, launch = launched.kernel, launched.launch
    judged = [*shown, *(access for search in searches for access in search.settled)]
    has_invented_shapes = kernel.language is Language.NUMBA and launch.is_rounded_up and not all(launch.grid)
    for search in () if has_invented_shapes else searches:
        for spare in unguarded_spare_threads(launched, search.host):
            if not any(access in judged for access in spare.accesses):
                yield from of_spare_threads(kernel, spare)
        for mixed in mixed_up_sizes(kernel, search.host):
            if not any(access in judged for access in mixed.guard.accesses):
                yield from of_mixed_up_sizes(kernel, mixed)
    for guard, confidence in off_by_one_guards(kernel, [search.host for search in searches], judged):
        yield from of_inclusive_guard(kernel, guard, confidence)


def _against_host_sizes(search: AllocationSearch) -> Iterator[tuple[Overrun, Diagnosis]]:
    """One wrong bound takes a thread past the same end of all the arrays that it indexes, which is one fault."""
    causes: dict[object, Decision] = {}
    for verdict, numbers in search.overruns():
        overrun, kernel = verdict.fault, verdict.trial.kernel
        diagnosis = _of_verdict(verdict)._replace(
            related=tuple(host_places(search.host.sizes, kernel.array_parameter(overrun.accesses[0]))),
            assumes=tuple(assumed_sizes(kernel, search.host, numbers)),
            holds_for_any_block=True,
        )
        end = overrun.fault.region and overrun.fault.region.offset < 0, verdict.confidence
        yield overrun, diagnosis._replace(cause=diagnosis.cause or causes.setdefault(end, diagnosis.as_cause("bound")))


def check_run(run: Run) -> Iterator[Diagnosis]:
    causes: dict[object, Decision] = {}
    found = []
    for overrun in overruns(run):
        fault, access = overrun.fault, overrun.access
        diagnosis = _diagnosis(run, overrun)
        if fault.kind != "overrun" or not fault.region:
            # Every use of one bad pointer has one fix.
            pointer = run.kernel.aliasing.arrays(access) if access else fault.actor.site
            diagnosis = diagnosis._replace(cause=causes.setdefault(pointer, diagnosis.as_cause("pointer")))
        found.append((overrun, diagnosis))
    yield from _with_causes(found)


def _of_trial(launched: Launched, verdict: Confirmed[Overrun]) -> Diagnosis:
    overrun, trial, _ = verdict
    fault, launch, diagnosis = overrun.fault, launched.launch, _of_verdict(verdict)
    assumes = list(assumptions(trial, overrun.operations, fault.actor.block))
    if argument := argument_of(trial, fault.region, overrun.access):
        if trial.launch.shapes != launch.shapes:
            assumes.append(f"the shape of {argument_text(argument)} is {' x '.join(map(str, argument.shape))}")
        if not all(launch.grid):
            assumes.append("the grid covers the array")
        diagnosis = diagnosis._replace(related=tuple(launch_line(launched)))
    return diagnosis._replace(assumes=tuple(assumes), depends_on_data=DATA_LEADS_HERE in assumes)


def _of_verdict(verdict: Confirmed[Overrun]) -> Diagnosis:
    """A compiler may run a load ahead of its condition, so whether its value is used may rest on invented inputs."""
    overrun, trial, confidence = verdict
    diagnosis = _diagnosis(trial, overrun).at_most(confidence)
    return diagnosis.at_most(Confidence.LIKELY) if overrun.fault.action == "read" else diagnosis


def _with_causes(found: list[tuple[Overrun, Diagnosis]]) -> Iterator[Diagnosis]:
    """To store a shared element and load it again shows an array that is too small, which is one fault."""
    in_shared = [(overrun.fault, said) for overrun, said in found if overrun.fault.space == "shared" and not said.cause]
    stores = {fault.region: diagnosis for fault, diagnosis in in_shared if fault.action == "write"}
    loaded = {fault.region for fault, _ in in_shared if fault.action == "read"}
    for overrun, diagnosis in found:
        element = overrun.fault.region
        is_one_fault = element in stores and element in loaded
        yield diagnosis._replace(cause=stores[element].as_cause("array size")) if is_one_fault else diagnosis


def _diagnosis(run: Run, overrun: Overrun) -> Diagnosis:
    fault = overrun.fault
    if fault.kind == "overrun" and fault.region:
        return _outside(run, fault, fault.region, overrun.access)
    return _bad_pointer(run, fault, overrun.access)


def _outside(run: Run, fault: BadAccess, region: Region, access: Access | None) -> Diagnosis:
    memory, is_before = touched(run, region, fault.space, fault.size, access), region.offset < 0
    account = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {memory.element}"
    if 0 <= region.offset < region.size:
        account = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {fault.size} bytes from {memory.element} on"
    advice = _FOR_BEFORE_START if is_before else _FOR_PAST_END if fault.space == "global" else _FOR_ON_CHIP
    capacity, cause, variable = memory.capacity, None, variable_of(run, region, fault.space, access)
    if variable is not None and variable.is_dynamic_shared:
        if run.launched.launch.shared_bytes is None:
            capacity = f"no launch gives more than {region.size:,} bytes of dynamic shared memory"
        elif not is_before:
            advice, capacity = _FOR_DYNAMIC, f"the launch gives {region.size:,} bytes of dynamic shared memory"
            cause = run.launch.frame and _too_few_bytes(run.launch.frame, memory.array, region.size)
    elif fault.space == "global" and (argument := argument_of(run, region, access)):
        cause = cause_of_overrun(run, fault, access) if access else None
        advice = _for_subscript(argument, fault, access) or (cause.advice if cause else advice)
    side = "before the start" if is_before else "past the end"
    evidence = [witness(fault, f"{account}, and {capacity}", is_counted=run.is_real)]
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


def _for_subscript(array: Argument, fault: BadAccess, access: Access | None) -> Advice | None:
    """Names the axis of a Numba array that the index has passed."""
    subscripts = array.subscripts(fault.address) or ()
    axis = next((axis for axis, at in enumerate(subscripts) if at >= array.shape[axis]), None)
    if axis is None:
        return None
    subscript = f"subscript {axis + 1} of {len(subscripts)}" if subscripts[1:] else "its subscript"
    noun, name = access_noun(fault.action, access), array.parameter.name or "a"
    return Advice(f"make this {noun} only where {subscript}, with any offset, is below `{name}.shape[{axis}]`")


def _too_few_bytes(launch: Frame, array: str, size: int) -> Decision:
    message = f"the launch gives {array} too few bytes"
    return Decision(launch, "dynamic shared size", message, _FOR_DYNAMIC, f"{size} bytes")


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
