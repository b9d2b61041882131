"""Finds the launches in a file, with their kernels, blocks and arguments."""

from __future__ import annotations

import ast
import math
from typing import Any, NamedTuple

from ..evaluate.calls import scopes_around
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import last_name
from .launch_syntax import configuration_parts

Block = tuple[int, int, int]


class Launch(NamedTuple):
    kernels: list[Origin]
    blocks: list[Block]
    arguments: list[Origin]


def find_launches(module: Scope, tracer: Tracer) -> list[Launch]:
    configured = {
        last_name(node.targets[0])
        for node in module.source.nodes
        if isinstance(node, ast.Assign) and configuration_parts(node.value)[1]
    }
    launches = []
    for call in module.source.calls:
        if not configuration_parts(call.func)[0] and last_name(call.func) not in configured:
            continue
        for caller in scopes_around(module, call):
            for node, scope in tracer.origins(Origin(call.func, caller)):
                kernel, block = configuration_parts(node)
                if kernel:
                    shapes = tracer.constants(Origin(block, scope)) if block else []
                    if not block and isinstance(node, ast.Subscript):
                        pairs = tracer.origins(Origin(node.slice, scope))
                        seconds = [
                            Origin(pair.node.elts[1], pair.scope)
                            for pair in pairs
                            if len(getattr(pair.node, "elts", ())) > 1 and isinstance(pair.node, ast.Tuple)
                        ]
                        shapes = [shape for second in seconds for shape in tracer.constants(second)]
                    blocks = [block for block in map(block_shape, shapes) if block]
                    launches.append(
                        Launch(tracer.origins(Origin(kernel, scope)), blocks, _spread(call, caller, tracer))
                    )
    return launches


def block_shape(value: object) -> Block | None:
    sizes: list[Any] = list(value) if isinstance(value, tuple | list) else [value]
    if not 0 < len(sizes) <= 3 or not all(isinstance(size, int) and size > 0 for size in sizes):
        return None
    x, y, z, *_ = *sizes, 1, 1
    return (x, y, z) if math.prod(sizes) <= 1024 else None


def _spread(call: ast.Call, scope: Scope, tracer: Tracer) -> list[Origin]:
    arguments = []
    for node in call.args:
        if not isinstance(node, ast.Starred):
            arguments.append(Origin(node, scope))
            continue
        (items, home), *others = tracer.origins(Origin(node.value, scope))
        if others or not isinstance(items, ast.Tuple | ast.List):
            return []
        arguments += (Origin(item, home) for item in items.elts)
    return arguments
