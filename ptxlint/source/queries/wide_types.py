"""Whether C code gives a product a 64-bit type. PTX cannot tell that from the widening that every index gets."""

from typing import TYPE_CHECKING

from ptxlint.source.queries.c_file import NAMES, CFile, Declaration, declaration_of, subtree
from ptxlint.source.syntax import ancestors, declared_name, operands, word

if TYPE_CHECKING:
    from tree_sitter import Node

_WIDE_TYPES = frozenset(("size_t", "ssize_t", "ptrdiff_t", "int64_t", "uint64_t", "long", "ulong"))
_DEEPEST_ALIAS = 4


def is_product(node: "Node") -> bool:
    is_operation = node.type in ("binary_expression", "assignment_expression")
    return is_operation and word(node.child_by_field_name("operator")) in ("*", "*=")


def cast_type(node: "Node") -> "Node | None":
    """Returns the `T` of `(T)x`, `static_cast<T>(x)` and `T(x)`. The grammar cannot tell the last from a call."""
    if node.type == "cast_expression":
        return node.child_by_field_name("type")
    function = node.child_by_field_name("function") if node.type == "call_expression" else None
    if function is None or function.type != "template_function":
        return function
    is_cast = word(function.child_by_field_name("name")) == "static_cast"
    return next(iter(operands(function.child_by_field_name("arguments"))), None) if is_cast else None


def is_widened(file: CFile, product: "Node") -> bool:
    """Follows the product outward to what takes its value."""
    number = product.start_point.row + 1
    for outer in ancestors(product):
        if _is_wide(file, cast_type(outer), number):
            return True
        if outer.type == "init_declarator":
            name = declared_name(outer)
            return _is_wide_number(file, declaration_of(name) if name else None)
        if outer.type == "assignment_expression":
            return _is_wide_number(file, _visible(file, outer.child_by_field_name("left"), number))
        if outer.type == "return_statement":
            return _returns_wide(file, outer)
        # A product within a subscript has the subscript's type.
        if outer.type == "subscript_expression" or outer.type.endswith("_statement"):
            break
    return False


def _visible(file: CFile, name: "Node | None", number: int) -> Declaration | None:
    declarations = file.declarations(word(name)) if name is not None and name.type in NAMES else []
    return next((declaration for declaration in reversed(declarations) if declaration.is_visible_at(number)), None)


def _is_wide_number(file: CFile, declaration: Declaration | None, depth: int = _DEEPEST_ALIAS) -> bool:
    if declaration is None or any(node.type != "init_declarator" for node in declaration.wrappers):
        return False
    return _is_wide(file, declaration.node.child_by_field_name("type"), declaration.name.start_point.row + 1, depth)


def _is_wide(file: CFile, type: "Node | None", number: int, depth: int = _DEEPEST_ALIAS) -> bool:
    """True for a 64-bit integer type, also behind the file's own macros and aliases."""
    if type is None:
        return False
    words = {word(node) for node in file.with_macros(subtree(type)) if not node.child_count}
    if not words.isdisjoint(("*", "<", "double")):
        return False
    if not words.isdisjoint(_WIDE_TYPES):
        return True
    aliases = (_visible(file, name, number) for name in subtree(type)) if depth else ()
    return any(
        alias
        and alias.node.type in ("type_definition", "alias_declaration")
        and _is_wide_number(file, alias, depth - 1)
        for alias in aliases
    )


def _returns_wide(file: CFile, statement: "Node") -> bool:
    functions = (outer for outer in ancestors(statement) if outer.type in ("function_definition", "lambda_expression"))
    function = next(functions, None)
    declarator = function.child_by_field_name("declarator") if function else None
    if function is None or declarator is None or declarator.type != "function_declarator":
        return False
    return _is_wide(file, function.child_by_field_name("type"), function.start_point.row + 1)
