"""Causes that need the same edit are shown as one, and are still suppressed, baselined and fixed one by one."""

import json
from pathlib import Path

import ptxlint
from tests.engine.project import check, command, write

ROWS = """__global__ void {name}(const float* {array}, float* out, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float s = 1;
    for (int k = 0; k < n; k++) s {operator}= {array}[i * n + k];
    out[i] = s;
}}
"""
TWINS = ROWS.format(name="sum", array="a", operator="+") + ROWS.format(name="product", array="a", operator="*")
TILE = """__global__ void __launch_bounds__(1024) {name}(float* o) {{
    __shared__ float t[32][32];
    for (int k = 0; k < 64; k++) {{
        t[threadIdx.y][threadIdx.x] = k;
        __syncthreads();
        if (t[threadIdx.x][threadIdx.y] < 0) o[0] = {value};
        __syncthreads();
    }}
}}
void launch_{name}(float* o) {{ {name}<<<1000, dim3(32, 32)>>>(o); }}
"""


def causes(source, rule="uncoalesced-access", **options):
    write("k.cu", source)
    report = check("k.cu", select=[rule], **options)
    assert not report.errors
    return report.causes


def test_copies_of_a_kernel_are_one_cause_that_lists_both_places():
    write("k.cu", TWINS)
    report = check("k.cu", select=["uncoalesced-access"])
    data = json.loads(ptxlint.render(report, "json"))
    (cause,) = data["causes"]
    assert sorted(place["line"] for place in (cause, *cause["twins"])) == [4, 10]
    assert [finding["cause"] for finding in data["findings"]] == [cause["id"]] * 2
    assert cause["cost"] == max(finding["cost"] for finding in data["findings"])
    assert "the same here" in ptxlint.render(report)


def test_a_kernel_that_only_shares_an_arrays_name_is_no_twin():
    other = """__global__ void norms(const float* a, double* norm, int width, int height) {
        size_t row = threadIdx.x + blockDim.x * (size_t)blockIdx.x;
        const float* first = a + row * width;
        double most = 0;
        if (row < height) {
            while (width--) most = fmax(most, fabs(first[width]));
            norm[row] = most;
        }
    }"""
    assert len(causes(ROWS.format(name="sum", array="a", operator="+") + other)) == 2


def test_instances_and_launches_that_waste_in_different_ways_are_one_cause():
    template = "template <int n> " + ROWS.format(name="sum", array="a", operator="+").replace(", int n", "")
    (cause,) = causes(template + "void f(float* a) { sum<7><<<999, 256>>>(a, a); sum<64><<<999, 256>>>(a, a); }")
    assert len({site.origin.key for site in cause.sites}) == 2
    launches = "void f(float* a) { sum<<<999, 256>>>(a, a, 7); sum<<<999, 256>>>(a, a, 512); }"
    (cause,) = causes(ROWS.format(name="sum", array="a", operator="+") + launches)
    assert len({site.origin.key for site in cause.sites}) == 2


def test_one_kernels_launches_with_blocks_that_are_too_small_are_one_cause():
    kernel = "__global__ void k(float* a) { a[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }\n"
    (cause,) = causes(kernel + "void f(float* a, int n) {\n k<<<n, 8>>>(a);\n k<<<n, 16>>>(a);\n}", "block-size")
    assert sorted(frame.line for frame in (cause.frame, *cause.twins)) == [3, 4]


def test_each_copy_of_a_bug_is_a_cause():
    racy = "__global__ void {}(int* a) {{ __shared__ int s[64]; s[threadIdx.x] = 1; a[threadIdx.x] = s[63]; }}\n"
    assert len(causes(racy.format("one") + racy.format("two"), "shared-race", block=64)) == 2


def test_a_suppression_or_a_baseline_covers_only_its_own_twin():
    (left,) = causes(TWINS.replace("*= a[i * n + k];", "*= a[i * n + k];  // ptxlint: ignore[uncoalesced-access]"))
    assert (left.line, left.twins) == (4, ())
    causes(ROWS.format(name="sum", array="a", operator="+"), write_baseline="known.json")
    (new,) = causes(TWINS, baseline="known.json")
    assert (new.line, new.twins) == (10, ())


def test_the_fix_that_is_shown_and_the_one_that_is_made_mend_both_twins():
    write("k.cu", TILE.format(name="one", value=1) + TILE.format(name="two", value=2))
    options = ("check", "k.cu", "-j1", "--select", "bank-conflict", "--unsafe-fixes")
    (cause,) = json.loads(command(*options, "--show-fixes", "--format", "json").stdout)["causes"]
    assert [edit["start"][0] for edit in cause["edits"]] == [2, 12]
    assert command(*options, "--fix").returncode == 0
    assert "t[32][32]" not in Path("k.cu").read_text()
