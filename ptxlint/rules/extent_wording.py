"""Words for an overrun that the host's sizes or a tail guard explain, and the one edit that removes it."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from math import prod

from ptxlint.analysis.cases.host_numbers import HostNumbers
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.tail_guards import InclusiveGuard, unguarded_accesses
from ptxlint.analysis.pointees import element_bytes
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.spare_threads import MixedUpSizes, SpareThreads, axis_of_spare_threads, guard_that_admits
from ptxlint.core.finding import LAUNCHED_HERE, Confidence, Evidence, Frame
from ptxlint.core.formulas import HostSizes
from ptxlint.core.gpu import POINTER_BYTES
from ptxlint.core.language import Language
from ptxlint.core.phrases import counted, listed
from ptxlint.execute.results import BadAccess
from ptxlint.rules.rule import Advice, Decision, Diagnosis
from ptxlint.rules.wording import parameter_text, product_text

_WHOLE_RECORDS = "each block reads one packed record, so the format may keep the size a multiple of a record"
_FOR_NO_GUARD = Advice(
    "pass the size to the kernel, and let the threads whose index is not below it skip their accesses",
    cuda="guard the accesses with the size, as in `if (i < n) { ... }`, and keep any barrier outside the guard",
    numba="guard the accesses with the size, as in `if i < a.shape[0]:`, and keep any barrier outside the guard",
    triton="give each `tl.load` and `tl.store` a mask, as in `mask=offsets < n`",
)


def host_places(sizes: HostSizes, array: Parameter | None) -> Iterator[tuple[Frame, str]]:
    if allocated := array and _allocation_place(sizes, array):
        yield allocated, "allocated here"
    if sizes.line:
        yield Frame(sizes.path, sizes.line), LAUNCHED_HERE


def _allocation_place(sizes: HostSizes, array: Parameter) -> Frame | None:
    allocation = sizes.allocation(array.position)
    return Frame(allocation.path, allocation.line) if allocation and allocation.line else None


def assumed_sizes(kernel: Kernel, host: HostNumbers, numbers: Mapping[str, int]) -> list[str]:
    return [f"{_size_name(kernel, host, name)} is {number:,}" for name, number in numbers.items()]


def _size_name(kernel: Kernel, host: HostNumbers, name: str) -> str:
    if spelling := name.partition("#")[0]:
        return f"`{spelling}`"
    for parameter in kernel.parameters.values():
        if parameter.role is Role.SCALAR and host.sizes.argument(parameter.position) == name:
            return parameter_text(parameter)
    for noun, extents in (("grid", host.grid), ("block", host.block)):
        if name in extents:
            return f"the {noun}'s {'xyz'[extents.index(name)]}"
    return "the size"


def cause_of_overrun(run: Run, fault: BadAccess, access: Access) -> Decision | None:
    """Returns the edit that removes this overrun of an argument and its like, if the code shows one."""
    kernel, array = run.kernel, run.kernel.array_parameter(access)
    if array is None or fault.region is None or fault.region.offset < 0:
        return None
    if cause := run.launched.launch.host_sizes and _counted_in_elements(run, array, fault.region.size):
        return cause
    if guard := guard_that_admits(run, fault, access):
        return _inclusive_guard(kernel, guard)
    elements = fault.region.size // (element_bytes(kernel, array) or fault.size)
    axis = axis_of_spare_threads(run, access, elements)
    return None if axis is None else _no_guard(kernel, axis, kernel.once(unguarded_accesses, axis))


def _counted_in_elements(run: Run, array: Parameter, size: int) -> Decision | None:
    """The allocation has as many bytes as a count that the kernel is given, or as a product of two."""
    launch, width = run.launched.launch, element_bytes(run.kernel, array)
    scalars = [number for number in launch.arguments if isinstance(number, int) and number > width]
    if width < 2 or size not in (*scalars, *map(prod, combinations(scalars, 2))):
        return None
    allocated = _allocation_place(launch.host_sizes[0], array)
    if allocated is None:
        return None
    message = f"{parameter_text(array)} is given {size:,} bytes, which is its count of elements"
    advice = Advice(f"multiply the count by the size of an element, which is {width} bytes")
    return Decision(allocated, "size in elements", message, advice, "too few bytes")


def of_spare_threads(kernel: Kernel, spare: SpareThreads) -> Iterator[Diagnosis]:
    sizes = listed(assumed_sizes(kernel, spare.host, spare.numbers))
    unit = "program" if kernel.language is Language.TRITON else "block"
    grid = f"the grid has {counted(spare.blocks, unit)} along {'xyz'[spare.axis]}, with room for {spare.covered:,}"
    account = f"if {sizes}, {grid}" if sizes else f"{grid}, and the size that it was rounded up from is less"
    cause = _no_guard(kernel, spare.axis, spare.accesses)
    evidence = [account, *([_WHOLE_RECORDS] if spare.has_whole_records else [])]
    for access in spare.accesses:
        array = _array_text(kernel, access)
        yield Diagnosis(
            access.instruction,
            Confidence.POSSIBLE if spare.has_whole_records else Confidence.LIKELY,
            f"this {access.verb} is past the end of {array} in the last {unit} of a grid that is rounded up",
            cause.advice,
            label="not guarded",
            related=tuple(host_places(spare.host.sizes, None)),
            evidence=tuple(Evidence("note", text) for text in evidence),
            assumes=(f"{array} has no room for the excess",),
            cause=cause,
            holds_for_any_block=True,
        )


def of_inclusive_guard(kernel: Kernel, guard: InclusiveGuard, confidence: Confidence) -> Iterator[Diagnosis]:
    cause, bound = _inclusive_guard(kernel, guard), product_text(guard.bound)
    for access in guard.accesses:
        array = _array_text(kernel, access)
        yield Diagnosis(
            access.instruction,
            confidence,
            f"this {access.verb} is past the end of {array} in the thread whose index equals {bound}",
            cause.advice,
            label="out of bounds",
            related=((guard.test.instruction, "the guard lets that thread through"),),
            assumes=(f"{bound} is a count, and not the last index of {array}",),
            cause=cause,
            holds_for_any_block=True,
        )


def of_mixed_up_sizes(kernel: Kernel, mixed: MixedUpSizes) -> Iterator[Diagnosis]:
    guard, rows, length = mixed.guard, parameter_text(mixed.rows), product_text(mixed.guard.bound)
    message = f"this guard tests a row's index against the rows' length {length}, but the grid is made for {rows} rows"
    advice = Advice(f"test the index against {rows}")
    cause = Decision(guard.test.instruction, "wrong size", message, advice, "wrong size")
    for access in guard.accesses:
        array = _array_text(kernel, access)
        yield Diagnosis(
            access.instruction,
            Confidence.LIKELY,
            f"this {access.verb} is past the end of {array} in the grid's spare threads, if {length} exceeds {rows}",
            advice,
            label="out of bounds",
            related=((guard.test.instruction, "the guard lets them through"), *host_places(mixed.host.sizes, None)),
            assumes=(f"{length} may exceed {rows}",),
            cause=cause,
            holds_for_any_block=True,
        )


def _no_guard(kernel: Kernel, axis: int, accesses: list[Access]) -> Decision:
    along = f" along {'xyz'[axis]}" if {"%ctaid.y", "%ctaid.z"} & set(kernel.ssa.specials) else ""
    message = f"the grid is rounded up{along}, and no guard stops the spare threads"
    if kernel.language is Language.TRITON:
        message = f"the grid is rounded up{along}, and no mask keeps the last program within the size"
    return Decision(accesses[0].instruction, "no guard", message, _FOR_NO_GUARD, "not guarded")


def _inclusive_guard(kernel: Kernel, guard: InclusiveGuard) -> Decision:
    bound = product_text(guard.bound)
    advice = Advice(f"let only an index below {bound} through: write `<` for `<=`, or `>=` for `>`")
    message = f"this guard lets through the thread whose index equals {bound}"
    return Decision(guard.test.instruction, "inclusive guard", message, advice, "off by one")


def _array_text(kernel: Kernel, access: Access) -> str:
    array = kernel.array_parameter(access)
    if array is None:
        return "its array"
    name = next(name for name, parameter in kernel.parameters.items() if parameter is array)
    is_struct = kernel.variables[name].size > POINTER_BYTES
    return f"an array in {parameter_text(array)}" if is_struct else parameter_text(array)
