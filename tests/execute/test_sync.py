"""Barriers, collectives, waits, and the races that remain without them."""

import numpy as np
import pytest

from ptxlint.execute.results import Race, Stall
from tests.execute.support import Unwritten, compiled, launch, run_snippet


def run(kernel, *arguments, **options):
    return launch(compiled("sync.cu"), *arguments, kernel=kernel, **options)


def zeros(count, dtype=np.int32):
    return np.zeros(count, dtype)


def races(ran):
    assert ran.execution.ending == "finished"
    return [fault for fault in ran.execution.faults if isinstance(fault, Race)]


def stalls(ran):
    return [(fault.kind, fault.waiting, fault.expected) for fault in ran.execution.faults if isinstance(fault, Stall)]


@pytest.mark.parametrize("kernel", ["reverse", "reuse"])
def test_a_barrier_orders_warps(kernel):
    assert not run(kernel, zeros(64), 1, block=64).execution.faults
    for race in (found := races(run(kernel, zeros(64), 0, block=64))):
        assert race.actor.thread + race.earlier.thread == 63
        assert {race.action, race.earlier_action} == {"read", "write"}
    assert found


def test_blocks_do_not_share_their_shared_memory():
    assert {race.space for race in races(run("reuse", zeros(64), 1, grid=3, block=64))} == {"global"}


def test_a_warp_sync_orders_only_the_lanes_of_its_mask():
    assert not races(run("neighbours", zeros(32), 8))
    [race] = races(run("neighbours", zeros(32), 16))
    assert (race.actor.thread, race.earlier.thread, race.times) == (0, 16, 32)


def test_bytes_of_one_word_do_not_race():
    assert not run("own_bytes", zeros(64), block=64).execution.faults


def test_threads_may_all_store_one_value():
    assert not races(run("one_cell", zeros(64), 0, block=64))
    race = races(run("one_cell", zeros(64), 1, block=64))[0]
    assert (race.action, race.earlier_action, race.old_bits, race.new_bits) == ("write", "write", 0, 1)


def test_the_lowest_of_the_lanes_that_store_to_one_address_wins():
    assert run_snippet("add.u32 %v, %t, 5; st.global.u32 [%p0], %v;", zeros(1)).arrays[0][0] == 5


def test_a_named_barrier_orders_what_came_before_the_arrival():
    ran = run("hand_over", zeros(32), 2, block=96)
    assert (ran.arrays[0].tolist(), ran.execution.faults) == (list(range(1, 33)), [])
    assert races(run("hand_over", zeros(32), 1, block=96))


def test_warps_at_different_barriers_are_a_deadlock():
    ran = run("hand_over", zeros(32), 0, block=96)
    assert ran.execution.ending == "deadlocked"
    assert sorted(stalls(ran)) == [("barrier", 32, 64), ("barrier", 64, 96)]


def test_a_barrier_reduces_over_the_threads_that_have_not_exited():
    assert set(run("counts", zeros(70), block=128).arrays[0].tolist()) == {135}


def test_a_copy_races_until_its_group_is_waited_for():
    numbers = np.arange(128, dtype=np.int32)
    ran = run("copies", numbers, zeros(64), 0, block=64)
    assert (ran.arrays[1].tolist(), ran.execution.faults) == ([190 - 2 * thread for thread in range(64)], [])
    [race] = races(run("copies", numbers, zeros(64), 1, block=64))
    assert race.is_in_flight
    assert race.region.offset >= 256


def test_blocks_race_in_global_memory():
    assert not races(run("lost_update", zeros(1)))
    race = races(run("lost_update", zeros(1), grid=3))[0]
    assert (race.earlier.block, race.actor.block, race.space) == (0, 1, "global")


def test_a_plain_store_is_remembered_behind_the_atomics_of_its_own_block():
    assert not races(run("cleared_in_the_launch", np.ones(1, np.int32)))
    [race] = races(run("cleared_in_the_launch", np.ones(1, np.int32), grid=2))
    assert (race.earlier_action, race.action) == ("write", "update")


def test_a_fence_and_an_atomic_hand_results_to_the_last_block():
    ran = run("last_block", Unwritten(20), zeros(1), zeros(1), 1, grid=20)
    assert (ran.arrays[2][0], ran.execution.faults) == (210, [])
    assert races(run("last_block", Unwritten(20), zeros(1), zeros(1), 0, grid=20))


def test_the_holder_of_the_last_ticket_may_reset_the_counter():
    ran = run("reset_by_the_last", zeros(1), 1, grid=4, block=96)
    assert (ran.arrays[0][0], ran.execution.faults) == (0, [])
    [race] = races(run("reset_by_the_last", zeros(1), 0, grid=4, block=96))
    assert (race.space, race.earlier_action, race.action) == ("global", "update", "write")


def test_tiles_of_several_warps_meet_in_reserved_shared_memory():
    ran = run("wide_tiles", zeros(128), block=128)
    assert (ran.arrays[0].tolist(), ran.execution.faults) == ([2016 + 40] * 64 + [6112 + 104] * 64, [])


def test_a_lock_that_lanes_of_one_warp_contend_for():
    ran = run("locked", zeros(1), zeros(1), grid=3, block=64)
    assert (ran.execution.ending, ran.arrays[1][0], ran.execution.faults) == ("finished", 192, [])


def test_a_block_may_wait_for_a_later_one():
    ran = run("waits_for_a_later_block", zeros(40), grid=40)
    assert (ran.execution.ending, ran.arrays[0].sum(), ran.execution.faults) == ("finished", 40, [])


def test_a_wait_that_nothing_can_end_is_a_deadlock():
    ran = run("waits_for_nobody", zeros(1), grid=2, block=64)
    assert (ran.execution.ending, stalls(ran)) == ("deadlocked", [("spin", 1, 0)])
    assert run_snippet("L: bra L;").execution.ending == "deadlocked"


def test_a_wait_for_the_clock_ends():
    body = "L: mov.u64 %now, %clock64; setp.lt.u64 %early, %now, 100000000; nanosleep.u32 10; @%early bra L;"
    assert run_snippet(body).execution.ending == "finished"


def test_a_loop_that_never_repeats_a_state_is_stopped():
    execution = run("counts_for_ever", zeros(1, np.uint64), block=1, most_steps=100_000).execution
    assert execution.ending == "stopped"
    assert 100_000 <= execution.steps < 200_000


def test_a_grid_sync_needs_a_cooperative_launch():
    ran = run("rotates", Unwritten(5 * 64), Unwritten(5 * 64), grid=5, block=64, is_cooperative=True)
    assert (ran.arrays[1][::64].tolist(), ran.execution.faults) == ([2, 3, 4, 5, 1], [])
    assert run("rotates", zeros(5 * 64), zeros(5 * 64), grid=5, block=64).execution.ending == "trapped"


def test_the_grid_sync_that_numba_calls():
    body = (
        "mov.u32 %b, %ctaid.x; xor.b32 %other, %b, 1; add.u32 %v, %b, 5;"
        "mad.wide.u32 %at, %b, 4, %p0; st.global.u32 [%at], %v; call (%r), cudaCGSynchronize, (%at, 0);"
        "mad.wide.u32 %at, %other, 4, %p0; ld.global.u32 %v, [%at]; mad.wide.u32 %at, %b, 4, %p1; st.u32 [%at], %v;"
    )
    ran = run_snippet(body, Unwritten(2), Unwritten(2), grid=2, block=1, is_cooperative=True)
    assert (ran.arrays[1].tolist(), ran.execution.faults) == ([6, 5], [])


def test_lanes_meet_at_different_shuffles():
    ran = run("shuffles_in_both_arms", zeros(64))
    assert (ran.arrays[0][[1, 3, 32, 34]].tolist(), ran.execution.faults) == ([200, 202, 50, 51], [])


def test_a_shuffle_goes_on_without_lanes_that_can_never_come():
    ran = run("shuffles_without_half", zeros(64))
    assert (ran.execution.ending, stalls(ran)) == ("finished", [("warp", 16, 32)])
    assert ran.arrays[0][:4].tolist() == [1, 0, 3, 2]


def test_tiles_of_a_warp_shuffle_and_vote_apart():
    assert run("tiles", zeros(32)).arrays[0][::8].tolist() == [73028, 146092, 36156, 73220]
