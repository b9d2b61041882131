"""Adds `__syncthreads()` or `__syncwarp()` before a statement."""

import re
from collections.abc import Iterator
from itertools import takewhile

from tree_sitter import Node

from ptxlint.core.remedy import AddBarrier
from ptxlint.fix.cuda.code import CONTROL_STATEMENTS, STATEMENT_LISTS, CudaCode, function_around
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import JUMPS, CudaFlow, flow_around
from ptxlint.fix.draft import NOT_ALL_ARRIVE, Draft, NoFixError, Request
from ptxlint.fix.text import Change, line_above
from ptxlint.source.syntax import LOOPS, ancestors, descendants, operands

_ATTACHED = r"//|#\s*pragma\s+(?:no)?unroll|/\*((?!\*/).)*\*/\s*$"
"""A pragma, and a comment such as a suppression, speak of the line below them."""
_UNROLL = re.compile(r"#\s*pragma\s+(?:no)?unroll")
_OPTIONAL_PRAGMAS = re.compile(r"(?m)^[ \t]*#\s*if.*\n(?:\s*#\s*(?:pragma|el).*\n)+\s*#\s*endif.*\s*\Z")
_LIBRARY_WAIT = re.compile(r"(?:\.|->)\s*\w*(?:wait|acquire)\w*\s*\(|mbarrier|\b__barrier_sync|\bNamedBarrier\b")
"""A `cuda::barrier`, a pipeline, a latch or a semaphore."""
_SEES_OTHER_THREADS = re.compile(r"\bvolatile\b|atomic|__threadfence|\b__ldc[gv]\b")
_UNCOUNTED_LOOP = re.compile(r"\bwhile\s*\((?!\s*0\s*\))|\bfor\s*\([^;{}]*;(?!\s*\w+\s*[<>][^;]*;\s*[^\s)])")
"""Any but `for (...; name < bound; step)` and a macro's `while (0)`."""


def add_barrier(code: CudaCode, remedy: AddBarrier, request: Request) -> Iterator[Draft]:
    """A loop that an earlier access is outside comes first, so that the barrier runs once for it.

    The other statements around the access come last, since the compiler may have lifted it out of its `if`.
    """
    call = "__syncwarp()" if remedy.scope == "warp" else "__syncthreads()"
    parts = code.parts_at(request.at)
    flow = flow_around(code, parts[0], Context(code, request.inputs)) if parts else None
    if flow is None or not _is_device_code(flow, parts[0]):
        return
    statements = [node for part in parts for node in (part, *ancestors(part)) if _can_follow_a_barrier(node)]
    loops = [each for each in statements if each.type in LOOPS and request.relates_outside(*_lines(code, each))]
    for statement in dict.fromkeys([*reversed(loops), *statements]):
        runs_once = flow.is_kernel and not any(each.type in LOOPS for each in ancestors(statement))
        is_before_both = runs_once and request.relates_only_inside(*_lines(code, statement))
        if not is_before_both and _keeps_its_place(flow, statement):
            is_safe = _is_safe(flow, statement)
            changes = _before(code, statement, f"{call};")
            if (is_safe or remedy.all_arrive) and not _follows_an_unroll_pragma(code, changes[0].start):
                yield Draft(f"add `{call}`", changes, is_safe=is_safe)
    if not remedy.all_arrive:
        raise NoFixError(NOT_ALL_ARRIVE)


def _is_device_code(flow: CudaFlow, node: Node) -> bool:
    """Only the device's side is compiled again, and the host has no barrier."""
    is_in_lambda = any(each.type == "lambda_expression" for each in ancestors(node))
    return not is_in_lambda and "__host__" not in flow.head and bool(re.search("__global__|__device__", flow.head))


def _lines(code: CudaCode, node: Node) -> tuple[int, int]:
    return code.file.line_of(node.start_byte), code.file.line_of(node.end_byte)


def _keeps_its_place(flow: CudaFlow, statement: Node) -> bool:
    """True if, with a barrier before it, it still runs under the same conditions in every build."""
    code, parent = flow.code, statement.parent
    if parent is None or parent.type not in STATEMENT_LISTS:
        has_directive = parent is not None and "#" in code.bare[parent.start_byte : statement.end_byte]
        return not has_directive and not statement.has_error and not flow.hides_statements(statement)
    block = next(each for each in ancestors(statement) if each.type == "compound_statement")
    previous_end = len(code.code_before(statement.start_byte))
    is_at_an_arm = "#" in code.bare[previous_end : statement.start_byte]
    return code.follows_a_statement(statement.start_byte) and not (is_at_an_arm and code.splits_a_statement(block))


def _follows_an_unroll_pragma(code: CudaCode, offset: int) -> bool:
    """A barrier there would take the pragma from its loop. The tree has blanks in its place, so the text is read."""
    previous_end = len(code.code_before(offset))
    return bool(_UNROLL.search(code.file.text, previous_end, offset))


def _is_safe(flow: CudaFlow, statement: Node) -> bool:
    if not flow.is_plain or flow.names.is_in_a_macro(statement):
        return False
    helpers = flow.context.reached(flow.text)
    # Assembly may exit, and may wait at a barrier of its own.
    if re.search(r"\b(?:asm|__asm__|__asm)\b", flow.text + helpers) or _may_wait_for_a_thread(flow, statement, helpers):
        return False
    return flow.all_reach(
        statement, is_kernel=flow.is_kernel, is_beside_a_barrier=_is_beside_a_barrier(flow, statement)
    )


def _may_wait_for_a_thread(flow: CudaFlow, statement: Node, helpers: str) -> bool:
    """A thread that spins on a flag never gets to a barrier at which the thread that would set it is waiting."""
    if _LIBRARY_WAIT.search(flow.text + helpers):
        return True
    if not _SEES_OTHER_THREADS.search(flow.head + flow.text + helpers + flow.context.outside_functions):
        return False
    around = [each.end_byte for each in ancestors(statement) if each.type in LOOPS]
    earlier = (each for each in descendants(flow.body, LOOPS) if each.start_byte < max([statement.start_byte, *around]))
    loops = [loop for loop in earlier if _is_uncounted(flow.code, loop)]
    bodies = filter(None, (loop.child_by_field_name("body") for loop in loops))
    return bool(_UNCOUNTED_LOOP.search(helpers)) or not all(flow.is_uniform(flow.tests(body)) for body in bodies)


def _is_uncounted(code: CudaCode, loop: Node) -> bool:
    return loop.type == "do_statement" or bool(_UNCOUNTED_LOOP.match(code.bare, loop.start_byte))


def _is_beside_a_barrier(flow: CudaFlow, statement: Node) -> bool:
    """True if its block has a barrier with no jump between the two."""
    if statement.parent is None or statement.parent.type != "compound_statement":
        return False
    siblings = operands(statement.parent)
    place = siblings.index(statement)
    for side in (reversed(siblings[:place]), siblings[place:]):
        for sibling in takewhile(lambda each: not any(descendants(each, (*JUMPS, "case_statement"))), side):
            if "".join(flow.code.text(sibling).split()) == "__syncthreads();":
                return True
    return False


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
        if pragmas := _OPTIONAL_PRAGMAS.search(file.text, 0, start):
            return [code.insert(pragmas.start(), file.before(start) + barrier + file.newline_at(start))]
        return [line_above(file, start, barrier, _ATTACHED)]
    opening, closing = code.braces
    head_end = len(code.bare[:start].rstrip())
    rest_of_line = code.bare[statement.end_byte : file.line_span(file.line_of(statement.end_byte))[1]]
    if not begins_line or rest_of_line.strip() or statement.parent is None:
        at, text = (head_end, f" {opening} {barrier}") if begins_line else (start, f"{opening} {barrier} ")
        return [code.insert(at, text), code.insert(statement.end_byte, f" {closing}")]
    head = file.before(statement.parent.start_byte)
    indent = head[: len(head) - len(head.lstrip())]
    return [
        code.insert(head_end, f" {opening}"),
        line_above(file, start, barrier, _ATTACHED),
        code.insert(statement.end_byte + len(rest_of_line), file.newline_at(start) + indent + closing),
    ]
