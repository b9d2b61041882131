"""What the form of an exponent says of its size, where its range says nothing."""

from typing import NamedTuple

from ptxlint.analysis.float_sources import flips_sign, floats_behind
from ptxlint.analysis.ir.values import Value, inside, is_arithmetic, whole
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.exponential_calls import Exponential

MOST_FOLLOWED = 150
"""The values that one walk from or to an exponential visits."""
_STEEP = 8
"""Such a factor takes a double past 709.8 for the data that takes a float past 88.7."""


class Exponent(NamedTuple):
    may_be_bounded: bool
    """True if something is subtracted, which is taken to be the maximum, or if one term is a Gaussian's."""
    is_gaussian: bool
    """True for a square or a length times an unknown number, which is taken to be negative, as in a Gaussian."""
    is_negated: bool
    factors: frozenset[Value]
    """The factors that are not constants."""
    is_between_elements: bool
    """True for `g[i] - g[j]`, which has either sign."""
    varies: bool
    """False if the kernel's arguments alone give it."""
    may_be_steep: bool
    """True if a large constant or a run-time number scales it, as a temperature or a steepness does."""

    def is_like(self, other: "Exponent") -> bool:
        """True if the two grow together."""
        return self.factors == other.factors and self.is_negated == other.is_negated


def exponent_of(kernel: Kernel, exponential: Exponential) -> Exponent:
    return kernel.once(_described, exponential)


def _described(kernel: Kernel, exponential: Exponential) -> Exponent:
    def is_product(step: Value) -> bool:
        return step.op in ("mul", "div", "neg", "cvt") and len(set(step.args)) == len(step.args)

    def is_factor(step: Value) -> bool:
        return step.op != "const" and (not is_product(step) or not step.opcode.is_float)

    def is_product_or_sum(step: Value) -> bool:
        return is_product(step) or step.op in ("add", "fma")

    steps = list(floats_behind(kernel, exponential.argument, is_product))
    factors = list(filter(is_factor, steps))
    signs = [kernel.ranges.real(factor, exponential.value.block).has_one_sign for factor in factors]
    terms = list(floats_behind(kernel, exponential.argument, is_product_or_sum))
    is_shifted = any(
        (term.op == "sub" and term.args[1].op != "const")
        or term.op in ("max", "min")
        or (term.op in ("add", "fma") and _is_negative(term.args[-1]))
        for term in terms
    )
    has_unknown_scale = any(step.op == "div" for step in steps) or not all(signs)
    negations = sum(_negations(step) for step in steps) + (exponential.scale < 0)
    sources = behind(exponential.argument, is_arithmetic, MOST_FOLLOWED)
    return Exponent(
        may_be_bounded=is_shifted or (has_unknown_scale and any(map(_is_square, terms))),
        is_gaussian=has_unknown_scale and any(signs),
        is_negated=negations % 2 == 1,
        factors=frozenset(factors),
        is_between_elements=any(_subtracts_elements(kernel, factor) for factor in factors),
        varies=not all(is_arithmetic(source) or source.op in ("const", "param") for source in sources),
        may_be_steep=len(factors) > 1 or any(map(_scales_steeply, steps)),
    )


def has_opposites(exponents: list[Exponent]) -> bool:
    """True for `exp(d)` beside `exp(-d)`. One of the two exponents is positive, whatever `d` has had subtracted."""
    negated = {exponent.factors for exponent in exponents if exponent.is_negated}
    return any(exponent.factors in negated for exponent in exponents if not exponent.is_negated)


def _negations(step: Value) -> int:
    """A constant is read at the width of the product that takes it."""
    if step.op in ("mul", "div"):
        return sum((operand.real(step.opcode.bits) or 0) < 0 for operand in step.args)
    return step.op == "neg"


def _scales_steeply(step: Value) -> bool:
    if step.op not in ("mul", "div"):
        return False
    number = step.args[1].real(step.opcode.bits)
    if step.op == "div":
        return number is None or abs(number) * _STEEP <= 1
    return abs(number or 0) >= _STEEP


def _subtracts_elements(kernel: Kernel, step: Value) -> bool:
    if step.op != "sub":
        return False
    reads = [read for side in step.args for read in kernel.accesses_of.get(whole(inside(side)), ())]
    is_global = len(reads) == 2 and all(read.space == "global" for read in reads)
    return is_global and kernel.aliasing.arrays(reads[0]) == kernel.aliasing.arrays(reads[1])


def _is_square(step: Value) -> bool:
    if step.op not in ("mul", "fma"):
        return False
    left, right = step.args[:2]
    orders = (left, right), (right, left)
    return left is right or any(scaled.op in ("mul", "neg") and plain in scaled.args for scaled, plain in orders)


def _is_negative(step: Value) -> bool:
    return step.op == "neg" or (step.op == "mul" and any(map(flips_sign, step.args)))
