"""Uses of `wmma`, `ldmatrix`, `stmatrix` and `cp.async` by one warp, and the pitches to run each at."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"
SHARED_BYTES = 32768
BITS = {"f16": 16, "bf16": 16, "s8": 8, "tf32": 32, "f32": 32, "s32": 32, "f64": 64}
SHAPES = {"m16n16k16": (16, 16, 16), "m8n32k16": (8, 32, 16), "m32n8k16": (32, 8, 16)}


class Probe(NamedTuple):
    opcode: str
    statements: str
    """The results are left in `%r0` and up, or in `%d0` and up."""
    pitches: tuple[int, ...]
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.opcode} {self.variant}".strip()


def kernel(runs: Sequence[tuple[Probe, int]], *, hides_pitch: bool) -> str:
    """One kernel that runs each probe at its pitch, with a barrier after each.

    `hides_pitch` adds a parameter to each pitch, which is passed as 0, so that ptxas cannot fold the addresses.
    """
    starts = "".join(f"add.u32 %r{k}, %sum, {k}; " for k in range(8))
    starts += "cvt.rn.f64.u32 %d0, %r0; cvt.rn.f64.u32 %d1, %r1;"
    folded = "".join(f"xor.b32 %sum, %sum, %r{k}; " for k in range(8))
    folded += "add.f64 %d0, %d0, %d1; cvt.rzi.u32.f64 %u, %d0; add.u32 %sum, %sum, %u;"
    steps = "\n".join(
        f"add.u32 %pitch, %zero, {pitch}; {starts}\n{probe.statements}\n{folded} bar.sync 0;" for probe, pitch in runs
    )
    return f"""{HEAD}.visible .entry probes(.param .u64 matrix, .param .u32 zero) {{
.reg .b32 %r<8>, %t, %zero, %pitch, %sum, %shared, %u, %v; .reg .f64 %d<2>; .reg .b64 %global, %w;
.shared .align 128 .b8 tile[{SHARED_BYTES}];
ld.param.u64 %global, [matrix]; {"ld.param.u32 %zero, [zero];" if hides_pitch else "mov.u32 %zero, 0;"}
mov.u32 %t, %tid.x; mov.u32 %sum, %t; mov.u32 %shared, tile;
{steps}
st.global.u32 [%global], %sum;
ret;
}}
"""


def _registers(count: int, prefix: str = "%r") -> str:
    return "{" + ", ".join(f"{prefix}{k}" for k in range(count)) + "}"


def _wmma() -> Iterator[Probe]:
    kinds = [(shape, sizes, ("f16", "bf16", "s8"), ("f16", "f32", "s32")) for shape, sizes in SHAPES.items()]
    kinds += [("m16n16k8", (16, 16, 8), ("tf32",), ("f32",)), ("m8n8k4", (8, 8, 4), ("f64",), ("f64",))]
    for (shape, (m, n, k), factors, sums), layout, space in product(kinds, ("row", "col"), ("shared", "global")):
        matrices = {"load.a": (m, k), "load.b": (k, n), "load.c": (m, n), "store.d": (m, n)}
        for action, (rows, columns) in matrices.items():
            is_factor = action[-1] in "ab"
            for element in factors if is_factor else sums:
                bits = BITS[element]
                count = 8 if is_factor and element == "f16" else rows * columns * bits // 32 // max(bits, 32)
                fragment = _registers(count, "%d" if bits == 64 else "%r")
                opcode = f"wmma.{action}.sync.aligned.{layout}.{shape}.{space}.{element}"
                operands = f"[%{space}], {fragment}" if action == "store.d" else f"{fragment}, [%{space}]"
                row_bytes = (columns if layout == "row" else rows) * bits // 8
                pitches = sorted(
                    {max(row_bytes, 16), *(each for each in (64, 128, 144, 160, 192) if each >= row_bytes)}
                )
                yield Probe(opcode, f"{opcode} {operands}, %pitch;", tuple(each * 8 // bits for each in pitches))


def _rows() -> Iterator[Probe]:
    for name, count, transposed in product(("ldmatrix", "stmatrix"), (1, 2, 4), ("", ".trans")):
        opcode = f"{name}.sync.aligned.m8n8.x{count}{transposed}.shared.b16"
        operands = f"{_registers(count)}, [%u]" if name == "ldmatrix" else f"[%u], {_registers(count)}"
        yield Probe(opcode, f"mad.lo.u32 %u, %t, %pitch, %shared; {opcode} {operands};", (16, 32, 64, 128, 144))
        # Each matrix is free of conflicts, but all lie in the same banks.
        stacked = "and.b32 %u, %t, 7; mad.lo.u32 %u, %u, 16, %shared; "
        stacked += "shr.u32 %v, %t, 3; mad.lo.u32 %u, %v, %pitch, %u;"
        if count > 1:
            yield Probe(opcode, f"{stacked} {opcode} {operands};", (0, 128, 256), "by matrix")


def _copies() -> Iterator[Probe]:
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        opcode = f"cp.async.{cache}.shared.global"
        pitches = tuple(sorted({size, 2 * size, 64, 128, 128 + size}))
        for side, to, start in (("destination", "%pitch", size), ("source", size, "%pitch")):
            addresses = f"mad.lo.u32 %u, %t, {to}, %shared; mad.wide.u32 %w, %t, {start}, %global;"
            copy = f"{opcode} [%u], [%w], {size}; cp.async.wait_all;"
            yield Probe(opcode, f"{addresses} {copy}", pitches, f"{size} bytes, strided {side}")


PROBES = {probe.name: probe for probe in (*_wmma(), *_rows(), *_copies())}
RUNS = [(probe, pitch) for probe in PROBES.values() for pitch in probe.pitches]
MISALIGNED = [
    (PROBES[name], pitch)
    for name, pitches in {
        "wmma.load.a.sync.aligned.row.m16n16k16.shared.f16": (65, 66, 68, 72),
        "wmma.load.b.sync.aligned.row.m16n16k16.shared.f16": (65, 68),
        "wmma.load.a.sync.aligned.row.m16n16k16.global.f16": (65, 66),
        "wmma.store.d.sync.aligned.row.m16n16k16.shared.f32": (17, 18),
        "wmma.store.d.sync.aligned.col.m16n16k16.shared.f32": (17,),
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16": (24,),
        "stmatrix.sync.aligned.m8n8.x4.shared.b16": (24,),
        "cp.async.cg.shared.global 16 bytes, strided destination": (20,),
        "cp.async.cg.shared.global 16 bytes, strided source": (20,),
    }.items()
    for pitch in pitches
]
"""Pitches on both sides of what the hardware accepts."""
