"""Shuffles, votes, matches and reductions, in whole warps and in two halves that each name their own lanes."""

from collections.abc import Iterator
from itertools import product

from benchmarks.gpu.opcodes.forms import Form, snippet
from benchmarks.gpu.opcodes.operands import Kind

MEMBERS = {
    "warp": "mov.b32 word, -1;",
    "halves": "mov.u32 word, %laneid; and.b32 word, word, 16; shl.b32 word, 0xffff, word;",
}


def mostly_alike(name: str, bits: int) -> Kind:
    """Some warps agree, some have a few values, and in some only the highest bit differs."""
    draws = (
        lambda random: int(random.random() < 0.03),
        lambda random: int(random.random() > 0.03),
        lambda random: random.randrange(min(5, 1 << bits)),
        lambda random: random.getrandbits(1) << (bits - 1),
    )
    return Kind(name, bits, (), draws)


def collectives() -> Iterator[tuple[str, str, list[str], list[str | Kind]]]:
    for mode, negation in product(("all", "any", "uni"), ("", "!")):
        yield f"vote.sync.{mode}.pred", f"d0, {negation}a0", ["pred"], [mostly_alike("pred", 1)]
    yield "vote.sync.ballot.b32", "d0, a0", ["b32"], ["pred"]
    for bits in (32, 64):
        yield f"match.any.sync.b{bits}", "d0, a0", ["b32"], [mostly_alike(f"b{bits}", bits)]
        yield f"match.all.sync.b{bits}", "d0|d1, a0", ["b32", "pred"], [mostly_alike(f"b{bits}", bits)]
    for operation, name in (*product(("add", "min", "max"), ("u32", "s32")), *product(("and", "or", "xor"), ["b32"])):
        yield f"redux.sync.{operation}.{name}", "d0, a0", [name], [name]


def forms() -> Iterator[Form]:
    for (part, members), (opcode, operands, results, sources) in product(MEMBERS.items(), collectives()):
        code = f"{members} {opcode} {operands}, word;"
        yield snippet(f"{opcode} {operands} in {part}", code, results, sources, needs_warp=True)
    for mode in ("up", "down", "bfly", "idx"):
        opcode = f"shfl.sync.{mode}.b32"
        yield snippet(opcode, f"{opcode} d0|d1, a0, a1, a2, -1;", ["b32", "pred"], ["b32"] * 3, needs_warp=True)
        for width in (2, 8, 32):
            control = (32 - width) << 8 | (0 if mode == "up" else 31)
            code = f"{opcode} d0|d1, a0, a1, {control}, -1;"
            yield snippet(f"{opcode} of width {width}", code, ["b32", "pred"], ["b32"] * 2, needs_warp=True)
