"""Finds the calls that compile CUDA C++, and the strings that hold kernels, from a file's syntax alone."""

from __future__ import annotations

import ast
import re
from typing import Literal, NamedTuple

from ..evaluate.source import Source, last_name, start

CLUE = r"__global__|Raw(?:Kernel|Module)|SourceModule|ElementwiseKernel|load_inline|compile_with_cache"
Dialect = Literal["cupy", "pycuda", "torch", "plain"]
_KERNEL = re.compile(r"(?:\b__global__\s(?=[^`'\"]*\bvoid\b|\s*(?:\w+\()?\Z)|\bvoid\s+__global__\s)(?![^;{]*\)\s*;)")
"""Neither prose nor a prototype. A piece of an f-string may end before the `void`."""
_STRING_METHODS = ("format", "format_map", "replace", "join", "strip", "lstrip", "substitute", "safe_substitute")


class Compiler(NamedTuple):
    """A function that takes CUDA C++."""

    dialect: Dialect
    parameters: str
    """The function's leading parameters, in order."""
    code: str
    """The parameter that has the code."""
    is_elementwise: bool = False
    """The code is the body of a loop over elements, and the library writes the kernel around it."""


_PYCUDA_MODULE = "source nvcc options keep no_extern_c arch code cache_dir include_dirs"
COMPILERS = {
    "cupy.RawKernel": Compiler("cupy", "code name options", "code"),
    "cupy.RawModule": Compiler("cupy", "code path options", "code"),
    "cupy.compile_with_cache": Compiler("cupy", "source options", "source"),
    "cupy.ElementwiseKernel": Compiler(
        "cupy", "in_params out_params operation name reduce_dims preamble", "operation", True
    ),
    "pycuda.SourceModule": Compiler("pycuda", _PYCUDA_MODULE, "source"),
    "pycuda.DynamicSourceModule": Compiler("pycuda", _PYCUDA_MODULE, "source"),
    "pycuda.ElementwiseKernel": Compiler("pycuda", "arguments operation name keep options", "operation", True),
    "torch.load_inline": Compiler("torch", "name cpp_sources cuda_sources", "cuda_sources"),
}
"""By library and name."""
_OTHER_LIBRARIES = ("pyopencl", "mlx", "pyhip", "reikna", "loopy")
_NO_COMPILER = Compiler("plain", "", "code")


class Site(NamedTuple):
    node: ast.expr
    """A compiler's call, or else an expression around a string that holds a kernel."""
    name: str
    compiler: Compiler
    arguments: dict[str, ast.expr]
    """By parameter."""

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def is_call(self) -> bool:
        return self.compiler is not _NO_COMPILER


def find_sites(source: Source) -> list[Site]:
    """The calls come first."""
    calls = [site for call in source.calls if (site := _compiling(source, call))]
    strings = {_whole_string(source, node) for node in source.nodes if _holds_kernel(source, node)}
    return calls + [
        Site(node, f"string at line {node.lineno}", _NO_COMPILER, {"code": node}) for node in sorted(strings, key=start)
    ]


def _compiling(source: Source, call: ast.Call) -> Site | None:
    dotted = source.dotted(call.func)
    library, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
    key = f"{library}.{name}"
    if key not in COMPILERS and name and library not in _OTHER_LIBRARIES:
        # `xp.RawKernel`, or a name from a star import or from the project's own compatibility module.
        matches = [each for each in COMPILERS if each.endswith(f".{name}") and each.partition(".")[0] in source.text]
        key = matches[0] if len(matches) == 1 and not _defines(source, name) else ""
    if not (compiler := COMPILERS.get(key)):
        return None
    arguments = dict(zip(compiler.parameters.split(), call.args, strict=False))
    arguments |= {item.arg: item.value for item in call.keywords if item.arg}
    is_spread = any(isinstance(item, ast.Starred) for item in call.args) or not all(item.arg for item in call.keywords)
    if compiler.code not in arguments and not is_spread:
        return None  # It loads a compiled file, or builds only for the CPU.
    given = getattr(arguments.get("name"), "value", None)
    parent = source.parents[call]
    assigned = last_name(parent.targets[0]) if isinstance(parent, ast.Assign) else ""
    return Site(call, given if isinstance(given, str) else assigned or name, compiler, arguments)


def _defines(source: Source, name: str) -> bool:
    return any(isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name for node in source.tree.body)


def _holds_kernel(source: Source, node: ast.AST) -> bool:
    if not isinstance(node, ast.Constant) or isinstance(source.parents[node], ast.Expr):
        return False  # A string that is a statement by itself is documentation.
    text = node.value.decode("latin-1") if isinstance(node.value, bytes) else str(node.value)
    return _KERNEL.search(text) is not None


def _whole_string(source: Source, node: ast.AST) -> ast.expr:
    while True:
        match parent := source.parents[node]:
            case ast.JoinedStr() | ast.BinOp(op=ast.Add() | ast.Mod()):
                node = parent
            case ast.Attribute(_, method) if method in _STRING_METHODS and isinstance(source.parents[parent], ast.Call):
                node = source.parents[parent]
            case ast.Call(callee) if last_name(callee) == "Template" and isinstance(
                source.parents[parent], ast.Attribute
            ):
                node = parent
            case _:
                assert isinstance(node, ast.expr)
                return node
