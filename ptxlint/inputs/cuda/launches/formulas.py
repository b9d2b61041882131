"""Writes the terms of one launch as the formulas of `core.formulas`."""

from collections.abc import Mapping, Sequence

from ptxlint.core.formulas import Allocation, Formula, HostSizes, evaluate
from ptxlint.inputs.cuda.launches import values
from ptxlint.inputs.cuda.launches.sites import Site
from ptxlint.inputs.cuda.launches.terms import (
    Operation,
    Origin,
    Pointer,
    Term,
    Unknown,
    as_term,
    simple_facts,
    sources,
    unknowns,
)
from ptxlint.inputs.cuda.launches.values import Number, Value, term_of
from ptxlint.toolchain.preprocessed import OwnCode


def host_sizes(site: Site, passed: Sequence[Value], code: OwnCode) -> HostSizes:
    """`passed` are the arguments, converted to the parameters' types."""
    grid, block = ([term_of(values.member(extent, axis)) for axis in "xyz"] for extent in (site.grid, site.block))
    scalars = [term_of(value) if isinstance(value, Number) and value.type else None for value in passed]
    used = set(unknowns(*grid, *block, *scalars))
    writer = _Writer({term: name for name, term in reversed(site.variables) if isinstance(term, Unknown)})

    def allocation(value: Value) -> Allocation | None:
        pointer = value.pointer if isinstance(value, Number) else None
        if pointer is None or pointer.size is None or not _is_comparable(pointer, used):
            return None
        return Allocation(writer.formula(pointer.size), writer.formula(pointer.offset), *code.origins[pointer.row])

    tests = [as_term(part) for fact in site.path for part in simple_facts(fact)]
    path, line = code.origins[site.rows[0]]
    return HostSizes(
        grid=writer.formulas(grid),
        block=writer.formulas(block),
        arguments=writer.formulas(scalars),
        allocations=tuple(map(allocation, passed)),
        conditions=tuple(dict.fromkeys(writer.formula(test) for test in tests if used.intersection(unknowns(test)))),
        path=path,
        line=line,
    )


def _is_comparable(pointer: Pointer, used: set[Unknown]) -> bool:
    """False if a size that the launch uses is tied to the allocation in a way that no formula shows."""
    own = set(unknowns(pointer.size, pointer.offset))
    if any(unknown.origin is Origin.LOOP for unknown in sources(pointer.offset)):
        return False
    return own <= used and not any(
        set(sources(size)).intersection(sources(other)) for size in own for other in used - {size}
    )


def value_of(term: Term, numbers: Mapping[Unknown, int]) -> int | float | None:
    """Returns None if `numbers` lacks one of the term's unknowns, or if the arithmetic fails."""
    writer = _Writer({})
    by_name = {str(writer.formula(unknown)): number for unknown, number in numbers.items()}
    return evaluate(writer.formula(term), by_name)


class _Writer:
    """Numbers the unknowns in the order of their first use."""

    def __init__(self, names: Mapping[Unknown, str]) -> None:
        self._names = names
        self._numbers: dict[Unknown, int] = {}

    def formulas(self, terms: Sequence[Term | None]) -> tuple[Formula | None, ...]:
        return tuple(None if term is None else self.formula(term) for term in terms)

    def formula(self, term: Term) -> Formula:
        if isinstance(term, Unknown):
            return f"{self._names.get(term, term.name)}#{self._numbers.setdefault(term, len(self._numbers))}"
        return (term.operator, *map(self.formula, term.operands)) if isinstance(term, Operation) else term
