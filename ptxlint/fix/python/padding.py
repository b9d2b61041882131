"""Pads the rows of a shared array, where nothing but its subscripts can depend on its shape."""

import ast
from collections.abc import Iterator

from ptxlint.core.remedy import PadArray
from ptxlint.fix.draft import LAYOUT_MATTERS, Draft, NoFixError, Request
from ptxlint.fix.python.callers import flow_of
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.tiles import is_safe_to_pad
from ptxlint.fix.text import Change, line_above
from ptxlint.inputs.python.evaluate.source import keyword


def pad_array(code: PythonCode, remedy: PadArray, request: Request) -> Iterator[Draft]:
    for statement in code.statements_on(request.at.line):
        match statement:
            case ast.Assign([ast.Name(remedy.array) as target], ast.Call(args=arguments) as call):
                shape, function = arguments[0] if arguments else keyword(call, "shape"), code.function_around(call)
                if not function or not isinstance(shape, ast.Tuple | ast.Name):
                    continue
                whole = code.values_of(shape) if isinstance(shape, ast.Name) else [shape]
                if len(whole) != 1 or not isinstance(whole[0], ast.Tuple) or len(whole[0].elts) < 2:
                    continue
                uses = [it for it in ast.walk(function) if isinstance(it, ast.Name) and it.id == remedy.array]
                indices = [_indices(code, use, len(whole[0].elts)) for use in uses if use is not target]
                if not all(indices):
                    raise NoFixError(LAYOUT_MATTERS)
                is_safe = is_safe_to_pad(flow_of(code, function), call, indices, remedy.padding)
                yield Draft(
                    f"pad each row of `{remedy.array}`", _padded(code, function, shape, remedy), is_safe=is_safe
                )


def _padded(code: PythonCode, function: ast.FunctionDef, shape: ast.Tuple | ast.Name, remedy: PadArray) -> list[Change]:
    """Numba takes only constants for a shape, and `SIDE + 1` inside a kernel is none."""
    size = shape.elts[-1] if isinstance(shape, ast.Tuple) else shape
    names = [node for node in ast.walk(size) if isinstance(node, ast.Name)]
    if not names:
        return [code.replace(size, f"{code.as_operand(size)} + {remedy.padding}")]
    constant = f"{remedy.array.upper()}_{'SHAPE' if size is shape else 'PITCH'}"
    while constant in code.file.text:
        constant += "_"
    if not isinstance(size, ast.Name) or not _is_fixed_before(code, size, function):
        return []
    value = f"(*{size.id}[:-1], {size.id}[-1] + {remedy.padding})" if size is shape else f"{size.id} + {remedy.padding}"
    scope = code.scope_of(size)
    binding = code.bindings(size.id, scope)[0]
    definition = code.parents[binding]
    if isinstance(definition, ast.Assign) and code.parents[definition] is scope and _has_its_own_line(code, definition):
        first, last = code.span(definition)
        line = f"{code.file.newline_at(last)}{code.file.before(first)}{constant} = {value}"
        return [code.insert(code.file.line_span(code.file.line_of(last))[1], line), code.replace(size, constant)]
    if isinstance(code.parents[function], ast.ClassDef):
        return []
    line_start, line_end = code.file.line_span(
        min([function.lineno, *(each.lineno for each in function.decorator_list)])
    )
    offset = line_end - len(code.file.text[line_start:line_end].lstrip())
    return [line_above(code.file, offset, f"{constant} = {value}", "#"), code.replace(size, constant)]


def _has_its_own_line(code: PythonCode, statement: ast.stmt) -> bool:
    return code.begins_line(statement) and code.ends_line(statement)


def _is_fixed_before(code: PythonCode, name: ast.Name, function: ast.FunctionDef) -> bool:
    """Numba reads a global when it compiles, which is later than the new constant is worked out."""
    bindings = code.bindings(name.id, code.scope_of(name))
    is_rebound = any(isinstance(it, ast.Global | ast.Nonlocal) and name.id in it.names for it in code.source.nodes)
    return len(bindings) == 1 and getattr(bindings[0], "lineno", 0) < function.lineno and not is_rebound


def _indices(code: PythonCode, use: ast.expr, axes: int) -> list[ast.expr]:
    """Empty unless the use is of one element."""
    indices: list[ast.expr] = []
    while len(indices) < axes:
        match code.parents[use]:
            case ast.Subscript(array, index) as element if array is use:
                use = element
            case ast.Call(callee, [array, index, *_]) as element if array is use and ".atomic." in code.source.dotted(
                callee
            ):
                use = element
            case _:
                return []
        indices += index.elts if isinstance(index, ast.Tuple) else [index]
    is_a_view = any(isinstance(index, ast.Slice | ast.Starred) or _is_ellipsis(index) for index in indices)
    return indices if len(indices) == axes and not is_a_view and not _may_be_negative(code, indices[-1], set()) else []


def _is_ellipsis(index: ast.expr) -> bool:
    return isinstance(index, ast.Constant) and index.value in (Ellipsis, None)


def _may_be_negative(code: PythonCode, index: ast.AST, seen: set[str]) -> bool:
    """A negative index counts from the end of the row, which padding moves."""
    match index:
        case ast.BinOp(op=ast.Mod() | ast.BitAnd()):
            return False
        case ast.Call(ast.Name("min"), [left, ast.BinOp(ast.Name() as size, ast.Sub(), ast.Constant(1))]) if (
            code.scope_of(size) is not code.function_around(size)
        ):
            return _may_be_negative(code, left, seen)
        case ast.Call(ast.Name("max"), [_, ast.Constant(0)] | [ast.Constant(0), _]):
            return False
        case ast.Sub() | ast.USub() | ast.Invert():
            return True
        case ast.Name(name) if name not in seen:
            seen.add(name)
            updates = [code.parents[it] for it in code.bindings(name, code.scope_of(index))]
            parts = [*code.values_of(index), *(it.op for it in updates if isinstance(it, ast.AugAssign))]
            return any(_may_be_negative(code, part, seen) for part in parts)
    return any(_may_be_negative(code, child, seen) for child in ast.iter_child_nodes(index))
