"""Takes a predicate apart into the comparisons that it combines.

A value and its `exit` are one number to a thread, so `exit`s are looked through.
"""

from typing import NamedTuple

from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import behind

_MOST_IMPLIED = 16
_MOST_COMBINED = 24


class Term(NamedTuple):
    """The statement that the predicate `test` has the value `holds`."""

    test: Value
    holds: bool


def without_negations(condition: Value, holds: bool = True) -> Term:
    """The same statement, of what lies under any `not` or `xor` with a constant."""
    while True:
        condition = inside(condition)
        if condition.op == "not":
            holds = not holds
        elif condition.op == "xor" and condition.args[1].op == "const":
            holds = holds != bool(condition.args[1].number)
        else:
            return Term(condition, holds)
        condition = condition.args[0]


def implied_terms(condition: Value, holds: bool) -> list[Term]:
    """Statements that all follow from this one: a true `and` and a false `or` give both their operands."""
    terms, leaves = [without_negations(condition, holds)], []
    for term in terms:
        if term.test.op == ("and" if term.holds else "or") and len(terms) < _MOST_IMPLIED:
            terms += [without_negations(operand, term.holds) for operand in term.test.args]
        else:
            leaves.append(term)
    return leaves


def comparisons(condition: Value) -> list[Value]:
    """The `setp`s that a predicate combines in any way, through logic and through joins, nearest first."""
    return [term for term in behind(condition, _combines, _MOST_COMBINED) if term.op == "setp"]


def _combines(value: Value) -> bool:
    return value.opcode.type == "pred" or (value.op == "phi" and not value.is_loop_phi)
