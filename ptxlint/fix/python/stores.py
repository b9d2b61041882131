"""Turns `a[i] = x if c else a[i]`, or the same with `cuda.selp`, into an `if`."""

import ast
from collections.abc import Iterator

from ptxlint.core.remedy import StoreUnderIf
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.python.code import PythonCode
from ptxlint.inputs.python.evaluate.source import last_name

_PURE = ("min", "max", "abs", "int", "float", "float32", "float64", "int32", "int64", "uint32", "uint8")


def store_under_if(code: PythonCode, _: StoreUnderIf, request: Request) -> Iterator[Draft]:
    statements = code.statements_on(request.at.line)
    match statements:
        case [ast.Assign([target], ast.IfExp(condition, chosen, otherwise))]:
            always_run = [target]
        case [ast.Assign([target], ast.Call(callee, [condition, chosen, otherwise]))] if last_name(callee) == "selp":
            always_run = [target, chosen, otherwise]
        case _:
            return
    calls = [node.func for each in always_run for node in ast.walk(each) if isinstance(node, ast.Call)]
    if not all(last_name(it) in _PURE or code.source.dotted(it).startswith("math.") for it in calls):
        return
    if ast.unparse(otherwise) == ast.unparse(target):
        test, value = _on_one_line(code, condition), chosen
    elif ast.unparse(chosen) == ast.unparse(target):
        test, value = f"not {code.as_operand(condition)}", otherwise
    else:
        return
    offset = code.span(statements[0])[0]
    indent = code.file.before(offset)
    if code.begins_line(statements[0]):
        inner = code.file.newline_at(offset) + indent + _indent_step(code, statements[0])
        written = f"if {test}:{inner}{code.text(target)} = {_on_one_line(code, value)}"
        yield Draft("store under an `if`", [code.replace(statements[0], written)])


def _on_one_line(code: PythonCode, node: ast.expr) -> str:
    return code.text(node) if node.lineno == node.end_lineno else f"({code.text(node)})"


def _indent_step(code: PythonCode, statement: ast.stmt) -> str:
    own, outer = (code.file.before(code.span(each)[0]) for each in (statement, code.parents[statement]))
    return own.removeprefix(outer) or "    "
