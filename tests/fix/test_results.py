"""What counts as the same results."""

from math import inf, nan

import numpy as np
import pytest

from ptxlint.execute.pages import as_pages
from ptxlint.fix.replay import Array
from ptxlint.fix.results import EXACT, FLOAT32_ROUNDING, ROUNDING, Results


def difference(old, new, dtype, types, tolerance):
    before, after = (np.array(numbers, dtype).tobytes() for numbers in (old, new))
    first = b"\xff" * len(before)
    return Results(Array("`a`", as_pages(first, before), as_pages(first, after), frozenset(types))).difference(
        tolerance
    )


@pytest.mark.parametrize(
    ("old", "new", "bits", "tolerance", "is_same"),
    [
        ([1], [1.0000001], 32, EXACT, False),
        ([0.0], [-0.0], 32, EXACT, False),
        ([1], [1.0001], 32, ROUNDING, True),
        ([1], [1.001], 32, ROUNDING, False),
        ([1, 2, 1e-9], [1, 2, -1e-7], 32, ROUNDING, True),
        ([1e-9, 2e-9], [1e-9, -1e-7], 32, ROUNDING, False),
        ([1, 2, 1e30], [1, 3, 1e30], 32, ROUNDING, False),
        ([nan, inf, 1], [-nan, inf, 1.0001], 32, ROUNDING, True),
        ([1], [nan], 32, ROUNDING, False),
        ([nan], [1], 32, ROUNDING, False),
        ([3.4e38], [inf], 32, ROUNDING, False),
        ([inf], [-inf], 32, ROUNDING, False),
        ([1], [1.0000001], 64, ROUNDING, False),
        ([1], [1.0000001], 64, FLOAT32_ROUNDING, True),
        ([1], [1.001], 16, ROUNDING, True),
        ([1], [1.02], 16, ROUNDING, False),
    ],
)
def test_floats_are_compared_in_their_stored_type(old, new, bits, tolerance, is_same):
    assert (difference(old, new, f"f{bits // 8}", {f"f{bits}"}, tolerance) is None) is is_same


def test_bfloat16_may_differ_in_its_last_place():
    assert difference([0x3F80], [0x3F81], "u2", {"bf16"}, ROUNDING) is None
    assert "becomes 2 in place of 1" in difference([0x3F80], [0x4000], "u2", {"bf16"}, ROUNDING)


@pytest.mark.parametrize("types", [{""}, {"", "f32"}], ids=["alone", "beside floats"])
def test_integers_are_never_rounded(types):
    one = 0x3F800000
    assert "byte 4 of `a`" in difference([one, 5], [one, 6], "u4", types, ROUNDING)
