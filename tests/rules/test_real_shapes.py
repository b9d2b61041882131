"""Shapes of code that real programs have, and that small samples lack. One compile serves them all."""

import pytest

import ptxlint
from ptxlint.core.remedy import SwapAxes

SOURCE = """#include <cuda_fp16.h>
#define I (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" {
__global__ void half_update(__half* a, __half x) { a[I * 32] += x; }
__global__ void half_overrun(__half* a) {
    __shared__ __half tile[8];
    tile[threadIdx.x % 8] = a[0];
    __syncthreads();
    tile[threadIdx.x % 8 + 1] += a[1];
    __syncthreads();
    a[I] = tile[0];
}
__global__ void narrow_rows(float* a) { a[threadIdx.x + threadIdx.y * 4] *= 2; }
__global__ void two_roles(float* a, float* b, int n) {
    if (threadIdx.x < 256) {
        b[I] = 0;
        return;
    }
    for (int k = 0; k < n; k++) a[threadIdx.x * n + k] *= 2;
}
__global__ void sums_of_warps(float* a) {
    __shared__ float sums[32];
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = a[I];
    float total = 0;
    if (threadIdx.x == 0)
        for (int warp = 0; warp < blockDim.x / 32; warp++) total += sums[warp];
    a[I] = total;
}
__global__ void __launch_bounds__(128) broadcast(int* cursor, int* slot) {
    __shared__ int base;
    if (threadIdx.x == 127) base = atomicAdd(cursor, 128);
    slot[I] = base;
}
__global__ void wide_rows(const float4* a, const int* starts, float* out, int n) {
    float total = 0;
    for (int k = starts[I]; k < starts[I + 1]; k++) { float4 v = a[k]; total += v.x * v.y + v.z * v.w; }
    out[I] = total;
}
__global__ void pairs(float* __restrict__ a, const float* __restrict__ b) {
    a[2 * I] = b[I];
    a[2 * I + 1] = -b[I];
}
__global__ void weights_by_kind(const float* weights, const int* kinds, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++) total += weights[kinds[I] * n + k];
    out[I] = total;
}
__global__ void scatter_rows(float* __restrict__ out, const int* __restrict__ rows, int n) {
    for (int k = 0; k < n; k++) out[rows[I] * n + k] = k;
}
__global__ void stencil(const float* __restrict__ in, float* __restrict__ out, int n) {
    int at = (blockIdx.x * blockDim.x + threadIdx.x) * n + blockIdx.y * blockDim.y + threadIdx.y;
    out[at] = in[at - 1] + in[at] * in[at + 1];
}
struct Least { char value; int at; };
__global__ void padded_copy(const char* in, long long* out) {
    __shared__ __align__(8) Least slots[256];
    slots[threadIdx.x].value = in[I];
    slots[threadIdx.x].at = I;
    __syncthreads();
    out[I] = ((long long*)slots)[threadIdx.x ^ 1];
}
__global__ void few_taps(const float* in, float* out, int taps) {
    extern __shared__ float row[];
    row[threadIdx.x] = in[I];
    if (threadIdx.x < 8) row[blockDim.x + threadIdx.x] = in[I + blockDim.x];
    __syncthreads();
    float total = 0;
#pragma unroll 1
    for (int k = 0; k < taps; k++) total += row[threadIdx.x + k];
    out[I] = total;
}
__global__ void column(const float* in, float* out, int n) {
    __shared__ float line[256];
    line[threadIdx.y] = in[threadIdx.y * n + I];
    __syncthreads();
    out[threadIdx.y * n + I] = line[threadIdx.y ^ 1];
}
__global__ void no_block_index(float* a, int n) { if (threadIdx.x < n) a[threadIdx.x] += 1; }
void launch(float* a, int n) { no_block_index<<<(n + 255) / 256, 256>>>(a, n); }
__global__ void narrow_cube(const float* in, float* out) {
    __shared__ float cube[64];
    int at = threadIdx.z * 16 + threadIdx.y * 4 + threadIdx.x;
    cube[at] = in[at];
    cube[at + 32] = in[at + 32];
    __syncthreads();
    cube[at] += cube[at + 32];
    __syncthreads();
    out[blockIdx.x * 64 + at] = cube[0];
}
__global__ void hoisted_product(float* a, int n) {
    int row = blockIdx.x;
#pragma unroll 1
    for (int k = threadIdx.x; k < n; k += blockDim.x)
        a[row * n + k] = 0;
}
__global__ void declared_wide(float* a, int n) {
    size_t start = blockIdx.x * n;
    a[start + threadIdx.x] = 0;
}
__global__ void cast(float* a, float d) { a[I] = (double)a[I] * (a[I] + 0.1 * d); }
__global__ void literal(float* a, float d) { a[I] = a[I] * (a[I] + 0.1 * d); }
}
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("shapes") / "k.cu"
    path.write_text(SOURCE.replace("a[2 * I", "a[2L * I"))
    report = ptxlint.check(path, min_severity="note", cache=False)
    assert not report.errors
    return report


def said(report, kernel, rule):
    return [each for each in report.findings if kernel in each.kernels and each.rule == rule]


@pytest.mark.parametrize(
    ("kernel", "rule", "severity"),
    [
        ("half_update", "uncoalesced-access", "warning"),
        ("half_overrun", "out-of-bounds", "warning"),
        ("narrow_rows", "global-race", "note"),
        ("two_roles", "uncoalesced-access", "warning"),
        ("sums_of_warps", "shared-race", "warning"),
        ("wide_rows", "uncoalesced-access", "note"),
        ("weights_by_kind", "uncoalesced-access", "note"),
        ("scatter_rows", "uncoalesced-access", "warning"),
        ("column", "shared-race", "note"),
        ("no_block_index", "global-race", "warning"),
        ("hoisted_product", "index-overflow", "note"),
        ("declared_wide", "index-overflow", "warning"),
        ("cast", "fp64-promotion", "note"),
        ("literal", "fp64-promotion", "warning"),
    ],
)
def test_severity(report, kernel, rule, severity):
    assert {each.severity for each in said(report, kernel, rule)} == {severity}


def test_a_load_that_the_compiler_moved_into_an_else_keeps_its_place_in_the_race(report):
    (race,) = said(report, "broadcast", "shared-race")
    assert (race.line, race.help) == (32, "add `__syncthreads()` before this statement")


def test_each_line_of_a_split_element_is_a_site_of_one_cause(report):
    first, second = said(report, "pairs", "split-access")
    assert (first.line, second.line, second.severity, second.cause) == (40, 41, "note", first.cause)


def test_a_stencils_offsets_do_not_make_a_second_cause_of_swapped_axes(report):
    causes = [cause for cause in report.causes if cause.severity == "warning" and "stencil" in cause.sites[0].kernels]
    assert [cause.remedy for cause in causes] == [SwapAxes("x", "y")]


@pytest.mark.parametrize("kernel", ["padded_copy", "few_taps"])
def test_padding_and_an_invented_number_of_taps_are_no_unwritten_reads(report, kernel):
    assert said(report, kernel, "uninitialized-shared") == []


def test_a_product_that_left_its_loop_is_reported_on_its_own_line(report):
    (finding,) = said(report, "hoisted_product", "index-overflow")
    assert "row * n" in SOURCE.splitlines()[finding.line - 1]


def test_the_width_of_a_row_in_an_index_is_a_plausible_block(report):
    assert {finding.severity for finding in said(report, "narrow_cube", "shared-race")} <= {"note"}
