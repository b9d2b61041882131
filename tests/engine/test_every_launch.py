"""Every launch in the source is judged or named, and what the host knows of one keeps correct code quiet."""

import pytest

import ptxlint
from ptxlint.engine.check import launches
from ptxlint.inputs.cuda.launches import interpreter

MIRROR = """__global__ void {attribute} k(float* a, int n) {{
    __shared__ float s[{size}];
    a += blockIdx.x * blockDim.x;
    s[threadIdx.x + n] = a[threadIdx.x];
    {barrier}
    a[threadIdx.x] = s[blockDim.x - 1 - threadIdx.x + n];
}}
"""
STRIDES = """template <int B, int> __global__ void k(float* a, int n) {
    __shared__ float s[B];
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        s[threadIdx.x] = a[i];
        __syncthreads();
        a[i] = s[B - 1 - threadIdx.x];
        __syncthreads();
    }
}
"""


def mirror(size=256, barrier="__syncthreads();", attribute=""):
    return MIRROR.format(size=size, barrier=barrier, attribute=attribute)


@pytest.fixture
def check(tmp_path):
    def check(kernel, host, **options):
        (tmp_path / "k.cu").write_text(f"#include <cassert>\n{kernel}void run(float* a, int n) {{ {host} }}")
        report = ptxlint.check(tmp_path / "k.cu", ptxas="off", cache=False, jobs=1, **options)
        assert not report.errors
        return report

    return check


def verdicts(report):
    return {(finding.rule, finding.severity.value) for finding in report.findings}


@pytest.mark.parametrize(
    "host",
    [
        "".join(f"k<<<1, {threads}>>>(a, 0);" for threads in (32, 64, 128, 256, 512)),
        "".join(f"k<<<1, 128>>>(a, {first});" for first in (0, 32, 64, 96, 128, 160)),
    ],
    ids=["block", "argument"],
)
def test_a_fault_in_the_last_of_many_launches(check, host):
    assert ("out-of-bounds", "error") in verdicts(check(mirror(), host))


def test_launches_past_the_limit_are_named(check, monkeypatch):
    monkeypatch.setattr(launches, "MOST_JUDGED", 2)
    report = check(mirror(), "k<<<1, 64>>>(a, 0);\nk<<<1, 64>>>(a, 1);\nk<<<1, 128>>>(a, 0);")
    (skipped,) = report.skipped
    assert skipped.reason.endswith("limit of 2 launches, and not 1 more (at k.cu:10)")


def test_host_code_past_the_limit_is_named(check, monkeypatch):
    monkeypatch.setattr(interpreter, "_MAX_STEPS", 3)
    (skipped,) = check(mirror(), "k<<<1, 64>>>(a, 0);").skipped
    assert "the host code takes too many steps" in skipped.reason


@pytest.mark.parametrize("warm_up", ["1, 1", "8, 1", "1, 32"])
def test_a_warm_up_hides_no_race_between_warps(check, warm_up):
    kernel = mirror(1024, "__syncwarp();").replace("{", "{ __syncthreads();", 1)
    report = check(kernel, f"k<<<{warm_up}>>>(a, 0); k<<<1, n>>>(a, 0);", select=["shared-race"])
    assert verdicts(report) == {("shared-race", "warning")}


def test_a_known_block_is_the_likeliest_for_an_open_launch(check):
    kernel = mirror(1024, "__syncwarp();").replace("{", "{ __syncthreads();", 1)
    assert not check(kernel, "k<<<8, 32>>>(a, 0); k<<<8, n>>>(a, 0);").findings


def test_a_cost_is_that_of_the_costliest_launch(check):
    kernel = """__global__ void k(float* a, int copies, int steps) {
        a += blockIdx.x * 256L * copies;
        float x = a[threadIdx.x];
        for (int i = 0; i < steps; ++i) x = x * 0.3 + 0.7;
        for (int i = 0; i < copies; ++i) a[i * 256 + threadIdx.x] = x;
    }"""
    cheap, costly = "k<<<8, 256>>>(a, 100000, 1);", "k<<<8, 256>>>(a, 1, 1000);"
    assert not check(kernel, cheap).findings
    assert verdicts(check(kernel, cheap + costly)) == {("fp64-promotion", "warning")}


@pytest.mark.parametrize(
    ("size", "launch", "expected"),
    [(256, "8", set()), (256, "8, 1, 0, 0", set()), (128, "8", {"out-of-bounds"})],
)
def test_a_declared_block_replaces_the_launchs_placeholder(check, size, launch, expected):
    kernel = mirror(size, attribute="__block_size__((256, 1, 1))")
    assert {finding.rule for finding in check(kernel, f"k<<<{launch}>>>(a, 0);", arch="sm_90").findings} == expected


def test_the_grid_of_a_declared_block_counts_clusters(check):
    kernel = """__device__ float totals[12];
    __global__ void __block_size__((64, 1, 1), (2, 1, 1)) k() { if (threadIdx.x == 0) totals[blockIdx.x] = 0; }"""
    assert not check(kernel, "k<<<6>>>();", arch="sm_90").findings
    assert verdicts(check(kernel, "k<<<7>>>();", arch="sm_90")) == {("out-of-bounds", "error")}


def test_a_size_with_no_tail_leaves_no_thread_behind(check):
    host = """k<256, 0><<<40, 256>>>(a, (n + 255) / 256 * 256);
        k<96, 0><<<40, 96>>>(a, (n + 95) / 96 * 96);
        k<96, 1><<<n, 96>>>(a, 96000);
        k<256, 1><<<40, 256>>>(a, n * 32);
        k<96, 2><<<40, 96>>>(a, n * 128);
        assert(n % 128 == 0);
        void* arguments[] = {&a, &n};
        cudaLaunchCooperativeKernel((void*)k<128, 0>, 40, 128, arguments);"""
    report = check(STRIDES, host, min_severity="note")
    for rule in ("divergent-barrier", "uninitialized-shared"):
        kernels = {name for finding in report.findings if finding.rule == rule for name in finding.kernels}
        assert kernels == {"_Z1kILi256ELi1EEvPfi", "_Z1kILi96ELi2EEvPfi"}
