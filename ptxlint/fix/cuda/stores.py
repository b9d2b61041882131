"""Turns `a[i] = c ? x : a[i];` into `if (c) a[i] = x;`, and likewise a `min` or a `max` of integers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from ptxlint.core.remedy import StoreUnderIf
from ptxlint.fix.cuda.code import STATEMENT_LISTS, CudaCode, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import CudaFlow, flow_around
from ptxlint.fix.cuda.grouping import may_be_misparsed
from ptxlint.fix.cuda.names import Names
from ptxlint.fix.cuda.operands import may_have_an_effect
from ptxlint.fix.draft import Draft, NoFixError, Request
from ptxlint.source.syntax import ancestors, descendants, operands

_EFFECTS = ("update_expression", "assignment_expression", "call_expression")
_WINS = {"min": "<", "max": ">"}


class _Store(NamedTuple):
    """A store that is to be made only if `test` holds."""

    test: str
    condition: Node
    """What the test evaluates, but for the target."""
    value: Node


def store_under_if(code: CudaCode, _: StoreUnderIf, request: Request) -> Iterator[Draft]:
    changes, is_safe, context = [], True, Context(code, request.inputs)
    for statement in code.parts_on(request.at.line):
        assignment = next(iter(operands(statement)), None) if statement.type == "expression_statement" else None
        if assignment is None or code.field(assignment, "operator") != "=":
            continue
        target, choice = map(unwrapped, operands(assignment))
        flow = flow_around(code, statement, context)
        if any(descendants(target, _EFFECTS)) or context.has_loose_macro(code.text(assignment)):
            continue
        store = _of_select(code, target, choice) or (flow and _of_extreme(flow.names, target, choice))
        if not store or (flow and may_be_misparsed(flow.names, statement)):
            continue
        written = f"if ({store.test}) {code.text(operands(assignment)[0])} = {code.text(store.value)};"
        opening, closing = code.braces
        changes.append(
            code.replace(statement, written if _is_alone(code, statement) else f"{opening} {written} {closing}")
        )
        is_safe = is_safe and flow is not None and _is_safe(flow, statement, target, store.condition, store.value)
    yield Draft("store under an `if`", changes, is_safe=is_safe)


def _of_select(code: CudaCode, target: Node, choice: Node) -> _Store | None:
    if choice.type != "conditional_expression" or len(operands(choice)) != 3:
        return None
    condition, chosen, otherwise = map(unwrapped, operands(choice))
    if code.is_same(otherwise, target):
        store = _Store(code.text(condition), condition, chosen)
    elif code.is_same(chosen, target):
        # `!(a < b)` is not `a >= b` where either may be NaN.
        store = _Store(f"!{code.as_operand(condition)}", condition, otherwise)
    else:
        return None
    return None if store.value.type == "comma_expression" else store


def _of_extreme(names: Names, target: Node, call: Node) -> _Store | None:
    """Only for integers, since a minimum of floats replaces an old NaN, and may change the sign of a zero."""
    code = names.code
    function = code.field(call, "function").removeprefix("std::")
    arguments = [unwrapped(argument) for argument in operands(call.child_by_field_name("arguments"))]
    values = [argument for argument in arguments if not code.is_same(argument, target)]
    if function not in _WINS or not names.is_library(function) or (len(arguments), len(values)) != (2, 1):
        return None
    if not all(kind and kind.is_integer for kind in map(names.scalar, arguments)):
        raise NoFixError("the source does not show that both are integers, and an `if` would keep an old NaN")
    if may_have_an_effect(names, call):
        raise NoFixError("the value has a call or a side effect, which the `if` would repeat")
    [value] = values
    return _Store(f"{code.as_operand(value)} {_WINS[function]} {code.as_operand(target)}", value, value)


def _is_alone(code: CudaCode, statement: Node) -> bool:
    """Without braces, a later `else` would join the new `if`."""
    is_in_a_list = statement.parent is not None and statement.parent.type in {*STATEMENT_LISTS, "translation_unit"}
    is_before_else = re.match(r"\s*else\b", code.without_directives[statement.end_byte :])
    is_whole = statement.parent is not None and not code.splits_a_statement(statement.parent.parent or statement.parent)
    return is_in_a_list and is_whole and not is_before_else


def _is_safe(flow: CudaFlow, statement: Node, target: Node, condition: Node, value: Node) -> bool:
    """Writing the old value back has an effect if it is volatile, or a class, or an integer that became a float."""
    names = flow.names
    stored, chosen = names.scalar(target), names.scalar(value)
    if stored is None or chosen is None or (stored.is_integer and not chosen.is_integer):
        return False
    indices = (index for each in descendants(target, {"subscript_argument_list"}) for index in operands(each))
    variable = names.variable(condition)
    is_pointer = variable is not None and variable.depth > 0 and not variable.is_reference
    if not all(map(names.scalar, indices)) or not (is_pointer or names.scalar(condition)):
        return False
    # The target is now evaluated once or not at all, where it was twice or once.
    if flow.context.impure_macros(flow.code.text(target)):
        return False
    # The last statement of `({ ... })` is its value.
    gives_a_value = any(
        each.type.endswith("_expression") and each.type != "lambda_expression" for each in ancestors(statement)
    )
    return flow.is_plain and not gives_a_value
