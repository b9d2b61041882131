"""Adds `cuda.syncthreads()` or `cuda.syncwarp()` before a statement."""

import ast
from collections.abc import Iterator

from ptxlint.core.paths import shown_path
from ptxlint.core.remedy import AddBarrier
from ptxlint.core.sources import PYTHON_SUFFIXES
from ptxlint.fix.draft import MOST_BARRIER_PLACES, Draft, Request
from ptxlint.fix.project import files_naming
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.text import line_above
from ptxlint.inputs.python.loader import has_kernels


def add_barrier(code: PythonCode, remedy: AddBarrier, request: Request) -> Iterator[Draft]:
    """The statements around it come next, since the compiler may have lifted the access out of its `if`."""
    name = "syncwarp" if remedy.scope == "warp" else "syncthreads"
    statements = code.statements_on(request.at.line)
    function = code.function_around(statements[0]) if statements else None
    barrier = code.spelling(f"numba.cuda.{name}", f"numba_cuda_mlir.cuda.{name}")
    # A function that is not `cuda.jit` may be compiled for the CPU as well.
    if function is None or barrier is None or not _is_for_the_gpu(code, function):
        return
    users = files_naming(function.name, code.file.path, PYTHON_SUFFIXES) if _is_device_function(function) else ()
    callers = [shown_path(path) for path, text in users if has_kernels(path, text)]
    around = [each for each in code.ancestors(statements[0]) if isinstance(each, ast.If | ast.For | ast.While)]
    places = [it for it in (*statements, *around) if code.function_around(it) is function]
    for statement in [it for it in places if not code.text(it).startswith("elif")][:MOST_BARRIER_PLACES]:
        offset = code.span(statement)[0]
        if code.begins_line(statement):
            yield Draft(f"add `{barrier}()`", [line_above(code.file, offset, f"{barrier}()", "#")], callers)
        else:
            yield Draft(f"add `{barrier}()`", [code.insert(offset, f"{barrier}(); ")], callers)


def _is_for_the_gpu(code: PythonCode, function: ast.FunctionDef) -> bool:
    decorators = [code.source.dotted(getattr(each, "func", each)) for each in function.decorator_list]
    on_the_cpu = ("numba.jit", "numba.njit", "numba.extending.register_jitable")
    uses_cuda = any(".cuda." in code.source.dotted(node) for node in ast.walk(function))
    return uses_cuda and not any(name in on_the_cpu for name in decorators)


def _is_device_function(function: ast.FunctionDef) -> bool:
    """It is marked as one, or returns a value, or has no decorator to say."""
    keywords = [keyword.arg for each in function.decorator_list for keyword in getattr(each, "keywords", ())]
    returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))
    return "device" in keywords or returns or not function.decorator_list
