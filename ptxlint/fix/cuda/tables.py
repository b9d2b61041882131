"""The fix for a table of constants that each thread copies to its stack."""

from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import MakeStatic
from ptxlint.fix.cuda.code import CudaCode, holder, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import CudaFlow, flow_around
from ptxlint.fix.cuda.names import Variable
from ptxlint.fix.draft import Draft, NoFixError, Request
from ptxlint.source.syntax import declared_name, descendants, operands


def make_static(code: CudaCode, remedy: MakeStatic, request: Request) -> Iterator[Draft]:
    """With `const`, the edit does not compile if any code writes the table. Nor does it if a value is no constant."""
    changes, declared, context = [], set[str](), Context(code, request.inputs)
    for declaration in dict.fromkeys(node for line in request.lines for node in code.found_on(line, {"declaration"})):
        declarators = declaration.children_by_field_name("declarator")
        names = {code.text(declared_name(declarator)) for declarator in declarators}
        if names.isdisjoint(remedy.arrays):
            continue
        flow = flow_around(code, declaration, context)
        is_plain = all(map(_is_initialised_array, declarators)) and not code.has_placeholder(declaration)
        if flow is None or not is_plain or not code.follows_a_statement(declaration.start_byte):
            raise NoFixError("the declaration has more in it than arrays of plain values")
        tables = [Variable(declaration, declarator) for declarator in declarators]
        if any(_has_a_variable(flow, table) for table in tables):
            raise NoFixError("a value of the table is a variable, which is constant only after inlining")
        is_const = _is_const(flow, tables[0])
        if not is_const and not all(_is_only_read(flow, table) for table in tables):
            raise NoFixError("the table is not `const`, and some code may write it")
        # `alignas` and `[[...]]` must stay first.
        start = next(part for part in operands(declaration) if not code.text(part).startswith(("alignas", "[[")))
        changes.append(code.insert(start.start_byte, "static " if is_const else "static const "))
        declared |= names
    if declared.issuperset(remedy.arrays):
        yield Draft("declare the table `static const`", changes)


def _is_initialised_array(declarator: Node) -> bool:
    inner = declarator.child_by_field_name("declarator")
    if declarator.type != "init_declarator" or inner is None or inner.type != "array_declarator":
        return False
    return not any(descendants(declarator, {"call_expression"}))


def _is_const(flow: CudaFlow, variable: Variable) -> bool:
    return not flow.names.qualifiers(variable).isdisjoint(("const", "constexpr"))


def _has_a_variable(flow: CudaFlow, table: Variable) -> bool:
    used = filter(None, map(flow.names.variable, descendants(table.declarator, {"identifier"})))
    return any(variable != table and (variable.is_parameter or not _is_const(flow, variable)) for variable in used)


def _is_only_read(flow: CudaFlow, table: Variable) -> bool:
    """True if each use is an element's value. A pointer to the table or a row could lose its `const` by a cast."""
    for use in flow.uses(table):
        element, depth = use, 0
        while (outer := holder(element)).type == "subscript_expression" and unwrapped(operands(outer)[0]) == element:
            element, depth = outer, depth + 1
        if depth < table.depth or not flow.names.is_only_read(element):
            return False
    return not flow.is_named_by_a_macro(table)
