"""The sectors and wavefronts of accesses, and what explains their waste."""

import numpy as np
import pytest

from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.requests import Requests, count
from ptxlint.analysis.cost.sectors import Pattern, Sectors
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.core.language import Language
from ptxlint.rules.checks import CHECKS
from ptxlint.rules.rule import EditKind
from tests.execute.support import run_snippet
from tests.rules.cases_memory import fields
from tests.rules.snippets import BY_PARAMETER, LOAD_INTEGER, address, loop, when
from tests.support import launched

TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "u64", 16: "v2.u64"}
READ = address(4, index="%r5") + "ld.global.f32 %f2, [%rd4];"


def random_requests(width):
    """Yields each lane's offset, or -1 for an idle lane. Some come in pairs that want one address."""
    generator = np.random.default_rng(width)
    for span in (1, 8, 64, 1024):
        for busy in (0.2, 0.5, 1):
            for together in (1, 2):
                offsets = generator.integers(span, size=32 // together).repeat(together) * width
                yield np.where(generator.random(32) < busy, offsets, -1).astype(np.int32)


@pytest.mark.parametrize("verb", ["ld", "st"])
@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("width", TYPES)
def test_a_recount_agrees_with_the_executor(verb, space, width):
    data = "{%x, %y}" if width == 16 else "%x"
    body = f"""mad.wide.u32 %at, %t, 4, %p0; ld.global.s32 %offset, [%at]; setp.ge.s32 %busy, %offset, 0;
        mov.u64 %base, {"tile" if space == "shared" else "%p1"}; mad.wide.s32 %at, %offset, 1, %base;
        @%busy {verb}.{space}.{TYPES[width]} {f"{data}, [%at]" if verb == "ld" else f"[%at], {data}"};"""
    for offsets in random_requests(width):
        ran = run_snippet(body, offsets, np.zeros(16384, np.uint8), head=".shared .align 16 .b8 tile[16384];")
        _, traffic = ran.execution.traffic
        taken, ideal = count(space, Requests.of([traffic.worst]), width, may_pair=verb == "ld")
        is_in_parts = space == "shared" and width > 4 and offsets.min() < 0
        assert taken[0] == traffic.taken, offsets
        assert ideal[0] >= traffic.ideal if is_in_parts else ideal[0] == traffic.ideal, offsets


def test_a_tree_is_counted_step_by_step():
    step = "shl.b32 %r1, %r9, 1; mul.lo.s32 %r2, %r1, %t;"
    add = "mov.u32 %r3, tile; mad.lo.s32 %r3, %r2, 4, %r3; ld.shared.f32 %f1, [%r3];"
    tree = loop(step + when("setp.lt.u32 %p1, %r2, 256;", add), "1", "mov.u32 %r9, %r1;", "setp.lt.u32 %p9, %r9, 256;")
    (traffic,) = launched(tree, before=".shared .align 4 .b8 tile[1024];").once(Traffic).accesses
    assert (traffic.written.requests, traffic.written.taken) == (4 + 2 + 6, 8 * 5 + 4 + 2 + 1)


@pytest.mark.parametrize(
    ("code", "requests"),
    [
        (READ, [8]),
        (loop(READ, test="setp.lt.s32 %p9, %r9, 1000;"), [8000]),
        (when(BY_PARAMETER, READ), [4]),
        (when("setp.ge.s32 %p1, %i, %n;", READ), []),
    ],
    ids=["once", "a loop that was cut", "a side that a flag skips", "past the end of the data"],
)
def test_requests_are_weighed_as_their_block_is(code, requests):
    traffic = launched("mov.u32 %r5, %i;" + code).once(Traffic)
    assert [access.written.requests for access in traffic.accesses] == requests


PATTERNS = {
    "a bit-reversed index": ("brev.b32 %r5, %i; sub.s32 %r6, 32, %n; shr.u32 %r5, %r5, %r6;", Pattern.SCATTERED),
    "a product of sizes that would overflow": (
        "mul.lo.s32 %r5, %i, %n;" + "mul.lo.s32 %r5, %r5, %m;" * 3,
        Pattern.INCREMENT,
    ),
    "an index in the high bits of data": (LOAD_INTEGER + "shr.u32 %r5, %r2, 16;", Pattern.GATHER),
    "a multiplied counter after a loop": (loop("") + "mul.lo.s32 %r5, %r9, %i;", Pattern.INCREMENT),
    "rows of four": ("shr.u32 %r6, %i, 2; and.b32 %r7, %i, 3; mad.lo.s32 %r5, %r6, %n, %r7;", Pattern.NARROW),
    "a run-time scale of floats": (
        "cvt.rn.f32.s32 %f1, %i; mul.f32 %f1, %f1, %x; mul.f32 %f1, %f1, 64.0; cvt.rzi.s32.f32 %r5, %f1;",
        Pattern.SCATTERED,
    ),
}


@pytest.mark.parametrize(("index", "pattern"), PATTERNS.values(), ids=PATTERNS)
def test_pattern(index, pattern):
    made = launched(index + READ)
    assert [found.pattern for found in made.once(Sectors).uncoalesced] == [pattern]


ROW_AND_COLUMN = "div.s32 %r6, %i, %n; mul.lo.s32 %r7, %r6, %n; sub.s32 %r7, %i, %r7;"
Y = "mov.u32 %r6, %tid.y;"


@pytest.mark.parametrize(
    ("index", "is_scaled", "is_fixed"),
    [
        (Y + "mad.lo.s32 %r5, %r6, 40, %t;", False, True),
        (Y + "mad.lo.s32 %r5, %r6, %n, %t;", False, False),
        (Y + "mad.lo.s32 %r5, %t, %n, %r6;", True, False),
        (ROW_AND_COLUMN + "mad.lo.s32 %r5, %r6, %m, %r7;", False, False),
        (ROW_AND_COLUMN + "mad.lo.s32 %r5, %r7, %m, %r6;", True, False),
        ("mad.lo.s32 %r5, %n, %m, %t;", False, True),
    ],
    ids=["a fixed pitch", "along a row", "down a column", "a split index", "a split index, transposed", "an offset"],
)
def test_a_path_follows_what_puts_neighbours_furthest_apart(index, is_scaled, is_fixed):
    made = launched(index + READ, block=(16, 16, 1))
    paths, base = made.once(Paths), made.kernel.accesses[0].base
    path = paths.to(base)
    assert (path.values[0].name, path.run_time_factor is not None) == ("%tid.x", is_scaled)
    assert paths.is_fixed(base) == is_fixed


@pytest.mark.parametrize(("language", "edit"), [(Language.CUDA, EditKind.LAYOUT), (Language.WARP, EditKind.NONE)])
def test_no_edit_is_asked_for_where_warp_moves_its_own_matrices(language, edit):
    made = launched(fields(36, range(0, 36, 4), "st"))
    made.kernel.language = language
    assert {diagnosis.edit for diagnosis in CHECKS["uncoalesced-access"].check_launch(made)} == {edit}


def test_an_access_before_the_loop_shares_the_row_length_that_the_loop_shows():
    first = "mul.lo.s32 %r5, %i, %m;" + READ
    made = launched(first + loop("mad.lo.s32 %r5, %i, %m, %r9;" + READ))
    assert [found.pattern for found in made.once(Sectors).uncoalesced] == [Pattern.ROWS] * 2


def test_a_cursor_that_data_moves_on_still_walks_a_row():
    move = "setp.gt.f32 %p1, %f2, 0f00000000; @%p1 add.s32 %r5, %r5, 1;"
    made = launched("mul.lo.s32 %r5, %i, %m;" + loop(READ + move) + READ)
    assert [found.pattern for found in made.once(Sectors).uncoalesced] == [Pattern.ROWS] * 2
