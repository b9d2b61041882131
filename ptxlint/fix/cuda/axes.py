"""Exchanges two axes in a kernel and in every launch of it. Each thread then does another's work, and no more."""

import os
import re
from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import SwapAxes
from ptxlint.core.sources import C_SUFFIXES, PYTHON_SUFFIXES, suffix
from ptxlint.fix.cuda.code import CudaCode, function_around
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.draft import Draft, Request, exchanged
from ptxlint.fix.project import files_naming, with_includes
from ptxlint.fix.python.axes import raw_kernel_launches
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.text import Change, SourceFile
from ptxlint.source.kernels import kernel_definitions
from ptxlint.source.outline import Outline
from ptxlint.source.syntax import ancestors, declared_name, operands

_INDICES = re.compile(r"\b(?:threadIdx|blockIdx|blockDim|gridDim)\b(?:\s*\.\s*([xyz])\b)?")
_KNOWS_ITS_WARP = re.compile(
    r"\b(?:__(?:shfl|ballot|any|all|match|reduce|syncwarp|activemask|cluster_dims|block_size)\w*|warpSize|volatile"
    r"|asm|__asm__|cub|wmma|cg|cooperative_groups|this_\w+|tiled_partition)\b"
)


def swap_axes(code: CudaCode, remedy: SwapAxes, request: Request) -> Iterator[Draft]:
    kernel = code.function_at(request.at.line)
    own_name = kernel and declared_name(kernel.child_by_field_name("declarator"))
    if kernel is None or own_name is None:
        return
    text, name = code.bare[kernel.start_byte : kernel.end_byte], code.text(own_name)
    beyond, indices = (
        Context(code, request.inputs).reached(text),
        list(_INDICES.finditer(code.bare, *kernel.byte_range)),
    )
    if "__global__" not in text or _INDICES.search(beyond) or _KNOWS_ITS_WARP.search(text + beyond):
        return
    changes = _launch_changes(code, name, remedy) if all(index[1] for index in indices) else None
    if changes is not None:
        other = {remedy.first: remedy.second, remedy.second: remedy.first}
        changes += [
            Change(code.file, *it.span(1), axis) for it in indices for old, axis in other.items() if it[1] == old
        ]
        yield Draft(f"swap the {remedy.first} and {remedy.second} axes in the kernel and its launches", changes)


def _launch_changes(code: CudaCode, name: str, remedy: SwapAxes) -> list[Change] | None:
    """None unless there is a launch, and every use of the kernel in the project is one that can be changed."""
    if code.file.is_python and len(list(code.mentions(name))) == 1:
        return raw_kernel_launches(PythonCode(code.file), name, remedy)
    users = [code]
    for path, text in files_naming(name, code.file.path, C_SUFFIXES | PYTHON_SUFFIXES):
        if suffix(path) in PYTHON_SUFFIXES:
            if os.path.basename(code.file.path) in text:
                return None
        elif all(each.name != name for each in kernel_definitions(Outline(text, ".cu").code_lines)):
            defined = (it for it in with_includes([path]) if it != code.file.path)
            if not any(_defines(each, name) for each in defined):
                users.append(CudaCode(SourceFile(path)))
    changes, count = [], 0
    for user in users:
        sizes: list[Node] = []
        for mention in user.mentions(name):
            call = (
                mention.parent.parent
                if mention.parent and mention.parent.type == "template_function"
                else mention.parent
            )
            launch = next((it for it in operands(call) if it.type == "kernel_call_syntax"), None)
            if launch and len(operands(launch)) >= 2:
                sizes += operands(launch)[:2]
            elif call is None or call.type != "function_declarator":
                return None
        for size in sizes:
            if (swapped := _swapped(user, size, sizes, remedy)) is None:
                return None
            changes += swapped
        count += len(sizes)
    is_overloaded = sum(each.name == name for each in kernel_definitions(code.bare.split("\n"))) > 1
    return changes if count and not is_overloaded else None


def _defines(path: str, name: str) -> bool:
    """Whether a file has a kernel of its own by this name."""
    return any(each.name == name for each in kernel_definitions(CudaCode(SourceFile(path)).bare.split("\n")))


def _swapped(code: CudaCode, size: Node, sizes: list[Node], remedy: SwapAxes) -> list[Change] | None:
    """`size` is a grid or a block, and `sizes` are all that this kernel's launches in the file have."""
    if size.type == "call_expression" and code.field(size, "function") == "dim3":
        return _exchange(code, operands(size)[-1], remedy)
    found = code.declaration_of(size) if size.type == "identifier" else None
    kind = code.field(found[0], "type") if found else ""
    if size.type == "number_literal" or re.fullmatch("int|unsigned(?: int)?|size_t", kind):
        return [code.replace(size, f"dim3({', '.join(exchanged([code.text(size)], remedy))})")]
    if found is None or kind != "dim3":
        return None
    name, (declaration, declarator) = code.text(size), found
    values = operands(declarator)[-1] if declarator.type in ("init_declarator", "function_declarator") else None
    if values and values.type == "call_expression" and code.field(values, "function") == "dim3":
        values = operands(values)[-1]
    if values and values.type.endswith("_list") and function_around(declaration) and len(operands(values)) > 1:
        if (in_place := _exchange(code, values, remedy)) == [] and not _is_changed(code, name, declaration):
            return []
        uses = [it for it in code.mentions(name, declaration.parent) if it != declared_name(declarator)]
        fields = [it.parent and it.parent.child_by_field_name("field") for it in uses if it not in sizes]
        if all(field and code.text(field) in "xyz" for field in fields):
            other = dict(zip("xyz", exchanged(list("xyz"), remedy), strict=True))
            return in_place + [code.replace(it, other[code.text(it)]) for it in fields if it]
    return [code.replace(size, f"dim3({', '.join(exchanged([f'{name}.{axis}' for axis in 'xyz'], remedy))})")]


def _is_changed(code: CudaCode, name: str, declaration: Node) -> bool:
    uses = (use for use in code.mentions(name, declaration.parent) if use.start_byte >= declaration.end_byte)
    writers = ("assignment_expression", "update_expression", "pointer_expression", "argument_list")
    return any(
        each.type in writers and operands(each)[0].start_byte <= use.start_byte and not _is_read(use, each)
        for use in uses
        for each in list(ancestors(use))[:2]
    )


def _is_read(use: Node, user: Node) -> bool:
    if user.type == "assignment_expression":
        return use.start_byte >= operands(user)[-1].start_byte
    return user.type == "argument_list" and use.parent != user


def _exchange(code: CudaCode, values: Node, remedy: SwapAxes) -> list[Change]:
    items = operands(values)
    old = [code.text(item) for item in items]
    new = exchanged(old, remedy)
    changes = [code.replace(item, text) for item, text in zip(items, new, strict=False) if text != code.text(item)]
    more = "".join(f", {text}" for text in new[len(old) :])
    return changes + ([code.insert(items[-1].end_byte, more)] if more and items else [])
