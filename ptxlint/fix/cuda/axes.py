"""Exchanges two axes in a kernel and in every launch of it. Each thread then does another's work, and no more."""

import os
import re
from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import SwapAxes
from ptxlint.core.sources import C_SUFFIXES, PYTHON_SUFFIXES, suffix
from ptxlint.fix.cuda.code import CudaCode, function_around, holder, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.draft import AXES_MATTER, LAUNCHES_NOT_PLAIN, Draft, NoFixError, Request, exchanged
from ptxlint.fix.project import files_naming, with_includes
from ptxlint.fix.python.axes import raw_kernel_launches
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.text import Change, SourceFile
from ptxlint.source.kernels import kernel_definitions
from ptxlint.source.outline import Outline
from ptxlint.source.syntax import declared_name, operands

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
        raise NoFixError(AXES_MATTER)
    if not all(index[1] for index in indices):
        raise NoFixError("the kernel uses an index or a size as a whole, and not axis by axis")
    if (changes := _launch_changes(code, name, remedy)) is None:
        raise NoFixError(LAUNCHES_NOT_PLAIN)
    other = {remedy.first: remedy.second, remedy.second: remedy.first}
    changes += [Change(code.file, *it.span(1), axis) for it in indices for old, axis in other.items() if it[1] == old]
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
        if (swapped := _Sizes(user, sizes, remedy).changes()) is None:
            return None
        changes += swapped
        count += len(sizes)
    is_overloaded = sum(each.name == name for each in kernel_definitions(code.bare.split("\n"))) > 1
    return changes if count and not is_overloaded else None


def _defines(path: str, name: str) -> bool:
    """Whether a file has a kernel of its own by this name."""
    return any(each.name == name for each in kernel_definitions(CudaCode(SourceFile(path)).bare.split("\n")))


class _Sizes:
    """Swaps the grids and blocks of one file's launches: where each is declared, unless something else uses it."""

    def __init__(self, code: CudaCode, sizes: list[Node], remedy: SwapAxes) -> None:
        self._code, self._sizes, self._remedy = code, sizes, remedy
        self._lists: list[Node] = []
        """The arguments of a `dim3`, which change places."""
        self._replaced: list[Change] = []

    def changes(self) -> list[Change] | None:
        if not all(map(self._swap, self._sizes)):
            return None
        code, changes, pending = self._code, [], set(self._replaced)
        for items in map(operands, dict.fromkeys(self._lists)):
            # `grid(n / block.x, m / block.y)` takes its renamed fields along.
            texts = exchanged([self._renamed(item) for item in items], self._remedy)
            changes += [code.replace(it, text) for it, text in zip(items, texts, strict=False) if text != code.text(it)]
            changes += [code.insert(items[-1].end_byte, "".join(f", {it}" for it in texts[len(items) :]))]
            pending -= {change for item in items for change in self._within(item)}
        return [*(change for change in changes if change.text), *pending]

    def _swap(self, size: Node) -> bool:
        code = self._code
        if self._is_dim3(size):
            self._lists.append(operands(size)[-1])
            return bool(operands(operands(size)[-1])[1:]) or self._is_integer(operands(operands(size)[-1])[:1])
        if self._is_integer([size]):
            parts = [code.text(size)]
        elif size.type == "identifier" and (found := code.declaration_of(size)):
            if code.field(found[0], "type") != "dim3":
                return False
            if self._swap_declared(code.text(size), *found):
                return True
            parts = [f"{code.text(size)}.{axis}" for axis in "xyz"]
        else:
            return False
        self._replaced.append(code.replace(size, f"dim3({', '.join(exchanged(parts, self._remedy))})"))
        return True

    def _swap_declared(self, name: str, declaration: Node, declarator: Node) -> bool:
        code = self._code
        # `dim3 block(A, B);` parses as a function's declaration.
        values = operands(declarator)[-1] if declarator.type in ("init_declarator", "function_declarator") else None
        values = operands(values)[-1] if values and self._is_dim3(values) else values
        texts = [code.text(item) for item in operands(values)] if values and values.type.endswith("_list") else []
        if values is None or len(texts) < 2 or function_around(declaration) is None:
            return False
        uses = [it for it in code.mentions(name, declaration.parent) if it.start_byte >= declarator.end_byte]
        others = [use for use in uses if use not in self._sizes]
        fields = [field for use in others if use.parent and (field := use.parent.child_by_field_name("field"))]
        is_square = exchanged(texts, self._remedy) == texts
        if is_square and not any(map(_may_write, others)):
            return True
        if len(fields) < len(others) or not all(code.text(field) in ("x", "y", "z") for field in fields):
            return False
        other = dict(zip("xyz", exchanged("xyz", self._remedy), strict=True))
        self._lists.append(values)
        self._replaced += [code.replace(it, other[code.text(it)]) for it in fields]
        return True

    def _is_dim3(self, node: Node) -> bool:
        return node.type == "call_expression" and self._code.field(node, "function") == "dim3"

    def _is_integer(self, nodes: list[Node]) -> bool:
        found = self._code.declaration_of(nodes[0]) if nodes and nodes[0].type == "identifier" else None
        if found:
            return bool(re.fullmatch("int|unsigned(?: int)?|size_t", self._code.field(found[0], "type")))
        return bool(nodes) and unwrapped(nodes[0]).type in ("number_literal", "binary_expression")

    def _within(self, item: Node) -> list[Change]:
        inside = {change for change in self._replaced if item.start_byte <= change.start < item.end_byte}
        return sorted(inside, key=lambda change: change.start)

    def _renamed(self, item: Node) -> str:
        text = self._code.text(item)
        for _, start, end, new in reversed(self._within(item)):
            text = text[: start - item.start_byte] + new + text[end - item.start_byte :]
        return text


def _may_write(use: Node) -> bool:
    if use.parent is None or use.parent.type != "field_expression":
        return holder(use).type != "kernel_call_syntax"
    user = holder(use.parent)
    is_assigned = user.type == "assignment_expression" and operands(user)[0] == use.parent
    return is_assigned or user.type in ("update_expression", "pointer_expression")
