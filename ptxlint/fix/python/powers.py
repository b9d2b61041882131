"""Writes Numba's `x ** 2.0` as `x * x`, and `x ** 0.5` as `math.sqrt(x)`."""

import ast
from collections.abc import Iterator
from fractions import Fraction

from ptxlint.core.remedy import ExpandPower, UseAccurateCall
from ptxlint.fix.draft import NO_PLAIN_POWER, Draft, NoFixError, Request
from ptxlint.fix.python.arithmetic import is_float, is_float32, is_integer, literal_number, use_accurate_call
from ptxlint.fix.python.callers import flow_of
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import PythonFlow
from ptxlint.fix.text import Change, line_above
from ptxlint.source.powers import expansion, small_exponent

_POWERS = ("pow", "math.pow", *(f"numba.cuda.libdevice.{name}" for name in ("pow", "powf", "fast_powf")))
_MOST_REPEATED = 3


def expand_power(code: PythonCode, remedy: ExpandPower, request: Request) -> Iterator[Draft]:
    if remedy.converts_base:
        raise NoFixError("the base is converted to another type, which a product would not do")
    changes: list[Change] = []
    is_safe, needs_math = remedy.is_approximate, False
    lines = [request.at.line] if remedy.is_approximate else request.lines
    for node in dict.fromkeys(node for line in lines for node in code.expressions_on(line)):
        function = code.function_around(node) if isinstance(node, ast.BinOp | ast.Call) else None
        flow = flow_of(code, function) if function else None
        if flow is None or (power := _small_power(flow, node)) is None:
            continue
        base, written, exponent = power
        # An inner power waits for the next fix, since edits may not overlap.
        is_inside_another = any(change.start <= code.span(node)[0] < change.end for change in changes)
        if is_inside_another or (remedy.is_approximate and exponent.denominator > 1):
            continue
        changes.append(code.replace(node, _expanded(code, node, base, exponent)))
        needs_math = needs_math or exponent.denominator > 1
        is_safe = is_safe and is_float(flow, base, set()) and is_float32(flow, written)
    if changes:
        imports = _math_import(code, request) if needs_math else []
        yield Draft("write the power without `pow`", [*imports, *changes], is_safe=is_safe)
    if remedy.is_approximate:
        yield from use_accurate_call(code, UseAccurateCall("pow"), request)
    if not changes:
        raise NoFixError(NO_PLAIN_POWER)


def _small_power(flow: PythonFlow, node: ast.AST) -> tuple[ast.expr, ast.expr, Fraction] | None:
    """Returns the base, the exponent and its value. Numba multiplies already where `**` has a literal integer."""
    match node:
        case ast.BinOp(_, ast.Pow(), ast.Constant(int()) | ast.UnaryOp(_, ast.Constant(int()))):
            return None
        case ast.BinOp(base, ast.Pow(), written):
            pass
        case ast.Call(callee, [base, written], []) if flow.origin(callee) in _POWERS:
            pass
        case _:
            return None
    number = literal_number(written)
    exponent = None if number is None else small_exponent(number)
    if exponent is None or exponent.denominator == 3:
        return None
    # The compiler works out a power of constants. One of an integer would become 0 with a negative exponent.
    names = (part.id for part in ast.walk(base) if isinstance(part, ast.Name))
    has_variable = any(flow.code.bindings(name, flow.function) for name in names)
    return (base, written, exponent) if has_variable and not is_integer(flow, base) else None


def _expanded(code: PythonCode, power: ast.AST, base: ast.expr, exponent: Fraction) -> str:
    if "\n" in code.text(base):
        raise NoFixError("the base spans several lines; keep it in a variable first")
    is_repeatable = isinstance(base, ast.Name | ast.Subscript) and not any(
        isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(base)
    )
    root = (code.spelling("math.sqrt") or "math.sqrt").removesuffix("sqrt") + "{}"
    if exponent.denominator == 1 and not (is_repeatable and 0 < exponent <= _MOST_REPEATED):
        # This evaluates the base once, and keeps its type.
        text = f"{code.as_operand(base)} ** {exponent}"
        return text if isinstance(power, ast.BinOp) or not _is_a_base(code, power) else f"({text})"
    if abs(exponent) > 1 and not is_repeatable:
        raise NoFixError("the base is no plain variable, and the product would repeat it")
    if not (code.spelling("math.sqrt") or "sqrt").endswith("sqrt"):
        raise NoFixError("the file imports `sqrt` under another name")
    text = expansion(code.text(base), code.text(base), abs(exponent), root)
    if exponent < 0:
        # `1 / x` would be a float64.
        text = f"{text if exponent > -1 else f'({text})'} ** -1"
    return text if 0 < exponent < 1 or _needs_no_parentheses(code, power) else f"({text})"


def _is_a_base(code: PythonCode, node: ast.AST) -> bool:
    parent = code.parents[node]
    return isinstance(parent, ast.Attribute) or (isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Pow))


def _needs_no_parentheses(code: PythonCode, power: ast.AST) -> bool:
    parent = code.parents[power]
    if isinstance(parent, ast.BinOp):
        return isinstance(parent.op, ast.Add | ast.Sub)
    return isinstance(parent, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Call | ast.Compare)


def _math_import(code: PythonCode, request: Request) -> list[Change]:
    """Returns the import that `math.sqrt` needs, if the file lacks one."""
    name = (code.spelling("math.sqrt") or "math").partition(".")[0]
    functions = filter(None, map(code.function_at, request.lines))
    is_shadowed = any(code.bindings(name, function) for function in functions)
    if code.spelling("math.sqrt") and not is_shadowed:
        return []
    imports = [
        statement
        for statement in code.source.tree.body
        if isinstance(statement, ast.Import | ast.ImportFrom) and getattr(statement, "module", "") != "__future__"
    ]
    is_taken = any(isinstance(node, ast.Name) and node.id == "math" for node in code.source.nodes)
    is_taken = is_taken or bool(code.bindings("math", code.source.tree))
    if (
        is_shadowed
        or is_taken
        or not imports
        or not code.begins_line(imports[0])
        or imports[0].lineno > min(request.lines)
    ):
        raise NoFixError("`math.sqrt` cannot be named here")
    return [line_above(code.file, code.span(imports[0])[0], "import math", "(?!)")]
