"""Integer instructions. Where the ISA leaves a result open, the expected one is an H100's."""

import operator

import numpy as np
import pytest

from tests.execute.support import run_snippet

TYPES = [f"{letter}{bits}" for letter in "su" for bits in (16, 32, 64)]


def run(code, *sources):
    """One lane for each item of the sources, which `code` finds in %a, %b and %c. It gives %d."""
    columns = [np.array([value % 2**64 for value in source], np.uint64) for source in sources]
    loads = "".join(
        f"mad.wide.u32 %at, %t, 8, %p{number + 1}; ld.global.b64 %{name}, [%at];"
        for number, name in enumerate("abc"[: len(columns)])
    )
    body = f"{loads} {code}; mad.wide.u32 %at, %t, 8, %p0; st.global.b64 [%at], %d;"
    ran = run_snippet(body, np.zeros_like(columns[0]), *columns, block=len(columns[0]))
    assert ran.execution.ending == "finished", ran.execution.reason
    return ran.arrays[0].tolist()


def edge_pairs(name):
    bits = int(name[1:])
    least = -(2 ** (bits - 1)) if name[0] == "s" else 0
    edges = {least, least + 1, least + 2**bits - 1, least + 2 ** (bits - 1) - 1, least + 2**bits // 3, 0, 1, 7}
    return [(left, right) for left in edges for right in edges]


def quotient(left, right):
    return -1 if right == 0 else abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


@pytest.mark.parametrize("name", TYPES)
def test_arithmetic_wraps_and_division_never_traps(name):
    bits, pairs = int(name[1:]), edge_pairs(name)
    functions = {"add": operator.add, "sub": operator.sub, "mul.lo": operator.mul, "min": min, "max": max}
    functions["mul.hi"] = lambda left, right: left * right >> bits
    functions["div"] = quotient
    functions["rem"] = lambda left, right: left - quotient(left, right) * right if right else -1
    for opcode, function in functions.items():
        results = run(f"{opcode}.{name} %d, %a, %b", *zip(*pairs, strict=True))
        assert [result % 2**bits for result in results] == [function(*pair) % 2**bits for pair in pairs], opcode


@pytest.mark.parametrize("name", TYPES)
def test_comparisons_follow_the_sign_of_their_type(name):
    pairs = edge_pairs(name)
    for relation in ("eq", "ne", "lt", "le", "gt", "ge"):
        expected = [int(getattr(operator, relation)(*pair)) for pair in pairs]
        assert run(f"setp.{relation}.{name} %d, %a, %b", *zip(*pairs, strict=True)) == expected, relation
        combined = f"setp.eq.u32 %q, 0, 1; setp.{relation}.xor.{name} %q|%d, %a, %b, !%q"
        assert run(combined, *zip(*pairs, strict=True)) == expected, relation


@pytest.mark.parametrize(
    ("opcode", "sources", "expected"),
    [
        ("shl.b32", (1, 32), 0),
        ("shr.s32", (-8, 200), 0xFFFFFFFF),
        ("shr.u16", (0xFFFF8000, 15), 1),
        ("shf.l.wrap.b32", (0x80000000, 1, 33), 3),
        ("shf.r.clamp.b32", (5, 6, 33), 6),
        ("abs.s32", (-(2**31),), 0x80000000),
        ("add.sat.s32", (2**31 - 1, 5), 0x7FFFFFFF),
        ("max.relu.s16x2", (0xFFFF0002, 0xFFFE0001), 2),
        ("mad.wide.s32", (-2, 3, 2**40), 2**40 - 6),
        ("mul24.hi.s32", (0xFFFFFF, 1), 0xFFFFFFFF),
        ("sad.s32", (-3, 4, 10), 17),
        ("dp4a.s32.u32", (0xFF000102, 0xFF000304, 300), 56),
        ("dp2a.hi.u32.s32", (0x00020003, 0x05FF0000, 0), 7),
        ("popc.b32", (-1,), 32),
        ("clz.b64", (0,), 64),
        ("bfind.s32", (-1,), 0xFFFFFFFF),
        ("bfind.shiftamt.u32", (0x100,), 23),
        ("fns.b32", (0xAAAAAAAA, 3, -2), 1),
        ("brev.b32", (6,), 0x60000000),
        ("bfe.s32", (0x80000000, 28, 9), 0xFFFFFFF8),
        ("bfe.u32", (0xF0, 0x104, 4), 0xF),
        ("bfe.u64", (0xF0, 0x104, 4), 0),
        ("bmsk.clamp.b32", (30, 40), 0xC0000000),
        ("szext.wrap.s32", (8, 36), 0xFFFFFFF8),
        ("prmt.b32", (0x00008001, 0x7F000000, 0x7910), 0x7FFF8001),
        ("prmt.b32.b4e", (0x03020100, 0x07060504, 1), 0x06070001),
        ("slct.ftz.b32.f32", (1, 2, 0x80000001), 1),
        ("slct.b32.f32", (1, 2, 0x7FC00000), 2),
        ("cvt.s8.u32", (0x180,), 2**64 - 128),
        ("cvt.u32.s8", (0x80,), 0xFFFFFF80),
        ("cvt.sat.u8.s32", (-5,), 0),
        ("cvt.pack.sat.s8.s32.b32", (300, -300, 0x1234), 0x12347F80),
        ("vabsdiff4.u32.u32.u32.add", (0x01FF0005, 0x0300000A, 1), 263),
        ("vadd2.s32.s32.s32.sat", (0x7FFF8000, 0x0001FFFF, 0), 0x7FFF8000),
    ],
)
def test_one_instruction(opcode, sources, expected):
    operands = ", ".join(["%a", "%b", "%c"][: len(sources)])
    assert run(f"{opcode} %d, {operands}", *([source] for source in sources)) == [expected]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("bfi.b32 %d, %a, %b, 28, 8", 0x45667788),
        ("lop3.b32 %d, %a, %b, 0xffff, 0xe4", 0x55663344),
        ("mov.b32 {%x, %y}, %a; mov.b64 %d, {%y, %x, %x, %y}", 0x1122334433441122),
        ("mov.b64 %d, {%a, %b}; mov.b64 {%d, _}, %d", 0x11223344),
        ("vsub.s32.u32.u32 %d.b1, %a.b0, %b.b3, %a", 0x1122EF44),
        ("vmad.s32.u32.u32 %d, -%a.b3, %b.b3, 2000", 2000 - 0x11 * 0x55),
        ("vmax4.u32.u32.u32 %d.b20, %a.b0123, %b.b3333, 0", 0x00330011),
    ],
)
def test_fields_and_selectors(code, expected):
    assert run(code, [0x11223344], [0x55667788]) == [expected]


def test_each_lane_keeps_its_own_carry():
    left, right = [2**32 - 1, 5, 2**63, 2**32], [1, 6, 2**63 + 1, 2**32 - 1]
    halves = "mov.b64 {%a0, %a1}, %a; mov.b64 {%b0, %b1}, %b; CHAIN; mov.b64 %d, {%x, %y}"
    chains = {
        operator.add: "add.cc.u32 %x, %a0, %b0; addc.u32 %y, %a1, %b1",
        operator.sub: "sub.cc.u32 %x, %a0, %b0; subc.u32 %y, %a1, %b1",
        lambda a, b: (a % 2**32) ** 2 + b: "mad.lo.cc.u32 %x, %a0, %a0, %b0; madc.hi.u32 %y, %a0, %a0, %b1",
    }
    for function, chain in chains.items():
        expected = [function(*pair) % 2**64 for pair in zip(left, right, strict=True)]
        assert run(halves.replace("CHAIN", chain), left, right) == expected, chain


def test_a_subtraction_without_a_borrow_sets_the_carry():
    assert run("sub.cc.u32 %d, %a, %b; addc.u32 %d, 0, 0", [5, 3], [3, 5]) == [1, 0]


@pytest.mark.parametrize("instruction", ["add.u32 %d, %d, 100", "div.u32 %d, 100, 1", "mov.b32 %d, 100"])
def test_a_guard_keeps_the_other_lanes(instruction):
    guards = [lane % 3 == 0 or lane > 27 for lane in range(32)]
    results = run(f"mov.b32 %d, 0; setp.ne.u32 %q, %a, 0; @%q {instruction}", guards)
    assert results == [100 * guard for guard in guards]


def test_a_range_of_vector_registers_has_components():
    assert run(".reg .v2.b16 %v<2>; mov.b32 %v1, %a; mov.b32 %d, {%v1.y, %v1.x}", [0x11112222]) == [0x22221111]
