"""The answers for a line of C, C++ or OpenCL."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ptxlint.source.conditions import Condition, c_condition
from ptxlint.source.expressions import Division, KeptElement, Number, c_kept_element, c_number
from ptxlint.source.powers import POWER_FUNCTIONS, WrittenPower
from ptxlint.source.queries.c_file import HEADED_STATEMENTS, NAMES, PARAMETERS, CFile, Declaration, subtree
from ptxlint.source.queries.c_routine import c_routine
from ptxlint.source.queries.extents import c_extents
from ptxlint.source.queries.line import Array, Head, Line, Pointer, Space, ThreadIndex, WrittenProduct
from ptxlint.source.queries.pointers import pointers_in
from ptxlint.source.queries.routine import Routine
from ptxlint.source.queries.wide_types import cast_type, is_product, is_widened
from ptxlint.source.syntax import ancestors, declared_name, descendants, operands, word

if TYPE_CHECKING:
    from tree_sitter import Node

_SHORT_CIRCUITS = frozenset(("&&", "||", "and", "or"))
_CONDITIONAL_WORDS = frozenset(("if", "else", "for", "while", "do", "switch", "case", "default"))
_ARM_ENDS = frozenset(("else", "case", "default", "return", "continue", "break", "goto"))
_BUILT_IN_INDICES = frozenset(("threadIdx", "blockIdx", "blockDim", "gridDim"))
_FUNCTIONS = ("function_definition", "lambda_expression")
_JUMPS = ("return_statement", "continue_statement", "break_statement", "goto_statement")
_PLAIN_OPERANDS = frozenset(("identifier", "subscript_expression", "field_expression"))
_SHARED = frozenset(("__shared__", "__local", "local"))
_NOT_ON_THE_STACK = _SHARED | {"__constant__", "__constant", "constant", "static", "extern"}


class CLine(Line):
    def __init__(self, file: CFile, number: int) -> None:
        self._file = file
        self._number = number

    @cached_property
    def _written(self) -> list["Node"]:
        """The nodes of the line's statements."""
        return self._file.statement_nodes(self._number)

    @cached_property
    def _expanded(self) -> list["Node"]:
        return self._file.with_macros(self._written)

    @cached_property
    def _own(self) -> list["Node"]:
        """The nodes that touch the line itself, and those of their macros."""
        return self._file.with_macros(filter(self._touches, self._written))

    def _touches(self, node: "Node") -> bool:
        return node.start_point.row < self._number <= node.end_point.row + 1

    @property
    def first_line(self) -> int:
        return min((node.start_point.row + 1 for node in self._written if not node.child_count), default=self._number)

    def calls(self) -> set[str]:
        names = {_last_name(node.child_by_field_name("function")) for node in _of_type(self._own, "call_expression")}
        renamed = {body.strip() for name in names for body in self._file.macro_bodies(name)}
        return {name for name in names | renamed if name.isidentifier()}

    def names(self) -> set[str]:
        return {word(node) for node in _of_type(self._own, "identifier")}

    def subscripted_names(self) -> set[str]:
        subscripts = (node for node in self._own if node.type in ("subscript_expression", "array_declarator"))
        arrays = (node.children[0] for node in subscripts)
        return {word(array) for array in arrays if array.type == "identifier"}

    def assigned_array(self) -> str | None:
        targets = [node.children[0] for node in _of_type(self._own, "assignment_expression")]
        is_an_element = len(targets) == 1 and targets[0].type == "subscript_expression"
        return word(targets[0].children[0]) if is_an_element else None

    def has_condition(self) -> bool:
        return any(node.type in _CONDITIONAL_WORDS or _is_select(node) or _is_short_circuit(node) for node in self._own)

    def leaves_an_arm(self) -> bool:
        return any(node.type in _ARM_ENDS for node in self._own)

    def multiplies(self) -> bool:
        return any(map(is_product, self._own))

    def products(self) -> list[WrittenProduct]:
        found = []
        for node in filter(self._touches, self._written):
            operator = node.child_by_field_name("operator") if is_product(node) else None
            if (operator is not None and self._touches(operator)) or self._is_multiplying_macro(node):
                terms = self._file.with_macros(_outside_subscripts(node))
                names = [word(term) for term in terms if term.type == "identifier"]
                if names[1:] and not _BUILT_IN_INDICES.issuperset(names):
                    row, column = node.start_point
                    found.append(WrittenProduct(column + 1 if row + 1 == self._number else 0, frozenset(names)))
        return found

    def _is_multiplying_macro(self, node: "Node") -> bool:
        name = node.child_by_field_name("function") if node.type == "call_expression" else node
        return name is not None and name.type == "identifier" and any(map(is_product, self._file.with_macros([name])))

    def has_short_circuit(self) -> bool:
        return any(map(_is_short_circuit, self._expanded))

    def has_select(self) -> bool:
        return any(map(_is_select, self._expanded))

    def condition(self) -> Condition | None:
        choices = [node for node in self._written if node.type in ("if_statement", "conditional_expression")]
        # Of `} else if (...)`, only the second `if` has its condition here.
        choices = [choice for choice in choices if choice.child_by_field_name("condition") in self._written]
        if choices[1:]:
            choices = [choice for choice in choices if choice.child_by_field_name("alternative") in self._written]
        return c_condition(choices[0].child_by_field_name("condition")) if len(choices) == 1 else None

    def compared_sides(self) -> set[str]:
        tests = (node for node in self._expanded if _operator(node) in ("<", "<=", ">", ">="))
        return {"".join(word(side).split()) for test in tests for side in operands(test)}

    def numbers(self) -> list[Number]:
        return list(filter(None, (c_number(word(node)) for node in _of_type(self._written, "number_literal"))))

    def divisions(self) -> list[Division]:
        found = []
        for node in _of_type(self._written, "binary_expression"):
            if _operator(node) in ("/", "%") and not node.has_error:
                divisor = operands(node)[-1]
                inner = operands(divisor)[0] if divisor.type == "parenthesized_expression" else divisor
                if inner.type != "number_literal":
                    divisor = inner if _operator(inner) in ("*", "/", "+", "-") else divisor
                    found.append(Division(self._quoted(divisor), _operator(node) == "%"))
        return found

    def powers(self) -> list[WrittenPower]:
        found = []
        for call in _of_type(self._written, "call_expression"):
            arguments = operands(call.child_by_field_name("arguments"))
            if _last_name(call.child_by_field_name("function")) in POWER_FUNCTIONS and len(arguments) == 2:
                base, exponent = map(self._quoted, arguments)
                found.append(WrittenPower(base, exponent, arguments[0].type in _PLAIN_OPERANDS))
        return found

    def _quoted(self, node: "Node") -> str:
        return " ".join(self._file.text(node).split())

    def kept_element(self) -> KeptElement | None:
        assignments = list(_of_type(self._written, "assignment_expression"))
        return c_kept_element(assignments[0], self._file.text) if len(assignments) == 1 else None

    def casts_to_double(self) -> bool:
        return any(word(cast_type(node)) == "double" for node in self._expanded)

    def assigns_a_product(self) -> bool:
        values = (node for _, value in self._assignments() for node in self._file.with_macros(subtree(value)))
        return any(is_product(node) or _operator(node) == "<<" for node in values)

    def thread_index(self) -> ThreadIndex | None:
        for target, value in self._assignments():
            if target.type == "identifier" and self._uses_x_index(value):
                return ThreadIndex((self._file.text(target),))
        return None

    def widens_a_product(self) -> bool:
        def is_or_hides_a_product(node: "Node") -> bool:
            return any(map(is_product, self._file.with_macros([node])))

        products = filter(is_or_hides_a_product, filter(self._touches, self._written))
        return any(is_widened(self._file, product) for product in products)

    def deciding_tests(self) -> list[Head]:
        tokens = [node for node in self._written if not node.child_count and self._touches(node)]
        around = list(ancestors(tokens[-1])) if tokens else []
        function = next((node for node in around if node.type in _FUNCTIONS), None)
        if function is None:
            return []
        statements = [node for node in around[: around.index(function)] if node.type in HEADED_STATEMENTS]
        statements += (node for node in descendants(function, ("if_statement",)) if any(descendants(node, _JUMPS)))
        return list(dict.fromkeys(map(_head, statements)))

    def routine(self) -> Routine | None:
        tokens = [node for node in self._written if not node.child_count and self._touches(node)]
        around = ancestors(tokens[-1]) if tokens else ()
        function = next((node for node in around if node.type == "function_definition"), None)
        return c_routine(self._file, function) if function else None

    def reads_field_of_parameter(self) -> bool:
        owners = {word(node.child_by_field_name("argument")) for node in _of_type(self._own, "field_expression")}
        declarations = (found for name in owners if name.isidentifier() for found in self._file.declarations(name))
        return any(
            declaration.node.type in PARAMETERS
            or any(node.type == "reference_declarator" for node in declaration.wrappers)
            for declaration in declarations
            if declaration.is_visible_at(self._number)
        )

    def arrays(self, space: Space) -> list[Array]:
        found = []
        for array in reversed(self._file.arrays):
            row, column = array.name.start_point
            if row < self._number and self._is_in(space, array):
                name, extents = self._file.text(array.name), c_extents(self._file, array)
                found.append(Array(name, row + 1, column + 1, extents, _has_values(array)))
        return found

    def pointers(self) -> list[Pointer]:
        return list(dict.fromkeys(pointers_in(self._file, self._expanded, self._number)))

    def pointee(self, parameter: str) -> str | None:
        for declaration in self._file.declarations(parameter):
            function = declaration.scope
            if declaration.node.type in PARAMETERS and function is not None and self._touches(function):
                pointers = [node for node in declaration.wrappers if node.type == "pointer_declarator"]
                return word(declaration.node.child_by_field_name("type")) if len(pointers) == 1 else None
        return None

    def _uses_x_index(self, value: "Node") -> bool:
        """An element that the index selects is no index itself."""
        terms = (node for node in subtree(value) if not _is_in_subscript(node))
        return any(_is_x_index(node) and not _is_in_subscript(node) for node in self._file.with_macros(terms))

    def _is_in(self, space: Space, array: Declaration) -> bool:
        if space == "shared":
            return not _SHARED.isdisjoint(self._file.specifiers(array))
        is_visible = array.scope is not None and array.is_visible_at(self._number)
        return is_visible and _NOT_ON_THE_STACK.isdisjoint(self._file.specifiers(array))

    def _assignments(self) -> Iterator[tuple["Node", "Node"]]:
        """Yields the target and the value of each assignment and initialisation."""
        for node in self._written:
            if node.type == "init_declarator":
                target, value = declared_name(node), node.child_by_field_name("value")
            elif node.type == "assignment_expression":
                target, value = node.child_by_field_name("left"), node.child_by_field_name("right")
            else:
                continue
            if target is not None and value is not None:
                yield target, value


def _has_values(array: Declaration) -> bool:
    value = array.declarator.child_by_field_name("value")
    if value is None or value.type == "string_literal":
        return value is not None
    return [item.type for item in operands(value)] not in ([], ["number_literal"])


def _of_type(nodes: list["Node"], type: str) -> Iterator["Node"]:
    return (node for node in nodes if node.type == type)


def _head(statement: "Node") -> Head:
    condition = statement.child_by_field_name("condition") or statement.children[0]
    row, column = (condition if statement.type == "do_statement" else statement).start_point
    return Head(row + 1, column + 1, condition.end_point.row + 1)


def _operator(node: "Node") -> str:
    return word(node.child_by_field_name("operator")) if node.type == "binary_expression" else ""


def _is_operator_token(node: "Node", expression: str) -> bool:
    """`&&` also declares a reference, and `:` a label. Where the parser lost its way, the token counts."""
    return node.parent is not None and node.parent.type in (expression, "ERROR")


def _is_short_circuit(node: "Node") -> bool:
    return node.type in _SHORT_CIRCUITS and _is_operator_token(node, "binary_expression")


def _is_select(node: "Node") -> bool:
    return node.type in ("?", ":") and _is_operator_token(node, "conditional_expression")


def _is_in_subscript(node: "Node") -> bool:
    return any(outer.type == "subscript_expression" for outer in ancestors(node))


def _outside_subscripts(node: "Node") -> Iterator["Node"]:
    """Yields the nodes of an expression, but not those of the indices in it."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children[:1] if node.type == "subscript_expression" else node.children


def _is_x_index(node: "Node") -> bool:
    if node.type == "field_expression":
        return list(map(word, operands(node))) == ["threadIdx", "x"]
    is_id = node.type == "call_expression" and word(node.children[0]) in ("get_global_id", "get_local_id")
    return is_id and list(map(word, operands(node.child_by_field_name("arguments")))) == ["0"]


def _last_name(node: "Node | None") -> str:
    """Returns `f` for `ns::f<T>` and for `object.f`, and `int` for `unsigned int`."""
    while node is not None and node.child_count and node.type not in NAMES:
        node = node.child_by_field_name("name") or node.child_by_field_name("field") or node.children[-1]
    return word(node)
