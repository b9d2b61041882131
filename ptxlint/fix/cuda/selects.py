"""Turns `if (c) a[i] = x; else a[i] = y;` into `a[i] = c ? x : y;`. A `?:` evaluates no more than the `if` did.

A compiler may make a branch of that too. So a second draft computes the values first, where every lane may.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from ptxlint.core.remedy import AssignOnce
from ptxlint.fix.cuda.code import CudaCode, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import CudaFlow, flow_around
from ptxlint.fix.cuda.names import common_type
from ptxlint.fix.cuda.operands import Operands
from ptxlint.fix.draft import Draft, NoFixError, Request, unused_names
from ptxlint.fix.proof.operands import may_be_hoisted
from ptxlint.fix.text import Change
from ptxlint.source.syntax import ancestors, descendants, operands

_NOT_ONE_ASSIGNMENT = "the arms are not one assignment each, to one target"
_EXACT_IN_A_FLOAT = 1 << 24
_NEEDS_NO_VARIABLE = ("identifier", "number_literal", "char_literal", "true", "false")


class _Choice(NamedTuple):
    """An `if` with its `else`. Each side is an assignment, or a further choice."""

    condition: Node
    chosen: "_Choice | Node"
    otherwise: "_Choice | Node"


def assign_once(code: CudaCode, _: AssignOnce, request: Request) -> Iterator[Draft]:
    clause = next((part for part in code.parts_on(request.at.line) if part.type == "condition_clause"), None)
    statement, context = clause and clause.parent, Context(code, request.inputs)
    flow = flow_around(code, statement, context) if statement and statement.type == "if_statement" else None
    if statement is None or flow is None or statement.has_error:
        return
    written = code.text(statement)
    if "#" in written or code.has_placeholder(statement) or context.has_loose_macro(written):
        raise NoFixError("a macro or a placeholder may change what the arms hold")
    choice = _choice_of(code, statement)
    assignments, conditions = _parts(choice)
    target, operator = operands(assignments[0])[0], code.field(assignments[0], "operator")
    if not all(
        code.is_same(operands(arm)[0], target) and code.field(arm, "operator") == operator for arm in assignments
    ):
        raise NoFixError(_NOT_ONE_ASSIGNMENT)
    values = [operands(arm)[1] for arm in assignments]
    if not all(_has_no_effect(flow, node) for node in (target, *conditions, *values)):
        raise NoFixError("the condition or an arm has a call or a side effect")
    quotient = _shared_division(flow, choice)
    if not quotient and not _have_one_type(flow, values, is_converted=operator == "="):
        raise NoFixError("the arms' values have different types, which a select would convert")
    kinds = [flow.names.scalar(node) for node in (target, *conditions, *values)]
    # A product in an arm was fused with the `+=`, and would now be rounded first.
    keeps_rounding = operator == "=" or bool(quotient) or all(_is_integer(flow, node) for node in (target, *values))
    gives_a_value = any(outer.type.endswith("_expression") for outer in ancestors(statement))
    is_safe = all(kinds) and keeps_rounding and flow.is_plain and not gives_a_value
    start = f"{code.text(target)} {operator} "
    lazy = code.replace(statement, f"{start}{quotient or _as_select(code, choice, {})};")
    yield Draft("choose with a select, and assign once", [lazy], is_safe=is_safe)

    described = Operands(flow)
    computed = {value: described.describe(value) for value in values if value.type not in _NEEDS_NO_VARIABLE}
    first_test = described.describe(conditions[0])
    if not quotient and computed and all(may_be_hoisted(value, first_test) for value in computed.values()):
        names = dict(zip(computed, unused_names("value", code.file.text), strict=False))
        lines = [f"const auto {name} = {code.text(value)};" for value, name in names.items()]
        eager = _as_statements(code, statement, [*lines, f"{start}{_as_select(code, choice, names)};"])
        is_safe = is_safe and all(value.is_proven for value in computed.values())
        yield Draft("compute the values first, and choose with a select", [eager], is_safe=is_safe)


def _as_statements(code: CudaCode, statement: Node, lines: list[str]) -> Change:
    indent = code.file.before(statement.start_byte)
    is_in_a_block = statement.parent is not None and statement.parent.type == "compound_statement"
    if is_in_a_block and code.has_lines and not indent.strip() and code.follows_a_statement(statement.start_byte):
        return code.replace(statement, (code.file.newline_at(statement.start_byte) + indent).join(lines))
    opening, closing = code.braces
    return code.replace(statement, " ".join([opening, *lines, closing]))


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
        raise NoFixError(_NOT_ONE_ASSIGNMENT)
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


def _has_no_effect(flow: CudaFlow, node: Node) -> bool:
    effects = {"update_expression", "assignment_expression", "comma_expression", "initializer_list"}
    if any(descendants(node, effects)) or flow.context.impure_macros(flow.code.text(node)):
        return False
    return all(flow.names.scalar(call) for call in descendants(node, {"call_expression"}))


def _have_one_type(flow: CudaFlow, values: Sequence[Node], *, is_converted: bool) -> bool:
    """Types that are not known pass. So does a small whole number, if it is only converted to the target's type."""
    texts = map(flow.code.text, values)
    is_small = [is_converted and text.isdecimal() and int(text) < _EXACT_IN_A_FLOAT for text in texts]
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
