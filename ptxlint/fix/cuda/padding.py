"""Pads the rows of a shared array, where nothing but its subscripts can depend on its layout."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import PadArray
from ptxlint.fix.cuda.code import CudaCode, holder
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import flow_around
from ptxlint.fix.cuda.tiles import is_safe_to_pad
from ptxlint.fix.draft import LAYOUT_MATTERS, Draft, NoFixError, Request
from ptxlint.source.syntax import NAMED_CASTS, ancestors, declared_name, descendants, operands

_BINDS_MORE_LOOSELY = re.compile(r"[<>&|^?=]")
_COMMENT = re.compile(r"^[ \t]*(?://|#(?!\s*define))[^\\\n\r\"']*\r?$", re.MULTILINE)
"""A line of its own, in CUDA or Python. With a quote or an escape it might hold code too."""


def pad_array(code: CudaCode, remedy: PadArray, request: Request) -> Iterator[Draft]:
    arrays = code.found_on(request.at.line, {"array_declarator"})
    axes = [each for each in arrays if code.text(declared_name(each)) == remedy.array]
    row = axes[0].child_by_field_name("size") if len(axes) > 1 else None
    name = declared_name(axes[0]) if row else None
    scope = next((each for each in ancestors(name) if each.type == "compound_statement"), None) if name else None
    if row is None or name is None or scope is None or not _is_closed(scope):
        return
    context = Context(code, request.inputs)
    uses = [each for each in code.mentions(remedy.array, scope) if each != name]
    if not all(_is_an_element(code, use, len(axes), context) for use in uses):
        raise NoFixError(LAYOUT_MATTERS)
    if not _is_subscripted_elsewhere(code, scope, remedy.array, len(axes), context):
        raise NoFixError(LAYOUT_MATTERS)
    is_loose = row.type != "parenthesized_expression" and _BINDS_MORE_LOOSELY.search(context.expanded(code.text(row)))
    padded = f"({code.text(row)})" if is_loose or code.has_placeholder(row) else code.text(row)
    flow = flow_around(code, name, context)
    is_safe = flow is not None and is_safe_to_pad(flow, name, remedy.padding)
    change = code.replace(row, f"{padded} + {remedy.padding}")
    yield Draft(f"pad each row of `{remedy.array}`", [change], is_safe=is_safe)


def _is_closed(scope: Node) -> bool:
    return scope.children[-1].type == "}" and not scope.children[-1].is_missing


def _is_an_element(code: CudaCode, use: Node, axes: int, context: Context) -> bool:
    """Whether `use` takes one element's value or stores it, and lets no address out."""
    for _ in range(axes):
        if use.parent is None or use.parent.type != "subscript_expression" or operands(use.parent)[0] != use:
            return False
        use = use.parent
    while (user := holder(use)).type == "field_expression":
        use = user
    if user.type == "argument_list" and user.parent:
        return _takes_a_value(code.field(user.parent, "function"), context)
    if user.type in ("pointer_expression", "binary_expression") and code.field(user, "operator") == "&":
        # `(T*)&tile[i][j]` may parse as a bitwise and.
        is_bitwise = user.type == "binary_expression" and operands(user)[0].type != "parenthesized_expression"
        call = holder(user).parent if holder(user).type == "argument_list" else None
        return is_bitwise or (user.type == "pointer_expression" and code.field(call, "function").startswith("atomic"))
    if user.type == "cast_expression":
        return "&" not in code.field(user, "type")
    is_bound = user.type == "init_declarator" and any(descendants(operands(user)[0], {"reference_declarator"}))
    return not is_bound and user.type != "ERROR"


def _takes_a_value(callee: str, context: Context) -> bool:
    name = re.split("::|[.]", callee.partition("<")[0])[-1].strip()
    if name in NAMED_CASTS:
        return "&" not in callee
    if name in context.macros:
        return not re.search(r"(?<![&\w\]])&(?!&)", context.expanded(name))
    if name in context.heads:
        # A function that takes a reference, and an address as well, may step from the element to its neighbours.
        takes_reference = any("&" in head for head in context.heads[name])
        return not takes_reference or not re.search(r"[(,=*)]\s*&\s*[\w(]", context.reached(name))
    return not name.isupper()


def _is_subscripted_elsewhere(code: CudaCode, scope: Node, name: str, axes: int, context: Context) -> bool:
    """Whether all is well in the text that may be pasted into the scope: macros, includes and other strings."""
    body = code.bare[scope.start_byte : scope.end_byte]
    pasted = context.expanded(body).removeprefix(body)
    if re.search(r"#\s*include", body):
        return False
    if code.file.is_python and code.text(scope) != code.tree.text(scope):
        pasted += _COMMENT.sub("", code.file.text[: scope.start_byte] + code.file.text[scope.end_byte :])
    if re.search(rf"\b{name}\b(?!(?:\s*\[(?:[^\[\]]|\[[^\[\]]*\])*\]){{{axes}}})|&[\s(]*{name}\b", pasted):
        return False
    wrappers = [
        macro for macro, bodies in context.macros.items() if any(re.search(rf"\b{name}\b", it) for it in bodies)
    ]
    return not any(re.search(rf"(?<!&)&[\s(]*{macro}\b", body + pasted) for macro in wrappers)
