import json
from pathlib import Path

from tests.engine.project import command, write
from tests.rules.snippets import IN_BOUNDS, LOAD, ODD, STORE, when, work
from tests.support import module

SAMPLES = Path(__file__).parents[2] / "samples"


def test_accesses_stand_under_their_source_lines_with_their_costs():
    listing = command("inspect", str(SAMPLES / "bank-conflict/bad.cu.ptx"), "--block", "256").stdout
    before, _, after = listing.partition("bad.cu:9  flipped[")
    assert all(text in before for text in ("kernel transpose", "block 256x1x1\n", "4096 bytes of shared memory"))
    assert "global: stride 4 bytes, sectors 4 (ideal 4)" in before
    assert "shared: stride 128 bytes, wavefronts 32 (ideal 1), costs 10%" in after
    assert "occupancy 100%: 8 blocks and 64 of 64 warps on an sm_90 SM, limited by warp slots" in before
    assert "// runs once a warp" in before


def test_branches_say_how_they_split_and_whether_they_survive():
    write("k.ptx", module(LOAD + when(IN_BOUNDS, work(1), label="A") + when(ODD, work(40)) + STORE))
    branches = [line for line in command("inspect", "k.ptx").stdout.splitlines() if " bra " in line]
    assert branches[0].endswith("branch: no warp splits, predicated")
    assert "branch: splits 100% of warps" in branches[1]


def test_a_branch_that_only_the_invented_data_keeps_whole_is_not_called_uniform():
    write("k.ptx", module(LOAD + when("setp.lt.f32 %p1, %f1, 0f49742400;", work(40)) + STORE))
    assert "branch: may diverge by data" in command("inspect", "k.ptx").stdout


def test_a_branch_on_a_random_number_says_so():
    source = """__global__ void k(float* a) {
        unsigned draw = threadIdx.x * 1664525u + 1013904223u;
        if (draw * 22695477u >> 31) a[threadIdx.x] = 1;
    }"""
    write("k.cu", source)
    assert "branch: diverges by a random number" in command("inspect", "k.cu").stdout


def test_a_kernel_that_traps_at_once_is_listed():
    write("k.ptx", module("trap;"))
    done = command("inspect", "k.ptx")
    assert (done.returncode, "trap;" in done.stdout) == (0, True)


def test_bad_input_is_an_error():
    write("k.ptx", "hello")
    done = command("inspect", "k.ptx")
    assert (done.returncode, "k.ptx:1: this is not PTX" in done.stderr) == (2, True)


def test_a_notebooks_lines_are_counted_by_cell():
    source = "%%cuda\n__global__ void k(int* a) {\n    a[threadIdx.x] = 1;\n}\n"
    cells = [{"cell_type": "code", "source": text} for text in ("x = 1\n", source)]
    write("k.ipynb", json.dumps({"cells": cells}))
    assert "k.ipynb:cell 2:3  a[threadIdx.x] = 1;" in command("inspect", "k.ipynb").stdout
