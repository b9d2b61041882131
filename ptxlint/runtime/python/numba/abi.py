"""How Numba passes a kernel's arguments: which PTX parameters each becomes, and how its type is written."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

Slot = tuple[int, str, int, int, str, str, int, bool]
"""The fields of `core.launch.Slot`."""


def is_array(numba_type: Any) -> bool:
    return hasattr(numba_type, "ndim") and hasattr(numba_type, "layout")


def slots(types: Sequence[Any], is_mlir: bool) -> list[Slot]:
    return [slot for index, each in enumerate(types) for slot in _slots(index, each, "", is_mlir)]


def _slots(index: int, numba_type: Any, member: str, is_mlir: bool) -> Iterator[Slot]:
    if is_array(numba_type):
        item = numba_type.dtype
        item_bytes = getattr(item, "bitwidth", 0) // 8 or getattr(item, "size", 0) or int(str(item) == "bool")
        head = ("hidden", "data", "offset") if is_mlir else ("hidden", "hidden", "size", "itemsize", "data")
        parts = [(part, 0) for part in head]
        for part in ("shape", "item-stride" if is_mlir else "stride"):
            parts += [(part, axis) for axis in range(numba_type.ndim)]
        record = (_widest_number(item), bool(item.aligned)) if hasattr(item, "fields") else (0, True)
        yield from ((index, part, axis, item_bytes, numba_type.layout, member, *record) for part, axis in parts)
    elif hasattr(numba_type, "types"):
        for position, item in enumerate(numba_type.types):
            yield from _slots(index, item, f"{member}[{position}]", is_mlir)
    else:
        members = (".real", ".imag") if str(numba_type).startswith("complex") else ("",)
        yield from ((index, "scalar", 0, 0, "", member + each, 0, True) for each in members)


def _widest_number(numba_type: Any) -> int:
    """In bytes, within a record or one of its fields."""
    if hasattr(numba_type, "fields"):
        return max((_widest_number(part) for _, part in numba_type.members), default=0)
    if is_array(numba_type):
        return _widest_number(numba_type.dtype)
    return int(getattr(getattr(numba_type, "underlying_float", numba_type), "bitwidth", 8)) // 8


def converted(number: float | None, numba_type: Any) -> float | None:
    """What the kernel gets for `number`, or None if that is not known."""
    name = str(numba_type)
    if number is None or not math.isfinite(min(number, 1e300)):
        return None
    if name in ("float32", "float64"):
        return float(number) if abs(number) < 1e38 else None
    if name == "bool":
        return int(bool(number))
    fits = (
        hasattr(numba_type, "signed") and isinstance(number, int) and numba_type.minval <= number <= numba_type.maxval
    )
    return number if fits else None


def spelled(numba_type: Any, *, with_fields: bool = False) -> str:
    """As a signature has it. Without `with_fields`, a structured type is only `record`."""

    def inner(part: Any) -> str:
        return spelled(part, with_fields=with_fields)

    def field(part: Any) -> str:
        return f"({inner(part.dtype)}, {part.shape})" if is_array(part) else inner(part)

    if is_array(numba_type):
        axes = [":"] * numba_type.ndim
        if axes and numba_type.layout != "A":
            axes[-1 if numba_type.layout == "C" else 0] = "::1"
        return inner(numba_type.dtype) + (f"[{', '.join(axes)}]" if axes else "")
    if hasattr(numba_type, "types"):
        return f"Tuple([{', '.join(map(inner, numba_type.types))}])"
    if hasattr(numba_type, "fields"):
        fields = ", ".join(f"{name}={field(part)}" for name, part in numba_type.members)
        return f"record({fields})" if with_fields else "record"
    return "boolean" if str(numba_type) == "bool" else str(numba_type)
