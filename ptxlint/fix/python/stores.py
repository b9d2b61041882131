"""Turns `a[i] = x if c else a[i]`, or the same with `cuda.selp`, `min` or `max`, into an `if`."""

import ast
import re
from collections.abc import Iterator

from ptxlint.core.remedy import StoreUnderIf
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import PythonFlow
from ptxlint.fix.text import Change

_WINS = {"min": "<", "max": ">"}
_PURE = re.compile(r"min|max|abs|int|float|len|math\.\w+|(?:numba|numpy)\.(?:types\.)?(?:u?int|float)\d+")


def store_under_if(code: PythonCode, _: StoreUnderIf, request: Request) -> Iterator[Draft]:
    statements = code.statements_on(request.at.line)
    function = code.function_around(statements[0]) if statements else None
    if function is None:
        return
    flow = PythonFlow(code, function, is_kernel=False)
    match statements:
        case [ast.Assign([ast.Subscript() as target], choice) as statement] if has_no_effect(flow, target):
            selected = _of_select(flow, target, choice)
        case _:
            return
    if (store := selected or _of_extreme(flow, target, choice)) is None:
        return
    test, value = store
    if not code.begins_line(statement):
        return
    start, end = code.span(statement)
    new_line = code.file.newline_at(start) + code.file.before(start)
    written = f"if {test}:{new_line}{code.indent_step(statement)}{code.text(target)} = {_on_one_line(code, value)}"
    if not code.ends_line(statement):
        # What follows a `;` gets a line of its own, outside the `if`.
        block = code.block_of(statement)
        following = block[block.index(statement) + 1 :]
        if not following:
            return
        written, end = written + new_line, code.span(following[0])[0]
    yield Draft("store under an `if`", [Change(code.file, start, end, written)], is_safe=bool(selected))


def _of_select(flow: PythonFlow, target: ast.expr, choice: ast.expr) -> tuple[str, ast.expr] | None:
    """Returns the test under which the target changes, and its new value."""
    match choice:
        case ast.IfExp(condition, chosen, otherwise):
            pass
        case ast.Call(callee, [condition, chosen, otherwise]) if flow.origin(callee) == "numba.cuda.selp":
            if not has_no_effect(flow, chosen) or not has_no_effect(flow, otherwise):
                return None
        case _:
            return None
    if ast.unparse(otherwise) == ast.unparse(target):
        return _on_one_line(flow.code, condition), chosen
    if ast.unparse(chosen) == ast.unparse(target):
        return f"not {flow.code.as_operand(condition)}", otherwise
    return None


def _of_extreme(flow: PythonFlow, target: ast.expr, call: ast.expr) -> tuple[str, ast.expr] | None:
    """Returns the same for a `min` or a `max`. In an instance for floats, the `if` would keep an old NaN."""
    match call:
        case ast.Call(callee, [_, _] as arguments, []) if flow.origin(callee) in _WINS and has_no_effect(flow, call):
            values = [argument for argument in arguments if ast.unparse(argument) != ast.unparse(target)]
            if len(values) == 1:
                code = flow.code
                return f"{code.as_operand(values[0])} {_WINS[flow.origin(callee)]} {code.text(target)}", values[0]
    return None


def has_no_effect(flow: PythonFlow, root: ast.AST) -> bool:
    """True if it calls only arithmetic, and no expression in it assigns."""
    nodes = list(ast.walk(root))
    callees = (flow.origin(node.func) for node in nodes if isinstance(node, ast.Call))
    return not any(isinstance(node, ast.NamedExpr) for node in nodes) and all(map(_PURE.fullmatch, callees))


def _on_one_line(code: PythonCode, node: ast.expr) -> str:
    return code.text(node) if node.lineno == node.end_lineno else f"({code.text(node)})"
