"""Exchanges two axes in a Numba kernel, and in the launches that Python makes of it or of a kernel in a string."""

import ast
import os
import re
from collections.abc import Iterator

from ptxlint.core.paths import shown_path
from ptxlint.core.remedy import SwapAxes
from ptxlint.core.sources import NOTEBOOK_SUFFIX, PYTHON_SUFFIXES, suffix
from ptxlint.fix.draft import AXES_MATTER, LAUNCHES_NOT_PLAIN, Draft, NoFixError, Request, exchanged
from ptxlint.fix.project import files_naming
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.text import Change
from ptxlint.inputs.python.evaluate.source import Source, keyword, last_name

_INDICES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_GRIDS = ("grid", "gridsize")
_KNOWS_ITS_WARP = ("shfl", "ballot", "all_sync", "any_sync", "eq_sync", "match_", "syncwarp", "lane", "warp", "active")


def swap_axes(code: PythonCode, remedy: SwapAxes, request: Request) -> Iterator[Draft]:
    kernel = code.function_at(request.at.line)
    if kernel is None or not kernel.decorator_list:
        return
    if user := _other_user(code, kernel.name):
        raise NoFixError(f"{shown_path(user)} may launch `{kernel.name}` too")
    if not (changes := _in_kernel(code, kernel, remedy)):
        raise NoFixError(AXES_MATTER)
    sizes = []
    for node in code.source.nodes:
        if last_name(node) == kernel.name:
            match code.parents[node]:
                case ast.Subscript(launched, ast.Tuple([grid, block, *_])) if launched is node:
                    sizes += [grid, block]
                case _:
                    raise NoFixError(LAUNCHES_NOT_PLAIN)
    if (launches := _launch_changes(code, sizes, remedy)) is None:
        raise NoFixError(LAUNCHES_NOT_PLAIN)
    title = f"swap the {remedy.first} and {remedy.second} axes in the kernel and its launches"
    yield Draft(title, [*changes, *launches])


def raw_kernel_launches(code: PythonCode, name: str, remedy: SwapAxes) -> list[Change] | None:
    """For a kernel in a string, which CuPy or PyCUDA is asked for by its name. None unless all are in view."""
    sizes = []
    for node in code.source.nodes:
        if not isinstance(node, ast.Constant) or node.value != name:
            continue
        maker = next(each for each in code.ancestors(node) if not isinstance(each, ast.keyword))
        match code.parents.get(maker):
            case ast.Assign([ast.Name(variable) as target]) if not _other_user(code, variable):
                uses = [it for it in code.source.nodes if last_name(it) == variable and it is not target]
            case _:
                return None
        for use in uses:
            call = code.parents[use]
            if not isinstance(call, ast.Call) or call.func is not use:
                return None
            grid, block = keyword(call, "grid"), keyword(call, "block")
            if grid and block:
                sizes += [grid, block]
            elif not block and len(call.args) == 3:
                sizes += call.args[:2]
            else:
                return None
    return _launch_changes(code, sizes, remedy)


def _other_user(code: PythonCode, name: str) -> str | None:
    """Returns the path of another file that may use this file's `name`."""
    stem = os.path.splitext(os.path.basename(code.file.path))[0]
    # The module may also be reached through a package that passes its names on.
    imported = rf"\bimport\s+(?:\*|(?:\([^)]*|(?:\\\n|.)*)\b{name}\b)"
    for path, text in files_naming(name, code.file.path, {*PYTHON_SUFFIXES, NOTEBOOK_SUFFIX}):
        may_reach_it = re.search(rf"\b{re.escape(stem)}\b|\.{name}\b|{imported}", text)
        if may_reach_it and not (name == stem and _means_only_the_module(code, name, path, text)):
            return path
    return None


def _means_only_the_module(code: PythonCode, name: str, path: str, text: str) -> bool:
    """True if a file uses the name that a kernel shares with its module only to reach the module's other functions."""
    if suffix(path) not in PYTHON_SUFFIXES:
        return False
    nodes = Source(path, text).nodes
    others = {node.name for node in code.source.nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)} - {name}
    modules = [node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in others]
    for node in nodes:
        match node:
            case ast.ImportFrom(module, aliases) if (module or "").rpartition(".")[2] == name:
                if any(alias.name in (name, "*") for alias in aliases):
                    return False
            case ast.alias(imported, str()) if imported.rpartition(".")[2] == name:
                return False
            case ast.Constant(value) if value == name:
                return False
            case ast.Name() | ast.Attribute() if last_name(node) == name and node not in modules:
                return False
    return True


def _in_kernel(code: PythonCode, kernel: ast.FunctionDef, remedy: SwapAxes) -> list[Change] | None:
    changes, other = [], dict(zip("xyz", exchanged(list("xyz"), remedy), strict=True))
    for node in (node for statement in kernel.body for node in ast.walk(statement)):
        parent = code.parents[node]
        if _minds_the_axes(code, node) and last_name(node) not in (*_INDICES, *_GRIDS):
            return None
        if last_name(node) in _INDICES:
            if not isinstance(parent, ast.Attribute) or parent.attr not in other:
                return None
            changes.append(code.replace(parent, f"{code.text(node)}.{other[parent.attr]}"))
        elif _minds_the_axes(code, node):
            match code.parents[parent]:
                case ast.Assign([ast.Tuple(names)]) if len(names) > "xyz".index(remedy.second):
                    changes += _exchange(code, names, remedy)
                case _:
                    return None
        elif isinstance(node, ast.Call) and not _is_indifferent(code, node.func, set()):
            return None
    return changes


def _minds_the_axes(code: PythonCode, node: ast.AST) -> bool:
    origin, _, name = code.source.dotted(node).rpartition(".")
    return origin.endswith("cuda") and (name in (*_INDICES, *_GRIDS, "cg") or name.startswith(_KNOWS_ITS_WARP))


def _is_indifferent(code: PythonCode, callee: ast.expr, seen: set[ast.AST]) -> bool:
    """Whether a function is known not to ask which thread runs it."""
    if code.source.dotted(callee).startswith(("math.", "cmath.", "numba", "numpy.")):
        return True
    if not isinstance(callee, ast.Name):
        return False
    for definition in set(code.values_of(callee)) - seen:
        seen.add(definition)
        if not isinstance(definition, ast.FunctionDef):
            return False
        for node in (node for statement in definition.body for node in ast.walk(statement)):
            if _minds_the_axes(code, node) or (
                isinstance(node, ast.Call) and not _is_indifferent(code, node.func, seen)
            ):
                return False
    return True


def _launch_changes(code: PythonCode, sizes: list[ast.expr], remedy: SwapAxes) -> list[Change] | None:
    """`sizes` are the grids and the blocks of all the launches."""
    changes = []
    for size in sizes:
        values = code.values_of(size) if isinstance(size, ast.Name) else [size]
        lengths = {len(value.elts) if isinstance(value, ast.Tuple | ast.List) else 0 for value in values}
        if len(lengths) != 1 or (length := lengths.pop()) <= "xyz".index(remedy.second):
            return None
        items = [value.elts for value in values if isinstance(value, ast.Tuple | ast.List)]
        if any(isinstance(item, ast.Starred) for each in items for item in each):
            return None
        in_place = [change for each in items for change in _exchange(code, each, remedy)]
        uses = [it for it in code.source.nodes if isinstance(it, ast.Name) and it.id == code.text(size)]
        is_only_launched = all(it in sizes or isinstance(it.ctx, ast.Store) for it in uses)
        if is_only_launched or (not in_place and all(isinstance(value, ast.Tuple) for value in values)):
            changes += in_place
        else:
            parts = exchanged([f"{code.text(size)}[{axis}]" for axis in range(length)], remedy)
            changes.append(code.replace(size, f"({', '.join(parts)})"))
    return changes if sizes else None


def _exchange(code: PythonCode, items: list[ast.expr], remedy: SwapAxes) -> list[Change]:
    texts = exchanged([code.text(item) for item in items], remedy)
    return [code.replace(item, text) for item, text in zip(items, texts, strict=True) if text != code.text(item)]
