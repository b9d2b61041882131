"""What is known of one argument of a kernel, and how a signature spells it."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from ..evaluate.source import last_name

RNG_STATE = "xoroshiro128p_type"
_NUMBERS = re.compile(r"u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
_SHORT_NUMBERS = re.compile(r"[<=|]?([iufc])(\d+)")
_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_ALIASES = {
    **dict.fromkeys(("bool", "bool_", "boolean", "b1", "?"), "boolean"),
    **dict.fromkeys(("int", "int_", "intp", "long", "longlong"), "int64"),
    **dict.fromkeys(("float", "float_", "double", "d"), "float64"),
    **dict.fromkeys(("single", "f"), "float32"),
    "intc": "int32",
    "half": "float16",
    "complex": "complex128",
}


class Holder:
    """The values of `core.calls.Holder`."""

    PYTHON_NUMBER = "python-number"
    NUMPY_NUMBER = "numpy-number"
    HOST_ARRAY = "host-array"
    DEVICE_ARRAY = "device-array"
    TYPED = "typed"


class Argument(NamedTuple):
    """None is unknown."""

    dtype: str | None = None
    ndim: int | None = None
    """0 for a scalar."""
    layout: str = "C"
    is_array: bool = False
    """True of an array even where `ndim` is unknown."""
    items: tuple[Argument, ...] | None = None
    """The items, if the argument is a tuple."""
    holder: str = ""
    """What kind of object it is. It is empty unless the dtype, if there is one, is more than likely."""

    def held_as(self, holder: str) -> Argument:
        return self._replace(holder=holder)

    def as_type(self) -> Argument:
        """Without what a signature does not say."""
        return self._replace(holder="", items=self.items and tuple(item.as_type() for item in self.items))

    @property
    def is_complete(self) -> bool:
        if self.items is not None:
            return all(item.is_complete for item in self.items)
        return self.dtype is not None and self.ndim is not None

    def completed_by(self, other: Argument) -> Argument:
        if self.items is not None:
            # A tuple that is only subscripted looks like an array of its items.
            each = Argument(other.dtype, None if other.ndim is None else max(other.ndim - 1, 0))
            others = other.items if other.items and len(other.items) == len(self.items) else [each] * len(self.items)
            return Argument(items=tuple(map(Argument.completed_by, self.items, others)))
        if other.items is not None:
            if self == Argument():
                return other
            other = Argument(other.items[0].dtype if other.items else "float32", 1)
        ndim = other.ndim if self.ndim is None else self.ndim
        is_array = self.is_array or (self.ndim is None and other.is_array)
        return Argument(
            self.dtype or other.dtype, max(ndim, is_array) if ndim is not None else None, self.layout, is_array
        )

    def __str__(self) -> str:
        if self.items is not None:
            return f"Tuple([{', '.join(map(str, self.items))}])"
        axes = [":"] * (self.ndim or 0)
        if axes and self.layout != "A":
            axes[-1 if self.layout == "C" else 0] = "::1"
        return f"{self.dtype}[{', '.join(axes)}]" if axes else str(self.dtype)


def scalar(dtype: str | None) -> Argument:
    return Argument(dtype, 0)


def array(dtype: str | None, ndim: int | None, layout: str = "C") -> Argument:
    return Argument(dtype, ndim, layout if ndim != 1 or layout == "A" else "C", is_array=True)


def dtype_named(name: str) -> str | None:
    """Numba's name for a number type as NumPy, Numba or Python spells it."""
    if short := _SHORT_NUMBERS.fullmatch(name):
        name = f"{_KINDS[short[1]]}{int(short[2]) * 8}"
    return name if _NUMBERS.fullmatch(name) else _ALIASES.get(name)


def annotated(node: ast.AST) -> Argument:
    """Reads `float32[:, ::1]`, `int`, `NDArray[np.float32]` and the like, quoted or not."""
    match node:
        case ast.Constant(str(text)):
            try:
                return annotated(ast.parse(text, mode="eval").body)
            except SyntaxError:
                return Argument()
        case ast.Subscript(element, index) if dtype := dtype_named(last_name(element)):
            axes = getattr(index, "elts", [index])
            unit = [bool(getattr(axis, "step", None)) for axis in axes]
            return array(dtype, len(axes), "C" if unit[-1] else "F" if unit[0] else "A")
        case ast.Subscript(container, index) if annotated(container).is_array:
            names = (last_name(part) for part in ast.walk(index))
            return array(next((name for name in names if _NUMBERS.fullmatch(name)), None), None)
    name = last_name(node)
    if name.lower().endswith(("array", "tensor")):
        return array(None, None)
    if name == "float":
        # It is written of float32 and float64 alike.
        return scalar(None)
    return scalar(dtype) if len(name) > 1 and (dtype := dtype_named(name)) else Argument()
