"""Exponentials that may be infinite, where the infinity spoils a result that its type could hold.

    e / (1 + e)               infinity over infinity, as in a softmax
    log(1 + e)                the logarithm of infinity, as in a softplus
    e * s * s, s = 1 / (1 + e)    infinity times the zero that it has made itself
    (x < 0) * e               infinity times a mask
    exp(a) * exp(-b)          infinity times an underflow
    cosh(x) - sinh(x)         infinity less infinity

Each form is looked for backwards from its last step, through the sums and products that keep an infinity.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.float_sources import SCALINGS, SUMS, floats_behind, is_from_integer, range_of
from ptxlint.analysis.ir.values import Op, Value, inside, is_arithmetic, is_loaded, whole
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.exponential_calls import Exponential, find_exponentials
from ptxlint.analysis.patterns.exponents import Exponent, describe_exponent, has_opposites
from ptxlint.analysis.ranges.guards import Place, Relation
from ptxlint.ptx.opcodes import Kind

_LARGEST_FLOAT = 2.0**128
_SUBNORMAL_SCALE = 2.0**23
_MOST_FOLLOWED = 150
_MOST_STEPS_TO_A_SELECT = 3
_MOST_USERS_FOLLOWED = 8
_EXPONENT_STEPS = ("mul", "div", "add", "sub", "fma", "neg", "abs", "cvt")
_KEEPING_INFINITY = SCALINGS | SUMS | {"copysign"}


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
    is_decay: bool = False
    """True if each exponent is the negative of unknown data. For positive data the sum underflows instead."""
    is_inverse: bool = False
    """True if the logarithm is that of 1 over `total`."""
    is_doubtful: bool = False
    """True if ordinary inputs may well keep the exponent small. See `_is_doubtful`."""


class _Candidate(NamedTuple):
    overflow: Overflow
    spoiling: list[Exponential]
    """The exponentials that each spoil the result alone."""
    exponentials: list[Exponential]


def _unbounded_exponentials(kernel: Kernel) -> dict[Value, Exponential]:
    return {
        value: exponential
        for value, exponential in find_exponentials(kernel, kernel.approximations).items()
        if exponential.exponent(kernel).high >= exponential.threshold and not _is_bounded_as_a_half(kernel, exponential)
    }


def _is_bounded_as_a_half(kernel: Kernel, exponential: Exponential) -> bool:
    """Ranges are not followed through 16-bit floats, so any clamp or choice among those counts as a bound."""
    steps = floats_behind(kernel, exponential.argument, lambda step: step.op in _EXPONENT_STEPS)
    return any(step.op in ("min", "max", "abs", "selp") and "16" in step.opcode.type for step in steps)


def exponentials_behind(kernel: Kernel, value: Value) -> list[Exponential]:
    """Returns the exponentials that may be infinite, and would make `value` so, also by way of an array."""
    exponentials = kernel.once(_unbounded_exponentials)

    def passes(step: Value) -> bool:
        is_followed = step.op in _KEEPING_INFINITY and step in kernel.once(_after_exponentials)
        return is_followed and step not in exponentials and range_of(kernel, step).magnitude >= _LARGEST_FLOAT

    def sources(step: Value) -> list[Value]:
        if is_loaded(step):
            return kernel.once(_stored_before, step) if step in kernel.once(_after_exponentials) else []
        return [source for source in floats_behind(kernel, step, passes) if source in exponentials or is_loaded(source)]

    return [exponentials[step] for step in walk([inside(value)], sources) if step in exponentials]


def _after_exponentials(kernel: Kernel) -> set[Value]:
    """All that is computed from an unbounded exponential, or loaded from an array that has been given one."""

    def following(value: Value) -> list[Value]:
        users = kernel.users[value]
        kernel.budgets["floats"].spend(1)
        stores = (store for user in users for store in kernel.accesses_of.get(user, ()) if store.kind is not Kind.LOAD)
        arrays = {kernel.pointers.identity(array) for store in stores for array in kernel.aliasing.arrays(store)}
        loaded = [load for array in arrays for load in loads.pop(array, ())]
        return [*(user for user in users if user not in kernel.accesses_of), *loaded]

    loads: dict[object, list[Value]] = defaultdict(list)
    for access in kernel.accesses:
        for array in kernel.aliasing.arrays(access) if access.kind is Kind.LOAD else ():
            loads[kernel.pointers.identity(array)].append(access.value)
    return set(walk(kernel.once(_unbounded_exponentials), following))


def spoiled_results(kernel: Kernel) -> dict[Value, list[Overflow]]:
    """Returns, for each exponential, the results that are wrong if it is infinite."""
    found = defaultdict(list)
    for overflow, spoiling, _ in _candidates(kernel):
        for exponential in spoiling:
            found[exponential.value].append(overflow._replace(exponential=exponential))
    return found


def overflows(kernel: Kernel) -> Iterator[Overflow]:
    """Yields the overflows whose exponents nothing seems to bound."""
    for overflow, _, exponentials in _candidates(kernel):
        exponents = [_exponent(kernel, exponential) for exponential in exponentials]
        if any(exponent.is_gaussian for exponent in exponents) or _is_guarded(kernel, overflow):
            continue
        overflow = overflow._replace(is_doubtful=_is_doubtful(kernel, overflow, exponents))
        is_masked_decay = overflow.form is Form.MASK and exponents[0].is_between_elements
        if overflow.is_logistic or is_masked_decay or has_opposites(exponents):
            yield overflow
        elif not any(exponent.may_be_bounded for exponent in exponents):
            yield overflow._replace(is_decay=all(exponent.is_negated for exponent in exponents))


def _is_doubtful(kernel: Kernel, overflow: Overflow, exponents: list[Exponent]) -> bool:
    """Accurate exponentials fill the formulas of physics, whose exponents have bounds that the code does not show."""
    exponential = overflow.exponential
    if exponential.is_approximate or exponential.bits == 16:
        return False
    exponent = _exponent(kernel, exponential)
    if not exponent.varies or (exponential.bits == 64 and not (overflow.is_logistic and exponent.may_be_steep)):
        return True
    if overflow.is_logistic or has_opposites(exponents) or overflow.form in (Form.MASK, Form.UNDERFLOW):
        return False
    is_pure = overflow.form is Form.DIFFERENCE or _has_only_exponentials(kernel, overflow.total)
    return all(other.is_negated for other in exponents) or not is_pure


def _has_only_exponentials(kernel: Kernel, total: Value) -> bool:
    """True for the sum of a softmax, and false for a formula in which an exponential is one term among others."""
    after, exponentials = kernel.once(_after_exponentials), kernel.once(_unbounded_exponentials)

    def operands(step: Value) -> Iterable[Value]:
        if step in exponentials or step not in after:
            return ()
        if is_loaded(step):
            return filter(after.__contains__, kernel.once(_stored_before, step))
        return map(inside, step.args[:1] if step.op == "shfl" else data_of(step))

    # An accurate exponential is scaled by a power of two, which a shift makes.
    return all(step in after or step.op in ("const", "shl", "undefined") for step in walk([total], operands))


def _exponent(kernel: Kernel, exponential: Exponential) -> Exponent:
    return kernel.once(describe_exponent, exponential)


def _candidates(kernel: Kernel) -> Iterator[_Candidate]:
    if kernel.once(_unbounded_exponentials):
        yield from _in_quotients(kernel)
        yield from _in_logarithms(kernel)
        yield from _in_products(kernel)
        yield from _in_differences(kernel)


def _float_steps(kernel: Kernel, *ops: Op) -> list[Value]:
    after = kernel.once(_after_exponentials)
    return [value for value in kernel.values_of(*ops) if value.opcode.is_float and value in after]


def _in_quotients(kernel: Kernel) -> Iterator[_Candidate]:
    for division in _float_steps(kernel, "div"):
        yield from _over_infinity(kernel, Form.QUOTIENT, division, division.args[0], inside(division.args[1]))


def _over_infinity(kernel: Kernel, form: Form, result: Value, dividend: Value, divisor: Value) -> Iterator[_Candidate]:
    below = exponentials_behind(kernel, divisor)
    above = exponentials_behind(kernel, dividend) if below else []
    if not above:
        return
    logistic = next((term for term in below if _adds_a_constant_to(kernel, divisor, term.value)), None)
    is_logistic = logistic is not None and any(_grow_together(kernel, term, logistic) for term in above)
    # A gate, `1 / (1 + exp(g))`, on an exponential of something else takes two overflows to go wrong.
    if is_logistic or logistic is None or len(below) > 1:
        overflow = Overflow(form, result, divisor, logistic if logistic and is_logistic else above[0], is_logistic)
        yield _Candidate(overflow, [term for term in above if term in below], above + below)


def _grow_together(kernel: Kernel, one: Exponential, other: Exponential) -> bool:
    return one is other or _exponent(kernel, one).is_like(_exponent(kernel, other))


def _in_logarithms(kernel: Kernel) -> Iterator[_Candidate]:
    for logarithm, operand, adds_one in _logarithms(kernel):
        is_inverse = not adds_one and _is_inverse(operand)
        total = inside(operand.args[-1]) if is_inverse else operand
        terms = exponentials_behind(kernel, total)
        if terms and (adds_one or _is_a_sum(kernel, total)) and not _is_saturated(kernel, logarithm):
            if adds_one:
                is_softplus = terms[0].value in _factors(kernel, total)
            else:
                is_softplus = _adds_a_constant_to(kernel, total, terms[0].value)
            overflow = Overflow(Form.LOGARITHM, logarithm, total, terms[0], is_softplus, is_inverse=is_inverse)
            yield _Candidate(overflow, terms, terms)


def _in_products(kernel: Kernel) -> Iterator[_Candidate]:
    for product in _float_steps(kernel, "mul", "fma"):
        left, right = map(inside, product.args[:2])
        for large, small in ((left, right), (right, left)):
            if small.op == "const" or small is large or not (terms := exponentials_behind(kernel, large)):
                continue
            for factor in _factors(kernel, small):
                if factor.op in ("rcp", "div"):
                    form = Form.QUOTIENT if factor is small else Form.RECIPROCAL
                    yield from _over_infinity(kernel, form, product, large, inside(factor.args[-1]))
                elif _is_a_mask(kernel, factor):
                    yield _Candidate(Overflow(Form.MASK, product, factor, terms[0]), [], terms[:1])
                elif decay := _as_decay(kernel, factor, terms[0]):
                    yield _Candidate(Overflow(Form.UNDERFLOW, product, factor, terms[0]), [], [terms[0], decay])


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


def _as_decay(kernel: Kernel, factor: Value, growth: Exponential) -> Exponential | None:
    """Returns the `exp(-b)` that `factor` is, if `growth` is an `exp(a)`."""
    decay = kernel.once(_unbounded_exponentials).get(factor)
    is_opposed = decay and _exponent(kernel, decay).is_negated and not _exponent(kernel, growth).is_negated
    return decay if is_opposed else None


def _in_differences(kernel: Kernel) -> Iterator[_Candidate]:
    for difference in _float_steps(kernel, "sub", "fma"):
        *firsts, second = map(inside, difference.args)
        if difference.op == "fma" and second.op != "neg":
            continue
        terms = [term for side in firsts for term in exponentials_behind(kernel, side)]
        subtracted = exponentials_behind(kernel, second) if terms else []
        # `exp(x) - exp(-x)` has only one infinity at a time.
        pairs = ([term, other] for term in terms for other in subtracted)
        pair = next((pair for pair in pairs if not has_opposites([_exponent(kernel, term) for term in pair])), None)
        if pair and _has_no_other_input(kernel, difference, pair):
            yield _Candidate(Overflow(Form.DIFFERENCE, difference, second, pair[0]), [], pair)


def _has_no_other_input(kernel: Kernel, value: Value, exponentials: list[Exponential]) -> bool:
    """In `a * exp(x) - b * exp(x)` nothing cancels, so the true result overflows too."""

    def inputs(start: Value) -> set[Value]:
        sources = behind(start, is_arithmetic, _MOST_FOLLOWED)
        return {source for source in sources if source.op == "param" or is_loaded(source)}

    return inputs(value) <= {source for exponential in exponentials for source in inputs(exponential.argument)}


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
    """True for a constant other than zero. That of a half is converted from an integer or a float."""
    constant = value.args[0] if value.op == "cvt" else value
    return constant.op == "const" and constant.number != 0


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


def _is_guarded(kernel: Kernel, overflow: Overflow) -> bool:
    """True if a branch or a select may skip the result where the exponent is large, as in `x > 20 ? x : ...`."""
    place, guards, exponential = Place(overflow.result.block), kernel.ranges.guards, overflow.exponential
    sources = list(floats_behind(kernel, exponential.argument, lambda step: step.op in _EXPONENT_STEPS))
    sources = [source for source in sources if source.op != "const"]
    if _has_a_tested_exponent(kernel, exponential, sources, place) or any(map(_chooses_a_sign, sources)):
        return True
    results = walk([exponential.value], lambda value: filter(is_arithmetic, kernel.users[value]), _MOST_FOLLOWED)
    if any(_excludes_infinity(relation) for result in results for relation in guards.on(result, place)):
        return True
    if overflow.form is Form.LOGARITHM:
        # An accurate logarithm has selects of its own, so look for the test instead.
        return any(_is_compared(kernel, source, exponential) for source in sources)
    following = [overflow.result]
    for _ in range(_MOST_STEPS_TO_A_SELECT):
        following = [user for value in following for user in kernel.users[value]][:_MOST_USERS_FOLLOWED]
        if any(user.op == "selp" and _may_discard(user, overflow) for user in following):
            return True
    return False


def _has_a_tested_exponent(kernel: Kernel, exponential: Exponential, sources: list[Value], place: Place) -> bool:
    """A cut-off on one term of `d - k * r` bounds nothing, unless it is a constant or another of the terms."""
    factors = set(floats_behind(kernel, exponential.argument, lambda step: step.op in SCALINGS))
    for source in sources:
        magnitudes = (user for user in kernel.users[source] if user.op == "abs")
        for tested in (source, *magnitudes):
            for relation in kernel.ranges.guards.on(tested, place):
                is_bound = source in factors or relation.other.op == "const" or relation.other in sources
                if is_bound and relation.comparison != "ne":
                    return True
    return False


def _chooses_a_sign(value: Value) -> bool:
    """True for `x > 0 ? -x : x`, whose range is lost since the negation comes before the choice."""
    if value.op != "selp":
        return False
    first, second = map(inside, value.args[:2])
    return any(side.op == "neg" and other in side.args for side, other in ((first, second), (second, first)))


def _excludes_infinity(relation: Relation) -> bool:
    is_infinite = relation.other.real(relation.test.opcode.bits) == math.inf
    return relation.test.opcode.is_float and (relation.comparison in ("lt", "le") or is_infinite)


def _may_discard(select: Value, overflow: Overflow) -> bool:
    """A mask may come from indices, and so may the select that backs it up."""
    return select.args[2].opcode.is_float or overflow.form is Form.MASK


def _is_compared(kernel: Kernel, value: Value, exponential: Exponential) -> bool:
    """The tests by which an accurate exponential picks its own special cases do not count."""
    forms = [value, *(user for user in kernel.users[value] if user.op in ("abs", "cvt"))]
    tests = (user for form in forms for user in kernel.users[form] if user.op == "setp")
    return any(not exponential.has_test(kernel, test) for test in tests)
