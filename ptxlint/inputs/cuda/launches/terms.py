"""How host code computed a number that is not known, and which tests it passed on the way.

A term is a constant, an `Unknown`, or an operator of `core.formulas` with its operands. An `Unknown` is one value for
good: a variable that changes gets another. Arithmetic on sizes is taken not to overflow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import NamedTuple

_MOST_NODES = 60
_KEEPS_FRACTIONS = ("+", "-", "*", "min", "max", "if")


class Origin(Enum):
    INPUT = auto()
    """It comes from outside the file: a parameter with no caller in sight, a part of one, or the command line."""
    LOOP = auto()
    LOGARITHM = auto()
    """Of its operand, to base 2."""
    OTHER = auto()


class Role(Enum):
    """What the host does with an input."""

    COUNTS_ELEMENTS = auto()
    """It is a container's or a tensor's own size."""
    SIZES_ALLOCATION = auto()
    CHOSEN_BLOCK = auto()
    """An earlier launch has it as its block, and divides its grid by it."""
    MAY_BE_TESTED = auto()
    """Code that was not followed may refuse a large one."""


@dataclass(eq=False)
class Unknown:
    """A whole number. An object that comes from outside is one too, so that its members can be told apart."""

    origin: Origin = Origin.OTHER
    name: str = ""
    operands: tuple["Term", ...] = ()
    """What it was computed from, in a way that was not followed."""
    follows: tuple["Term", ...] = ()
    """It may be as large as any of these."""
    most: int | None = None
    """The largest that its type holds, if that is narrow."""
    default: int | None = None
    """The constant that it is where the program is given no input for it."""
    roles: set[Role] = field(default_factory=set)
    limits: dict["Fact", Fraction] = field(default_factory=dict)
    """Of an input: the bound that each comparison met so far may put on it, by the outcome that puts none.

    A bound of 0 is one that is not known.
    """
    members: dict[str, "Unknown"] = field(default_factory=dict)
    """Of an input, by the text that reads each: `.size(0)`."""


class Operation(NamedTuple):
    operator: str
    operands: tuple["Term", ...]
    nodes: int
    is_fraction: bool


Term = int | float | Unknown | Operation


class Fact(NamedTuple):
    test: Term
    outcome: bool


Path = tuple[Fact, ...]
"""The tests that were passed to reach a point, in order."""


class Pointer(NamedTuple):
    """A pointer, or a vector that owns its memory."""

    item_bytes: int
    """0 if it is not known."""
    size: Term | None = None
    """Of the allocation, in bytes."""
    offset: Term = 0
    row: int = 0
    """The line of the program's text that allocates it."""
    elements: Term | None = None
    """Only of a vector."""

    def advanced(self, operator: str, items: Term | None) -> "Pointer":
        """After `+ items` or `- items`."""
        if items is None or not self.item_bytes or self.size is None:
            return Pointer(self.item_bytes)
        return self._replace(offset=operation(operator, self.offset, operation("*", items, self.item_bytes)))


def operation(operator: str, *operands: Term) -> Term:
    nodes = 1 + sum(operand.nodes if isinstance(operand, Operation) else 1 for operand in operands)
    has_fraction = operator in ("truediv", "sqrt") or (operator in _KEEPS_FRACTIONS and any(map(is_fraction, operands)))
    whole = Operation(operator, operands, nodes, has_fraction)
    return whole if nodes <= _MOST_NODES else Unknown(follows=(whole,))


def is_fraction(term: Term | None) -> bool:
    return isinstance(term, float) or (isinstance(term, Operation) and term.is_fraction)


def is_input(term: Term | None) -> bool:
    return isinstance(term, Unknown) and term.origin is Origin.INPUT


def unknowns(*terms: Term | None) -> Iterator[Unknown]:
    for term in terms:
        if isinstance(term, Unknown):
            yield term
        elif isinstance(term, Operation):
            yield from unknowns(*term.operands)


def sources(*terms: Term | None) -> list[Unknown]:
    """Returns the terms' unknowns, and all that those were computed from."""
    found: dict[Unknown, None] = {}
    pending = list(unknowns(*terms))
    while pending:
        unknown = pending.pop()
        if unknown not in found:
            found[unknown] = None
            pending += unknowns(*unknown.operands, *unknown.follows)
    return list(found)


def inputs(*terms: Term | None) -> list[Unknown]:
    return list(filter(is_input, sources(*terms)))


def chosen(fact: Fact | None, one: Term | None, other: Term | None) -> Term | None:
    """Returns the term of a value that is `one` where the fact holds, and `other` elsewhere."""
    if one == other:
        return one
    for constant, given in ((one, other), (other, one)):
        if fact and isinstance(constant, int) and given is not None and _is_optional(fact, given):
            return Unknown(follows=(given, constant), default=constant)
    if fact is None or one is None or other is None:
        either = tuple(term for term in (one, other) if term is not None)
        return Unknown(follows=either) if any(unknowns(*either)) and not any(map(is_fraction, either)) else None
    return operation("if", fact.test, one, other) if fact.outcome else operation("if", fact.test, other, one)


def _is_optional(fact: Fact, given: Term) -> bool:
    """True for the input of `argc > 1 ? atoi(argv[1]) : 64`, which may be any number."""
    return is_input(given) and given not in list(unknowns(fact.test))


def merged(one: Path, other: Path) -> tuple[Path, Fact | None]:
    """Returns what holds after either path, and a fact of the first that is false on the second, if there is one."""
    shared = next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] is not pair[1]), None)
    if shared is None:
        return min(one, other, key=len), None
    first, second = one[shared], other[shared]
    are_opposite = first.test == second.test and first.outcome != second.outcome
    either = operation("or", _all_of(one[shared:]), _all_of(other[shared:]))
    says_nothing = isinstance(either, Unknown) or (are_opposite and len(one) == len(other) == shared + 1)
    return one[:shared] if says_nothing else (*one[:shared], Fact(either, True)), first if are_opposite else None


def _all_of(path: Path) -> Term:
    tests = list(map(as_term, path))
    return tests[0] if len(tests) == 1 else operation("and", *tests)


def as_term(fact: Fact) -> Term:
    return fact.test if fact.outcome else operation("not", fact.test)


def simple_facts(fact: Fact) -> Iterator[Fact]:
    """Yields the parts of a conjunction, without their negations."""
    match fact.test:
        case Operation("not", (test,)):
            yield from simple_facts(Fact(test, not fact.outcome))
        case Operation("==" | "!=" as operator, (test, 0)):
            yield from simple_facts(Fact(test, fact.outcome == (operator == "!=")))
        case Operation("and" | "or" as operator, tests) if fact.outcome == (operator == "and"):
            for test in tests:
                yield from simple_facts(Fact(test, fact.outcome))
        case _:
            yield fact
