"""What each of a kernel's parameters is to its author.

Numba passes an array as several parameters: meminfo, parent, size, itemsize, data, then its shape and its strides.
numba-cuda-mlir passes an allocation, the data and an offset in place of the first five, and counts strides in elements.
The front end says which is which. For bare PTX, the argument types in the entry's mangled name do.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from ptxlint.core.launch import Part, Slot
from ptxlint.ptx.model import Function
from ptxlint.ptx.numba_slots import slots_in_name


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
    field_bytes: int = 0
    is_aligned: bool = True
    """Both describe an array's records, as in `Slot`."""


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
        slots = slots_in_name(kernel.name)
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
    return Parameter(
        slot.argument, name, role, axis, slot.member, usual_value, item_bytes, slot.field_bytes, slot.is_aligned
    )
