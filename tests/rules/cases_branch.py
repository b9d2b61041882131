from tests.rules.snippets import (
    BY_PARAMETER,
    BY_VOTE,
    IN_BOUNDS,
    LEADER,
    LOAD,
    LOAD_INTEGER,
    ODD,
    ODD_BLOCK,
    ODD_WARP,
    POSITIVE,
    STORE,
    address,
    around,
    fires,
    loop,
    silent,
    when,
    work,
)

LONG, OTHER = work(16), work(16, "mul.f32 %f1, %f1, %f1")
HEAVY = work(200)
"""Enough to count beside the loads and stores around it."""
DIVIDE, INVERT = "div.rn.f32 %f1, %f1, %x;", "div.rn.f32 %f1, %x, %f1;"
BUTTERFLY = "".join(f"shfl.sync.bfly.b32 %f2, %f1, {k}, 31, -1; add.f32 %f1, %f1, %f2;\n" for k in (16, 8, 4, 2, 1))
NEVER_SO_FAR = "sin.approx.f32 %f2, %f1; setp.gt.f32 %p1, %f2, 0f3F7F0000;"
SIGNED_COLOUR = (
    "shr.u32 %r1, %i, 31; add.s32 %r1, %i, %r1; and.b32 %r1, %r1, -2; sub.s32 %r1, %i, %r1; setp.eq.s32 %p1, %r1, %m;"
)
MASKED = "shr.u32 %r1, %m, %lane; and.b32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0;"
GUARDED_LOOP = (
    f"{LOAD_INTEGER} and.b32 %r3, %r2, 1;\n.loc 1 7 5\nsetp.eq.u32 %p1, %r3, 0; @%p1 bra DONE;\n"
    f"{loop(LONG, test='setp.lt.s32 %p9, %r9, %r2;')} DONE:\n"
)


CASES = {
    "divergent-branch": {
        "parity": fires("warning", around(when(ODD, LONG, OTHER))),
        "one arm by data": fires("note", around(when(POSITIVE, LONG))),
        "two arms by data": fires("note", around(when(POSITIVE, LONG, OTHER))),
        "a prefix of each row": fires(
            "note", around(when("mov.u32 %r1, %tid.x; setp.lt.u32 %p1, %r1, 10;", LONG)), block=(16, 16)
        ),
        "a flag in memory": fires("note", around(LOAD_INTEGER + when("setp.ne.u32 %p1, %r2, 0;", LONG))),
        "a prefix of each warp": fires("note", around(when("setp.lt.u32 %p1, %lane, 8;", LONG))),
        "an arm that the invented data misses": fires("note", around(when(NEVER_SO_FAR, HEAVY * 2))),
        "an arm that little of the invented data takes": fires(
            "note", around(LOAD_INTEGER + when("setp.lt.u32 %p1, %r2, 40;", HEAVY))
        ),
        "a leader with an arm of its own": fires("note", around(when(LEADER, HEAVY, OTHER))),
        "a mask from a parameter": fires("note", around(when(MASKED, LONG, OTHER))),
        "a colour from a parameter": fires(
            "warning", around(when("and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, %m;", HEAVY + STORE))
        ),
        "a colour of a signed index": fires("warning", around(when(SIGNED_COLOUR, HEAVY + STORE))),
        "a partner at a run-time distance": fires(
            "warning", around(when("xor.b32 %r1, %i, %m; setp.gt.u32 %p1, %r1, %i;", HEAVY))
        ),
        "two arms by a threshold that is a parameter": fires(
            "note", around(LOAD_INTEGER + when("setp.gt.s32 %p1, %r2, %m;", HEAVY, OTHER))
        ),
        "a branch inside a split warp": fires(
            "note note", around(when("setp.lt.u32 %p1, %lane, 16;", when(ODD, LONG, OTHER, label="M")))
        ),
        "a leader with a long loop": fires("note", around(when(LEADER, loop(LONG)))),
        "tail guard": silent(around(when(IN_BOUNDS, LONG))),
        "leader": silent(around(OTHER * 12 + when(LEADER, LONG))),
        "an index check that all data passes": silent(around(LOAD_INTEGER + when("setp.lt.u32 %p1, %r2, %n;", LONG))),
        "one lane by its data": silent(around(when("setp.eq.u32 %p1, %t, 0;", when(NEVER_SO_FAR, LONG, label="M")))),
        "a loop's guard": silent(around(GUARDED_LOOP), before='.file 1 "k.cu"'),
        "whole warps": silent(around(when(ODD_WARP, LONG, OTHER))),
        "whole blocks": silent(around(when(ODD_BLOCK, LONG, OTHER))),
        "parameter": silent(around(when(BY_PARAMETER, LONG, OTHER))),
        "vote": silent(around(when(BY_VOTE, LONG, OTHER))),
        "a warp's sum": silent(around(BUTTERFLY + when(POSITIVE, LONG))),
        "a uniform load": silent(around("ld.global.f32 %f1, [%b];" + when(POSITIVE, LONG))),
        "predicated": silent(around(when(ODD, work(2), work(2)))),
        "NaN": silent(around(when("setp.nan.f32 %p1, %f1, %f1;", LONG))),
        "an assertion": silent(around(when(POSITIVE, LONG + "trap;"))),
        "an assertion on the index": silent(around(when(ODD, LONG + "trap;"))),
        "rows of whole warps": silent(
            around(when("mov.u32 %r1, %tid.y; and.b32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 1;", LONG, OTHER))
        ),
        "padding at the edge": silent(
            around(OTHER * 3 + when("setp.ge.s32 %p1, %i, %n;", when(ODD, LONG + STORE, label="M")))
        ),
    },
    "missed-predication": {
        "two divisions in a loop": fires("warning", around(loop(when(POSITIVE, DIVIDE, INVERT))), ptxas="on"),
        "two divisions once": fires("note", around(when(POSITIVE, DIVIDE, INVERT)), ptxas="on"),
        "without ptxas": fires("note", around(loop(when(POSITIVE, DIVIDE, INVERT)))),
        "predicated": silent(around(loop(when(POSITIVE, work(2), work(1, "neg.f32 %f1, %f1")))), ptxas="on"),
        "uniform": silent(around(loop(when(BY_PARAMETER, DIVIDE, INVERT)))),
        "long arms": silent(around(when(POSITIVE, LONG, OTHER))),
        "a store on one side": silent(LOAD + when(POSITIVE, DIVIDE + STORE)),
        "a load on one side": silent(around(when(POSITIVE, "ld.global.f32 %f1, [%b];" + DIVIDE))),
        "an atomic": silent(around(when(POSITIVE, DIVIDE + "red.global.add.f32 [%b], %f1;"))),
    },
    "divergent-loop": {
        "a loaded count": fires("note", around(LOAD_INTEGER + loop(work(4), test="setp.lt.s32 %p9, %r9, %r2;"))),
        "up to the lane": fires("warning", around(loop(work(4), test="setp.le.s32 %p9, %r9, %lane;"))),
        "a test for convergence that the invented data passes at once": fires(
            "note", around(loop(work(40, "mul.f32 %f1, %f1, %x"), test="setp.gt.f32 %p9, %f1, 0f49742400;"))
        ),
        "up to a multiple of the lane": fires(
            "note", around("mul.lo.s32 %r3, %lane, %m;" + loop(work(4), test="setp.le.s32 %p9, %r9, %r3;"))
        ),
        "rejection inside a loop": fires(
            "note", around(loop(work(3) + "setp.gt.f32 %p1, %f1, %x; @%p1 bra LOOP;" + STORE))
        ),
        "grid stride": silent(
            around(loop(work(4), start="%i", step="mov.u32 %r8, %nctaid.x; mad.lo.s32 %r9, %r8, %r199, %r9;"))
        ),
        "warp stride": silent(around(loop(work(4), start="%lane", step="add.s32 %r9, %r9, 32;"))),
        "a warp's stride over a short row": silent(
            around(loop(work(4), "%lane", "add.s32 %r9, %r9, 32;", "setp.lt.s32 %p9, %r9, 36;"))
        ),
        "a count that a whole warp loads": silent(
            around(
                "div.u32 %r3, %i, %n;"
                + address(2, "%b", "%r3")
                + "ld.global.u32 %r2, [%rd2];"
                + loop(work(4), test="setp.lt.s32 %p9, %r9, %r2;")
            )
        ),
        "uniform": silent(around(loop(work(4)))),
        "vote": silent(around(loop(work(4), test="setp.gt.f32 %p2, %f1, %x; vote.sync.any.pred %p9, %p2, -1;"))),
        "an unroller's remainder": silent(
            around(
                "and.b32 %r3, %i, 3;"
                + loop('.pragma "nounroll";' + work(4), "%r3", "add.s32 %r9, %r9, -1;", "setp.gt.s32 %p9, %r9, 0;")
            )
        ),
        "an assertion in a loop": silent(around(loop(work(4) + when("setp.gt.f32 %p1, %f1, 0f49742400;", "trap;")))),
        "retry": silent(loop("atom.global.cas.b32 %r3, [%a], 0, 1;", test="setp.ne.u32 %p9, %r3, 0;")),
        "continue": silent(
            around(
                "mov.u32 %r9, 0; TOP: setp.ge.s32 %p9, %r9, %n; @%p9 bra OUT; add.s32 %r9, %r9, 1;\n"
                f"{work(2)} {POSITIVE} @%p1 bra TOP; {work(8)} bra TOP; OUT:\n"
            )
        ),
    },
}
