"""Which range does a test claim for an index, and does a path keep the index inside it?

A test gives a `Bound` on a subscript if the subscript is a multiple of what it tests, plus a rest, and if the first
value that fails the test makes the subscript negative, or at least a size:

    i < n         a[i], a[i + 1], a[y * n + i], a[i * 3 + 2]      but not a[i - 1]
    i < n - 1     a[i + 1]                                        but not a[i]
    i > 0         a[i - 1], a[i * w - w + x]                      but not a[i]

Parameters and constants are taken to be positive. A path counts as keeping the bound if it limits the same index in
any other way, since nothing says how two sizes compare.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.conditions import Comparison, Condition, Junction, Path, negated
from ptxlint.analysis.proofs.guards.symbols import Origin, Symbols, atoms_of, coefficients, divided, negative
from ptxlint.analysis.proofs.guards.trace import WrittenTest

_ONE = Sum((), 1)
_WIDEST_BORDER = 16
_LOWER_END = ("min", "low", "lo_", "start", "begin")
_UPPER_END = ("max", "high", "hi_", "upper", "stop", "end")
"""Parts of a name, to which `_` is appended first."""


class Fit(Enum):
    """How the rest of a subscript agrees with the bound."""

    PLAIN = auto()
    ROW = auto()
    """The size is also the pitch by which another index is multiplied."""
    OFFSET = auto()
    """The subscript starts at an offset that says nothing of the size."""


class Bound(NamedTuple):
    margin: Sum
    """It is at least 0 exactly where the index is in range."""
    tested: Sum
    """The part of the subscript that is tested, without what all threads share."""
    size: Sum | None
    """None for a lower bound."""
    fit: Fit = Fit.PLAIN
    scale: Sum = _ONE
    excess: Sum = Sum()
    """The subscript when the test first fails, without its multiples of the size."""


def bounds_on(symbols: Symbols, subscript: Sum, test: WrittenTest) -> Iterator[Bound]:
    difference, relation = test.comparison[:2]
    if relation == ">=":
        margins = difference, negative(difference).shifted(-1)
    else:
        margins = difference.shifted(-1), negative(difference).shifted(-1)
    if test.is_clamp:
        margins = difference, negative(difference)
    for margin in margins:
        if bound := _bound(symbols, subscript, margin):
            yield bound


def bound_beyond_a_border(symbols: Symbols, subscript: Sum, margin: Sum) -> Bound | None:
    """Returns `i < n` for the margin of `i < n - 1` or of `i < n - radius`."""
    size = Sum(tuple(term for term in symbols.uniform_part(margin).terms if term[1] > 0))
    widened = symbols.varying_part(margin).plus(size).shifted(-1)
    has_border = max(coefficients(margin.plus(widened, -1)), default=0) < 0
    return _bound(symbols, subscript, widened) if size.terms and has_border else None


def _bound(symbols: Symbols, subscript: Sum, margin: Sum) -> Bound | None:
    varying = symbols.varying(subscript)
    tested = Sum(tuple(term for term in margin.terms if not varying.isdisjoint(term[0])))
    limit = margin.plus(tested, -1)
    is_loaded_end = symbols.origins(limit) == {Origin.LOADED} and len(limit.terms) == 1
    if not tested.terms or (symbols.varying(limit) and not is_loaded_end):
        return None
    scale = divided(subscript, min(tested.terms, key=lambda term: len(term[0])))
    rest = subscript.plus(scale.times(tested), -1)
    signs = {number > 0 for number in coefficients(scale)}
    if len(signs) != 1 or symbols.varying(scale) or symbols.varying(rest) & symbols.varying(tested):
        return None
    if signs == {False}:
        return _upper_bound(symbols, margin, negative(tested), limit.shifted(1), negative(scale), rest)
    failing = scale.times(negative(limit).shifted(-1)).plus(rest)
    return None if symbols.varying(limit) else _lower_bound(symbols, margin, tested, failing)


def _lower_bound(symbols: Symbols, margin: Sum, index: Sum, failing: Sum) -> Bound | None:
    """`failing` is the subscript where the test first fails. The first thread and iteration make the rest of it 0."""
    is_signed = not symbols.origins(symbols.varying_part(margin)).isdisjoint((Origin.LOADED, Origin.COMPUTED))
    can_fail = is_signed or min(coefficients(margin)) < 0
    lowest = coefficients(symbols.uniform_part(failing))
    has_unknown_offset = Origin.LOADED in symbols.origins(symbols.varying_part(failing))
    if not can_fail or has_unknown_offset or max(lowest, default=0) >= 0:
        return None
    return Bound(margin, index, None, excess=failing)


def _upper_bound(symbols: Symbols, margin: Sum, index: Sum, limit: Sum, scale: Sum, rest: Sum) -> Bound | None:
    """The test is `index < limit`, and the subscript is `index * scale + rest`."""
    size = Sum(tuple(term for term in limit.terms if term[1] > 0))
    if not size.terms:
        # With literals alone, `i + 1 < 64` reads as `i < 63`, so the subscript has to say what the size is.
        size = limit.shifted(rest.constant if scale == _ONE else 0)
    excess = limit.plus(size, -1).times(scale).plus(rest)
    fit = Fit.PLAIN
    if len(size.terms) == 1:
        rows = symbols.varying_part(divided(excess, size.terms[0])).times(size)
        excess, fit = excess.plus(rows, -1), Fit.ROW if rows.terms else fit
    if min(coefficients(symbols.uniform_part(excess)), default=0) < 0 or min(coefficients(size), default=0) <= 0:
        return None
    if scale == _ONE and not atoms_of(excess) <= atoms_of(margin):
        fit = Fit.OFFSET
    return Bound(margin, index, size, fit, scale, excess)


def implies(path: Path, bound: Bound) -> bool:
    """True if the path has the bound's own test, or a stricter one."""
    return any(_implies(condition, bound) for condition in path)


def _implies(condition: Condition, bound: Bound) -> bool:
    if isinstance(condition, Junction):
        return (any if condition.needs_all else all)(_implies(part, bound) for part in condition.parts)
    if condition.flaw:
        return False
    sides = [condition.difference]
    if condition.relation != ">=":
        sides.append(negative(condition.difference))
    if condition.relation == "!=":
        return bound.margin.shifted(1) in sides
    return any(side.terms == bound.margin.terms and side.constant <= bound.margin.constant for side in sides)


def fails(path: Path, bound: Bound) -> bool:
    """True if the path is the one that the bound's test, alone or with others, takes when the index is outside."""
    return any(_is_failure(condition, bound) for condition in path)


def _is_failure(condition: Condition, bound: Bound) -> bool:
    if isinstance(condition, Junction):
        return condition.written is not None and any(_is_failure(part, bound) for part in condition.parts)
    if condition.relation == "==":
        return _implies(negated(condition), bound)
    return condition.relation == ">=" and negated(condition)[:2] == (bound.margin, ">=")


def is_limited(symbols: Symbols, path: Path, bound: Bound) -> bool:
    """True if the path may keep the index in range, by the bound's own test or by another."""
    if implies(path, bound) or (bound.size is None and _skips_the_first_row(symbols, path, bound)):
        return True
    limited = {atom for condition in path for atom in _limited_by(symbols, condition, bound)}
    rising = {atom for atoms, scale in bound.margin.terms for atom in atoms if scale > 0 and symbols[atom].varies}
    if bound.size is None and rising:
        return any(_is_among(symbols, atom, limited) for atom in rising)
    falling = symbols.varying(bound.margin) - rising
    beyond_the_block = {atom for atom in falling if symbols[atom].origin is not Origin.THREAD}
    return all(_is_among(symbols, atom, limited) for atom in beyond_the_block or falling)


def _skips_the_first_row(symbols: Symbols, path: Path, bound: Bound) -> bool:
    """True under `y > 0`, where `a[y * w + x - 1]` stays in the array though x is 0."""
    others = symbols.varying(bound.excess)
    for comparison in (condition for condition in path if isinstance(condition, Comparison)):
        tested, limit = symbols.varying_part(comparison.difference), symbols.uniform_part(comparison.difference)
        if not tested.terms or not symbols.varying(tested) <= others:
            continue
        is_raised = min(coefficients(tested)) > 0 > max(coefficients(limit), default=0)
        if (comparison.relation == ">=" and is_raised) or (comparison.relation == "!=" and limit == Sum()):
            return True
    return False


def _is_among(symbols: Symbols, atom: int, limited: set[int]) -> bool:
    return not limited.isdisjoint(root for root in symbols.with_roots([atom]) if symbols[root].varies)


def _limited_by(symbols: Symbols, condition: Condition, bound: Bound) -> set[int]:
    """Returns the symbols that a condition may keep from moving the index past the bound."""
    everything = symbols.varying(bound.margin)
    if isinstance(condition, Junction):
        if not condition.needs_all and (_is_failure(condition, bound) or is_too_weak(symbols, condition, bound)):
            return set()
        if any(_implies(part, bound) for part in condition.parts):
            return everything
        return {atom for part in condition.parts for atom in _limited_by(symbols, part, bound)}
    if condition.flaw or _is_failure(condition, bound):
        return set()
    if _rules_out_a_ragged_size(symbols, condition, bound) or _picks_a_few_threads(symbols, condition, bound):
        return everything
    difference = condition.difference
    limited = set(symbols.with_roots(atom for atom in atoms_of(difference) if symbols[atom].origin is Origin.COMPUTED))
    if condition.relation == "==" or _wraps_with(condition, bound):
        return limited | atoms_of(difference)
    if condition.relation == "!=":
        return limited
    if _is_the_same_limit(symbols, difference, bound):
        return set()
    signs = {atom: scale > 0 for atoms, scale in bound.margin.terms for atom in atoms}
    return limited | {
        atom for atoms, scale in difference.terms for atom in atoms if signs.get(atom, scale > 0) == (scale > 0)
    }


def _rules_out_a_ragged_size(symbols: Symbols, comparison: Comparison, bound: Bound) -> bool:
    """True for the likes of `n % BLOCK == 0`."""
    roots = {root for atom in atoms_of(comparison.difference) for root in symbols[atom].roots}
    return not symbols.varying(comparison.difference) and not roots.isdisjoint(atoms_of(bound.size or Sum()))


def _picks_a_few_threads(symbols: Symbols, comparison: Comparison, bound: Bound) -> bool:
    """True for `tid == 0` or `tid < RADIUS`. The first threads of the last block may well be in range."""
    tested = symbols.varying_part(comparison.difference)
    roots = {root for root in symbols.with_roots(atoms_of(tested)) if symbols[root].varies}
    threads = {root for root in roots if symbols[root].origin is not Origin.COMPUTED}
    if bound.size is None or not threads or any(symbols[thread].origin is not Origin.THREAD for thread in threads):
        return False
    is_few = comparison.relation == "==" or (comparison.relation == ">=" and max(coefficients(tested)) < 0)
    return is_few and threads < symbols.with_roots(symbols.varying(bound.tested)) and tested != negative(bound.tested)


def _wraps_with(comparison: Comparison, bound: Bound) -> bool:
    """True for an unsigned `i - 1 < n`, which keeps `i - 1 >= 0` too, since -1 wraps to a large number."""
    if not comparison.is_unsigned or bound.size is not None:
        return False
    size = comparison.difference.plus(bound.margin)
    return size.constant == -1 if size.terms and not set(size.terms) & set(bound.margin.terms) else not size.terms


def _is_the_same_limit(symbols: Symbols, difference: Sum, bound: Bound) -> bool:
    """True for `i < n` where the bound is `i + 1 < n` or `i + k < n`, and for `i >= 0` where it is `i > 0`.

    `i <= n` is another limit: it says that some array has one more element.
    """
    if bound.size is None:
        return difference.terms == bound.margin.terms
    is_part = set(symbols.varying_part(difference).terms) <= set(bound.margin.terms)
    return is_part and symbols.uniform_part(difference) == bound.size.shifted(-1)


def is_too_weak(symbols: Symbols, condition: Condition, bound: Bound) -> bool:
    """True for a written choice between the bound and other bounds, any of which lets the index through."""
    if not isinstance(condition, Junction) or condition.needs_all or condition.written is None:
        return False
    others = [part for part in condition.parts if not _has_the_bound(part, bound)]
    return 0 < len(others) < len(condition.parts) and all(_is_another_bound(symbols, part, bound) for part in others)


def _has_the_bound(condition: Condition, bound: Bound) -> bool:
    if isinstance(condition, Junction):
        return condition.needs_all and any(_has_the_bound(part, bound) for part in condition.parts)
    return condition[:2] == (bound.margin, ">=") or (condition.relation == "!=" and _implies(condition, bound))


def _is_another_bound(symbols: Symbols, condition: Condition, bound: Bound) -> bool:
    """True for `0 <= y` or `y < size`. A test of the whole tile, or of a second size, limits the same index."""
    if isinstance(condition, Junction):
        return condition.needs_all and all(_is_another_bound(symbols, part, bound) for part in condition.parts)
    tested, limit = symbols.varying_part(condition.difference), symbols.uniform_part(condition.difference)
    if is_opposite_side(symbols, condition, bound):
        return True
    products = {atoms for atoms, _ in tested.terms}
    if condition.relation != ">=" or not products or any(atoms in products for atoms, _ in bound.tested.terms):
        return False
    is_data = Origin.LOADED in symbols.origins(tested) and Origin.LOADED not in symbols.origins(bound.tested)
    is_upper = min(coefficients(tested)) < 0 and max(coefficients(limit), default=0) > 0
    is_lower = min(coefficients(tested)) > 0 and not limit.terms and limit.constant >= -_WIDEST_BORDER
    return not is_data and (is_upper or is_lower)


def is_opposite_side(symbols: Symbols, comparison: Comparison, bound: Bound) -> bool:
    """True if the comparison holds wherever the bound fails, as `i >= 0` does for `i < n`."""
    if comparison.relation == "!=":
        return symbols.varying_part(comparison.difference) in (bound.tested, negative(bound.tested))
    total = comparison.difference.plus(bound.margin)
    return comparison.relation == ">=" and not symbols.varying(total) and is_never_negative(total)


def covers_every_value(symbols: Symbols, first: Comparison, second: Comparison) -> bool:
    """True for `x >= 0 || x < n`, and for `x >= low || x < high` where the names say which end is which."""
    width = first.difference.plus(second.difference)
    if {first.relation, second.relation} != {">="} or symbols.varying(width) or not width.terms:
        return False
    ends = [(symbols[atoms[0]].name.lower() + "_", scale) for atoms, scale in width.terms]
    is_named = sorted(scale for _, scale in ends) == [-1, 1] and all(
        any(part in name for part in (_UPPER_END if scale > 0 else _LOWER_END)) for name, scale in ends
    )
    return is_named or is_never_negative(width)


def is_never_negative(uniform: Sum) -> bool:
    """A size is taken to be larger than a stencil's border."""
    least = -_WIDEST_BORDER if uniform.terms else 0
    return uniform.constant >= least and all(scale > 0 for _, scale in uniform.terms)
