"""Turns `a[i] = x if c else a[i]`, or the same with `cuda.selp`, into an `if`."""

import ast
import re
from collections.abc import Iterator

from ptxlint.core.remedy import StoreUnderIf
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import PythonFlow
from ptxlint.fix.text import Change

_PURE = re.compile(r"min|max|abs|int|float|len|math\.\w+|(?:numba|numpy)\.(?:types\.)?(?:u?int|float)\d+")


def store_under_if(code: PythonCode, _: StoreUnderIf, request: Request) -> Iterator[Draft]:
    statements = code.statements_on(request.at.line)
    function = code.function_around(statements[0]) if statements else None
    if function is None:
        return
    flow = PythonFlow(code, function, is_kernel=False)
    match statements:
        case [ast.Assign([ast.Subscript() as target], ast.IfExp(condition, chosen, otherwise))]:
            always_run: list[ast.expr] = [target]
        case [ast.Assign([ast.Subscript() as target], ast.Call(callee, [condition, chosen, otherwise]))] if (
            flow.origin(callee) == "numba.cuda.selp"
        ):
            always_run = [target, chosen, otherwise]
        case _:
            return
    if not all(has_no_effect(flow, node) for node in always_run):
        return
    if ast.unparse(otherwise) == ast.unparse(target):
        test, value = _on_one_line(code, condition), chosen
    elif ast.unparse(chosen) == ast.unparse(target):
        test, value = f"not {code.as_operand(condition)}", otherwise
    else:
        return
    statement = statements[0]
    if not code.begins_line(statement):
        return
    start, end = code.span(statement)
    new_line = code.file.newline_at(start) + code.file.before(start)
    written = f"if {test}:{new_line}{_indent_step(code, statement)}{code.text(target)} = {_on_one_line(code, value)}"
    if not code.ends_line(statement):
        # What follows a `;` gets a line of its own, outside the `if`.
        block = code.block_of(statement)
        following = block[block.index(statement) + 1 :]
        if not following:
            return
        written, end = written + new_line, code.span(following[0])[0]
    yield Draft("store under an `if`", [Change(code.file, start, end, written)], is_safe=True)


def has_no_effect(flow: PythonFlow, root: ast.AST) -> bool:
    """True if it calls only arithmetic, and no expression in it assigns."""
    nodes = list(ast.walk(root))
    callees = (flow.origin(node.func) for node in nodes if isinstance(node, ast.Call))
    return not any(isinstance(node, ast.NamedExpr) for node in nodes) and all(map(_PURE.fullmatch, callees))


def _on_one_line(code: PythonCode, node: ast.expr) -> str:
    return code.text(node) if node.lineno == node.end_lineno else f"({code.text(node)})"


def _indent_step(code: PythonCode, statement: ast.stmt) -> str:
    own, outer = (code.file.before(code.span(each)[0]) for each in (statement, code.parents[statement]))
    return own.removeprefix(outer) or "    "
