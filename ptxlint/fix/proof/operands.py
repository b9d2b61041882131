"""Which operands of a `&&` or `||` may be evaluated whatever the ones before them say.

An operand that reads no new element may. One that does is joined only if nothing suggests that an earlier operand
guards the read. That is no proof, since the array may be absent or short wherever the earlier test fails.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Element(NamedTuple):
    """`array[subscript]`, both as they are written."""

    array: str
    subscript: str


class Read(NamedTuple):
    element: Element
    names: frozenset[str]
    elements: frozenset[Element]
    """The variables and the other elements that its address may be computed from."""


class Operand(NamedTuple):
    is_pure: bool
    """True if it is cheap, has no effect, cannot fault, and reads memory only in `reads`."""
    is_proven: bool = False
    """True if that holds in every build and instance."""
    reads: Sequence[Read] = ()
    always_reads: frozenset[Element] = frozenset()
    tested_names: frozenset[str] = frozenset()
    tested_elements: frozenset[Element] = frozenset()
    """What its outcome may be computed from, also through variables. Neither includes an element's index."""
    tests_order: bool = False
    """True for `<` and its like. A test for equality may look for the end of an array."""


def joinable_runs(operands: Sequence[Operand]) -> list[range]:
    """Splits the operands into runs that need no short circuit inside."""
    starts = [0]
    for position in range(1, len(operands)):
        if not _may_join(operands[starts[-1] : position], operands[position]):
            starts.append(position)
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(operands)], strict=True)]


def is_safe_to_join(run: Sequence[Operand]) -> bool:
    reads = (read for operand in run[1:] for read in operand.reads)
    return all(operand.is_proven for operand in run) and all(read.element in run[0].always_reads for read in reads)


def may_be_hoisted(value: Operand, condition: Operand) -> bool:
    """True if an arm's value can be computed before the condition, since it reads no more than that does."""
    reads_no_more = all(read.element in condition.always_reads for read in value.reads)
    return value.is_pure and condition.is_pure and reads_no_more


def _may_join(earlier: Sequence[Operand], later: Operand) -> bool:
    new_reads = [read for read in later.reads if read.element not in earlier[0].always_reads]
    return later.is_pure and earlier[0].is_pure and not any(_may_guard(earlier, read) for read in new_reads)


def _may_guard(tests: Sequence[Operand], read: Read) -> bool:
    # A test of no data is of an index, a size, a pointer, or a flag that says whether an array is there.
    if any(not test.tested_elements or not test.tested_names.isdisjoint(read.names) for test in tests):
        return True
    tested = [element for test in tests for element in test.tested_elements]
    if not read.elements.isdisjoint(tested):
        return True
    if any(element.subscript == read.element.subscript for element in tested):
        return False
    # A test of another array, such as a mask of the inner cells, may be what keeps the neighbour in bounds.
    is_a_neighbour = not read.elements and all(element.array == read.element.array for element in tested)
    return not (is_a_neighbour and all(test.tests_order for test in tests))
