"""Exponentials that may be infinite, where the infinity spoils a result that its type could hold.

    e / (1 + e)               infinity over infinity, as in a softmax
    log(1 + e)                the logarithm of infinity, as in a softplus
    e * (1 / (1 + e))         infinity times the zero that it has made itself
    (x < 0) * e               infinity times a mask
    exp(a) * exp(-b)          infinity times an underflow
    cosh(x) - sinh(x)         infinity less infinity

Each form is looked for backwards from its last step, through the sums and products that keep an infinity.
"""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.float_sources import SCALINGS, SUMS, floats_behind, is_from_integer
from ptxlint.analysis.ir.values import Op, Value, inside, is_arithmetic, is_loaded
from ptxlint.analysis.ir.walk import behind, data_of
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.exponential_calls import Exponential
from ptxlint.analysis.patterns.exponentials.exponents import MOST_FOLLOWED, exponent_of, has_opposites
from ptxlint.analysis.patterns.exponentials.infinities import (
    after_exponentials,
    exponentials_behind,
    exponentials_in,
    unbounded_exponentials,
)

_SUBNORMAL_SCALE = 2.0**23
_MOST_STEPS_IN_POW = 16


class Form(Enum):
    QUOTIENT = auto()
    LOGARITHM = auto()
    RECIPROCAL = auto()
    """A product with a factor that the same infinity has made zero."""
    MASK = auto()
    UNDERFLOW = auto()
    DIFFERENCE = auto()


class Overflow(NamedTuple):
    form: Form
    result: Value
    total: Value
    """The sum that is divided by, or whose logarithm is taken; the factor that is zero; or what is subtracted."""
    exponential: Exponential
    is_logistic: bool = False
    """True if one exponential stands beside a constant, as in a logistic function or a softplus."""
    is_hyperbolic: bool = False
    """True if `exp(x)` stands beside `exp(-x)`."""
    is_decay: bool = False
    """True if each exponent is the negative of unknown data. For positive data the sum underflows instead."""
    is_inverse: bool = False
    """True if the logarithm is that of 1 over `total`."""
    is_doubtful: bool = False
    """True if ordinary inputs may well keep the exponent small. `overflows.py` decides that."""


class Candidate(NamedTuple):
    overflow: Overflow
    spoiling: list[Exponential]
    """The exponentials that each spoil the result alone."""
    exponentials: list[Exponential]


def find_candidates(kernel: Kernel) -> Iterator[Candidate]:
    if kernel.once(unbounded_exponentials):
        yield from _in_quotients(kernel)
        yield from _in_logarithms(kernel)
        yield from _in_products(kernel)
        yield from _in_differences(kernel)


def _float_steps(kernel: Kernel, *ops: Op) -> list[Value]:
    after = kernel.once(after_exponentials)
    return [value for value in kernel.values_of(*ops) if value.opcode.is_float and value in after]


def _in_quotients(kernel: Kernel) -> Iterator[Candidate]:
    for division in _float_steps(kernel, "div"):
        yield from _over_infinity(kernel, Form.QUOTIENT, division, division.args[0], inside(division.args[1]))


def _over_infinity(kernel: Kernel, form: Form, result: Value, dividend: Value, divisor: Value) -> Iterator[Candidate]:
    below = exponentials_behind(kernel, divisor)
    above = exponentials_behind(kernel, dividend) if below else []
    if not above:
        return
    logistic = next((term for term in below if _adds_a_constant_to(kernel, divisor, term.value)), None)
    is_logistic = logistic is not None and any(_grow_together(kernel, term, logistic) for term in above)
    # A gate, `1 / (1 + exp(g))`, on an exponential of something else takes two overflows to go wrong.
    if is_logistic or logistic is None or len(below) > 1:
        overflow = Overflow(form, result, divisor, logistic if logistic and is_logistic else above[0], is_logistic)
        yield Candidate(overflow, [term for term in above if term in below], above + below)


def _grow_together(kernel: Kernel, one: Exponential, other: Exponential) -> bool:
    return one is other or exponent_of(kernel, one).is_like(exponent_of(kernel, other))


def _in_logarithms(kernel: Kernel) -> Iterator[Candidate]:
    for logarithm, operand, adds_one in _logarithms(kernel):
        is_inverse = not adds_one and _is_inverse(operand)
        total = inside(operand.args[-1]) if is_inverse else operand
        terms = exponentials_behind(kernel, total)
        if terms and (adds_one or _is_a_sum(kernel, total)):
            if adds_one:
                is_softplus = terms[0].value in _factors(kernel, total)
            else:
                is_softplus = _adds_a_constant_to(kernel, total, terms[0].value)
            overflow = Overflow(Form.LOGARITHM, logarithm, total, terms[0], is_softplus, is_inverse=is_inverse)
            yield Candidate(overflow, terms, terms)


def _in_products(kernel: Kernel) -> Iterator[Candidate]:
    for product in _float_steps(kernel, "mul", "fma"):
        left, right = map(inside, product.args[:2])
        for large, small in ((left, right), (right, left)) if left is not right else ():
            if large in kernel.once(after_exponentials):
                yield from _times_zero(kernel, product, large, small)


def _times_zero(kernel: Kernel, product: Value, large: Value, small: Value) -> Iterator[Candidate]:
    """The zero is looked for first, since the chain of sums behind `large` may be very long."""
    for factor in _factors(kernel, small):
        if divisor := _divisor_of(factor):
            # Halves have no division of their own, and multiply by an approximate reciprocal.
            form = Form.QUOTIENT if "approx" in small.opcode.qualifiers else Form.RECIPROCAL
            yield from _over_infinity(kernel, form, product, large, divisor)
        elif _is_a_mask(kernel, factor):
            for growth in exponentials_behind(kernel, large)[:1]:
                yield Candidate(Overflow(Form.MASK, product, factor, growth), [], [growth])
        elif growths := _behind_a_decay(kernel, factor):
            for growth in (term for term in exponentials_behind(kernel, large) if term in growths):
                yield Candidate(Overflow(Form.UNDERFLOW, product, factor, growth), [], [growth])
        elif (decay := kernel.once(unbounded_exponentials).get(factor)) and exponent_of(kernel, decay).is_negated:
            for growth in exponentials_behind(kernel, large)[:1]:
                if not exponent_of(kernel, growth).is_negated:
                    yield Candidate(Overflow(Form.UNDERFLOW, product, factor, growth), [], [growth, decay])


def _behind_a_decay(kernel: Kernel, factor: Value) -> list[Exponential]:
    """Returns the inner exponentials of `exp(-exp(x))`, as in a Gumbel density.

    Where data scales the inner one, it is itself a damping, as in the earlier steps of `e *= exp(-rate * e)`.
    """
    exponentials = kernel.once(exponentials_in)
    decay = exponentials.get(factor)
    if decay is None or not exponent_of(kernel, decay).is_negated:
        return []
    scales = floats_behind(kernel, decay.argument, lambda step: step.op in SCALINGS and step not in exponentials)
    is_damped = any(is_loaded(scale) or scale.is_loop_phi for scale in scales)
    return [] if is_damped else exponentials_behind(kernel, decay.argument)


def _divisor_of(factor: Value) -> Value | None:
    """For a negative exponent, `powf` turns an infinite base into zero by flipping the bits of its exponent."""
    if factor.op in ("rcp", "div"):
        # Only a math function starts from the approximate reciprocal of a double.
        is_librarys = factor.opcode.bits == 64 and "approx" in factor.opcode.qualifiers
        return None if is_librarys else inside(factor.args[-1])
    steps = behind(factor, lambda step: step.op in ("phi", "selp", "and", "or"), _MOST_STEPS_IN_POW)
    flips = (step for step in steps if step.op == "xor" and step.args[1].real(32) == math.inf)
    return next((inside(flip.args[0]) for flip in flips), None)


def _is_a_mask(kernel: Kernel, factor: Value) -> bool:
    """True for a number that the code sets to zero in some case, and for a loaded flag."""
    if is_from_integer(factor):
        flag = inside(factor.args[0])
        span = kernel.ranges.integer(flag, factor.block)
        return span[:2] == (0, 1) or (is_loaded(flag) and flag.opcode.bits == 8)
    if factor.op in ("selp", "max", "phi") and not factor.is_loop_phi and not kernel.library.owns(factor):
        has_zero = any(side.op == "const" and side.number == 0 for side in data_of(factor))
        # Where a load is left out at an array's edge, so is the load of the exponent.
        is_padding = factor.op != "max" and any(map(is_loaded, data_of(factor)))
        # libclc builds a float from its bits, and chooses between that and an underflow's zero.
        is_underflow = any(side.op == "add" and not side.opcode.is_float for side in data_of(factor))
        return has_zero and not is_padding and not is_underflow and not exponentials_behind(kernel, factor)
    return factor.op == "set" and factor.opcode.result_type.startswith("f")


def _in_differences(kernel: Kernel) -> Iterator[Candidate]:
    for difference in _float_steps(kernel, "sub", "fma"):
        *firsts, second = map(inside, difference.args)
        if difference.op == "fma" and second.op != "neg":
            continue
        subtracted = exponentials_behind(kernel, second)
        terms = [term for side in firsts for term in exponentials_behind(kernel, side)] if subtracted else []
        # `exp(x) - exp(-x)` has only one infinity at a time.
        pairs = ([term, other] for term in terms for other in subtracted)
        pair = next((pair for pair in pairs if not has_opposites([exponent_of(kernel, term) for term in pair])), None)
        if pair and _has_no_other_input(kernel, difference, pair):
            yield Candidate(Overflow(Form.DIFFERENCE, difference, second, pair[0]), [], pair)


def _has_no_other_input(kernel: Kernel, value: Value, exponentials: list[Exponential]) -> bool:
    """In `a * exp(x) - b * exp(x)` nothing cancels, so the true result overflows too."""
    return inputs_of(value) <= {source for exponential in exponentials for source in inputs_of(exponential.argument)}


def inputs_of(value: Value) -> set[Value]:
    """Returns the parameters and loads that the value is computed from."""
    sources = behind(value, is_arithmetic, MOST_FOLLOWED)
    return {source for source in sources if source.op == "param" or is_loaded(source)}


def _is_inverse(value: Value) -> bool:
    return value.op == "rcp" or (value.op == "div" and value.args[0].op == "const")


def _factors(kernel: Kernel, product: Value) -> list[Value]:
    return list(floats_behind(kernel, product, lambda step: step.op in ("mul", "neg", "cvt")))


def _adds_a_constant_to(kernel: Kernel, total: Value, exponential: Value) -> bool:
    """True for `1 + exp(x)` and its square, and false for a sum of many exponentials that has an epsilon."""

    def scaled(value: Value) -> Iterator[Value]:
        return floats_behind(kernel, value, _only_scales)

    sums = (factor for factor in scaled(total) if factor.op in ("add", "fma"))
    offset = (addition for addition in sums if _is_nonzero(addition.args[-1]))
    return any(exponential in scaled(side) for addition in offset for side in addition.args)


def _only_scales(step: Value) -> bool:
    """`pow` gives `x + x` for an infinite base, and `hexp` ends by adding a last digit where it has rounded badly."""
    is_doubling = step.op == "add" and step.args[0] is step.args[1]
    is_correction = step.op == "fma" and step.args[0].op == "set"
    return (step.op in SCALINGS and not step.is_loop_phi) or is_doubling or is_correction


def _is_nonzero(value: Value) -> bool:
    """True for a parameter, and a constant other than zero. That of a half is converted from an integer or a float."""
    constant = value.args[0] if value.op == "cvt" else value
    return constant.op == "param" or (constant.op == "const" and constant.number != 0)


def _is_a_sum(kernel: Kernel, total: Value) -> bool:
    """A product of exponentials, such as a price that compounds, is a quantity that has to fit a float anyway."""
    steps = floats_behind(kernel, total, lambda step: step.op in SCALINGS)
    return any((step.op in SUMS or is_loaded(step)) and exponentials_behind(kernel, step) for step in steps)


def _logarithms(kernel: Kernel) -> Iterator[tuple[Value, Value, bool]]:
    """Yields the first step of each logarithm, its argument, and whether it is a `log1p`. Accurate ones count too."""
    for logarithm in kernel.approximations.logarithms():
        yield logarithm, inside(logarithm.args[0]), False
    for value in kernel.values_of("add", "mul", "unpack"):
        if value.op == "unpack":
            calls = calls_on_its_line(kernel, value)
            if value.args[0].opcode.result_type == "f64" and not calls.isdisjoint(("log", "log1p", "log2", "log10")):
                yield value, inside(value.args[0]), "log1p" in calls
        elif value.opcode.type == "f32":
            # `log1pf` opens with a sum that rounds to zero, and `logf` by scaling a subnormal up.
            is_log1p = value.op == "add" and "rz" in value.opcode.qualifiers and value.args[1].real(32) == 1
            if is_log1p or (value.op == "mul" and value.args[1].real(32) == _SUBNORMAL_SCALE):
                yield value, inside(value.args[0]), is_log1p


def calls_on_its_line(kernel: Kernel, value: Value) -> set[str]:
    line = kernel.source(value.instruction)
    return line.calls() if line else set()
