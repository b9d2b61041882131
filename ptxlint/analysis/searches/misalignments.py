"""Searches for wide accesses that only some rows or blocks misalign, which no proof about one block can show.

An invented size is often odd, so a misaligned access in a case means nothing by itself. It counts in two situations:

    records + 1001 * blockIdx.x       nothing invented enters the address's low bits, so every launch has the fault
    (float4*)(image + row * width)    and the kernel has a scalar tail that runs only where `width` is no multiple of 4

In the second the kernel's own code shows that the size may be ragged. One with no tail is taken to require whole
vectors. A test of the address or of the size is executed like any other branch, so a guarded access is never reported.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import gcd
from operator import attrgetter
from typing import NamedTuple

from ptxlint.analysis.cases.case import Case, Pin, invented_inputs
from ptxlint.analysis.cases.grids import with_neighbours
from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.cases.tails import allowed_size
from ptxlint.analysis.faults.arrays import accesses_at
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.dependence import is_data
from ptxlint.analysis.proofs.alignment import is_unconditional, uneven_steps
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.execute.results import BadAccess

_KEEP_A_FLAG = ("cvt", "and")
_WHOLE_SIZES = (32, 1024)
"""The first block reaches the end of the one, and every thread of a usual block has a vector of the other."""


class MisalignedRow(NamedTuple):
    access: Access
    fault: BadAccess
    trial: Trial
    tail: Access | None = None
    """The narrower access which shows that rows may be ragged. None if the pitch is fixed."""
    sizes: tuple[Value, ...] = ()
    """The parameters whose product is a row's length. There are none if it is fixed or loaded."""
    vector_items: int = 0
    """What that length must be a multiple of."""


def misaligned_rows(launched: Launched, accesses: Sequence[Access]) -> Iterator[MisalignedRow]:
    kernel = launched.kernel
    for access in accesses:
        steps = uneven_steps(kernel, access)
        if not steps:
            continue
        has_narrower = any(other.size < access.size for other in _of_its_array(kernel, access))
        inputs = invented_inputs(launched, *kernel.addresses.values_in(steps))
        open_inputs = [source for source in inputs if not source.name.startswith("%ctaid")]
        if not open_inputs:
            found = _with_fixed_pitch(launched, access)
        elif not has_narrower or _is_behind_a_flag(launched, access):
            continue
        elif all(map(is_data, open_inputs)):
            found = _with_loaded_starts(launched, access, open_inputs)
        else:
            sizes = sorted((source for source in open_inputs if source.op == "param"), key=attrgetter("name"))
            lengths = [*((size,) for size in sizes), *([tuple(sizes)] if sizes[1:] else [])]
            found = next(filter(None, (_with_ragged_size(launched, access, length) for length in lengths)), None)
        if found:
            yield found


def _with_fixed_pitch(launched: Launched, access: Access) -> MisalignedRow | None:
    """Data, or a flag, may pick only the threads or the records that are aligned."""
    if not is_unconditional(launched.kernel, launched.facts, access):
        return None
    trial = _in_adjacent_blocks(launched)
    fault = _fault_at(trial, access)
    return MisalignedRow(access, fault, trial) if fault else None


def _with_ragged_size(launched: Launched, access: Access, sizes: tuple[Value, ...]) -> MisalignedRow | None:
    """A product such as `height * width` is made ragged by its first factor, with the others as small as can be."""
    kernel, (size, *others) = launched.kernel, sizes
    tails = [tail for tail in _narrower_accesses(kernel, access, [size]) if _deciders(kernel, tail).issuperset(others)]
    items = _vector_items(kernel, access, size)
    least = [Pin(other, allowed_size(launched, other, 1)) for other in others]
    for whole in _WHOLE_SIZES if tails else ():
        if allowed_size(launched, size, whole + 1) % items == 0:
            return None
        ragged = _in_adjacent_blocks(launched, Pin(size, allowed_size(launched, size, whole + 1)), *least)
        if (fault := _fault_at(ragged, access)) is None:
            continue
        even = [_in_adjacent_blocks(launched, Pin(size, number), *least) for number in (whole, whole + items)]
        for tail in tails:
            if ragged.has_reached(tail.instruction) and not any(_runs_a_copy(trial, tail) for trial in even):
                return MisalignedRow(access, fault, ragged, tail, sizes, items)
    return None


def _with_loaded_starts(launched: Launched, access: Access, starts: Sequence[Value]) -> MisalignedRow | None:
    """Each row begins where the one before it ends, so a tail for one row's length misaligns the next row."""
    kernel, trial = launched.kernel, _in_adjacent_blocks(launched)
    if (fault := _fault_at(trial, access)) is None:
        return None
    tables = {_table_of(kernel, start) for start in starts} - {None}
    loads = (other.value for other in kernel.accesses if kernel.aliasing.identities(other) in tables)
    ends = set(loads).difference(starts)
    for tail in _narrower_accesses(kernel, access, starts):
        if trial.has_reached(tail.instruction) and not _deciders(kernel, tail).isdisjoint(ends):
            return MisalignedRow(access, fault, trial, tail)
    return None


def _is_behind_a_flag(launched: Launched, access: Access) -> bool:
    """The host may set such a flag only where the rows are aligned."""
    kernel = launched.kernel

    def is_only_tested(value: Value) -> bool:
        steps = walk([value], lambda step: kernel.users[step] if step is value or step.op in _KEEP_A_FLAG else ())
        return all(step is value or step.op in _KEEP_A_FLAG or step.opcode.comparison in ("eq", "ne") for step in steps)

    deciders = invented_inputs(launched, access.value.block, access.value.guard)
    return any(source.op == "param" and is_only_tested(source) for source in deciders)


def _in_adjacent_blocks(launched: Launched, *pins: Pin) -> Trial:
    return launched.once(Trials).of(with_neighbours(launched, Case(pins=pins)))


def _fault_at(trial: Trial, access: Access) -> BadAccess | None:
    faults = (fault for fault in trial.execution.faults if isinstance(fault, BadAccess) and fault.kind == "misaligned")
    return next((fault for fault in faults if access in accesses_at(trial, fault.actor.site, fault.action)), None)


def _narrower_accesses(kernel: Kernel, wide: Access, deciders: Sequence[Value]) -> list[Access]:
    """Returns the accesses to the same array whose running depends on one of `deciders`."""
    narrower = (access for access in _of_its_array(kernel, wide) if access.size < wide.size)
    return [access for access in narrower if not _deciders(kernel, access).isdisjoint(deciders)]


def _of_its_array(kernel: Kernel, access: Access) -> list[Access]:
    return kernel.once(_accesses_by_array)[_array_of(kernel, access)]


def _accesses_by_array(kernel: Kernel) -> dict[object, list[Access]]:
    by_array = defaultdict(list)
    for access in kernel.accesses:
        by_array[_array_of(kernel, access)].append(access)
    return by_array


def _deciders(kernel: Kernel, access: Access) -> frozenset[Value]:
    """The inputs that decide whether the access runs."""
    return kernel.once(_inputs_of_conditions, access.value.block, access.value.guard)


def _inputs_of_conditions(kernel: Kernel, block: Block, guard: Value | None) -> frozenset[Value]:
    return frozenset(kernel.dependence.of(block, guard))


def _array_of(kernel: Kernel, access: Access) -> object:
    """A 64-bit length that a tail adds to its pointer is no second array."""
    return kernel.array_parameter(access) or kernel.aliasing.identities(access)


def _vector_items(kernel: Kernel, access: Access, size: Value) -> int:
    steps = uneven_steps(kernel, access)
    scales = (step[1] for step in steps if size in kernel.dependence.of(*kernel.addresses.values_in([step])))
    return access.size // gcd(access.size, *scales)


def _runs_a_copy(trial: Trial, access: Access) -> bool:
    """With no source lines, any access as narrow may be a copy, such as the remainder of an unrolled loop."""
    original, instructions = access.instruction, (other.instruction for other in trial.kernel.accesses)
    if original.location:
        copies = (other for other in instructions if place_in_source(other) == place_in_source(original))
    else:
        copies = (other for other in instructions if other.opcode.text == original.opcode.text)
    return any(map(trial.has_reached, copies))


def _table_of(kernel: Kernel, source: Value) -> object:
    loads = kernel.accesses_of.get(source)
    return kernel.aliasing.identities(loads[0]) if loads else None
