"""Interval arithmetic on real numbers, for `float_ranges`. NaN is left out, and rounding is ignored."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

INFINITY = math.inf


class Interval(NamedTuple):
    """An infinite end means that nothing bounds it. A finite one may lie past the type's largest number."""

    low: float = -INFINITY
    high: float = INFINITY

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def least_magnitude(self) -> float:
        return max(self.low, -self.high, 0.0)

    @property
    def is_bounded(self) -> bool:
        return self.magnitude < INFINITY

    @property
    def has_one_sign(self) -> bool:
        return self.low >= 0 or self.high <= 0

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.low:.3g}"
        if self.high == INFINITY:
            return "unbounded" if self.low == -INFINITY else f"{self.low + 0:.3g} or more"
        return f"{self.high + 0:.3g} or less" if self.low == -INFINITY else f"{self.low + 0:.3g} to {self.high + 0:.3g}"


ANYTHING, NOT_NEGATIVE, NOT_POSITIVE = Interval(), Interval(0.0), Interval(high=0.0)


def between(low: float, high: float) -> Interval:
    return Interval(-INFINITY if math.isnan(low) else low, INFINITY if math.isnan(high) else high)


def hull(intervals: Iterable[Interval]) -> Interval:
    lows, highs = zip(*intervals, strict=True)
    return Interval(min(lows), max(highs))


def clipped(interval: Interval, limit: Interval) -> Interval:
    """A contradiction means dead code, of which anything holds."""
    low, high = max(interval.low, limit.low), min(interval.high, limit.high)
    return Interval(low, high) if low <= high else interval


def negated(a: Interval) -> Interval:
    return Interval(-a.high, -a.low)


def absolute(a: Interval) -> Interval:
    return Interval(a.least_magnitude, a.magnitude)


def add(a: Interval, b: Interval) -> Interval:
    return between(a.low + b.low, a.high + b.high)


def multiply(a: Interval, b: Interval) -> Interval:
    products = [x * y if x and y else 0.0 for x in a for y in b]
    return Interval(min(products), max(products))


def square(a: Interval) -> Interval:
    return multiply(absolute(a), absolute(a))


def reciprocal(a: Interval) -> Interval:
    """A zero at one end is taken to have the sign of the rest."""
    if not a.has_one_sign or not a.magnitude:
        return ANYTHING
    size = Interval(1 / a.magnitude, 1 / a.least_magnitude if a.least_magnitude else INFINITY)
    return size if a.low >= 0 else negated(size)


def _increasing(function: Callable[[float], float], domain: Interval = ANYTHING) -> Callable[[Interval], Interval]:
    def over(a: Interval) -> Interval:
        return Interval(*(function(min(max(end, domain.low), domain.high)) for end in a))

    return over


root = _increasing(math.sqrt, NOT_NEGATIVE)
power_of_two = _increasing(lambda x: 2.0**x if x < 1024 else INFINITY)
logarithm = _increasing(lambda x: math.log2(x) if x else -INFINITY, NOT_NEGATIVE)
saturated = _increasing(float, Interval(0.0, 1.0))


def rounded(a: Interval) -> Interval:
    """To a whole number, in any direction."""
    return Interval(*(end if math.isinf(end) else float(way(end)) for end, way in zip(a, _OUTWARD, strict=True)))


_OUTWARD = math.floor, math.ceil

OPERATIONS: dict[tuple[str, int], Callable[..., Interval]] = {
    ("abs", 1): absolute,
    ("add", 2): add,
    ("copysign", 2): lambda sign, size: Interval(-size.magnitude, size.magnitude),
    ("cos", 1): lambda a: Interval(0.0 if a.magnitude < math.pi / 2 else -1.0, 1.0),
    ("div", 2): lambda a, b: multiply(a, reciprocal(b)),
    ("ex2", 1): power_of_two,
    ("lg2", 1): logarithm,
    ("max", 2): lambda a, b: Interval(max(a.low, b.low), max(a.high, b.high)),
    ("min", 2): lambda a, b: Interval(min(a.low, b.low), min(a.high, b.high)),
    ("neg", 1): negated,
    ("rcp", 1): reciprocal,
    ("rsqrt", 1): lambda a: reciprocal(root(a)),
    ("sin", 1): lambda a: Interval(0.0 if a.low >= 0 and a.high < 3.1416 else -1.0, 1.0),
    ("sqrt", 1): root,
    ("sub", 2): lambda a, b: add(a, negated(b)),
    ("tanh", 1): lambda a: Interval(-1.0 if a.low < 0 else 0.0, 1.0 if a.high > 0 else 0.0),
}
"""By name and number of operands. Products are `float_ranges`' own, since it knows a square when it sees one."""
