"""The user's structs, which may carry a launch's sizes. Only plain ones are followed: with no base and no methods."""

from typing import NamedTuple

from tree_sitter import Node

from ptxlint.inputs.cuda.launches.program import Declared, Program, has_word
from ptxlint.source.syntax import descendants, operands


class Struct(NamedTuple):
    fields: list[Declared]
    """In the order of their declarations."""
    constructors: list[Declared]


def plain_struct(program: Program, declared: Declared) -> Struct | None:
    text = program.tree.text
    if declared.node.has_error or any(each.type == "base_class_clause" for each in operands(declared.node)):
        return None
    scope = tuple(declared.name.split("::"))
    members = [each for each in program.all if each.scope == scope and not has_word(each.node, "static")]
    members.sort(key=lambda each: (each.declarator or each.node).start_byte)
    functions = [each for each in members if each.parameters is not None and not _is_deleted(each.node)]
    fields = [each for each in members if each.parameters is None and each.node.type == "field_declaration"]
    if (
        any(each.base_name != declared.base_name for each in functions)
        or any("&" in text(each.declarator) or has_word(each.node, "mutable") for each in fields)
        or any(descendants(declared.node, {"bitfield_clause", "union_specifier"}))
        or not fields
    ):
        return None
    return Struct(fields, functions)


def _is_deleted(function: Node) -> bool:
    return any(each.type == "delete_method_clause" for each in function.children)
