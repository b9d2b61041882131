"""Adds `__syncthreads()` or `__syncwarp()` before a statement."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import AddBarrier
from ptxlint.fix.cuda.code import CONTROL_STATEMENTS, STATEMENT_LISTS, CudaCode, function_around
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.draft import MOST_BARRIER_PLACES, Draft, Request
from ptxlint.fix.text import Change, line_above
from ptxlint.source.syntax import ancestors


def add_barrier(code: CudaCode, remedy: AddBarrier, request: Request) -> Iterator[Draft]:
    """The statements around it come next, since the compiler may have lifted the access out of its `if`."""
    call = "__syncwarp()" if remedy.scope == "warp" else "__syncthreads()"
    parts = code.parts_at(request.at)
    if not parts or not _is_device_code(code, parts[0], Context(code, request.inputs)):
        return
    statements = (node for part in parts for node in (part, *ancestors(part)) if _can_follow_a_barrier(node))
    for statement in list(dict.fromkeys(statements))[:MOST_BARRIER_PLACES]:
        yield Draft(f"add `{call}`", _before(code, statement, f"{call};"))


def _is_device_code(code: CudaCode, node: Node, context: Context) -> bool:
    """Only the device's side is compiled again, and the host has no barrier."""
    function = function_around(node)
    body = function and function.child_by_field_name("body")
    if body is None or any(each.type == "lambda_expression" for each in ancestors(node)):
        return False
    head = context.expanded(re.split("[;{}]", code.bare[: body.start_byte].rstrip())[-1])
    return "__host__" not in head and bool(re.search("__global__|__device__", head))


def _can_follow_a_barrier(node: Node) -> bool:
    parent = node.parent
    if parent is None or node.type == "compound_statement" or function_around(node) is None:
        return False
    if parent.type in STATEMENT_LISTS:
        return node.type != "case_statement" and node.type.endswith(("statement", "declaration", "loop"))
    if parent.type == "else_clause" and node.type == "if_statement":
        return False
    return parent.type in CONTROL_STATEMENTS and node.type.endswith(("statement", "loop"))


def _before(code: CudaCode, statement: Node, barrier: str) -> list[Change]:
    file, start = code.file, statement.start_byte
    begins_line = code.has_lines and not file.before(start).strip()
    if statement.parent and statement.parent.type in STATEMENT_LISTS:
        if not begins_line:
            return [code.insert(start, f"{barrier} ")]
        # A pragma, and a comment such as a suppression, speak of the line below them.
        return [line_above(file, start, barrier, r"//|#\s*pragma\s+(?:no)?unroll|/\*((?!\*/).)*\*/\s*$")]
    opening, closing = code.braces
    head_end = len(code.bare[:start].rstrip())
    rest_of_line = code.bare[statement.end_byte : file.line_span(file.line_of(statement.end_byte))[1]]
    if not begins_line or rest_of_line.strip() or statement.parent is None:
        return [code.insert(start, f"{opening} {barrier} "), code.insert(statement.end_byte, f" {closing}")]
    head = file.before(statement.parent.start_byte)
    indent = head[: len(head) - len(head.lstrip())]
    return [
        code.insert(head_end, f" {opening}"),
        line_above(file, start, barrier, "//"),
        code.insert(statement.end_byte + len(rest_of_line), file.newline_at(start) + indent + closing),
    ]
