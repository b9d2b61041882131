"""Says what an expression of C++ reads, tests and changes, for a fix that alters when it is evaluated."""

from tree_sitter import Node

from ptxlint.fix.cuda.code import CudaCode, unwrapped
from ptxlint.fix.cuda.flow import CudaFlow
from ptxlint.fix.cuda.names import BUILT_IN_INDEX, COMPARISONS, Names, Variable
from ptxlint.fix.proof.operands import Element, Operand, Read
from ptxlint.source.syntax import descendants, operands

_JOINED = {"&&": "&", "and": "&", "||": "|", "or": "|"}
_LITERALS = ("number_literal", "char_literal", "true", "false")
_EFFECTS = frozenset(
    {"update_expression", "assignment_expression", "comma_expression", "new_expression"}
    | {"lambda_expression", "compound_statement", "initializer_list"}
)
_CHEAP_CALLS = frozenset(("abs", "fabs", "fabsf", "min", "max", "fmin", "fmax", "fminf", "fmaxf", "isnan", "isinf"))


class Operands:
    def __init__(self, flow: CudaFlow) -> None:
        self._code = flow.code
        self._flow = flow
        self._names = flow.names

    def is_boolean(self, node: Node) -> bool:
        if node.type in ("binary_expression", "unary_expression"):
            return self._code.field(node, "operator") in (*COMPARISONS, *_JOINED, "!")
        return self._names.stored_type(node) == "bool"

    def describe(self, node: Node) -> Operand:
        code, inner = self._code, unwrapped(node)
        if not self._is_pure(node):
            return Operand(is_pure=False)
        reads = [self._read(element) for element in descendants(node, {"subscript_expression"})]
        choices = descendants(node, {"binary_expression", "conditional_expression"})
        is_lazy = any(choice.type == "conditional_expression" or joining_operator(code, choice) for choice in choices)
        sources = self._sources(node)
        return Operand(
            is_pure=True,
            is_proven=self._names.scalar(node) is not None and self._is_always_defined(node),
            reads=reads,
            always_reads=frozenset(() if is_lazy else (read.element for read in reads)),
            tested_names=frozenset(code.text(source) for source in sources if source.type == "identifier"),
            tested_elements=frozenset(self._element(source) for source in sources if source.type != "identifier"),
            tests_order=code.field(inner, "operator") in ("<", "<=", ">", ">="),
        )

    def _is_pure(self, node: Node) -> bool:
        code, parts, operator = self._code, operands(node), self._code.field(node, "operator")
        match node.type:
            case "identifier":
                return self._is_plain_name(node)
            case "field_expression":
                return operator == "." and self._is_pure(parts[0])
            case "subscript_expression":
                # In `rows[i][j]`, an earlier test may be of the pointer `rows[i]`.
                is_nested = any(descendants(parts[0], {"subscript_expression"}))
                return not is_nested and all(map(self._is_pure, (parts[0], *operands(parts[1]))))
            case "call_expression":
                callee = code.text(parts[0])
                is_known = callee in _CHEAP_CALLS and self._names.is_library(callee)
                return (is_known or bool(self._names.conversion(node))) and all(map(self._is_pure, operands(parts[1])))
            case "cast_expression":
                return self._names.scalar(node) is not None and self._is_pure(parts[-1])
            case "binary_expression" if operator in ("/", "%"):
                return False
            case "binary_expression" if operator in ("<<", ">>"):
                return parts[1].type == "number_literal" and self._is_pure(parts[0])
            case "binary_expression" | "unary_expression" | "parenthesized_expression" | "conditional_expression":
                return all(map(self._is_pure, parts))
        return node.type in _LITERALS

    def _is_plain_name(self, name: Node) -> bool:
        """A reference or a macro may hide a read of memory."""
        if (variable := self._names.variable(name)) is None:
            return self._names.scalar(name) is not None or self._is_global_variable(name)
        return not self._names.is_reference(variable) and "volatile" not in self._names.qualifiers(variable)

    def _is_global_variable(self, name: Node) -> bool:
        return self._code.text(name) not in self._flow.context.macros and self._names.is_global(name)

    def _is_always_defined(self, node: Node) -> bool:
        """False where an earlier operand may keep it from an overflow, or from a variable that has no value yet."""
        names, code = self._names, self._code
        for part in descendants(node, {"binary_expression", "unary_expression", "call_expression", "cast_expression"}):
            kind = names.scalar(part)
            if kind is None or (kind.is_integer and not self.is_boolean(part)):
                return False
        used = (name for name in descendants(node, {"identifier"}) if not BUILT_IN_INDEX.match(code.text(name.parent)))
        variables = filter(None, map(names.variable, used))
        return all(variable.is_parameter or variable.first_value is not None for variable in variables)

    def _element(self, subscript: Node) -> Element:
        array, index = ("".join(self._code.text(part).split()) for part in operands(subscript))
        return Element(array, index)

    def _read(self, subscript: Node) -> Read:
        sources = [source for part in operands(subscript) for source in self._sources(part)]
        names = frozenset(self._code.text(source) for source in sources if source.type == "identifier")
        elements = frozenset(self._element(source) for source in sources if source.type != "identifier")
        return Read(self._element(subscript), names, elements)

    def _sources(self, node: Node) -> list[Node]:
        """Returns the names and the elements that a value is computed from, through the function's variables."""
        found = []
        pending, followed = [node], set[Variable]()
        while pending:
            node = pending.pop()
            if node.type == "pointer_expression" and self._code.field(node, "operator") == "&":
                # `&a[j]` reads nothing, and rests on `a` and `j`.
                pending += operands(unwrapped(operands(node)[0])) or operands(node)
            elif node.type == "call_expression":
                pending += operands(node)[1:]
            elif node.type not in ("identifier", "subscript_expression"):
                pending += operands(node)
            else:
                found.append(node)
                if (variable := self._names.variable(node)) and variable not in followed:
                    followed.add(variable)
                    pending += filter(None, (variable.first_value, *(self._flow.writes(variable) or ())))
        return found


def may_have_an_effect(names: Names, node: Node) -> bool:
    """False if the expression may be evaluated more or less often than it is, or in another order."""
    code = names.code
    if any(descendants(node, _EFFECTS)) or names.context.impure_macros(code.text(node)) or code.has_placeholder(node):
        return True
    variables = filter(None, map(names.variable, descendants(node, {"identifier"})))
    if any("volatile" in names.qualifiers(variable) for variable in variables):
        return True
    return not all(names.is_pure_call(call) for call in descendants(node, {"call_expression"}))


def joining_operator(code: CudaCode, node: Node) -> str:
    """Returns what joins the operands of a short-circuit operator, and nothing for any other node."""
    return _JOINED.get(code.field(node, "operator"), "") if node.type == "binary_expression" else ""
