"""Which inputs a term grows with, and how large the host lets it become.

    (rows + 15) / 16            grows with `rows`, by 1/16
    min(n, 2048)                grows with `n`, up to 2,048
    n / items                   is not known to grow

A comparison of an input is taken to clamp it wherever it stands before the launch, since a flag or a function that is
not followed may carry its outcome. It does not where the path shows that the input is on its larger side.
"""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import product
from typing import NamedTuple

from ptxlint.inputs.cuda.launches.terms import (
    Fact,
    Operation,
    Origin,
    Path,
    Role,
    Term,
    Unknown,
    inputs,
    is_input,
    simple_facts,
    sources,
    unknowns,
)

_COMPARISONS = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
"""Each with its mirror image."""
_MOST_SUMMANDS = 16
_DEEPEST = 40


class Growth(NamedTuple):
    """A summand that is about `scale` times the product of `inputs`."""

    inputs: tuple[Unknown, ...]
    scale: Fraction = Fraction(1)
    most: Fraction | None = None
    """What a `min`, a mask or a narrow type keeps it to."""
    facts: Path = ()
    """What holds where a ternary or an `if` chose it."""

    def times(self, number: Fraction) -> "Growth":
        return self._replace(scale=self.scale * number, most=self.most and self.most * number)

    def at_most(self, number: int | float) -> "Growth":
        return self._replace(most=Fraction(number) if self.most is None else min(self.most, Fraction(number)))


def note_comparison(test: Term | None) -> None:
    if not (isinstance(test, Operation) and test.operator in _COMPARISONS):
        return
    left, right = test.operands
    _note_limit(test, left, right, test.operator)
    _note_limit(test, right, left, _COMPARISONS[test.operator])


def _note_limit(test: Operation, own: Term, other: Term, operator: str) -> None:
    """`test` reads `own operator other`."""
    if isinstance(own, int | float) or not _may_limit(operator, own, other):
        return
    exceeds = Fact(test, operator in (">", ">=", "!="))
    summands, on_other_side = growths(own), inputs(other)
    for source in inputs(own):
        scales = [growth.scale for growth in summands if source in growth.inputs]
        if source in on_other_side:
            continue
        if scales and isinstance(other, int | float):
            # `n < 1025` and `n >= 1025` both part at 1,024.
            source.limits[exceeds] = Fraction(other - (operator in ("<", ">="))) / max(scales)
        else:
            source.limits[exceeds] = Fraction(0)


def note_unseen_test(term: Term | None) -> None:
    for source in inputs(term):
        source.roles.add(Role.MAY_BE_TESTED)
        for access, member in source.members.items():
            if not has_variable_index(access):
                note_unseen_test(member)


def has_variable_index(access: str) -> bool:
    """True for `[i]` or `.at(i)`, which lead to a different object each time."""
    return re.search(r"[\[(].*[A-Za-z_]", access) is not None


def note_role(size: Term | None, role: Role) -> None:
    for growth in growths(size):
        for source in growth.inputs:
            source.roles.add(role)


def note_loop_exit(test: Term | None) -> None:
    """After `while (threads < n) threads *= 2`, `threads` is as large as `n`."""
    match test:
        case Operation("<" | "<=", (Unknown(origin=Origin.LOOP) as counter, size)) | Operation(
            ">" | ">=", (size, Unknown(origin=Origin.LOOP) as counter)
        ) if counter not in sources(size):
            counter.follows = (size,)


def unclamped(term: Term | None, path: Path, limit: int) -> list[Growth]:
    """Returns the summands of `term` that the host lets exceed `limit`, with the most that each can be."""
    found = []
    for growth in growths(term):
        facts = {part for fact in (*path, *growth.facts) for part in simple_facts(fact)}
        limits = [_limit(source, facts) for source in growth.inputs]
        if None not in limits:
            growth = growth.at_most(float(max(filter(None, limits), default=0) * growth.scale))
        if growth.most is None or growth.most > limit:
            found.append(growth)
    return found


def _limit(source: Unknown, facts: set[Fact]) -> Fraction | None:
    """The least that a comparison may keep the input to. It is 0 if that is not known, and None if there is none."""
    verdicts = (fact.test.operands for fact in facts if isinstance(fact.test, Unknown))
    if Role.MAY_BE_TESTED in source.roles or any(source in inputs(*operands) for operands in verdicts):
        return Fraction(0)
    return min((limit for exceeds, limit in source.limits.items() if exceeds not in facts), default=None)


def _may_limit(operator: str, own: Term, other: Term) -> bool:
    if isinstance(own, Operation) and own.operator in ("%", "&", *_COMPARISONS) and operator in ("==", "!="):
        return False
    if isinstance(other, int | float):
        # `n > 0` tests for an empty problem, but `blocks > 1` for a large one.
        return other > 1 or (other == 1 and any(growth.scale < 1 for growth in growths(own)))
    if any(unknown.origin is Origin.LOOP for unknown in unknowns(other)):
        return False
    # Two sizes that must be equal may both be large.
    return operator not in ("==", "!=") or not inputs(other)


def growths(term: Term | None) -> list[Growth]:
    """Returns the summands of a term that grow with inputs, or those of each value that it may have."""
    return _growths(term, {}, 0)


def _growths(term: Term | None, found: dict[Unknown, list[Growth]], depth: int) -> list[Growth]:
    if isinstance(term, Operation):
        return _of_operation(term, partial(_growths, found=found, depth=depth + 1))[:_MOST_SUMMANDS]
    if not isinstance(term, Unknown) or depth > _DEEPEST:
        return []
    if is_input(term):
        return [Growth((term,), most=None if term.most is None else Fraction(term.most))]
    if term not in found:
        summands = [growth for other in term.follows for growth in _growths(other, found, depth + 1)]
        found[term] = summands[:_MOST_SUMMANDS]
    return found[term]


def _of_operation(term: Operation, of: Callable[[Term], list[Growth]]) -> list[Growth]:
    match term.operator, term.operands:
        case (("+" | "max" | "|" | "int" | "ceil" | "floor" | "next_power_of_2"), operands):
            return [growth for operand in operands for growth in of(operand)]
        case "-", (left, int() | float() | Operation("%", (_, int()))):
            return of(left)
        case ("*", (size, int(number) | float(number))) | ("*", (int(number) | float(number), size)):
            return [growth.times(Fraction(number)) for growth in of(size)] if number > 0 else []
        case "*", (left, right):
            lefts, rights = of(left), of(right)
            return [_product(*pair) for pair in product(lefts, rights)] if lefts and rights else lefts or rights
        case (("/" | "truediv"), (size, int(number) | float(number))) if number > 0:
            return [growth.times(1 / Fraction(number)) for growth in of(size)]
        case ("<<" | ">>") as shift, (size, int(bits)) if 0 <= bits < 64:
            return [growth.times(Fraction(2) ** (bits if shift == "<<" else -bits)) for growth in of(size)]
        case "<<", (1, exponent):
            logarithms = [unknown for unknown in unknowns(exponent) if unknown.origin is Origin.LOGARITHM]
            return of(logarithms[0].operands[0]) if len(logarithms) == 1 and _is_linear(exponent) else []
        case ("min", (size, int(most) | float(most))) | ("min", (int(most) | float(most), size)):
            return [growth.at_most(most) for growth in of(size)]
        case "&", (size, int(mask)):
            return of(size) if mask < 0 or mask >= 1 << 30 else [growth.at_most(mask) for growth in of(size)]
        case "if", (test, one, other):
            return [
                growth._replace(facts=(*growth.facts, Fact(test, outcome)))
                for arm, outcome in ((one, True), (other, False))
                for growth in of(arm)
            ]
    return []


def _is_linear(term: Term) -> bool:
    is_plain = not isinstance(term, Operation) or term.operator in ("+", "-", "*", "int", "ceil", "floor")
    return is_plain and all(map(_is_linear, term.operands if isinstance(term, Operation) else ()))


def _product(one: Growth, other: Growth) -> Growth:
    most = None if one.most is None or other.most is None else one.most * other.most
    return Growth((*one.inputs, *other.inputs), one.scale * other.scale, most, (*one.facts, *other.facts))
