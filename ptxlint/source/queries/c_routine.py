"""Reads a C, C++ or OpenCL function as a `Routine`. It expands the file's macros for expressions and for guards."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from ptxlint.source.queries.c_file import PARAMETERS, CFile, parse_macro
from ptxlint.source.queries.extents import c_constant
from ptxlint.source.queries.routine import (
    Branch,
    Expression,
    Jump,
    Repeat,
    Routine,
    Statement,
    Type,
    UnreadableError,
    Variable,
    Written,
    assertion,
)
from ptxlint.source.syntax import NAMED_CASTS, ancestors, declared_name, descendants, operands, word

if TYPE_CHECKING:
    from tree_sitter import Node

_UNSIGNED = frozenset(("unsigned", "size_t", "uint", "ulong", "uint32_t", "uint64_t"))
_LONG = frozenset(("long", "int64_t", "ptrdiff_t", "ssize_t"))
_SIGNED = frozenset(("int", "int32_t", "short", "signed", "float", "double"))
_SPELLINGS = {"and": "&&", "or": "||", "not": "!"}
_WRAPPERS = ("parenthesized_expression", "condition_clause", "initializer_list", "argument_list")
_CONDITIONAL_CODE = ("preproc_if", "preproc_ifdef", "preproc_elif", "preproc_elifdef")
_DEEPEST_MACRO = 6
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")


@lru_cache(maxsize=256)
def c_routine(file: CFile, function: "Node") -> Routine | None:
    """Returns None if the node has no parameter list. Raises `UnreadableError` if its body cannot be read."""
    declarator = function.child_by_field_name("declarator") or function
    signature = next(descendants(declarator, ("function_declarator",)), None)
    if signature is None:
        return None
    reader = _Reader(file)
    declarations = (node for node in operands(signature.child_by_field_name("parameters")) if node.type in PARAMETERS)
    parameters = tuple(reader.declare(node, node.child_by_field_name("declarator")) for node in declarations)
    body = reader.block([function.child_by_field_name("body")])
    find_constant = partial(c_constant, file, function.start_point.row + 1)
    name = _plain_name(word(declared_name(signature)))
    return Routine(name, parameters, body, cache(partial(_callee, file)), find_constant)


def _callee(file: CFile, name: str) -> Routine | None:
    functions = file.functions(name)
    try:
        return c_routine(file, functions[0]) if len(functions) == 1 else None
    except UnreadableError:
        return None


class _Reader:
    def __init__(self, file: CFile) -> None:
        self._file = file
        self._scopes: ChainMap[str, str] = ChainMap()
        self._declared = 0
        self._references: set[str] = set()
        """The variables that refer to an array's element. Each is kept as a pointer to it."""
        self._macro_arguments: Mapping[str, Expression] = {}
        self._macro_uses: list[Written] = []

    def declare(self, declaration: "Node", declarator: "Node | None") -> Variable:
        name = declared_name(declarator)
        wrappers = []
        for outer in ancestors(name) if name else ():
            if outer == declaration:
                break
            wrappers.append(outer)
        kinds = {wrapper.type for wrapper in wrappers}
        sizes = [wrapper.child_by_field_name("size") for wrapper in wrappers if wrapper.type == "array_declarator"]
        has_extents = all(sizes) and "pointer_declarator" not in kinds
        extents = tuple(self._expression(size) for size in sizes if size and has_extents)
        is_pointer = bool(sizes) or "pointer_declarator" in kinds
        self._declared += 1
        unique = self._scopes[word(name)] = f"{word(name)}#{self._declared}"
        declared_type = Type.POINTER if is_pointer else _type(word(declaration.child_by_field_name("type")))
        return Variable(unique, declared_type, extents, "reference_declarator" in kinds)

    def block(self, nodes: Iterable["Node | None"]) -> tuple[Statement, ...]:
        self._scopes = self._scopes.new_child()
        statements = self._statements(nodes)
        self._scopes = self._scopes.parents
        return statements

    def _statements(self, nodes: Iterable["Node | None"]) -> tuple[Statement, ...]:
        return tuple(lowered for node in nodes if node for lowered in self._statement(node))

    def _statement(self, node: "Node") -> Iterator[Statement]:
        field = node.child_by_field_name
        if node.type in ("ERROR", "labeled_statement"):
            raise UnreadableError
        if node.type in ("compound_statement", "else_clause", "attributed_statement"):
            yield from self.block(operands(node))
        elif node.type in ("init_statement", "preproc_else"):
            yield from self._statements(operands(node))
        elif node.type == "declaration":
            yield from self._declaration(node)
        elif node.type == "expression_statement" and (guard := self._macro_guard(node)):
            yield from guard
        elif node.type == "expression_statement":
            for expression in map(self._expression, operands(node)):
                is_assertion = expression.op == "call" and "assert" in expression.name.lower() and expression.operands
                yield assertion(expression.operands[0]) if is_assertion else expression
        elif node.type == "if_statement":
            yield from self._statements(descendants(field("condition") or node, ("init_statement",)))
            test = self._expression(field("condition") or node)
            yield Branch(test, self.block([field("consequence")]), self.block([field("alternative")]))
        elif node.type in ("for_statement", "while_statement", "do_statement", "for_range_loop"):
            self._scopes = self._scopes.new_child()
            yield from self._loop(node)
            self._scopes = self._scopes.parents
        elif node.type == "function_definition":
            yield from self._macro_loop(node)
        elif node.type == "switch_statement":
            test = self._operation("unknown", node, field("condition"))
            cases = (Branch(test, self._statements(operands(case))) for case in operands(field("body")))
            yield Repeat(test, (*cases, Jump("break")))
        elif node.type in _CONDITIONAL_CODE:
            yield self._conditional_code(node)
        elif node.type in ("return_statement", "goto_statement"):
            yield Jump("return", next(map(self._expression, operands(node)), None))
        elif node.type in ("break_statement", "continue_statement"):
            yield Jump("break" if node.type == "break_statement" else "continue")
        elif node.type.endswith("_expression"):
            yield self._expression(node)

    def _macro_guard(self, statement: "Node") -> tuple[Statement, ...]:
        """Expands the use of a macro such as `if (i >= n) return`. Returns nothing for any other statement."""
        call = next(iter(operands(statement)), None)
        if call is None or call.type != "call_expression":
            return ()
        name, given = word(call.children[0]), operands(call.child_by_field_name("arguments"))
        body = self._macro_body(name, len(given))
        if body is None or body.type != "if_statement" or any(descendants(body, ("declaration",))):
            return ()
        with self._expanding(call, name, tuple(map(self._expression, given))):
            return self._statements([body])

    def _macro_loop(self, node: "Node") -> Iterator[Statement]:
        """`KERNEL_LOOP(i, n) { ... }` parses as a function. Its first argument is taken to be its variable."""
        written = self._written(node.children[0])
        names = map(word, descendants(node.child_by_field_name("declarator") or node, ("type_identifier",)))
        arguments = tuple(Expression("name", written, name=self._scopes.get(name, name)) for name in names)
        test = Expression("unknown", written, arguments)
        step = tuple(Expression("=", written, (variable, test)) for variable in arguments[:1])
        yield from step
        yield Repeat(test, self.block([node.child_by_field_name("body")]), step)

    def _conditional_code(self, node: "Node") -> Branch:
        """Either arm of an `#if` may be the one that is compiled."""
        head = node.child_by_field_name("condition") or node.child_by_field_name("name") or node
        alternative = node.child_by_field_name("alternative")
        then = self._statements(child for child in operands(node) if child not in (head, alternative))
        test = Expression("name", self._written(head), name=f"#if {word(head)}")
        return Branch(test, then, self._statements([alternative]))

    def _declaration(self, node: "Node") -> Iterator[Statement]:
        for declarator in node.children_by_field_name("declarator"):
            initialiser = declarator.child_by_field_name("value")
            value = self._expression(initialiser) if initialiser else None
            variable = self.declare(node, declarator)
            is_element = variable.is_reference and value is not None and value.op == "element"
            yield variable._replace(type=Type.OTHER) if is_element else variable
            if value is not None and not variable.extents:
                if is_element:
                    self._references.add(variable.name)
                    value = Expression("address", value.written, (value,))
                elif variable.is_reference and value.op == "member":
                    value = Expression("unknown", value.written, (Expression("address", value.written, (value,)),))
                target = Expression("name", value.written, name=variable.name)
                yield Expression("=", value.written, (target, value))

    def _loop(self, node: "Node") -> Iterator[Statement]:
        field = node.child_by_field_name
        yield from self._statements([field("initializer")])
        if condition := field("condition") or field("right"):
            test = self._expression(condition)
        else:
            test = Expression("number", self._written(node.children[0]), number=1)
        if node.type == "for_range_loop":
            yield self.declare(node, field("declarator"))
        step = self._statements([field("update")])
        yield Repeat(test, self.block([field("body")]), step, tests_first=node.type != "do_statement")

    def _expression(self, node: "Node") -> Expression:
        field, parts = node.child_by_field_name, operands(node)
        operator = word(field("operator"))
        operator = _SPELLINGS.get(operator, operator)
        if node.type in _WRAPPERS and (len(parts) == 1 or node.type == "condition_clause"):
            return self._expression(parts[-1])
        if any(part.type == "ERROR" for part in parts):
            return self._operation("unknown", node, *parts)
        match node.type:
            case "number_literal" | "true" | "false":
                return self._number(node)
            case "identifier" | "qualified_identifier" | "this":
                return self._name(node)
            case "field_expression":
                member = self._operation("member", node, field("argument"))._replace(name=word(field("field")))
                return member._replace(type=Type.POINTER) if operator == "->" else member
            case "subscript_expression":
                array = self._expression(parts[0])
                before = array.operands if array.op == "element" else (array,)
                indices = map(self._expression, operands(field("indices")))
                return Expression("element", self._written(node), (*before, *indices))
            case "pointer_expression" if operator == "*":
                return _pointee(self._expression(parts[0]), self._written(node))
            case "pointer_expression":
                return self._operation("address", node, *parts)
            case "unary_expression" if operator in ("-", "+"):
                zero = Expression("number", self._written(node))
                return Expression(operator, zero.written, (zero, self._expression(parts[0])))
            case "unary_expression" | "binary_expression":
                return self._operation(operator, node, *parts)
            case "conditional_expression" if len(parts) == 3:
                return self._operation("select", node, *parts)
            case "cast_expression":
                return self._operation("cast", node, field("value"))._replace(type=_type(word(field("type"))))
            case "assignment_expression" | "update_expression":
                return self._assignment(node, operator)
            case "call_expression":
                return self._call(node)
            case "sizeof_expression":
                return Expression("name", self._written(node), name=word(node))
            case "lambda_expression":
                return self._operation("unknown", node, *descendants(node, ("identifier",)))
        return self._operation("unknown", node, *parts)

    def _number(self, node: "Node") -> Expression:
        digits = {"true": "1", "false": "0"}.get(node.type, word(node).replace("'", "").lower())
        try:
            number = int(digits.rstrip("ul"), 0)
        except ValueError:
            return Expression("unknown", self._written(node))
        return Expression("number", self._written(node), number=number)

    def _name(self, node: "Node") -> Expression:
        name = word(node)
        if name in self._macro_arguments:
            return self._macro_arguments[name]
        expanded = None if name in self._scopes else self._expanded(node, name, ())
        variable = Expression("name", self._written(node), name=self._scopes.get(name, name))
        return expanded or (_pointee(variable, variable.written) if variable.name in self._references else variable)

    def _assignment(self, node: "Node", operator: str) -> Expression:
        written = self._written(node)
        target, *values = map(self._expression, operands(node))
        if operator != "=":
            values = values or [Expression("number", written, number=1)]
            values = [Expression(operator[:-1], written, (target, *values))]
        assignment = Expression("=", written, (target, *values))
        is_postfix = node.children[-1].type in ("++", "--")
        return Expression("postfix", written, (assignment,)) if is_postfix else assignment

    def _call(self, node: "Node") -> Expression:
        function, written = node.children[0], self._written(node)
        arguments = tuple(map(self._expression, operands(node.child_by_field_name("arguments"))))
        if function.type == "field_expression":
            owner = self._expression(function.children[0])
            return Expression("call", written, (owner, *arguments), f".{word(function.child_by_field_name('field'))}")
        name = _plain_name(word(function))
        cast_type = _type(word(function).partition("<")[2] if name in NAMED_CASTS else name)
        if len(arguments) == 1 and (name in NAMED_CASTS or cast_type is not Type.OTHER):
            return Expression("cast", written, arguments, type=cast_type)
        return self._expanded(node, name, arguments) or Expression("call", written, arguments, name)

    def _expanded(self, use: "Node", name: str, arguments: tuple[Expression, ...]) -> Expression | None:
        """A macro that is only a number stays a name, which shows that `N - 1` is one short of a size."""
        body = self._macro_body(name, len(arguments))
        if body is None or body.type != "expression_statement" or not any(descendants(body, ("identifier",))):
            return None
        with self._expanding(use, name, arguments):
            return self._expression(operands(body)[0])

    def _macro_body(self, name: str, argument_count: int) -> "Node | None":
        """Returns the one statement that the macro stands for."""
        bodies, parameters = self._file.macro_bodies(name), self._file.macro_parameters(name)
        if len(bodies) != 1 or len(self._macro_uses) > _DEEPEST_MACRO or len(parameters) != argument_count:
            return None
        block = operands(parse_macro(bodies[0]))[0]
        statements = [statement for statement in operands(block) if operands(statement)]
        return statements[0] if len(statements) == 1 and not block.has_error else None

    @contextmanager
    def _expanding(self, use: "Node", name: str, arguments: tuple[Expression, ...]) -> Iterator[None]:
        outer_arguments = self._macro_arguments
        self._macro_uses.append(self._written(use))
        self._macro_arguments = dict(zip(self._file.macro_parameters(name), arguments, strict=True))
        yield
        self._macro_arguments = outer_arguments
        self._macro_uses.pop()

    def _operation(self, op: str, node: "Node", *parts: "Node | None") -> Expression:
        return Expression(op, self._written(node), tuple(self._expression(part) for part in parts if part))

    def _written(self, node: "Node") -> Written:
        if self._macro_uses:
            return self._macro_uses[0]
        row, column = node.start_point
        return Written(row + 1, column + 1, " ".join(self._file.text(node).split()))


def _pointee(pointer: Expression, written: Written) -> Expression:
    return Expression("element", written, (pointer, Expression("number", written)))


def _plain_name(spelling: str) -> str:
    """Returns `f` for `Owner<T>::f<U>`."""
    while (shorter := _TEMPLATE_ARGUMENTS.sub("", spelling)) != spelling:
        spelling = shorter
    return spelling.rpartition("::")[2].strip()


def _type(spelling: str) -> Type:
    if "*" in spelling:
        return Type.POINTER
    words = set(spelling.replace("std::", "").replace(">", " ").split())
    kinds = ((_UNSIGNED, Type.UNSIGNED), (_LONG, Type.LONG), (_SIGNED, Type.SIGNED))
    return next((kind for names, kind in kinds if words & names), Type.OTHER)
