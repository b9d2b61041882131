"""Cuts one kernel out of its module, so that running it costs nothing for the module's other kernels and tables."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ptxlint.ptx.model import Address, Body, Displaced, Function, Group, Module, Variable
from ptxlint.ptx.operands import NAME

_NAME = re.compile(NAME)
_UNSIZED_BYTES = 1 << 32


def kernel_alone(module: Module, kernel: Function, body: Body) -> Module:
    """Keeps the functions and variables that the kernel may use. One that another module defines becomes its own."""
    functions: dict[str, Function] = {}
    variables: dict[str, Variable] = {}
    pending = [kernel.name]
    while pending:
        name = pending.pop()
        if name in module.functions and name not in functions:
            own_body = body if name == kernel.name else module.functions[name].read_body()
            functions[name] = _with_body(module.functions[name], own_body)
            # The order gives the variables their addresses, so it must be the same in every run.
            pending += dict.fromkeys(_names(own_body))
        elif name in module.variables and name not in variables:
            variables[name] = _defined(module.variables[name])
            pending += _NAME.findall(variables[name].initializer)
    return replace(module, functions=functions, variables=variables)


def _with_body(function: Function, body: Body) -> Function:
    return function._replace(read_body=lambda: body)


def _defined(variable: Variable) -> Variable:
    if variable.space not in ("global", "const"):
        return variable
    size = variable.size if variable.size or variable.initializer else _UNSIZED_BYTES
    return variable._replace(linkage="", is_managed=False, size=size)


def _names(body: Body) -> Iterator[str]:
    for instruction in body.instructions:
        for operand in instruction.operands:
            if type(operand) is str:
                yield operand
            elif type(operand) is Address and operand.base:
                yield operand.base
            elif type(operand) is Displaced:
                yield operand.name
            elif type(operand) is Group:
                yield from (item for item in operand.items if type(item) is str)
