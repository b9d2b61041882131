"""Declares a kernel's pointers `__restrict__`."""

from collections.abc import Iterator

from ptxlint.core.remedy import AddRestrict
from ptxlint.fix.cuda.code import CudaCode, parameters
from ptxlint.fix.draft import Draft, Request
from ptxlint.source.syntax import declared_name, descendants, operands


def add_restrict(code: CudaCode, remedy: AddRestrict, request: Request) -> Iterator[Draft]:
    kernel = code.function_at(request.at.line)
    if kernel is None:
        return
    declarators = [each.child_by_field_name("declarator") for each in parameters(kernel)]
    chosen = {index: it for index, it in enumerate(declarators) if code.text(declared_name(it)) in remedy.parameters}
    name = code.text(declared_name(kernel.child_by_field_name("declarator")))
    for call in descendants(code.tree.root, {"call_expression"}):
        arguments = [code.text(each) for each in operands(call.child_by_field_name("arguments"))]
        is_launch = code.field(call, "function").partition("<")[0].strip() == name
        if is_launch and any(arguments.count(arguments[index]) > 1 for index in chosen if index < len(arguments)):
            return  # One array is passed twice.
    changes = []
    for declarator in chosen.values():
        pointer = declared_name(declarator)
        if declarator is None or pointer is None or declarator.type != "pointer_declarator":
            return
        if "restrict" not in code.text(declarator).removesuffix(code.text(pointer)):
            changes.append(code.insert(pointer.start_byte, "__restrict__ "))
    yield Draft("declare the pointers `__restrict__`", changes)
