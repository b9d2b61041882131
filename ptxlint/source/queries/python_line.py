"""The answers for a line of Python."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ptxlint.source.conditions import Condition, python_condition
from ptxlint.source.expressions import Division, KeptElement, Number, python_kept_element, python_numbers
from ptxlint.source.outline import python_tree
from ptxlint.source.powers import POWER_FUNCTIONS, WrittenPower
from ptxlint.source.queries.extents import python_constant, python_extents
from ptxlint.source.queries.line import Array, Head, Line, Space, ThreadIndex, WrittenProduct
from ptxlint.source.queries.python_routine import python_routine
from ptxlint.source.queries.routine import Routine

_BLOCKS = ("body", "orelse", "finalbody")
_HEADED = ast.If | ast.For | ast.While | ast.Match


class PythonFile:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    @cached_property
    def tree(self) -> ast.Module:
        return python_tree("\n".join(self._lines))

    def line(self, number: int) -> str:
        return self._lines[number - 1]

    def column(self, number: int, offset: int) -> int:
        """Converts the bytes that `ast` counts to characters."""
        return len(self.line(number).encode(errors="replace")[:offset].decode(errors="replace"))

    def text(self, node: ast.expr) -> str:
        last = node.end_lineno or node.lineno
        lines = self._lines[node.lineno - 1 : last]
        lines[-1] = lines[-1][: self.column(last, node.end_col_offset or 0)]
        return "\n".join(lines)[self.column(node.lineno, node.col_offset) :]

    def statements(self, number: int) -> list[ast.stmt]:
        """Returns the statements around a line, outermost first."""
        found: list[ast.stmt] = []
        blocks = [self.tree.body]
        for block in blocks:
            for index in range(bisect_left(block, number, key=_last_line), len(block)):
                if block[index].lineno > number:
                    break
                found.append(block[index])
                blocks += _blocks_of(block[index])
        return found

    def function_at(self, number: int) -> ast.FunctionDef | None:
        """Returns the innermost function around a line. Its decorators count, since Numba starts a kernel there."""
        functions = (node for node in self._functions if _first_line(node) <= number <= _last_line(node))
        return max(functions, key=_first_line, default=None)

    @cached_property
    def _functions(self) -> list[ast.FunctionDef]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.FunctionDef)]

    @cached_property
    def assignments(self) -> list[tuple[ast.Name, ast.expr]]:
        """Each name that the file assigns to, with its value, in order."""
        pairs = (pair for node in ast.walk(self.tree) for pair in _assigned(node))
        names = [(target, value) for target, value in pairs if isinstance(target, ast.Name)]
        return sorted(names, key=lambda pair: (pair[0].lineno, pair[0].col_offset))

    @cached_property
    def constants(self) -> dict[str, list[ast.expr | None]]:
        """The values of each name, with None where it is a parameter or changes in another way."""
        values = dict(self.assignments)
        constants: dict[str, list[ast.expr | None]] = defaultdict(list)
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                constants[node.id].append(values.get(node))
            elif isinstance(node, ast.arg):
                constants[node.arg].append(None)
        return constants


class PythonLine(Line):
    def __init__(self, file: PythonFile, number: int) -> None:
        self._file = file
        self._number = number

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        """The simple statements on the line, and the compound ones whose head is."""
        around = self._file.statements(self._number)
        return [
            statement
            for statement in around
            if self._number <= max(map(_last_line, _parts(statement)), default=statement.lineno)
        ]

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for statement in self._statements for part in _parts(statement) for node in ast.walk(part)]

    @cached_property
    def _own(self) -> list[ast.expr | ast.stmt]:
        """The nodes that touch the line itself."""
        placed = (node for node in self._nodes if isinstance(node, ast.expr | ast.stmt))
        return [node for node in placed if node.lineno <= self._number <= _last_line(node)]

    @property
    def first_line(self) -> int:
        return min((statement.lineno for statement in self._statements), default=self._number)

    def calls(self) -> set[str]:
        return set(filter(None, map(_callee, self._own)))

    def names(self) -> set[str]:
        return {node.id for node in self._own if isinstance(node, ast.Name)}

    def subscripted_names(self) -> set[str]:
        arrays = (node.value for node in self._own if isinstance(node, ast.Subscript))
        return {array.id for array in arrays if isinstance(array, ast.Name)}

    def has_condition(self) -> bool:
        has_choice = any(isinstance(node, ast.IfExp) or _is_short_circuit(node) for node in self._own)
        return has_choice or any(isinstance(statement, _HEADED) for statement in self._statements)

    def leaves_an_arm(self) -> bool:
        if any(isinstance(node, ast.Return | ast.Continue | ast.Break | ast.Raise) for node in self._statements):
            return True
        # `ast` has no node for `else`, so this is the line on which the other arm starts.
        arms = (getattr(statement, "orelse", []) for statement in self._file.statements(self._number))
        return any(arm and arm[0].lineno == self._number for arm in arms)

    def multiplies(self) -> bool:
        return any(map(_is_product, self._own))

    def products(self) -> list[WrittenProduct]:
        found = []
        for product in filter(_is_product, self._own):
            indices = (node.slice for node in ast.walk(product) if isinstance(node, ast.Subscript))
            indexing = {node for index in indices for node in ast.walk(index)}
            names = [node.id for node in ast.walk(product) if isinstance(node, ast.Name) and node not in indexing]
            if names[1:] and set(names) != {"cuda"}:
                column = self._file.column(product.lineno, product.col_offset) + 1
                found.append(WrittenProduct(column if product.lineno == self._number else 0, frozenset(names)))
        return found

    def has_short_circuit(self) -> bool:
        return any(isinstance(node, ast.BoolOp) for node in self._nodes)

    def has_select(self) -> bool:
        return any(_callee(node) == "selp" for node in self._nodes)

    def condition(self) -> Condition | None:
        tests = [node.test for node in (*self._statements, *self._nodes) if isinstance(node, ast.If | ast.IfExp)]
        return python_condition(tests[0]) if len(tests) == 1 else None

    def compared_sides(self) -> set[str]:
        tests = (node for node in self._nodes if isinstance(node, ast.Compare))
        orderings = (test for test in tests if isinstance(test.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE))
        return {ast.unparse(side).replace(" ", "") for test in orderings for side in (test.left, *test.comparators)}

    def numbers(self) -> list[Number]:
        parts = (part for statement in self._statements for part in _parts(statement))
        return [number for part in parts for number in python_numbers(part, self._file.text)]

    def divisions(self) -> list[Division]:
        found = []
        for node in self._nodes:
            match node:
                case ast.BinOp(_, ast.Mod() | ast.FloorDiv(), divisor) if not isinstance(divisor, ast.Constant):
                    before_minus = ast.unparse(ast.BinOp(divisor, ast.Sub(), ast.Constant(1))).removesuffix(" - 1")
                    found.append(Division(before_minus, isinstance(node.op, ast.Mod)))
        return found

    def powers(self) -> list[WrittenPower]:
        found = []
        for node in self._nodes:
            match node:
                case ast.BinOp(_, ast.Pow(), ast.Constant(int()) | ast.UnaryOp(_, ast.Constant(int()))):
                    continue
                case ast.BinOp(base, ast.Pow(), exponent):
                    pass
                case ast.Call(_, [base, exponent]) if _callee(node) in POWER_FUNCTIONS:
                    pass
                case _:
                    continue
            is_plain = isinstance(base, ast.Name | ast.Subscript | ast.Attribute)
            found.append(WrittenPower(ast.unparse(base), ast.unparse(exponent), is_plain))
        return found

    def kept_element(self) -> KeptElement | None:
        return python_kept_element(self._statements[0]) if len(self._statements) == 1 else None

    def casts_to_double(self) -> bool:
        return any(_callee(node) in ("float64", "double") for node in self._nodes)

    def assigns_a_product(self) -> bool:
        assignments = (
            node for node in self._statements if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)
        )
        terms = (term for node in assignments if node.value for term in ast.walk(node.value))
        return any(isinstance(term, ast.Mult | ast.LShift) for term in terms)

    def thread_index(self) -> ThreadIndex | None:
        for target, value in (pair for statement in self._statements for pair in _assigned(statement)):
            if isinstance(target, ast.Tuple) and _callee(value) == "grid":
                return ThreadIndex(tuple(map(ast.unparse, target.elts)), ast.unparse(value))
            if isinstance(target, ast.Name) and _uses_x_index(value):
                return ThreadIndex((target.id,))
        return None

    def updated_variable(self) -> str | None:
        for statement in self._statements:
            if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
                return statement.target.id
            for target, value in _assigned(statement):
                used = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
                if isinstance(target, ast.Name) and target.id in used:
                    return target.id
        return None

    def deciding_tests(self) -> list[Head]:
        around = self._file.statements(self._number)[::-1]
        function = next((node for node in around if isinstance(node, ast.FunctionDef)), None)
        if function is None:
            return []
        statements = [node for node in around[: around.index(function)] if isinstance(node, _HEADED)]
        statements += (node for node in ast.walk(function) if isinstance(node, ast.If) and _has_jump(node))
        heads = (Head(node.lineno, 0, max(map(_last_line, _parts(node)))) for node in statements)
        return list(dict.fromkeys(heads))

    def routine(self) -> Routine | None:
        file = self._file
        function = file.function_at(self._number)
        if function is None:
            return None
        return python_routine(file.tree, function, lambda name: python_constant(file.constants, name))

    def annotation(self, parameter: str) -> str:
        functions = [node for node in self._file.statements(self._number) if isinstance(node, ast.FunctionDef)]
        arguments = functions[-1].args.args if functions else []
        annotation = next((argument.annotation for argument in arguments if argument.arg == parameter), None)
        return self._file.text(annotation) if annotation else ""

    def starts_as_float32(self, name: str) -> bool:
        functions = (node for node in self._file.statements(self._number) if isinstance(node, ast.FunctionDef))
        first = max((function.lineno for function in functions), default=1)
        values = (value for target, value in self._file.assignments if target.id == name and target.lineno >= first)
        return next(map(_callee, values), None) == "float32"

    def arrays(self, space: Space) -> list[Array]:
        file = self._file
        functions = (node for node in file.statements(self._number) if isinstance(node, ast.FunctionDef))
        first = min((function.lineno for function in functions), default=1) if space == "local" else 1
        found = []
        for name, value in reversed(file.assignments):
            is_above = first <= name.lineno <= self._number
            if is_above and isinstance(value, ast.Call) and _is_member(value.func, space, "array"):
                column = file.column(name.lineno, name.col_offset) + 1
                found.append(Array(name.id, name.lineno, column, python_extents(value, file.constants)))
        return found


def _first_line(function: ast.FunctionDef) -> int:
    return function.decorator_list[0].lineno if function.decorator_list else function.lineno


def _last_line(node: ast.expr | ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _has_jump(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Return | ast.Continue | ast.Break | ast.Raise) for node in ast.walk(statement))


def _blocks_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    clauses = (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ()))
    return [getattr(node, field) for node in (statement, *clauses) for field in _BLOCKS if hasattr(node, field)]


def _parts(statement: ast.stmt) -> list[ast.expr | ast.stmt]:
    """Returns a simple statement itself, or the expressions in a compound one's head. A `def` computes nothing."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return []
    if not _blocks_of(statement):
        return [statement]
    return [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]


def _assigned(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yields each target of an assignment with its value. Tuples on both sides are paired."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            yield from zip(targets, values, strict=True)
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield target, value


def _last_name(node: ast.AST) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def _callee(node: ast.AST) -> str | None:
    return _last_name(node.func) if isinstance(node, ast.Call) else None


def _is_member(node: ast.AST, owner: str, member: str) -> bool:
    """True for `owner.member`, in any module."""
    return isinstance(node, ast.Attribute) and (_last_name(node.value), node.attr) == (owner, member)


def _uses_x_index(value: ast.expr) -> bool:
    """An element that the index selects is no index itself."""
    subscripts = (node for node in ast.walk(value) if isinstance(node, ast.Subscript))
    selecting = {node for subscript in subscripts for node in ast.walk(subscript)}
    return any(_is_member(node, "threadIdx", "x") and node not in selecting for node in ast.walk(value))


def _is_product(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Mult)


def _is_short_circuit(node: ast.AST) -> bool:
    """`a < b < c` is an `and` too."""
    return isinstance(node, ast.BoolOp) or (isinstance(node, ast.Compare) and len(node.ops) > 1)
