"""Which lane and register each element of a matrix is loaded to, or stored from."""

from collections.abc import Iterator
from itertools import product

from benchmarks.gpu.opcodes.forms import Form, snippet

BITS = {"f16": 16, "bf16": 16, "s8": 8, "s4": 4, "b1": 1, "tf32": 32, "f32": 32, "s32": 32, "f64": 64}
SHAPES = [
    *((shape, ("f16", "bf16", "s8"), ("f16", "f32", "s32")) for shape in ((16, 16, 16), (8, 32, 16), (32, 8, 16))),
    ((16, 16, 8), ("tf32",), ("f32",)),
    ((8, 8, 4), ("f64",), ("f64",)),
    ((8, 8, 32), ("s4",), ("s32",)),
    ((8, 8, 128), ("b1",), ("s32",)),
]
LANE_WORDS = 16
"""Each warp has a tile of this many words for each lane, and no two of its words are equal."""

FILLED = " ".join(
    f"add.u32 word, lane, {32 * k}; mul.lo.u32 word, word, 0x9e3779b1; st.shared.u32 [own+{128 * k}], word;"
    for k in range(LANE_WORDS)
)
PREPARED = f"""
    .shared .align 128 .b32 tiles[{LANE_WORDS * 128}];
    .reg .b32 lane, shared, own, row, r<8>; .reg .b64 generic, w<2>;
    and.b32 lane, thread, 31; and.b32 word, thread, 96; mov.u32 shared, tiles;
    mad.lo.u32 shared, word, {4 * LANE_WORDS}, shared; mad.lo.u32 own, lane, 4, shared;
    cvt.u64.u32 generic, shared; cvta.shared.u64 generic, generic;
    xor.b32 row, lane, 5; mad.lo.u32 row, row, 48, shared;
    {FILLED}
    {" ".join(f"mad.lo.u32 r{k}, lane, 0x100010, {0x80010000 + k * 0x20002};" for k in range(8))}
    mov.b64 w0, {{r0, r1}}; mov.b64 w1, {{r2, r3}};
    bar.warp.sync -1;
"""
SHOWN = "bar.warp.sync -1; " + " ".join(f"ld.shared.u32 d{k}, [own+{128 * k}];" for k in range(LANE_WORDS))


def vector(prefix: str, count: int) -> str:
    return "{" + ", ".join(f"{prefix}{slot}" for slot in range(count)) + "}"


def load(opcode: str, count: int, address: str, bits: int = 32) -> Form:
    code = f"{PREPARED} {opcode} {vector('d', count)}, {address};"
    return snippet(opcode, code, [f"b{max(bits, 32)}"] * count, ["b32"], needs_warp=True)


def store(opcode: str, operands: str) -> Form:
    return snippet(opcode, f"{PREPARED} {opcode} {operands}; {SHOWN}", ["b32"] * LANE_WORDS, ["b32"], needs_warp=True)


def transfer(action: str, shape: tuple[int, int, int], layout: str, space: str, element: str) -> Form:
    """Lines in shared memory have a gap between them, and those at a generic address have the default stride."""
    m, n, k = shape
    rows, columns = {"load.a": (m, k), "load.b": (k, n)}.get(action, (m, n))
    bits = BITS[element]
    count = 8 if action[-1] in "ab" and element == "f16" else rows * columns * bits // 32 // max(bits, 32)
    length = columns if layout == "row" else rows
    stride = f", {length + 128 // bits if length * bits >= 128 else 128 // bits}" if space else ""
    opcode = f"wmma.{action}.sync.aligned.{layout}.m{m}n{n}k{k}{space}.{element}"
    address = "[shared]" if space else "[generic]"
    if action == "store.d":
        return store(opcode, f"{address}, {vector('w' if bits == 64 else 'r', count)}{stride}")
    return load(opcode, count, address + stride, bits)


def forms() -> Iterator[Form]:
    for (shape, factors, sums), layout, space in product(SHAPES, ("row", "col"), (".shared", "")):
        for action, element in (*product(("load.a", "load.b"), factors), *product(("load.c", "store.d"), sums)):
            if BITS[element] >= 8 or (action == "load.a") == (layout == "row"):
                yield transfer(action, shape, layout, space, element)
    for count, transposed in product((1, 2, 4), ("", ".trans")):
        qualifiers = f"sync.aligned.m8n8.x{count}{transposed}.shared.b16"
        yield load(f"ldmatrix.{qualifiers}", count, "[row]")
        yield store(f"stmatrix.{qualifiers}", f"[row], {vector('r', count)}")
    opcode = "movmatrix.sync.aligned.m8n8.trans.b16"
    yield snippet(opcode, f"{opcode} d0, a0;", ["b32"], ["b32"], needs_warp=True)
