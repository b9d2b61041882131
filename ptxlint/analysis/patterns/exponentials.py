"""Approximate exponentials that may be infinite, where the infinity spoils a result that float32 could hold.

That is a quotient with one on both sides, as in a softmax, or a logarithm of their sum, as in a softplus.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.float_sources import SCALINGS, SUMS, flips_sign, floats_behind, range_of
from ptxlint.analysis.ir.values import Value, inside, is_arithmetic, is_loaded, whole
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.ranges.guards import Place
from ptxlint.analysis.ranges.intervals import Interval
from ptxlint.ptx.opcodes import Kind

_LARGEST_EXPONENT = 128
"""`ex2` of this is infinite in float32."""
_SUBNORMAL_SCALE = 2.0**23
_MOST_FOLLOWED = 150
_MOST_STEPS_TO_A_SELECT = 3
_MOST_USERS_FOLLOWED = 8
_EXPONENT_STEPS = ("ex2", "mul", "add", "neg", "cvt")


class Overflow(NamedTuple):
    """A quotient whose two sides may both be infinite, or a logarithm whose argument may be."""

    result: Value
    total: Value
    """The sum that is divided by, or whose logarithm is taken."""
    exponential: Value
    argument: Interval
    """The range of the `ex2`'s operand."""
    is_logistic: bool
    """True if one exponential stands beside a constant, as in a logistic function or a softplus."""
    is_logarithm: bool = False
    is_decay: bool = False
    """True if each exponent is the negative of unknown data. For positive data the sum underflows instead."""
    is_inverse: bool = False
    """True if the logarithm is that of 1 over `total`."""


class _Candidate(NamedTuple):
    overflow: Overflow
    spoiling: list[Value]
    """The exponentials that each spoil the result alone."""
    exponentials: list[Value]


def exponentials_behind(kernel: Kernel, value: Value) -> list[Value]:
    """Returns the user's `ex2`s that may be infinite, and would make `value` so, also by way of an array."""

    def is_unbounded(step: Value) -> bool:
        return range_of(kernel, step).magnitude >= 2.0**_LARGEST_EXPONENT

    def passes(step: Value) -> bool:
        return step.op in SCALINGS | SUMS and is_unbounded(step)

    def sources(step: Value) -> list[Value]:
        if is_loaded(step):
            return _stored_before(kernel, step)
        return [source for source in floats_behind(kernel, step, passes) if source.op == "ex2" or is_loaded(source)]

    exponentials = (step for step in walk([inside(value)], sources) if step.op == "ex2")
    return [step for step in exponentials if is_unbounded(step) and kernel.approximations.is_the_users(step)]


def spoiled_results(kernel: Kernel) -> dict[Value, list[Overflow]]:
    """Returns, for each exponential, the results that are wrong if it is infinite."""
    found = defaultdict(list)
    for overflow, spoiling, _ in _candidates(kernel):
        for exponential in spoiling:
            found[exponential].append(overflow._replace(exponential=exponential))
    return found


def overflows(kernel: Kernel) -> Iterator[Overflow]:
    """Yields the overflows whose exponents nothing seems to bound."""
    for overflow, _, exponentials in _candidates(kernel):
        if _is_guarded(kernel, overflow):
            continue
        exponents = [_Exponent.of(kernel, exponential) for exponential in exponentials]
        if any(exponent.is_gaussian for exponent in exponents):
            continue
        if overflow.is_logistic or _has_opposites(exponents):
            yield overflow
        elif not any(exponent.may_be_bounded for exponent in exponents):
            yield overflow._replace(is_decay=all(exponent.is_negated for exponent in exponents))


def _candidates(kernel: Kernel) -> Iterator[_Candidate]:
    if not kernel.approximations.of("ex2"):
        return
    for quotient, dividend, divisor in _quotients(kernel):
        below = exponentials_behind(kernel, divisor)
        if above := exponentials_behind(kernel, dividend) if below else []:
            is_logistic = _adds_a_constant_to(kernel, divisor, above[0])
            argument = kernel.ranges.real(above[0].args[0], above[0].block)
            overflow = Overflow(quotient, divisor, above[0], argument, is_logistic)
            yield _Candidate(overflow, [term for term in above if term in below], above + below)
    for logarithm, operand, adds_one in _logarithms(kernel):
        is_inverse = not adds_one and _is_inverse(operand)
        total = inside(operand.args[-1]) if is_inverse else operand
        terms = exponentials_behind(kernel, total)
        if terms and (adds_one or _is_a_sum(kernel, total)) and not _is_saturated(kernel, logarithm):
            if adds_one:
                is_softplus = terms[0] in _factors(kernel, total)
            else:
                is_softplus = _adds_a_constant_to(kernel, total, terms[0])
            argument = kernel.ranges.real(terms[0].args[0], terms[0].block)
            overflow = Overflow(
                logarithm, total, terms[0], argument, is_softplus, is_logarithm=True, is_inverse=is_inverse
            )
            yield _Candidate(overflow, terms, terms)


def _is_inverse(value: Value) -> bool:
    return value.op == "rcp" or (value.op == "div" and value.args[0].op == "const")


def _factors(kernel: Kernel, product: Value) -> list[Value]:
    return list(floats_behind(kernel, product, lambda step: step.op in ("mul", "cvt")))


def _adds_a_constant_to(kernel: Kernel, total: Value, exponential: Value) -> bool:
    """True for `1 + exp(x)` and its square, and false for a sum of many exponentials that has an epsilon."""
    sums = (factor for factor in _factors(kernel, total) if factor.op in ("add", "fma"))
    offset = (addition for addition in sums if any(side.op == "const" for side in addition.args))
    return any(exponential in _factors(kernel, side) for addition in offset for side in addition.args)


def _is_a_sum(kernel: Kernel, total: Value) -> bool:
    """A product of exponentials, such as a price that compounds, is a quantity that has to fit a float anyway."""
    steps = floats_behind(kernel, total, lambda step: step.op in SCALINGS)
    return any((step.op in SUMS or is_loaded(step)) and exponentials_behind(kernel, step) for step in steps)


def _stored_before(kernel: Kernel, load: Value) -> list[Value]:
    """Returns what the kernel has written to the array that `load` reads."""
    reads = kernel.accesses_of.get(whole(load), ())
    arrays = {kernel.pointers.identity(array) for read in reads for array in kernel.aliasing.arrays(read)}
    kernel.budgets["floats"].spend(len(kernel.accesses) // 8)
    return [
        inside(data)
        for store in kernel.accesses
        if store.kind is not Kind.LOAD and store.value.order < load.order
        if not arrays.isdisjoint(map(kernel.pointers.identity, kernel.aliasing.arrays(store)))
        for data in store.data
    ]


def _logarithms(kernel: Kernel) -> Iterator[tuple[Value, Value, bool]]:
    """Yields the first step of each logarithm, its argument, and whether it is a `log1p`. Accurate ones count too."""
    for logarithm in kernel.approximations.logarithms():
        yield logarithm, inside(logarithm.args[0]), False
    for value in kernel.values_of("add", "mul", "unpack"):
        if value.op == "unpack":
            calls = _calls_on_its_line(kernel, value)
            if value.args[0].opcode.result_type == "f64" and not calls.isdisjoint(("log", "log1p", "log2", "log10")):
                yield value, inside(value.args[0]), "log1p" in calls
        elif value.opcode.type == "f32":
            # `log1pf` opens with a sum that rounds to zero, and `logf` by scaling a subnormal up.
            is_log1p = value.op == "add" and "rz" in value.opcode.qualifiers and value.args[1].real(32) == 1
            if is_log1p or (value.op == "mul" and value.args[1].real(32) == _SUBNORMAL_SCALE):
                yield value, inside(value.args[0]), is_log1p


def _is_saturated(kernel: Kernel, logarithm: Value) -> bool:
    """True if the logarithm goes into a minimum or a tanh, as in Mish, which make an infinity right again."""
    results = list(walk([logarithm], lambda value: filter(is_arithmetic, kernel.users[value]), _MOST_FOLLOWED))
    kernel.budgets["floats"].spend(len(results))
    lines = {value.instruction.location: value for value in results if value.instruction}
    return any(value.op in ("tanh", "min") and value.opcode.is_float for value in results) or any(
        not _calls_on_its_line(kernel, value).isdisjoint(("tanh", "tanhf")) for value in lines.values()
    )


def _calls_on_its_line(kernel: Kernel, value: Value) -> set[str]:
    line = kernel.source(value.instruction)
    return line.calls() if line else set()


class _Exponent(NamedTuple):
    may_be_bounded: bool
    """True if something is subtracted, which is taken to be the maximum, or if one term is a Gaussian's."""
    is_gaussian: bool
    """True for a square or a length times an unknown number, which is taken to be negative, as in a Gaussian."""
    is_negated: bool
    factors: frozenset[Value]
    """The factors that are not constants."""

    @staticmethod
    def of(kernel: Kernel, exponential: Value) -> "_Exponent":
        def is_product(step: Value) -> bool:
            return step.op in ("mul", "div", "neg") and len(set(step.args)) == len(step.args)

        def is_product_or_sum(step: Value) -> bool:
            return is_product(step) or step.op in ("add", "fma", "cvt")

        steps = list(floats_behind(kernel, exponential.args[0], is_product))
        factors = [step for step in steps if not is_product(step) and step.op != "const"]
        signs = [kernel.ranges.real(factor, exponential.block).has_one_sign for factor in factors]
        terms = list(floats_behind(kernel, exponential.args[0], is_product_or_sum))
        is_shifted = any(
            (term.op == "sub" and term.args[1].op != "const")
            or term.op in ("max", "min")
            or (term.op in ("add", "fma") and _is_negative(term.args[-1]))
            for term in terms
        )
        has_unknown_scale = any(step.op == "div" for step in steps) or not all(signs)
        may_be_bounded = is_shifted or (has_unknown_scale and any(map(_is_square, terms)))
        is_negated = sum(map(flips_sign, steps)) % 2 == 1
        return _Exponent(may_be_bounded, has_unknown_scale and any(signs), is_negated, frozenset(factors))


def _has_opposites(exponents: list[_Exponent]) -> bool:
    """True for `exp(d)` beside `exp(-d)`. One of the two exponents is positive, whatever `d` has had subtracted."""
    negated = {exponent.factors for exponent in exponents if exponent.is_negated}
    return any(exponent.factors in negated for exponent in exponents if not exponent.is_negated)


def _quotients(kernel: Kernel) -> Iterator[tuple[Value, Value, Value]]:
    for value in kernel.values_of("div", "rcp"):
        if not value.opcode.is_float:
            continue
        divisor = inside(value.args[-1])
        if value.op == "div":
            yield value, value.args[0], divisor
        for user in kernel.users[value] if _is_inverse(value) else ():
            if user.op in ("mul", "fma") and value in map(inside, user.args[:2]):
                yield user, user.args[inside(user.args[0]) is value], divisor


def _is_guarded(kernel: Kernel, overflow: Overflow) -> bool:
    """True if a branch or a select may skip the result where the exponent is large, as in `x > 20 ? x : ...`."""
    sources = list(floats_behind(kernel, overflow.exponential, lambda step: step.op in _EXPONENT_STEPS))
    if any(kernel.ranges.guards.on(source, Place(overflow.result.block)) for source in sources):
        return True
    if overflow.is_logarithm:
        # An accurate logarithm has selects of its own, so look for the test instead.
        return any(_is_compared(kernel, source) for source in sources[1:] if source.op != "const")
    following = [overflow.result]
    for _ in range(_MOST_STEPS_TO_A_SELECT):
        following = [user for value in following for user in kernel.users[value]][:_MOST_USERS_FOLLOWED]
        if any(user.op == "selp" and user.args[2].opcode.is_float for user in following):
            return True
    return False


def _is_compared(kernel: Kernel, value: Value) -> bool:
    forms = [value, *(user for user in kernel.users[value] if user.op in ("abs", "cvt"))]
    return any(user.op == "setp" for form in forms for user in kernel.users[form])


def _is_square(step: Value) -> bool:
    if step.op not in ("mul", "fma"):
        return False
    left, right = step.args[:2]
    orders = (left, right), (right, left)
    return left is right or any(scaled.op in ("mul", "neg") and plain in scaled.args for scaled, plain in orders)


def _is_negative(step: Value) -> bool:
    return step.op == "neg" or (step.op == "mul" and any(map(flips_sign, step.args)))
