"""Branches, calls, variables and the driver's functions."""

import struct

import numpy as np
import pytest

from ptxlint.core.errors import InputError
from ptxlint.execute.binding import Device
from ptxlint.execute.order import order_blocks
from ptxlint.execute.translate import Linked
from ptxlint.ptx.reader import read_module
from tests.execute.support import Unwritten, compiled, launch, run_snippet

HEAD = ".version 8.0 .target sm_90 .address_size 64 "
STORE = "mul.wide.u32 %at, %t, 4; add.s64 %at, %at, %p0; st.global.u32 [%at], %v;"


def run(kernel, *arguments, **options):
    return launch(compiled("control.cu"), *arguments, kernel=kernel, **options)


def test_each_thread_of_a_ragged_grid_knows_its_index():
    ran = run("indices", Unwritten(12 * 45), grid=(2, 3, 2), block=(5, 3, 3))
    assert ran.arrays[0].tolist() == [1000 * block + thread for block in range(12) for thread in range(45)]
    assert (ran.execution.ending, ran.execution.finished_blocks, ran.execution.faults) == ("finished", 12, [])


def test_lanes_meet_again_after_a_loop_with_several_ways_round_and_out():
    _, steps, together = run("collatz", np.arange(1, 33, dtype=np.int32), Unwritten(32), Unwritten(32)).arrays
    assert steps[:7].tolist() == [0, 1, 7, 2, 5, 8, 16]
    assert set(together.tolist()) == {-1}


def test_lanes_recurse_to_different_depths():
    numbers = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144]
    assert run("recursion", Unwritten(32)).arrays[0].tolist() == [numbers[lane % 13] for lane in range(32)]


def test_endless_recursion_ends_the_launch():
    assert run("endless_recursion", np.zeros(2, np.int32), block=1).execution.ending == "stack-overflow"


def test_structs_and_pointers_to_the_stack_pass_through_calls():
    ran = run(
        "structs",
        struct.pack("<db5i", 10, 7, 1, 2, 3, 4, 5)[:9] + bytes(3) + struct.pack("<5i", 1, 2, 3, 4, 5),
        Unwritten(32),
    )
    assert ran.arrays[0].tolist() == [2 * (lane % 5 + 1) + 13 + 7 + lane % 2 + 1 for lane in range(32)]
    assert not ran.execution.faults


def test_calls_through_a_table_and_virtual_calls():
    expected = [(lane * lane if lane % 2 else 2 * lane) + (3000 if lane % 3 else 4000) for lane in range(32)]
    ran = run("pointers", Unwritten(32))
    assert (ran.arrays[0].tolist(), ran.execution.faults) == (expected, [])


def test_printf_with_initialised_tables():
    assert run("prints", -(1 << 40), block=2).printed.splitlines() == [
        " 0 even |+1.50 -1099511627776 0xff a 1.2e+03 %",
        " 1 odd  |-4.00 -1099511627776 0xff b 1.2e+03 %",
    ]


def test_a_failed_assertion_names_its_condition_and_thread():
    execution = run("asserts", 40, block=64).execution
    assert (execution.ending, execution.reason) == ("assert-failed", "threadIdx.x < limit")
    assert execution.ended_at.thread == 40
    assert run("asserts", 64, block=64).execution.ending == "finished"


@pytest.mark.parametrize(
    ("lacking", "reason"), [("frobnicate.u32 %v, 1;", "`frobnicate.u32`"), ("call elsewhere;", "`call elsewhere`")]
)
def test_what_the_executor_lacks_stops_only_a_launch_that_reaches_it(lacking, reason):
    body = f"setp.eq.u64 %skip, %p0, 0; @%skip bra END; {lacking} END: ret;"
    assert run_snippet(body, 0).execution.ending == "finished"
    execution = run_snippet(body, 1).execution
    assert (execution.ending, execution.reason) == ("unsupported", reason)


def test_a_jump_table():
    body = (
        "rem.u32 %case, %t, 3; T: .branchtargets A, B, A; brx.idx %case, T;"
        f"A: mov.u32 %v, 10; bra END; B: mov.u32 %v, 20; END: {STORE}"
    )
    assert run_snippet(body, Unwritten(32)).arrays[0][:4].tolist() == [10, 20, 10, 10]


def test_a_branch_is_counted_with_its_most_even_split():
    body = "setp.lt.u32 %low, %t, 40; @%low bra END; mov.u32 %v, 1; END: ret;"
    execution = run_snippet(body, block=96).execution
    [count] = [count for count in execution.counts if count.site.opcode == "bra"]
    assert (count.runs, count.lanes, count.splits, count.taken_runs, count.taken_lanes) == (3, 96, 1, 2, 40)
    assert (count.example_active, count.example_taken) == (0xFFFFFFFF, 0xFF)


def test_all_blocks_say_what_was_reached_and_a_few_are_counted():
    body = "mov.u32 %b, %ctaid.x; setp.ne.u32 %other, %b, 77; @%other ret; neg.s32 %v, %t; ret; abs.s32 %v, %t;"
    execution = run_snippet(body, grid=100, counted_blocks=4).execution
    reached = {site.opcode for site in execution.reached}
    assert "neg.s32" in reached
    assert "abs.s32" not in reached
    assert (execution.counted_blocks, execution.counts[0].runs) == (4, 4)


def test_a_register_keeps_its_value_round_a_loop_when_only_some_iterations_write_it():
    body = (
        "mov.u32 %i, 0; L: setp.eq.u32 %first, %i, 0; @%first mov.u32 %kept, 7; add.u32 %v, %kept, %i;"
        f"mul.lo.u32 %other, %i, 100; add.u32 %i, %i, 1; setp.lt.u32 %more, %other, 200; @%more bra L; {STORE}"
    )
    assert run_snippet(body, Unwritten(32)).arrays[0][0] == 9


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        (".global .u32 g[2][2] = {{1}, {2, 3}};", [1, 0, 2, 3]),
        (".global .b8 g[16] = {1, 1};", [257, 0, 0, 0]),
        (".global .f32 g[] = {1, 0f40000000, 0.5, -0.0};", [0x3F800000, 0x40000000, 0x3F000000, 0x80000000]),
        (".global .u16 other = 5, g[8] = {-1, 2};", [0x2FFFF, 0, 0, 0]),
    ],
)
def test_initialisers(declaration, expected):
    device = Device()
    module = device.load(Linked([read_module(HEAD + declaration, "k.ptx")]))
    assert list(struct.unpack("<4I", device.read(module.address_of("g"), 16))) == expected


def test_an_address_in_an_initialiser_may_come_byte_by_byte():
    masks = ", ".join(f"0xFF{'00' * byte}(generic(a)+4)" for byte in range(8))
    device = Device()
    module = device.load(Linked([read_module(f"{HEAD} .global .u32 a[2]; .global .u8 p[8] = {{{masks}}};", "k.ptx")]))
    assert int.from_bytes(device.read(module.address_of("p"), 8), "little") == module.address_of("a") + 4


def test_an_initialiser_that_is_too_long_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"k\.ptx:2: .* does not initialise 'g'"):
        Linked([read_module(HEAD + "\n.global .u32 g[1] = {1, 2};", "k.ptx")]).image()


def test_a_kernel_takes_no_register():
    with pytest.raises(InputError, match=r"k\.ptx:1: '\.reg a' cannot be a parameter of 'k'"):
        launch(HEAD + ".entry k(.reg .b32 a) { ret; }")


def test_a_body_may_declare_a_global_variable():
    body = f".global .u32 own[2] = {{3, 4}}; ld.global.u32 %v, [own+4]; {STORE}"
    assert run_snippet(body, Unwritten(32), head=".global .u32 own[2];").arrays[0][0] == 4


def test_modules_are_linked_by_name():
    kernel = (
        ".extern .global .u32 base; .extern .func (.reg .b32 r) f(.reg .b32 a); .global .u32 out;"
        ".entry k() { ld.global.u32 %b, [base]; call (%v), f, (%b); st.global.u32 [out], %v; }"
    )
    library = ".visible .global .u32 base = 20; .visible .func (.reg .b32 r) f(.reg .b32 a) { add.u32 r, a, a; ret; }"
    device = Device()
    module = device.load(Linked([read_module(HEAD + text, "k.ptx") for text in (kernel, library)]))
    execution = module.launch("k", block=(1, 1, 1))
    assert device.read(module.address_of("out"), 4) == struct.pack("<I", 40)
    assert {site.module for site in execution.reached} == {0, 1}


@pytest.mark.parametrize(
    ("successors", "order"),
    [
        ([[3, 1], [2], [], [2]], [0, 1, 3, 2]),
        ([[1], [2, 3], [], [1]], [0, 1, 3, 2]),
        ([[1], [2, 4], [1, 3], [1], []], [0, 1, 2, 3, 5, 4]),
        ([[1], [2], [1, 3], [1, 4], []], [0, 1, 2, 3, 4]),
        ([[1], [2], [2, 1]], [0, 1, 2, 3]),
    ],
    ids=[
        "a join after both arms",
        "a way out after the loop",
        "a continue after the loop's test",
        "an inner loop that shares the header",
        "a way back from an inner loop",
    ],
)
def test_the_order_of_blocks(successors, order):
    assert order_blocks(successors) == order
