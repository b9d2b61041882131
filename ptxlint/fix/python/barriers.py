"""Adds `cuda.syncthreads()` or `cuda.syncwarp()` before a statement."""

import ast
from collections.abc import Iterator
from itertools import takewhile

from ptxlint.core.remedy import AddBarrier
from ptxlint.fix.draft import NOT_ALL_ARRIVE, Draft, NoFixError, Request
from ptxlint.fix.python.callers import calling_files, flow_of
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import JUMPS, LOOPS, PythonFlow
from ptxlint.fix.text import line_above
from ptxlint.inputs.python.evaluate.source import end


def add_barrier(code: PythonCode, remedy: AddBarrier, request: Request) -> Iterator[Draft]:
    """A loop that an earlier access is outside comes first, so that the barrier runs once for it.

    The other statements around the access come last, since the compiler may have lifted it out of its `if`.
    """
    name = "syncwarp" if remedy.scope == "warp" else "syncthreads"
    statements = code.statements_on(request.at.line)
    function = code.function_around(statements[0]) if statements else None
    barrier = code.spelling(f"numba.cuda.{name}", f"numba_cuda_mlir.cuda.{name}")
    # A function that is not `cuda.jit` may be compiled for the CPU as well.
    if function is None or barrier is None or not _is_for_the_gpu(code, function):
        return
    flow = flow_of(code, function)
    callers = [] if flow.is_kernel else calling_files(code, function)
    around = [each for each in code.ancestors(statements[0]) if isinstance(each, ast.If | LOOPS)]
    places = [it for it in (*statements, *around) if code.function_around(it) is function]
    loops = [it for it in places if isinstance(it, LOOPS) and request.relates_outside(it.lineno, end(it)[0])]
    for statement in dict.fromkeys([*reversed(loops), *places]):
        offset, is_safe = code.span(statement)[0], _is_safe(flow, statement)
        runs_once = flow.is_kernel and not any(isinstance(each, LOOPS) for each in code.ancestors(statement))
        is_before_both = runs_once and request.relates_only_inside(statement.lineno, end(statement)[0])
        if (
            is_before_both
            or code.file.text.startswith(("elif ", "elif("), offset)
            or not (is_safe or remedy.all_arrive)
        ):
            continue
        if code.begins_line(statement):
            yield Draft(f"add `{barrier}()`", [line_above(code.file, offset, f"{barrier}()", "#")], callers, is_safe)
        else:
            yield Draft(f"add `{barrier}()`", [code.insert(offset, f"{barrier}(); ")], callers, is_safe)
    if not remedy.all_arrive:
        raise NoFixError(NOT_ALL_ARRIVE)


def _is_safe(flow: PythonFlow, statement: ast.stmt) -> bool:
    if not flow.is_plain or _may_wait_for_a_thread(flow) or _may_not_return(flow, {flow.function}):
        return False
    return flow.all_reach(
        statement, is_kernel=flow.is_kernel, is_beside_a_barrier=_is_beside_a_barrier(flow, statement)
    )


def _may_wait_for_a_thread(flow: PythonFlow) -> bool:
    """A thread that spins on a flag never gets to a barrier at which the thread that would set it is waiting."""
    names = [flow.origin(node.func) for node in flow.nodes if isinstance(node, ast.Call)]
    has_flags = any(".atomic." in name or "threadfence" in name for name in names)
    loops = [node for node in flow.nodes if isinstance(node, ast.While)]
    return has_flags and not all(flow.is_uniform(flow.tests(loop.body[0])) for loop in loops)


def _may_not_return(flow: PythonFlow, seen: set[ast.AST]) -> bool:
    """True if it calls a function of this file that may spin, or raise, which ends that thread alone."""
    callees = (node.func for node in flow.nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name))
    for helper in (value for callee in callees for value in flow.code.values_of(callee)):
        if isinstance(helper, ast.FunctionDef) and helper not in seen:
            seen.add(helper)
            inner = PythonFlow(flow.code, helper, is_kernel=False)
            raises = any(isinstance(node, ast.Raise | ast.Assert) for node in inner.nodes)
            if raises or _may_wait_for_a_thread(inner) or _may_not_return(inner, seen):
                return True
    return False


def _is_beside_a_barrier(flow: PythonFlow, statement: ast.stmt) -> bool:
    """True if its block has a barrier with no jump between the two."""
    siblings = flow.code.block_of(statement)
    place = siblings.index(statement)
    for side in (reversed(siblings[:place]), siblings[place:]):
        for sibling in takewhile(lambda each: not any(isinstance(node, JUMPS) for node in ast.walk(each)), side):
            match sibling:
                case ast.Expr(ast.Call(callee)) if flow.origin(callee) == "numba.cuda.syncthreads":
                    return True
    return False


def _is_for_the_gpu(code: PythonCode, function: ast.FunctionDef) -> bool:
    decorators = [code.source.dotted(getattr(each, "func", each)) for each in function.decorator_list]
    on_the_cpu = ("numba.jit", "numba.njit", "numba.extending.register_jitable")
    uses_cuda = any(".cuda." in code.source.dotted(node) for node in ast.walk(function))
    return uses_cuda and not any(name in on_the_cpu for name in decorators)
