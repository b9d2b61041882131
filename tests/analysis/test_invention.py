"""What a case invents suits the use that the kernel has for it."""

import struct

import pytest

from ptxlint.analysis.cases.case import Case, Sizing
from ptxlint.analysis.facts import Provenance
from ptxlint.analysis.ir.inline import inline_calls
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.trials import Trials
from ptxlint.core.launch import Launch, Multiple
from ptxlint.execute.controls import Watch
from ptxlint.ptx.reader import read_module
from tests.support import HEAD, launched

OWN = "mul.wide.u32 %rd0, %t, 4; add.s64 %rd1, %a, %rd0; add.s64 %rd2, %b, %rd0;\n"


def operand(body, opcode, slot=1, case=None, **options):
    """What the first warp gives to the body's last instruction with this opcode."""
    subject = launched(body, **options)
    trials = subject.once(Trials)
    value = [value for value in subject.kernel.ssa.values if value.opcode.text == opcode and value.op != "part"][-1]
    trial = trials.watching(trials.of(case or Case()), {value: Watch()})
    assert trial.execution.ending == "finished"
    assert not [fault for fault in trial.execution.faults if getattr(fault, "kind", "") in ("wild", "null", "overrun")]
    return list(trial.probes(value)[-1].slots[slot])


def floats(lanes):
    return [struct.unpack("<f", struct.pack("<I", bits & 0xFFFFFFFF))[0] for bits in lanes]


def are_plausible(numbers):
    return len(set(numbers)) > 24 and all(1e-5 < abs(number) < 1.3 for number in numbers)


def test_untyped_bits_that_are_added_as_floats_are_floats():
    assert are_plausible(floats(operand(f"{OWN} ld.global.b32 %r1, [%rd1]; neg.f32 %f1, %r1;", "neg.f32")))


@pytest.mark.parametrize("use", ["neg.f32", "neg.s32"])
def test_the_use_may_come_after_shared_memory(use):
    body = f"""{OWN} ld.global.b32 %r1, [%rd1]; mov.u32 %r2, s; mad.lo.s32 %r3, %t, 4, %r2;
        st.shared.b32 [%r3], %r1; ld.shared.b32 %r4, [%r3]; {use} %r5, %r4;"""
    lanes = operand(body, use, before=".shared .b32 s[256];")
    assert are_plausible(floats(lanes)) if use == "neg.f32" else max(lanes) < 4096


def test_loaded_indices_are_distinct():
    lanes = operand(f"{OWN} ld.global.u32 %r1, [%rd1]; neg.s32 %r2, %r1;", "neg.s32")
    assert len(set(lanes)) == 32


def test_a_loaded_index_fits_the_array_that_it_is_for():
    body = f"{OWN} ld.global.u32 %r1, [%rd1]; mov.u32 %r2, s; mad.lo.s32 %r3, %r1, 4, %r2; red.shared.add.u32 [%r3], 1;"
    assert 32 <= max(operand(body, "mad.lo.s32", before=".shared .b32 s[64];")) < 64


@pytest.mark.parametrize("dividend", ["mov.u32 %r1, %n;", "add.s32 %r3, %n, %m; add.s32 %r1, %r3, -1;"])
@pytest.mark.parametrize(("sizing", "quotient"), [(Sizing.LARGE, 64), (Sizing.SMALL, 16), (Sizing.RAGGED, 1)])
def test_a_quotient_of_sizes_is_a_size(dividend, sizing, quotient):
    assert operand(f"{dividend} div.s32 %r2, %r1, %m; neg.s32 %r4, %r2;", "neg.s32", case=Case(sizing))[0] == quotient


def test_a_size_that_is_divided_by_a_product_still_fits_32_bits():
    body = "mul.lo.s32 %r1, %m, %m; div.s32 %r2, %n, %r1; neg.s32 %r4, %r2;"
    assert 2 <= operand(body, "neg.s32")[0] <= 16


def test_a_dividend_that_the_launch_gives_is_kept():
    launch = Launch((256, 1, 1), arguments=(None, None, None, 12, 4))
    assert operand("div.s32 %r2, %n, %m; neg.s32 %r4, %r2;", "neg.s32", launch=launch)[0] == 3


def test_a_parameter_that_picks_from_a_table_stays_within_it():
    body = "mov.u64 %rd1, table; mad.wide.s32 %rd2, %n, 4, %rd1; ld.const.u32 %r1, [%rd2+8]; neg.s32 %r2, %n;"
    assert operand(body, "neg.s32", before=".const .b32 table[10];")[0] == 7


def test_a_loaded_pointer_leads_to_memory():
    body = "mad.wide.u32 %rd1, %t, 8, %a; ld.global.u64 %rd2, [%rd1]; ld.global.f32 %f1, [%rd2+4]; neg.f32 %f2, %f1;"
    assert are_plausible(floats(operand(body, "neg.f32")))


def test_a_word_whose_high_field_is_used_has_one():
    assert len(set(operand(f"{OWN} ld.global.u32 %r1, [%rd1]; shr.u32 %r2, %r1, 16;", "shr.u32", slot=0))) > 24


def test_neighbours_that_bound_a_loop_ascend():
    body = f"""{OWN} ld.global.u32 %r1, [%rd1]; ld.global.u32 %r2, [%rd1+4]; sub.s32 %r3, %r2, %r1;
        L: add.s32 %r1, %r1, 1; setp.lt.s32 %p1, %r1, %r2; @%p1 bra L;"""
    assert all(0 < length <= 80 for length in operand(body, "sub.s32", slot=0))


def test_a_size_in_constant_memory_is_as_large_as_one_that_is_passed():
    lanes = operand("ld.const.u32 %r1, [size]; setp.lt.s32 %p1, %i, %r1;", "setp.lt.s32", 2, before=".const .u32 size;")
    assert lanes[0] > 8192


def test_a_shift_is_the_logarithm_of_a_size():
    assert 8192 <= operand("shl.b32 %r1, 1, %n;", "shl.b32", slot=0)[0] <= 32768


def test_a_byte_is_a_true_flag():
    body = "ld.param.u8 %h1, [k_param_4+1]; setp.ne.s16 %p1, %h1, 0;"
    assert operand(body, "setp.ne.s16")[0] == 1


@pytest.mark.parametrize("factors", [2, 3, 4, 5])
def test_a_product_of_sizes_does_not_wrap(factors):
    body = "mov.u32 %r1, %n;" + "mul.lo.s32 %r1, %r1, %m;" * (factors - 1)
    size, product = operand(body, "mul.lo.s32", slot=2)[0], operand(body, "mul.lo.s32", slot=0)[0]
    assert size ** (factors - 1) * 32 <= product < 1 << 31


def test_every_term_of_a_sum_counts_toward_a_product():
    terms = "mul.lo.s32 %r1, %n, %n; mad.lo.s32 %r2, %m, %m, %r1;"
    body = f"{terms} ld.param.u32 %r3, [k_param_5]; mul.wide.u32 %rd1, %r2, %r3;"
    assert operand(body, "mul.wide.u32", slot=0)[0] < 1 << 31


def test_a_size_is_tied_to_the_axis_that_it_is_compared_with():
    body = "mov.u32 %r1, %tid.y; setp.lt.s32 %p1, %t, %n; setp.lt.s32 %p2, %r1, %m; sub.s32 %r2, %n, %m;"
    assert operand(body, "sub.s32", slot=0, case=Case(Sizing.ONE_BLOCK), block=(32, 8, 1))[0] == 32 - 8


def test_what_the_launch_says_is_kept():
    launch = Launch((256, 1, 1), arguments=(None, None, None, 77), multiples=(Multiple(4, 1000),))
    body = "sub.s32 %r1, %n, %m;"
    assert operand(body, "sub.s32", launch=launch, case=Case(Sizing.TINY))[0] == 77
    assert operand(body, "sub.s32", slot=2, launch=launch, case=Case(Sizing.TINY))[0] == 1000


def test_an_array_of_pointers_in_a_struct_is_filled():
    text = f"""{HEAD} .entry k(.param .align 8 .b8 table[72]) {{
        mov.u32 %r1, %ctaid.x; mov.u64 %rd1, table; mad.wide.u32 %rd2, %r1, 8, %rd1;
        ld.param.u64 %rd3, [%rd2+8];
        st.global.u32 [%rd3], 1; ret; }}"""
    module = read_module(text, "k.ptx")
    subject = Launched(Kernel(inline_calls(module, module.kernels[0]), Provenance()), Launch(), (1, 1, 1))
    assert not subject.once(Trials).typical.execution.faults


def test_an_axis_that_the_kernel_never_reads_has_one_block():
    assert launched("st.global.u32 [%a], %i;").once(Trials).typical.launch.grid == (6, 1, 1)


def test_every_block_runs_where_they_wait_for_each_other():
    body = """mov.u32 %r1, %envreg2; mov.u32 %r2, %envreg1; mov.b64 %rd1, {%r1, %r2}; mov.u32 %r3, %nctaid.x;
        setp.ne.u32 %p1, %t, 0; @%p1 bra END; atom.add.u32 %r4, [%rd1], 1;
        WAIT: ld.volatile.u32 %r5, [%rd1]; setp.lt.u32 %p2, %r5, %r3; @%p2 bra WAIT; END: bar.sync 0;"""
    assert launched(body).once(Trials).typical.execution.ending == "finished"


def test_a_case_starts_from_a_variables_initial_value():
    body = "ld.global.u32 %r1, [count]; add.s32 %r2, %r1, 1; bar.sync 0; st.global.u32 [count], %r2;"
    case = Case(blocks=((0, 0, 0),))
    assert operand(body, "add.s32", case=case, before=".global .u32 count = 41;")[0] == 41
