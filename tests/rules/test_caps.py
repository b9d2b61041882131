"""A fault is found however much code lies around it, and a limit that stops the search is reported as skipped."""

import pytest

import ptxlint
from tests.rules.cases_safety import BARRIER, FIRST, get, put, update
from tests.rules.snippets import IN_BOUNDS, LOAD, SHARED, STORE, address, loop, when, work
from tests.support import findings, module

UNLIKELY = "mul.lo.s32 %r1, %n, %n; xor.b32 %r1, %r1, %m; setp.eq.u32 %p1, %r1, 123457;"
WAIT_FOR_A_FLAG = "SPIN: ld.volatile.global.u32 %r1, [%c]; setp.eq.u32 %p1, %r1, 0; @%p1 bra SPIN;\n"
TILES = ".shared .align 16 .b8 tile[49152];"


def lines(body, rule, before=SHARED):
    return {finding.line for finding in findings(body, rule, before, block=128)}


def skips(body, rule, before=SHARED):
    report = ptxlint.check_ptx(module(body, before), select=[rule], block=128, ptxas="off")
    assert not report.errors
    return [skipped.reason for skipped in report.skipped]


def races(count):
    """Each on a part of the tile of its own."""
    mirrors = (
        f"add.s32 %r2, %t, {128 * part}; sub.s32 %r3, {128 * part + 127}, %t;\n{put('%r2')}{get(into='%f2')}"
        for part in range(count)
    )
    return LOAD + "add.f32 %f1, %f1, %f2;\n".join(mirrors) + "add.f32 %f1, %f1, %f2;\n" + STORE


def test_every_race_between_two_barriers_is_found():
    assert len(lines(races(70), "shared-race", TILES)) == 70


def test_a_race_with_only_a_late_iteration_of_a_store_is_found():
    fill = loop("mad.lo.s32 %r2, %r9, 128, %t;" + put("%r2"), test="setp.lt.s32 %p9, %r9, 6;")
    reads = "".join(
        f"sub.s32 %r3, {128 * part + 127}, %t;\n{get(into='%f2')}add.f32 %f1, %f1, %f2;" for part in range(6)
    )
    assert len(findings(LOAD + fill + reads + STORE, "shared-race", SHARED, block=128, all_sites=True)) == 6


@pytest.mark.parametrize(
    ("rule", "body", "reason"),
    [
        ("shared-race", LOAD + when(UNLIKELY, put()), "no invented input leads here"),
        ("shared-race", LOAD + put() + "trap;", "does not finish"),
        ("global-race", update("%i") + "trap;", "does not finish"),
        ("shared-race", LOAD + put() + "mbarrier.init.shared.b64 [tile+4096], 128;", "does not model `mbarrier`"),
        ("global-race", WAIT_FOR_A_FLAG + update("0"), "a flag that threads wait on"),
    ],
    ids=["unreached", "a trap", "a trap after an update", "an mbarrier", "a flag"],
)
def test_code_where_races_are_not_looked_for_is_named(rule, body, reason):
    (given,) = skips(body, rule)
    assert reason in given


def test_dead_code_is_not_named():
    assert not skips(LOAD + when("setp.gt.u32 %p1, %t, 500;", put()), "shared-race")


DISCARDED = "".join(
    f"mov.u32 %r{20 + line}, tile; mad.lo.s32 %r{20 + line}, %t, 4, %r{20 + line};\n"
    f"ld.shared.f32 %f2, [%r{20 + line}+512]; selp.f32 %f1, %f2, %f1, %p5;\n"
    for line in range(6)
)
UNWRITTEN = (
    f"setp.gt.u32 %p5, %t, 999;{LOAD}{put()}{BARRIER}{DISCARDED}add.s32 %r3, %t, 1;\n{get(into='%f3')}"
    f"add.f32 %f1, %f1, %f3;{STORE}"
)


def test_an_unwritten_read_is_found_after_many_that_do_not_matter():
    assert len(lines(UNWRITTEN, "uninitialized-shared")) == 1


FAR_LOADS = "".join(f"ld.global.f32 %f3, [%rd1+{step << 20}]; add.f32 %f2, %f2, %f3;\n" for step in range(1, 7))
FAR_SUMS = "add.s32 %r1, %r1, %m;\n" * 80
MANY_STORES = "".join(f"st.global.f32 [%rd3+{step << 12}], %f1;\n" for step in range(70))
MANY_BOUNDS = "".join(f"setp.lt.s32 %p2, %i, {9000 + step}; and.pred %p1, %p1, %p2;\n" for step in range(20))


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("global-race", f"ld.global.f32 %f1, [%a];\n{work(100)}st.global.f32 [%a], %f1;"),
        ("global-race", f"{LOAD}ld.global.f32 %f2, [%rd1+4];\n{FAR_LOADS}st.global.f32 [%rd1], %f2;"),
        ("index-overflow", f"mul.lo.s32 %r1, %i, %n;\n{FAR_SUMS}{address(1, index='%r1')}st.global.f32 [%rd1], %x;"),
        ("redundant-load", f"{LOAD}{address(3, '%c')}{MANY_STORES}ld.global.f32 %f2, [%rd1]; st.global.f32 [%b], %f2;"),
        ("misaligned-access", when(IN_BOUNDS + MANY_BOUNDS, address(1, scale=6) + "st.global.f32 [%rd1], %x;")),
        (
            "divergent-warp-sync",
            LOAD
            + when("setp.lt.u32 %p1, %lane, 16;", "shfl.sync.down.b32 %f1, %f1, 8, 31, 0xFFFF;\n" + work(300) + STORE),
        ),
    ],
    ids=["a long update", "many neighbours", "a long index", "many stores", "many bounds", "a long use"],
)
def test_a_fault_is_found_across_much_code(rule, body):
    assert lines(body, rule)


TANGLE = f"""{FIRST} mov.u32 %r9, 0; @%p1 bra SECOND;
FIRST: add.s32 %r9, %r9, 1;
SECOND: add.s32 %r9, %r9, 1; setp.lt.s32 %p9, %r9, 1000; @%p9 bra FIRST;
"""


@pytest.mark.parametrize("rule", ["out-of-bounds", "uninitialized-shared"])
def test_code_after_a_loop_that_cannot_be_cut_is_named(rule):
    assert not skips(TANGLE + LOAD + put(), rule)
    (reason,) = skips(TANGLE.replace("1000", "100000000") + LOAD + put(), rule)
    assert "some code was not run" in reason
