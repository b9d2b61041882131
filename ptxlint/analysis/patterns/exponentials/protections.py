"""Whether the code already keeps an overflow from its result: by a branch, a select, or a function that saturates."""

import math

from ptxlint.analysis.float_sources import SCALINGS, floats_behind
from ptxlint.analysis.ir.values import Value, inside, is_arithmetic
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.exponential_calls import Exponential
from ptxlint.analysis.patterns.exponentials.forms import Form, Overflow, calls_on_its_line
from ptxlint.analysis.patterns.exponentials.infinities import EXPONENT_STEPS
from ptxlint.analysis.ranges.guards import Place, Relation

_MOST_FOLLOWED = 150
_MOST_STEPS_TO_A_SELECT = 3
_MOST_USERS_FOLLOWED = 8


def is_saturated(kernel: Kernel, logarithm: Value) -> bool:
    """True if the logarithm goes into a minimum or a tanh, as in Mish, which make an infinity right again."""
    results = list(walk([logarithm], lambda value: filter(is_arithmetic, kernel.users[value]), _MOST_FOLLOWED))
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
