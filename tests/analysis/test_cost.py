"""The counts behind the rules about speed."""

import pytest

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


def test_the_shares_of_blocks_and_traffic_add_up_to_the_whole():
    made = launched(loop(LOAD + work(9) + STORE))
    whole = made.once(Work)
    counted = whole.counted(made.kernel.accesses[0].value.block)
    traffic = counted.weight * sum(traffic.taken for traffic in counted.run.execution.traffic)
    of_blocks = sum(map(whole.share_of_block, made.kernel.graph.blocks))
    assert traffic > 0
    assert of_blocks + whole.share_of_traffic(traffic) == pytest.approx(1)
