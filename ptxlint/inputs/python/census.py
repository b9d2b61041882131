"""Finds the kernels of kinds that no front end compiles, so that they are named and not passed over."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.core.settings import Settings
from ptxlint.inputs.python.evaluate.source import Source, last_name
from ptxlint.inputs.unit import Skip

CLUE = r"triton|cupy|cuda|cutlass|taichi|hip"
_DECORATORS = {
    "triton.experimental.gluon.jit": "Gluon",
    "cupyx.jit.rawkernel": "cupyx.jit",
    "cupy.fuse": "cupy.fuse",
    "cuda.tile.kernel": "cuTile",
    "cutlass.cute.kernel": "CuTe DSL",
    "taichi.kernel": "Taichi",
    "numba.hip.jit": "HIP",
}
_CONSTRUCTORS = {
    "ReductionKernel": ("cupy", "pycuda"),
    "InclusiveScanKernel": ("pycuda",),
    "ExclusiveScanKernel": ("pycuda",),
}
_JIT_LINE = re.compile(r"^ *@\w*\.?\w*cuda\.jit\b", re.MULTILINE)


class Unsupported(NamedTuple):
    line: int
    reason: str


def find_unsupported(source: Source) -> list[Unsupported]:
    return sorted([*_decorated(source), *_constructed(source), *_generated(source)])


def skip(source: Source, kernels: Sequence[Unsupported], settings: Settings) -> Iterator[Skip]:
    return (Skip(source.path, kernel.line, kernel.reason) for kernel in kernels)


def _decorated(source: Source) -> Iterator[Unsupported]:
    for node in source.nodes:
        if isinstance(node, ast.FunctionDef):
            for decorator in node.decorator_list:
                if kind := _DECORATORS.get(source.dotted(getattr(decorator, "func", decorator))):
                    yield Unsupported(node.lineno, f"`{node.name}` is a {kind} function, which is not supported")


def _constructed(source: Source) -> Iterator[Unsupported]:
    for call in source.calls:
        library, name = source.dotted(call.func).partition(".")[0], last_name(call.func)
        if library in _CONSTRUCTORS.get(name, ()):
            yield Unsupported(call.lineno, f"the kernel of {library}'s {name} is not supported")


def _generated(source: Source) -> Iterator[Unsupported]:
    for node in source.nodes:
        # A string that is a statement by itself is documentation.
        if (
            isinstance(node, ast.Constant)
            and _JIT_LINE.search(str(node.value))
            and not isinstance(source.parents[node], ast.Expr)
        ):
            yield Unsupported(
                node.lineno, "a Numba kernel whose Python is in a string is checked only by `ptxlint run`"
            )
