"""Which accesses does the kernel's own test of their index fail to protect?

A test of an index says that its author believes it can be out of range (Engler and others, "Bugs as deviant
behavior", 2001). But most tests are no bounds: `i < k` may choose between two valid parts of an array. So each
contradiction comes with its `Ground`, the reason to think that the test marks the end of this very array.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.bounds import (
    Bound,
    Fit,
    bounds_on,
    fails,
    implies,
    is_limited,
    is_opposite_side,
    is_too_weak,
)
from ptxlint.analysis.proofs.guards.conditions import Comparison, Flaw, Junction, Path, negated
from ptxlint.analysis.proofs.guards.symbols import Origin, atoms_of
from ptxlint.analysis.proofs.guards.trace import Trace, WrittenAccess, WrittenTest
from ptxlint.core.language import Language
from ptxlint.source.queries.routine import Written

_SMALLEST_LITERAL_SIZE = 100
"""A smaller literal is more likely a count of lanes or of special cases than an array's size."""


class Mistake(Enum):
    BEFORE = auto()
    """The access comes before the test."""
    OPERAND_ORDER = auto()
    """It comes before the test in one condition."""
    OUTSIDE = auto()
    """It comes after the test, which does not enclose it."""
    ELSE = auto()
    EITHER = auto()
    """The test is joined to another bound so that one of them is enough."""
    ALWAYS_TRUE = auto()
    """The same, where the two are the ends of one range."""
    UNSIGNED = auto()
    CHAINED = auto()


class Ground(IntEnum):
    """From the weakest to the strongest."""

    UNBOUNDED = auto()
    """The kernel has no other limit on the index."""
    PADDABLE = auto()
    """The test guards the same element, and its `else` writes a default there."""
    EXIT = auto()
    """A thread that fails the test returns."""
    TWIN = auto()
    """The test guards another access to the same element."""
    CLAMP = auto()
    """Where the test fails, the kernel replaces the index."""
    DISCARDED = auto()
    """Where the test fails, the loaded value is thrown away."""
    PITCH = auto()
    """The size is the pitch of the array's rows."""
    GUARD = auto()
    """The test stands around the access, and was meant to guard it."""
    EXTENT = auto()
    """The size is the array's own."""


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


def _strength(contradiction: Contradiction) -> tuple[bool, Ground, int]:
    return contradiction.is_likely, contradiction.ground, -abs(contradiction.test.order - contradiction.access.order)


def _skips_one_index(test: WrittenTest, bound: Bound, mistake: Mistake) -> bool:
    """True for `i != k`, which most often leaves out a pivot or the diagonal. `i != n - 1` marks the last element."""
    if test.comparison.relation == ">=" or bound.size is None or mistake is Mistake.OPERAND_ORDER:
        return False
    return bound.margin.constant > -2


class _Search:
    def __init__(self, trace: Trace, language: Language, budget: Budget) -> None:
        self._trace = trace
        self._symbols = trace.symbols
        self._language = language
        self._budget = budget
        self._tests_of: dict[int, list[WrittenTest]] = defaultdict(list)
        for test in trace.tests:
            for atom in self._symbols.varying(test.comparison.difference):
                self._tests_of[atom].append(test)
        self._at_element: dict[object, list[WrittenAccess]] = defaultdict(list)
        for access in trace.accesses:
            self._at_element[access.array, access.subscripts].append(access)
        self._bounds: dict[tuple[Sum, Comparison, bool], list[Bound]] = {}

    def of(self, access: WrittenAccess) -> Iterator[Contradiction]:
        for axis, subscript in enumerate(access.subscripts):
            tests = {test.order: test for atom in self._symbols.varying(subscript) for test in self._tests_of[atom]}
            self._budget.spend(len(tests))
            for test in tests.values():
                for bound in self._bounds_on(subscript, test):
                    if not implies(access.path, bound) and (found := self._judged(access, axis, test, bound)):
                        yield found

    def _bounds_on(self, subscript: Sum, test: WrittenTest) -> list[Bound]:
        key = subscript, test.comparison, test.is_clamp
        if key not in self._bounds:
            self._budget.spend(10)
            self._bounds[key] = list(bounds_on(self._symbols, subscript, test))
        return self._bounds[key]

    def _judged(self, access: WrittenAccess, axis: int, test: WrittenTest, bound: Bound) -> Contradiction | None:
        if bound.size is None and not self._starts_at_zero(access, axis):
            return None
        is_own = self._is_own_extent(access, axis, bound)
        if bound.size is not None and not is_own and (access.extents or not self._may_be_a_size(bound, test)):
            return None
        # An author who tests for the array's own end, where a condition already holds, does not trust that condition.
        path = tuple(part for part in access.path if part not in test.path) if is_own else access.path
        if is_limited(self._symbols, path, bound) or self._is_specialised(access, test, bound):
            return None
        mistake, guard = self._mistake(access, test, bound)
        if not is_own and (self._is_longer(access, axis, bound) or _skips_one_index(test, bound, mistake)):
            return None
        ground = Ground.EXTENT if is_own else self._ground(access, test, bound, mistake)
        if ground is None:
            return None
        return Contradiction(
            access, axis, test, bound, mistake, ground, self._is_likely(access, bound, mistake, ground), guard
        )

    def _starts_at_zero(self, access: WrittenAccess, axis: int) -> bool:
        """False where a negative index counts from the end, and for a pointer that may lead into an array's middle."""
        array = self._symbols.alone(access.array)
        is_whole = array is not None and array.origin in (Origin.PARAMETER, Origin.ARRAY, Origin.CONSTANT)
        return is_whole and not axis and self._language not in (Language.NUMBA, Language.WARP)

    def _is_own_extent(self, access: WrittenAccess, axis: int, bound: Bound) -> bool:
        if bound.size is None or bound.fit is not Fit.PLAIN or bound.scale != Sum((), 1):
            return False
        if access.extents:
            # The block's size decides how far a thread's index goes, and the executor checks that.
            return access.extents[axis : axis + 1] == (bound.size,) and not self._is_within_the_block(bound)
        axes = (axis,) if access.subscripts[1:] else (0, None)
        return any(self._symbols.is_extent_of(bound.size, access.array, own) for own in axes)

    def _is_within_the_block(self, bound: Bound) -> bool:
        atoms = self._symbols.with_roots(atoms_of(bound.tested))
        return all(self._symbols[atom].origin not in (Origin.BLOCK, Origin.COUNTER, Origin.LOADED) for atom in atoms)

    def _may_be_a_size(self, bound: Bound, test: WrittenTest) -> bool:
        size = bound.size or Sum()
        if not size.terms:
            return (
                size.constant >= _SMALLEST_LITERAL_SIZE
                and test.comparison.relation == ">="
                and self._spans_the_grid(bound)
            )
        origins = self._symbols.origins(size)
        if self._is_within_the_block(bound):
            return origins <= {Origin.PARAMETER, Origin.EXTENT}
        return Origin.BLOCK_SIZE not in origins

    def _spans_the_grid(self, bound: Bound) -> bool:
        atoms = self._symbols.with_roots(atoms_of(bound.tested))
        return {Origin.THREAD, Origin.BLOCK} <= {self._symbols[atom].origin for atom in atoms}

    def _is_specialised(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> bool:
        """True for the fast arm of `if (EVEN) a[i] else if (i < n) a[i]`, whose condition promises the bound."""
        guarded = [twin.path for twin in self._twins(access, bound)]
        opposites = [negated(part) for part in access.path if not fails((part,), bound)]
        return any(opposite in path for path in (test.path, *guarded) for opposite in opposites) or any(
            isinstance(opposite, Junction)
            and opposite.needs_all
            and opposite.parts
            and set(opposite.parts) <= set(path)
            for path in (test.path, *guarded)
            for opposite in opposites
        )

    def _is_longer(self, access: WrittenAccess, axis: int, bound: Bound) -> bool:
        """True if the kernel also uses `a[n]`, or `a[i + 1]` where `i < n`, as it does with a list of offsets."""
        if bound.size is None:
            return False
        for other in self._trace.accesses:
            if other.array != access.array or len(other.subscripts) != len(access.subscripts):
                continue
            subscript = other.subscripts[axis]
            if subscript == bound.size.plus(bound.excess):
                return True
            for comparison in (part for part in other.path if isinstance(part, Comparison) and part.relation == ">="):
                beyond = subscript.plus(comparison.difference).plus(bound.size, -1).plus(bound.excess, -1)
                if (
                    not self._symbols.varying(beyond)
                    and all(scale > 0 for _, scale in beyond.terms)
                    and (beyond.terms or beyond.constant >= 0)
                ):
                    return True
        return False

    def _twins(self, access: WrittenAccess, bound: Bound) -> list[WrittenAccess]:
        return [twin for twin in self._at_element[access.array, access.subscripts] if implies(twin.path, bound)]

    def _mistake(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> tuple[Mistake, Written]:
        written = test.place.written
        if test.order > access.order:
            is_one_condition = access.condition is not None and access.condition == test.condition
            return Mistake.OPERAND_ORDER if is_one_condition else Mistake.BEFORE, written
        if test.comparison.flaw:
            return Mistake.UNSIGNED if test.comparison.flaw is Flaw.UNSIGNED else Mistake.CHAINED, written
        for condition in access.path:
            if isinstance(condition, Junction) and condition.written and is_too_weak(self._symbols, condition, bound):
                parts = (part for part in condition.parts if isinstance(part, Comparison))
                is_true = any(is_opposite_side(self._symbols, part, bound) for part in parts)
                return Mistake.ALWAYS_TRUE if is_true else Mistake.EITHER, condition.written
        return Mistake.ELSE if fails(access.path, bound) else Mistake.OUTSIDE, written

    def _ground(self, access: WrittenAccess, test: WrittenTest, bound: Bound, mistake: Mistake) -> Ground | None:
        if mistake in (Mistake.UNSIGNED, Mistake.CHAINED):
            is_tested_well = bound.size is not None and mistake is Mistake.UNSIGNED
            return None if is_tested_well else Ground.GUARD
        if mistake in (Mistake.ALWAYS_TRUE, Mistake.EITHER):
            return Ground.GUARD
        has_twin = bool(self._twins(access, bound))
        if mistake is Mistake.ELSE:
            if not access.stores_a_constant:
                return None
            return Ground.PITCH if bound.fit is Fit.ROW else Ground.PADDABLE
        if test.is_clamp:
            return Ground.CLAMP if self._is_clamped_elsewhere(access, bound) else None
        if self._is_discarded(access, bound):
            return Ground.DISCARDED
        if mistake is not Mistake.OUTSIDE and self._is_replaced(bound):
            return Ground.CLAMP
        if test.comparison.relation != ">=":
            return None
        if has_twin:
            return Ground.TWIN
        if mistake is not Mistake.OUTSIDE and any(fails(path[-1:], bound) for path in self._trace.returns):
            return Ground.EXIT
        return Ground.UNBOUNDED if self._guards_another_array(test, bound) else None

    def _guards_another_array(self, test: WrittenTest, bound: Bound) -> bool:
        if bound.size is None or not self._spans_the_grid(bound) or bound.fit is Fit.OFFSET:
            return False
        guarded = (other for other in self._trace.accesses if implies(other.path, bound))
        subscripts = (subscript for other in guarded for subscript in other.subscripts)
        return any(
            other.margin == bound.margin for subscript in subscripts for other in self._bounds_on(subscript, test)
        )

    def _is_discarded(self, load: WrittenAccess, bound: Bound) -> bool:
        kept = [(*store.path, *path) for store, path in load.stores if not self._is_overwritten(store, bound)]
        paths: Sequence[Path] = (*load.uses, *kept)
        return bool(load.uses or load.stores) and all(implies(path, bound) for path in paths)

    def _is_overwritten(self, store: WrittenAccess, bound: Bound) -> bool:
        later = (other for other in self._at_element[store.array, store.subscripts] if other.order > store.order)
        next_there = next((other for other in later if fails(other.path, bound) or other.action != "store"), None)
        return next_there is not None and next_there.action == "store"

    def _is_replaced(self, bound: Bound) -> bool:
        tested = self._symbols.varying_part
        return any(tested(old) == bound.tested and fails(path[-1:], bound) for old, path in self._trace.replacements)

    def _is_clamped_elsewhere(self, access: WrittenAccess, bound: Bound) -> bool:
        """True if the same array is also indexed by what a `min` or a `max` makes of this index."""
        atoms = self._symbols.varying(bound.tested)
        others = (other for other in self._trace.accesses if other.array == access.array)
        computed = (
            self._symbols[atom] for other in others for subscript in other.subscripts for atom in atoms_of(subscript)
        )
        return any(symbol.roots >= atoms | atoms_of(bound.margin) for symbol in computed)

    def _is_likely(self, access: WrittenAccess, bound: Bound, mistake: Mistake, ground: Ground) -> bool:
        if ground is Ground.EXTENT or mistake in (Mistake.ALWAYS_TRUE, Mistake.UNSIGNED, Mistake.CHAINED):
            return True
        if self._language is Language.TRITON:
            return True
        if bound.fit is Fit.OFFSET:
            return False
        if bound.size is None or mistake is Mistake.OPERAND_ORDER or ground is Ground.CLAMP:
            return ground >= Ground.TWIN
        origins = self._symbols.origins(self._symbols.varying_part(bound.tested))
        if (
            origins == {Origin.BLOCK}
            and bound.margin.constant == -1
            and Origin.GRID_SIZE not in self._symbols.origins(bound.margin)
        ):
            # A grid of one block for each row has no spare blocks.
            return False
        return ground >= (Ground.DISCARDED if self._is_within_the_block(bound) else Ground.EXIT)
