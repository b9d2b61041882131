"""A report says when a fix exists, and the options for fixes say why they left a cause alone."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.remedy import AddBarrier, MaskRemainder, PadArray, SwapAxes, TransposeArray, UseFloat32
from ptxlint.engine.config.files import Configuration
from ptxlint.fix.cuda.fixers import CUDA_FIXERS
from ptxlint.fix.draft import NoFixError
from ptxlint.fix.propose import proposals
from tests.engine.project import write
from tests.fix.drafting import cause_in, drafts, kernel, numba, refusal
from tests.fix.test_command import DOUBLE, POWER, TILE, check

CONTENDED = """\
__global__ void total(const float* a, float* sum) {
    atomicAdd(sum, a[blockIdx.x * blockDim.x + threadIdx.x]);
}
"""
SWAPPED = numba("§i, j = cuda.grid(2)") + "def apply():\n    k[(1, 2), (8, 32)]()\n"


def test_every_format_of_a_plain_check_names_the_fixes_and_changes_nothing():
    write("k.cu", source := POWER + DOUBLE + CONTENDED)
    text = check("--report=json:r.json", "--report=html:r.html", "--report=github:r.txt").stdout
    assert "--fix may fix 1 cause, and --unsafe-fixes 1 more; --diff shows the edits first." in text
    for shown in (text, Path("r.txt").read_text(), Path("r.html").read_text()):
        assert (shown.count("(--fix)"), shown.count("(--fix --unsafe-fixes)")) == (1, 1)
    causes = json.loads(Path("r.json").read_text())["causes"]
    offers = {cause["rule"]: cause.get("offer", {}).get("safe") for cause in causes}
    assert offers == {"fast-pow-domain": True, "fp64-promotion": False, "atomic-contention": None}
    assert [bool(cause.offer) for cause in ptxlint.check("k.cu").causes].count(True) == 2
    assert Path("k.cu").read_text() == source


def test_a_diff_gives_a_reason_for_each_cause_that_it_leaves():
    write("k.cu", POWER + DOUBLE + CONTENDED)
    double, atomic = [line for line in check("--diff").stderr.splitlines() if line.startswith("left alone: ")]
    assert double.startswith("left alone: k.cu:4: fp64-promotion: the fix (")
    assert double.endswith("needs --unsafe-fixes")
    assert atomic == "left alone: k.cu:8: atomic-contention: ptxlint cannot make this change; follow the help"


def test_fix_says_why_it_made_no_edit():
    write("k.cu", TILE.replace("ROWS", "32").replace("__syncthreads();", "a += sizeof(tile); __syncthreads();"))
    assert (
        "= not fixed: the array is used other than element by element" in check("--fix", "--report=json:r.json").stdout
    )
    [cause] = json.loads(Path("r.json").read_text())["causes"]
    assert cause["not_fixed"].startswith("the array is used")


def test_an_excluded_file_is_named():
    write("ptxlint.toml", 'exclude = ["tile.cuh"]\n')
    assert refusal(PadArray("t", 32, 1), kernel("§__shared__ float t[32][32];"), "tile.cuh") == "tile.cuh is excluded"


@pytest.mark.parametrize(
    ("remedy", "body", "reason"),
    [
        (SwapAxes(), "§a[threadIdx.x * n + threadIdx.y] = 0;", "no launch of the kernel was found"),
        (SwapAxes(), "§a[threadIdx.x] = __shfl_down_sync(~0, x, 1);", "warp operations"),
        (PadArray("t", 32, 1), "§__shared__ float t[32][32]; a[0] = sizeof(t);", "element by element"),
        (AddBarrier(all_arrive=False), "if (threadIdx.x < n) { §a[0] = 1; } return;", "may not reach a barrier"),
        (TransposeArray("a"), "§a[0] = 1;", "follow the help"),
    ],
)
def test_a_fixer_gives_its_own_reason(remedy, body, reason):
    assert reason in refusal(remedy, kernel(f"if (a[threadIdx.x]) return;\n    {body}"))


@pytest.mark.parametrize(
    ("user", "is_swapped"),
    [
        ("from pack.k import apply", True),
        ("import pack.k\npack.k.apply()", True),
        ("from pack import k\nk.apply()", True),
        ("from pack.k import k", False),
        ("from pack.k import *", False),
        ("from pack import k\nk[1, 1]()", False),
        ("from pack import k\nk.k[1, 1]()", False),
        ("from pack import k as other\nother[1, 1]()", False),
        ("import pack.k\ngetattr(pack.k, 'k')", False),
    ],
)
def test_a_kernel_that_is_named_as_its_module_is_told_from_it(user, is_swapped):
    write("pack/__init__.py", "")
    write("main.py", user + "\n")
    Path(".git").mkdir(exist_ok=True)
    assert bool(drafts(SwapAxes(), SWAPPED, "pack/k.py")) is is_swapped


def test_a_fix_is_not_refused_because_an_old_note_becomes_the_largest_cost():
    powers = " + ".join(f"powf(t - {shift}.f, 2.f)" for shift in range(6))
    write("k.cu", DOUBLE.replace("t = t * 0.999 + 0.02;", f"{{\n t = 0.01f * ({powers});\n t += t * 0.001;\n}}"))
    assert "fp64-promotion" not in check().stdout
    assert "Would make 1 fix" in check("--diff", "--unsafe-fixes", "--select=slow-pow").stderr


def test_a_fault_in_a_fixer_costs_only_its_fix(monkeypatch):
    monkeypatch.setitem(CUDA_FIXERS, UseFloat32, lambda *arguments: [][0])
    write("k.cu", DOUBLE)
    [cause] = ptxlint.check("k.cu").causes
    assert cause.offer is None
    assert "internal error, IndexError" in refusal(cause.remedy, kernel("§a[0] = x;"))


def test_a_branch_that_shares_a_remainders_cause_does_not_block_its_mask():
    cause = cause_in(MaskRemainder(), kernel("§if (threadIdx.x % n == 0) a[0] = x;"))
    [division] = cause.sites
    branch = replace(division, rule="divergent-branch", origin=division.origin._replace(remedy=None))
    assert proposals(replace(cause, sites=(division, branch)), Configuration({}))
    with pytest.raises(NoFixError, match="do not all allow the same edit"):
        proposals(replace(cause, sites=(division, replace(branch, rule=cause.rule))), Configuration({}))
