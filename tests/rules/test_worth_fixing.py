"""True costs that no maintainer would act on are notes. Each kernel stands beside the warning that it resembles."""

import pytest

import ptxlint
from ptxlint.core.remedy import SwapAxes

SOURCE = """#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define J (blockIdx.y * blockDim.y + threadIdx.y)
#define WORK(x, steps) _Pragma("unroll") for (int s = 0; s < steps; s++) x = x * x + 0.5f;
struct curandStateXORWOW { unsigned words[11]; };
struct Particle { unsigned words[11]; };
struct Frame { float m[9]; };
extern "C" {
__global__ void sparse_rows(const float* a, const int* starts, float* out) {
    float total = 0;
    for (int k = starts[I]; k < starts[I + 1]; k++) total += a[k];
    out[I] = total;
}
__global__ void sparse_rows_with_much_work(const float* a, const int* starts, float* out) {
    float total = 0;
    for (int k = starts[I]; k < starts[I + 1]; k++) { float x = a[k]; WORK(x, 900) total += x; }
    out[I] = total;
}
__global__ void rows_of_cells(const float* a, const int* starts, const int* cells, float* out) {
    float total = 0;
    int cell = cells[I];
    for (int k = starts[cell]; k < starts[cell + 1]; k++) total += a[k];
    out[I] = total;
}
__global__ void table_in_a_loop_by_data(const float* table, const int* kinds, const int* counts, float* out, int n) {
    float total = 0;
    int kind = kinds[I];
    for (int j = 0; j < counts[I]; j++)
        for (int k = 0; k < n; k++) total = total * table[kind * n + j + k] + 1;
    out[I] = total;
}
__global__ void rows(const float* a, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++) total += a[I * n + k];
    out[I] = total;
}
__global__ void rows_with_much_work(const float* a, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++) { float x = a[I * n + k]; WORK(x, 900) total += x; }
    out[I] = total;
}
__global__ void own_records(Particle* all) { Particle p = all[I]; for (auto& w : p.words) w *= 3; all[I] = p; }
__global__ void random_states(curandStateXORWOW* all) {
    curandStateXORWOW p = all[I];
    for (auto& w : p.words) w *= 3;
    all[I] = p;
}
__global__ void whole_record(const Frame* all, float* out) {
    float total = 1;
    for (float m : all[I].m) total *= m;
    out[I] = total;
}
__global__ void pixels(const float* in, float* out, int n, int depth) {
    int at = I * n + J;
    out[at] = in[at * depth];
}
__global__ void narrow_block(const double2* in, double* out, int n) { out[J * n + I] = in[I * n + J].x; }
__global__ void square_block(const double* in, double* out, int n) { out[J * n + I] = in[I * n + J]; }
__global__ void pair_by_kind(const double* table, const int* kinds, double* a, double* b, double* c) {
    const double* pair = table + 2L * kinds[I];
    double slope = pair[0], offset = pair[1];
    a[I] = a[I] * slope + b[I] * offset + c[I];
    b[I] += c[I];
}
__global__ void bytes_of_a_word(const unsigned char* in, int* out, int n, long pitch) {
    int total = 0;
    for (int k = 0; k < n; k++) {
        const unsigned char* word = in + 4 * (k * pitch + I);
        total += word[0] * word[1] + word[2] * word[3];
    }
    out[I] = total;
}
__global__ void many_values(volatile float* a) {
    float held[280];
#pragma unroll
    for (int k = 0; k < 280; k++) held[k] = a[I + 4096 * k];
#pragma unroll
    for (int k = 0; k < 280; k++) a[I + 4096 * k] = held[k];
    float x = a[I];
    for (int k = 0; k < 2400; k++) { WORK(x, 100) }
    a[I] = x;
}
}
void launch(float* a, double2* b, double* c, int n, int m) {
    pixels<<<dim3(n, m), dim3(32, 32)>>>(a, a + n, n, m);
    narrow_block<<<dim3(n, m), dim3(8, 32)>>>(b, c, n);
    square_block<<<dim3(n, m), dim3(16, 16)>>>(c, c + n, n);
}
"""

RAYS = """from numba import cuda
@cuda.jit("void(float32[:, ::1], float32[::1])")
def dot(rays, out):
    i = cuda.grid(1)
    out[i] = rays[i, 0] * rays[i, 4] + rays[i, 1] * rays[i, 5] + rays[i, 2] * rays[i, 6]
"""

SMALL_BLOCKS = """from numba import cuda
@cuda.jit("void(float32[::1])")
def clear(a):
    a[cuda.grid(1)] = 0
@cuda.jit("void(float32[::1])")
def fill(a):
    a[cuda.grid(1)] = 1
def run(a, blocks):
    threads = 8
    clear[blocks, threads](a)
    fill[blocks, threads](a)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("worth") / "k.cu"
    path.write_text(SOURCE)
    report = ptxlint.check(path, min_severity="note", cache=False)
    assert not report.errors
    return report


@pytest.mark.parametrize(
    ("kernel", "severity"),
    [
        ("sparse_rows", "warning"),
        ("sparse_rows_with_much_work", "note"),
        ("rows_of_cells", "note"),
        ("table_in_a_loop_by_data", "note"),
        ("rows", "warning"),
        ("rows_with_much_work", "note"),
        ("own_records", "warning"),
        ("random_states", "note"),
        ("whole_record", "note"),
        ("narrow_block", "warning"),
        ("square_block", "warning"),
        ("pair_by_kind", "note"),
        ("bytes_of_a_word", "note"),
    ],
)
def test_the_worst_that_is_said_of_memory(report, kernel, severity):
    said = [it for it in report.findings if kernel in it.kernels and it.rule in ("uncoalesced-access", "split-access")]
    assert max((each.severity for each in said), key=lambda level: level.rank) == severity


def test_swapped_axes_come_before_the_layout_of_an_array_that_they_only_improve(report):
    causes = [cause for cause in report.causes if cause.severity == "warning" and "pixels" in cause.sites[0].kernels]
    assert [cause.remedy for cause in causes] == [SwapAxes("x", "y")]


def test_a_slight_spill_with_no_limit_to_lift_is_a_note(report):
    (spill,) = [each for each in report.findings if each.rule == "register-spill"]
    assert spill.severity == "note"


def test_a_row_may_have_columns_that_are_not_used(tmp_path):
    (tmp_path / "k.py").write_text(RAYS)
    found = ptxlint.check(tmp_path / "k.py", select="uncoalesced-access", min_severity="note", cache=False).findings
    assert {each.severity for each in found} == {"note"}


def test_launches_that_share_a_small_block_are_one_cause(tmp_path):
    (tmp_path / "k.py").write_text(SMALL_BLOCKS)
    (cause,) = ptxlint.check(tmp_path / "k.py", select="block-size", cache=False).causes
    assert (cause.line, [site.line for site in cause.sites]) == (9, [10, 11])
