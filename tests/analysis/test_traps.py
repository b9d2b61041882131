"""Where a simpler analysis goes wrong. Each kernel ends by storing the value in question."""

import pytest

from tests.rules.snippets import BY_PARAMETER, LOAD, LOAD_INTEGER, ODD, ODD_WARP, POSITIVE, loop, when
from tests.support import kernel, launched, severities

ASK = "st.global.u32 [%c], %r5;"
BUTTERFLY = [f"shfl.sync.bfly.b32 %r6, %r5, {k}, 31, -1; add.s32 %r5, %r5, %r6;" for k in (16, 8, 4, 2, 1)]
OWN = LOAD_INTEGER + "mov.u32 %r5, %r2;"
UNEVEN = LOAD_INTEGER + loop("", test="setp.lt.s32 %p9, %r9, %r2;")


def asked(body, **parts):
    made = launched(body + ASK, **parts)
    return made, made.kernel.values_of("st")[-1].args[1]


def scope(body, **parts):
    made, value = asked(body, **parts)
    fact = made.facts.lanes.of(value)
    return "block" if fact.is_block_uniform else "warp" if fact.is_warp_uniform else "lane"


SCOPES = {
    "a phi of constants after a divergent branch": ("lane", when(ODD, "mov.u32 %r5, 3;", "mov.u32 %r5, 5;")),
    "a phi of constants after a uniform branch": ("block", when(BY_PARAMETER, "mov.u32 %r5, 3;", "mov.u32 %r5, 5;")),
    "a phi of constants by warp": ("warp", when(ODD_WARP, "mov.u32 %r5, 3;", "mov.u32 %r5, 5;")),
    "a join before the post-dominator": (
        "lane",
        f"mov.u32 %r5, 0; {ODD} setp.gt.s32 %p2, %n, 0; @%p1 bra B; mov.u32 %r5, 1; @%p2 bra END; "
        "B: bra ON; END: ret; ON:",
    ),
    "a select of two parameters": ("lane", LOAD + POSITIVE + "selp.b32 %r5, %n, %m, %p1;"),
    "a guarded write": ("lane", f"mov.u32 %r5, %n; {ODD} @%p1 mov.u32 %r5, %m;"),
    "a register that is written again": ("block", "mov.u32 %r5, %t; mov.u32 %r5, %n;"),
    "a counter after a uniform loop": ("block", loop("") + "mov.u32 %r5, %r9;"),
    "a counter after an uneven loop": ("lane", UNEVEN + "mov.u32 %r5, %r9;"),
    "an irreducible cycle": (
        "lane",
        f"mov.u32 %r5, 0; {ODD} @%p1 bra B; A: add.s32 %r5, %r5, 1; B: add.s32 %r5, %r5, 2;"
        "setp.lt.s32 %p2, %r5, %n; @%p2 bra A;",
    ),
    "the warp's number": ("warp", "shr.u32 %r5, %t, 5;"),
    "a ballot": ("warp", LOAD + POSITIVE + "vote.sync.ballot.b32 %r5, %p1, -1;"),
    "a reduction": ("warp", OWN + "redux.sync.add.s32 %r5, %r5, -1;"),
    "a shuffle from one lane": ("warp", OWN + "shfl.sync.idx.b32 %r5, %r5, %n, 31, -1;"),
    "a complete butterfly": ("warp", OWN + "".join(BUTTERFLY)),
    "a butterfly that lacks a step": ("lane", OWN + "".join(BUTTERFLY[1:])),
    "a load from one address": ("block", "ld.global.u32 %r5, [%a];"),
    "an atomic on one address": ("lane", "atom.global.add.u32 %r5, [%a], 1;"),
    "an unknown opcode": ("lane", "frobnicate.b32 %r5, %n;"),
}


@pytest.mark.parametrize(("expected", "body"), SCOPES.values(), ids=SCOPES)
def test_scope(expected, body):
    assert scope(body) == expected


@pytest.mark.parametrize(("argument", "expected"), [("%n", "block"), ("%t", "lane")])
def test_a_call_carries_its_arguments_in_and_its_result_out(argument, expected):
    twice = """.func (.param .b32 out) twice(.param .b32 in) {
        .reg .b32 %v; ld.param.b32 %v, [in]; shl.b32 %v, %v, 1; st.param.b32 [out], %v; ret; }"""
    call = f"{{ .param .b32 p, r; st.param.b32 [p], {argument}; call (r), twice, (p); ld.param.b32 %r5, [r]; }}"
    assert scope(call, before=twice) == expected


def test_lanes_are_exact_through_swizzles():
    made, value = asked("shr.u32 %r1, %t, 3; and.b32 %r1, %r1, 3; xor.b32 %r5, %lane, %r1;")
    fact = made.facts.lanes.of(value)
    assert [fact.base + offset for offset in fact.offsets.items[:32]] == [k ^ k >> 3 for k in range(32)]


def test_only_its_range_removes_the_wrap_of_a_negative_index():
    wrapped = "shr.s32 %r1, {0}, 31; and.b32 %r1, %r1, %n; add.s32 %r5, {0}, %r1;"
    for index, is_exact in (("%i", True), ("%r3", False)):
        made, value = asked("sub.s32 %r3, %i, %m;" + wrapped.format(index))
        assert made.facts.lanes.of(value).has_known_spread == is_exact


def test_a_generic_access_takes_the_space_of_its_pointer():
    body = "mov.u64 %rd1, tile; cvta.shared.u64 %rd1, %rd1; ld.f32 %f1, [%rd1]; st.f32 [%rd197], %f1;"
    assert [access.space for access in kernel(body, before=".shared .b8 tile[64];").accesses] == ["shared", "global"]


def test_floats_may_live_in_untyped_registers():
    made, value = asked("ld.global.b32 %r1, [%a]; abs.f32 %r1, %r1; add.f32 %r5, %r1, 0f3F800000;")
    assert str(made.kernel.ranges.real(value)) == "1 or more"


@pytest.mark.parametrize(
    ("directives", "expected"),
    [("", ["warning"]), (".reqntid 64", ["error"]), (".reqntid 32", []), (".maxntid 32", [])],
)
def test_the_kernels_own_directives_give_the_block(directives, expected):
    body = when("setp.lt.u32 %p1, %t, 32;", "bar.sync 0;") + "st.global.u32 [%c], %t;"
    assert severities(body, "divergent-barrier", directives=directives) == expected


def test_a_long_chain_needs_no_recursion():
    assert scope("mov.u32 %r5, %n;" + "add.s32 %r5, %r5, %m;\n" * 20_000) == "block"
