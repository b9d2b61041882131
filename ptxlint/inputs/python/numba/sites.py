"""Finds where a file makes kernels, from its syntax alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..evaluate.source import Definition, Source, keyword, last_name, root_name, start
from ..signature.launch_syntax import configured_kernel

CLUE = r"cuda|\w\[[^\n]*,[^\n]*\]\("
"""The word, or the shape of a launch, for a file that takes its decorator from another."""
_THREAD_POSITIONS = ("cuda.grid", "cuda.threadIdx", "cuda.blockIdx")
# These make a function callable from a kernel, or belong to another compiler whose launches look like Numba's.
_OTHER_COMPILERS = ("numba", "numba_cuda_mlir", "triton", "cupyx")


class Site(NamedTuple):
    node: ast.FunctionDef | ast.Call
    name: str
    kind: Literal["kernel", "wrapped", "ufunc"]
    """`wrapped` has a decorator of the user's, so only running that tells whether it is a kernel."""

    @property
    def line(self) -> int:
        return self.node.lineno


def find_sites(source: Source) -> list[Site]:
    made = {call: body for call in source.calls if (body := _jitted_argument(source, call))}
    wrappers = _wrapper_names(source, set(made))
    functions = {node.name: node for node in source.nodes if isinstance(node, ast.FunctionDef)}
    launched = {last_name(kernel) for call in source.calls if (kernel := configured_kernel(call.func))}
    sites = []
    for node in source.nodes:
        if isinstance(node, ast.FunctionDef) and (kind := _kind(source, node, wrappers, launched)):
            sites.append(Site(node, node.name, kind))
    for call in source.calls:
        if call in made:
            if not _says_device(call) and not _says_device(call.func):
                sites.append(Site(call, _assigned_name(source, call) or last_name(made[call]), "kernel"))
        elif root_name(call) in wrappers and len(call.args) == 1 and last_name(call.args[0]) in functions:
            sites.append(Site(call, _assigned_name(source, call) or last_name(call.args[0]), "wrapped"))

    # Numba lets a kernel call any jitted function, with or without `device=True`.
    bodies = {site: functions.get(last_name(made.get(site.node, site.node)), site.node) for site in sites}  # type: ignore[arg-type]
    called = {last_name(node.func) for body in bodies.values() for node in ast.walk(body) if isinstance(node, ast.Call)}
    kernels = [
        site
        for site, body in bodies.items()
        if site.kind == "ufunc" or site.name in launched or not (site.name in called or returns_value(body))
    ]
    return sorted(kernels, key=lambda site: start(site.node))


def returns_value(function: ast.AST) -> bool:
    return isinstance(function, ast.FunctionDef) and any(
        isinstance(node, ast.Return) and node.value and getattr(node.value, "value", ...) is not None
        for node in _own_nodes(function)
    )


def reads_thread_position(source: Source, function: ast.AST) -> bool:
    return any(source.dotted(node).endswith(_THREAD_POSITIONS) for node in _own_nodes(function))


def _own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    pending = list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Definition):
            pending += ast.iter_child_nodes(node)


def _kind(
    source: Source, function: ast.FunctionDef, wrappers: set[str], launched: set[str]
) -> Literal["kernel", "wrapped", "ufunc"] | None:
    unknown = False
    for decorator in function.decorator_list:
        callee = decorator.func if isinstance(decorator, ast.Call) else decorator
        name = source.dotted(callee)
        if _says_device(decorator):
            return None
        if _is_jit(source, callee):
            return "kernel"
        if name.endswith(("cuda.reduce", "cuda.Reduce", "cuda.vectorize", "cuda.guvectorize")):
            return "ufunc"
        if name.endswith("vectorize") and _option(decorator, "target") == "cuda":
            return "ufunc"
        if root_name(callee) in wrappers:
            return "wrapped"
        if name.partition(".")[0] in _OTHER_COMPILERS:
            return None
        unknown |= name not in ("staticmethod", "classmethod")
    return "wrapped" if unknown and (function.name in launched or reads_thread_position(source, function)) else None


def _is_jit(source: Source, node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and f".{source.dotted(node)}".endswith(
        (".cuda.jit", ".cuda.decorators.jit")
    )


def _option(node: ast.AST, name: str) -> object:
    value = keyword(node, name) if isinstance(node, ast.Call) else None
    return value.value if isinstance(value, ast.Constant) else None


def _says_device(node: ast.AST) -> bool:
    return bool(_option(node, "device"))


def _jitted_argument(source: Source, call: ast.Call) -> ast.expr | None:
    """The `f` of `cuda.jit(f)` or `cuda.jit(...)(f)`, unless it is a parameter, as it is inside a wrapper."""
    callee = call.func.func if isinstance(call.func, ast.Call) else call.func
    if not call.args or not isinstance(call.args[0], ast.Name | ast.Attribute) or not _is_jit(source, callee):
        return None
    parent = source.parents[call]
    if call in getattr(parent, "decorator_list", ()) or (isinstance(parent, ast.Call) and parent.func is call):
        return None
    for function in source.enclosing(call):
        if isinstance(function, ast.FunctionDef):
            names = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
            if root_name(call.args[0]) in names:
                return None
    return call.args[0]


def _assigned_name(source: Source, call: ast.Call) -> str:
    parent = source.parents[call]
    return last_name(parent.targets[0]) if isinstance(parent, ast.Assign) else ""


def _wrapper_names(source: Source, made: set[ast.Call]) -> set[str]:
    """Names that stand for `cuda.jit`: a partial application, or a function that applies it to its argument."""
    names: set[str] = set()
    for node in source.nodes:
        if not _is_jit(source, node):
            continue
        while isinstance(parent := source.parents[node], ast.Call) and parent.func is node:
            node = parent
        if node in made or node in getattr(parent, "decorator_list", ()):
            continue
        owners = [owner.name for owner in source.enclosing(node)]
        while not isinstance(node, ast.stmt):
            node = source.parents[node]
        names.update(owners or (map(last_name, node.targets) if isinstance(node, ast.Assign) else ()))
    for node in source.tree.body:
        if isinstance(node, ast.Assign) and root_name(node.value) in names and not _takes_a_name(node.value):
            names.update(map(last_name, node.targets))
    return names


def _takes_a_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and any(isinstance(argument, ast.Name) for argument in node.args)
