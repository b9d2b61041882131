"""The overflows to report: those that nothing seems to bound, and those that a run has shown."""

from collections import defaultdict
from collections.abc import Iterator

from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.exponentials.exponents import MOST_FOLLOWED, Exponent, exponent_of, has_opposites
from ptxlint.analysis.patterns.exponentials.forms import Candidate, Form, Overflow, find_candidates
from ptxlint.analysis.patterns.exponentials.infinities import has_only_exponentials, is_accumulated
from ptxlint.analysis.patterns.exponentials.protections import is_guarded, is_saturated


def spoiled_results(kernel: Kernel) -> dict[Value, list[Overflow]]:
    """Returns, for each exponential, the results that are wrong if it is infinite."""
    found = defaultdict(list)
    for overflow, spoiling, _ in _unsaturated(kernel):
        for exponential in spoiling:
            found[exponential.value].append(overflow._replace(exponential=exponential))
    return found


def overflows(kernel: Kernel) -> Iterator[Overflow]:
    """Yields the overflows whose exponents nothing seems to bound."""
    for overflow, _, exponentials in _unsaturated(kernel):
        exponents = [exponent_of(kernel, exponential) for exponential in exponentials]
        if any(exponent.is_gaussian for exponent in exponents) or is_guarded(kernel, overflow):
            continue
        overflow = overflow._replace(is_hyperbolic=has_opposites(exponents))
        overflow = overflow._replace(is_doubtful=_is_doubtful(kernel, overflow, exponents))
        is_masked_decay = overflow.form is Form.MASK and exponents[0].is_between_elements
        if overflow.is_logistic or is_masked_decay or overflow.is_hyperbolic:
            yield overflow
        elif not any(exponent.may_be_bounded for exponent in exponents):
            yield overflow._replace(is_decay=all(exponent.is_negated for exponent in exponents))


def _is_doubtful(kernel: Kernel, overflow: Overflow, exponents: list[Exponent]) -> bool:
    """Accurate exponentials fill the formulas of physics, whose exponents have bounds that the code does not show."""
    exponential = overflow.exponential
    if exponential.is_approximate or exponential.bits == 16:
        return False
    exponent = exponent_of(kernel, exponential)
    if not exponent.varies or (exponential.bits == 64 and not (overflow.is_logistic and exponent.may_be_steep)):
        return True
    if overflow.is_logistic or overflow.is_hyperbolic or overflow.form is Form.MASK:
        return False
    if overflow.form is Form.UNDERFLOW:
        # One that comes by way of an array belongs to another formula.
        return exponential.value not in behind(overflow.result, is_arithmetic, MOST_FOLLOWED)
    if _is_a_ratio_of_few(kernel, overflow, exponents):
        return True
    is_pure = overflow.form is Form.DIFFERENCE or has_only_exponentials(kernel, overflow.total)
    return all(other.is_negated for other in exponents) or not is_pure


def _is_a_ratio_of_few(kernel: Kernel, overflow: Overflow, exponents: list[Exponent]) -> bool:
    """True for `p / (p + q)`, which may as well compare two rates as be a softmax of scores."""
    is_ratio = overflow.form in (Form.QUOTIENT, Form.RECIPROCAL)
    has_several = len({exponent.factors for exponent in exponents}) > 1
    return is_ratio and has_several and not is_accumulated(kernel, overflow.total)


def _unsaturated(kernel: Kernel) -> Iterator[Candidate]:
    for candidate in find_candidates(kernel):
        if candidate.overflow.form is not Form.LOGARITHM or not is_saturated(kernel, candidate.overflow.result):
            yield candidate
