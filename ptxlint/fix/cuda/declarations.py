"""Fixes to declarations: a struct's alignment, and `__restrict__` on a kernel's pointers."""

import re
from collections.abc import Iterator

from ptxlint.core.remedy import AddRestrict, AlignStruct
from ptxlint.fix.cuda.code import CudaCode, parameters
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.text import Change
from ptxlint.source.syntax import declared_name, descendants, operands

_ALIGNMENT = re.compile(r"\s*(?:alignas|__align__)\s*\(\s*(\d+)\s*\)")


def align_struct(code: CudaCode, remedy: AlignStruct, request: Request) -> Iterator[Draft]:
    title, structs = f"align the struct to {remedy.alignment} bytes", ("struct_specifier", "class_specifier")
    around = [
        struct
        for struct in descendants(code.tree.root, structs)
        if struct.child_by_field_name("body")
        and code.file.line_of(struct.start_byte) - 1 <= request.at.line <= code.file.line_of(struct.end_byte)
    ]
    for struct in sorted(around, key=lambda each: abs(code.file.line_of(each.start_byte) - request.at.line))[:1]:
        keyword_end = struct.children[0].end_byte
        if stated := _ALIGNMENT.match(code.bare, keyword_end):
            yield Draft(title, [Change(code.file, *stated.span(1), str(remedy.alignment))])
        else:
            yield Draft(title, [code.insert(keyword_end, f" alignas({remedy.alignment})")])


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
