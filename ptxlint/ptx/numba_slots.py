"""What each parameter of a Numba kernel holds, from the argument types in its entry's mangled name."""

import re
from itertools import product

from ptxlint.core.launch import Part, Slot
from ptxlint.ptx.names import numba_types

_ARRAY = re.compile(r"5ArrayI(.+?)Li(\d)E1([CFA])\d+(?:mutable|readonly)\d+(?:un)?alignedE")
_TUPLE = re.compile(r"8UniTupleI([a-z])Li(\d{1,3})EE")
_NAMED = re.compile(r"\d{1,4}")
_ITEM_BYTES = {"b": 1, "a": 1, "h": 1, "s": 2, "t": 2, "Dh": 2, "i": 4, "j": 4, "f": 4, "x": 8, "y": 8, "d": 8}
_ITEM_BYTES |= {"9complex64": 8, "10complex128": 16, "7float16": 2, "8bfloat16": 2, "4bool": 1}
_HEAD = Part.HIDDEN, Part.HIDDEN, Part.SIZE, Part.ITEMSIZE, Part.DATA
_MLIR_HEAD = Part.HIDDEN, Part.DATA, Part.OFFSET


def slots_in_name(entry_name: str) -> list[Slot]:
    """Returns none for a name that Numba did not make."""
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
