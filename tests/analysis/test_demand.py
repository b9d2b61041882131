"""The model that turns counts into time."""

import pytest

from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.issue import division_slots, issue_slots
from ptxlint.analysis.cost.work import Work
from ptxlint.ptx.opcodes import opcode
from tests.rules.snippets import STORE, loop
from tests.support import launched

WARPS = 8


def load(stride, offset=0):
    return f"mul.wide.u32 %rd8, %i, {stride}; add.u64 %rd8, %a, %rd8; ld.global.f32 %f1, [%rd8+{offset}];\n"


def traffic_of_a_warp(body):
    made = launched(body)
    return [made.once(Work).traffic(access) * (1 / WARPS) for access in made.kernel.accesses]


@pytest.mark.parametrize(
    ("stride", "wavefronts", "sectors"),
    [(0, 1, 1 / WARPS), (4, 1, 4), (8, 2, 8), (12, 1, 12), (128, 32, 32), (132, 8, 32)],
    ids=["a broadcast", "adjacent", "two in a bank", "an odd stride", "one bank", "all banks, of 32 lines"],
)
def test_what_a_global_load_asks_for(stride, wavefronts, sectors):
    assert traffic_of_a_warp(load(stride) + STORE)[0] == Demand(0, wavefronts, sectors, sectors)


def test_l1_serves_a_sector_again_but_passes_each_store_on():
    stores = "st.global.f32 [%rd8], %f1;\nst.global.f32 [%rd8+4], %f1;"
    first_load, second_load, first_store, second_store = traffic_of_a_warp(load(8) + load(8, 4) + stores)
    assert first_load == first_store == Demand(0, 2, 8, 8)
    # A few sectors evict each other from the executor's cache.
    assert second_load.l2_sectors == second_load.dram_sectors < 0.5
    assert second_store.l2_sectors == 8
    assert second_store.dram_sectors < 0.5


def test_a_saving_is_worth_less_beside_a_busier_resource():
    part = Demand(slots=20)
    alone, streaming = Demand(slots=40), Demand(slots=40, dram_sectors=16)
    assert alone.time - alone.time_without(part) == 20
    assert 0 < streaming.time - streaming.time_without(part) < streaming.time_of(part) < 5


@pytest.mark.parametrize(
    ("cheaper", "dearer"),
    [
        ("mov.b32", "add.s32"),
        ("fma.rn.f32", "fma.rn.f64"),
        ("div.approx.f32", "div.rn.f32"),
        ("div.rn.f32", "div.rn.f64"),
        ("div.rn.f32", "rem.u32"),
        ("rem.u32", "rem.s32"),
        ("div.s32", "div.u64"),
        ("cvt.s64.s32", "cvt.f64.f32"),
    ],
)
def test_what_ptxas_expands_takes_more_slots(cheaper, dearer):
    assert issue_slots(opcode(cheaper)) < issue_slots(opcode(dearer))


def test_the_reciprocal_of_a_divisor_that_a_loop_keeps_is_not_counted_in_it():
    made = launched(loop("rem.u32 %r5, %r9, %n; add.u32 %r6, %r9, 1; rem.u32 %r5, %r5, %r6;"))
    kept, changing = map(division_slots, made.kernel.values_of("rem"))
    assert kept < changing == issue_slots(opcode("rem.u32"))
