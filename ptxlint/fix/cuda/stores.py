"""Turns `a[i] = c ? x : a[i];` into `if (c) a[i] = x;`."""

from collections.abc import Iterator

from ptxlint.core.remedy import StoreUnderIf
from ptxlint.fix.cuda.code import STATEMENT_LISTS, CudaCode, unwrapped
from ptxlint.fix.draft import Draft, Request
from ptxlint.source.syntax import descendants, operands

_EFFECTS = ("update_expression", "assignment_expression", "call_expression")


def store_under_if(code: CudaCode, _: StoreUnderIf, request: Request) -> Iterator[Draft]:
    changes = []
    for statement in code.parts_on(request.at.line):
        store = operands(statement)[0] if statement.type == "expression_statement" and operands(statement) else None
        if store is None or store.type != "assignment_expression" or code.field(store, "operator") != "=":
            continue
        target, choice = map(unwrapped, operands(store))
        if choice.type != "conditional_expression" or len(operands(choice)) != 3 or any(descendants(target, _EFFECTS)):
            continue
        condition, chosen, otherwise = map(unwrapped, operands(choice))
        if code.is_same(otherwise, target):
            test, value = code.text(condition), chosen
        elif code.is_same(chosen, target):
            # `!(a < b)` is not `a >= b` where either may be NaN.
            test, value = f"!{code.as_operand(condition)}", otherwise
        else:
            continue
        if value.type == "comma_expression":
            continue
        written = f"if ({test}) {code.text(operands(store)[0])} = {code.text(value)};"
        # Without braces, a later `else` would join the new `if`.
        is_alone = statement.parent is not None and statement.parent.type in {*STATEMENT_LISTS, "translation_unit"}
        changes.append(code.replace(statement, written if is_alone else f"{code.braces[0]} {written} {code.braces[1]}"))
    yield Draft("store under an `if`", changes)
