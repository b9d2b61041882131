"""Says what an expression of Python reads and tests, for a fix that would evaluate it under no condition."""

import ast
import re

from ptxlint.fix.proof.operands import Element, Operand, Read
from ptxlint.fix.python.flow import PythonFlow

_CHEAP_CALL = re.compile(
    r"min|max|abs|math\.(?:fabs|isnan|isinf)|(?:numba|numpy)\.(?:types\.)?(?:u?int|float)\d+",
)
_SIZES = ("shape", "size", "ndim")
_ORDERS = ast.Lt | ast.LtE | ast.Gt | ast.GtE
_CHEAP_OPERATORS = ast.Add | ast.Sub | ast.Mult | ast.BitAnd | ast.BitOr | ast.BitXor


class Operands:
    def __init__(self, flow: PythonFlow) -> None:
        self._code = flow.code
        self._flow = flow

    def describe(self, node: ast.expr) -> Operand:
        if not self._is_pure(node):
            return Operand(is_pure=False)
        reads = [self._read(part) for part in ast.walk(node) if isinstance(part, ast.Subscript) and _is_element(part)]
        sources = self._sources(node)
        return Operand(
            is_pure=True,
            is_proven=all(map(self._is_always_defined, ast.walk(node))),
            reads=reads,
            always_reads=frozenset(() if any(map(_is_lazy, ast.walk(node))) else (read.element for read in reads)),
            tested_names=frozenset(source.id for source in sources if isinstance(source, ast.Name)),
            tested_elements=frozenset(_element(source) for source in sources if isinstance(source, ast.Subscript)),
            tests_order=isinstance(node, ast.Compare) and all(isinstance(test, _ORDERS) for test in node.ops),
        )

    def _is_pure(self, node: ast.expr) -> bool:
        match node:
            case ast.Name():
                return True
            case ast.Constant(value):
                # Like `x is None`, `x == None` decides at compile time whether the rest is typed at all.
                return value is not None
            case ast.Attribute(owner, name):
                # A variable that holds a record is a view, and its field is read only here.
                is_read_apart = isinstance(owner, ast.Subscript) or name in _SIZES
                return bool(self._flow.origin(node)) or (is_read_apart and self._is_pure(owner))
            case ast.Subscript(array, index):
                return self._is_pure(array) and self._is_pure(index)
            case ast.Call(callee, arguments, []):
                return bool(_CHEAP_CALL.fullmatch(self._flow.origin(callee))) and all(map(self._is_pure, arguments))
            case ast.BinOp(left, ast.LShift() | ast.RShift(), count):
                # An earlier test may keep the count under the width, past which the result is undefined.
                return isinstance(count, ast.Constant) and self._is_pure(left)
            case ast.BinOp(left, operator, right):
                return isinstance(operator, _CHEAP_OPERATORS) and self._is_pure(left) and self._is_pure(right)
            case ast.Compare(first, tests, others):
                is_of_numbers = all(isinstance(test, _ORDERS | ast.Eq | ast.NotEq) for test in tests)
                return is_of_numbers and all(map(self._is_pure, (first, *others)))
            case ast.UnaryOp(_, operand):
                return self._is_pure(operand)
            case ast.BoolOp(_, parts) | ast.Tuple(parts):
                return all(map(self._is_pure, parts))
        return False

    def _is_always_defined(self, node: ast.AST) -> bool:
        """An earlier test may keep an instance from an axis that it lacks, or a NaN from becoming an integer."""
        if isinstance(node, ast.Call):
            return not re.search(r"int\d+$", self._flow.origin(node.func))
        return not isinstance(node, ast.Subscript) or _is_element(node)

    def _read(self, element: ast.Subscript) -> Read:
        sources = [*self._sources(element.value), *self._sources(element.slice)]
        # `row = a[j]` is a view, so `row[i]` rests on `j` too.
        views = [source for source in self._sources(element.value) if isinstance(source, ast.Subscript)]
        sources += [source for view in views for source in self._sources(view.slice)]
        names = frozenset(source.id for source in sources if isinstance(source, ast.Name))
        elements = frozenset(_element(source) for source in sources if isinstance(source, ast.Subscript))
        return Read(_element(element), names, elements)

    def _sources(self, value: ast.AST) -> list[ast.Name | ast.Subscript]:
        """Returns the names and the elements that a value is computed from, through the variables."""
        found: list[ast.Name | ast.Subscript] = []
        pending, followed = [value], set[str]()
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Subscript) and _is_element(node):
                found.append(node)
            elif not isinstance(node, ast.Name):
                pending += ast.iter_child_nodes(node)
            elif node.id not in followed and not self._flow.origin(node):
                followed.add(node.id)
                found.append(node)
                pending += (value for value in self._code.values_of(node) if isinstance(value, ast.expr))
        return found


def _is_lazy(node: ast.AST) -> bool:
    return isinstance(node, ast.BoolOp) or (isinstance(node, ast.Compare) and len(node.ops) > 1)


def _is_element(node: ast.Subscript) -> bool:
    return not (isinstance(node.value, ast.Attribute) and node.value.attr == "shape")


def _element(node: ast.Subscript) -> Element:
    return Element(ast.unparse(node.value), ast.unparse(node.slice))
