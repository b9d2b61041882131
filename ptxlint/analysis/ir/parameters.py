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
    label: str
    """For messages: `` `ld` ``, `` `a.shape[1]` `` or `parameter 3`."""
    role: Role = Role.SCALAR
    usual_value: int | None = None
    """An array's itemsize, and the stride that is that small in nearly every call."""
    item_bytes: int = 0
    """For an array's data and its unit stride, where known."""


def describe_parameters(kernel: Function, source_names: Sequence[str]) -> dict[str, Parameter]:
    """By PTX name. `source_names` may be empty."""
    described = _numba_parameters(kernel.name, source_names)
    if len(described) != len(kernel.parameters):
        names = source_names if len(source_names) == len(kernel.parameters) else ()
        described = [Parameter(_label(names, index)) for index in range(len(kernel.parameters))]
    return {variable.name: parameter for variable, parameter in zip(kernel.parameters, described, strict=True)}


def _label(names: Sequence[str], index: int, attribute: str = "") -> str:
    if index < len(names):
        return f"`{names[index]}{attribute}`"
    return f"`{attribute[1:]}` of parameter {index + 1}" if attribute else f"parameter {index + 1}"


def _numba_parameters(entry_name: str, names: Sequence[str]) -> list[Parameter]:
    found = numba_types(entry_name)
    if found is None:
        return []
    types, is_mlir = found
    described: list[Parameter] = []
    index = 0
    while types:
        if array := _ARRAY.match(types):
            described += _array(names, index, _ITEM_BYTES.get(array[1], 0), int(array[2]), array[3], is_mlir)
            length = array.end()
        elif uniform_tuple := _TUPLE.match(types):
            described += [Parameter(_label(names, index, f"[{item}]")) for item in range(int(uniform_tuple[2]))]
            length = uniform_tuple.end()
        else:
            named = _NAMED.match(types)
            length = named.end() + int(named[0]) if named else 2 if types[0] == "D" else 1
            described += [Parameter(_label(names, index))] * (2 if "complex" in types[:length] else 1)
        types, index = types[length:], index + 1
    return described


def _array(
    names: Sequence[str], index: int, item_bytes: int, dimensions: int, layout: str, is_mlir: bool
) -> list[Parameter]:
    label = partial(_label, names, index)
    hidden, data = Parameter(label(), Role.HIDDEN), Parameter(label(), Role.DATA, item_bytes=item_bytes)
    unit_axis, unit = 0 if layout == "F" else dimensions - 1, 1 if is_mlir else item_bytes or 1
    sizes = [Parameter(label(".size"), Role.EXTENT), Parameter(label(".itemsize"), Role.ITEMSIZE, unit)]
    strides = [Parameter(label(f".strides[{axis}]"), Role.STRIDE) for axis in range(dimensions)]
    if strides:
        strides[unit_axis] = strides[unit_axis]._replace(usual_value=unit, item_bytes=item_bytes)
    return [
        *([hidden, data, hidden._replace(usual_value=0)] if is_mlir else [hidden, hidden, *sizes, data]),
        *(Parameter(label(f".shape[{axis}]"), Role.EXTENT) for axis in range(dimensions)),
        *strides,
    ]
