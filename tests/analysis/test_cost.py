"""The counts behind the rules about speed."""

import random

import numpy as np
import pytest

from ptxlint.analysis.cost.requests import count
from ptxlint.analysis.cost.sectors import Pattern, Sectors
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.cost.work import Work
from tests.rules.snippets import BY_PARAMETER, LOAD, LOAD_INTEGER, ODD_WARP, STORE, address, loop, when, work
from tests.support import launched


def plain_count(space, addresses, width):
    """`addresses` has None for an idle lane."""
    if space == "global":
        used = {address for address in addresses if address is not None}
        return len({address // 32 for address in used}), -(-len(used) * width // 32)
    cell, taken, ideal = max(width, 4), 0, 0
    for first in range(0, 32, 128 // cell):
        cells = {address // cell for address in addresses[first : first + 128 // cell] if address is not None}
        banks = [each % (128 // cell) for each in cells]
        taken, ideal = taken + max(map(banks.count, banks), default=0), ideal + bool(cells)
    return taken, ideal


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
def test_warps_counted_together_agree_with_each_counted_alone(space, width):
    generator = random.Random(width)
    warps = [
        [generator.randrange(span) * width if generator.random() < busy else None for _ in range(32)]
        for span in (1, 8, 64, 4096)
        for busy in (0, 0.2, 0.9, 1)
    ]
    addresses = np.array([[address or 0 for address in warp] for warp in warps])
    taken, ideal = count(space, addresses, np.array([[it is not None for it in warp] for warp in warps]), width)
    assert list(zip(taken.tolist(), ideal.tolist(), strict=True)) == [plain_count(space, it, width) for it in warps]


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


PATTERNS = {
    "a bit-reversed index": ("brev.b32 %r5, %i; sub.s32 %r6, 32, %n; shr.u32 %r5, %r5, %r6;", Pattern.SCATTERED),
    "a product of sizes that would overflow": (
        "mul.lo.s32 %r5, %i, %n;" + "mul.lo.s32 %r5, %r5, %m;" * 3,
        Pattern.INCREMENT,
    ),
    "an index in the high bits of data": (LOAD_INTEGER + "shr.u32 %r5, %r2, 16;", Pattern.GATHER),
    "a multiplied counter after a loop": (loop("") + "mul.lo.s32 %r5, %r9, %i;", Pattern.INCREMENT),
    "rows of four": ("shr.u32 %r6, %i, 2; and.b32 %r7, %i, 3; mad.lo.s32 %r5, %r6, %n, %r7;", Pattern.NARROW),
}


@pytest.mark.parametrize(("index", "pattern"), PATTERNS.values(), ids=PATTERNS)
def test_pattern(index, pattern):
    made = launched(index + address(4, index="%r5") + "ld.global.f32 %f2, [%rd4];")
    assert [found.pattern for found in made.once(Sectors).uncoalesced] == [pattern]


def test_a_tree_is_counted_step_by_step():
    step = "shl.b32 %r1, %r9, 1; mul.lo.s32 %r2, %r1, %t;"
    add = "mov.u32 %r3, tile; mad.lo.s32 %r3, %r2, 4, %r3; ld.shared.f32 %f1, [%r3];"
    tree = loop(step + when("setp.lt.u32 %p1, %r2, 256;", add), "1", "mov.u32 %r9, %r1;", "setp.lt.u32 %p9, %r9, 256;")
    (counted,) = launched(tree, before=".shared .align 4 .b8 tile[1024];").once(Traffic).counts.values()
    assert (counted.requests, counted.taken) == (4 + 2 + 6, 8 * 5 + 4 + 2 + 1)
