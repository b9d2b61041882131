"""The counts behind the rules about speed."""

import pytest

from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.work import Work
from tests.rules.snippets import BY_PARAMETER, LOAD, ODD_WARP, STORE, loop, when, work
from tests.support import launched


def runs_of_the_store(body):
    made = launched(body)
    return made.once(Work).runs(made.kernel.accesses[-1].value.block)


@pytest.mark.parametrize(
    ("body", "runs"),
    [
        (STORE, 8),
        (when(ODD_WARP, STORE), 4),
        (loop(STORE, test="setp.lt.s32 %p9, %r9, 1000;"), 8000),
        (when(BY_PARAMETER, STORE), 4),
        (work(40) + when("setp.ge.s32 %p1, %i, %n;", STORE), 1 / 8),
    ],
    ids=["once", "half the warps", "a counted loop", "a side that a flag skips", "past the end of the data"],
)
def test_how_often_a_block_runs(body, runs):
    assert runs_of_the_store(body) == runs


@pytest.mark.parametrize(("barrier", "waits"), [("bar.sync 0;", 8), ("bar.warp.sync -1;", 0)])
def test_only_a_barrier_of_the_block_counts_as_a_wait(barrier, waits):
    assert launched(barrier + STORE).once(Work).demand.waits == waits


def test_the_shares_of_blocks_traffic_and_waits_add_up_to_the_whole():
    made = launched(loop(LOAD + work(9) + STORE))
    whole = made.once(Work)
    blocks = made.kernel.graph.blocks
    of_blocks = sum(map(whole.share_of_block, blocks))
    of_traffic = sum(whole.share_of(whole.traffic(access)) for access in made.kernel.accesses)
    of_waits = whole.share_of(Demand(waits=sum(map(whole.load_waits, blocks))))
    assert min(of_blocks, of_traffic, of_waits) > 0
    assert of_blocks + of_traffic + of_waits == pytest.approx(1)
