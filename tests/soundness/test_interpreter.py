"""The interpreter is the judge of the analysis, so it is held to results worked out from the ISA manual."""

import pytest

from ptxlint.toolchain.ptxas import assemble
from tests.soundness.arithmetic import encode, operation
from tests.soundness.generator import generate
from tests.soundness.interpreter import Launch, run

NAN = 0x7FC00000


def steps_of(body, block=(32, 1, 1)):
    lines = ["mov.u32 %t, %tid.x;", *(line.strip() for line in body.strip().split("\n"))]
    text = "\n".join([".visible .entry kernel()", *lines, "ret;"])
    steps, finished = run(text, Launch(block, (1, 1, 1), (0, 0, 0), {}))
    assert finished
    return steps


def results(body, register="%x", block=(32, 1, 1)):
    return [step.after[register] for step in steps_of(body, block) if register in step.after][-1]


def groups(body):
    """The sets of threads that reach the line which writes %here, in order."""
    return [step.threads for step in steps_of(body, (4, 1, 1)) if "%here" in step.after]


@pytest.mark.parametrize(
    ("opcode", "operands", "result"),
    [
        ("add.s32", (0x7FFFFFFF, 1), 0x80000000),
        ("mul.wide.s32", (0xFFFFFFFF, 4), 2**64 - 4),
        ("mul.wide.u32", (0xFFFFFFFF, 4), 0x3FFFFFFFC),
        ("mul.hi.s32", (0xFFFFFFFF, 4), 0xFFFFFFFF),
        ("div.s32", (2**32 - 7, 2), 2**32 - 3),
        ("rem.s32", (2**32 - 7, 2), 2**32 - 1),
        ("rem.u32", (5, 0), None),
        ("shl.b32", (1, 32), 0),
        ("shr.s32", (0x80000000, 99), 0xFFFFFFFF),
        ("bfe.s32", (0b1100, 2, 2), 0xFFFFFFFF),
        ("bfi.b32", (0b01, 0xFF, 2, 2), 0xF7),
        ("cvt.u64.s32", (0xFFFFFFFF,), 2**64 - 1),
        ("cvt.s64.u32", (0xFFFFFFFF,), 0xFFFFFFFF),
        ("cvt.sat.u32.s32", (0xFFFFFFFF,), 0),
        ("cvt.rzi.s32.f32", (encode(-1e20, "f32"),), 0x80000000),
        ("cvt.rni.s32.f32", (encode(2.5, "f32"),), 2),
        ("setp.lt.u32", (0xFFFFFFFF, 1), 0),
        ("setp.ne.f32", (NAN, 0), 0),
        ("setp.geu.f32", (NAN, 0), 1),
        ("max.f32", (NAN, 0x3F800000), 0x3F800000),
        ("mul.f32", (encode(1e30, "f32"),) * 2, 0x7F800000),
    ],
)
def test_arithmetic(opcode, operands, result):
    assert operation(opcode)(*operands) == result


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("shfl.sync.up.b32 %x, %t, 2, 0, -1;", [0, 1, *range(30)]),
        ("shfl.sync.down.b32 %x, %t, 2, 31, -1;", [*range(2, 32), 30, 31]),
        ("shfl.sync.bfly.b32 %x, %t, 1, 31, -1;", [lane ^ 1 for lane in range(32)]),
        ("shfl.sync.idx.b32 %x, %t, 3, 0x101F, -1;", [3] * 16 + [19] * 16),
        ("redux.sync.add.s32 %x, %t, -1;", [496] * 32),
        ("setp.lt.u32 %p, %t, 3;\nvote.sync.ballot.b32 %x, !%p, -1;", [0xFFFFFFF8] * 32),
        ("atom.global.add.u32 %x, [64], 1;", list(range(32))),
    ],
)
def test_collectives(instruction, expected):
    assert results(instruction) == expected


def test_a_shuffle_is_undefined_where_a_named_lane_is_elsewhere():
    body = "setp.gt.u32 %p, %t, 1;\n@%p {leave};\nshfl.sync.idx.b32 %x, %t, 1, 31, -1;\nEND:"
    assert results(body.format(leave="bra END")) == [None, None]
    assert results(body.format(leave="ret")) == [1, 1]


def test_threads_meet_at_the_first_common_block_wherever_it_is_written():
    body = """
        setp.eq.u32 %p, %t, 0;
        @%p bra LATE;
        JOIN:
        mov.u32 %here, 0;
        ret;
        LATE:
        bra JOIN;
    """
    assert groups(body) == [[0, 1, 2, 3]]


def test_threads_keep_to_one_iteration_and_meet_after_the_loop():
    body = """
        mov.u32 %i, 0;
        TOP:
        mov.u32 %here, 0;
        add.s32 %i, %i, 1;
        setp.gt.u32 %p, %i, %t;
        @%p bra END;
        setp.eq.u32 %p, %t, 2;
        @%p bra TOP;
        bra TOP;
        END:
        mov.u32 %here, 0;
    """
    assert groups(body) == [[0, 1, 2, 3], [1, 2, 3], [2, 3], [3], [0, 1, 2, 3]]


def test_ptxas_accepts_what_the_generator_writes():
    for seed in range(25):
        assert "kernel" in assemble(generate(seed).text).functions


def test_a_seed_gives_one_program():
    assert generate(7) == generate(7) != generate(8)
