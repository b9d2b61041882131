"""Which launches a kernel is judged under: those found, those stated, and guesses at the rest."""

import pytest

from ptxlint.core.launch import Launch
from ptxlint.core.settings import StatedLaunch
from ptxlint.engine.check.launches import merge_launches
from tests.rules.cases_safety import BARRIER, get, put
from tests.rules.snippets import IN_BOUNDS, LOAD, STORE, loop, when
from tests.support import kernel

COPY = LOAD + STORE
PLANE = "mov.u32 %r1, %tid.y; add.s32 %i, %i, %r1;" + COPY
NOTHING = StatedLaunch()


def shapes(body, found=(), stated=NOTHING, **parts):
    judged = merge_launches(kernel(body, **parts), found, stated).judged
    return [each.shape for guesses in judged for each in (guesses.first, *guesses.others)]


@pytest.mark.parametrize(
    ("body", "found", "expected"),
    [
        (COPY, [], [(256, 1, 1), (128, 1, 1)]),
        (PLANE, [], [(32, 8, 1), (16, 16, 1)]),
        (COPY, [(96, 1, 1)], [(96, 1, 1)]),
        (COPY, [(96, 1, 1), (None, 1, 1)], [(96, 1, 1), (96, 1, 1), (256, 1, 1), (128, 1, 1)]),
        (COPY, [(96, 1, 1), (None, None, None)], [(96, 1, 1)]),
        (COPY, [(1, 1, 1), (None, None, None)], [(1, 1, 1), (256, 1, 1), (128, 1, 1)]),
        (PLANE, [(64, None, 1)], [(64, 8, 1), (64, 16, 1)]),
        (PLANE, [(None, 32, 1)], [(32, 32, 1), (16, 32, 1)]),
        (PLANE, [(256, None, 1)], [(256, 4, 1)]),
        (COPY, [(2048, 1, 1)], [(256, 1, 1), (128, 1, 1)]),
    ],
)
def test_only_the_open_axes_of_a_legal_launch_are_guessed(body, found, expected):
    assert shapes(body, [Launch(block) for block in found]) == expected


def test_an_illegal_launch_is_kept_for_the_rules_about_launches():
    launches = merge_launches(kernel(COPY), [Launch((2048, 1, 1))], NOTHING)
    assert [each.launch.block for each in launches.every] == [(2048, 1, 1)]


def test_directives_bound_the_guess():
    assert shapes(COPY, directives=".reqntid 64") == [(64, 1, 1)]
    assert shapes(COPY, directives=".maxntid 128") == [(128, 1, 1)]


@pytest.mark.parametrize("threads", [64, 512])
def test_the_guess_suits_the_shared_arrays(threads):
    body = LOAD + put() + BARRIER + f"sub.s32 %r3, {threads - 1}, %t;" + get() + STORE
    assert shapes(body, before=f".shared .align 4 .b8 tile[{4 * threads}];") == [(threads, 1, 1)]


def test_a_shared_array_of_an_unusual_size_suggests_its_block():
    body = LOAD + put() + BARRIER + "sub.s32 %r3, 95, %t;" + get() + STORE
    assert shapes(body, before=".shared .align 4 .b8 tile[384];") == [(96, 1, 1)]


@pytest.mark.parametrize(
    "store",
    [
        loop(put("%r9"), "%t", "mov.u32 %r8, %ntid.x; add.s32 %r9, %r9, %r8;"),
        "rem.u32 %r8, %t, %n; add.s32 %r8, %r8, 448;" + put("%r8"),
    ],
    ids=["a loop to an invented bound", "an address from an invented size"],
)
def test_an_overrun_that_an_invented_size_causes_says_nothing_of_the_block(store):
    assert shapes(LOAD + store + STORE, before=".shared .align 4 .b8 tile[2048];") == [(256, 1, 1), (128, 1, 1)]


@pytest.mark.parametrize(("block", "grid"), [((64, 1, 1), (7, 1, 1)), ((32, 1, 1), (None, None, None))])
def test_a_stated_block_keeps_the_rest_of_a_launch_only_if_they_agree(block, grid):
    (guesses,) = merge_launches(kernel(COPY), [Launch((64, 1, 1), (7, 1, 1))], StatedLaunch(block)).judged
    assert (guesses.launch.block, guesses.launch.grid) == (block, grid)


def test_launches_that_differ_only_in_data_are_judged_as_one():
    body = when(IN_BOUNDS, "st.global.f32 [%a], %x;")
    found = [Launch((64, 1, 1), arguments=(None, None, None, n, 7, time)) for n in (1, 2) for time in range(100)]
    launches = merge_launches(kernel(body), found, NOTHING)
    assert [each.launch.arguments[3:] for each in launches.judged] == [(1, 7, None), (2, 7, None)]
    assert not launches.left_out
