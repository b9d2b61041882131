"""Faulty accesses, and what requests cost."""

import numpy as np
import pytest

from ptxlint.execute.results import BadAccess, UnwrittenRead
from tests.execute.support import Unwritten, compiled, launch, run_snippet

NUMBERS = np.arange(1, 1025, dtype=np.int32)


def run(kernel, *arguments, **options):
    return launch(compiled("memory.cu"), *arguments, kernel=kernel, **options)


def only(kind, ran):
    [fault] = [fault for fault in ran.execution.faults if isinstance(fault, kind)]
    return fault


@pytest.mark.parametrize(("shift", "thread", "offset", "times"), [(994, 30, 4096, 2), (-1, 0, -4, 1)])
def test_an_overrun_is_reported_and_loads_zero(shift, thread, offset, times):
    ran = run("gather", NUMBERS, Unwritten(32), 1, shift)
    fault = only(BadAccess, ran)
    assert (fault.kind, fault.actor.thread, fault.times, fault.wraps) == ("overrun", thread, times, [])
    assert (fault.region.offset, fault.region.size) == (offset, 4096)
    assert (ran.execution.ending, ran.arrays[1][thread], ran.arrays[1][5]) == ("finished", 0, 6 + shift)


def test_an_overrun_tells_where_its_index_wrapped():
    faults = run("gather", NUMBERS, Unwritten(32), 1 << 30, 0, block=3).execution.faults
    assert not faults[0].wraps
    fault = only(BadAccess, run("gather", NUMBERS, Unwritten(32), (1 << 31) - 1, 5, block=2))
    assert [wrap.left * wrap.right + wrap.addend for wrap in fault.wraps] == [(1 << 31) + 4]


@pytest.mark.parametrize(("pointer", "kind"), [(0, "null"), (0x7F12_3456_7000, "wild")])
def test_a_pointer_to_no_allocation(pointer, kind):
    fault = only(BadAccess, run("gather", pointer, Unwritten(32), 1, 0))
    assert (fault.kind, fault.region) == (kind, None)


def test_a_misaligned_load():
    fault = only(BadAccess, run("unaligned", NUMBERS, Unwritten(32)))
    assert (fault.kind, fault.actor.thread, fault.times) == ("misaligned", 1, 24)


def test_use_after_free():
    assert only(BadAccess, run("freed", Unwritten(32))).kind == "freed"


def test_an_overrun_of_a_shared_array_does_not_reach_its_neighbour():
    ran = run("two_tiles", Unwritten(32), 1, 1, shared_bytes=128)
    fault = only(BadAccess, ran)
    assert (fault.space, fault.action, fault.region.offset) == ("shared", "write", 128)
    assert "first" in fault.region.name
    assert ran.arrays[0][31] == 5


def test_the_launch_gives_the_dynamic_array_its_size():
    assert only(BadAccess, run("two_tiles", Unwritten(32), 0, 1, shared_bytes=124)).region.size == 124


def test_an_overrun_of_a_local_array():
    assert run("on_stack", Unwritten(32), 3).arrays[0][:4].tolist() == [1, 2, 3, 9]
    fault = only(BadAccess, run("on_stack", Unwritten(32), 4))
    assert (fault.space, fault.region.offset, fault.region.size) == ("local", 16, 16)


def test_an_unwritten_read():
    fault = only(UnwrittenRead, run("gather", Unwritten(64), Unwritten(32), 1, 3))
    assert (fault.space, fault.region.offset) == ("global", 12)


def test_an_unwritten_item_that_nothing_uses_is_no_fault():
    assert not run("fills_first_of_pairs", Unwritten(64), Unwritten(32)).execution.faults


@pytest.mark.parametrize(("stride", "taken", "ideal"), [(1, 4, 4), (0, 1, 1), (2, 8, 4), (32, 32, 4)])
def test_sectors(stride, taken, ideal):
    load = run("gather", NUMBERS, Unwritten(32), stride, 0).execution.traffic[0]
    assert (load.space, load.requests, load.taken, load.ideal) == ("global", 1, taken, ideal)
    assert load.worst.addresses[1] - load.worst.addresses[0] == 4 * stride


@pytest.mark.parametrize(
    ("kind", "step", "taken", "ideal"),
    [("u32", 4, 1, 1), ("u32", 0, 1, 1), ("u32", 8, 2, 1), ("u32", 128, 32, 1), ("u32", 132, 1, 1), ("u64", 8, 2, 2)],
)
def test_wavefronts(kind, step, taken, ideal):
    body = f"mov.u32 %a, tile; mad.lo.u32 %a, %t, {step}, %a; st.shared.{kind} [%a], 1;"
    [store] = run_snippet(body, head=".shared .align 8 .b8 tile[8192];").execution.traffic
    assert (store.space, store.taken, store.ideal) == ("shared", taken, ideal)


@pytest.mark.parametrize(
    ("atomic", "dtype", "start", "end"),
    [
        ("atom.global.add.u32 %v, [%p0], %t;", np.int32, 4, 500),
        ("sub.u32 %t, %t, 9; red.global.min.s32 [%p0], %t;", np.int32, 4, -9),
        ("sub.u32 %t, %t, 9; red.global.max.u32 [%p0], %t;", np.int32, 4, -1),
        ("atom.inc.u32 %v, [%p0], 9;", np.int32, 0, 2),
        ("atom.dec.u32 %v, [%p0], 9;", np.int32, 0, 8),
        ("add.u32 %next, %t, 1; atom.cas.b32 %v, [%p0], %t, %next;", np.int32, 5, 32),
        ("red.add.f64 [%p0], 0.25;", np.float64, 1, 9),
        ("red.add.noftz.f16 [%p0], 0x3C00;", np.float16, 2040, 2048),
        ("red.global.add.f32 [%p0], 0f00000001;", np.float32, 0, 0),
    ],
)
def test_atomics(atomic, dtype, start, end):
    ran = run_snippet(atomic, np.array([start], dtype))
    assert (ran.arrays[0][0], ran.execution.faults) == (end, [])
