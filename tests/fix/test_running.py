"""Fixes are run before they are made. A test spoils a real fix in a way that only a run can show."""

import json
import os
from pathlib import Path

import pytest

from ptxlint.engine.config.files import Configuration
from ptxlint.engine.pipeline import check_paths
from ptxlint.engine.schedule.memo import Memo
from ptxlint.fix import apply, verify
from ptxlint.fix.propose import proposals
from ptxlint.fix.running import Verdict, run_fix
from ptxlint.fix.versions import changed_kernels
from tests.engine.project import write
from tests.fix.test_command import DOUBLE, POWER, RACE, SAMPLES, TILE, check

FLIP = TILE.replace("ROWS", "32") + "void go(float* a) { flip<<<1, 32>>>(a); }\n"
MASK = """\
__global__ void mask(float* a, const int* keep, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] = keep[i] == 7 ? -1e9f : a[i];
}
"""
PIXELS = """\
struct Pixel { float r, g, b, a; };
__global__ void copy(Pixel* to, const Pixel* from) { to[threadIdx.x] = from[threadIdx.x]; }
"""
COLUMNS = """\
__global__ void twice(float* a, int rows, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns) a[row * columns + column] *= 2.0f;
}
void go(float* a) { twice<<<dim3(32, 64), dim3(32, 8)>>>(a, 1024, 512); }
"""
OFFSET = (SAMPLES / "index-overflow/bad.cu").read_text()
MIX = """\
struct Complex { float re, im; };
__global__ void mix(const Complex* a, const Complex* b, Complex* out) {
    Complex x = a[threadIdx.x], y = b[threadIdx.x];
    out[threadIdx.x] = {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}
"""


class Proposed:
    """The fix that is proposed for a rule's first cause, to be run as it is or with a further edit."""

    def __init__(self, rule, source, name="k.cu"):
        write(name, source)
        self.name, self.memo = name, Memo()
        self.configuration = Configuration({"jobs": 1, "ptxas": "off", "min_severity": "note"})
        report = check_paths([name], self.configuration, memo=self.memo)
        found = [(cause, proposals(cause, self.configuration)) for cause in report.causes if cause.rule == rule]
        self.cause, [self.proposal, *_] = next(pair for pair in found if pair[1])

    def verdict(self, old="", new=""):
        path = os.path.realpath(self.name)
        fixed = self.proposal.contents[path].decode()
        assert old in fixed
        inputs = {self.name: self.configuration.for_file(self.name)}
        changed = changed_kernels(inputs, {path: fixed.replace(old, new).encode()}, self.memo)
        return run_fix(self.cause, self.proposal.fix.edits, changed)


@pytest.mark.parametrize(
    ("rule", "source", "old", "new", "harm"),
    [
        ("bank-conflict", FLIP, "tile[threadIdx.x][c]", "(&tile[0][0])[threadIdx.x * 32 + c]", "nothing wrote"),
        ("bank-conflict", FLIP, "tile[threadIdx.x][c]", "tile[threadIdx.x][c ^ 1]", "the float at byte 0 of `a`"),
        ("select-store", MASK, "== 7", "!= 7", "of `a` becomes"),
        ("select-store", MASK, "-1e9f", "-1.0000001e9f", "of `a` becomes"),
        ("fp64-promotion", DOUBLE, "0.999f", "0.998f", "of `a` becomes"),
        ("fp64-promotion", DOUBLE, "0.02f", "1e38f", "becomes inf"),
        ("split-access", PIXELS, "from[threadIdx.x]", "((Pixel*)((float*)from + 1))[threadIdx.x]", "misaligned"),
        ("uncoalesced-access", COLUMNS, "blockIdx.x * blockDim.x", "blockIdx.y * blockDim.x", "of `a`"),
        ("uncoalesced-access", COLUMNS, "dim3(8, 32)", "dim3(32, 8)", "the axes of a launch"),
        ("shared-race", RACE.replace("GUARD", ""), "s[255 - t]", "s[256 - t]", "outside shared memory"),
        ("index-overflow", OFFSET, "] = 1;", "] = 1; table[0] = threadIdx.x;", "a race in global memory"),
        ("fast-pow-domain", POWER, "m); }", "m); __trap(); }", "it traps"),
    ],
    ids=lambda part: "" if "\n" in part else part,
)
def test_the_proposed_edit_is_confirmed_and_a_wrong_one_is_caught(rule, source, old, new, harm):
    fix = Proposed(rule, source)
    assert fix.verdict() == Verdict()
    assert harm in fix.verdict(old, new).harm


def test_restrict_must_keep_the_results():
    fix = Proposed("redundant-load", (SAMPLES / "redundant-load/bad.cu").read_text())
    assert fix.verdict() == Verdict()
    assert fix.verdict("+=", "-=").harm


def test_a_numba_kernel_is_run_too():
    fix = Proposed("bank-conflict", (SAMPLES / "bank-conflict/bad.py").read_text(), "k.py")
    assert fix.verdict() == Verdict()
    assert fix.verdict("] = tile[", "] = -tile[").harm


def test_both_versions_get_the_same_data_whatever_order_they_read_it_in():
    """Each array's numbers follow from the order of the loads, and a variable's address from the module."""
    source = "__device__ float bias[256];\n__device__ int calls = 5;\n" + MASK.replace("-1e9f", "bias[threadIdx.x]")
    fix = Proposed("select-store", source)
    assert fix.verdict("if (i < n)", "if (i < n && !isnan(a[i] + bias[0]) && calls == 5)") == Verdict()
    assert "of `calls`" in fix.verdict("if (i < n)", "if (i == 0) calls = 6; if (i < n)").harm


def test_a_widened_offset_may_leave_an_invented_array():
    source = """\
__global__ void clear(float* a, int height, int width) { a[blockIdx.x * height * width + threadIdx.x] = 0; }
void go(float* a, int height, int width) { clear<<<60000, 32>>>(a, height, width); }
"""
    assert Proposed("index-overflow", source.replace("blockIdx.x", "(int)blockIdx.x")).verdict() == Verdict()


def test_a_recorded_launch_is_run():
    """No guessed block has a thread 700."""
    wrong = ("-1e9f", "threadIdx.x == 700 ? 0 : -1e9f")
    source = MASK.replace("keep[i] == 7", "keep[i] > 7")
    assert Proposed("select-store", source).verdict(*wrong) == Verdict()
    launch = {
        "file": "k.cu",
        "kernel": "mask",
        "parameters": ["a", "keep", "n"],
        "types": ["float*", "int const*", "int"],
    }
    launch |= {"grid": [2, 1, 1], "block": [768, 1, 1], "shared_bytes": 0, "scalars": [None, None, 1536]}
    write("ptxlint-launches.json", json.dumps({"ptxlint-launches": 1, "launches": [{**launch, "buffers": [None] * 3}]}))
    assert "byte 2,800 of `a`" in Proposed("select-store", source).verdict(*wrong).harm


def test_a_kernel_that_prints_is_confirmed():
    source = "#include <cstdio>\n" + MASK.replace("    if (i < n)", '    printf("%d", i);\n    if (i < n)')
    assert Proposed("select-store", source).verdict() == Verdict()


def test_a_store_that_only_one_version_makes_is_a_difference():
    harm = Proposed("select-store", MASK).verdict("if (i < n)", "if (i == 0) a[-1] = 0; if (i < n)").harm
    assert "only one version writes byte -4 of `a`" in harm


def test_the_order_of_atomic_sums_is_no_difference():
    source = COLUMNS.replace("a[row * columns + column] *= 2.0f", "atomicAdd(a - 1, a[row * columns + column])")
    fix = Proposed("uncoalesced-access", source)
    assert fix.verdict() == Verdict()
    assert fix.verdict("a - 1, a", "a - 1, -a").harm


def test_results_that_depend_on_the_order_of_threads_prove_nothing():
    append = "a[-1 - atomicAdd((int*)a - 99999, 1)] = a[row * columns + column]"
    verdict = Proposed("uncoalesced-access", COLUMNS.replace("a[row * columns + column] *= 2.0f", append)).verdict()
    assert verdict.harm is None and "the order of its threads" in verdict.doubt


def test_a_layout_that_only_a_run_shows_to_change_is_harm():
    holder = "#define HOLD(T) struct Dot { float x; T p; }\nHOLD(Pixel);\n"
    source = PIXELS + holder + "__global__ void dim(Dot* d) { d[threadIdx.x].p.a = 0; }\n"
    assert "kernel `dim`" in Proposed("split-access", source).verdict().harm


def test_a_launch_that_is_too_long_to_run_is_replaced_by_smaller_ones():
    fix = Proposed("fp64-promotion", DOUBLE + "void go(float* a) { cool<<<1, 256>>>(a, 100000000); }\n")
    assert fix.verdict() == Verdict()


def test_an_edited_line_that_no_case_reaches_is_not_confirmed():
    guard = "a[threadIdx.x] = 1;\n    if (__brev(steps) * 2654435761u != 12345u) return;\n    while"
    verdict = Proposed("fp64-promotion", DOUBLE.replace("while", guard)).verdict()
    assert verdict.harm is None and "does not reach k.cu:5" in verdict.doubt


def test_results_that_are_all_nan_confirm_nothing():
    verdict = Proposed(
        "fp64-promotion", DOUBLE.replace("t = a[threadIdx.x]", "t = sqrtf(a[threadIdx.x] - 9)")
    ).verdict()
    assert verdict == Verdict(doubt="kernel `cool` writes no results on invented data")


def test_a_fix_that_changes_rounding_says_so():
    write("k.cu", MIX)
    [cause] = json.loads(check("--show-fixes", "--unsafe-fixes", "--format=json").stdout)["causes"]
    title = "align `Complex` to 8 bytes, which changes how some results are rounded"
    assert cause["fix"] == {"title": title, "safe": False, "confirmed": True}


def test_a_safe_fix_that_changes_rounding_needs_the_option(monkeypatch):
    def as_safe(*arguments):
        return [found._replace(fix=found.fix._replace(is_safe=True)) for found in proposals(*arguments)]

    monkeypatch.setattr(apply, "proposals", as_safe)
    write("k.cu", MIX)
    assert "rounded, so it needs --unsafe-fixes" in check("--fix").stdout and Path("k.cu").read_text() == MIX


def test_a_harmful_fix_is_withheld_with_its_reason():
    """In float32 the 1 is lost in the sum."""
    write("k.cu", source := DOUBLE.replace("t * 0.999 + 0.02", "(t + 1e9 + 1.0) - 1e9"))
    notice = "is withheld: when kernel `cool` is run on invented data, the float at byte 0 of `a` becomes 0 in place of"
    assert notice in check("--fix", "--unsafe-fixes").stdout and Path("k.cu").read_text() == source
    diff = check("--diff", "--unsafe-fixes")
    assert notice in diff.stderr and diff.stdout == ""
    configuration = Configuration({"jobs": 1})
    [cause] = check_paths(["k.cu"], configuration).causes
    with pytest.raises(verify.WithheldError, match="becomes 0 in place of"):
        verify.checked_fix(cause, configuration)


def test_a_fix_that_cannot_be_run_is_made_and_says_so():
    source = POWER.replace("float m", "cudaTextureObject_t m").replace("- m", "- tex1Dfetch<float>(m, threadIdx.x)")
    write("k.cu", source)
    [cause] = json.loads(check("--show-fixes", "--format=json").stdout)["causes"]
    assert cause["fix"]["confirmed"] is False
    assert "is not confirmed by a run: kernel `cube` has a texture" in check("--fix").stdout
    assert Path("k.cu").read_text() == source.replace("__powf", "powf")


def test_a_launch_that_only_the_host_compiler_settles_is_read_with_the_fix():
    source = """\
__global__ void scale(float* a, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    a[row * n + column] *= 2.0f;
}
void run(float* a) {
    int sides[2];
    for (int k = 0; k < 2; ++k) sides[k] = 32 >> k;
    scale<<<dim3(32, 64), dim3(sides[0], sides[1])>>>(a, 1024);
}
"""
    assert Proposed("uncoalesced-access", source).verdict() == Verdict()
