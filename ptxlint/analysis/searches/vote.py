"""The cases that must all show a fault, and what they prove if they do."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from itertools import chain

from ptxlint.analysis.cases.case import Case, Pin, Sizing, is_invented
from ptxlint.analysis.cases.grids import FIRST_BLOCK, block_index, grid_of
from ptxlint.analysis.cases.inputs import Reads
from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.cases.tails import allowed_size, tests_before
from ptxlint.analysis.cases.uses import Meaning
from ptxlint.analysis.confirm import Fault, Found, has_reached, invented_sources
from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.trials import Trial, Trials

_LONG_EFFORT = 8
_SMALL_NUMBERS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64)


def starts(launched: Launched) -> Iterator[Trial]:
    """Yields the typical case, and then those that reach other code."""
    trials = launched.once(Trials)
    yield trials.typical
    yield from (lead.trial for lead in trials.leads)


def place_of(kernel: Kernel, fault: Fault) -> Hashable:
    return place_of_access(kernel, kernel.accesses_of[fault.operations[0]][-1])


def place_of_access(kernel: Kernel, access: Access) -> Hashable:
    """Equal for the copies that unrolling made of an access, but not for two arrays on one line."""
    return place_in_source(access.instruction), _arrays(kernel, access)


def walking_places(trial: Trial, accesses: Iterable[Access]) -> set[Hashable]:
    """Returns the places of those that move through their arrays in a loop that the trial cut."""
    return {place_of_access(trial.kernel, access) for access in accesses if unfinished_walks(trial, [access])}


def is_unanimous(
    find: Callable[[Trial], Iterable[Found]], trial: Trial, fault: Found, block: int, kept: Collection[Value]
) -> bool:
    """True if this block shows the fault wherever it reaches its line: at the least numbers, and at every size.

    The sizes in `kept` stay as the trial has them.
    """
    trials, case = trial.launched.once(Trials), _case_to_vary(trial, fault, block, kept)
    small = (trials.of(_with_number(trial, case, fault, number)) for number in _SMALL_NUMBERS)
    least = next((other for other in small if _has_reached_its_kind(other, fault)), None)
    if least is None:
        return False
    resized = (trials.of(case._replace(sizing=sizing)) for sizing in Sizing)
    voters = chain([least], (other for other in resized if has_reached(other, fault.operations)))
    return all(shows(find, voter, fault) for voter in voters)


def shows(find: Callable[[Trial], Iterable[Found]], trial: Trial, fault: Found) -> bool:
    place = place_of(trial.kernel, fault)
    return any(place_of(trial.kernel, own) == place for own in find(trial))


def is_proven(trial: Trial, operations: Sequence[Value]) -> bool:
    """True if the code and the launch alone decide whether these run, and where."""
    launched = trial.launched
    if not launched.is_known or _has_cut_a_fixed_loop(trial):
        return False
    return not invented_sources(launched, operations) and not tests_an_open_pointer(launched, operations)


def tests_an_open_pointer(launched: Launched, operations: Iterable[Value]) -> bool:
    """A case gives every pointer an array, but a real one may be null unless its buffer is on record."""
    kernel, buffers = launched.kernel, dict(enumerate(launched.launch.buffers))
    sources = (source for operation in operations for source in kernel.dependence.of(operation.block, operation.guard))
    pointers = (kernel.parameters.get(source.name) for source in sources if source in kernel.array_addresses)
    return any(pointer and pointer.role is Role.SCALAR and not buffers.get(pointer.position) for pointer in pointers)


def with_longer_loops(trial: Trial) -> Trial:
    """Returns the trial itself, unless it cut a loop of a fixed count."""
    longer = trial.case._replace(effort=_LONG_EFFORT, is_counted=False)
    return trial.launched.once(Trials).of(longer) if _has_cut_a_fixed_loop(trial) else trial


def to_the_end_of_walks(trial: Trial, accesses: Sequence[Access]) -> Trial:
    """A loop may leave its array only in its last iteration, so one that was cut runs again, or is named."""
    walks = unfinished_walks(trial, accesses)
    if not walks:
        return trial
    blocks = trial.case.blocks or (FIRST_BLOCK,)
    case = trial.case._replace(blocks=blocks, is_counted=False, effort=_LONG_EFFORT, whole_loops=frozenset(walks))
    longer = trial.launched.once(Trials).of(case)
    if longer.execution.ending == "stopped" or any(bounded.loop in walks for bounded in longer.cut_loops):
        reason = "overruns are looked for in only the first iterations of a long loop"
        trial.kernel.left_out.setdefault(reason, next(iter(walks.values())).instruction)
    return longer


def unfinished_walks(trial: Trial, accesses: Sequence[Access]) -> dict[Loop, Access]:
    """Returns the loops of a fixed count that the trial cut, where one of these accesses moves through its array."""
    addresses, walks = trial.kernel.addresses, dict[Loop, Access]()
    for loop in (bounded.loop for bounded in trial.cut_loops if bounded.is_fixed):
        for access in (access for access in accesses if access.value.block in loop):
            is_moving = not addresses.is_invariant(addresses.at(access), loop)
            sources = trial.kernel.dependence.of(access.base)
            if is_moving and not any(is_invented(trial.launched, source) for source in sources):
                walks.setdefault(loop, access)
    return walks


def _case_to_vary(trial: Trial, fault: Fault, block: int, kept: Collection[Value]) -> Case:
    """Of the numbers that led the trial to its code, a mode stays, but one that bounds anything is varied again."""
    launched = trial.launched
    tests = [test for operation in fault.operations for test in tests_before(launched, operation)]
    bounds = launched.kernel.dependence.of(*(test for test in tests if _is_a_bound(test)))
    pins = [pin for pin in trial.case.pins if pin.value not in bounds and pin.value not in kept]
    pins += [Pin(size, number) for size, number in trial.numbers.items() if size in kept]
    # A loop that is cut leaves wrong numbers behind it, which may be indices.
    effort = _LONG_EFFORT if _has_cut_a_fixed_loop(trial) else trial.case.effort
    blocks = (block_index(block, grid_of(launched)),)
    return trial.case._replace(pins=tuple(pins), blocks=blocks, is_counted=False, effort=effort)


def _is_a_bound(test: Value) -> bool:
    loop = test.block.loop
    return test.opcode.comparison not in ("eq", "ne") or (loop is not None and test.block in loop.exits)


def _with_number(trial: Trial, case: Case, fault: Fault, number: int) -> Case:
    """Gives this number to every open size, and to the integers in memory that lead to the fault."""
    launched, reads = trial.launched, trial.kernel.once(Reads).items
    sizes = [value for value, own in trial.numbers.items() if isinstance(own, int) and _is_open_size(launched, value)]
    items = (item for load in invented_sources(launched, fault.operations) for item in reads.get(load, ()))
    sizes += [item.value for item in items if item.use.meaning is Meaning.INTEGER]
    pins = [Pin(size, allowed_size(launched, size, number)) for size in sizes]
    return case._replace(pins=tuple({pin.value: pin for pin in (*pins, *case.pins)}.values()))


def _is_open_size(launched: Launched, value: Value) -> bool:
    """An array's strides follow from its shape."""
    parameter = launched.kernel.parameters.get(value.name)
    return is_invented(launched, value) and (parameter is None or parameter.role in (Role.SCALAR, Role.EXTENT))


def _has_reached_its_kind(trial: Trial, fault: Fault) -> bool:
    """With no line information, any such access of the same array may be a copy that unrolling made."""
    kernel = trial.kernel
    own = kernel.accesses_of[fault.operations[0]][-1]
    if own.instruction.location:
        return has_reached(trial, fault.operations)
    alike = (access for access in kernel.accesses if access.kind is own.kind and trial.has_reached(access.instruction))
    return any(_arrays(kernel, access) == _arrays(kernel, own) for access in alike)


def _arrays(kernel: Kernel, access: Access) -> Hashable:
    return frozenset(map(kernel.pointers.identity, kernel.aliasing.arrays(access)))


def _has_cut_a_fixed_loop(trial: Trial) -> bool:
    return any(bounded.is_fixed for bounded in trial.cut_loops)
