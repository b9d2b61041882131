"""Why should a test's limit be the end of this very array? The answer comes from what else the kernel does."""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import cached_property

from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.bounds import Bound, Fit, bounds_on, fails, implies, is_never_negative
from ptxlint.analysis.proofs.guards.conditions import Comparison, conjuncts, negated
from ptxlint.analysis.proofs.guards.symbols import Origin, atoms_of
from ptxlint.analysis.proofs.guards.trace import Trace, WrittenAccess, WrittenTest


class Ground(IntEnum):
    """From the weakest to the strongest."""

    GRID = auto()
    """The kernel gives none. The access is in an `else`, which is wrong only if the grid is made for the limit."""
    UNBOUNDED = auto()
    """The kernel has no other limit on the index."""
    DEFAULT = auto()
    """The test's `else` stores a constant, and the kernel has no limit for a padded array."""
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


class Grounds:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._symbols = trace.symbols
        self._bounds: dict[tuple[Sum, Comparison, bool], list[Bound]] = {}
        self._of_array: dict[Sum, list[WrittenAccess]] = defaultdict(list)
        for access in trace.accesses:
            self._of_array[access.array].append(access)

    def bounds_on(self, subscript: Sum, test: WrittenTest) -> list[Bound]:
        key = subscript, test.comparison, test.is_clamp
        if key not in self._bounds:
            self._bounds[key] = list(bounds_on(self._symbols, subscript, test))
        return self._bounds[key]

    def is_own_extent(self, access: WrittenAccess, axis: int, bound: Bound) -> bool:
        if bound.size is None or bound.fit is not Fit.PLAIN or bound.scale != Sum((), 1):
            return False
        if access.extents:
            # The block's size decides how far a thread's index goes, and the executor checks that.
            is_open = not self._symbols.is_within_the_block(bound.tested)
            return is_open and access.extents[axis : axis + 1] == (bound.size,)
        axes = (axis,) if access.subscripts[1:] else (0, None)
        return any(self._symbols.is_extent_of(bound.size, access.array, own) for own in axes)

    def of_an_else(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> Ground | None:
        """An `else` that does more than store a constant most likely works on another part of the array."""
        if bound.size is None:
            return Ground.GUARD if access.stores_a_constant else None
        if bound.fit is Fit.ROW:
            return Ground.PITCH
        if not access.stores_a_constant or not self._guards_an_array(test, bound):
            return Ground.GRID if self._symbols.spans_the_grid(bound.tested) and bound.fit is Fit.PLAIN else None
        # Rows of another pitch may be those of a padded array.
        return Ground.UNBOUNDED if bound.scale.terms else Ground.DEFAULT

    def of_an_unguarded_access(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> Ground | None:
        is_before = access.order < test.order
        if self._chooses_between_parts(access, test, bound):
            return None
        if self.is_discarded(access, bound):
            return Ground.DISCARDED
        if is_before and self._is_replaced(bound):
            return Ground.CLAMP
        if self._twins(access, bound):
            return Ground.TWIN
        if test.comparison.relation != ">=":
            return None
        if self._has_no_effect(access, bound):
            return Ground.DISCARDED
        if is_before and any(fails(path[-1:], bound) for path in self._trace.returns):
            return Ground.EXIT
        return Ground.UNBOUNDED if self._guards_an_array(test, bound) else None

    def is_specialised(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> bool:
        """True for the fast arm of `if (EVEN) a[i] else if (i < n) a[i]`, whose condition promises the bound."""
        guarded = [set(test.path), *(set(twin.path) for twin in self._twins(access, bound))]
        opposites = (set(conjuncts(negated(part))) for part in access.path if not fails((part,), bound))
        return any(opposite and opposite <= path for opposite in opposites for path in guarded)

    def is_longer(self, access: WrittenAccess, axis: int, bound: Bound) -> bool:
        """True if the kernel also uses `a[n]`, or `a[i + 1]` where `i < n`, as it does with a list of offsets."""
        if bound.size is None:
            return False
        failing = bound.size.times(bound.scale).plus(bound.excess)
        for other in self._of_array[access.array]:
            if other is access or len(other.subscripts) != len(access.subscripts):
                continue
            subscript = other.subscripts[axis]
            limits = (part for part in other.path if isinstance(part, Comparison) and part.relation == ">=")
            for greatest in (subscript, *(subscript.plus(limit.difference) for limit in limits)):
                beyond = greatest.plus(failing, -1)
                is_same = other.subscripts == access.subscripts and not implies(other.path, bound)
                if not is_same and not self._symbols.varying(beyond) and is_never_negative(beyond):
                    return True
        return False

    def is_discarded(self, load: WrittenAccess, bound: Bound) -> bool:
        kept = [(*store.path, *path) for store, path in load.stores if not self._is_overwritten(store, bound)]
        return bool(load.uses or load.stores) and all(implies(path, bound) for path in (*load.uses, *kept))

    def is_clamped(self, access: WrittenAccess, clamp: WrittenTest, bound: Bound) -> bool:
        """True if the result of a `min` or a `max` indexes the same array, or later replaces the index."""
        results = [subscript for other in self._of_array[access.array] for subscript in other.subscripts]
        if access.order < clamp.order:
            results += (new for old, new, _ in self._trace.replacements if old in access.subscripts)
        atoms = (atom for result in results for atom in atoms_of(result))
        return any(self._symbols[atom].roots >= atoms_of(bound.margin) for atom in atoms)

    def _chooses_between_parts(self, access: WrittenAccess, test: WrittenTest, bound: Bound) -> bool:
        """True if the kernel reads with the index just where the test fails, as with a tree's inner nodes."""
        loads = (other for other in self._trace.accesses if other.action == "load" and other is not access)
        return self._is_bounded_in((load for load in loads if fails(load.path, bound)), test, bound)

    def _is_bounded_in(self, accesses: Iterable[WrittenAccess], test: WrittenTest, bound: Bound) -> bool:
        subscripts = (subscript for access in accesses for subscript in access.subscripts)
        return any(own.margin == bound.margin for subscript in subscripts for own in self.bounds_on(subscript, test))

    def _at_same_element(self, access: WrittenAccess) -> list[WrittenAccess]:
        return [other for other in self._of_array[access.array] if other.subscripts == access.subscripts]

    def _twins(self, access: WrittenAccess, bound: Bound) -> list[WrittenAccess]:
        return [twin for twin in self._at_same_element(access) if implies(twin.path, bound)]

    def _is_overwritten(self, store: WrittenAccess, bound: Bound) -> bool:
        later = (other for other in self._at_same_element(store) if other.order > store.order)
        next_there = next((other for other in later if fails(other.path, bound) or other.action != "store"), None)
        return next_there is not None and next_there.action == "store"

    def _is_replaced(self, bound: Bound) -> bool:
        tested = self._symbols.varying_part
        return any(tested(old) == bound.tested and fails(path[-1:], bound) for old, _, path in self._trace.replacements)

    def _has_no_effect(self, load: WrittenAccess, bound: Bound) -> bool:
        """True if the kernel writes its results only under the test, and hands this value to no other thread."""
        if bound.size is None or load.action != "load" or not self._symbols.spans_the_grid(bound.tested):
            return False
        stores = (*self._results, *(store for store, _ in load.stores))
        return bool(stores) and all(implies(store.path, bound) for store in stores)

    @cached_property
    def _results(self) -> list[WrittenAccess]:
        stores = (access for access in self._trace.accesses if access.action != "load")
        return [store for store in stores if Origin.ARRAY not in self._symbols.origins(store.array)]

    def _guards_an_array(self, test: WrittenTest, bound: Bound) -> bool:
        if bound.size is None or not self._symbols.spans_the_grid(bound.tested) or bound.fit is Fit.OFFSET:
            return False
        guarded = (other for other in self._trace.accesses if implies(other.path, bound))
        return self._is_bounded_in(guarded, test, bound)
