"""The pointers, references and arrays that a line of C++ uses, with the types that they lead to."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ptxlint.source.queries.c_file import CFile, subtree
from ptxlint.source.queries.line import Pointer
from ptxlint.source.syntax import NAMED_CASTS, word

if TYPE_CHECKING:
    from tree_sitter import Node

_INDIRECT = ("pointer_declarator", "reference_declarator", "array_declarator")
_DEEPEST = 4
"""Variables that are initialised from one another."""


def pointers_in(file: CFile, nodes: Iterable["Node"], number: int, depth: int = _DEEPEST) -> Iterator[Pointer]:
    """`nodes` are on line `number`, each before its children. A cast hides the pointers in its operand."""
    hidden: set[Node] = set()
    for node in nodes if depth else ():
        if node in hidden:
            continue
        if cast := pointer_cast(node):
            type, operand = cast
            hidden.update(subtree(operand))
            yield Pointer(type, _origins(file, operand, number, depth), is_cast=True)
        elif node.type == "identifier":
            yield from _variable(file, word(node), number, depth)
        elif node.type == "field_expression" and (owner := node.child_by_field_name("argument")):
            yield Pointer("", _origins(file, owner, number, depth), word(node.child_by_field_name("field")))


def pointer_cast(node: "Node") -> "tuple[str, Node] | None":
    """Returns the type that a cast to a pointer or a reference leads to, and its operand."""
    if node.type == "cast_expression":
        target, operand = node.child_by_field_name("type"), node.child_by_field_name("value")
    elif node.type == "call_expression" and word(node.children[0].child_by_field_name("name")) in NAMED_CASTS:
        arguments = node.children[0].child_by_field_name("arguments")
        target, operand = arguments and arguments.named_child(0), node.child_by_field_name("arguments")
    else:
        return None
    declarator = word(target and target.child_by_field_name("declarator"))
    if target is None or operand is None or declarator.count("*") + declarator.count("&") != 1:
        return None
    return word(target.child_by_field_name("type")), operand


def _variable(file: CFile, name: str, number: int, depth: int) -> Iterator[Pointer]:
    visible = [declaration for declaration in file.declarations(name) if declaration.is_visible_at(number)]
    if not visible:
        yield Pointer("", frozenset(), name)  # It may be a member of the class whose method this is.
        return
    declaration = visible[-1]
    type, value = declaration.node.child_by_field_name("type"), declaration.declarator.child_by_field_name("value")
    levels = [wrapper.type for wrapper in declaration.wrappers if wrapper.type in _INDIRECT]
    line = declaration.name.start_point.row + 1
    if word(type) == "auto":
        # Without a `*` or a `&` it may be a pointer still, but a subscript makes it a copy.
        if value is not None and (levels or value.type not in ("subscript_expression", "pointer_expression")):
            yield from pointers_in(file, subtree(value), line, depth - 1)
    elif levels.count("pointer_declarator") > 1:
        yield Pointer(word(type), frozenset())  # It stands for the pointer that is loaded through it.
    elif levels:
        origins = _origins(file, value, line, depth) if value else frozenset()
        yield Pointer(word(type), origins | {name}, is_cast=value is not None and pointer_cast(value) is not None)


def _origins(file: CFile, value: "Node", number: int, depth: int) -> frozenset[str]:
    """Returns the variables that an expression names, and those that its pointers were initialised from."""
    names = frozenset(word(node) for node in subtree(value) if node.type == "identifier")
    return names.union(*(pointer.origins for pointer in pointers_in(file, subtree(value), number, depth - 1)))
