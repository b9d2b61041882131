"""Whether the code already keeps an overflow from its result: by a branch, a select, or a function that saturates."""

import math

from ptxlint.analysis.float_sources import SCALINGS, floats_behind
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, inside, is_arithmetic
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.exponential_calls import Exponential
from ptxlint.analysis.patterns.exponentials.exponents import MOST_FOLLOWED, exponent_of
from ptxlint.analysis.patterns.exponentials.forms import Form, Overflow, calls_on_its_line, inputs_of
from ptxlint.analysis.patterns.exponentials.infinities import EXPONENT_STEPS, after_exponentials, exponentials_behind
from ptxlint.analysis.ranges.guards import Place, Relation

_MOST_STEPS_TO_A_SELECT = 3
_MOST_USERS_FOLLOWED = 8
_TO_A_WORD = ("unpack", "part", "and")


def is_saturated(kernel: Kernel, logarithm: Value) -> bool:
    """True if the logarithm goes into a minimum or a tanh, as in Mish, which make an infinity right again."""
    results = list(walk([logarithm], lambda value: filter(is_arithmetic, kernel.users[value]), MOST_FOLLOWED))
    kernel.budgets["floats"].spend(len(results))
    lines = {value.instruction.location: value for value in results if value.instruction}
    return any(value.op in ("tanh", "min") and value.opcode.is_float for value in results) or any(
        not calls_on_its_line(kernel, value).isdisjoint(("tanh", "tanhf")) for value in lines.values()
    )


def is_guarded(kernel: Kernel, overflow: Overflow) -> bool:
    """True if a branch or a select may skip the result where the exponent is large, as in `x > 20 ? x : ...`."""
    place, guards, exponential = Place(overflow.result.block), kernel.ranges.guards, overflow.exponential
    sources = list(floats_behind(kernel, exponential.argument, lambda step: step.op in EXPONENT_STEPS))
    sources = [source for source in sources if source.op != "const"]
    if _has_a_tested_exponent(kernel, exponential, sources, place) or any(map(_chooses_a_sign, sources)):
        return True
    results = walk([exponential.value], lambda value: filter(is_arithmetic, kernel.users[value]), MOST_FOLLOWED)
    if any(_excludes_infinity(result, relation) for result in results for relation in guards.on(result, place)):
        return True
    if _has_tested_bits(kernel, overflow):
        return True
    if overflow.form is Form.LOGARITHM:
        # An accurate logarithm has selects of its own, so look for the test instead.
        return any(_is_compared(kernel, source, exponential) for source in sources)
    if any(user.op in ("min", "max") for user in kernel.users[overflow.result]):
        # These return their other operand for a NaN.
        return True
    following = [overflow.result]
    for _ in range(_MOST_STEPS_TO_A_SELECT):
        following = [user for value in following for user in kernel.users[value]][:_MOST_USERS_FOLLOWED]
        if any(user.op == "selp" and _may_discard(kernel, user, overflow) for user in following):
            return True
    return False


def _has_a_tested_exponent(kernel: Kernel, exponential: Exponential, sources: list[Value], place: Place) -> bool:
    """A cut-off on one term of `d - k * r` bounds nothing, unless it is a constant or another of the terms.

    Nor does a constant one where a run-time number scales the sum, or where the exponent's range has allowed for it.
    """
    factors = set(floats_behind(kernel, exponential.argument, lambda step: step.op in SCALINGS))
    terms = [source for source in sources if source.op not in EXPONENT_STEPS]
    is_plain_sum = len(terms) > 1 and len(exponent_of(kernel, exponential).factors) == 1
    for source in sources:
        magnitudes = (user for user in kernel.users[source] if user.op == "abs")
        for tested in (source, *magnitudes):
            for relation in kernel.ranges.guards.on(tested, place):
                is_cut_off = relation.other.op == "const" and (
                    is_plain_sum or source not in terms or tested.op == "abs"
                )
                is_bound = is_cut_off or source in factors or relation.other in sources
                if is_bound and relation.comparison != "ne":
                    return True
    return False


def _has_tested_bits(kernel: Kernel, overflow: Overflow) -> bool:
    """CUDA 12's `asinh` tells a huge double by comparing its upper word as an integer."""
    tests = (test for condition in kernel.gates.conditions_before(overflow.result) for test in comparisons(condition))
    words = (test.args[0] for test in tests if not test.opcode.is_float)
    steps = (step for word in words for step in behind(word, lambda step: step.op in _TO_A_WORD))
    doubles = (step.args[0] for step in steps if step.op == "unpack")
    return any(overflow.exponential in exponentials_behind(kernel, double) for double in doubles)


def _chooses_a_sign(value: Value) -> bool:
    """True for `x > 0 ? -x : x` and `min(x, -x)`, whose range is lost since the negation comes before the choice."""
    if value.op not in ("selp", "min", "max"):
        return False
    first, second = map(inside, value.args[:2])
    return any(side.op == "neg" and other in side.args for side, other in ((first, second), (second, first)))


def _excludes_infinity(result: Value, relation: Relation) -> bool:
    """A reciprocal shows an infinity by being zero."""
    is_infinite = relation.other.real(relation.test.opcode.bits) == math.inf
    is_not_zero = result.op in ("rcp", "div") and relation.comparison in ("gt", "ge", "ne")
    return relation.test.opcode.is_float and (relation.comparison in ("lt", "le") or is_infinite or is_not_zero)


def _may_discard(kernel: Kernel, select: Value, overflow: Overflow) -> bool:
    """True if it tests what the exponent rests on. A mask may come from indices, and so may its select."""
    test = select.args[2]
    shares_an_input = not inputs_of(test).isdisjoint(inputs_of(overflow.exponential.argument))
    is_related = shares_an_input or test in kernel.once(after_exponentials)
    return (test.opcode.is_float and is_related) or overflow.form is Form.MASK


def _is_compared(kernel: Kernel, value: Value, exponential: Exponential) -> bool:
    """The tests by which an accurate exponential picks its own special cases do not count."""
    forms = [value, *(user for user in kernel.users[value] if user.op in ("abs", "cvt"))]
    tests = (user for form in forms for user in kernel.users[form] if user.op == "setp")
    return any(not exponential.has_test(kernel, test) for test in tests)
