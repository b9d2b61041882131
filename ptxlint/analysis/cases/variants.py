"""Varies the case that showed an overrun or an unwritten read, to see whether its numbers are to blame."""

from collections.abc import Iterator, Mapping, Sequence

from ptxlint.analysis.cases.case import Case, Pin, invented_sources, is_invented
from ptxlint.analysis.cases.grids import grid_of
from ptxlint.analysis.cases.inputs import Reads
from ptxlint.analysis.cases.tails import allowed_size, tests_before
from ptxlint.analysis.cases.uses import Meaning
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.core.block import index_of

_SMALL_NUMBERS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64)


def in_one_block(
    launched: Launched, case: Case, block: int, operations: Sequence[Value], kept: Mapping[Value, int | float | None]
) -> Case:
    """Of the numbers that led the case to these operations, a mode stays, but any bound is open again."""
    tests = [test for operation in operations for test in tests_before(launched, operation)]
    bounds = launched.kernel.dependence.of(*filter(_is_a_bound, tests))
    pins = [pin for pin in case.pins if pin.value not in bounds and pin.value not in kept]
    pins += [Pin(size, number) for size, number in kept.items() if number is not None]
    return case._replace(pins=tuple(pins), blocks=(index_of(block, grid_of(launched, case)),), is_counted=False)


def with_small_numbers(
    launched: Launched, case: Case, numbers: Mapping[Value, int | float], operations: Sequence[Value]
) -> Iterator[Case]:
    """Gives each in turn to every open size among `numbers`, and to the integers in memory that lead to the fault."""
    reads = launched.kernel.once(Reads).items
    sizes = [value for value, number in numbers.items() if isinstance(number, int) and _is_open_size(launched, value)]
    items = (item for load in invented_sources(launched, operations) for item in reads.get(load, ()))
    sizes += [item.value for item in items if item.use.meaning is Meaning.INTEGER]
    for number in _SMALL_NUMBERS:
        pins = [Pin(size, allowed_size(launched, size, number)) for size in sizes]
        yield case._replace(pins=tuple({pin.value: pin for pin in (*pins, *case.pins)}.values()))


def _is_a_bound(test: Value) -> bool:
    loop = test.block.loop
    return test.opcode.comparison not in ("eq", "ne") or (loop is not None and test.block in loop.exits)


def _is_open_size(launched: Launched, value: Value) -> bool:
    """An array's strides follow from its shape."""
    parameter = launched.kernel.parameters.get(value.name)
    return is_invented(launched, value) and (parameter is None or parameter.role in (Role.SCALAR, Role.EXTENT))
