"""Block shapes from `kernel<<<grid, block>>>`. A wrong shape is worse than none, so anything doubtful gives none."""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection

from ptxlint.core.block import BlockShape
from ptxlint.inputs.c_text import split_arguments

_LAUNCH = re.compile(r"\b(\w+)\s*+(?:<[^;{}]{0,200}?>\s*)??<<<([^;]{1,400}?)>>>")
_DIM3 = re.compile(r"(?:dim3\s*)?\{(.*)\}|dim3\s*\((.*)\)", re.DOTALL)
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_TYPE = r"\b(?:dim3|int|unsigned|size_t|u?int\d+_t|uint|long|auto)\b[ \t]*(?:const\b)?"
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}
_MAX_THREADS = 1024
_MAX_DEFINITIONS = 6


class _UnknownError(Exception):
    """The value is not a constant that the file itself settles."""


def launch_shapes(source: str, build_macros: Collection[str]) -> dict[str, BlockShape]:
    """By name, the kernels that `source` (blanked) launches with one constant block shape and no other."""
    shapes: dict[str, set[BlockShape | None]] = {}
    for launch in _LAUNCH.finditer(source):
        try:
            shape = _Constants(source, launch.start(), build_macros).shape(split_arguments(launch[2])[1])
        except (_UnknownError, IndexError):
            shape = None
        shapes.setdefault(launch[1], set()).add(shape)
    return {name: shape for name, found in shapes.items() if len(found) == 1 and (shape := next(iter(found)))}


class _Constants:
    """Evaluates expressions as they stand at one position of the source."""

    def __init__(self, source: str, position: int, build_macros: Collection[str]) -> None:
        self._source = source
        self._position = position
        self._build_macros = build_macros

    def shape(self, expression: str) -> BlockShape:
        for _ in range(_MAX_DEFINITIONS):
            if _NAME.fullmatch(expression):
                expression = self._definition(expression)
        dim3 = _DIM3.fullmatch(expression)
        parts = split_arguments(dim3[1] or dim3[2] or "") if dim3 else [expression]
        x, y, z, *_ = [*map(self._integer, parts), 1, 1]
        if min(x, y, z) < 1 or math.prod((x, y, z)) > _MAX_THREADS:
            raise _UnknownError
        return x, y, z

    def _integer(self, expression: str) -> int:
        for _ in range(_MAX_DEFINITIONS):
            expression = _NAME.sub(lambda name: self._definition(name[0]), expression)
            if len(expression) > 200:
                raise _UnknownError
        try:
            return _evaluate(ast.parse(" ".join(re.sub(r"(?<=\d)[uUlL]+", "", expression).split()), mode="eval").body)
        except (SyntaxError, ValueError, ZeroDivisionError):
            raise _UnknownError from None

    def _definition(self, name: str) -> str:
        macros = re.findall(rf"^[ \t]*#[ \t]*define[ \t]+{name}\b(.*)", self._source, re.MULTILINE)
        if name in self._build_macros or len(macros) > 1:
            raise _UnknownError
        return str(macros[0]).strip() if macros else self._variable(name)

    def _variable(self, name: str) -> str:
        """The initial value of the one declaration in scope, if nothing in that scope changes it."""
        declarations = re.compile(rf"{_TYPE}[\s&*]*\b{name}\b").finditer(self._source, 0, self._position)
        in_scope = [(each, end) for each in declarations if (end := self._scope_end(each.end())) > self._position]
        if len(in_scope) != 1:
            raise _UnknownError
        declaration, end = in_scope[0]
        initial = re.compile(r"\s*(?:=([^;]*)|[({]([^;]*)[)}]\s*);").match(self._source, declaration.end())
        change = rf"(?:&|\+\+|--|>>)\s*{name}\b|\b{name}(?:\.[xyz])?\s*(?:(?:[-+*/%|&^]|<<|>>)?=(?!=)|\+\+|--)"
        if initial is None or re.compile(change).search(self._source, initial.end(), end):
            raise _UnknownError
        value = (initial[1] or initial[2] or "").strip()
        if _DIM3.fullmatch(value) or _NAME.fullmatch(value):
            return value
        return f"dim3({value})" if declaration[0].startswith("dim3") else f"({value})"

    def _scope_end(self, start: int) -> int:
        """Where a name declared at `start` goes out of scope. That of a parameter ends with the function's body."""
        braces = parentheses = 0
        for mark in re.compile(r"[{}()]").finditer(self._source, start):
            braces += (mark[0] == "{") - (mark[0] == "}")
            parentheses += (mark[0] == "(") - (mark[0] == ")")
            if mark[0] == "}" and braces <= (0 if parentheses < 0 else -1):
                return mark.start()
        return len(self._source)


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_evaluate(left), _evaluate(right))
    raise _UnknownError
