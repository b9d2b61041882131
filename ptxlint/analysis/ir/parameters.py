"""What each of a kernel's parameters is to its author.

Numba passes an array as several parameters: meminfo, parent, size, itemsize, data, then its shape and its strides. The
entry's mangled name lists the argument types, so the layout is known from the PTX alone. numba-cuda-mlir passes
an allocation, the data and an offset in place of the first five, and counts strides in elements.
"""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from ptxlint.ptx.model import Function
from ptxlint.ptx.names import numba_types

_ARRAY = re.compile(r"5ArrayI(.+?)Li(\d)E1([CFA])\d+(?:mutable|readonly)\d+(?:un)?alignedE")
_TUPLE = re.compile(r"8UniTupleI([a-z])Li(\d{1,3})EE")
_NAMED = re.compile(r"\d{1,4}")
_ITEM_BYTES = {"b": 1, "a": 1, "h": 1, "s": 2, "t": 2, "Dh": 2, "i": 4, "j": 4, "f": 4, "x": 8, "y": 8, "d": 8}
_ITEM_BYTES |= {"9complex64": 8, "10complex128": 16, "7float16": 2, "8bfloat16": 2, "4bool": 1}


class Role(StrEnum):
    SCALAR = "scalar"
    """A number, a C pointer or a struct."""
    DATA = "data"
    EXTENT = "extent"
    """An array's size or one number of its shape, which is never negative."""
    STRIDE = "stride"
    ITEMSIZE = "itemsize"
    HIDDEN = "hidden"


class Parameter(NamedTuple):
    position: int
    """Among the source's parameters, from 0. All that Numba passes for one array, tuple or complex number share one."""
    name: str | None = None
    """That of the source's parameter, where it is known."""
    role: Role = Role.SCALAR
    axis: int | None = None
    """Of an extent or a stride. None for an array's size."""
    item: int | None = None
    """The index in a tuple."""
    usual_value: int | None = None
    """An array's itemsize, and the stride that is that small in nearly every call."""
    item_bytes: int = 0
    """For an array's data and its unit stride, where known."""


def describe_parameters(kernel: Function, source_names: Sequence[str]) -> dict[str, Parameter]:
    """By PTX name. `source_names` may be empty."""
    described = _numba_parameters(kernel.name)
    if len(described) != len(kernel.parameters):
        described = [Parameter(position) for position in range(len(kernel.parameters))]
        source_names = source_names if len(source_names) == len(described) else ()
    names = dict(enumerate(source_names))
    return {
        variable.name: parameter._replace(name=names.get(parameter.position))
        for variable, parameter in zip(kernel.parameters, described, strict=True)
    }


def _numba_parameters(entry_name: str) -> list[Parameter]:
    found = numba_types(entry_name)
    if found is None:
        return []
    types, is_mlir = found
    described: list[Parameter] = []
    position = 0
    while types:
        if array := _ARRAY.match(types):
            described += _array(position, _ITEM_BYTES.get(array[1], 0), int(array[2]), array[3], is_mlir)
            length = array.end()
        elif uniform_tuple := _TUPLE.match(types):
            described += [Parameter(position, item=item) for item in range(int(uniform_tuple[2]))]
            length = uniform_tuple.end()
        else:
            named = _NAMED.match(types)
            length = named.end() + int(named[0]) if named else 2 if types[0] == "D" else 1
            described += [Parameter(position)] * (2 if "complex" in types[:length] else 1)
        types, position = types[length:], position + 1
    return described


def _array(position: int, item_bytes: int, dimensions: int, layout: str, is_mlir: bool) -> list[Parameter]:
    part = partial(Parameter, position, None)
    hidden, data = part(Role.HIDDEN), part(Role.DATA, item_bytes=item_bytes)
    unit_axis, unit = 0 if layout == "F" else dimensions - 1, 1 if is_mlir else item_bytes or 1
    sizes = [part(Role.EXTENT), part(Role.ITEMSIZE, usual_value=unit)]
    strides = [part(Role.STRIDE, axis) for axis in range(dimensions)]
    if strides:
        strides[unit_axis] = strides[unit_axis]._replace(usual_value=unit, item_bytes=item_bytes)
    return [
        *([hidden, data, hidden._replace(usual_value=0)] if is_mlir else [hidden, hidden, *sizes, data]),
        *(part(Role.EXTENT, axis) for axis in range(dimensions)),
        *strides,
    ]
