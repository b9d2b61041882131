"""Wraps in `float32(...)` what makes a Numba formula double: literals, constants, integers and a sum's first value."""

import ast
from collections.abc import Iterator

from ptxlint.core.remedy import UseFloat32
from ptxlint.fix.draft import Draft, Request, fits_float32
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.text import Change
from ptxlint.inputs.python.evaluate.source import last_name

_GIVES_INTEGERS = ("range", "grid", "gridsize", "len", "int", "int32", "int64", "uint32", "uint64")
_KEEPS_ITS_TYPE = ("min", "max", "abs", "selp")


def use_float32(code: PythonCode, remedy: UseFloat32, request: Request) -> Iterator[Draft]:
    formulas = _Formulas(code, remedy.integers)
    for line in request.lines:
        for statement in code.statements_on(line):
            formulas.add(statement)
    name, imports = _float32(code)
    numbers = [it.value for node in formulas.promoters for it in ast.walk(node) if isinstance(it, ast.Constant)]
    if name and formulas.promoters and all(fits_float32(each) for each in numbers if isinstance(each, float)):
        changes = [_wrapped(code, node, name) for node in formulas.promoters]
        yield Draft(f"wrap the formula's numbers in `{name}(...)`", [*imports, *changes])


def _wrapped(code: PythonCode, node: ast.expr, name: str) -> Change:
    start, end = code.span(node)
    is_operand = isinstance(code.parents[node], ast.BinOp)
    if is_operand and code.file.text[start - 1] + code.file.text[end : end + 1] == "()":
        return code.insert(start - 1, name)
    return code.replace(node, f"{name}({code.text(node)})")


class _Formulas:
    def __init__(self, code: PythonCode, integer_parameters: tuple[str, ...]) -> None:
        self._code, self._integer_parameters = code, integer_parameters
        self.promoters: list[ast.expr] = []

    def add(self, statement: ast.stmt) -> None:
        match statement:
            case ast.AugAssign(target, _, value) if not self._is_integer(target):
                self._in_formula(value)
                self._first_values(target)
            case ast.Assign(value=value) | ast.Return(ast.expr() as value) | ast.Expr(value) | ast.If(value):
                if not self._is_integer(value):
                    self._in_formula(value)

    def _in_formula(self, node: ast.expr) -> None:
        """`node` is, or is an operand of, floating-point arithmetic."""
        if self._is_constant(node) or self._is_integer(node):
            self.promoters.append(node)
            return
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(int())) | ast.UnaryOp(ast.USub() | ast.UAdd(), base):
                parts = [base]
            case ast.BinOp(left, _, right):
                parts = [left, right]
            case ast.Compare(left, _, others) if not all(map(self._is_integer, [left, *others])):
                parts = [left, *others]
            case ast.BoolOp(_, tests):
                parts = [test for test in tests if isinstance(test, ast.Compare)]
            case ast.IfExp(test, chosen, otherwise):
                parts = [*([test] if isinstance(test, ast.Compare) else []), chosen, otherwise]
            case ast.Call(callee, [value]) if last_name(callee) == "float32":
                parts = [] if self._is_constant(value) or self._is_integer(value) else [value]
            case ast.Call(callee, arguments) if last_name(callee) in _KEEPS_ITS_TYPE or self._is_math(callee):
                parts = arguments[last_name(callee) == "selp" :]
            case ast.Call(_, arguments) | ast.Tuple(arguments):
                parts = [each for each in arguments if isinstance(each, ast.BinOp) and not self._is_integer(each)]
            case _:
                parts = []
                self._first_values(node)
        for part in parts:
            self._in_formula(part)

    def _first_values(self, name: ast.expr) -> None:
        """Numba gives a variable the widest type that is ever assigned to it."""
        if isinstance(name, ast.Name) and self._code.scope_of(name) is self._code.function_around(name):
            values = self._code.values_of(name)
            self.promoters += [it for it in values if isinstance(it, ast.expr) and self._is_constant(it)]

    def _is_math(self, node: ast.expr) -> bool:
        return self._code.source.dotted(node).startswith("math.") and last_name(node) != "ldexp"

    def _is_constant(self, node: ast.AST, depth: int = 4) -> bool:
        """A number that Python works out: a literal, `math.pi`, a global, or arithmetic on these."""
        match node:
            case ast.Constant(value):
                return type(value) in (int, float)
            case ast.BinOp(left, _, right):
                return self._is_constant(left, depth) and self._is_constant(right, depth)
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                return self._is_constant(operand, depth)
            case ast.Attribute(_, "pi" | "e" | "tau" | "inf"):
                return True
            case ast.Call(callee, arguments) if self._is_math(callee):
                return all(self._is_constant(each, depth) for each in arguments)
            case ast.Name() if depth:
                scope, values = self._code.scope_of(node), self._code.values_of(node)
                is_outer = scope is self._code.source.tree or scope is not self._code.function_around(node)
                return is_outer and bool(values) and all(self._is_constant(it, depth - 1) for it in values)
        return False

    def _is_integer(self, node: ast.AST, open_names: frozenset[str] = frozenset()) -> bool:
        match node:
            case ast.Constant(value):
                return type(value) is int
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.Div):
                return self._is_integer(left, open_names) and self._is_integer(right, open_names)
            case ast.UnaryOp(ast.USub(), operand):
                return self._is_integer(operand, open_names)
            case ast.Attribute(_, "size") | ast.Attribute(_, "shape") | ast.Subscript(ast.Attribute(_, "shape")):
                return True
            case ast.Attribute(owner, "x" | "y" | "z"):
                return last_name(owner) in ("threadIdx", "blockIdx", "blockDim", "gridDim")
            case ast.Call(callee, arguments) if last_name(callee) in _KEEPS_ITS_TYPE:
                return all(self._is_integer(each, open_names) for each in arguments)
            case ast.Call(callee):
                return last_name(callee) in _GIVES_INTEGERS
            case ast.arg(name):
                return name in self._integer_parameters
            case ast.Name(name) if name not in open_names:
                values = self._code.values_of(node)
                return bool(values) and all(self._is_integer(each, open_names | {name}) for each in values)
        return isinstance(node, ast.Name)


def _float32(code: PythonCode) -> tuple[str | None, list[Change]]:
    """How to write the conversion, and the import that this needs."""
    if name := code.spelling("numba.float32", "numba.types.float32", "numpy.float32"):
        return name, []
    for node in code.source.tree.body:
        if isinstance(node, ast.ImportFrom) and node.module == "numba" and "float32" not in _names(code):
            last = next((alias for alias in reversed(node.names) if alias.name < "float32"), node.names[-1])
            return "float32", [
                code.insert(code.file.offset(last.end_lineno or 0, last.end_col_offset or 0), ", float32")
            ]
    return None, []


def _names(code: PythonCode) -> set[str]:
    return {node.id for node in code.source.nodes if isinstance(node, ast.Name)}
