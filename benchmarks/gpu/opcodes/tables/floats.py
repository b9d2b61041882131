"""The floating-point instructions that sm_90 has."""

from collections.abc import Iterator, Sequence
from itertools import product

from benchmarks.gpu.opcodes.forms import Bound, Form, instruction, snippet
from benchmarks.gpu.opcodes.operands import Kind, between

ROUNDINGS = (".rn", ".rz", ".rm", ".rp")
TO_INTEGER = (".rni", ".rzi", ".rmi", ".rpi")
FTZ = ("", ".ftz")
SAT = ("", ".sat")
RELU = ("", ".relu")
F16 = ("f16", "f16x2")
BF16 = ("bf16", "bf16x2")
INTEGERS = ("u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64")
RELATIONS = (".eq", ".ne", ".lt", ".le", ".gt", ".ge", ".equ", ".neu", ".ltu", ".leu", ".gtu", ".geu", ".num", ".nan")


def spellings(*parts: Sequence[str]) -> list[str]:
    return ["".join(choice) for choice in product(*parts)]


def uniform(opcodes: Sequence[str], types: Sequence[str], arity: int, bound: Bound | None = None) -> Iterator[Form]:
    for opcode, name in product(opcodes, types):
        yield instruction(f"{opcode}.{name}", name, *[name] * arity, bound=bound)


def flushing(name: str) -> Sequence[str]:
    return FTZ if name in ("f32", *F16) else ("",)


def arithmetic() -> Iterator[Form]:
    for names, arity in ((["add", "sub", "mul"], 2), (["fma", "mad"], 3)):
        yield from uniform(spellings(names, ROUNDINGS, FTZ, SAT), ["f32"], arity)
        yield from uniform(spellings(names, ROUNDINGS), ["f64"], arity)
    for names, arity in ((["div"], 2), (["rcp", "sqrt"], 1)):
        yield from uniform(spellings(names, ROUNDINGS, FTZ), ["f32"], arity)
        yield from uniform(spellings(names, ROUNDINGS), ["f64"], arity)
    yield from uniform(["add", "sub", "mul"], ["f32", "f64", *BF16], 2)
    yield from uniform(spellings(["add", "sub", "mul"], FTZ, SAT), F16, 2)
    yield from uniform(spellings(["fma.rn"], FTZ, [*SAT, ".relu"]), F16, 3)
    yield from uniform(spellings(["fma.rn"], RELU), BF16, 3)


def selections() -> Iterator[Form]:
    for name in ("f32", "f64", *F16, *BF16):
        yield from uniform(spellings(["abs", "neg"], flushing(name)), [name], 1)
        extras = [""] if name == "f64" else spellings(["", ".NaN"], ["", ".xorsign.abs"])
        yield from uniform(spellings(["min", "max"], flushing(name), extras), [name], 2)
    yield from uniform(["copysign"], ["f32", "f64"], 2)


def comparisons() -> Iterator[Form]:
    for test, name in product(("finite", "infinite", "number", "notanumber", "normal", "subnormal"), ("f32", "f64")):
        yield instruction(f"testp.{test}.{name}", "pred", name)
    for name in ("f32", "f64", "f16", "bf16"):
        for opcode in spellings(["setp"], RELATIONS, flushing(name)):
            yield instruction(f"{opcode}.{name}", "pred", name, name)
    for name in ("f32", "f64", "f16x2", "bf16x2"):
        for opcode in spellings(["setp.lt", "setp.geu"], [".and", ".or", ".xor"], flushing(name), [f".{name}"]):
            yield snippet(opcode, f"{opcode} d0|d1, a0, a1, !a2;", ["pred", "pred"], [name, name, "pred"])
    pairs = [*product(("u32", "s32", "f32", "f16", "bf16"), ("f32", "f64")), *product(("u16", "s32", "f16"), ["f16"])]
    pairs += [("u32", "bf16"), ("f16x2", "f16x2"), ("u32", "f16x2"), ("bf16x2", "bf16x2"), ("s32", "bf16x2")]
    for result, source in pairs:
        for ftz in ("",) if result == "bf16" else flushing(source):
            yield instruction(f"set.gt{ftz}.{result}.{source}", result, source, source)
            yield instruction(f"set.neu.xor{ftz}.{result}.{source}", result, source, source, "pred")


def converting(result: str, source: str, *qualifiers: Sequence[str], arity: int = 1) -> Iterator[Form]:
    for opcode in spellings(["cvt"], *qualifiers):
        yield instruction(f"{opcode}.{result}.{source}", result, *[source] * arity)


def conversions() -> Iterator[Form]:
    for integer, name in product(INTEGERS, ("f16", "bf16", "f32", "f64")):
        if name != "bf16" or integer not in ("u8", "s8"):
            yield from converting(integer, name, TO_INTEGER, FTZ if name == "f32" else [""])
            yield from converting(name, integer, ROUNDINGS)
    yield from converting("f32", "s32", [".rn.sat"])
    yield from converting("s32", "f32", [".rzi.sat"])
    for name in ("f16", "bf16", "f32", "f64"):
        yield from converting(
            name, name, ["", *TO_INTEGER], FTZ if name == "f32" else [""], [""] if name == "bf16" else SAT
        )
    for narrow, wide in (("f16", "f32"), ("bf16", "f32"), ("f16", "f64"), ("bf16", "f64"), ("f32", "f64")):
        qualifiers = (FTZ if "f32" in (narrow, wide) else [""], [""] if narrow == "bf16" else SAT)
        yield from converting(narrow, wide, ROUNDINGS, *qualifiers)
        yield from converting(wide, narrow, *qualifiers)
    yield from converting("f16", "bf16", ROUNDINGS)
    yield from converting("bf16", "f16", ROUNDINGS)
    for name in ("f16", "bf16"):
        yield from converting(name, "f32", [".rn", ".rz"], [".relu", ".satfinite", ".relu.satfinite"])
        yield from converting(f"{name}x2", "f32", [".rn", ".rz"], RELU, ["", ".satfinite"], arity=2)
    yield from converting("tf32", "f32", [".rna", ".rna.satfinite", ".rn", ".rz", ".rn.relu", ".rz.relu"])
    for name in ("e4m3x2", "e5m2x2"):
        yield from converting(name, "f32", [".rn.satfinite"], RELU, arity=2)
        yield from converting(name, "f16x2", [".rn.satfinite"], RELU)
        yield from converting("f16x2", name, [".rn"], RELU)


def approximations() -> Iterator[Form]:
    yield from uniform(spellings(["div.approx", "div.full"], FTZ), ["f32"], 2, Bound(2))
    yield from uniform(spellings(["rcp", "sqrt"], [".approx"], FTZ), ["f32"], 1, Bound(1))
    yield from uniform(spellings(["rsqrt", "ex2"], [".approx"], FTZ), ["f32"], 1, Bound(2))
    yield from uniform(spellings(["lg2.approx"], FTZ), ["f32"], 1, Bound(2, 2**-22))
    yield from uniform(spellings(["sin", "cos"], [".approx"], FTZ), ["f32"], 1, Bound(0, 2**-20.5))
    yield from uniform(["tanh.approx"], ["f32"], 1, Bound(2**8))
    yield from uniform(["tanh.approx"], [*F16, *BF16], 1, Bound(1))
    yield from uniform(["ex2.approx"], F16, 1, Bound(1))
    yield from uniform(["ex2.approx.ftz"], BF16, 1, Bound(1))
    yield from uniform(["rcp.approx.ftz", "rsqrt.approx.ftz"], ["f64"], 1, Bound(2**32))
    yield from uniform(["rsqrt.approx"], ["f64"], 1, Bound(1))
    yield instruction("ex2.approx.f32", "f32", between("f32", -155, 130), bound=Bound(2), note="over its range")
    for opcode, reach in product(("sin.approx.f32", "cos.approx.f32"), (1e2, 1e4, 1e6, 1e8)):
        yield instruction(opcode, "f32", between("f32", -reach, reach), bound=Bound(0, 2**-20.5), note=f"to {reach:g}")


def underflows() -> Iterator[Form]:
    """Results within a few places of the smallest normal, where it matters whether rounding or flushing comes first."""

    def around(exponent: int, name: str = "f32") -> Kind:
        return between(name, 2.0**exponent * (1 - 2**-21), 2.0**exponent * (1 + 2**-21))

    sources = {
        "mul{}.f32": [around(-63), around(-63)],
        "fma{}.f32": [around(-63), around(-64), around(-127)],
        "div{}.f32": [around(0), around(126)],
        "rcp{}.f32": [around(126)],
        "cvt{}.f32.f64": [around(-126, "f64")],
    }
    for (pattern, kinds), qualifiers in product(sources.items(), spellings(ROUNDINGS, FTZ)):
        yield instruction(pattern.format(qualifiers), "f32", *kinds, note="at underflow")


def forms() -> Iterator[Form]:
    for family in (arithmetic, underflows, selections, comparisons, conversions, approximations):
        yield from family()
