"""Idioms of expert code, with no launch in view. Each sound form has a faulty one beside it."""

import pytest

import ptxlint

ONE_WARP = """__global__ void k(int* next, const int* bits, int* out) {
    __shared__ int item;
    if (threadIdx.x % 32 == 0) item = atomicAdd(next, 1);
    __syncwarp();
    out[item * 32 + threadIdx.x] = bits[CHOICE];
}
"""
WARP_STRIDE = """__global__ void k(int* next, int* rows, int count, int width) {
    while (true) {
        int row = 0;
        if (threadIdx.x % 32 == 0) row = atomicAdd(next, 1);
        row = __shfl_sync(~0u, row, 0);
        if (row >= count) break;
        #pragma unroll 1
        for (int i = threadIdx.x; i < width; i += CHOICE) rows[row * width + i] += 1;
        __syncthreads();
    }
    rows[threadIdx.x] += next[1];
}
"""
SEGMENTS = """__global__ void __launch_bounds__(128) k(int* starts, int* sizes, float* in, float* out) {
    __shared__ float staged[512];
    #pragma unroll 1
    for (int part = 0; part < 4; part++)
        if (threadIdx.x < sizes[part] + 64) staged[CHOICE + threadIdx.x] = in[part * 1024 + threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = staged[threadIdx.x ^ 1];
}
"""
SMALL_TABLE = """__global__ void k(const float* in, float* out, int n) {
    __shared__ float table[24], sums[256];
    if (threadIdx.x < n) table[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    CHOICE sums[threadIdx.x] = table[0] * in[n + threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = sums[threadIdx.x ^ 128];
}
"""
WINNER = """__global__ void __launch_bounds__(64) k(const int* in, int* out) {
    __shared__ int best[2], table[2][32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    table[warp][lane] = lane;
    if (lane == 0) best[warp] = 0x7fffffff;
    __syncwarp();
    atomicMin(&best[warp], (in[threadIdx.x] & 255) * 64 + lane);
    CHOICE;
    out[threadIdx.x] = table[warp][best[warp] % 64];
}
"""
CLEARED_BY_ALL = """__global__ void k(const int* in, int* out) {
    __shared__ volatile int found[32];
    int warp = threadIdx.x / 32;
    found[warp] = CHOICE;
    out[threadIdx.x + 1024] = found[warp];
    __syncwarp();
    if (threadIdx.x % 32 == 7) found[warp] = in[threadIdx.x];
    __syncwarp();
    out[threadIdx.x] = found[warp];
}
"""
SHORT_SLICES = """__global__ void k(const float* in, float* out, int width) {
    __shared__ float slices[512];
    int lane = threadIdx.x % 32, start = threadIdx.x / 32 * CHOICE;
    if (in[0] == 7.5f) {
        if (lane < width) slices[start + lane] = in[threadIdx.x];
        __syncwarp();
        if (lane < width) out[threadIdx.x] = slices[start + (lane ^ 1)];
    }
}
"""


@pytest.mark.parametrize(
    ("text", "rule", "sound", "faulty"),
    [
        (ONE_WARP, "shared-race", "bits[item] >> 5", "threadIdx.x >> 5"),
        (WARP_STRIDE, "divergent-barrier", "32", "blockDim.x"),
        (SEGMENTS, "shared-race", "starts[part] % 16", "part"),
        (SMALL_TABLE, "uninitialized-shared", "", "if (threadIdx.x % 2)"),
        (WINNER, "shared-race", "__syncwarp()", ""),
        (CLEARED_BY_ALL, "shared-race", "-1", "threadIdx.x"),
    ],
    ids=[
        "one warp",
        "a warp's stride",
        "segments",
        "a small table",
        "an atomic's winner",
        "cleared by all lanes",
    ],
)
def test_only_the_faulty_form_draws_a_warning(tmp_path, text, rule, sound, faulty):
    def warnings(choice):
        (tmp_path / "k.cu").write_text(text.replace("CHOICE", choice))
        report = ptxlint.check(tmp_path / "k.cu", select=[rule], ptxas="off")
        assert not report.errors
        return report.findings

    assert not warnings(sound)
    assert warnings(faulty)


def test_an_invented_index_does_not_carry_a_race_between_lanes_into_another_warp(tmp_path):
    lines = ["__global__ void k(const int* in, int* out) {", "__shared__ int rows[64][64];"]
    lines += ["int* row = rows[threadIdx.x / 32], lane = threadIdx.x % 32;", "row[lane] = in[threadIdx.x];"]
    lines += ["out[threadIdx.x] = row[lane + in[lane + 999]];", "}"]
    (tmp_path / "k.cu").write_text("\n".join(lines))
    (finding,) = ptxlint.check(tmp_path / "k.cu", select=["shared-race"], block=1024, ptxas="off").findings
    assert "__syncwarp()" in finding.help


def test_an_index_that_only_an_untaken_path_computes_draws_no_warning(tmp_path):
    rare = "if (in[threadIdx.x + 64] == -5) "
    text = WINNER.replace("atomicMin", rare + "atomicMin").replace("out[", rare + "out[")
    (tmp_path / "k.cu").write_text(text.replace("CHOICE", "__syncwarp()"))
    report = ptxlint.check(tmp_path / "k.cu", select=["shared-race"], ptxas="off")
    assert report.kernels and not report.findings


@pytest.mark.parametrize(("pitch", "severities"), [("8", set()), ("2", {"warning"})])
def test_a_small_size_that_keeps_slices_apart_counts_on_an_untaken_path_too(tmp_path, pitch, severities):
    (tmp_path / "k.cu").write_text(SHORT_SLICES.replace("CHOICE", pitch))
    report = ptxlint.check(tmp_path / "k.cu", select=["shared-race"], block=256, ptxas="off", min_severity="note")
    assert {finding.severity for finding in report.findings} == severities
