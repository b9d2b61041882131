"""Writes Numba's `x % d` as `x & (d - 1)`, where `d` is a power of two. In Python the two agree for either sign."""

import ast
from collections.abc import Iterator

from ptxlint.core.remedy import MaskRemainder
from ptxlint.fix.draft import NO_PLAIN_REMAINDER, Draft, NoFixError, Request
from ptxlint.fix.python.arithmetic import is_integer
from ptxlint.fix.python.callers import flow_of
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import PythonFlow


def mask_remainder(code: PythonCode, _: MaskRemainder, request: Request) -> Iterator[Draft]:
    changes, is_safe = [], True
    for line in request.lines:
        operations = (node for node in code.expressions_on(line) if isinstance(node, ast.BinOp))
        remainders = [
            node for node in operations if isinstance(node.op, ast.Mod) and not isinstance(node.right, ast.Constant)
        ]
        function = code.function_at(line)
        if len(remainders) != 1 or function is None:
            raise NoFixError(NO_PLAIN_REMAINDER)
        [remainder], flow = remainders, flow_of(code, function)
        dividend, divisor = remainder.left, remainder.right
        is_product = isinstance(divisor, ast.BinOp) and isinstance(divisor.op, ast.Mult | ast.FloorDiv)
        masked = f"{code.as_operand(dividend)} & ({code.text(divisor) if is_product else code.as_operand(divisor)} - 1)"
        is_alone = isinstance(code.parents[remainder], ast.Assign | ast.Return | ast.Subscript)
        changes.append(code.replace(remainder, masked if is_alone else f"({masked})"))
        is_safe = is_safe and is_integer(flow, dividend) and _is_power_of_two(flow, divisor, set())
    yield Draft("take the remainder with a mask", changes, is_safe=is_safe)


def _is_power_of_two(flow: PythonFlow, node: ast.AST, open_names: set[str]) -> bool:
    """True also if it may have been shifted down to zero, by which the code could not divide either."""
    match node:
        case ast.Constant(value):
            return type(value) is int and value > 0 and value.bit_count() == 1
        case ast.BinOp(left, operator, right):
            return _is_power_of_two(flow, left, open_names) and _keeps_one_bit(flow, operator, right, open_names)
        case ast.Name(name):
            bindings = flow.code.bindings(name, flow.function)
            statements = (flow.code.parents[binding] for binding in bindings)
            is_kept = (_assigns_a_power(flow, statement, open_names | {name}) for statement in statements)
            return name in open_names or (bool(bindings) and all(is_kept))
    return False


def _assigns_a_power(flow: PythonFlow, statement: ast.AST, open_names: set[str]) -> bool:
    if isinstance(statement, ast.AugAssign):
        return _keeps_one_bit(flow, statement.op, statement.value, open_names)
    return isinstance(statement, ast.Assign) and _is_power_of_two(flow, statement.value, open_names)


def _keeps_one_bit(flow: PythonFlow, operator: ast.operator, right: ast.expr, open_names: set[str]) -> bool:
    if isinstance(operator, ast.LShift | ast.RShift):
        return is_integer(flow, right)
    return isinstance(operator, ast.Mult | ast.FloorDiv) and _is_power_of_two(flow, right, open_names)
