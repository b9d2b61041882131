"""Turns an `if` whose arms each assign one target into `target = x if c else y`, which evaluates no more than they.

A compiler may make a branch of that too. So a second draft computes the values first, where every lane may.
"""

import ast
from collections.abc import Callable, Iterator

from ptxlint.core.remedy import AssignOnce
from ptxlint.fix.draft import (
    ARMS_HAVE_EFFECTS,
    EXACT_IN_A_FLOAT,
    NOT_ONE_ASSIGNMENT,
    Draft,
    NoFixError,
    Request,
    unused_names,
)
from ptxlint.fix.proof.operands import may_be_hoisted
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import PythonFlow
from ptxlint.fix.python.operands import Operands
from ptxlint.fix.python.stores import has_no_effect
from ptxlint.fix.text import Change
from ptxlint.source.outline import Outline

_UPDATES: dict[type[ast.operator], str] = {ast.Add: "+=", ast.Sub: "-=", ast.Mult: "*="}

_Assignment = ast.Assign | ast.AugAssign


def assign_once(code: PythonCode, _: AssignOnce, request: Request) -> Iterator[Draft]:
    statement = next((node for node in code.statements_on(request.at.line) if isinstance(node, ast.If)), None)
    function = code.function_around(statement) if statement else None
    if statement is None or function is None:
        return
    select, flow = _as_select(code, [statement]), PythonFlow(code, function, is_kernel=False)
    assignments = sorted((node for node in ast.walk(statement) if isinstance(node, _Assignment)), key=code.span)
    if len({_left_side(assignment, ast.unparse) for assignment in assignments}) > 1:
        raise NoFixError(NOT_ONE_ASSIGNMENT)
    if not has_no_effect(flow, statement):
        raise NoFixError(ARMS_HAVE_EFFECTS)
    start, values = _left_side(assignments[0], code.text), [assignment.value for assignment in assignments]
    if quotient := _shared_division(code, statement.test, values):
        yield Draft("choose the operands, and divide once", [_as_statements(code, statement, [start + quotient])])
        return
    # Numba gives a variable one type for all the arms already. Anything else took each value in its own type.
    sets_a_variable = isinstance(assignments[0], ast.Assign) and isinstance(assignments[0].targets[0], ast.Name)
    is_safe = sets_a_variable or all(map(_is_small_number, values))
    lazy = _as_statements(code, statement, [start + select])
    yield Draft("choose with a conditional expression, and assign once", [lazy], is_safe=is_safe)

    described, choices = Operands(flow), [node for node in ast.walk(statement) if isinstance(node, ast.If)]
    first_test, *later_tests = (described.describe(choice.test) for choice in choices)
    hoisted = [*later_tests, *map(described.describe, values)]
    if all(may_be_hoisted(operand, first_test) for operand in hoisted):
        lines: list[str] = []
        result = _as_steps(code, statement, unused_names("value", code.file.text), lines)
        eager = _as_statements(code, statement, [*lines, start + result])
        is_safe = is_safe and all(operand.is_proven for operand in hoisted)
        if lines:
            yield Draft("compute the values first, and choose with a conditional expression", [eager], is_safe=is_safe)


def _as_steps(code: PythonCode, choice: ast.If, names: Iterator[str], lines: list[str]) -> str:
    """Returns a choice between two variables, and adds their assignments to `lines`. Numba branches on a nested one."""
    sides = []
    for arm in (choice.body[0], choice.orelse[0]):
        if isinstance(arm, _Assignment) and isinstance(arm.value, ast.Name | ast.Constant):
            sides.append(code.text(arm.value))
            continue
        value = _as_steps(code, arm, names, lines) if isinstance(arm, ast.If) else _as_select(code, [arm])
        sides.append(next(names))
        lines.append(f"{sides[-1]} = {value}")
    return f"{sides[0]} if {_as_part(code, choice.test)} else {sides[1]}"


def _left_side(assignment: _Assignment, text: Callable[[ast.expr], str]) -> str:
    if isinstance(assignment, ast.Assign):
        return f"{text(assignment.targets[0])} = "
    return f"{text(assignment.target)} {_UPDATES[type(assignment.op)]} "


def _shared_division(code: PythonCode, condition: ast.expr, values: list[ast.expr]) -> str:
    """Returns `(a if c else x) / (b if c else y)` for the two arms `a / b` and `x / y`, and nothing for any others."""
    match values:
        case [ast.BinOp(a, ast.Div(), b), ast.BinOp(x, ast.Div(), y)]:
            test = _as_part(code, condition)
            pairs = ((_as_part(code, one), _as_part(code, other)) for one, other in ((a, x), (b, y)))
            return " / ".join(f"({one} if {test} else {other})" for one, other in pairs)
    return ""


def _as_statements(code: PythonCode, statement: ast.If, lines: list[str]) -> Change:
    """The comments that the lines lack go first, each on a line of its own."""
    start = code.span(statement)[0]
    new_line = code.file.newline_at(start) + code.file.before(start)
    kept = _comments("\n".join(lines))
    lines = [*(comment for comment in _comments(code.text(statement)) if comment not in kept), *lines]
    if code.text(statement).startswith("elif"):
        step = code.indent_step(statement.body[0]) if code.begins_line(statement.body[0]) else "    "
        lines = ["else:", *(step + line for line in lines)]
    return code.replace(statement, new_line.join(lines))


def _comments(text: str) -> list[str]:
    return [comment.text.removesuffix("\r") for comment in Outline(text, ".py").comments("")]


def _as_select(code: PythonCode, body: list[ast.stmt]) -> str:
    match body:
        case [ast.Assign([ast.Name() | ast.Subscript()], value)]:
            return _as_part(code, value)
        case [ast.AugAssign(_, operator, value)] if type(operator) in _UPDATES:
            return _as_part(code, value)
        case [ast.If(condition, chosen, otherwise)]:
            first = _as_select(code, chosen)
            first = f"({first})" if isinstance(chosen[0], ast.If) else first
            return f"{first} if {_as_part(code, condition)} else {_as_select(code, otherwise)}"
    raise NoFixError(NOT_ONE_ASSIGNMENT)


def _as_part(code: PythonCode, node: ast.expr) -> str:
    needs_brackets = isinstance(node, ast.IfExp | ast.Tuple | ast.Lambda) or node.lineno != node.end_lineno
    return f"({code.text(node)})" if needs_brackets else code.text(node)


def _is_small_number(node: ast.expr) -> bool:
    """True for a whole number that is the same in whichever type the arms are given."""
    number = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else node
    return isinstance(number, ast.Constant) and isinstance(number.value, int) and number.value < EXACT_IN_A_FLOAT
