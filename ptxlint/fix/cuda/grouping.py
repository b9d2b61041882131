"""Says where the compiler may group an expression's operators otherwise than the syntax tree does.

The grammar does not know which names are types or templates, and it expands no macros. An edit that moves an operator
or adds a bracket would then apply to the wrong operands.
"""

from tree_sitter import Node

from ptxlint.fix.cuda.code import part_around
from ptxlint.fix.cuda.names import Names, scalar_named
from ptxlint.fix.draft import NoFixError
from ptxlint.source.syntax import ancestors, descendants, operands

_ALSO_BINARY = ("+", "-", "*", "&")
_LOOSER_THAN_ORDER = ("==", "!=", "&", "^", "|", "&&", "||", "and", "or")


def require_plain_grouping(names: Names, node: Node) -> None:
    """Raises NoFixError unless the operators in `node` have the operands that the tree shows."""
    code, context = names.code, names.context
    written = code.bare[node.start_byte : node.end_byte]
    if "#" in written or code.has_placeholder(node) or context.has_loose_macro(written) or _is_in_a_macro(names, node):
        raise NoFixError("a macro or a placeholder may change how the operators are grouped")
    if may_be_misparsed(names, node):
        raise NoFixError("the statement can also be read as a cast or as a template's arguments")


def may_be_misparsed(names: Names, node: Node) -> bool:
    """True if its statement has `(n) - x` as a cast, or `x < a || y > (b)` as the call of a template."""
    part = part_around(node)
    casts = descendants(part, {"cast_expression"})
    lists = descendants(part, {"template_argument_list"})
    return any(_may_be_binary(names, cast) for cast in casts) or any(_may_compare(names, items) for items in lists)


def _is_in_a_macro(names: Names, node: Node) -> bool:
    """A macro may put no parentheses around its argument. A name in capitals is taken for one."""
    callees = (names.code.field(outer, "function") for outer in ancestors(node) if outer.type == "call_expression")
    return any(callee in names.context.macros or callee.isupper() for callee in callees)


def _may_be_binary(names: Names, cast: Node) -> bool:
    written, operand = names.code.field(cast, "type"), names.code.field(cast, "value")
    is_a_type = written in names.template_parameters or scalar_named(names.resolved(written)) is not None
    return operand.startswith(_ALSO_BINARY) and not written.endswith(("*", "&")) and not is_a_type


def _may_compare(names: Names, arguments: Node) -> bool:
    code, template = names.code, arguments.parent
    if template is not None and (template.type == "template_method" or code.field(template, "name") in names.declared):
        return True
    return any(
        item.type == "conditional_expression" or code.field(item, "operator") in _LOOSER_THAN_ORDER
        for item in operands(arguments)
    )
