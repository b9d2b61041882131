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
    address,
    around,
    fires,
    loop,
    shared,
    silent,
    when,
)

BARRIER, LOOSE_BARRIER = "bar.sync 0;", "barrier.sync 0;"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
HALF_OF_BLOCK, HALF_OF_WARP = "setp.lt.u32 %p1, %t, 128;", "setp.lt.u32 %p1, %lane, 16;"
FIRST_BLOCK = "mov.u32 %r1, %ctaid.x; setp.eq.u32 %p1, %r1, 0;"
RETURN_AT_TAIL = "setp.ge.s32 %p1, %i, %n; @%p1 ret;"
WAITING = ".func wait() { bar.sync 0; ret; }"
PAIRS = ".reqnctapercluster 2, 1, 1"
RUNTIME = ".extern .func vprintf(); .extern .func __assertfail();"
ASSERT = "setp.lt.f32 %p2, %f1, %x; @!%p2 bra FINE; call __assertfail; trap; FINE:"
GRID_SYNC = """
    mov.u32 %r20, %envreg2; mov.u32 %r21, %envreg1; mov.b64 %rd20, {%r20, %r21};
    barrier.sync 0; setp.ne.u32 %p20, %t, 0; @%p20 bra ARRIVED;
    atom.add.release.gpu.u32 %r22, [%rd20+4], 1;
    ARRIVED: barrier.sync 0;
"""
ONE_STATEMENT = "\n.loc 1 7 5\n"
BALLOT = "vote.sync.ballot.b32 %r5, %p1, -1;"
MMA = "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%fd1, %fd2}, {%fd3}, {%fd4}, {%fd1, %fd2};"
LDMATRIX = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r7}, [tile];"
STMATRIX = "stmatrix.sync.aligned.m8n8.x1.shared.b16 [tile], {%t};"


def loaded_by(index):
    """A test of `b[index]`, where `index` sets `%r3`."""
    return index + address(2, "%b", "%r3") + "ld.global.u32 %r2, [%rd2]; setp.gt.s32 %p1, %r2, 0;"


def in_slots(index):
    """Each warp puts `b[index]` in a slot of its own, and tests that after a barrier."""
    load = "shr.u32 %r7, %t, 5;" + loaded_by(f"mov.u32 %r3, {index};") + shared(6, "%r7")
    return load + f"st.shared.u32 [%r6], %r2; {BARRIER} ld.shared.u32 %r8, [%r6]; setp.gt.s32 %p1, %r8, 9;"


def threaded_jump(other):
    """Lanes that their data sends past a join bring 4, and those that go through it bring `other`."""
    return f"""
        mov.u32 %r3, 0; setp.lt.s32 %p1, %n, 1; @%p1 bra JOIN;
        mov.u32 %r3, 4; {POSITIVE} @%p1 bra PAST; mov.u32 %r3, {other};
        JOIN: st.global.u32 [%b+4], %r3;
        PAST: {when("setp.ne.u32 %p1, %r3, 0;", BALLOT + "st.global.u32 [%b], %r5;")}
    """


def halving(body, start=128, test="setp.gt.u32 %p9, %r9, 0;"):
    return loop(body, start, "shr.u32 %r9, %r9, 1;", test)


def strided(body, bound):
    return loop(body, "%t", "add.s32 %r9, %r9, 256;", f"setp.lt.s32 %p9, %r9, {bound};")


def shuffle(mode="down", lane=1, mask=-1, clamp=31):
    """Adds the other lane's value to `%f1`."""
    return f"shfl.sync.{mode}.b32 %f2, %f1, {lane}, {0 if mode == 'up' else clamp}, {mask}; add.f32 %f1, %f1, %f2;"


def butterfly(*distances):
    return "".join(shuffle("bfly", distance) for distance in distances)


SHUFFLE = shuffle()
BELOW_COUNTER = "setp.lt.u32 %p1, %t, %r9;"
BY_WARP_DATA = loaded_by("shr.u32 %r3, %t, 5;")
OWN_HALF = "setp.lt.u32 %p4, %lane, 16; selp.b32 %r4, 0xffff, 0xffff0000, %p4;"
EIGHT_LANES = "setp.lt.u32 %p1, %lane, 8;"
REDUCE_EIGHT = "".join(shuffle("down", distance, 0xFF) for distance in (4, 2, 1))
FLOOR_DIVISION = "div.s32 %r3, %i, %m; xor.b32 %r4, %i, %m; setp.lt.s32 %p4, %r4, 0; @%p4 add.s32 %r3, %r3, -1;"
BLOCK_SUM = shared(6, "%lane") + "ld.shared.f32 %f1, [%r6];" + butterfly(16, 8, 4, 2, 1)

CASES = {
    "divergent-barrier": {
        "half of a known block": fires("error", around(when(HALF_OF_BLOCK, BARRIER)), block=256),
        "beside an assert": fires("error", around(when(HALF_OF_BLOCK, ASSERT + BARRIER)), block=256, before=RUNTIME),
        "beside a printf": fires(
            "error", around(when(HALF_OF_BLOCK, "call vprintf;" + BARRIER)), block=256, before=RUNTIME
        ),
        "a tree reduction": fires("error", around(halving(when(BELOW_COUNTER, BARRIER), 256)), block=256),
        "only if a parameter says so": fires(
            "warning", around(when(BY_PARAMETER, when(HALF_OF_BLOCK, BARRIER), label="M")), block=256
        ),
        "or a shared flag": fires(
            "warning",
            around(when(f"{HALF_OF_BLOCK} setp.gt.s32 %p2, %n, %m; or.pred %p1, %p1, %p2;", BARRIER)),
            block=256,
        ),
        "whole warps": fires("warning", around(when(ODD_WARP, BARRIER))),
        "each warp's data": fires("warning", around(loop(when(BY_WARP_DATA, BARRIER)))),
        "an atomic's result": fires(
            "warning", around(when("atom.global.add.u32 %r1, [%b], 1; setp.lt.u32 %p1, %r1, 9;", BARRIER))
        ),
        "a loop to a run-time bound": fires("warning", around(strided(BARRIER, "%n")), block=256),
        "a loop to an uneven bound": fires("error", around(strided(BARRIER, 600)), block=256),
        "two barriers with one cause": fires("warning", around(when(POSITIVE, BARRIER + BARRIER))),
        "in a callee": fires("warning", around(when(ODD, "call wait;")), before=WAITING),
        "guarded": fires("warning", around(f"{ODD} @%p1 {BARRIER}")),
        "an early return": fires("note", around(RETURN_AT_TAIL + BARRIER)),
        "warps in both arms": fires("warning", around(when(ODD_WARP, BARRIER + STORE, BARRIER)), block=256),
        "two names": fires("error", around(when(HALF_OF_BLOCK, LOOSE_BARRIER, "barrier.sync 1;")), block=256),
        "a count too large": fires("error", around(when(HALF_OF_BLOCK, "bar.sync 1, 256;")), block=256),
        "a count past the block": fires("error", around("bar.sync 1, 512;"), block=256),
        "a count and half of each warp": fires("error", around(when(ODD, "bar.sync 1, 256;")), block=256),
        "part of a block at a cluster sync": fires("error", around(when(HALF_OF_WARP, CLUSTER_SYNC)), block=256),
        "one block at a cluster sync": fires("warning", around(when(FIRST_BLOCK, CLUSTER_SYNC)), directives=PAIRS),
        "a return before a grid sync": fires("warning", around(RETURN_AT_TAIL + GRID_SYNC)),
        "one block at a grid sync": fires("warning", around(when(FIRST_BLOCK, GRID_SYNC))),
        "a count that leaves warps over": fires("warning", around("bar.sync 1, 96;"), block=256),
        "two counts": fires("warning", around(when(ODD_WARP, "bar.arrive 1, 128;", "bar.sync 1, 256;")), block=256),
        "one more in one arm": fires("warning", around(when(ODD_WARP, LOOSE_BARRIER * 2, LOOSE_BARRIER)), block=256),
        "each warp's count, in shared memory": fires("warning", around(when(in_slots("%r7"), BARRIER)), block=256),
        "one count, copied for each warp": fires("note", around(when(in_slots("0"), BARRIER)), block=256),
        "groups of two warps": silent(around("bar.sync 1, 64;"), block=256),
        "a count in a loop": silent(around(loop("bar.sync 1, 96;")), block=256),
        "two in each arm": silent(around(when(ODD_WARP, LOOSE_BARRIER * 2, LOOSE_BARRIER * 2)), block=256),
        "a loop in one arm": silent(around(when(ODD_WARP, LOOSE_BARRIER * 2, loop(LOOSE_BARRIER))), block=256),
        "after all agree": silent(
            around(when(POSITIVE + "bar.red.and.pred %p2, 0, %p1;", when("mov.pred %p1, %p2;", BARRIER), label="M"))
        ),
        "all of a smaller block": silent(around(when(HALF_OF_BLOCK, BARRIER)), block=128),
        "half of only some usual blocks": fires("note", around(when(HALF_OF_BLOCK, BARRIER))),
        "all of every usual block": silent(around(when("setp.lt.u32 %p1, %t, 512;", BARRIER))),
        "a loop by parameter around a vote": silent(
            around(loop(when(POSITIVE + "bar.red.or.pred %p1, 0, %p1;", BARRIER)))
        ),
        "by block": silent(around(when(ODD_BLOCK, BARRIER))),
        "by parameter": silent(around(when(BY_PARAMETER, BARRIER))),
        "after the join": silent(around(when(ODD, STORE) + BARRIER)),
        "after an assert": silent(around(ASSERT + BARRIER), before=RUNTIME),
        "a uniform loop": silent(around(loop(BARRIER))),
        "a loop to an even bound": silent(around(strided(BARRIER, 1024)), block=256),
        "a counter that stays above the block": silent(
            around(halving(when(BELOW_COUNTER, BARRIER), 1000, "setp.gt.u32 %p9, %r9, 200;")), block=128
        ),
        "a count that matches": silent(around(when(HALF_OF_BLOCK, "bar.sync 1, 128;")), block=256),
        "a count past a guessed block": silent(around("bar.sync 1, 512;")),
        "all but the first warp of a guessed block": silent(
            around(when("setp.ge.u32 %p1, %t, 32;", "bar.sync 1, 256;"))
        ),
        "a producer and a consumer": silent(
            around(when(ODD_WARP, "bar.arrive 1, 256;", "bar.sync 1, 256;")), block=256
        ),
        "a name for each half": silent(around("shr.u32 %r1, %t, 7; bar.sync %r1, 128;"), block=256),
        "a block's vote": silent(around(when(POSITIVE + "bar.red.or.pred %p1, 0, %p1;", BARRIER))),
        "a shared flag": silent(around(when("ld.shared.u32 %r1, [tile]; setp.ne.u32 %p1, %r1, 0;", BARRIER))),
        "a sum that every warp computes": silent(around(when(BLOCK_SUM + POSITIVE, BARRIER))),
        "a row of a run-time width": silent(around(when(loaded_by("div.u32 %r3, %i, %m;"), BARRIER))),
        "a row as wide as an odd block": silent(around(when(loaded_by("div.u32 %r3, %i, 96;"), BARRIER)), block=96),
        "both arms, not aligned": silent(around(when(ODD, LOOSE_BARRIER + STORE, LOOSE_BARRIER)), block=256),
        "a grid sync": silent(around(when(IN_BOUNDS, STORE) + GRID_SYNC)),
        "a grid sync by parameter": silent(around(when(BY_PARAMETER, GRID_SYNC))),
        "a cluster sync": silent(around(when(FIRST_BLOCK, STORE) + CLUSTER_SYNC), directives=PAIRS),
        "whole clusters": silent(
            around(when("mov.u32 %r1, %clusterid.x; setp.eq.u32 %p1, %r1, 0;", CLUSTER_SYNC)), directives=PAIRS
        ),
        "a bound that falls between clusters": silent(
            around(when("mov.u32 %r1, %ctaid.x; setp.lt.u32 %p1, %r1, 4;", CLUSTER_SYNC)), directives=PAIRS
        ),
        "two copies of one statement": silent(
            around(when(ODD_WARP, ONE_STATEMENT + BARRIER + STORE, ONE_STATEMENT + BARRIER)),
            before='.file 1 "k.cu"',
            block=256,
        ),
        "warps at two cluster syncs": silent(around(when(ODD_WARP, CLUSTER_SYNC + STORE, CLUSTER_SYNC))),
    },
    "divergent-warp-sync": {
        "half a warp": fires("error", around(when(HALF_OF_WARP, SHUFFLE)), block=256),
        "late in a tree reduction": fires(
            "error", around(halving(when(BELOW_COUNTER, "bar.warp.sync -1;"))), block=256
        ),
        "by data": fires("warning", around(when(POSITIVE, BALLOT + "st.global.u32 [%b], %r5;"))),
        "a threaded jump that brings one value either way": silent(around(threaded_jump(4))),
        "a threaded jump that brings two values": fires("warning", around(threaded_jump(0))),
        "a broadcast from a lane that is not proved uniform": silent(
            around(
                "{ .local .b32 pick; st.local.u32 [pick], %n; ld.local.u32 %r3, [pick]; }",
                "shfl.sync.idx.b32 %f1, %f1, %r3, 31, -1;",
                when(POSITIVE, BALLOT + "st.global.u32 [%b], %r5;"),
            )
        ),
        "a tail guard": fires("warning", around(when(IN_BOUNDS, SHUFFLE))),
        "an election": fires("error", around(when(ODD, "elect.sync _|%p2, -1;")), block=256),
        "reads a lane that returned": fires("note", around(RETURN_AT_TAIL + SHUFFLE)),
        "reads a lane that its data made return": fires("note", around(f"{POSITIVE} @%p1 ret;" + SHUFFLE)),
        "a mask that may fit a guessed block": fires("note", around("bar.warp.sync 0xffff;")),
        "own lane left out, under a tail guard": fires("warning", around(RETURN_AT_TAIL + shuffle("bfly", 1, 0x1F))),
        "reads outside a ballot": fires("warning", around(when(HALF_OF_WARP + BALLOT, shuffle(mask="%r5")))),
        "reads outside a ballot in a loop": fires(
            "warning",
            around(halving(when("setp.ge.u32 %p1, %lane, %r9;" + BALLOT, shuffle("up", "%r9", "%r5")), 16)),
        ),
        "reads outside the active lanes": fires(
            "warning", around(when(POSITIVE, "activemask.b32 %r4;" + shuffle(mask="%r4")))
        ),
        "every lane stores a short reduction": fires("warning", around(when(EIGHT_LANES, REDUCE_EIGHT))),
        "a width for a mask": fires("warning", around(shuffle("bfly", 1, 0x1F))),
        "arms with different masks": fires(
            "error", around(when(HALF_OF_WARP, "bar.warp.sync -1;", "bar.warp.sync 0xffff0000;")), block=256
        ),
        "lanes with different masks": fires(
            "warning", around(f"{HALF_OF_WARP} selp.b32 %r4, 0xffff, -1, %p1; bar.warp.sync %r4;")
        ),
        "half a warp at an mma": fires("error", around(when(HALF_OF_WARP, MMA)), block=128),
        "an ldmatrix in both arms": fires("error", around(when(ODD, LDMATRIX + STORE, LDMATRIX)), block=128),
        "a return before an stmatrix": fires("warning", around(RETURN_AT_TAIL + STMATRIX)),
        "a block of half a warp at an mma": fires("error", around(MMA), block=16),
        "whole warps": silent(around(when(ODD_WARP, SHUFFLE))),
        "whole warps at an mma": silent(around(when(ODD_WARP, LDMATRIX + MMA + STMATRIX))),
        "each warp's data": silent(around(when(BY_WARP_DATA, SHUFFLE + MMA))),
        "after a vote": silent(around(when(BY_VOTE, SHUFFLE))),
        "after a butterfly": silent(around(when(butterfly(16, 8, 4, 2, 1) + POSITIVE, SHUFFLE))),
        "after a butterfly in a loop": silent(around(halving(shuffle("bfly", "%r9"), 16), when(POSITIVE, SHUFFLE))),
        "a row of a run-time width": silent(around(when(loaded_by("div.u32 %r3, %i, %m;"), SHUFFLE))),
        "a floor division": silent(around(when(loaded_by(FLOOR_DIVISION), SHUFFLE))),
        "a number that no index is": silent(around(when("setp.ne.s32 %p1, %i, -2147483648;", SHUFFLE))),
        "the right mask": silent(around(when(HALF_OF_WARP, shuffle(mask=0xFFFF, clamp=15)))),
        "half-warps with their own data": silent(
            around(OWN_HALF, when(loaded_by("shr.u32 %r3, %t, 4;"), shuffle(mask="%r4", clamp=0x101F)))
        ),
        "a narrow mask under a signed remainder of the global index": silent(
            around(when("rem.s32 %r1, %i, WARP_SZ; setp.lt.u32 %p1, %r1, 8;", "bar.warp.sync 0xff;"))
        ),
        "a join whose sides bring one value": fires(
            "note",
            around(
                POSITIVE + BALLOT + "mov.u32 %r6, 0; setp.eq.u32 %p2, %r5, 0; @%p2 bra WRITE; mov.u32 %r6, 4;",
                "@%p1 bra JOIN; add.s32 %r6, %r6, 0; WRITE:" + STORE + "JOIN:",
                when("setp.ne.u32 %p1, %r6, 0;", "bar.warp.sync -1;" + STORE),
            ),
        ),
        "a count that each lane's flag picks, though invented flags agree": fires(
            "warning",
            around(
                loaded_by("mov.u32 %r3, %t;") + "selp.b32 %r6, %n, 0, %p1;",
                when("setp.gt.s32 %p1, %r6, 0;", "bar.warp.sync -1;" + STORE),
            ),
        ),
        "a narrow mask under a bound": silent(around(when("setp.lt.s32 %p1, %lane, %n;", "bar.warp.sync 0xff;"))),
        "the first lane stores a short reduction": silent(
            around(when(EIGHT_LANES, REDUCE_EIGHT + f"setp.eq.u32 %p2, %lane, 0; @!%p2 ret;{STORE} ret;"))
        ),
        "a select drops what was read outside": silent(
            around(
                when(
                    EIGHT_LANES,
                    "shfl.sync.down.b32 %f2, %f1, 4, 31, 0xff; setp.lt.u32 %p2, %lane, 4; selp.f32 %f1, %f2, %f1, %p2;",
                )
            )
        ),
        "a scan below a tail guard": silent(around(when(IN_BOUNDS + BALLOT, shuffle("up", 1, "%r5")))),
        "a tree reduction down to a warp": silent(
            around(halving(when(BELOW_COUNTER, "bar.warp.sync -1;"), 128, "setp.gt.u32 %p9, %r9, 16;")), block=256
        ),
        "both arms with one mask": silent(around(when(ODD, "bar.warp.sync -1;" + STORE, "bar.warp.sync -1;"))),
        "each arm with its own mask": silent(
            around(when(HALF_OF_WARP, "bar.warp.sync 0xffff;", "bar.warp.sync 0xffff0000;"))
        ),
        "activemask": silent(around(when(POSITIVE, "activemask.b32 %r4; vote.sync.ballot.b32 %r5, %p1, %r4;"))),
        "after a test that all are here": silent(
            around(when(POSITIVE, when("activemask.b32 %r4; setp.eq.u32 %p1, %r4, -1;", SHUFFLE), label="M"))
        ),
        "a pair under a bound": silent(around(when("setp.lt.s32 %p1, %lane, %n;", "bar.warp.sync 3;"))),
        "a shuffled ballot": silent(around(POSITIVE + BALLOT + "shfl.sync.idx.b32 %r6, %r5, 0, 31, %r5;")),
        "a shuffled full mask": silent(around("mov.b32 %r5, -1; shfl.sync.idx.b32 %r6, %r5, 0, 31, %r5;")),
        "by parameter": silent(around(when(BY_PARAMETER, SHUFFLE))),
        "by block": silent(around(when(ODD_BLOCK, SHUFFLE + MMA))),
        "a vote after a return": silent(around(RETURN_AT_TAIL + BALLOT)),
        "after a leader": silent(around(when(LEADER, STORE) + SHUFFLE)),
    },
}
