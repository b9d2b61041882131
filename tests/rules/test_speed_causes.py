"""The causes, costs and advice of the rules about speed, on source that goes through nvcc and Numba once."""

import re

import pytest

import ptxlint
from ptxlint.core.remedy import PadArray, SwapAxes, TransposeArray

CUDA = """\
__global__ void swapped(const float* a, float* out, int n) {
    __shared__ float tile[16][16];
    int row = blockIdx.x * 16 + threadIdx.x;  // swapped
    int column = blockIdx.y * 16 + threadIdx.y;
    tile[threadIdx.x][threadIdx.y] = a[row * n + column];
    __syncthreads();
    out[row * n + column] = tile[threadIdx.x][15 - threadIdx.y];
}
__global__ void transpose(const float* a, float* out, int n) {
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    out[x * n + y] = a[y * n + x];  // transpose
}
__global__ void padded(float* a) {
    /* staged */ __shared__ float tile[16][32];  // padded
    tile[threadIdx.y][threadIdx.x] = a[threadIdx.x];
    __syncthreads();
    a[threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
__global__ void carved(float* a) {
    extern __shared__ float buffer[];
    float *flat = buffer, *tile = buffer + 256;
    int t = threadIdx.x;
    flat[t] = a[t];
    for (int k = 0; k < 4; ++k) tile[k * 256 + t] = a[k * 256 + t];
    __syncthreads();
    a[t] = flat[255 - t] + tile[t % 32 * 32 + t / 32];  // carved
}
__global__ void rows(const float* a, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; ++k)
        sum += a[i * n + k];  // rows
    out[i] = sum;
}
struct Body { float x, y, z, mass, charge; };
__global__ void field(const Body* bodies, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = bodies[i].mass;  // field
}
__global__ void cold(const float* a, float* out, int n) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[k * 256 + threadIdx.x];
    out[threadIdx.x * 2] = sum;
}
__global__ void tree(float* a) {
    float v = a[threadIdx.x];
    if (threadIdx.x % 2) {  // tree
        if (threadIdx.x % 4 == 1) v = expm1f(v) / (v + 1); else v = tanhf(v) / (v + 2);
    } else
        v = atanf(v) * erff(v);
    a[threadIdx.x] = v;
}
__global__ void ternary(float* a, int n) {
    float v = a[threadIdx.x];
    for (int k = 0; k < n; ++k) v = v < a[k] ? v / a[k] : sqrtf(v);  // ternary
    a[threadIdx.x] = v;
}
__global__ void nested(const float* a, const float* b, float* out, int n) {
    int i = threadIdx.x;
    if (a[i] > 0)
        if (b[i] > 0)
            for (int k = 0; k < 3; ++k) out[i] = out[i] / a[k];
}
void launch(float* a, Body* b, int n) {
    swapped<<<n, dim3(16, 16)>>>(a, a, n);
    transpose<<<n, dim3(16, 16)>>>(a, a, n);
    padded<<<n, dim3(16, 16)>>>(a);
    carved<<<n, 256, 5120>>>(a);
}
"""

NUMBA = """\
from numba import cuda, float32

@cuda.jit("void(float32[:, ::1], float32[:, ::1])")
def swapped(a, out):
    i, j = cuda.grid(2)  # swapped
    v = a[i, j]
    out[i, j] = v

@cuda.jit("void(float32[:, ::1], float32[::1])")
def rows(a, out):
    i = cuda.grid(1)
    for k in range(a.shape[1]):
        out[i] += a[i, k]  # rows

@cuda.jit("void(float32[::1, :], float32[::1])")
def reordered(a, out):
    i = cuda.grid(1)
    for k in range(a.shape[1]):
        out[i] += a[i, k]

@cuda.jit("void(float32[:, ::1], int32[::1], float32[::1])")
def sparse(a, starts, out):
    i = cuda.grid(1)
    total = float32(0)
    for k in range(starts[i], starts[i + 1]):
        total += a[0, k]
    out[i] = total

@cuda.jit("void(float32[:, ::1], int32[::1], float32[::1])")
def ragged(a, counts, out):
    i = cuda.grid(1)
    for k in range(counts[i]):
        out[i] += a[k, i]
"""


class Checked:
    def __init__(self, path, text):
        path.write_text(text)
        self.text = text
        self.report = ptxlint.check(path, cache=False, min_severity="note", select=["branch", "memory"])
        assert not self.report.errors

    def causes(self, kernel):
        return [cause for cause in self.report.causes if re.search(rf"\d{kernel}", cause.sites[0].kernels[0])]

    def cause(self, kernel):
        """The one cause of the kernel, which stands on the line whose comment names the kernel."""
        (cause,) = self.causes(kernel)
        assert self.text.splitlines()[cause.line - 1].endswith(f" {kernel}")
        return cause


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    return Checked(tmp_path_factory.mktemp("causes") / "k.cu", CUDA)


@pytest.fixture(scope="module")
def numba(tmp_path_factory):
    return Checked(tmp_path_factory.mktemp("causes") / "k.py", NUMBA)


def test_swapped_axes_are_one_cause_for_global_and_shared_sites(cuda):
    cause = cuda.cause("swapped")
    assert {site.rule for site in cause.sites} == {"uncoalesced-access", "bank-conflict"}
    assert (cause.remedy, cause.severity) == (SwapAxes("x", "y"), "warning")
    assert "`row`" in cause.message
    assert not any("pad" in site.help for site in cause.sites)


def test_a_swap_that_only_moves_the_fault_is_not_advised(cuda):
    assert "tile in shared memory" in cuda.cause("transpose").help


def test_a_padding_stands_at_the_declaration_and_says_what_it_leaves(cuda):
    cause = cuda.cause("padded")
    assert cause.remedy == PadArray("tile", 32, 2)
    assert cause.help.endswith("a 2-way conflict remains in a store")


def test_a_part_of_a_dynamic_buffer_is_named_by_its_offset(cuda):
    assert "the part of `buffer` that starts at byte 1024 from 32 to 33 elements" in cuda.cause("carved").help


def test_a_hoisted_multiplication_does_not_move_the_cause_to_the_loop(cuda):
    cause = cuda.cause("rows")
    assert cause.remedy == TransposeArray("a")
    assert cause.cost > 0.5


def test_a_field_of_a_struct(cuda):
    assert "each field in an array of its own" in cuda.cause("field").help


def test_cold_code_is_a_note(cuda):
    (cause,) = cuda.causes("cold")
    assert cause.severity == "note"
    assert 0 < cause.cost < 0.05


def test_a_tree_of_branches_is_one_cause(cuda):
    assert [site.severity for site in cuda.cause("tree").sites] == ["warning", "note"]


def test_advice_does_not_name_what_is_already_there_or_is_not_there(cuda):
    assert "?" not in cuda.cause("ternary").help
    assert cuda.causes("nested")
    assert not any("&&" in cause.help for cause in cuda.causes("nested"))


def test_numba_gets_the_swapped_line_written_out(numba):
    assert "`j, i = cuda.grid(2)`" in numba.cause("swapped").help


def test_numbas_other_order_is_advised_and_clears_the_finding(numba):
    assert '`a` with `order="F"`' in numba.cause("rows").help
    assert numba.causes("reordered") == []


def test_a_sparse_row_is_known_although_numba_wraps_its_subscript(numba):
    (cause,) = (cause for cause in numba.causes("sparse") if cause.rule == "uncoalesced-access")
    assert "loops over its own row" in cause.message


def test_the_counter_of_a_range_that_data_ends_is_no_gather(numba):
    assert [cause.rule for cause in numba.causes("ragged")] == ["divergent-loop"]
