"""Written conditions over polynomials, with every negation moved into a comparison."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Literal, NamedTuple

from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.symbols import negative
from ptxlint.source.queries.routine import Written


class Flaw(Enum):
    """Why a comparison does not test what it seems to."""

    UNSIGNED = auto()
    """It asks whether an unsigned number is below 0."""
    CHAINED = auto()
    """It is part of C's `0 <= i < n`, which compares 0 or 1 with `n`."""


class Comparison(NamedTuple):
    """`difference relation 0`, between whole numbers."""

    difference: Sum
    relation: Literal[">=", "==", "!="]
    flaw: Flaw | None = None
    outcome: bool | None = None
    """What it always is, if its flaw decides that."""
    is_unsigned: bool = False
    """True if a negative operand wraps to a large one, so that an upper bound is a lower one too."""


class Junction(NamedTuple):
    needs_all: bool
    parts: tuple["Condition", ...]
    written: Written | None = None
    """None where it only sums up the paths that meet after a branch."""


Condition = Comparison | Junction
Path = tuple[Condition, ...]
"""The conditions that all hold at some point of the code."""

TRUE = Junction(needs_all=True, parts=())


def compared(left: Sum, operator: str, right: Sum) -> Comparison:
    difference = left.plus(right, -1)
    if operator in ("==", "!="):
        return Comparison(difference, "==" if operator == "==" else "!=")
    difference = difference if operator in (">", ">=") else negative(difference)
    return Comparison(difference.shifted(0 if "=" in operator else -1), ">=")


def negated(condition: Condition) -> Condition:
    if isinstance(condition, Junction):
        return Junction(not condition.needs_all, tuple(map(negated, condition.parts)), condition.written)
    if condition.outcome is not None:
        condition = condition._replace(outcome=not condition.outcome)
    if condition.relation == ">=":
        return condition._replace(difference=negative(condition.difference).shifted(-1))
    return condition._replace(relation="!=" if condition.relation == "==" else "==")


def joined(parts: Iterable[Condition], *, needs_all: bool, written: Written | None = None) -> Junction:
    flat: list[Condition] = []
    for part in parts:
        flat += part.parts if isinstance(part, Junction) and part.needs_all == needs_all else (part,)
    return Junction(needs_all, tuple(flat), written)


def conjuncts(condition: Condition) -> Path:
    return joined([condition], needs_all=True).parts


def either(*paths: Path) -> Junction:
    return Junction(needs_all=False, parts=tuple(Junction(needs_all=True, parts=path) for path in paths))


def size_of(condition: Condition) -> int:
    """Counts a part each time that it occurs."""
    return 1 + sum(map(size_of, condition.parts)) if isinstance(condition, Junction) else 1


def comparisons_in(conditions: Iterable[Condition]) -> Iterator[Comparison]:
    for condition in conditions:
        yield from comparisons_in(condition.parts) if isinstance(condition, Junction) else (condition,)
