"""Fixes to Numba's expressions: accurate calls, a sign without `pow`, and an offset that stays 64 bits wide."""

import ast
from collections.abc import Iterator

from ptxlint.core.remedy import SelectSign, UseAccurateCall, WidenIndex
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.python.code import PythonCode
from ptxlint.inputs.python.evaluate.source import last_name

_ACCURATE = {
    "pow": {"fast_powf": "powf"},
    "divide": {"fast_fdividef": "fdiv_rn"},
    "sin": {"fast_sinf": "sinf"},
    "cos": {"fast_cosf": "cosf"},
}


def use_accurate_call(code: PythonCode, remedy: UseAccurateCall, request: Request) -> Iterator[Draft]:
    calls = [node for line in request.lines for node in code.expressions_on(line) if isinstance(node, ast.Call)]
    if remedy.function == "log1p":
        logarithms = [
            (call, _added_to_one(code, call)) for call in calls if code.source.dotted(call.func) == "math.log"
        ]
        if name := code.spelling("math.log1p"):
            yield Draft(f"call `{name}`", [code.replace(call, f"{name}({it})") for call, it in logarithms if it])
        return
    names = _ACCURATE.get(remedy.function, {})
    fast = [call.func for call in calls if isinstance(call.func, ast.Attribute) and call.func.attr in names]
    if fast:
        changes = [code.replace(each, f"{code.text(each.value)}.{names[each.attr]}") for each in fast]
        yield Draft(f"call `{names[fast[0].attr]}` for `{fast[0].attr}`", changes)


def _added_to_one(code: PythonCode, call: ast.Call) -> str | None:
    match call.args:
        case [ast.BinOp(left, ast.Add(), right)] if 1 in (_number(left), _number(right)):
            return code.text(right if _number(left) == 1 else left)
        case [ast.BinOp(left, ast.Sub(), right)] if _number(left) == 1:
            return f"-{code.as_operand(right)}"
    return None


def select_sign(code: PythonCode, _: SelectSign, request: Request) -> Iterator[Draft]:
    """The second draft is for an exponent that is a float, on which `&` does not compile."""
    for parity in ("{} & 1", "int({}) & 1"):
        changes = []
        for node in code.expressions_on(request.at.line):
            match node:
                case ast.BinOp(base, ast.Pow(), exponent):
                    pass
                case ast.Call(callee, [base, exponent]) if last_name(callee) in ("pow", "powf", "fast_powf"):
                    pass
                case _:
                    continue
            if _number(base) == -1:
                minus, count = code.text(base), _unconverted(exponent)
                test = parity.format(code.text(count) if "(" in parity else code.as_operand(count))
                select = f"{minus} if {test} else {minus.replace('-', '')}"
                is_alone = isinstance(code.parents[node], ast.Assign | ast.AugAssign | ast.Return)
                changes.append(code.replace(node, select if is_alone else f"({select})"))
        yield Draft("choose the sign with a select", changes)


def _unconverted(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(callee, [value]) if last_name(callee) in ("float", "float32", "float64"):
            return _unconverted(value)
    return node


def _number(node: ast.expr) -> float | None:
    match _unconverted(node):
        case ast.Constant(int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -positive if (positive := _number(operand)) else None
    return None


def widen_index(code: PythonCode, _: WidenIndex, request: Request) -> Iterator[Draft]:
    """Numba multiplies integers in 64 bits, so only a conversion can have cut the product."""
    changes = []
    for node in code.expressions_on(request.at.line):
        match node:
            case ast.Call(callee, [value]) if last_name(callee) in ("int32", "uint32"):
                operators = {type(each) for each in ast.walk(value)}
                # An unsigned difference may wrap on purpose.
                if ast.Mult in operators and (last_name(callee) == "int32" or ast.Sub not in operators):
                    wide = f"{code.text(callee.value)}.int64" if isinstance(callee, ast.Attribute) else "int"
                    changes.append(code.replace(callee, wide))
    yield Draft("keep the offset in 64 bits", changes)
