"""Why a float has the range that it has: the step that gives it either sign, or lets it grow without bound.

A range says what is possible, and unknown data may be anything. These say what the code itself makes likely.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.analysis.ir.walk import data_of, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.ranges.guards import Place
from ptxlint.analysis.ranges.intervals import Interval, add

LARGEST_EXPONENT = 128
"""`ex2` of this is infinite in float32."""
_SMALL = 1 << 16
_SCALINGS: frozenset[Op] = frozenset(("mul", "div", "neg", "cvt", "selp", "phi"))
_SUMS: frozenset[Op] = frozenset(("add", "sub", "fma", "mad", "abs", "max", "sqrt", "shfl"))


class Overflow(NamedTuple):
    """A quotient whose two sides may both be infinite."""

    quotient: Value
    divisor: Value
    exponential: Value
    argument: Interval
    """Of the `ex2`."""
    is_logistic: bool
    """True if one exponential stands on both sides, beside a constant."""
    is_decay: bool
    """True if each exponent is the negative of unknown data, which is harmless for a distance or an energy."""


def signed_step(kernel: Kernel, value: Value, *, with_offsets: bool) -> Value | None:
    """A difference, a sine or a small range around zero, of which `value` is a multiple.

    `with_offsets` also takes `x - 0.5` and a difference of integers, which often only move a positive number.
    """

    def may_be_negative(step: Value) -> bool:
        return _range(kernel, step).low < 0

    for step in _behind(kernel, value, lambda it: it.op in _SCALINGS and may_be_negative(it) and not it.is_loop_phi):
        if step.opcode.result_type in ("f32", "f64") and may_be_negative(step):
            is_difference = step.op == "sub" and all(side.op != "const" for side in step.args)
            is_difference |= with_offsets and _is_offset(step)
            is_centred = step.op in ("add", "sub", "fma", "sin", "cos") or _is_converted_index(kernel, step)
            if is_difference or (is_centred and kernel.ranges.real(step, step.block).magnitude <= _SMALL):
                return step
    return None


def growing_step(kernel: Kernel, value: Value, limit: float) -> Value | None:
    """An index, an unbounded integer or a running sum, with which `value` can pass `limit`."""

    def is_large(step: Value) -> bool:
        return _range(kernel, step).magnitude > limit

    steps = list(_behind(kernel, value, lambda it: it.op in _SCALINGS | _SUMS and is_large(it)))
    if any(map(_is_share_of_a_count, steps)):
        return None
    for step in steps:
        if _is_from_integer(step) and (is_large(step) or _is_converted_index(kernel, step)):
            return step
        if step.op == "add" and any(side.is_loop_phi and step in side.args for side in step.args):
            return step
    return None


def distance_from_one(kernel: Kernel, value: Value, at: Block) -> Interval | None:
    """The `x` of `1 + x`, unless that is a whole number."""
    total = inside(value)
    if total.op not in ("add", "sub", "fma") or total.opcode.type != "f32":
        return None
    addends = total.args[2:] if total.op == "fma" else total.args[:1] if total.op == "sub" else total.args
    rest = [inside(operand) for operand in total.args if operand.real(32) != 1]
    if not any(addend.real(32) == 1 for addend in addends) or all(map(_is_from_integer, rest)):
        return None
    return add(kernel.ranges.real(total, at), Interval(-1.0, -1.0))


def exponentials_behind(kernel: Kernel, value: Value) -> list[Value]:
    """The user's `ex2`s that may be infinite, and would make `value` so."""

    def is_unbounded(step: Value) -> bool:
        return _range(kernel, step).magnitude >= 2.0**LARGEST_EXPONENT

    steps = _behind(kernel, value, lambda it: it.op in _SCALINGS | _SUMS and is_unbounded(it))
    return [it for it in steps if it.op == "ex2" and is_unbounded(it) and kernel.approximations.is_the_users(it)]


def overflowing_quotients(kernel: Kernel) -> dict[Value, list[Overflow]]:
    """For each exponential, the quotients whose two sides are infinite if it is."""
    found = defaultdict(list)
    for overflow, above, below in _exponential_quotients(kernel):
        for exponential in set(above) & set(below):
            found[exponential].append(overflow._replace(exponential=exponential))
    return found


def overflows(kernel: Kernel) -> Iterator[Overflow]:
    """Those whose exponents nothing seems to bound."""
    for overflow, above, below in _exponential_quotients(kernel):
        if _is_guarded(kernel, overflow.quotient, above[0]):
            continue
        exponents, is_logistic = [_Exponent.of(kernel, each) for each in above + below], overflow.is_logistic
        if not any(each.is_gaussian or (each.may_be_bounded and not is_logistic) for each in exponents):
            yield overflow._replace(is_decay=not is_logistic and all(each.is_negated for each in exponents))


def _exponential_quotients(kernel: Kernel) -> Iterator[tuple[Overflow, list[Value], list[Value]]]:
    """Each with the exponentials behind its dividend, and those behind its divisor."""
    if not kernel.approximations.of("ex2"):
        return
    for quotient, dividend, divisor in _quotients(kernel):
        below = exponentials_behind(kernel, divisor)
        if above := exponentials_behind(kernel, dividend) if below else []:
            adds_constant = divisor.op in ("add", "fma") and any(side.op == "const" for side in divisor.args)
            is_logistic = adds_constant and above[0] in below and above[0].block.loop is quotient.block.loop
            argument = kernel.ranges.real(above[0].args[0], above[0].block)
            yield Overflow(quotient, divisor, above[0], argument, is_logistic, False), above, below


class _Exponent(NamedTuple):
    may_be_bounded: bool
    """True if something is subtracted, which is taken to be the maximum, or if one term is a Gaussian's."""
    is_gaussian: bool
    """True for a square or a length times an unknown number, which is taken to be negative, as in a Gaussian."""
    is_negated: bool

    @staticmethod
    def of(kernel: Kernel, exponential: Value) -> "_Exponent":
        def is_product(step: Value) -> bool:
            return step.op in ("mul", "div", "neg") and len(set(step.args)) == len(step.args)

        steps = list(_behind(kernel, exponential.args[0], is_product))
        factors = [step for step in steps if not is_product(step) and step.op != "const"]
        signs = [kernel.ranges.real(factor, exponential.block).has_one_sign for factor in factors]
        terms = list(_behind(kernel, exponential.args[0], lambda it: is_product(it) or it.op in ("add", "fma", "cvt")))
        is_shifted = any(
            (term.op == "sub" and term.args[1].op != "const")
            or term.op in ("max", "min")
            or (term.op in ("add", "fma") and _is_negative(term.args[-1]))
            for term in terms
        )
        has_unknown_scale = any(step.op == "div" for step in steps) or not all(signs)
        may_be_bounded = is_shifted or (has_unknown_scale and any(map(_is_square, terms)))
        return _Exponent(may_be_bounded, has_unknown_scale and any(signs), sum(map(_flips_sign, steps)) % 2 == 1)


def _quotients(kernel: Kernel) -> Iterator[tuple[Value, Value, Value]]:
    for value in kernel.values_of("div", "rcp"):
        if value.op == "div" and value.opcode.is_float and len(value.args) == 2:
            inverse, divisor = value.args[0].op == "const", inside(value.args[1])
            yield value, value.args[0], divisor
        else:
            inverse, divisor = value.op == "rcp", inside(value.args[0])
        for user in kernel.users[value] if inverse else ():
            if user.op in ("mul", "fma") and value in map(inside, user.args[:2]):
                yield user, user.args[inside(user.args[0]) is value], divisor


def _is_guarded(kernel: Kernel, quotient: Value, exponential: Value) -> bool:
    """True if a branch or a select may skip the quotient where the exponent is large, as in `x > 20 ? x : ...`."""
    sources = _behind(kernel, exponential, lambda it: it.op in ("ex2", "mul", "add", "neg"))
    if any(kernel.ranges.guards.on(source, Place(quotient.block)) for source in sources):
        return True
    following = [quotient]
    for _ in range(3):
        following = [user for value in following for user in kernel.users[value]][:8]
        if any(user.op == "selp" and user.args[2].opcode.is_float for user in following):
            return True
    return False


def _range(kernel: Kernel, step: Value) -> Interval:
    return kernel.ranges.real(step, step.block, step.opcode.result_bits)


def _behind(kernel: Kernel, value: Value, passes: Callable[[Value], bool]) -> Iterator[Value]:
    """The floats that `value` is computed from, nearest first. A divisor is not followed."""

    def operands(step: Value) -> Iterable[Value]:
        if _is_from_integer(step) or not passes(step):
            return ()
        kernel.budgets["floats"].spend(2)
        return map(inside, step.args[:1] if step.op in ("div", "shfl") else data_of(step))

    return walk([inside(value)], operands)


def _is_from_integer(step: Value) -> bool:
    return step.op == "cvt" and not step.opcode.is_float


def _is_converted_index(kernel: Kernel, step: Value) -> bool:
    return _is_from_integer(step) and kernel.ranges.integer(step.args[0], step.block).is_index


def _is_offset(step: Value) -> bool:
    if _is_from_integer(step):
        return step.args[0].op == "sub"
    return step.op == "add" and any(map(_flips_sign, step.args))


def _is_share_of_a_count(step: Value) -> bool:
    """As in `2 * pi * i / n`."""
    return step.op in ("div", "rcp") and _is_from_integer(inside(step.args[-1]))


def _is_square(step: Value) -> bool:
    if step.op not in ("mul", "fma"):
        return False
    a, b = step.args[:2]
    return a is b or any(x.op in ("mul", "neg") and y in x.args for x, y in ((a, b), (b, a)))


def _flips_sign(step: Value) -> bool:
    return step.op == "neg" or (step.real(32) or 0) < 0


def _is_negative(step: Value) -> bool:
    return step.op == "neg" or (step.op == "mul" and any(map(_flips_sign, step.args)))
