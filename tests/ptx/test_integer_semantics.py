"""The analyses' integer semantics agree with the executor's, on edge cases and seeded random operands."""

import random
from itertools import product
from typing import get_args

import numpy as np
import pytest

from ptxlint.ptx.integers import HIGH_WORD, LANE_MASKS, PACK_WORDS, as_signed, semantics, shuffle_source
from ptxlint.ptx.opcodes import Name, opcode
from tests.execute.support import run_snippet

LANES = 256
NUMBERS = "s16 s32 s64 u16 u32 u64"
PATTERNS = "b16 b32 b64"
CONVERTED = f"s8 u8 {NUMBERS}"
FORMS = [
    ("add sub min max div rem", NUMBERS),
    ("add.cc sub.cc", "u32 s64"),
    ("abs neg", "s16 s32 s64"),
    ("mul mad", "lo hi", NUMBERS),
    ("mul mad", "wide", "s16 s32 u16 u32"),
    ("mul24 mad24", "lo hi", "s32 u32"),
    ("and or xor not", f"pred {PATTERNS}"),
    ("shl cnot", PATTERNS),
    ("shr", f"{PATTERNS} {NUMBERS}"),
    ("shf", "l r", "wrap clamp", "b32"),
    ("popc clz brev bfi", "b32 b64"),
    ("bfe bfind bfind.shiftamt", "s32 s64 u32 u64"),
    ("prmt", "b32"),
    ("cvt", CONVERTED, CONVERTED),
    ("setp", "eq ne lt le gt ge", NUMBERS),
    ("setp", "lo ls hi hs", "u16 u32 u64"),
    ("setp", "eq ne", PATTERNS),
]
OPCODES = [".".join(parts) for form in FORMS for parts in product(*(choices.split() for choices in form))]


def operand(generator, bits):
    """Half are edges, shift counts and the like. The register's bits above the operand's are random too."""
    if bits == 1:
        return generator.getrandbits(1)
    edges = (0, 1, -1, 1 << bits - 1, (1 << bits - 1) - 1, generator.randrange(70), generator.randrange(250, 300))
    number = generator.choice(edges) if generator.getrandbits(1) else generator.getrandbits(bits)
    return number % (1 << bits) | generator.getrandbits(64 - bits) << bits


def executed(instructions, rows):
    """Each thread finds one row in %a0, %a1 and so on, and gives %d."""
    columns = [np.array(column, np.uint64) for column in zip(*rows, strict=True)]
    loads = "".join(
        f"mad.wide.u32 %at, %t, 8, %p{number + 1}; ld.global.b64 %a{number}, [%at];" for number in range(len(columns))
    )
    body = f"{loads} {instructions}; mad.wide.u32 %at, %t, 8, %p0; st.global.b64 [%at], %d;"
    ran = run_snippet(body, np.zeros(len(rows), np.uint64), *columns, block=len(rows))
    assert ran.execution.ending == "finished", ran.execution.reason
    return ran.arrays[0].tolist()


def assert_agrees(operation, instructions):
    generator = random.Random(instructions)
    rows = [[operand(generator, type.bits) for type in operation.operand_types] for _ in range(LANES)]
    for row, result in zip(rows, executed(instructions, rows), strict=True):
        is_undefined = instructions.startswith(("div", "rem")) and operation.operand_types[1].read(row[1]) == 0
        expected = None if is_undefined else operation.result_type.read(result)
        assert operation.evaluate(row) == expected, (instructions, [hex(number) for number in row])


@pytest.mark.parametrize("name", sorted({opcode(text).name for text in OPCODES}))
def test_an_instruction_gives_what_the_executor_gives(name):
    for text in OPCODES:
        if opcode(text).name == name:
            operation = semantics(opcode(text))
            sources = ", ".join(f"%a{number}" for number in range(len(operation.operand_types)))
            assert_agrees(operation, f"{text} %d, {sources}")


def test_every_modelled_instruction_is_compared():
    modelled = {name for name in get_args(Name) if semantics(opcode(f"{name}.eq.lo.s32"))}
    assert modelled == {opcode(text).name for text in OPCODES}


def test_words_are_packed_and_unpacked_as_the_executor_does():
    assert_agrees(PACK_WORDS, "mov.b64 %d, {%a0, %a1}")
    assert_agrees(HIGH_WORD, "mov.b64 {_, %d}, %a0")


@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_a_shuffle_reads_the_lane_that_the_executor_reads(mode):
    generator, text = random.Random(mode), f"shfl.sync.{mode}.b32"
    rows = [(thread % 32, generator.getrandbits(7), generator.getrandbits(14)) for thread in range(LANES)]
    assert executed(f"{text} %d, %a0, %a1, %a2, -1", rows) == [shuffle_source(opcode(text), *row) for row in rows]


@pytest.mark.parametrize("register", LANE_MASKS)
def test_a_lane_mask_is_the_executors(register):
    assert executed(f"mov.u32 %d, {register}", [(0,)] * 32) == [LANE_MASKS[register](lane) for lane in range(32)]


@pytest.mark.parametrize(
    "text",
    ["add.sat.s32", "add.s16x2", "add.f32", "cvt.rn.bf16.s32", "cvt.rzi.s32.f32", "prmt.b32.f4e", "mul.wide.pred"],
)
def test_what_does_not_simply_wrap_is_not_modelled(text):
    assert semantics(opcode(text)) is None


def test_the_unwrapped_result_keeps_the_bits_that_overflow():
    multiply = semantics(opcode("mad.lo.s32"))
    assert multiply.unwrapped((1 << 16, 1 << 15, 3)) == (1 << 31) + 3
    assert multiply.evaluate((1 << 16, 1 << 15, 3)) == as_signed((1 << 31) + 3, 32) == 3 - (1 << 31)
    assert multiply.evaluate((1, 2)) is None
