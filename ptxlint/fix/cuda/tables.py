"""The fix for a table of constants that each thread copies to its stack."""

from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import MakeStatic
from ptxlint.fix.cuda.code import CudaCode
from ptxlint.fix.draft import Draft, NoFixError, Request
from ptxlint.source.syntax import declared_name, descendants


def make_static(code: CudaCode, remedy: MakeStatic, request: Request) -> Iterator[Draft]:
    """With `const`, the edit does not compile if any code writes the table. Nor does it if a value is no constant."""
    changes, declared = [], set[str]()
    for declaration in dict.fromkeys(node for line in request.lines for node in code.found_on(line, {"declaration"})):
        declarators = declaration.children_by_field_name("declarator")
        names = {code.text(declared_name(declarator)) for declarator in declarators}
        if names.isdisjoint(remedy.arrays):
            continue
        is_plain = all(map(_is_initialised_array, declarators)) and not code.has_placeholder(declaration)
        if not is_plain or not code.follows_a_statement(declaration.start_byte):
            raise NoFixError("the declaration has more in it than arrays of plain values")
        qualifiers = {code.text(child) for child in declaration.children if child.type == "type_qualifier"}
        is_const = not qualifiers.isdisjoint(("const", "constexpr"))
        if not is_const and not all(_is_only_read(code, declaration, name) for name in names):
            raise NoFixError("the table is not `const`, and some code may write it")
        changes.append(code.insert(declaration.start_byte, "static " if is_const else "static const "))
        declared |= names
    if declared.issuperset(remedy.arrays):
        yield Draft("declare the table `static const`", changes)


def _is_initialised_array(declarator: Node) -> bool:
    inner = declarator.child_by_field_name("declarator")
    if declarator.type != "init_declarator" or inner is None or inner.type != "array_declarator":
        return False
    return not any(descendants(declarator, {"call_expression"}))


def _is_only_read(code: CudaCode, declaration: Node, name: str) -> bool:
    """True if each use is an element's value. A pointer to the table could lose its `const` by a cast."""
    for use in code.mentions(name, declaration.parent):
        if declaration.start_byte <= use.start_byte < declaration.end_byte:
            continue
        element = use
        while (outer := element.parent) and outer.type == "subscript_expression" and outer.children[0] == element:
            element = outer
        if element == use or outer is None or outer.type in ("pointer_expression", "update_expression"):
            return False
        if outer.type == "assignment_expression" and outer.children[0] == element:
            return False
    return True
