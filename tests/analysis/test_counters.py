"""Which phis are counters. Each loop's counter is `%r9`, which starts at 77."""

import pytest

from tests.rules.snippets import LOAD_INTEGER, ODD, loop, when
from tests.support import kernel

RANGE = "setp.gt.s32 %p2, %r8, 0; selp.b32 %r7, -1, 0, %p2; add.s32 %r8, %r8, %r7;"


def counter_of(step, before=""):
    made = kernel(before + loop("neg.s32 %r5, %r9;", "77", step))
    outer = made.graph.loops[0]
    (phi,) = [value for value in outer.header.values if value.op == "phi" and value.args[0].number == 77]
    return made.counters.linear(phi)


LINEAR = {
    "a constant": ("add.s32 %r9, %r9, 4;", {}, 4),
    "downwards": ("sub.s32 %r9, %r9, %m;", {"k_param_4": -1}, 0),
    "a chain": ("add.s32 %r9, %r9, %m; add.s32 %r9, 1, %r9; add.s32 %r9, %r9, %m;", {"k_param_4": 2}, 1),
    "through 64 bits": ("cvt.s64.s32 %rd1, %r9; add.s64 %rd1, %rd1, -2; cvt.u32.u64 %r9, %rd1;", {}, -2),
    "a product": ("mad.lo.s32 %r9, %n, %m, %r9;", {"mul": 1}, 0),
    "an invariant of the loop's own": ("shl.b32 %r1, %m, 2; add.s32 %r9, %r9, %r1;", {"shl": 1}, 0),
    "arms that agree": (when(ODD, "add.s32 %r9, %r9, 3;", "add.s32 %r9, %r9, 3;"), {}, 3),
}


@pytest.mark.parametrize(("step", "terms", "constant"), LINEAR.values(), ids=LINEAR)
def test_linear(step, terms, constant):
    counter = counter_of(step)
    assert {value.name or value.op: scale for value, scale in counter.step.terms} == terms
    assert (counter.step.constant, counter.is_exact) == (constant, True)


@pytest.mark.parametrize(
    "step",
    ["selp.b32 %r1, 8, 0, %p2; add.s32 %r9, %r9, %r1;", "add.s32 %r6, %r6, 8; selp.b32 %r9, %r6, 0, %p2;"],
    ids=["its counter", "its index"],
)
def test_numbas_range_is_linear_but_not_exact(step):
    counter = counter_of(RANGE + step, before="mov.u32 %r8, %n; mov.u32 %r6, 0;")
    assert (counter.step.constant, counter.step.terms, counter.is_exact) == (8, frozenset(), False)


NOT_LINEAR = {
    "a doubling": "shl.b32 %r9, %r9, 1;",
    "a loaded step": LOAD_INTEGER + "add.s32 %r9, %r9, %r2;",
    "a growing step": "add.s32 %r6, %r6, 1; add.s32 %r9, %r9, %r6;",
    "a step under a condition": when(ODD, "add.s32 %r9, %r9, 1;"),
    "a select that is no range's": "setp.gt.s32 %p2, %r9, 0; selp.b32 %r1, 8, 0, %p2; add.s32 %r9, %r9, %r1;",
    "a step in an inner loop": "INNER: add.s32 %r9, %r9, 1; setp.lt.s32 %p2, %r9, %m; @%p2 bra INNER; neg.s32 %r1, 1;",
    "a wrapped step": "add.s32 %r9, %r9, 1; and.b32 %r9, %r9, 7;",
    "a saturating step": "add.sat.s32 %r9, %r9, 1;",
    "a float": "add.f32 %r9, %r9, 0f3F800000;",
}


@pytest.mark.parametrize("step", NOT_LINEAR.values(), ids=NOT_LINEAR)
def test_not_linear(step):
    assert counter_of(step, before="mov.u32 %r6, 0;") is None


@pytest.mark.parametrize(
    ("start", "step", "end", "pragma", "expected"),
    [
        ("%r1", -1, "0", True, 3),
        ("%r2", 1, "0", True, 3),
        ("0", 1, "%r1", True, 3),
        ("%r1", -1, "0", False, None),
        ("%n", -1, "0", True, None),
    ],
)
def test_an_unrollers_remainder(start, step, end, pragma, expected):
    body = loop('.pragma "nounroll";' * pragma, start, f"add.s32 %r9, %r9, {step};", f"setp.ne.s32 %p9, %r9, {end};")
    made = kernel("and.b32 %r1, %n, 3; neg.s32 %r2, %r1;" + body)
    assert made.counters.of(made.graph.loops[0]).most_left_over == expected
