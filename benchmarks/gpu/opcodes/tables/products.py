"""`mma`, `mma.sp` and `wmma.mma`. Each warp computes one product, and each eight warps have their own sort of data."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from random import Random

from benchmarks.gpu.opcodes.forms import Form, snippet
from benchmarks.gpu.opcodes.operands import Kind

Draw = Callable[[Random], int]
FIELDS = {
    "f16": (5, 10),
    "bf16": (8, 7),
    "tf32": (8, 23),
    "f32": (8, 23),
    "f64": (11, 52),
    "e4m3": (4, 3),
    "e5m2": (5, 2),
}
"""The bits of the exponent and of the fraction."""
BITS = {"s32": 32, "s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1} | {
    name: 1 + sum(sizes) for name, sizes in FIELDS.items()
}
BYTES = [*product(("s8", "u8"), repeat=2)]
NIBBLES = [*product(("s4", "u4"), repeat=2)]
SMALL_FLOATS = [*product(("e4m3", "e5m2"), repeat=2)]


def float_draws(name: str, is_sum: bool) -> list[Draw]:
    exponent_bits, fraction_bits = FIELDS[name]
    bias, top = (1 << exponent_bits - 1) - 1, (1 << exponent_bits) - 1

    def near(centre: int, reach: int, zeros: float = 0, specials: float = 0) -> Draw:
        def draw(random: Random) -> int:
            exponent = min(max(bias + centre + random.randint(-reach, reach), 0), top - 1)
            magnitude = exponent << fraction_bits | random.getrandbits(fraction_bits)
            if random.random() < specials:
                magnitude = top << fraction_bits | random.choice((0, 0, 1, (1 << fraction_bits) - 1))
            return random.getrandbits(1) << BITS[name] - 1 | (0 if random.random() < zeros else magnitude)

        return draw

    small, large = (-bias, bias - 1) if is_sum else (-bias // 2 - 2, bias // 2 - 1)
    usual = [near(0, 0), near(0, 1), near(0, 3), near(0, 3, zeros=float(is_sum)), near(0, 7), near(0, 14)]
    sparse = [near(0, 7, zeros=0.5), near(0, 7, zeros=0.8), near(0, bias, zeros=0.9), near(0, 3, 0.3, specials=0.03)]
    tiny = [near(small, 3), near(small - 4, 3, zeros=0.7), near(-bias, 2, zeros=0.5), near(-bias, bias, zeros=0.7)]
    return [*usual, *sparse, *tiny, near(large, 2), near(12 if is_sum else 0, 3)]


@cache
def register_of(name: str, is_sum: bool = False) -> Kind:
    bits = BITS[name]

    def filled(draw: Draw) -> Draw:
        return lambda random: sum(draw(random) << position for position in range(0, 32, bits))

    if name in FIELDS:
        return Kind(f"{name} cells", max(bits, 32), (), tuple(map(filled, float_draws(name, is_sum))))
    near_limit = (lambda random: 2**31 + random.randint(-(1 << random.randrange(18)), 1 << random.randrange(18)),)
    return Kind(f"{name} cells", 32, (), (lambda random: random.getrandbits(32), *near_limit[:is_sum]))


@cache
def metadata_of(name: str) -> Kind:
    pairs = (0x4, 0xE) if name == "tf32" else (0x4, 0x8, 0x9, 0xC, 0xD, 0xE)
    return Kind("metadata", 32, (), (lambda random: sum(random.choice(pairs) << shift for shift in range(0, 32, 4)),))


def multiply(
    opcode: str, shape: tuple[int, int, int], types: tuple[str, ...], suffix: str = "", selector: int | None = None
) -> Form:
    """`opcode` has a place for the shape. The types are those of D, A, B and C."""
    m, n, k = shape
    cells = [m * n, m * k // (1 if selector is None else 2), n * k, m * n]
    counts = [count * BITS[name] // max(BITS[name], 32) // 32 for count, name in zip(cells, types, strict=True)]
    named = types
    if opcode.startswith("wmma") and types[1] == "f16":
        counts[1:3], named = [8, 8], types[::3]
    elif shape == (8, 8, 4) and types[1] == "f16":
        counts = [4 * count if count else 2 for count in counts]
    sources = [register_of(types[place], place == 3) for place in (1, 2, 3) for _ in range(counts[place])]
    names = iter([*(f"d{slot}" for slot in range(counts[0])), *(f"a{slot}" for slot in range(len(sources)))])
    operands = ["{" + ", ".join(next(names) for _ in range(count)) + "}" for count in counts]
    if selector is not None:
        operands += [f"a{len(sources)}", str(selector)]
        sources.append(metadata_of(types[1]))
    opcode = opcode.format(f"m{m}n{n}k{k}") + "".join(f".{name}" for name in named) + suffix
    results = [register_of(types[0], True)] * counts[0]
    return snippet(opcode, f"{opcode} {', '.join(operands)};", results, sources, needs_warp=True)


def dense() -> Iterator[Form]:
    mma = "mma.sync.aligned.{}.row.col"
    for k, factor, total in (*product((8, 16), ["f16"], ("f16", "f32")), *product((8, 16), ["bf16"], ["f32"])):
        yield multiply(mma, (16, 8, k), (total, factor, factor, total))
    for k in (4, 8):
        yield multiply(mma, (16, 8, k), ("f32", "tf32", "tf32", "f32"))
    for k, factors, total in product((16, 32), SMALL_FLOATS[:2] + SMALL_FLOATS[3:], ("f16", "f32")):
        yield multiply(mma, (16, 8, k), (total, *factors, total))
    for shape, rounding in (
        *product([(8, 8, 4)], (".rz", ".rm", ".rp")),
        *product([(16, 8, 4), (16, 8, 8), (16, 8, 16)], [""]),
    ):
        yield multiply(mma + rounding, shape, ("f64",) * 4)
    for k, mixes in ((16, BYTES), (32, NIBBLES)):
        for shape, factors in product(((8, 8, k), (16, 8, k), (16, 8, 2 * k)), mixes):
            yield multiply(mma + (".satfinite" if factors[0][0] == "s" else ""), shape, ("s32", *factors, "s32"))
    for shape, operation in product(((8, 8, 128), (16, 8, 128), (16, 8, 256)), ("and", "xor")):
        yield multiply(mma, shape, ("s32", "b1", "b1", "s32"), f".{operation}.popc")
    for layouts, (result, addend) in product(("row.col", "col.row"), (("f16", "f16"), ("f32", "f16"), ("f32", "f32"))):
        yield multiply("mma.sync.aligned.{}." + layouts, (8, 8, 4), (result, "f16", "f16", addend))


def sparse() -> Iterator[Form]:
    mma = "mma.sp::ordered_metadata.sync.aligned.{}.row.col"
    for factor, total, k in (("f16", "f32", 16), ("f16", "f16", 16), ("bf16", "f32", 16), ("tf32", "f32", 8)):
        yield multiply(mma, (16, 8, k), (total, factor, factor, total), selector=3)
        yield multiply(mma, (16, 8, 2 * k), (total, factor, factor, total), selector=1)
    for factor, k in (("s8", 32), ("u4", 64)):
        yield multiply(mma, (16, 8, k), ("s32", factor, factor, "s32"), selector=1)
        yield multiply(mma, (16, 8, 2 * k), ("s32", factor, factor, "s32"), selector=0)
    yield multiply(mma, (16, 8, 64), ("f32", "e4m3", "e5m2", "f32"), selector=0)


def opaque() -> Iterator[Form]:
    wmma = "wmma.mma.sync.aligned.row.col.{}"
    for shape in ((16, 16, 16), (8, 32, 16), (32, 8, 16)):
        for result, addend in product(("f16", "f32"), repeat=2):
            yield multiply(wmma, shape, (result, "f16", "f16", addend))
        yield multiply(wmma.replace("row.col", "col.row"), shape, ("f32", "bf16", "bf16", "f32"))
        yield multiply(wmma, shape, ("s32", "s8", "s8", "s32"), ".satfinite")
    yield multiply(wmma.replace("row.col", "col.row"), (16, 16, 16), ("f32", "f16", "f16", "f32"))
    yield multiply(wmma, (16, 16, 8), ("f32", "tf32", "tf32", "f32"))
    yield multiply(wmma, (8, 8, 4), ("f64",) * 4)
    yield multiply(wmma, (8, 8, 32), ("s32", "s4", "s4", "s32"))
    yield multiply(wmma.replace("mma.sync", "mma.xor.popc.sync"), (8, 8, 128), ("s32", "b1", "b1", "s32"))


def forms() -> Iterator[Form]:
    for group in (dense, sparse, opaque):
        yield from group()
