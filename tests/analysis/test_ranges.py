"""Integer ranges fold constants exactly, where interval arithmetic alone would only bound them."""

import pytest

from tests.support import kernel


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("and.b32 %r1, -4, -7", -8),
        ("xor.b32 %r1, 12, -1", -13),
        ("rem.s32 %r1, -7, 4", -3),
        ("div.s32 %r1, 7, -2", -3),
        ("shl.b32 %r1, 1, 40", 0),
        ("bfe.u32 %r1, 0xF50, 4, 4", 5),
        ("or.pred %p1, 1, 0", 1),
    ],
)
def test_constants_are_folded(instruction, expected):
    made = kernel(f"{instruction};")
    span = made.ranges.integer(made.ssa.values[-1])
    assert (span.low, span.high) == (expected, expected)
