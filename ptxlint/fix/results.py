"""Compares what two versions of a kernel left in one array."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlint.execute.pages import PAGE_BYTES, Pages, flags
from ptxlint.fix.replay import Array

Tolerance = Mapping[str, float]
"""The relative error that is allowed, by the type that is stored."""
EXACT: Tolerance = {}
ROUNDING: Tolerance = {"f64": 2**-41, "f32": 2**-12, "f16": 2**-8, "bf16": 2**-5}
"""2,048 units in the last place, which a long sum may lose. A 16-bit float is only rounded to, and gets 4."""
FLOAT32_ROUNDING: Tolerance = {**ROUNDING, "f64": ROUNDING["f32"]}


class Results:
    def __init__(self, array: Array) -> None:
        self._array = array
        self._before, is_known_before = _final_bytes(array.before, array.after)
        self._after, is_known_after = _final_bytes(array.after, array.before)
        self._is_written_by_one = is_known_before != is_known_after
        has_first, has_last = flags(array.before["has_first"]), flags(array.before["has_last"])
        self._is_output = (has_last & (~has_first | (array.before["first"] != array.before["last"]))).ravel()
        self._float_types = sorted(array.stored_types & ROUNDING.keys())

    @property
    def has_output(self) -> bool:
        """True if the old kernel changed something here, and not only to NaN, which most wrong edits would keep."""
        if len(self._array.stored_types) == len(self._float_types) == 1:
            numbers = _numbers(self._before, self._float_types[0])
            return not np.isnan(numbers[_by_element(self._is_output, numbers)]).all()
        return bool(self._is_output.any())

    def difference(self, tolerance: Tolerance) -> str | None:
        """Describes the first difference, or returns None if there is none."""
        if self._is_written_by_one.any():
            return f"only one version writes {self._place(self._is_written_by_one.argmax())}"
        differs = self._before != self._after
        for is_rounding in self._within(tolerance) if tolerance and differs.any() else ():
            differs &= ~is_rounding
        if not differs.any():
            return None
        at = differs.argmax()
        if len(self._float_types) != 1:
            return f"{self._place(at)} becomes {self._after[at]:#04x} in place of {self._before[at]:#04x}"
        old, new = (_numbers(data, self._float_types[0]) for data in (self._before, self._after))
        size = len(differs) // len(old)
        place, element = self._place(at - at % size), at // size
        return f"the float at {place} becomes {new[element]:.9g} in place of {old[element]:.9g}"

    def _within(self, tolerance: Tolerance) -> Iterator[NDArray[np.bool_]]:
        """Yields a flag for each byte, for each float type. An infinity matches only itself, and a NaN any NaN."""
        for name in self._float_types:
            old, new = _numbers(self._before, name), _numbers(self._after, name)
            outputs = np.abs(old[_by_element(self._is_output, old) & np.isfinite(old)])
            # A sum whose terms cancel keeps their error, so a small result is judged by the array's usual size.
            usual = np.median(outputs[outputs > 0]) if outputs.any() else 0
            with np.errstate(all="ignore"):
                is_close = np.isclose(new, old, tolerance[name], tolerance[name] * usual, equal_nan=True)
            size = len(self._before) // len(old)
            if "" in self._array.stored_types and size >= 4:
                # A struct's small integers look like subnormal floats.
                is_close &= np.maximum(np.abs(old), np.abs(new)) >= np.finfo(f"f{size}").smallest_normal
            yield is_close.repeat(size)

    def _place(self, at: np.intp) -> str:
        return f"byte {self._array.before['address'][at // PAGE_BYTES] + at % PAGE_BYTES:,} of {self._array.name}"


def _final_bytes(own: Pages, other: Pages) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Returns the bytes, and which are known. One that this version left alone still holds what the other found."""
    is_touched = flags(own["has_last"])
    is_known = is_touched | flags(other["has_first"])
    return np.where(is_touched, own["last"], other["first"]).ravel(), is_known.ravel()


def _numbers(data: NDArray[np.uint8], float_type: str) -> NDArray[np.float64]:
    if float_type == "bf16":
        return _numbers((data.view("<u2").astype("<u4") << 16).view(np.uint8), "f32")
    with np.errstate(invalid="ignore"):
        return data.view(f"<f{int(float_type[1:]) // 8}").astype(np.float64)


def _by_element(byte_flags: NDArray[np.bool_], elements: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(byte_flags.reshape(len(elements), -1).any(axis=1))
