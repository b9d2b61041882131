"""What the names in a C++ function mean, and the types of its expressions, where every build and instance agrees."""

import re
from functools import cached_property
from typing import Literal, NamedTuple

from tree_sitter import Node

from ptxlint.fix.cuda.code import CudaCode, holder, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.source.syntax import ancestors, declared_name, descendants, operands


class Scalar(NamedTuple):
    kind: Literal["signed", "unsigned", "float"]
    bits: int

    @property
    def is_integer(self) -> bool:
        return self.kind != "float"


INT, UNSIGNED, FLOAT, DOUBLE = Scalar("signed", 32), Scalar("unsigned", 32), Scalar("float", 32), Scalar("float", 64)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BUILT_IN_INDEX = re.compile(r"(?:threadIdx|blockIdx|blockDim|gridDim)\.[xyz]")
_SCALARS = {
    r"(?:signed )?int|signed|int32_t": INT,
    r"unsigned(?: int)?|uint|uint32_t": UNSIGNED,
    r"(?:signed )?long(?: long)?(?: int)?|longlong|int64_t|ptrdiff_t|ssize_t": Scalar("signed", 64),
    r"unsigned long(?: long)?(?: int)?|ulong(?:long)?|uint64_t|size_t": Scalar("unsigned", 64),
    r"(?:signed )?short(?: int)?|int16_t": Scalar("signed", 16),
    r"unsigned short(?: int)?|ushort|uint16_t": Scalar("unsigned", 16),
    r"(?:signed )?char|int8_t": Scalar("signed", 8),
    r"unsigned char|uchar|uint8_t|bool": Scalar("unsigned", 8),
    r"float": FLOAT,
    r"double": DOUBLE,
}
_VECTOR = re.compile(r"(u?(?:char|short|int|longlong|long)|float|double)([1-4])")
_HALVES = re.compile(r"(?:__)?half(2)?|(?:__)?nv_bfloat16(2)?")
_MATH = re.compile(
    r"(?:__)?(?:r?sqrt|cbrt|exp|exp2|exp10|expm1|log|log2|log10|log1p|pow|a?(?:sin|cos|tan)h?|atan2|fabs|fmin|fmax|fma"
    r"|fmod|floor|ceil|round|rint|trunc|hypot|erfc?|copysign|fdivide)(f?)"
)
_BY_VALUE = re.compile(r"min|max|abs|printf|assert|isnan|isinf|isfinite|atomic\w+|make_\w+[1-4]|__[a-z]\w*[^_]")
_READERS = frozenset(
    {"unary_expression", "subscript_argument_list", "condition_clause", "expression_statement", "return_statement"}
    | {"for_statement", "do_statement", "array_declarator", "template_argument_list", "sizeof_expression"}
)
_DECLARES = ("declaration", "for_range_loop", "enumerator", "structured_binding_declarator", "lambda_capture_specifier")


class Variable(NamedTuple):
    declaration: Node
    declarator: Node

    @property
    def depth(self) -> int:
        """How many pointers, references and axes it is declared with."""
        inner = operands(self.declarator)[0] if self.declarator.type == "init_declarator" else self.declarator
        return len(list(descendants(inner, {"pointer_declarator", "array_declarator", "reference_declarator"})))

    @property
    def is_reference(self) -> bool:
        name = declared_name(self.declarator)
        return bool(name and name.parent and name.parent.type == "reference_declarator")

    @property
    def is_parameter(self) -> bool:
        return self.declaration.type != "declaration"

    @property
    def looks_like_a_function(self) -> bool:
        """True for `int i(t);`, whose first value the grammar takes for a parameter."""
        return self.first_value is None and any(descendants(self.declarator, {"function_declarator"}))

    @property
    def first_value(self) -> Node | None:
        return self.declarator.child_by_field_name("value")


class Names:
    def __init__(self, code: CudaCode, context: Context, function: Node) -> None:
        self.code, self.context, self.function = code, context, function

    def variable(self, use: Node) -> Variable | None:
        """The function's own variable or parameter that a name is sure to mean."""
        name = self.code.text(use)
        if use.type != "identifier" or name in self._unsure or name in self.context.macros:
            return None
        found = self.code.declaration_of(use)
        return Variable(*found) if found and self.function in ancestors(found[0]) else None

    def is_global(self, use: Node) -> bool:
        """True if nothing in the function, its class or its template can hide what the file means by a name."""
        name = self.code.text(use)
        if name in self.context.macros:
            return True
        is_hidden = name in self._unsure or name in self.template_parameters or self._is_member
        return not is_hidden and self.variable(use) is None

    def is_library(self, name: str) -> bool:
        """True if the project gives the name no meaning of its own."""
        return not self.context.is_defined(name) and name not in self.declared

    def qualifiers(self, variable: Variable) -> set[str]:
        """The words before the first declarator, with those of any macro among them."""
        first = variable.declaration.child_by_field_name("declarator") or variable.declarator
        written = self.code.bare[variable.declaration.start_byte : first.start_byte]
        return set(re.findall(r"\w+", self.context.expanded(written)))

    def is_reference(self, variable: Variable) -> bool:
        """True also if its type is an alias or a macro that stands for a reference."""
        return variable.is_reference or self.context.has_reference(self.code.field(variable.declaration, "type"))

    def declared_type(self, variable: Variable) -> str:
        """Of its elements, if it has any. Empty if it is volatile."""
        is_volatile = "volatile" in self.qualifiers(variable)
        return "" if is_volatile else self.resolved(self.code.field(variable.declaration, "type"))

    def resolved(self, written: str) -> str:
        """The type behind any fixed aliases. Empty for one that a template or a build chooses."""
        seen = set()
        while (written := " ".join(written.split()).removeprefix("std::")) not in seen:
            seen.add(written)
            if written in self.template_parameters:
                break
            if not self.context.is_defined(written):
                return written
            meaning = self.context.fixed(written)
            written = meaning.text if meaning else ""
        return ""

    def scalar(self, node: Node) -> Scalar | None:
        """An expression's type, if it is a built-in one. So no operator in it is overloaded."""
        code, node = self.code, unwrapped(node)
        parts, operator = operands(node), code.field(node, "operator")
        match node.type:
            case "number_literal":
                return _literal_type(code.text(node))
            case "true" | "false":
                return INT
            case "field_expression" if BUILT_IN_INDEX.fullmatch(code.text(node)):
                return UNSIGNED
            case "field_expression" if vector := _VECTOR.fullmatch(self.stored_type(parts[0])):
                return scalar_named(vector[1]) if operator == "." else None
            case "identifier" if self.variable(node) is None:
                return self._constant_type(node)
            case "identifier" | "subscript_expression" | "pointer_expression":
                return scalar_named(self.stored_type(node))
            case "cast_expression":
                return scalar_named(self.resolved(code.field(node, "type")))
            case "call_expression":
                return self.conversion(node) or self._result_type(node)
            case "unary_expression" | "binary_expression" | "conditional_expression":
                kinds = [kind for each in parts if (kind := self.scalar(each))]
                if len(kinds) < len(parts):
                    return None
                if operator in (*COMPARISONS, "!", "&&", "||"):
                    return INT
                if operator in ("<<", ">>"):
                    return common_type(kinds[0])
                return common_type(*kinds[-2:])
        return None

    def conversion(self, call: Node) -> Scalar | None:
        """The type of `int(x)` or `static_cast<int>(x)`."""
        callee = self.code.field(call, "function")
        cast = re.fullmatch(r"static_cast\s*<(.*)>", callee, re.DOTALL)
        return scalar_named(self.resolved(cast[1] if cast else callee))

    def is_pure_call(self, call: Node) -> bool:
        """True for a conversion, or one of CUDA's own math functions."""
        name = self.code.field(call, "function").removeprefix("std::")
        is_math = _MATH.fullmatch(name) or name in ("min", "max", "abs")
        return bool(is_math and self.is_library(name)) or self.conversion(call) is not None

    def is_only_read(self, use: Node) -> bool:
        """True if the expression around it takes its value, and neither its address nor a reference to it."""
        code, user = self.code, holder(use)
        operator = code.field(user, "operator")
        match user.type:
            case "binary_expression":
                # `(T*)&x` may parse as a bitwise and.
                left = operands(user)[0]
                is_cast = left.type == "parenthesized_expression" and self.scalar(left) is None
                return operator != "&" or not is_cast or unwrapped(left) == use
            case "pointer_expression":
                return operator == "*"
            case "subscript_expression":
                return True
            case "field_expression":
                return operator == "->" or self.is_only_read(user)
            case "cast_expression":
                return not self.context.has_reference(code.field(user, "type"))
            case "assignment_expression":
                return unwrapped(operands(user)[-1]) == use
            case "init_declarator":
                return user.parent is not None and not self.is_reference(Variable(user.parent, user))
            case "conditional_expression" | "comma_expression":
                return unwrapped(operands(user)[0]) == use or self.is_only_read(user)
            case "argument_list":
                return user.parent is not None and self._takes_values(user.parent)
        return user.type in _READERS

    def is_in_a_macro(self, node: Node) -> bool:
        """True within the arguments of a macro that may do more with them than put them in an expression."""
        callees = (self.code.field(each, "function") for each in ancestors(node) if each.type == "call_expression")
        return any(name in self.context.macros and not self.context.is_pure(name) for name in callees)

    @cached_property
    def template_parameters(self) -> set[str]:
        templates = (each for each in ancestors(self.function) if each.type == "template_declaration")
        lists = (operands(each.child_by_field_name("parameters")) for each in templates)
        written = (self.code.text(parameter).partition("=")[0] for each in lists for parameter in each)
        return {name for each in written for name in re.findall(r"(\w+)\s*$", each)}

    def _takes_values(self, call: Node) -> bool:
        callee = self.code.field(call, "function")
        name = callee.partition("<")[0].strip().removeprefix("std::")
        if call.type != "call_expression" or name in self.declared:
            return False
        if name in self.context.macros:
            return self.context.is_pure(name) and self.is_only_read(call)
        if name in self.context.heads:
            return not any(map(self.context.has_reference, self.context.heads[name]))
        return bool(_BY_VALUE.fullmatch(name) or _MATH.fullmatch(name) or self.conversion(call))

    def stored_type(self, node: Node) -> str:
        """Of a variable, or of one element of an array or a pointer."""
        depth, node = 0, unwrapped(node)
        while node.type == "subscript_expression" or (
            node.type == "pointer_expression" and self.code.field(node, "operator") == "*"
        ):
            depth, node = depth + 1, unwrapped(operands(node)[0])
        variable = self.variable(node)
        if variable is None or variable.is_reference or variable.depth != depth:
            return ""
        written, value = self.declared_type(variable), variable.first_value
        if written == "auto" and value is not None and not depth and value.end_byte <= node.start_byte:
            kind = self.scalar(value)
            return {INT: "int", UNSIGNED: "unsigned", FLOAT: "float", DOUBLE: "double"}.get(kind, "") if kind else ""
        return written

    def _constant_type(self, name: Node) -> Scalar | None:
        meaning = self.context.fixed(self.code.text(name)) if self.is_global(name) else None
        if meaning is None:
            return None
        if meaning.type:
            return scalar_named(self.resolved(meaning.type))
        is_integer = self.context.integer(self.code.text(name)) is not None
        return _literal_type(meaning.text.strip("()")) or (INT if is_integer else None)

    def _result_type(self, call: Node) -> Scalar | None:
        name = self.code.field(call, "function").removeprefix("std::")
        kinds = [self.scalar(each) for each in operands(call.child_by_field_name("arguments"))]
        math = _MATH.fullmatch(name)
        if not self.is_library(name) or not kinds or None in kinds:
            return None
        if math and math[1]:
            return FLOAT
        is_alike = len(set(kinds)) == 1 and (name in ("min", "max", "abs") or (math and kinds[0] in (FLOAT, DOUBLE)))
        return kinds[0] if is_alike else None

    @cached_property
    def _is_member(self) -> bool:
        name = self.code.text(declared_name(self.function.child_by_field_name("declarator")))
        return "::" in name or any(each.type == "field_declaration_list" for each in ancestors(self.function))

    @cached_property
    def declared(self) -> set[str]:
        declarations = descendants(self.function, {"declaration", "parameter_declaration"})
        declarators = (each for it in declarations for each in it.children_by_field_name("declarator"))
        return {self.code.text(declared_name(each)) for each in declarators} | self._unsure

    @cached_property
    def _unsure(self) -> set[str]:
        """Those declared where the search through enclosing blocks does not look, as under an `#if` or in a `case`."""
        found = set()
        for node in descendants(self.function, _DECLARES):
            is_in_a_block = node.parent is not None and node.parent.type in ("compound_statement", "for_statement")
            if node.type == "declaration" and is_in_a_block:
                continue
            declarators = node.children_by_field_name("declarator")
            names = [declared_name(each) or each for each in declarators] or operands(node)
            found |= {word for name in names for word in re.findall(r"\w+", self.code.text(name))}
        for lambda_ in descendants(self.function, {"lambda_expression"}):
            found |= set(re.findall(r"\w+", self.code.field(lambda_, "declarator")))
        return found


def scalar_named(name: str) -> Scalar | None:
    return next((kind for pattern, kind in _SCALARS.items() if re.fullmatch(pattern, name)), None)


def size_of(name: str) -> int | None:
    """In bytes, of a scalar or one of CUDA's own vectors."""
    if vector := _VECTOR.fullmatch(name):
        return (size_of(vector[1]) or 0) * int(vector[2])
    if half := _HALVES.fullmatch(name):
        return 4 if half[1] or half[2] else 2
    return kind.bits // 8 if (kind := scalar_named(name)) else None


def common_type(*kinds: Scalar) -> Scalar:
    """C's usual arithmetic conversions."""
    return max((INT, *kinds), key=lambda each: (each.kind == "float", each.bits, each.kind == "unsigned"))


def _literal_type(text: str) -> Scalar | None:
    if whole := re.fullmatch(r"[-+]?(\d+|0x[\da-f]+)(u?)(l*)", text.lower()):
        # The type of a larger literal depends on its base.
        is_small = int(whole[1], 16 if "x" in whole[1] else 10) < 1 << 31
        kind = Scalar("unsigned" if whole[2] else "signed", 64 if whole[3] else 32)
        return kind if is_small or whole[3] else None
    real = re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(f?)", text.lower())
    return real and (FLOAT if real[1] else DOUBLE)
