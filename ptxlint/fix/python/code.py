"""Python under repair: its tree, and the few kinds of change that fixers make to it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ptxlint.fix.text import Change, SourceFile
from ptxlint.inputs.python.evaluate.source import Source, decode_text, end, start

_TIGHT = ast.Name | ast.Constant | ast.Call | ast.Subscript | ast.Attribute


class PythonCode:
    """Raises SyntaxError or ValueError."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.source = Source(file.path, decode_text(file.data))
        self.parents = self.source.parents

    def span(self, node: ast.AST) -> tuple[int, int]:
        assert isinstance(node, ast.stmt | ast.expr)
        return self.file.offset(*start(node)), self.file.offset(*end(node))

    def text(self, node: ast.AST) -> str:
        return self.file.text[slice(*self.span(node))]

    def as_operand(self, node: ast.expr) -> str:
        return self.text(node) if isinstance(node, _TIGHT) else f"({self.text(node)})"

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Innermost first."""
        while node in self.parents:
            yield (node := self.parents[node])

    def function_around(self, node: ast.AST) -> ast.FunctionDef | None:
        return next((each for each in self.source.enclosing(node) if isinstance(each, ast.FunctionDef)), None)

    def statement_around(self, node: ast.AST) -> ast.stmt:
        return next(each for each in self.ancestors(node) if isinstance(each, ast.stmt))

    def function_at(self, line: int) -> ast.FunctionDef | None:
        return next(map(self.function_around, self.statements_on(line)), None)

    def statements_on(self, line: int) -> list[ast.stmt]:
        """Those inside a function whose own code, and not only their body, is on a line."""
        found = []
        for node in self.source.nodes:
            if isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef) and self.function_around(node):
                body = getattr(node, "body", None)
                last = max([node.lineno, *(end(it)[0] for it in _own_expressions(node))]) if body else end(node)[0]
                found += [node] if node.lineno <= line <= last else []
        return sorted(found, key=start)

    def expressions_on(self, line: int) -> Iterator[ast.AST]:
        """All that those statements hold."""
        return (node for each in self.statements_on(line) for own in _own_expressions(each) for node in ast.walk(own))

    def bindings(self, name: str, scope: ast.AST) -> list[ast.AST]:
        """What gives `name` a value in a function or the module itself: targets, parameters and imports."""
        return self._bindings.get((name, scope), [])

    @cached_property
    def _bindings(self) -> dict[tuple[str, ast.AST], list[ast.AST]]:
        found = defaultdict(list)
        for node in self.source.nodes:
            if name := _bound_name(node):
                scope = self.parents[self.parents[node]] if isinstance(node, ast.arg) else self.function_around(node)
                found[name, scope or self.source.tree].append(node)
        return found

    def scope_of(self, name: ast.Name) -> ast.AST:
        """The function or module whose variable it is."""
        functions = (each for each in self.source.enclosing(name) if isinstance(each, ast.FunctionDef))
        return next((each for each in functions if self.bindings(name.id, each)), self.source.tree)

    def values_of(self, name: ast.Name) -> list[ast.AST]:
        """For each binding, the expression that is assigned, unpacked or looped over, or else the binding itself."""
        return [self.value_of(binding) for binding in self.bindings(name.id, self.scope_of(name))]

    def only_value(self, name: ast.Name) -> ast.AST | None:
        """What a name is assigned once, before this use and under no condition, and so holds in every instance."""
        scope = self.scope_of(name)
        is_rebound = any(isinstance(it, ast.Global | ast.Nonlocal) and name.id in it.names for it in self.source.nodes)
        match self.bindings(name.id, scope):
            case [ast.Name() as binding] if not is_rebound:
                statement = self.statement_around(binding)
                is_plain = isinstance(statement, ast.Assign | ast.AnnAssign) and self.parents[statement] is scope
                value = self.value_of(binding)
                is_unpacked = isinstance(self.parents[binding], ast.Tuple) and self.parents[value] is statement
                return value if is_plain and not is_unpacked and end(statement) <= start(name) else None
        return None

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statements that it stands among."""
        fields = (value for _, value in ast.iter_fields(self.parents[statement]))
        return next(each for each in fields if isinstance(each, list) and statement in each)

    def value_of(self, target: ast.AST) -> ast.AST:
        match parent := self.parents[target]:
            case ast.Assign(value=value) | ast.AugAssign(value=value) | ast.For(iter=value):
                return value
            case ast.AnnAssign(value=ast.expr() as value):
                return value
            case ast.Tuple(targets) if isinstance(target, ast.expr):
                whole = self.value_of(parent)
                is_paired = isinstance(whole, ast.Tuple) and len(whole.elts) == len(targets)
                return whole.elts[targets.index(target)] if is_paired and isinstance(whole, ast.Tuple) else whole
        return target

    def spelling(self, *origins: str) -> str | None:
        """How the file can name one of these, such as `np.float32` for `numpy.float32`, with the imports it has."""
        ways = [
            name + origin.removeprefix(imported)
            for origin in origins
            for name, imported in self.source.imports.items()
            if (origin == imported or origin.startswith(f"{imported}."))
        ]
        return min(ways, key=lambda way: way.count("."), default=None)

    def replace(self, node: ast.AST, text: str) -> Change:
        return Change(self.file, *self.span(node), text)

    def insert(self, offset: int, text: str) -> Change:
        return Change(self.file, offset, offset, text)

    def begins_line(self, node: ast.AST) -> bool:
        """False too on a line that a backslash joins to the one above."""
        offset = self.span(node)[0]
        return not self.file.before(offset).strip() and not self.file.text[:offset].rstrip().endswith("\\")

    def indent_step(self, statement: ast.stmt) -> str:
        """How much further it is indented than the statement that holds it."""
        own, outer = (self.file.before(self.span(node)[0]) for node in (statement, self.parents[statement]))
        return own.removeprefix(outer) or "    "

    def ends_line(self, node: ast.AST) -> bool:
        """True if at most a comment follows it."""
        offset = self.span(node)[1]
        rest = self.file.text[offset : self.file.line_span(self.file.line_of(offset))[1]]
        return rest.lstrip(" \t;")[:1] in ("", "#")


def _own_expressions(statement: ast.stmt) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
            return name
        case ast.alias(name, alias):
            return alias or name.partition(".")[0]
    return None
