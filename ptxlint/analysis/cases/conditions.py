"""Takes a branch's condition apart into the ways in which comparisons can give it a wanted value."""

from collections.abc import Iterator

from ptxlint.analysis.ir.control_dependence import Gates
from ptxlint.analysis.ir.predicates import Term, without_negations
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.memory.affine import arms_of
from ptxlint.ptx.integers import semantics

_MOST_STEPS = 128


def ways_to(gates: Gates, condition: Value, holds: bool) -> Iterator[list[Term]]:
    """Each way is a list of comparisons, with the outcomes that together give the condition this value."""
    pending: list[tuple[list[Term], list[Term]]] = [([without_negations(condition, holds)], [])]
    for _ in range(_MOST_STEPS):
        if not pending:
            return
        open_terms, tests = pending.pop()
        if not open_terms:
            yield tests
            continue
        term, *rest = open_terms
        alternatives = _alternatives(gates, term)
        if alternatives is None:
            pending.append((rest, [*tests, term] if term.test.op == "setp" else tests))
        else:
            pending += [([*alternative, *rest], tests) for alternative in reversed(alternatives)]


def _alternatives(gates: Gates, term: Term) -> list[list[Term]] | None:
    """Returns None for a term that has no parts."""
    test, holds = term
    if test.op == "const":
        return [[]] if bool(test.number) == holds else []
    if test.op in ("and", "or"):
        parts = [without_negations(operand, holds) for operand in test.args]
        return [parts] if test.op == ("and" if holds else "or") else [[part] for part in parts]
    if arms := arms_of(test):
        return [[*_choosing(gates, test, arm), without_negations(arms[arm], holds)] for arm in range(len(arms))]
    return _alternatives_of_flag(gates, term) if test.op == "setp" else None


def _alternatives_of_flag(gates: Gates, term: Term) -> list[list[Term]] | None:
    """An integer that is one of several constants, as after `found = x < y ? 1 : 0`."""
    flag, other = map(inside, term.test.args[:2])
    comparison = semantics(term.test.opcode)
    if not arms_of(flag) or comparison is None or other.op != "const":
        return None
    alternatives: list[list[Term]] = []
    choices: list[tuple[Value, list[Term]]] = [(flag, [])]
    for value, terms in choices:
        if value.op == "const":
            if bool(comparison.evaluate([value.number, other.number])) == term.holds:
                alternatives.append(terms)
        elif not arms_of(value) or len(choices) > _MOST_STEPS:
            return None
        for position, arm in enumerate(arms_of(value)):
            choices.append((inside(arm), [*terms, *_choosing(gates, value, position)]))
    return alternatives


def _choosing(gates: Gates, choice: Value, arm: int) -> list[Term]:
    """Returns what must hold for a select or a join to take this arm."""
    if choice.op != "phi":
        return [without_negations(choice.args[2], arm == 0)]
    terms, outcome = [], arm
    for number, gate in enumerate(gates.of(choice.block) or (), len(choice.args)):
        if outcome in (gate.if_true, gate.if_false):
            terms.append(without_negations(gate.condition, outcome == gate.if_true))
            outcome = number
    return terms
