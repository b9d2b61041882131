from tests.rules.snippets import (
    BY_PARAMETER,
    BY_VOTE,
    IN_BOUNDS,
    LEADER,
    ODD,
    ODD_BLOCK,
    ODD_WARP,
    POSITIVE,
    STORE,
    around,
    fires,
    loop,
    silent,
    when,
)

BARRIER = "bar.sync 0;"
SHUFFLE, BALLOT = "shfl.sync.down.b32 %f1, %f1, 1, 31, -1;", "vote.sync.ballot.b32 %r5, %p1, -1;"
HALF_OF_BLOCK, HALF_OF_WARP = "setp.lt.u32 %p1, %t, 128;", "setp.lt.u32 %p1, %lane, 16;"
RETURN_AT_TAIL = "setp.ge.s32 %p1, %i, %n; @%p1 ret;"
WAITING = ".func wait() { bar.sync 0; ret; }"


CASES = {
    "divergent-barrier": {
        "half of a known block": fires("error", around(when(HALF_OF_BLOCK, BARRIER)), block=256),
        "whole warps": fires("warning", around(when(ODD_WARP, BARRIER))),
        "two barriers with one cause": fires("warning", around(when(POSITIVE, BARRIER + BARRIER))),
        "in a callee": fires("warning", around(when(ODD, "call wait;")), before=WAITING),
        "guarded": fires("warning", around(f"{ODD} @%p1 {BARRIER}")),
        "an early return": fires("note", around(RETURN_AT_TAIL + BARRIER)),
        "a count too large": fires("error", around(when(HALF_OF_BLOCK, "bar.sync 1, 256;")), block=256),
        "all of a smaller block": silent(around(when(HALF_OF_BLOCK, BARRIER)), block=128),
        "half of only some usual blocks": silent(around(when(HALF_OF_BLOCK, BARRIER))),
        "by block": silent(around(when(ODD_BLOCK, BARRIER))),
        "by parameter": silent(around(when(BY_PARAMETER, BARRIER))),
        "after the join": silent(around(when(ODD, STORE) + BARRIER)),
        "a uniform loop": silent(around(loop(BARRIER))),
        "a count that matches": silent(around(when(HALF_OF_BLOCK, "bar.sync 1, 128;")), block=256),
        "a block's vote": silent(around(when(POSITIVE + "bar.red.or.pred %p1, 0, %p1;", BARRIER))),
        "a shared flag": silent(around(when("ld.shared.u32 %r1, [tile]; setp.ne.u32 %p1, %r1, 0;", BARRIER))),
        "warps at two instructions": silent(around(when(ODD_WARP, BARRIER + STORE, BARRIER))),
    },
    "divergent-warp-sync": {
        "half a warp": fires("error", around(when(HALF_OF_WARP, SHUFFLE)), block=256),
        "by data": fires("warning", around(when(POSITIVE, BALLOT + "st.global.u32 [%b], %r5;"))),
        "a tail guard": fires("warning", around(when(IN_BOUNDS, SHUFFLE))),
        "reads a lane that returned": fires("note", around(RETURN_AT_TAIL + SHUFFLE)),
        "whole warps": silent(around(when(ODD_WARP, SHUFFLE))),
        "after a vote": silent(around(when(BY_VOTE, SHUFFLE))),
        "the right mask": silent(around(when(HALF_OF_WARP, "shfl.sync.down.b32 %f1, %f1, 1, 15, 0xffff;"))),
        "activemask": silent(around(when(POSITIVE, "activemask.b32 %r4; vote.sync.ballot.b32 %r5, %p1, %r4;"))),
        "a vote after a return": silent(around(RETURN_AT_TAIL + BALLOT)),
        "after a leader": silent(around(when(LEADER, STORE) + SHUFFLE)),
    },
}
