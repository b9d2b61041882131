"""Turns `if (c) a[i] = x; else a[i] = y;` into `a[i] = c ? x : y;`. A `?:` evaluates no more than the `if` did.

A compiler may make a branch of that too. So a second draft computes the values first, where every lane may.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from ptxlint.core.remedy import AssignOnce
from ptxlint.fix.cuda.code import CudaCode, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import CudaFlow, flow_around
from ptxlint.fix.cuda.grouping import require_plain_grouping
from ptxlint.fix.cuda.names import Scalar, common_type
from ptxlint.fix.cuda.operands import Operands, may_have_an_effect
from ptxlint.fix.draft import (
    ARMS_HAVE_EFFECTS,
    DROPS_A_COMMENT,
    EXACT_IN_A_FLOAT,
    NOT_ONE_ASSIGNMENT,
    Draft,
    NoFixError,
    Request,
    unused_names,
)
from ptxlint.fix.proof.operands import may_be_hoisted
from ptxlint.fix.text import Change
from ptxlint.source.syntax import operands

_NEEDS_NO_VARIABLE = ("identifier", "number_literal", "char_literal", "true", "false")


class _Choice(NamedTuple):
    """An `if` with its `else`. Each side is an assignment, or a further choice."""

    condition: Node
    chosen: "_Choice | Node"
    otherwise: "_Choice | Node"


def assign_once(code: CudaCode, _: AssignOnce, request: Request) -> Iterator[Draft]:
    heads = (part.parent for part in code.parts_on(request.at.line) if part.type == "condition_clause")
    statement = next((head for head in heads if head and head.child_by_field_name("alternative")), None)
    if statement is None:
        raise NoFixError(NOT_ONE_ASSIGNMENT)
    flow = flow_around(code, statement, Context(code, request.inputs))
    if flow is None or statement.has_error:
        return
    require_plain_grouping(flow.names, statement)
    choice = _choice_of(code, statement)
    assignments, conditions = _parts(choice)
    target, operator = operands(assignments[0])[0], code.field(assignments[0], "operator")
    if not all(
        code.is_same(operands(arm)[0], target) and code.field(arm, "operator") == operator for arm in assignments
    ):
        raise NoFixError(NOT_ONE_ASSIGNMENT)
    values = [operands(arm)[1] for arm in assignments]
    if any(may_have_an_effect(flow.names, node) for node in (target, *conditions, *values)):
        raise NoFixError(ARMS_HAVE_EFFECTS)
    quotient = _shared_division(flow, choice)
    exact_below = _exact_below(flow.names.scalar(target)) if operator == "=" else 0
    if not quotient and not _have_one_type(flow, values, exact_below):
        raise NoFixError("the arms' values have different types, which a select would convert")
    kinds = [flow.names.scalar(node) for node in (target, *conditions, *values)]
    # A product in an arm was fused with the `+=`, and would now be rounded first.
    keeps_rounding = operator == "=" or bool(quotient) or all(_is_integer(flow, node) for node in (target, *values))
    is_safe = all(kinds) and keeps_rounding and flow.is_plain
    start = f"{code.text(target)} {operator} "
    comments = _comments_between(code, statement, [*conditions, *values, target])
    lazy = _as_statements(code, statement, comments, [f"{start}{quotient or _as_select(code, choice, {})};"])
    yield Draft("choose with a select, and assign once", [lazy], is_safe=is_safe)

    described = Operands(flow)
    computed = {value: described.describe(value) for value in values if value.type not in _NEEDS_NO_VARIABLE}
    first_test = described.describe(conditions[0])
    if not quotient and computed and all(may_be_hoisted(value, first_test) for value in computed.values()):
        names = dict(zip(computed, unused_names("value", code.file.text), strict=False))
        lines = [f"const auto {name} = {code.text(value)};" for value, name in names.items()]
        eager = _as_statements(code, statement, comments, [*lines, f"{start}{_as_select(code, choice, names)};"])
        is_safe = is_safe and all(value.is_proven for value in computed.values())
        yield Draft("compute the values first, and choose with a select", [eager], is_safe=is_safe)


def _comments_between(code: CudaCode, statement: Node, kept: Sequence[Node]) -> list[str]:
    """Returns the comments of the statement that are in none of the parts which the select keeps."""
    comments = [
        code.file.text[start:end].removesuffix("\r")
        for start, end in code.comments
        if statement.start_byte <= start < statement.end_byte
        and not any(part.start_byte <= start < part.end_byte for part in kept)
    ]
    # In a string, an escape or the closing quotes may end a comment earlier than the tree does.
    may_hold_code = code.file.is_python and any(re.search(r"\\|\"{3}|'{3}", comment) for comment in comments)
    if comments and (may_hold_code or not code.has_lines):
        raise NoFixError(DROPS_A_COMMENT)
    return comments


def _as_statements(code: CudaCode, statement: Node, comments: list[str], lines: list[str]) -> Change:
    """The comments go first, each on a line of its own."""
    before = code.file.before(statement.start_byte)
    new_line = code.file.newline_at(statement.start_byte) + before.removesuffix(before.lstrip())
    is_in_a_block = statement.parent is not None and statement.parent.type == "compound_statement"
    may_be_several = (
        is_in_a_block and code.has_lines and not before.strip() and code.follows_a_statement(statement.start_byte)
    )
    if len(lines) > 1 and not may_be_several:
        opening, closing = code.braces
        lines = [" ".join([opening, *lines, closing])]
    return code.replace(statement, new_line.join([*comments, *lines]))


def _choice_of(code: CudaCode, statement: Node) -> "_Choice | Node":
    """Returns an assignment, or the tree of an `if`."""
    parts = operands(statement)
    if statement.type in ("compound_statement", "else_clause") and len(parts) == 1:
        return _choice_of(code, parts[0])
    if statement.type == "expression_statement" and parts and parts[0].type == "assignment_expression":
        return parts[0]
    is_plain_if = statement.type == "if_statement" and statement.children[1].type == "condition_clause"
    if (
        not is_plain_if
        or len(parts) != 3
        or len(operands(parts[0])) != 1
        or operands(parts[0])[0].type == "declaration"
    ):
        raise NoFixError(NOT_ONE_ASSIGNMENT)
    return _Choice(operands(parts[0])[0], _choice_of(code, parts[1]), _choice_of(code, parts[2]))


def _parts(choice: "_Choice | Node") -> tuple[list[Node], list[Node]]:
    """Returns the assignments and the conditions."""
    if not isinstance(choice, _Choice):
        return [choice], []
    first, second = _parts(choice.chosen), _parts(choice.otherwise)
    return first[0] + second[0], [choice.condition, *first[1], *second[1]]


def _is_integer(flow: CudaFlow, node: Node) -> bool:
    kind = flow.names.scalar(node)
    return kind is not None and kind.is_integer


def _exact_below(target: Scalar | None) -> int:
    """A whole number below this reaches the target unchanged, also by way of a float. A larger one may saturate."""
    if target is None or not target.is_integer:
        return EXACT_IN_A_FLOAT
    return min(EXACT_IN_A_FLOAT, 1 << (target.bits - (target.kind == "signed")))


def _have_one_type(flow: CudaFlow, values: Sequence[Node], exact_below: int) -> bool:
    """Types that are not known pass, and so does a whole number below `exact_below`."""
    is_small = [text.isdecimal() and int(text) < exact_below for text in map(flow.code.text, values)]
    kinds = (flow.names.scalar(value) for value, small in zip(values, is_small, strict=True) if not small)
    return len({common_type(kind) for kind in kinds if kind}) <= 1


def _shared_division(flow: CudaFlow, choice: "_Choice | Node") -> str:
    """Returns `(c ? a : x) / (c ? b : y)` for the two arms `a / b` and `x / y`, and nothing for any others."""
    code, (assignments, conditions) = flow.code, _parts(choice)
    values = [unwrapped(operands(arm)[1]) for arm in assignments]
    if len(values) != 2 or any(code.field(value, "operator") != "/" for value in values):
        return ""
    pairs = list(zip(*map(operands, values), strict=True))
    kinds = [flow.names.scalar(node) for pair in pairs for node in pair]
    if len({kind for kind in kinds if kind}) > 1:
        return ""
    test = _bracketed(code, conditions[0])
    return " / ".join(
        code.as_operand(one) if code.is_same(one, other) else f"({test} ? {code.text(one)} : {code.text(other)})"
        for one, other in pairs
    )


def _as_select(code: CudaCode, choice: "_Choice | Node", names: Mapping[Node, str]) -> str:
    """`names` has the variables that stand for values."""
    if not isinstance(choice, _Choice):
        value = operands(choice)[1]
        return names.get(value) or _bracketed(code, value)
    chosen = _as_select(code, choice.chosen, names)
    chosen = f"({chosen})" if isinstance(choice.chosen, _Choice) else chosen
    return f"{_bracketed(code, choice.condition)} ? {chosen} : {_as_select(code, choice.otherwise, names)}"


def _bracketed(code: CudaCode, node: Node) -> str:
    return f"({code.text(node)})" if node.type == "conditional_expression" else code.text(node)
