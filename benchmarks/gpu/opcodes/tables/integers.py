"""The integer, logic and bit instructions that sm_90 has, but for the video ones."""

from collections.abc import Iterator
from itertools import product

from benchmarks.gpu.opcodes.forms import Form, instruction, snippet
from benchmarks.gpu.opcodes.operands import Kind

WIDTHS = (16, 32, 64)
SIGNED = ("s16", "s32", "s64")
NUMBERS = ("u16", "u32", "u64", *SIGNED)
WORDS = ("u32", "s32")
BIT = Kind("bit", 32, tuple(range(32)), (lambda random: random.randrange(32),))
OFFSET = Kind("offset", 32, (0, 1, 2**32 - 1), (lambda random: random.randint(-20, 20) % 2**32,))
BYTE = Kind("byte", 32, (0, 1, 31, 32, 33, 63, 64, 65, 255), (lambda random: random.randrange(70),))


def arithmetic() -> Iterator[Form]:
    for opcode, name in product(("add", "sub", "mul.lo", "mul.hi", "div", "rem", "min", "max"), NUMBERS):
        yield instruction(f"{opcode}.{name}", name, name, name)
    for opcode, name in product(("mad.lo", "mad.hi", "sad"), NUMBERS):
        yield instruction(f"{opcode}.{name}", name, name, name, name)
    for letter, bits in product("us", (16, 32)):
        name, wide = f"{letter}{bits}", f"{letter}{2 * bits}"
        yield instruction(f"mul.wide.{name}", wide, name, name)
        yield instruction(f"mad.wide.{name}", wide, name, name, wide)
    for opcode, name in product(("abs", "neg"), SIGNED):
        yield instruction(f"{opcode}.{name}", name, name)
    for opcode in ("add.sat", "sub.sat", "min.relu", "max.relu"):
        yield instruction(f"{opcode}.s32", "s32", "s32", "s32")
    for opcode, name in (
        *product(("add", "min", "max"), ("u16x2", "s16x2")),
        *product(("min.relu", "max.relu"), ["s16x2"]),
    ):
        yield instruction(f"{opcode}.{name}", name, name, name)
    for half, name in product(("lo", "hi"), WORDS):
        yield instruction(f"mul24.{half}.{name}", name, name, name)
        yield instruction(f"mad24.{half}.{name}", name, name, name, name)
    for opcode, left, right in product(("dp4a", "dp2a.lo", "dp2a.hi"), WORDS, WORDS):
        yield instruction(f"{opcode}.{left}.{right}", "s32", left, right, "s32")
    for opcode in ("mad", "mad24"):
        yield instruction(f"{opcode}.hi.sat.s32", "s32", "s32", "s32", "s32")


def carries() -> Iterator[Form]:
    """One instruction sets the flag, the next is the one in question, and the last shows the flag."""
    opcodes = ["add.cc", "addc", "addc.cc", "sub.cc", "subc", "subc.cc"]
    opcodes += [
        f"{opcode}.{half}{flag}"
        for opcode, flag in (("mad", ".cc"), ("madc", ""), ("madc", ".cc"))
        for half in ("lo", "hi")
    ]
    for first, opcode, name in product(("add", "sub"), opcodes, (*WORDS, "u64", "s64")):
        sources = "a0, a1, a2" if opcode.startswith("mad") else "a0, a1"
        code = f"{first}.cc.{name} d0, a2, a3; {opcode}.{name} d1, {sources}; {first}c.{name} d2, 0, 0;"
        yield snippet(f"{opcode}.{name} after {first}.cc", code, [name] * 3, [name] * 4)


def logic() -> Iterator[Form]:
    for name in ("pred", "b16", "b32", "b64"):
        for opcode in ("and", "or", "xor"):
            yield instruction(f"{opcode}.{name}", name, name, name)
        for opcode in ("not", "mov") if name == "pred" else ("not", "mov", "cnot"):
            yield instruction(f"{opcode}.{name}", name, name)
    for opcode, bits in product(("shl.b", "shr.b", "shr.u", "shr.s"), WIDTHS):
        yield instruction(f"{opcode}{bits}", f"b{bits}", f"b{bits}", "u32")
    for direction, limit in product("lr", ("clamp", "wrap")):
        yield instruction(f"shf.{direction}.{limit}.b32", "b32", "b32", "b32", "u32")
    for table in (0x1A, 0x80, 0x96, 0xCA, 0xE8):
        yield snippet(f"lop3.b32 {table:#x}", f"lop3.b32 d0, a0, a1, a2, {table};", ["b32"], ["b32"] * 3)
    for joined in ("and", "or"):
        code = f"lop3.{joined}.b32 d0|d1, a0, a1, a2, 0x40, a3;"
        yield snippet(f"lop3.{joined}.b32", code, ["b32", "pred"], ["b32", "b32", "b32", "pred"])


def bit_fields() -> Iterator[Form]:
    for name in ("b32", "b64"):
        yield instruction(f"popc.{name}", "u32", name)
        yield instruction(f"clz.{name}", "u32", name)
        yield instruction(f"brev.{name}", name, name)
        yield instruction(f"bfi.{name}", name, name, name, BYTE, BYTE)
    for name in (*WORDS, "u64", "s64"):
        yield instruction(f"bfind.{name}", "u32", name)
        yield instruction(f"bfind.shiftamt.{name}", "u32", name)
        yield instruction(f"bfe.{name}", name, name, BYTE, BYTE)
        yield instruction(f"bfe.{name}", name, name, "u32", "u32", note="beyond 255")
    yield instruction("bfi.b32", "b32", "b32", "b32", "u32", "u32", note="beyond 255")
    yield instruction("bfi.b64", "b64", "b64", "b64", "u32", "u32", note="beyond 255")
    yield instruction("fns.b32", "b32", "b32", BIT, OFFSET)
    for limit in ("clamp", "wrap"):
        yield instruction(f"bmsk.{limit}.b32", "b32", "u32", "u32")
        for name in WORDS:
            yield instruction(f"szext.{limit}.{name}", name, name, "u32")
    for pattern in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"):
        yield instruction(f"prmt.b32{pattern}", "b32", "b32", "b32", "b32")


def comparisons() -> Iterator[Form]:
    for name in NUMBERS:
        for relation in ("eq", "ne", "lt", "le", "gt", "ge", *(("lo", "ls", "hi", "hs") if name[0] == "u" else ())):
            yield instruction(f"setp.{relation}.{name}", "pred", name, name)
        for relation, joined in (("lt", "and"), ("ge", "or"), ("ne", "xor")):
            opcode = f"setp.{relation}.{joined}.{name}"
            yield snippet(opcode, f"{opcode} d0|d1, a0, a1, !a2;", ["pred", "pred"], [name, name, "pred"])
        for result in ("u32", "f32", "f16", "bf16"):
            yield instruction(f"set.le.{result}.{name}", result, name, name)
        yield instruction(f"set.gt.xor.s32.{name}", "s32", name, name, "pred")


def moves() -> Iterator[Form]:
    for name in ("b16", "b32", "b64", "f32", "f64"):
        yield instruction(f"selp.{name}", name, name, name, "pred")
        for opcode, sign in (("slct", "s32"), ("slct", "f32"), ("slct.ftz", "f32")):
            yield instruction(f"{opcode}.{name}.{sign}", name, name, name, sign)
    for bits, count in ((32, 2), (64, 2), (64, 4), (128, 2), (128, 4)):
        sources = ", ".join(f"a{item}" for item in range(count))
        halves = [f"b{bits // 2}"] * 2
        code = f".reg .b{bits} whole; mov.b{bits} whole, {{{sources}}}; mov.b{bits} {{d0, d1}}, whole;"
        yield snippet(f"mov.b{bits} from {count} items", code, halves, [f"b{bits // count}"] * count)
    yield snippet("mov.b64 to 4 items", "mov.b64 {d0, d1, d2, d3}, a0;", ["b16"] * 4, ["b64"])


def conversions() -> Iterator[Form]:
    """The result's register is the widest, which shows how it is extended."""
    for result, source in product(("u8", "s8", *NUMBERS), repeat=2):
        yield instruction(f"cvt.{result}.{source}", "b64", source)
        widens = int(result[1:]) > int(source[1:]) and (result[0], source[0]) != ("u", "s")
        if not widens and result != source:
            yield instruction(f"cvt.sat.{result}.{source}", "b64", source)
    for item in ("u16", "s16"):
        yield instruction(f"cvt.pack.sat.{item}.s32", "b32", "s32", "s32")
    for item in ("u8", "s8", "u4", "s4", "u2", "s2"):
        yield instruction(f"cvt.pack.sat.{item}.s32.b32", "b32", "s32", "s32", "b32")


def forms() -> Iterator[Form]:
    for group in (arithmetic, carries, logic, bit_fields, comparisons, moves, conversions):
        yield from group()
