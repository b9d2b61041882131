"""The symbols that a written index is a polynomial over. The polynomials are `Sum`s, whose atoms number the symbols."""

from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.memory.affine import Sum, Term


class Origin(Enum):
    THREAD = auto()
    """The index of a thread in its block, or of a lane in one of Triton's tiles."""
    BLOCK = auto()
    BLOCK_SIZE = auto()
    GRID_SIZE = auto()
    PARAMETER = auto()
    EXTENT = auto()
    """`shape[axis]` of a Python array, or its `size` if there is no axis."""
    CONSTANT = auto()
    """A macro, a template parameter or a global."""
    ARRAY = auto()
    """One that the function declares."""
    COUNTER = auto()
    """How far a loop has moved a variable. It is never negative."""
    LOADED = auto()
    COMPUTED = auto()
    """What is no polynomial of the others: a quotient, a call, or a choice between two values."""


class Symbol(NamedTuple):
    origin: Origin
    name: str = ""
    axis: int | None = None
    position: int | None = None
    """Of a kernel's parameter, or of the one whose extent it is."""
    roots: frozenset[int] = frozenset()
    """The symbols that it is computed from, at any depth."""
    varies: bool = False
    """True if it may differ between threads or iterations."""
    is_pointer: bool = False


class Symbols(list[Symbol]):
    def __init__(self) -> None:
        super().__init__()
        self._numbered: dict[Hashable, Sum] = {}

    def named(self, key: Hashable, symbol: Symbol) -> Sum:
        """Equal keys give one symbol. None gives a new one."""
        key = len(self) if key is None else key
        if key not in self._numbered:
            self._numbered[key] = Sum((((len(self),), 1),))
            self.append(symbol)
        return self._numbered[key]

    def built_in(self, origin: Origin, axis: int) -> Sum:
        return self.named((origin, axis), Symbol(origin, axis=axis, varies=origin in (Origin.THREAD, Origin.BLOCK)))

    def grid_index(self, axis: int) -> Sum:
        start = self.built_in(Origin.BLOCK, axis).times(self.built_in(Origin.BLOCK_SIZE, axis))
        return start.plus(self.built_in(Origin.THREAD, axis))

    def grid_threads(self, axis: int) -> Sum:
        return self.built_in(Origin.GRID_SIZE, axis).times(self.built_in(Origin.BLOCK_SIZE, axis))

    def extent(self, array: Sum, extent: Symbol) -> Sum:
        return self.named((Origin.EXTENT, array, extent.axis), extent)

    def is_extent_of(self, size: Sum, array: Sum, axis: int | None) -> bool:
        return self._numbered.get((Origin.EXTENT, array, axis)) == size

    def computed(self, key: Hashable, operands: Iterable[Sum], *, varies: bool = False) -> Sum:
        roots = self.with_roots(atom for operand in operands for atom in atoms_of(operand))
        varies = varies or any(self[root].varies for root in roots)
        return self.named(key, Symbol(Origin.COMPUTED, roots=roots, varies=varies))

    def with_roots(self, atoms: Iterable[int]) -> frozenset[int]:
        return frozenset(root for atom in atoms for root in (atom, *self[atom].roots))

    def grid_roots(self, *polynomials: Sum) -> set[int]:
        """Returns the indices of threads and blocks that they are computed from."""
        roots = self.with_roots(atom for polynomial in polynomials for atom in atoms_of(polynomial))
        return {root for root in roots if self[root].origin in (Origin.THREAD, Origin.BLOCK)}

    def spans_the_grid(self, index: Sum) -> bool:
        return len({self[root].origin for root in self.grid_roots(index)}) == 2

    def is_within_the_block(self, index: Sum) -> bool:
        origins = {self[root].origin for root in self.with_roots(atoms_of(index))}
        return origins.isdisjoint((Origin.BLOCK, Origin.COUNTER, Origin.LOADED))

    def varying(self, polynomial: Sum) -> set[int]:
        return {atom for atom in atoms_of(polynomial) if self[atom].varies}

    def varying_part(self, polynomial: Sum) -> Sum:
        return Sum(tuple(term for term in polynomial.terms if self.term_varies(term)))

    def uniform_part(self, polynomial: Sum) -> Sum:
        return Sum(tuple(term for term in polynomial.terms if not self.term_varies(term)), polynomial.constant)

    def term_varies(self, term: Term) -> bool:
        return any(self[atom].varies for atom in term[0])

    def origins(self, polynomial: Sum) -> set[Origin]:
        return {self[atom].origin for atom in atoms_of(polynomial)}

    def alone(self, polynomial: Sum) -> Symbol | None:
        """Returns the symbol that is all of the polynomial."""
        match polynomial:
            case Sum((((atom,), 1),), 0):
                return self[atom]
        return None


def atoms_of(polynomial: Sum) -> set[int]:
    return {atom for atoms, _ in polynomial.terms for atom in atoms}


def negative(polynomial: Sum) -> Sum:
    return Sum().plus(polynomial, -1)


def coefficients(polynomial: Sum) -> list[int]:
    """Returns those that are not 0, with the constant."""
    return [scale for _, scale in (*polynomial.terms, ((), polynomial.constant)) if scale]


def divided(polynomial: Sum, term: Term) -> Sum:
    """Returns the quotient of those of the polynomial's terms that are multiples of `term`."""
    quotient = Sum()
    for atoms, scale in polynomial.terms:
        if scale % term[1] == 0 and all(atoms.count(atom) >= term[0].count(atom) for atom in term[0]):
            left = list(atoms)
            for atom in term[0]:
                left.remove(atom)
            quotient = quotient.plus(Sum(((tuple(left), 1),)) if left else Sum((), 1), scale // term[1])
    return quotient
