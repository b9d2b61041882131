"""What each of a kernel's parameters is to its author.

Numba passes an array as several parameters: meminfo, parent, size, itemsize, data, then its shape and its strides.
numba-cuda-mlir passes an allocation, the data and an offset in place of the first five, and counts strides in elements.
The front end says which is which. For bare PTX, the argument types in the entry's mangled name do.
"""

import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import product
from typing import NamedTuple

from ptxlint.core.launch import Part, Slot
from ptxlint.ptx.model import Function
from ptxlint.ptx.names import numba_types

_ARRAY = re.compile(r"5ArrayI(.+?)Li(\d)E1([CFA])\d+(?:mutable|readonly)\d+(?:un)?alignedE")
_TUPLE = re.compile(r"8UniTupleI([a-z])Li(\d{1,3})EE")
_NAMED = re.compile(r"\d{1,4}")
_ITEM_BYTES = {"b": 1, "a": 1, "h": 1, "s": 2, "t": 2, "Dh": 2, "i": 4, "j": 4, "f": 4, "x": 8, "y": 8, "d": 8}
_ITEM_BYTES |= {"9complex64": 8, "10complex128": 16, "7float16": 2, "8bfloat16": 2, "4bool": 1}
_HEAD = Part.HIDDEN, Part.HIDDEN, Part.SIZE, Part.ITEMSIZE, Part.DATA
_MLIR_HEAD = Part.HIDDEN, Part.DATA, Part.OFFSET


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
    """The name in the source, where it is known."""
    role: Role = Role.SCALAR
    axis: int | None = None
    """Of an extent or a stride. None for an array's size."""
    member: str = ""
    """The way into a tuple or a complex number: `[0]`, `.real`."""
    usual_value: int | None = None
    """An array's itemsize, and the stride that is that small in nearly every call."""
    item_bytes: int = 0
    """For an array's data and its unit stride, where known."""


_ROLES = {
    Part.SCALAR: Role.SCALAR,
    Part.DATA: Role.DATA,
    Part.SIZE: Role.EXTENT,
    Part.SHAPE: Role.EXTENT,
    Part.ITEMSIZE: Role.ITEMSIZE,
    Part.STRIDE: Role.STRIDE,
    Part.ITEM_STRIDE: Role.STRIDE,
    Part.OFFSET: Role.HIDDEN,
    Part.HIDDEN: Role.HIDDEN,
}


def describe_parameters(kernel: Function, source_names: Sequence[str], slots: Sequence[Slot]) -> dict[str, Parameter]:
    """By PTX name. `source_names` and `slots` may be empty."""
    count = len(kernel.parameters)
    if len(slots) != count:
        slots = _slots_in_name(kernel.name)
    if len(slots) != count:
        slots = [Slot(position, Part.SCALAR) for position in range(count)]
        source_names = source_names if len(source_names) == count else ()
    names = dict(enumerate(source_names))
    last_axes = {(slot.argument, slot.member): slot.axis for slot in slots}
    return {
        variable.name: _parameter(slot, names.get(slot.argument), last_axes[slot.argument, slot.member])
        for variable, slot in zip(kernel.parameters, slots, strict=True)
    }


def _parameter(slot: Slot, name: str | None, last_axis: int) -> Parameter:
    role = _ROLES[slot.part]
    axis = slot.axis if role is Role.STRIDE or slot.part is Part.SHAPE else None
    is_unit_stride = role is Role.STRIDE and axis == (0 if slot.layout == "F" else last_axis)
    usual_value = 0 if slot.part is Part.OFFSET else None
    if is_unit_stride or role is Role.ITEMSIZE:
        usual_value = 1 if slot.part is Part.ITEM_STRIDE else slot.item_bytes or 1
    item_bytes = slot.item_bytes if is_unit_stride or role is Role.DATA else 0
    return Parameter(slot.argument, name, role, axis, slot.member, usual_value, item_bytes)


def _slots_in_name(entry_name: str) -> list[Slot]:
    found = numba_types(entry_name)
    if found is None:
        return []
    types, is_mlir = found
    slots: list[Slot] = []
    position = 0
    while types:
        if array := _ARRAY.match(types):
            item_bytes, axes = _ITEM_BYTES.get(array[1], 0), range(int(array[2]))
            parts = [(part, 0) for part in (_MLIR_HEAD if is_mlir else _HEAD)]
            parts += product((Part.SHAPE, Part.ITEM_STRIDE if is_mlir else Part.STRIDE), axes)
            slots += [Slot(position, part, axis, item_bytes, array[3]) for part, axis in parts]
            length = array.end()
        elif uniform_tuple := _TUPLE.match(types):
            slots += [Slot(position, Part.SCALAR, member=f"[{item}]") for item in range(int(uniform_tuple[2]))]
            length = uniform_tuple.end()
        else:
            named = _NAMED.match(types)
            length = named.end() + int(named[0]) if named else 2 if types[0] == "D" else 1
            members = (".real", ".imag") if "complex" in types[:length] else ("",)
            slots += [Slot(position, Part.SCALAR, member=member) for member in members]
        types, position = types[length:], position + 1
    return slots
