"""Writes `x % d` as `x & (d - 1)`, where `d` is a power of two."""

from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import MaskRemainder
from ptxlint.fix.cuda.code import CudaCode, holder, is_whole_value, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import CudaFlow, flow_around
from ptxlint.fix.cuda.grouping import require_plain_grouping
from ptxlint.fix.cuda.names import BUILT_IN_INDEX, Variable, common_type
from ptxlint.fix.draft import NO_PLAIN_REMAINDER, Draft, NoFixError, Request
from ptxlint.source.syntax import operands


def mask_remainder(code: CudaCode, _: MaskRemainder, request: Request) -> Iterator[Draft]:
    changes, is_safe, context = [], True, Context(code, request.inputs)
    for line in request.lines:
        remainders = [node for node in code.found_on(line, {"binary_expression"}) if _is_by_a_variable(code, node)]
        flow = flow_around(code, remainders[0], context) if len(remainders) == 1 else None
        if flow is None:
            raise NoFixError(NO_PLAIN_REMAINDER)
        [remainder] = remainders
        # An operator in a neighbour's macro may take an operand from the remainder.
        require_plain_grouping(flow.names, remainder if is_whole_value(remainder) else remainder.parent or remainder)
        if any("%" in context.expanded(text).removeprefix(text) for text in map(code.text, code.parts_on(line))):
            raise NoFixError("a macro in the statement has a `%` too, which may be the slow one")
        dividend, divisor = operands(remainder)
        inner = unwrapped(divisor)
        before_minus = code.text(inner) if code.field(inner, "operator") in ("*", "/") else code.as_operand(divisor)
        masked = f"{code.as_operand(dividend)} & ({before_minus} - 1)"
        is_alone = is_whole_value(remainder) or (
            remainder.parent and remainder.parent.type == "subscript_argument_list"
        )
        changes.append(code.replace(remainder, masked if is_alone else f"({masked})"))
        is_safe = is_safe and flow.is_plain
        is_safe = is_safe and _is_power_of_two(flow, divisor, set()) and _ignores_the_sign(flow, remainder)
    yield Draft("take the remainder with a mask", changes, is_safe=is_safe)


def _is_by_a_variable(code: CudaCode, node: Node) -> bool:
    return code.field(node, "operator") == "%" and unwrapped(operands(node)[-1]).type != "number_literal"


def _is_power_of_two(flow: CudaFlow, node: Node, open_variables: set[Variable]) -> bool:
    """True also if it may have been shifted down to zero, by which the code could not divide either."""
    code, node = flow.code, unwrapped(node)
    kind = flow.names.scalar(node)
    if kind is None or not kind.is_integer or kind.bits < 32:
        return False
    if node.type == "number_literal":
        digits = code.text(node).rstrip("uUlL")
        return digits.isdecimal() and not digits.startswith("0") and int(digits).bit_count() == 1
    if node.type == "binary_expression":
        left, right = operands(node)
        return _is_power_of_two(flow, left, open_variables) and _keeps_one_bit(flow, node, right, open_variables)
    variable = flow.names.variable(node)
    if variable is None or variable.is_parameter or variable.first_value is None:
        return False
    if variable in open_variables:
        return True
    writes, opened = flow.writes(variable), open_variables | {variable}
    if writes is None or not _is_power_of_two(flow, variable.first_value, opened):
        return False
    return all(
        write.type == "assignment_expression" and _keeps_one_bit(flow, write, operands(write)[-1], opened)
        for write in writes
    )


def _keeps_one_bit(flow: CudaFlow, operation: Node, right: Node, open_variables: set[Variable]) -> bool:
    operator = flow.code.field(operation, "operator")
    if operator in ("<<", ">>", "<<=", ">>="):
        count = flow.names.scalar(right)
        return count is not None and count.is_integer
    return operator in ("*", "/", "*=", "/=", "=") and _is_power_of_two(flow, right, open_variables)


def _ignores_the_sign(flow: CudaFlow, remainder: Node) -> bool:
    """True if the dividend is an integer that is never negative, or only its divisibility is tested."""
    code, names = flow.code, flow.names
    dividend, divisor = operands(remainder)
    kinds = [kind for kind in map(names.scalar, (dividend, divisor)) if kind and kind.is_integer]
    if len(kinds) < 2:
        return False
    user = holder(remainder)
    is_test = code.field(user, "operator") in ("==", "!=") and code.text(operands(user)[-1]) == "0"
    if is_test or common_type(*kinds).kind == "unsigned":
        return True
    variable = names.variable(unwrapped(dividend))
    if variable is None or variable.is_parameter or kinds[0].bits < 32 or flow.writes(variable) != []:
        return False
    return BUILT_IN_INDEX.fullmatch(code.text(variable.first_value)) is not None
