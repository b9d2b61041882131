"""Finds the problem's sizes that reach a launch's block, grid or shared memory with nothing to clamp them.

An input may as well be a block size that the caller chooses. It is taken for a problem's size by what else the host
does with it: the kernel is given it too, or a tensor or a vector has it as its size. Its name can only cast doubt on
that.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from fractions import Fraction
from math import prod

from ptxlint.core.block import MAX_BLOCK_SHAPE, MAX_BLOCK_THREADS
from ptxlint.core.gpu import DEFAULT_SHARED_BYTES, MAX_GRID
from ptxlint.core.launch import Launch, Unclamped
from ptxlint.inputs.cuda.launches.formulas import value_of
from ptxlint.inputs.cuda.launches.growth import Growth, growths, unclamped
from ptxlint.inputs.cuda.launches.sites import Site
from ptxlint.inputs.cuda.launches.terms import Operation, Role, Term, Unknown, inputs, sources, unknowns
from ptxlint.inputs.cuda.launches.values import Number, Record, Value, member, term_of

_NAMES_A_SETTING = re.compile(r"(?i)thread|thds|tpb|warp|bl(?:oc)?k(?!s)|tile(?!s)|(?:group|local|wg)_?size")


class _Meaning(Enum):
    PROBLEM_SIZE = auto()
    EITHER = auto()
    """It is named like a setting; or it only sizes a buffer, as a chosen block does where each thread has a cell."""
    CHOICE = auto()


def unclamped_sizes(site: Site) -> Launch:
    """Returns a launch with only these facts. It must be called when the site is met, as later tests do not count."""
    return _Sizes(site).launch()


class _Sizes:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._grid, self._block = _axes(site.grid), _axes(site.block)
        self._passed = [growth for value in site.arguments for term in _numbers_in(value) for growth in growths(term)]
        self._divisors = set(inputs(*self._divisors_of_grid()))

    def launch(self) -> Launch:
        for source in self._divisors.intersection(inputs(*self._block)):
            source.roles.add(Role.CHOSEN_BLOCK)
        known_threads = prod(size for size in self._block if isinstance(size, int) and size > 0)
        block_limits = [min(most, MAX_BLOCK_THREADS // known_threads) for most in MAX_BLOCK_SHAPE]
        x, y, z = map(self._problem_size, self._block, block_limits)
        rows, planes = map(self._any_size, self._grid[1:], MAX_GRID[1:])
        shared = term_of(self._site.shared_bytes)
        # The block is refused before a tile of its size is.
        is_tile = set(inputs(shared)) <= set(inputs(*self._block))
        return Launch(
            unclamped_block=(x, y, z),
            unclamped_grid=(None, rows, planes),
            unclamped_shared=None if is_tile else self._problem_size(shared, DEFAULT_SHARED_BYTES),
        )

    def _any_size(self, term: Term | None, limit: int) -> Unclamped | None:
        found = unclamped(term, self._site.path, limit)
        return self._described(term, found[0], self._meaning(found[0])) if found else None

    def _problem_size(self, term: Term | None, limit: int) -> Unclamped | None:
        meanings = [(growth, self._meaning(growth)) for growth in unclamped(term, self._site.path, limit)]
        sizes = [pair for pair in meanings if pair[1] is not _Meaning.CHOICE]
        return self._described(term, *min(sizes, key=lambda pair: pair[1].value)) if sizes else None

    def _meaning(self, growth: Growth) -> _Meaning:
        own = set(growth.inputs)
        roles = {role for source in own for role in source.roles}
        if own & self._divisors or Role.CHOSEN_BLOCK in roles:
            return _Meaning.CHOICE
        if Role.COUNTS_ELEMENTS in roles:
            return _Meaning.PROBLEM_SIZE
        passed = [other for other in self._passed if own.intersection(other.inputs)]
        # A multiple may be `blocks * threads`, which looks just like `rows * columns`.
        is_passed_itself = any(own.issuperset(other.inputs) and other.scale <= 1 for other in passed)
        if not is_passed_itself:
            return _Meaning.EITHER if passed or Role.SIZES_ALLOCATION in roles else _Meaning.CHOICE
        names = (source.name or _name(source, self._site.variables) for source in own)
        return _Meaning.EITHER if all(map(_NAMES_A_SETTING.search, names)) else _Meaning.PROBLEM_SIZE

    def _divisors_of_grid(self) -> Iterator[Term]:
        """A grid that covers the problem is divided by the block's size, here or in a function that is not followed."""
        hidden = [operand for source in sources(*self._grid) for operand in source.operands]
        yield from hidden
        followed = [term for source in sources(*self._grid) for term in source.follows]
        for axis in (*self._grid, *followed):
            if not self._counts_rows(axis):
                yield from _divisors(axis)

    def _counts_rows(self, axis: Term | None) -> bool:
        """True for `elements / columns`, where the kernel is given the columns and not the elements."""
        match axis:
            case Operation("/", (Unknown() as elements, Unknown() as columns)):
                passed = {source for growth in self._passed for source in growth.inputs}
                return passed.issuperset(inputs(columns)) and passed.isdisjoint(inputs(elements))
        return False

    def _described(self, term: Term | None, growth: Growth, meaning: _Meaning) -> Unclamped:
        scale = growth.scale.limit_denominator(1 << 24)
        return Unclamped(
            " * ".join(_name(source, self._site.variables) for source in growth.inputs),
            divisor=scale.denominator,
            factor=scale.numerator or 1,
            most=None if growth.most is None else int(growth.most),
            may_be_chosen=meaning is not _Meaning.PROBLEM_SIZE,
            by_default=_by_default(term),
        )


def _by_default(term: Term | None) -> int | None:
    defaults = {unknown: unknown.default for unknown in unknowns(term) if unknown.default is not None}
    number = None if term is None else value_of(term, defaults)
    return None if number is None else int(number)


def _numbers_in(argument: Value) -> Iterator[Term | None]:
    """Yields a number, or the members of a struct that is passed by value."""
    if isinstance(argument, Record):
        for _, field in argument.fields:
            yield from _numbers_in(field)
    elif isinstance(argument, Number) and argument.pointer is None:
        yield argument.term
        if isinstance(argument.term, Unknown):
            yield from argument.term.members.values()


def _axes(extent: Value) -> list[Term | None]:
    """A value of no known type counts as the x, though it may be a whole `dim3`."""
    if isinstance(extent, Number):
        return [extent.term, None, None]
    return [term_of(member(extent, axis)) for axis in "xyz"]


def _divisors(term: Term | None) -> Iterator[Term]:
    if isinstance(term, Operation):
        if term.operator in ("/", "truediv"):
            yield term.operands[1]
        for operand in term.operands:
            yield from _divisors(operand)


def _name(source: Unknown, variables: Sequence[tuple[str, Term]]) -> str:
    """The input as the launching function knows it."""
    for name, term in variables:
        is_copy = isinstance(term, Unknown) or (isinstance(term, Operation) and term.operator in ("&", "if"))
        if is_copy and [(growth.inputs, growth.scale) for growth in growths(term)] == [((source,), Fraction(1))]:
            return name
    return source.name or "the program's input"
