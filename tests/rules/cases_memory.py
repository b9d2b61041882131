from tests.rules.snippets import (
    LEADER,
    LOAD,
    LOAD_INTEGER,
    ODD,
    POSITIVE,
    STORE,
    address,
    fires,
    loop,
    shared,
    silent,
    when,
    work,
)

STORE_BACK = "st.global.f32 [%rd1], %f2;"
FLAG = LOAD_INTEGER + "setp.ne.u32 %p1, %r2, 0;\n"
ROW = "mad.lo.s32 %r3, %i, %m, %r9;"
ARRAY = ".local .align 4 .b8 depot[512]; mov.u64 %rd5, depot;\n"
FILL = "".join(f"st.local.f32 [%rd5+{4 * k}], %x;\n" for k in range(128))
PER_WARP = "shr.u32 %r3, %i, 5;" + address(4, index="%r3")
HALVES = "shr.u32 %r3, %t, 4;"
ONE_IN_EIGHT = "and.b32 %r1, %r2, 7; setp.eq.u32 %p1, %r1, 0;"
GLOBAL_BYTES = "mul.wide.s32 %rd4, %i, {}; add.s64 %rd4, %a, %rd4;\n"


def fields(size, offsets, verb="ld", kind="f32"):
    """Of element `i`, which has `size` bytes."""
    pattern = "ld.global.{kind} %f{k}, [%rd4+{at}];\n" if verb == "ld" else "st.global.{kind} [%rd4+{at}], %x;\n"
    return GLOBAL_BYTES.format(size) + "".join(pattern.format(kind=kind, k=10 + at, at=at) for at in offsets)


def read(index="%i", scale=4):
    return address(4, index=index, scale=scale) + "ld.global.f32 %f1, [%rd4];\n"


def read_shared(index="%t", scale=4, kind="f32 %f1"):
    return shared(4, index, scale) + f"ld.shared.{kind}, [%r4];\n"


def hold(count):
    """So many values at once that they need as many registers."""
    loads = "".join(f"ld.volatile.global.f32 %f{k}, [%rd1+{4096 * k}];\n" for k in range(count))
    return address(1) + loads + "".join(f"st.volatile.global.f32 [%rd1+{4096 * k}], %f{k};\n" for k in range(count))


def accumulate(count):
    """A loop that updates so many sums."""
    loads = "".join(f"ld.volatile.global.f32 %f{k}, [%rd1+{4096 * k}];\n" for k in range(count))
    steps = "".join(f"fma.rn.f32 %f{k}, %f{k}, %x, %f{(k + 1) % count};\n" for k in range(count))
    stores = "".join(f"st.volatile.global.f32 [%rd1+{4096 * k}], %f{k};\n" for k in range(count))
    return address(1) + loads + loop(steps) + stores


def vector(size, offset=0):
    return GLOBAL_BYTES.format(size) + f"ld.global.v4.f32 {{%f1, %f2, %f3, %f4}}, [%rd4+{offset}];\n"


def tile_load(stride, matrix="a", element="f16", count=8):
    fragment = ", ".join(f"%r{20 + k}" for k in range(count))
    opcode = f"wmma.load.{matrix}.sync.aligned.row.m16n16k16.shared.{element}"
    return f"mov.u32 %r4, tile; {opcode} {{{fragment}}}, [%r4], {stride};\n"


def copy(pitch, source=16, rest=""):
    return shared(4, "%t", pitch) + GLOBAL_BYTES.format(source) + f"cp.async.cg.shared.global [%r4], [%rd4], 16{rest};"


ONE_MATRIX = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r20}, [%r4];"

CASES = {
    "split-access": {
        "two floats read": fires("note", fields(8, (0, 4))),
        "four floats written": fires("warning", fields(16, (0, 4, 8, 12), "st")),
        "four floats written, beside other work": fires("note", fields(16, (0, 4, 8, 12), "st") + work(4000)),
        "a stencil": silent(fields(4, (0, 4, 8))),
        "twelve bytes": silent(fields(12, (0, 4, 8))),
        "one field": silent(fields(8, (4,))),
        "already wide": silent(vector(16)),
        "under different conditions": silent(LOAD + fields(8, (0,), "st") + when(POSITIVE, fields(8, (4,), "st"))),
    },
    "misaligned-access": {
        "lanes 12 bytes apart": fires("error", vector(12), block=64),
        "past an aligned array": fires("error", shared(4, "%t", 8) + "ld.shared.f64 %fd1, [%r4+4];"),
        "past a pointer": fires("warning", vector(16, 4)),
        "a stride of 65 halves": fires("error", tile_load(65)),
        "an odd stride of a float accumulator": fires("error", tile_load(17, "c", "f32")),
        "a copy to padded rows": fires("error", copy(132), block=64),
        "a copy from packed rows": fires("error", copy(16, 12), block=64),
        "matrix rows 24 bytes apart": fires("error", shared(4, "%t", 24) + ONE_MATRIX, block=64),
        "in a counted loop": fires("error", loop(vector(12), test="setp.ne.s32 %p9, %r9, %n;"), block=64),
        "a stride of 72 halves": silent(tile_load(72)),
        "a run-time stride": silent(tile_load("%n")),
        "an even stride of a float accumulator": silent(tile_load(18, "c", "f32")),
        "an aligned copy": silent(copy(144), block=64),
        "a source that may be skipped": silent(copy(16, 12, ", %n"), block=64),
        "lanes that name no row": silent(
            "shr.u32 %r3, %lane, 3; mad.lo.s32 %r3, %lane, 16, %r3;" + shared(4, "%r3", 1) + ONE_MATRIX, block=64
        ),
        "the offset of a second address": silent(
            shared(4, "%t", 16) + "st.async.weak.shared::cluster.v4.b32 [%r4], {%t, %t, %t, %t}, [tile+8];", block=64
        ),
        "lanes that their data picks": silent(LOAD + when(POSITIVE, vector(4)), block=64),
        "aligned": silent(vector(16, 32)),
        "a run-time offset": silent("mad.lo.s32 %r3, %i, 4, %n;" + address(4, index="%r3") + vector(16).split("\n")[1]),
        "only the aligned lanes": silent(when("and.b32 %r1, %t, 3; setp.eq.u32 %p1, %r1, 0;", vector(4))),
        "behind a test": silent(when("and.b64 %rd9, %a, 15; setp.eq.u64 %p1, %rd9, 12;", vector(16, 4))),
    },
    "uncoalesced-access": {
        "a constant stride": fires("warning", read(scale=8)),
        "a row a thread": fires("warning", loop(ROW + read("%r3"))),
        "a tile of halves": fires("note", tile_load("%n").replace("shared", "global").replace("[%r4]", "[%a]")),
        "a tile of floats": silent(tile_load("%n", "c", "f32").replace("shared", "global").replace("[%r4]", "[%a]")),
        "a bare increment": fires("note", "mul.lo.s32 %r3, %i, %m;" + read("%r3")),
        "a few threads, once, beside other work": fires(
            "note", when("setp.lt.u32 %p1, %t, 12;", read(scale=64)) + work(400)
        ),
        "every other element, where data picks the lanes": fires(
            "note", LOAD + when("setp.gt.f32 %p1, %f1, -0.5;", loop(read(scale=8)))
        ),
        "rows, where data picks the lanes": fires("warning", LOAD + when(POSITIVE, loop(ROW + read("%r3")))),
        "slots from an atomic": fires("note", "atom.global.add.u32 %r3, [%b], 1;" + read("%r3", 36)),
        "a small index of data": silent(LOAD_INTEGER + "and.b32 %r3, %r2, 1;" + read("%r3")),
        "consecutive slots from an atomic": silent("atom.global.add.u32 %r3, [%b], 1;" + read("%r3")),
        "a gather": fires("note", LOAD_INTEGER + read("%r2")),
        "a sparse row": fires(
            "warning",
            LOAD_INTEGER + "ld.global.u32 %r3, [%rd2+4];" + loop(read("%r9"), "%r2", test="setp.lt.s32 %p9, %r9, %r3;"),
        ),
        "a walk down a tree": fires(
            "note",
            LOAD_INTEGER
            + loop(address(4, index="%r2") + "ld.global.u32 %r2, [%rd4];", test="setp.ne.s32 %p9, %r2, 0;"),
        ),
        "rows from a first one that an argument gives": fires(
            "warning", "add.s32 %r1, %i, %n;" + when("setp.lt.s32 %p1, %r1, 1024;", loop(ROW + read("%r3")))
        ),
        "rows that end before a total": fires(
            "warning", "mul.lo.s32 %r1, %i, %m;" + when("setp.lt.s32 %p1, %r1, %n;", loop(ROW + read("%r3")))
        ),
        "a gather that few lanes make": fires("note", LOAD_INTEGER + when(ONE_IN_EIGHT, read("%r2"))),
        "adjacent": silent(read()),
        "rows past the end of the data": silent(when("setp.ge.s32 %p1, %i, %n;", loop(ROW + read("%r3")))),
        "adjacent doubles that data picks": silent(LOAD + when(POSITIVE, read(scale=8).replace("f32 %f1", "f64 %fd1"))),
        "every fourth vector": silent(when("and.b32 %r1, %t, 3; setp.eq.u32 %p1, %r1, 0;", vector(16))),
        "adjacent where data lets few in": silent(LOAD_INTEGER + when(ONE_IN_EIGHT, read())),
        "a broadcast": silent(read("%n")),
        "an offset": silent("add.s32 %r3, %i, 3;" + read("%r3")),
        "a permutation": silent("xor.b32 %r3, %i, 21;" + read("%r3")),
        "reversed": silent("sub.s32 %r3, %n, %i;" + read("%r3")),
        "a column a thread": silent(loop("mad.lo.s32 %r3, %r9, %m, %i;" + read("%r3"))),
        "a leader": silent(when(LEADER, read(scale=4096))),
        "idle lanes": silent(when(ODD, read())),
        "every field": fires("note note note", fields(12, (0, 4, 8))),
        "every field, in rows of whole warps": fires(
            "note note note", "mov.u32 %r3, %tid.y; mad.lo.s32 %i, %r3, %m, %t;" + fields(12, (0, 4, 8)), block=(32, 4)
        ),
        "a split element": silent(fields(16, (0, 4, 8, 12))),
        "a small table": silent(LOAD_INTEGER + "and.b32 %r3, %r2, 15;" + read("%r3")),
    },
    "bank-conflict": {
        "a column": fires("warning", read_shared("%lane", 128)),
        "every other word": fires("warning", read_shared(scale=8)),
        "a run-time stride": fires("note", "mul.lo.s32 %r3, %t, %m;" + read_shared("%r3")),
        "a padded tile in a narrow block": fires(
            "note",
            "mov.u32 %r3, %tid.y; mad.lo.s32 %r3, %t, 17, %r3;" + loop(read_shared("%r3")),
            block=(16, 16),
        ),
        "the gaps of a padding": fires("note", "shr.u32 %r3, %t, 3; add.s32 %r3, %r3, %t;" + loop(read_shared("%r3"))),
        "two doubles that halves of a warp share": fires("warning", loop(HALVES + read_shared("%r3", 128, "f64 %fd1"))),
        "two doubles in other banks": silent(loop(HALVES + read_shared("%r3", 136, "f64 %fd1"))),
        "three words apart": silent(read_shared(scale=12)),
        "every other word, where data picks the lanes": fires("note", LOAD + when(POSITIVE, read_shared(scale=8))),
        "doubles in a part of each half-warp": fires(
            "note", when("and.b32 %r1, %t, 8; setp.eq.u32 %p1, %r1, 0;", read_shared(scale=8, kind="f64 %fd1"))
        ),
        "a table": fires("note", LOAD_INTEGER + read_shared("%r2")),
        "adjacent": silent(read_shared()),
        "a broadcast": silent(read_shared("%n")),
        "adjacent, where data picks the lanes": silent(LOAD + when(POSITIVE, read_shared())),
        "padded": silent(read_shared("%lane", 132)),
        "swizzled": silent("xor.b32 %r3, %lane, 5; mad.lo.s32 %r3, %lane, 32, %r3;" + read_shared("%r3")),
        "adjacent doubles": silent(read_shared(scale=8, kind="f64 %fd1")),
        "merged floats": silent(read_shared(scale=8) + "ld.shared.f32 %f2, [%r4+4];"),
        "a leader": silent(when(LEADER, read_shared("%lane", 128))),
    },
    "atomic-contention": {
        "a float": fires("warning", LOAD + "red.global.add.f32 [%b], %f1;", ptxas="on"),
        "a float in shared memory": fires("warning", LOAD + "red.shared.add.f32 [tile], %f1;", ptxas="on"),
        "a counter for each warp": fires("warning", PER_WARP + "red.global.add.u32 [%rd4], %t;", ptxas="on"),
        "where data decides": fires("note", LOAD + when(POSITIVE, "red.global.add.f32 [%b], %f1;")),
        "after some work": fires("warning", LOAD + loop(work(64)) + "red.global.add.f32 [%b], %f1;"),
        "on a block's own total, after some work": fires(
            "note",
            LOAD + loop(work(256)) + address(4, "%b", "%r198") + "red.global.add.f32 [%rd4], %f1;",
        ),
        "an integer that ptxas combines": silent(LOAD_INTEGER + "red.global.add.u32 [%c], %r2;", ptxas="on"),
        "an integer, without ptxas": silent(LOAD_INTEGER + "red.global.max.s32 [%c], %r2;"),
        "a count in shared memory": silent("red.shared.add.u32 [tile], 1;", ptxas="on"),
        "one lane of each warp": silent(LOAD + when(LEADER, "red.global.add.f32 [%b], %f1;")),
        "an address for each lane": silent(LOAD + "red.global.add.f32 [%rd1], %f1;"),
        "a histogram": silent(LOAD_INTEGER + address(4, index="%r2") + "red.global.add.f32 [%rd4], %x;"),
        "a histogram of two bins": silent(
            LOAD_INTEGER + "and.b32 %r3, %r2, 1;" + address(4, index="%r3") + "red.global.add.f32 [%rd4], %x;"
        ),
        "a lock": silent("atom.global.exch.b32 %r3, [%b], 1;"),
    },
    "select-store": {
        "a select": fires("warning", LOAD + FLAG + "selp.f32 %f2, %x, %f1, %p1; st.global.f32 [%rd1], %f2;"),
        "in shared memory": fires(
            "note",
            shared(4, "%t")
            + "ld.shared.f32 %f1, [%r4];"
            + FLAG
            + "selp.f32 %f2, %x, %f1, %p1; st.shared.f32 [%r4], %f2;",
        ),
        "sixty selects": fires(
            "warning", LOAD + FLAG + "selp.f32 %f1, %x, %f1, %p1;" * 60 + "st.global.f32 [%rd1], %f1;"
        ),
        "a branch around the load": fires(
            "warning",
            FLAG
            + address(1)
            + "mov.f32 %f1, %x;"
            + when("", "ld.global.f32 %f1, [%rd1];")
            + "st.global.f32 [%rd1], %f1;",
        ),
        "an update": silent(
            LOAD + FLAG + "add.f32 %f3, %f1, %x; selp.f32 %f2, %f3, %f1, %p1; st.global.f32 [%rd1], %f2;"
        ),
        "a clamp": fires("note", LOAD + "max.f32 %f2, %f1, %x; st.global.f32 [%rd1], %f2;"),
        "a ReLU": silent(LOAD + "max.f32 %f2, %f1, 0f00000000; st.global.f32 [%rd1], %f2;"),
        "a running maximum": fires(
            "warning", LOAD + address(2, "%b") + "ld.global.f32 %f3, [%rd2]; max.f32 %f2, %f1, %f3;" + STORE_BACK
        ),
        "a maximum that decays": silent(
            LOAD + "mul.f32 %f3, %f1, %x; max.f32 %f2, %f1, %f3; st.global.f32 [%rd1], %f2;"
        ),
        "a step of a reduction": silent(LOAD + "ld.global.f32 %f3, [%rd1+4096]; max.f32 %f2, %f1, %f3;" + STORE_BACK),
        "another array": silent(LOAD + FLAG + "selp.f32 %f1, %x, %f1, %p1;" + STORE),
        "another element": silent(LOAD + FLAG + "selp.f32 %f2, %x, %f1, %p1; st.global.f32 [%rd1+4], %f2;"),
        "a conditional store": silent(address(1) + FLAG + "@%p1 st.global.f32 [%rd1], %x;"),
    },
    "redundant-load": {
        "after a store": fires("note", LOAD + STORE + "ld.global.f32 %f2, [%rd1];"),
        "across a barrier": silent(LOAD + STORE + "bar.sync 0; ld.global.f32 %f2, [%rd1];"),
        "volatile": silent(LOAD + STORE + "ld.volatile.global.f32 %f2, [%rd1];"),
        "another element": silent(LOAD + STORE + "ld.global.f32 %f2, [%rd1+4];"),
    },
    "local-memory": {
        "a run-time index": fires(
            "warning", ARRAY + FILL + loop(address(6, "%rd5", "%r9") + "ld.local.f32 %f1, [%rd6];" + STORE), ptxas="on"
        ),
        "too large for registers": fires(
            "note",
            ARRAY.replace("512", "4096")
            + FILL.replace("%x", "%t")
            + loop(address(6, "%rd5", "%r9") + "ld.local.f32 %f1, [%rd6];" + STORE),
            ptxas="on",
        ),
        "a large array, beside other work": fires(
            "note",
            ARRAY.replace("512", "256")
            + FILL.partition("st.local.f32 [%rd5+256]")[0].replace("%x", "%t")
            + loop(address(6, "%rd5", "%r9") + "ld.local.f32 %f1, [%rd6];" + work(200) + STORE),
            ptxas="on",
        ),
        "small enough to be promoted, without ptxas": fires(
            "note",
            ARRAY.replace("512", "32")
            + FILL.partition("st.local.f32 [%rd5+32]")[0]
            + loop(address(6, "%rd5", "%r9") + "ld.local.f32 %f1, [%rd6];" + STORE),
        ),
        "never used, without ptxas": silent(ARRAY + LOAD + STORE),
        "only written": silent(ARRAY + FILL + LOAD + STORE, ptxas="on"),
        "constant indices": silent(ARRAY + FILL + "ld.local.f32 %f1, [%rd5+8];" + STORE, ptxas="on"),
        "a constant index in a loop": silent(ARRAY + FILL + loop("ld.local.f32 %f1, [%rd5+8];" + STORE), ptxas="on"),
        "never used": silent(ARRAY + LOAD + STORE, ptxas="on"),
    },
    "register-spill": {
        "in a loop, under a cap": fires("warning", accumulate(64), ptxas="on", directives=".maxnreg 32"),
        "behind the kernel's own traffic": fires("note", hold(100), ptxas="on", directives=".maxnreg 32"),
        "in a loop, within the cap": silent(accumulate(8), ptxas="on", directives=".maxnreg 32"),
        "with no cap": silent(hold(100), ptxas="on"),
        "within the cap": silent(hold(8), ptxas="on", directives=".maxnreg 32"),
    },
}
