"""Each kind of advice here lost time, or could not be followed, in a real program. Its near miss is still a warning."""

import pytest

import ptxlint

SOURCE = """#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define WRAPPED(x, y, width, height) (((y) + (height)) % (height) * (width) + ((x) + (width)) % (width))
struct Box { int first, width, height; };
struct Lanes { float items[8]; };
__constant__ int steps[16];
extern "C" {
__global__ void brief(const float* a, float* out) { out[I] = a[I * 2]; }
__global__ void lasting(const float* a, float* out) { out[I] = a[I * 2]; }
__global__ void trial(const float* a, float* out) { out[I + 1] = 2 * a[I * 32]; }
__global__ void few_warps(float* out, int n) {
    __shared__ volatile float pairs[2048];
    for (int k = 0; k < n; k++) {
        pairs[2 * threadIdx.x] = sqrtf(pairs[2 * threadIdx.x + 1]);
        __syncthreads();
    }
    out[I] = pairs[threadIdx.x];
}
__global__ void many_warps(float* out, int n) {
    __shared__ volatile float pairs[2048];
    for (int k = 0; k < n; k++) {
        pairs[2 * threadIdx.x] = sqrtf(pairs[2 * threadIdx.x + 1]);
        __syncthreads();
    }
    out[I] = pairs[threadIdx.x];
}
__global__ void segment_sums(const int* starts, const float* a, float* out) {
    float total = 0;
    for (int k = starts[I]; k < starts[I + 1]; k++) total += a[k];
    out[I] = total;
}
__global__ void shuffled(float* a, unsigned rows, unsigned pitch) {
    unsigned state = I;
    for (unsigned row = rows - 1; row > 0; row--) {
        state = state * 1664525u + 1013904223u;
        a[row * pitch + I] = a[state % row * pitch + I];
    }
}
__global__ void one_item(const Lanes* a, float* out) { out[I] = a[I].items[3]; }
__global__ void two_of_a_row(const float* a, float* out, int n) {
    out[I + blockIdx.y * n] = a[I * n + blockIdx.y] + a[I * n + blockIdx.y + 1];
}
__global__ void filtered_in_place(float* a, int n) {
    float last = 0;
    for (int k = 0; k < n; k++) a[I * n + k] = last = a[I * n + k] - 0.25f * last;
}
__global__ void same_index(const int* picks, float* out, int n) {
    float sums[16] = {};
    for (int k = 0; k < n; k++) sums[picks[k] & 15] += I;
    out[I] = sums[n & 15];
}
__global__ void own_index(const int* picks, float* out, int n) {
    float sums[16] = {};
    for (int k = 0; k < n; k++) sums[picks[k * n + I] & 15] += I;
    out[I] = sums[n & 15];
}
__global__ void least_integers(int* out, int n) {
    __shared__ int least[32];
    for (int k = 0; k < n; k++) atomicMin(&least[threadIdx.x / 32], (int)(exp(1.0 * out[k * n + I]) / (I + k)));
    __syncthreads();
    out[I] = least[threadIdx.x % 32];
}
__global__ void summed_floats(float* out, int n) {
    __shared__ float sums[32];
    for (int k = 0; k < n; k++) atomicAdd(&sums[threadIdx.x / 32], exp(1.0 * out[k * n + I]) / (I + k));
    __syncthreads();
    out[I] = sums[threadIdx.x % 32];
}
__global__ void tree(const float* a, float* out, int levels) {
    __shared__ float nodes[1024];
    nodes[threadIdx.x] = a[I];
    for (int level = 0, stride = 2; level < levels; level++, stride <<= 1) {
        __syncthreads();
        int i = stride * threadIdx.x + stride - 1;
        if (i < 1024) nodes[i] += nodes[i - stride / 2];
    }
    __syncthreads();
    out[I] = nodes[threadIdx.x];
}
__global__ void narrow_block(const int* a, int* out, int n) {
    extern __shared__ int tile[];
    int pitch = blockDim.x + 2;
    int at = (threadIdx.y + 1) * pitch + threadIdx.x + 1, cell = (blockIdx.y * 16 + threadIdx.y) * n + I;
    tile[at] = a[cell];
    __syncthreads();
    out[cell] = tile[at - pitch] + tile[at + pitch] + tile[at - 1] + tile[at + 1];
}
__global__ void rounded_down(int* out, int n) {
    int size = blockDim.x, at = threadIdx.x;
    do at += out[at] + 1;
    while (at / size * size < n);
    out[I] = at;
}
__global__ void long_formula(const float* a, float* out) {
    float x = a[I];
#pragma unroll
    for (int k = 0; k < 300; k++) x = x * 1.001f;
    if (x > 0.5f) {
#pragma unroll
        for (int k = 0; k < 100; k++) x = __sinf(x) * 3;
    }
    out[I] = x;
}
}
__global__ void lattice(const float* a, float* out, Box box) {
    float total = 0;
    for (int k = 0; k < 8; k++)
        total += a[WRAPPED((int)I + steps[2 * k], (int)blockIdx.y + steps[2 * k + 1], box.width, box.height)];
    out[I] = total;
}
void launch(float* a, int* numbers, int n) {
    brief<<<32, 64>>>(a, a);
    trial<<<4, 256>>>(a, a);
    lasting<<<32768, 256>>>(a, a);
    few_warps<<<8, 32>>>(a, n);
    many_warps<<<8192, 256>>>(a, n);
    same_index<<<n, 128>>>(numbers, a, n);
    own_index<<<n, 128>>>(numbers, a, n);
    tree<<<n, 512>>>(a, a, 9);
    narrow_block<<<dim3(n, n), dim3(16, 16), 1296>>>(numbers, numbers, n);
}
"""


@pytest.fixture(scope="module")
def cause(tmp_path_factory):
    """Gives a kernel's worst cause under a rule."""
    path = tmp_path_factory.mktemp("advice") / "k.cu"
    path.write_text(SOURCE)
    report = ptxlint.check(path, min_severity="note", cache=False)
    assert not report.errors

    def worst(kernel, rule):
        of_the_rule = (cause for cause in report.causes if cause.rule == rule)
        return next(cause for cause in of_the_rule if any(kernel in name for name in cause.kernels))

    return worst


def worst_site(cause, kernel):
    """Kernels that are nearly alike share a cause."""
    return next(site for site in cause.sites if kernel in site.kernels)


@pytest.mark.parametrize(
    ("rule", "noted", "warned"),
    [
        ("uncoalesced-access", "brief", "lasting"),
        ("uncoalesced-access", "brief", "trial"),
        ("bank-conflict", "few_warps", "many_warps"),
        ("local-memory", "same_index", "own_index"),
        ("atomic-contention", "least_integers", "summed_floats"),
    ],
)
def test_an_edit_that_would_not_pay_is_a_note(cause, rule, noted, warned):
    assert worst_site(cause(noted, rule), noted).severity == "note"
    assert worst_site(cause(warned, rule), warned).severity == "warning"


def test_a_launch_that_is_too_small_is_given_as_the_reason(cause):
    site = worst_site(cause("brief", "uncoalesced-access"), "brief")
    assert "would hardly gain from less traffic: the grid is 32x1x1" in site.evidence[-1].text


def test_short_sparse_rows_are_not_told_to_change(cause):
    assert cause("segment_sums", "uncoalesced-access").help.endswith("are best left as they are")


def test_a_row_that_a_random_number_picks_is_not_the_threads_own(cause):
    found = cause("shuffled", "uncoalesced-access")
    assert found.severity == "note"
    assert "transposed" not in found.help


def test_a_warp_is_not_given_a_row_that_no_thread_walks(cause):
    assert cause("two_of_a_row", "uncoalesced-access").help.endswith("the thread's index varying fastest")


def test_a_recurrence_in_place_is_not_transposed(cause):
    found = cause("filtered_in_place", "uncoalesced-access")
    assert found.help.startswith("load and store 16 bytes at a time")
    assert "transposed" not in found.help


def test_a_struct_of_one_array_has_no_fields_to_part(cause):
    found = cause("one_item", "uncoalesced-access")
    assert "field" not in found.message + found.help


def test_a_tree_has_no_rows_to_pad(cause):
    found = cause("tree", "bank-conflict")
    assert "row" not in found.message + found.help


def test_another_block_shape_must_save_more_than_a_padding(cause):
    found = cause("narrow_block", "bank-conflict")
    assert found.help.startswith("make the block 32 threads wide")
    assert found.severity == "note"
    assert found.cost > 0.05


def test_divisors_in_a_struct_are_named_by_their_fields(cause):
    advice = cause("lattice", "slow-int-division").help
    assert advice.startswith("wrap each index with a comparison")
    assert "`box.width`" in advice
    assert "`box.height`" in advice


def test_rounding_down_is_not_called_a_remainder(cause):
    assert cause("rounded_down", "slow-int-division").help.endswith("round down with a mask, `& ~(size - 1)`")


def test_data_decides_a_branch_however_long_its_formula(cause):
    assert "by their data" in cause("long_formula", "divergent-branch").message
