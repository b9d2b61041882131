from tests.rules.snippets import (
    BY_PARAMETER,
    IN_BOUNDS,
    LEADER,
    LOAD,
    LOAD_INTEGER,
    POSITIVE,
    STORE,
    address,
    fires,
    loop,
    silent,
    when,
)

BARRIER, WARP_SYNC = "bar.sync 0;\n", "bar.warp.sync -1;\n"
FIRST = "setp.eq.u32 %p1, %t, 0;"
MIRROR, NEIGHBOUR = "sub.s32 %r3, 255, %t;\n", "xor.b32 %r3, %t, 1;\n"
SMALL = ".shared .align 4 .b8 tile[1024];"
DYNAMIC = ".extern .shared .align 16 .b8 tile[];"


def at(index):
    return f"mov.u32 %r4, tile; mad.lo.s32 %r4, {index}, 4, %r4;\n"


def put(index="%t", data="%f1"):
    return at(index) + f"st.shared.f32 [%r4], {data};\n"


def get(index="%r3", into="%f1"):
    return at(index) + f"ld.shared.f32 {into}, [%r4];\n"


def count(index="0"):
    return at(index) + "atom.shared.add.u32 %r8, [%r4], 1;\n"


def copy(index="%t"):
    return address(1) + at(index) + "cp.async.ca.shared.global [%r4], [%rd1], 4; cp.async.commit_group;\n"


def wait(pending=0):
    return f"cp.async.wait_group {pending};\n"


def update(index, operation="add.f32 %f2, %f2, %f1"):
    return LOAD + address(4, "%b", index) + f"ld.global.f32 %f2, [%rd4];\n{operation};\nst.global.f32 [%rd4], %f2;\n"


def tree(step):
    halves = loop(
        when("setp.lt.u32 %p1, %t, %r9;", step, label="T") + BARRIER,
        "128",
        "shr.u32 %r9, %r9, 1;",
        "setp.ne.u32 %p9, %r9, 0;",
    )
    return halves + get("0") + STORE


ADD_PARTNER = "add.s32 %r3, %t, %r9;" + get("%r3", "%f2") + get("%t") + "add.f32 %f1, %f1, %f2;" + put()
EXCHANGE = LOAD + put() + BARRIER + MIRROR + get() + STORE
NEXT_TILE = "add.s32 %i, %i, 256;\n"
OTHER_BUFFER = "and.b32 %r5, %r9, 1; mad.lo.s32 %r6, %r5, 256, %t; xor.b32 %r3, %r6, 255;\n"
LOCK = "SPIN: atom.shared.cas.b32 %r8, [tile+4096], 0, 1; setp.ne.u32 %p2, %r8, 0; @%p2 bra SPIN;\n"
PAIR_BARRIER = "shr.u32 %r1, %t, 6; add.s32 %r1, %r1, 1; bar.sync %r1, 64;\n"
HALF_SYNC = "and.b32 %r1, %t, 16; shl.b32 %r1, 0xFFFF, %r1; bar.warp.sync %r1;\n"
OTHER_WARP, OTHER_HALF = "xor.b32 %r3, %t, 32;\n", "xor.b32 %r3, %t, 16;\n"
HUNDREDTH = "rem.u32 %r1, %r9, 100; setp.eq.u32 %p1, %r1, 0;"
BEYOND_THE_GRID = "mov.u32 %r1, %nctaid.x; setp.eq.u32 %p1, %r198, %r1;"
ADD = "add.f32 %f1, %f1, %f2;\n"
PUBLISHED = (
    when(FIRST, "st.shared.u32 [tile+4096], 0;", label="CLEAR")
    + BARRIER
    + when(FIRST, put("0") + "st.release.cta.shared.u32 [tile+4096], 1;", label="SET")
    + when("ld.acquire.cta.shared.u32 %r1, [tile+4096]; setp.eq.u32 %p1, %r1, 1;", get("0") + STORE)
)
SHIFT = LOAD + "ld.global.f32 %f2, [%rd1+4]; BETWEEN st.global.f32 [%rd1], %f2;"
ROW_AND_COLUMN = "mov.u32 %r5, %ctaid.y; mad.lo.s32 %r6, %r5, %m, %i;\n"
IN_FIRST_BLOCK = "setp.ne.u32 %p2, %r198, 0; @%p2 ret;\n"
LEADERS_ONLY = when(FIRST, update("0"))
ROWS = "mad.lo.s32 %r3, %r198, %n, %t; add.s32 %r3, %r3, %r9;\n"
KNOWN = {"block": 256}

CASES = {
    "shared-race": {
        "a load after another warp's store": fires("error", LOAD + put() + MIRROR + get() + STORE, **KNOWN),
        "the same, with a guessed block": fires("warning", LOAD + put() + BARRIER + put("%t", "%x") + get("0") + STORE),
        "the next round's store": fires("warning", loop(NEXT_TILE + EXCHANGE), **KNOWN),
        "lanes of one warp": fires("warning", LOAD + put() + NEIGHBOUR + get() + STORE, **KNOWN),
        "a warp sync between warps": fires("error", LOAD + put() + WARP_SYNC + MIRROR + get() + STORE, **KNOWN),
        "an atomic beside a store": fires("error", when(FIRST, put("0", "%x")) + count(), **KNOWN),
        "stores of different values": fires("warning", LOAD + put("0"), **KNOWN),
        "stores that data picks": fires("note", LOAD + when(POSITIVE, put("0")), **KNOWN),
        "a table that data indexes": fires(
            "warning", LOAD + LOAD_INTEGER + "and.b32 %r3, %r2, 255;" + put() + get() + STORE, **KNOWN
        ),
        "a copy that is not waited for": fires("error", copy() + wait(1) + BARRIER + MIRROR + get() + STORE, **KNOWN),
        "a wait after the barrier": fires("error", copy() + BARRIER + wait() + MIRROR + get() + STORE, **KNOWN),
        "under a mode that no invented value picks": fires(
            "warning", LOAD + when("setp.eq.u32 %p1, %m, 3;", put() + MIRROR + get() + STORE), **KNOWN
        ),
        "a count that data indexes": fires(
            "warning",
            LOAD_INTEGER + at("%r2") + "ld.shared.u32 %r5, [%r4]; add.s32 %r5, %r5, 1; st.shared.u32 [%r4], %r5;",
            **KNOWN,
        ),
        "a barrier for too few warps": fires("error", LOAD + put() + PAIR_BARRIER + MIRROR + get() + STORE, **KNOWN),
        "a sync of too few lanes": fires("warning", LOAD + put() + HALF_SYNC + OTHER_HALF + get() + STORE, **KNOWN),
        "one thread waits for all copies": fires(
            "error", copy() + when(FIRST, wait()) + BARRIER + MIRROR + get() + STORE, **KNOWN
        ),
        "a barrier that an invented argument skips": fires(
            "warning", LOAD + put() + when("setp.lt.s32 %p1, %n, 0;", BARRIER) + MIRROR + get() + STORE, **KNOWN
        ),
        "in every hundredth iteration": fires(
            "error",
            loop(
                NEXT_TILE + LOAD + when(HUNDREDTH, put() + MIRROR + get() + STORE + BARRIER),
                start="1",
                test="setp.lt.s32 %p9, %r9, 250;",
            ),
            **KNOWN,
        ),
        "the next round's store, in a long loop": fires(
            "warning",
            loop(NEXT_TILE + LOAD + put() + BARRIER + MIRROR + get() + STORE, step="add.s32 %r9, %r9, 16;"),
            **KNOWN,
        ),
        "rows of integers as wide as the block": fires(
            "warning",
            loop(
                "add.s32 %i, %i, %m;"
                + LOAD_INTEGER
                + "add.s32 %r2, %r2, 1;"
                + put(data="%r2")
                + BARRIER
                + MIRROR
                + get()
                + STORE
            ),
            **KNOWN,
        ),
        "a half of a word": fires(
            "error",
            LOAD_INTEGER
            + "mov.u32 %r4, tile; mad.lo.s32 %r4, %t, 2, %r4; st.shared.u16 [%r4], %r2;"
            + "ld.shared.u16 %r5, [tile]; st.global.u32 [%rd2], %r5;",
            **KNOWN,
        ),
        "a sum that data indexes": fires("note", LOAD + LOAD_INTEGER + get("%r2", "%f2") + ADD + put("%r2"), **KNOWN),
        "a mode that skips the barrier and the exchange": silent(
            LOAD + put() + when(BY_PARAMETER, BARRIER + MIRROR + get()) + STORE, **KNOWN
        ),
        "a block that no grid has": silent(LOAD + put() + when(BEYOND_THE_GRID, MIRROR + get() + STORE), **KNOWN),
        "the same table in every round": silent(loop(EXCHANGE), **KNOWN),
        "a barrier": silent(EXCHANGE, **KNOWN),
        "two barriers a round": silent(loop(NEXT_TILE + EXCHANGE + BARRIER), **KNOWN),
        "a double buffer": silent(
            loop(NEXT_TILE + LOAD + OTHER_BUFFER + put("%r6") + BARRIER + get() + STORE), **KNOWN
        ),
        "a tree": silent(LOAD + put() + BARRIER + tree(ADD_PARTNER), **KNOWN),
        "each thread's own": silent(loop(LOAD + put() + get("%t") + STORE), **KNOWN),
        "a warp sync": silent(LOAD + put() + WARP_SYNC + NEIGHBOUR + get() + STORE, **KNOWN),
        "warp syncs in both arms": silent(
            LOAD
            + NEIGHBOUR
            + when("and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, 1;", WARP_SYNC + get(), put() + WARP_SYNC)
            + STORE,
            **KNOWN,
        ),
        "one value": silent(put("0", "%x") + get("0") + STORE, **KNOWN),
        "atomics alone": silent(count(), **KNOWN),
        "a scatter": silent(LOAD + LOAD_INTEGER + put("%r2"), **KNOWN),
        "a scatter to few elements": silent(LOAD + LOAD_INTEGER + "and.b32 %r2, %r2, 1;" + put("%r2"), **KNOWN),
        "each thread's own slice, indexed by data": silent(
            LOAD + LOAD_INTEGER + "shl.b32 %r5, %t, 4; add.s32 %r3, %r5, %r2;" + put("%r5") + get() + STORE, **KNOWN
        ),
        "regions that a parameter parts": silent(
            LOAD + put() + "add.s32 %r3, %t, %n;" + put("%r3", "%x"), before=DYNAMIC, **KNOWN
        ),
        "the last element's thread": silent(LOAD + when("setp.eq.s32 %p1, %i, %n;", put("0")), **KNOWN),
        "sides that a parameter keeps apart": silent(LOAD + MIRROR + when(BY_PARAMETER, put(), get() + STORE), **KNOWN),
        "a copy that is waited for": silent(copy() + wait() + BARRIER + MIRROR + get() + STORE, **KNOWN),
        "a barrier for each pair of warps": silent(LOAD + put() + PAIR_BARRIER + OTHER_WARP + get() + STORE, **KNOWN),
        "a release and an acquire": silent(LOAD + PUBLISHED, **KNOWN),
        "a sync of each half of a warp": silent(LOAD + put() + HALF_SYNC + NEIGHBOUR + get() + STORE, **KNOWN),
        "a lock": silent(LOAD + when(LEADER, LOCK + put("0") + "atom.shared.exch.b32 %r8, [tile+4096], 0;"), **KNOWN),
    },
    "global-race": {
        "every thread": fires("error", update("0"), **KNOWN),
        "every block": fires("warning", update("%t")),
        "a maximum": fires("warning", update("0", "max.f32 %f2, %f2, %f1"), **KNOWN),
        "an index that the block loads": fires("warning", "ld.global.u32 %r3, [%c];" + update("%r3")),
        "each thread's own index": fires("note", address(2, "%c") + "ld.global.u32 %r3, [%rd2];" + update("%r3")),
        "a stencil in place": fires("warning", LOAD + "ld.global.f32 %f2, [%rd1+4]; st.global.f32 [%rd1], %f2;"),
        "blocks that differ only in y": fires("warning", ROW_AND_COLUMN + update("%i"), **KNOWN),
        "every block of a grid that is not known": fires("warning", LEADERS_ONLY, **KNOWN),
        "a shift across a barrier, in several blocks": fires("warning", SHIFT.replace("BETWEEN", BARRIER), **KNOWN),
        "a shift across a warp sync": fires("warning", IN_FIRST_BLOCK + SHIFT.replace("BETWEEN", WARP_SYNC), **KNOWN),
        "a shift across a barrier, in one block": silent(IN_FIRST_BLOCK + SHIFT.replace("BETWEEN", BARRIER), **KNOWN),
        "a shift by the threads that data picks": silent(
            LOAD + when(POSITIVE, "ld.global.f32 %f2, [%rd1+4]; st.global.f32 [%rd1], %f2;"), **KNOWN
        ),
        "a row for each block along y": silent(ROW_AND_COLUMN + update("%r6"), **KNOWN),
        "rows wider than an invented pitch": silent(
            loop(ROWS + update("%r3"), step="add.s32 %r9, %r9, 4608;", test="setp.lt.s32 %p9, %r9, %m;"),
            **KNOWN,
        ),
        "a pair a thread": silent(address(1, scale=8) + "ld.global.f32 %f2, [%rd1+4]; st.global.f32 [%rd1], %f2;"),
        "an invented stride for each block": silent(
            "mul.lo.s32 %r3, %r198, %n; mad.lo.s32 %r3, %t, %m, %r3;" + update("%r3"), **KNOWN
        ),
        "each thread's own element": silent(update("%i")),
        "each block's leader": silent(when(FIRST, update("%r198"))),
        "the grid's first thread": silent(when("setp.eq.u32 %p1, %i, 0;", update("0"))),
        "the last element's thread": silent(when("setp.eq.u32 %p1, %i, %n;", update("0"))),
        "one value": silent(update("0", "mul.f32 %f3, %x, 0f42000000; max.f32 %f2, %f2, %f3")),
        "the last block": silent(
            when(
                FIRST,
                "membar.gl; atom.global.add.u32 %r3, [%c], 1;"
                + when("setp.eq.u32 %p1, %r3, %n;", update("0"), label="M"),
            )
        ),
        "rows that a parameter keeps apart": silent(
            "mad.lo.s32 %r3, %r198, %n, %t;" + when("setp.lt.s32 %p1, %t, %n;", update("%r3"))
        ),
    },
    "out-of-bounds": {
        "a store past the end": fires("error", "add.s32 %r3, %t, 1;" + put("%r3"), before=SMALL, **KNOWN),
        "a load before the start": fires("warning", "add.s32 %r3, %t, -1;" + get() + STORE, **KNOWN),
        "under a tail guard": fires(
            "warning", "add.s32 %r3, %t, 1;" + when(IN_BOUNDS, put("%r3")), before=SMALL, **KNOWN
        ),
        "a long loop's last round": fires(
            "warning", loop(get("%r9") + STORE, test="setp.le.s32 %p9, %r9, 256;"), before=SMALL
        ),
        "an exact fit": silent(put(), before=SMALL, **KNOWN),
        "a long loop that fits": silent(loop(get("%r9") + STORE, test="setp.lt.s32 %p9, %r9, 256;"), before=SMALL),
        "a count that a parameter gives": silent(loop(put("%r9")), before=SMALL, **KNOWN),
        "threads that a parameter picks": silent(when("setp.lt.s32 %p1, %t, %n;", put()), before=SMALL, block=512),
        "an index from data": silent(LOAD_INTEGER + put("%r2"), before=SMALL, **KNOWN),
        "a smaller block would fit": silent(put(), before=".shared .align 4 .b8 tile[256];"),
        "dynamic memory of unknown size": silent(put(), before=DYNAMIC, **KNOWN),
    },
    "uninitialized-shared": {
        "half is written": fires(
            "error", when("setp.lt.u32 %p1, %t, 128;", put("%t", "%x")) + BARRIER + tree(ADD_PARTNER), **KNOWN
        ),
        "the last block": fires("warning", when(IN_BOUNDS, LOAD + put()) + BARRIER + tree(ADD_PARTNER), **KNOWN),
        "a counter that is not cleared": fires("error", count() + BARRIER + get("0") + STORE, **KNOWN),
        "all is written": silent(EXCHANGE, **KNOWN),
        "read and discarded": silent(
            "setp.lt.u32 %p1, %t, 8;"
            + when("", put("%t", "%x"))
            + BARRIER
            + get("%t")
            + "selp.f32 %f1, %f1, %x, %p1;"
            + STORE,
            **KNOWN,
        ),
        "the read has the same guard": silent(
            when(IN_BOUNDS, LOAD + put()) + BARRIER + when(IN_BOUNDS, get("%t") + STORE, label="M"), **KNOWN
        ),
        "written where data says": silent(LOAD + LOAD_INTEGER + put("%r2") + BARRIER + get("%t") + STORE, **KNOWN),
        "a count that a parameter gives": silent(LOAD + put() + BARRIER + loop(get("%r9") + STORE), **KNOWN),
        "written too late, which is a race": silent(MIRROR + get() + STORE + put(), **KNOWN),
    },
}
