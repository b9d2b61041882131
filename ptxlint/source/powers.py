"""How a power with a small constant exponent is written without `pow`, for advice and for fixes."""

import math
from fractions import Fraction
from typing import NamedTuple

POWER_FUNCTIONS = frozenset(("pow", "powf", "__powf", "fast_powf"))
_MOST_FACTORS = 8


class WrittenPower(NamedTuple):
    """A call of `pow`, or Python's `**`."""

    base: str
    exponent: str
    has_plain_base: bool
    """True for a name, an element or a field, which needs no parentheses and can be repeated."""


def small_exponent(number: float) -> Fraction | None:
    """Returns None unless a few products and one root give the power."""
    if not math.isfinite(number) or not 0 < abs(number) <= _MOST_FACTORS:
        return None
    exponent = Fraction(number).limit_denominator(4)
    if exponent == number and (exponent.denominator <= 2 or abs(exponent.numerator) == 1):
        return exponent
    is_a_third = abs(exponent) == Fraction(1, 3) and math.isclose(exponent, number, rel_tol=1e-6)
    return exponent if is_a_third else None


def expansion(factor: str, argument: str, exponent: Fraction, root: str = "{}", one: str = "1") -> str:
    """`factor` is the base as an operand, and `argument` as a call's. `root` turns `sqrt` into the language's name."""
    whole, part = divmod(abs(exponent), 1)
    factors = [factor] * whole
    square_root = root.format("sqrt")
    if part == Fraction(1, 2):
        factors.append(f"{square_root}({argument})")
    elif part == Fraction(1, 4):
        factors.append(f"{square_root}({square_root}({argument}))")
    elif part:
        factors.append(f"{root.format('cbrt')}({argument})")
    product = " * ".join(factors)
    if exponent > 0:
        return product
    return f"{one} / ({product})" if factors[1:] else f"{one} / {product}"
