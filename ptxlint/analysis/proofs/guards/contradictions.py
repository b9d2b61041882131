"""Which accesses does the kernel's own test of their index fail to protect?

A test of an index says that its author believes it can be out of range (Engler and others, "Bugs as deviant
behavior", 2001). But most tests are no bounds: `i < k` may choose between two valid parts of an array. So each
contradiction comes with its `Ground`, the reason to think that the test marks the end of this very array.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.bounds import (
    Bound,
    Fit,
    bound_beyond_a_border,
    covers_every_value,
    fails,
    implies,
    is_limited,
    is_opposite_side,
    is_too_weak,
)
from ptxlint.analysis.proofs.guards.conditions import (
    Comparison,
    Condition,
    Flaw,
    Junction,
    comparisons_in,
    negated,
)
from ptxlint.analysis.proofs.guards.grounds import Ground, Grounds
from ptxlint.analysis.proofs.guards.symbols import Origin, atoms_of, coefficients, negative
from ptxlint.analysis.proofs.guards.trace import Trace, WrittenAccess, WrittenTest
from ptxlint.core.language import Language
from ptxlint.source.queries.routine import Written

_SMALLEST_LITERAL_SIZE = 100
"""A smaller literal is more likely a count of lanes or of special cases than an array's size."""
_USUAL_BLOCK = 256


class Mistake(Enum):
    BEFORE = auto()
    """The access comes before the test."""
    OPERAND_ORDER = auto()
    """It comes before the test in one condition."""
    OUTSIDE = auto()
    """It comes after the test, which does not enclose it."""
    ELSE = auto()
    BORDER = auto()
    """It is in the `else` of a test for the interior, which the threads beyond the border take too."""
    EITHER = auto()
    """The test is joined to another bound so that one of them is enough."""
    ALWAYS_TRUE = auto()
    """The same, where the two are the ends of one range."""
    UNSIGNED = auto()
    CHAINED = auto()

    @property
    def is_in_the_test(self) -> bool:
        """True if the access stands under the test, which is itself at fault."""
        return self in (Mistake.EITHER, Mistake.ALWAYS_TRUE, Mistake.UNSIGNED, Mistake.CHAINED)


class Contradiction(NamedTuple):
    access: WrittenAccess
    axis: int
    """Which of its subscripts is tested."""
    test: WrittenTest
    bound: Bound
    mistake: Mistake
    ground: Ground
    is_likely: bool
    guard: Written
    """The test, or the whole condition where that is at fault."""


def contradictions(trace: Trace, language: Language, budget: Budget) -> list[Contradiction]:
    """Returns the best founded one for each access."""
    search = _Search(trace, language, budget)
    found = (max(search.of(access), key=_strength, default=None) for access in trace.accesses)
    return [contradiction for contradiction in found if contradiction]


def _strength(contradiction: Contradiction) -> tuple[bool, Ground, bool, int]:
    distance = abs(contradiction.test.order - contradiction.access.order)
    return contradiction.is_likely, contradiction.ground, contradiction.bound.fit is Fit.PLAIN, -distance


class _Search:
    def __init__(self, trace: Trace, language: Language, budget: Budget) -> None:
        self._symbols = trace.symbols
        self._accesses = trace.accesses
        self._language = language
        self._budget = budget
        self._grounds = Grounds(trace)
        self._tests_of: dict[int, list[WrittenTest]] = defaultdict(list)
        self._test_with: dict[Comparison, WrittenTest] = {}
        for test in trace.tests:
            self._test_with |= dict.fromkeys(comparisons_in([test.comparison, negated(test.comparison)]), test)
            for atom in self._symbols.varying(test.comparison.difference):
                self._tests_of[atom].append(test)

    def of(self, access: WrittenAccess) -> Iterator[Contradiction]:
        yield from self._under_a_weak_guard(access)
        yield from self._under_a_true_test_of_data(access)
        for axis, subscript in enumerate(access.subscripts):
            tests = {test.order: test for atom in self._symbols.varying(subscript) for test in self._tests_of[atom]}
            self._budget.spend(len(tests))
            for test in tests.values():
                yield from self._in_a_border(access, axis, test)
                for bound in self._grounds.bounds_on(subscript, test):
                    if not implies(access.path, bound) and (found := self._judged(access, axis, test, bound)):
                        yield found

    def _in_a_border(self, access: WrittenAccess, axis: int, test: WrittenTest) -> Iterator[Contradiction]:
        symbols = self._symbols
        difference, relation = test.comparison[:2]
        for margin in (difference, negative(difference).shifted(-1)) if relation == ">=" else ():
            others = tuple(condition for condition in access.path if not _leaves_the_interior(condition, margin))
            if len(others) == len(access.path):
                continue
            bound = bound_beyond_a_border(symbols, access.subscripts[axis], margin)
            if not (bound and bound.size) or bound.fit is Fit.OFFSET or not symbols.spans_the_grid(bound.tested):
                continue
            if not is_limited(symbols, others, bound) and not self._grounds.is_longer(access, axis, bound):
                yield Contradiction(access, axis, test, bound, Mistake.BORDER, Ground.GRID, False, test.place.written)

    def _under_a_true_test_of_data(self, access: WrittenAccess) -> Iterator[Contradiction]:
        """The test may be of a loaded value from which the subscript is computed, as a histogram's bin is."""
        symbols = self._symbols
        for condition in access.path:
            match condition:
                case Junction(False, (Comparison() as first, Comparison() as second), Written() as written):
                    if first not in self._test_with or not covers_every_value(symbols, first, second):
                        continue
                    upper = min(first, second, key=lambda part: coefficients(symbols.varying_part(part.difference)))
                    tested = negative(symbols.varying_part(upper.difference))
                    if self._rests_on_one_test(access, tested, condition):
                        bound = Bound(upper.difference, tested, upper.difference.plus(tested).shifted(1), Fit.OFFSET)
                        test = self._test_with[first]
                        yield Contradiction(access, 0, test, bound, Mistake.ALWAYS_TRUE, Ground.GUARD, True, written)

    def _rests_on_one_test(self, access: WrittenAccess, value: Sum, condition: Junction) -> bool:
        """True if a subscript is computed from this loaded value, and the kernel tests or clamps it nowhere else."""
        symbols, loads = self._symbols, atoms_of(value)
        roots = symbols.with_roots(atom for subscript in access.subscripts for atom in atoms_of(subscript))
        if symbols.origins(value) != {Origin.LOADED} or not loads <= roots:
            return False
        others = (
            part for part in self._test_with if part not in condition.parts and negated(part) not in condition.parts
        )
        return all(loads.isdisjoint(symbols.with_roots(atoms_of(other.difference))) for other in others)

    def _under_a_weak_guard(self, access: WrittenAccess) -> Iterator[Contradiction]:
        """`x < w || y < h` is wrong too where x and y are computed from the subscript, and not it from them."""
        symbols = self._symbols
        for condition in access.path:
            if not isinstance(condition, Junction) or condition.needs_all or condition.written is None:
                continue
            first = next(comparisons_in([condition]), None)
            others = comparisons_in(part for part in access.path if part is not condition)
            if (
                first is None
                or first not in self._test_with
                or any(symbols.grid_roots(other.difference) for other in others)
            ):
                continue
            size, tested = symbols.uniform_part(first.difference).shifted(1), symbols.varying_part(first.difference)
            bound = Bound(first.difference, negative(tested), size, Fit.OFFSET)
            is_size = bool(size.terms) and min(coefficients(size)) > 0 and symbols.spans_the_grid(tested)
            if is_size and self._needs_every_bound(access, condition, bound):
                test = self._test_with[first]
                yield Contradiction(access, 0, test, bound, Mistake.EITHER, Ground.GUARD, True, condition.written)

    def _needs_every_bound(self, access: WrittenAccess, condition: Condition, bound: Bound) -> bool:
        """True for a choice between bounds whose indices all go into the access's subscripts.

        `x < R || y < R` picks out a border, unless R is the length of the rows.
        """
        symbols, margins = self._symbols, [part.difference for part in comparisons_in([condition])]
        if not is_too_weak(symbols, condition, bound):
            return False
        limits = {symbols.uniform_part(margin) for margin in margins}
        is_border = (
            len(limits) == 1
            and not access.subscripts[1:]
            and not any(atoms_of(limit) & atoms_of(access.subscripts[0]) for limit in limits)
        )
        return not is_border and symbols.grid_roots(*margins) <= symbols.grid_roots(*access.subscripts)

    def _judged(self, access: WrittenAccess, axis: int, test: WrittenTest, bound: Bound) -> Contradiction | None:
        grounds = self._grounds
        is_own = grounds.is_own_extent(access, axis, bound)
        if not (is_own or self._may_be_an_end(access, axis, test, bound)):
            return None
        # An author who tests for the array's own end, where a condition already holds, does not trust that condition.
        is_distrusted = is_own or self._ends_a_chain(access, test, bound)
        path = tuple(part for part in access.path if part not in test.path) if is_distrusted else access.path
        self._budget.spend(len(path))
        if is_limited(self._symbols, path, bound) or grounds.is_specialised(access, test, bound):
            return None
        if test.is_next_iteration and not grounds.is_discarded(access, bound):
            return None
        mistake, guard = self._mistake(access, test, bound)
        ground = Ground.EXTENT if is_own else self._ground(access, test, bound, mistake)
        if ground is None or (not is_own and grounds.is_longer(access, axis, bound)):
            return None
        is_likely = self._is_likely(access, bound, mistake, ground)
        return Contradiction(access, axis, test, bound, mistake, ground, is_likely, guard)

    def _ends_a_chain(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> bool:
        """True for `key[node] != k && node != -1`. A guard of the first node says nothing of the later ones."""
        is_computed = self._symbols.origins(bound.tested) == {Origin.COMPUTED}
        return bound.size is None and is_computed and _is_one_condition(access, test)

    def _may_be_an_end(self, access: WrittenAccess, axis: int, test: WrittenTest, bound: Bound) -> bool:
        symbols, array = self._symbols, self._symbols.alone(access.array)
        if bound.size is None:
            # Another pointer may lead into an array's middle, and in Python a negative index counts from the end.
            is_whole = array is not None and array.origin in (Origin.PARAMETER, Origin.ARRAY, Origin.CONSTANT)
            return is_whole and not axis and self._language not in (Language.NUMBA, Language.WARP)
        if symbols.varying(bound.size):
            # The end of one row of a sparse matrix is also the array's, in the last row.
            return _is_one_condition(access, test) and not access.extents
        if array is not None and array.origin is Origin.ARRAY:
            return (
                not access.extents and not symbols.is_within_the_block(bound.tested) and _is_one_condition(access, test)
            )
        if not bound.size.terms:
            is_large = bound.size.constant >= _SMALLEST_LITERAL_SIZE
            return is_large and test.comparison.relation == ">=" and symbols.spans_the_grid(bound.tested)
        if symbols.is_within_the_block(bound.tested):
            return symbols.origins(bound.size) <= {Origin.PARAMETER, Origin.EXTENT}
        return Origin.BLOCK_SIZE not in symbols.origins(bound.size)

    def _mistake(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> tuple[Mistake, Written]:
        written = test.place.written
        if test.order > access.order:
            return Mistake.OPERAND_ORDER if _is_one_condition(access, test) else Mistake.BEFORE, written
        if test.comparison.flaw is Flaw.CHAINED:
            return Mistake.CHAINED, written
        if test.comparison.flaw is Flaw.UNSIGNED and bound.size is None:
            return Mistake.UNSIGNED, written
        for condition in access.path:
            if isinstance(condition, Junction) and condition.written and is_too_weak(self._symbols, condition, bound):
                parts = (part for part in condition.parts if isinstance(part, Comparison))
                is_true = any(is_opposite_side(self._symbols, part, bound) for part in parts)
                return Mistake.ALWAYS_TRUE if is_true else Mistake.EITHER, condition.written
        return Mistake.ELSE if fails(access.path, bound) else Mistake.OUTSIDE, written

    def _ground(self, access: WrittenAccess, test: WrittenTest, bound: Bound, mistake: Mistake) -> Ground | None:
        grounds = self._grounds
        if mistake.is_in_the_test:
            return Ground.GUARD
        ends_a_loop = mistake is Mistake.OPERAND_ORDER or Origin.COUNTER in self._symbols.origins(bound.tested)
        if _skips_one_index(test, bound) and not ends_a_loop:
            return None
        if mistake is Mistake.ELSE:
            return grounds.of_an_else(access, test, bound)
        if test.is_clamp:
            return Ground.CLAMP if grounds.is_clamped(access, test, bound) else None
        return grounds.of_an_unguarded_access(access, test, bound)

    def _is_likely(self, access: WrittenAccess, bound: Bound, mistake: Mistake, ground: Ground) -> bool:
        symbols = self._symbols
        if mistake is Mistake.EITHER and ground is not Ground.EXTENT:
            return any(self._needs_every_bound(access, condition, bound) for condition in access.path)
        if ground >= Ground.GUARD:
            return True
        if bound.size is not None and self._has_no_spare_threads(bound):
            return False
        if self._language is Language.TRITON:
            return ground is Ground.TWIN or self._is_one_row(access)
        if bound.fit is Fit.OFFSET:
            return False
        if bound.size is None or symbols.is_within_the_block(bound.tested):
            return ground >= (Ground.TWIN if bound.size is None else Ground.CLAMP)
        return ground >= Ground.DEFAULT

    def _has_no_spare_threads(self, bound: Bound) -> bool:
        """True for `blockIdx.x < rows`, whose grid is most likely `rows`, and for a literal size that blocks divide."""
        size = bound.size or Sum()
        if bound.margin.constant - size.constant != -1:
            return False
        is_one_block_each = self._symbols.origins(bound.tested) == {Origin.BLOCK} and bound.tested.divisor == 1
        return is_one_block_each if size.terms else size.constant % _USUAL_BLOCK == 0

    def _is_one_row(self, access: WrittenAccess) -> bool:
        """True for Triton's tiles of one axis. A matrix product often masks only its result, and pads its inputs."""
        judged = self._accesses if access.action == "load" else [access]
        tiles = (self._symbols.grid_roots(*other.subscripts) for other in judged)
        return all(sum(self._symbols[root].origin is Origin.THREAD for root in roots) <= 1 for roots in tiles)


def _leaves_the_interior(condition: Condition, margin: Sum) -> bool:
    """True for `i >= n - 1`, alone or as one written choice. `i == n - 1` takes in nothing beyond the border."""
    if isinstance(condition, Junction):
        return condition.written is not None and any(_leaves_the_interior(part, margin) for part in condition.parts)
    return condition[:2] == (negative(margin).shifted(-1), ">=")


def _is_one_condition(access: WrittenAccess, test: WrittenTest) -> bool:
    return access.condition is not None and access.condition == test.condition and not test.is_next_iteration


def _skips_one_index(test: WrittenTest, bound: Bound) -> bool:
    """True for `i != k`, which most often leaves out a pivot or the diagonal. `i != n - 1` marks the last element."""
    is_equality = test.comparison.relation != ">="
    return is_equality and bound.size is not None and bound.margin.constant > -2
