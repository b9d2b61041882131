"""What the two rules about synchronisation make of a launch's values, and what they tell the user."""

import pytest

from ptxlint.core.launch import Launch
from ptxlint.rules import divergent_barrier
from ptxlint.rules.registry import all_rules
from ptxlint.rules.severity import severity_of
from tests.rules.cases_sync import BARRIER, CASES, GRID_SYNC, RETURN_AT_TAIL, strided
from tests.rules.snippets import BY_PARAMETER, IN_BOUNDS, ODD_WARP, POSITIVE, SHARED, around, when
from tests.support import findings, launched, severities


def launch_with(n, m=None, blocks=4):
    return Launch((256, 1, 1), (blocks, 1, 1), arguments=(None, None, None, n, m))


@pytest.mark.parametrize(
    ("code", "launch", "expected"),
    [
        (when(IN_BOUNDS, BARRIER), launch_with(1000), ["warning"]),
        (when(IN_BOUNDS, BARRIER), launch_with(1024), []),
        (when(IN_BOUNDS, BARRIER), launch_with(5000), []),
        (when(IN_BOUNDS, BARRIER), launch_with(200, blocks=1), ["error"]),
        (strided(BARRIER, "%n"), launch_with(600), ["error"]),
        (strided(BARRIER, "%n"), launch_with(512), []),
        (when(BY_PARAMETER, when(ODD_WARP, BARRIER), label="M"), launch_with(2, 1), ["error"]),
        (when(BY_PARAMETER, when(ODD_WARP, BARRIER), label="M"), launch_with(1, 2), []),
        (RETURN_AT_TAIL + GRID_SYNC, launch_with(1024), []),
        (RETURN_AT_TAIL + GRID_SYNC, launch_with(768), ["warning"]),
    ],
    ids=lambda argument: "",
)
def test_the_launchs_arguments_prove_or_refute_a_finding(code, launch, expected):
    found = divergent_barrier.check_launch(launched(around(code), launch=launch))
    assert [severity_of(all_rules()["divergent-barrier"], each) for each in found] == expected


def only(rule, name):
    case = CASES[rule][name]
    (finding,) = findings(case.body, rule, **{"before": SHARED, **case.options})
    return finding


def test_a_barrier_in_a_loop_names_the_iteration_and_a_missing_thread():
    evidence = only("divergent-barrier", "a tree reduction").evidence[0]
    assert evidence.text == "128 of 256 threads reach it in iteration 2, and thread 128 does not"


def test_a_ballot_is_advised_for_a_vote_but_not_for_a_shuffle():
    assert "ballot" in only("divergent-warp-sync", "by data").help
    assert "ballot" not in only("divergent-warp-sync", "half a warp").help


def test_a_read_outside_the_mask_names_both_lanes():
    evidence = only("divergent-warp-sync", "reads outside a ballot").evidence[1]
    assert evidence.text == "lane 15 reads lane 16 with the mask 0x0000ffff"


def test_a_finding_that_another_block_removes_is_possible_and_names_that_block():
    finding = only("divergent-barrier", "half of only some usual blocks")
    assert (finding.confidence, finding.assumes[0]) == ("possible", "block is 256x1x1")
    assert finding.evidence[-1].text.startswith("a block of 128x1x1 does not confirm it")


def test_a_lane_that_comes_to_a_branch_alone_agrees_with_nobody():
    alone = "mov.u32 %r7, %lane; add.s32 %r7, %r7, 1; rem.u32 %r8, %r7, %n; setp.ne.u32 %p3, %r8, 1; @%p3 bra NEXT;"
    body = around(alone + when(POSITIVE, "bar.warp.sync -1;") + "NEXT:")
    assert severities(body, "divergent-warp-sync", block=32) == ["warning"]


def test_a_shuffle_whose_mask_is_its_value_is_a_warning():
    body = around("mov.b32 %r5, %f1; shfl.sync.up.b32 %r6, %r5, 1, 0, %r5; mov.b32 %f1, %r6;")
    assert severities(body, "divergent-warp-sync", block=32) == ["warning"]
