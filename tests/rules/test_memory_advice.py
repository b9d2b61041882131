"""Advice on memory is an edit that the kernel allows, and is a warning only where that edit pays."""

import pytest

import ptxlint
from ptxlint.core.remedy import PadArray

SOURCE = """#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define J (blockIdx.y * blockDim.y + threadIdx.y)
struct Body { float x, y, z, mass, charge; };
struct View { const float* data; int pitch; };
struct alignas(32) Pair { float4 low, high; };
extern "C" {
__global__ void summed_rows(const float* a, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++) total += a[I * n + k];
    out[I] = total;
}
__global__ void largest_in_rows(const double* a, double* out, int n) {
    double largest = 0;
    for (int k = 0; k < n; k++) if (a[I * n + k] > largest) largest = a[I * n + k];
    out[I] = largest;
}
__global__ void hashed_bytes(const unsigned char* text, const int* starts, const int* sizes, unsigned* out) {
    const unsigned char* own = text + starts[I];
    unsigned hash = 5381;
    for (int k = 0, size = sizes[I]; k < size; k++) hash = hash * 33 ^ own[k];
    out[I] = hash;
}
__global__ void running_sums(const float* __restrict__ a, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++) out[I * n + k] = total += a[I * n + k];
}
__global__ void odd_rows(const float* __restrict__ a, float* out) {
    for (int k = 0; k < 10; k++) out[I * 10 + k] = 2 * a[I * 10 + k];
}
__global__ void every_third_of_a_row(const float* a, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k += 3) total += a[I * n + k];
    out[I] = total;
}
__global__ void fixed_rows_by_index(const int* sizes, const float* a, float* out) {
    int i = I;
    float total = 0;
    for (int k = i * 32, end = k + sizes[i]; k < end; k++) total += a[k];
    out[i] = total;
}
__global__ void rows_from_offsets(const int* starts, const float* values, float* out) {
    int i = I;
    float total = 0;
    for (int k = starts[i]; k < starts[i + 1]; k++) total += values[k];
    out[i] = total;
}
__global__ void fixed_rows_of_loaded_length(const int* sizes, const unsigned* words, unsigned* out) {
    const unsigned* at = words + I * 32;
    unsigned state = 1;
    for (int left = sizes[I]; left > 8; left -= 8, at += 2) state = state * at[0] ^ at[1];
    out[I] = state + at[0];
}
__global__ void sparse_product(const float* a, const int* starts, const int* columns, const float* x, float* out) {
    float total = 0;
    for (int k = starts[I]; k < starts[I + 1]; k++) total += a[k] * x[columns[k]];
    out[I] = total;
}
__global__ void shared_buckets(const int* bucket_of, const int* filled, const float* x, float* out) {
    int bucket = bucket_of[I];
    float total = 0;
    for (int k = 0; k < filled[bucket]; k++) total += x[bucket * 64 + k];
    out[I] = total;
}
__global__ void edges(float* grid) { grid[I * 1026] = grid[I * 1026 + 1]; grid[I * 1026 + 1025] = 0; }
__global__ void bare_stride(float* a) { a[I * 1024] = 1; }
__global__ void many_of_a_long_row(const float* a, float* out) {
    float total = 0;
    for (int k = 0; k < 16; k++) total += a[I * 1024 + k * 64];
    out[I] = total;
}
__global__ void even_elements(const float* a, float* out) { out[4 * I] = a[4 * I]; }
__global__ void one_field(const Body* bodies, float* out) { out[I] = bodies[I].mass; }
__global__ void through_a_view(View view, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++) total += view.data[I * view.pitch + k];
    out[I] = total;
}
__global__ void three_floats(const float* __restrict__ a, float* out) {
    for (int k = 0; k < 3; k++) out[3 * I + k] = a[3 * I + k] * a[3 * I + (k + 1) % 3];
}
__global__ void three_doubles(const double* __restrict__ a, const double* __restrict__ b, double* out) {
    for (int k = 0; k < 3; k++) out[3 * I + k] = a[3 * I + k] * b[3 * I + (k + 1) % 3];
}
__global__ void read_twice(const float* a, float* out) {
    float first = __ldg(a + 16 * I);
    out[I] = first + __ldg(a + 16 * I);
}
__global__ void adjacent_pairs(const Pair* a, const float* weights, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++) {
        Pair p = a[k * n + I];
        total += weights[J * n + k] * (p.low.x * p.low.y * p.low.z * p.low.w + p.high.x * p.high.y * p.high.z);
    }
    out[J * n + I] = total;
}
__global__ void escape_time(int* out, float scale, int n, int most) {
    float x = 0, y = 0, real = 1 + I * scale, imaginary = J * scale;
    int count = 0;
    for (; count < most && x * x + y * y < 4; count++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary, x = next;
    }
    out[I * n + J] = count;
}
__global__ void long_and_short_rows(const float* a, const float* weights, float* out, int n) {
    float total = 0;
    for (int k = 0; k < n; k++)
        for (int j = 0; j < 8; j++) out[I] = total += a[I * n + k] * weights[8 * I + j];
}
__global__ void vectors_in_floats_out(const float* __restrict__ a, float* out) {
    int first = 8 * I;
    const float4* own = (const float4*)(a + first);
    float4 low = own[0], high = own[1];
    out[first] = low.x, out[first + 1] = low.y, out[first + 2] = low.z, out[first + 3] = low.w;
    out[first + 4] = high.x, out[first + 5] = high.y, out[first + 6] = high.z, out[first + 7] = high.w;
}
__global__ void mostly_swapped(const float* a, const float* b, float* out, int n) {
    out[I * n + J] = a[I * n + J] + b[I * n + J] * a[I * n + J + 1] + a[J * n + I];
}
__global__ void thin_block(const float* a, float* out, int n) { out[J * n + I] = 2 * a[J * n + I]; }
__global__ void own_runs(const float* a, float* out, int n) {
    __shared__ volatile float first[2048], second[2048];
    for (int step = 0; step < n; step++)
        for (int k = 0; k < 8; k++) first[threadIdx.x * 8 + k] = second[threadIdx.x * 8 + k] + step;
    __syncthreads();
    out[I] = first[threadIdx.x];
}
__global__ void reversed_bits(const float* a, float* out) {
    __shared__ float tile[1024];
    int t = threadIdx.x, reversed = __brev(t) >> 22;
    tile[reversed] = a[I];
    __syncthreads();
    out[I] = tile[t * 31 % 1024];
}
__global__ void swizzled(const float4* __restrict__ a, float4* out) {
    extern __shared__ float4 buffer[];
    int t = threadIdx.x, row = t % 4;
    buffer[t / 32 * 32 + (t % 32 ^ t / 32)] = a[I];
    __syncthreads();
    out[I] = buffer[row * 32 + (t / 4 ^ row)];
}
__global__ void small_tile(const float* a, float* out, int n) {
    __shared__ volatile float small[256][32];
    for (int k = threadIdx.x; k < 256 * 32; k += 256) small[k / 32][k % 32] = a[k];
    __syncthreads();
    for (int k = 0; k < 32; k++) out[k * n + I] = small[threadIdx.x][k];
}
__global__ void largest_tile(const float* a, float* out, int n) {
    __shared__ volatile float large[384][32];
    for (int k = threadIdx.x; k < 384 * 32; k += 256) large[k / 32][k % 32] = a[k];
    __syncthreads();
    for (int k = 0; k < 32; k++) out[k * n + I] = large[threadIdx.x][k];
}
__global__ void two_tiles(float* out) {
    __shared__ volatile float often[32][32], seldom[32][32];
    float total = 0;
    for (int k = 0; k < 32; k++) total += often[threadIdx.x][k];
    out[I] = total + seldom[threadIdx.x][0];
}
__global__ void merged_rows(const float* a, float* out) {
    __shared__ float tile[32][32];
    tile[threadIdx.x][threadIdx.y] = a[J * 32 + I];
    __syncthreads();
    float total = 0;
    for (int k = 0; k < 32; k++) total = total * total + tile[threadIdx.y][k] * tile[31 - threadIdx.y][k];
    out[J * 32 + I] = total;
}
}
void launch(float* a, int* counts, Pair* pairs, float4* vectors, float scale, int n, int m) {
    adjacent_pairs<<<dim3(n, m), dim3(32, 8)>>>(pairs, a, a, n);
    escape_time<<<dim3(n, m), dim3(16, 16)>>>(counts, scale, n, m);
    mostly_swapped<<<dim3(n, m), dim3(32, 32)>>>(a, a, a, n);
    thin_block<<<dim3(n, m), dim3(2, 128)>>>(a, a + n, n);
    own_runs<<<n, 256>>>(a, a, n);
    reversed_bits<<<n, 1024>>>(a, a);
    swizzled<<<n, 128, 2048>>>(vectors, vectors + n);
    small_tile<<<n, 256>>>(a, a, n);
    largest_tile<<<n, 256>>>(a, a, n);
    two_tiles<<<n, 32>>>(a);
    merged_rows<<<n, dim3(32, 32)>>>(a, a);
}
"""
A_WARP = "give each row to a warp"
VECTORS = "16 bytes at a time"


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    """Gives a kernel's causes, the worst first."""
    path = tmp_path_factory.mktemp("advice") / "k.cu"
    path.write_text(SOURCE)
    report = ptxlint.check(path, min_severity="note", cache=False, select=["uncoalesced-access", "bank-conflict"])
    assert not report.errors
    return lambda kernel: [cause for cause in report.causes if kernel in cause.kernels]


@pytest.mark.parametrize(
    ("kernel", "severity", "first_words", "never"),
    [
        ("summed_rows", "warning", f"load {VECTORS}, as a `float4`", "struct"),
        ("largest_in_rows", "warning", f"load {VECTORS}, as a `double2`", "struct"),
        ("hashed_bytes", "warning", f"load {VECTORS}, as a `uint4`", A_WARP),
        ("running_sums", "warning", f"load and store {VECTORS}", A_WARP),
        ("odd_rows", "warning", "store `out` and `a` transposed", VECTORS),
        ("every_third_of_a_row", "warning", "store `a` transposed", VECTORS),
        ("fixed_rows_of_loaded_length", "warning", f"load {VECTORS}", "its data gives"),
        ("sparse_product", "warning", f"if the rows are long, {A_WARP}", VECTORS),
        ("shared_buckets", "note", "if the indices are scattered", "own row"),
        ("edges", "note", "if this column is used more", "transposed"),
        ("bare_stride", "warning", "keep the elements that they use", "column"),
        ("many_of_a_long_row", "warning", "", "column"),
        ("even_elements", "warning", "keep the elements that they use side by side", "field"),
        ("one_field", "warning", "keep each field in an array of its own", "row"),
        ("through_a_view", "warning", f"load {VECTORS}", "`view`"),
        ("three_floats", "note", "keep each column", "vector"),
        ("three_doubles", "warning", "keep each column", "vector"),
        ("adjacent_pairs", "note", "let neighbouring threads take neighbouring 16-byte pieces", "swap"),
        ("escape_time", "note", "swap", "row apart"),
        ("thin_block", "warning", "make the block at least 8 threads wide", "multiple"),
        ("reversed_bits", "note", "no simple padding or swizzle", "neighbouring"),
    ],
)
def test_the_first_edit_that_is_advised(causes, kernel, severity, first_words, never):
    cause = causes(kernel)[0]
    assert cause.severity == severity
    assert cause.help.startswith(first_words)
    assert never not in " ".join([cause.message, cause.help, *(site.message for site in cause.sites)])


@pytest.mark.parametrize("kernel", ["summed_rows", "largest_in_rows"])
def test_a_warp_may_share_a_row_that_is_only_reduced(causes, kernel):
    assert A_WARP in causes(kernel)[0].help
    assert causes(kernel)[0].help.startswith("load 16 bytes at a time")


def test_a_warning_that_needs_the_data_in_l2_says_so(causes):
    assert any("stay in L2" in assumption for assumption in causes("three_doubles")[0].sites[0].assumes)
    assert not any("L2" in assumption for assumption in causes("odd_rows")[0].sites[0].assumes)


def test_a_load_that_ptxas_drops_is_not_reported(causes):
    lines = [SOURCE.splitlines()[site.line - 1] for cause in causes("read_twice") for site in cause.sites]
    assert lines == ["    float first = __ldg(a + 16 * I);"]


@pytest.mark.parametrize(
    ("kernel", "arrays"), [("long_and_short_rows", ["a", "weights"]), ("vectors_in_floats_out", ["a", "out"])]
)
def test_rows_that_one_edit_mends_are_one_cause(causes, kernel, arrays):
    (cause,) = causes(kernel)
    assert all(f"`{array}`" in cause.message for array in arrays)
    assert {site.severity for site in cause.sites} == {"warning"}


def test_what_a_swap_leaves_is_named_by_its_array_and_not_by_a_line(causes):
    assert causes("mostly_swapped")[0].help.endswith("some waste remains in the load of `a`")


def test_one_index_into_two_shared_arrays_is_one_cause(causes):
    (cause,) = causes("own_runs")
    assert cause.severity == "warning"
    assert "32 bytes apart" in cause.message


@pytest.mark.parametrize(("kernel", "part"), [("fixed_rows_by_index", "length"), ("rows_from_offsets", "start")])
def test_the_message_says_what_the_data_gives_of_a_row(causes, kernel, part):
    (cause,) = causes(kernel)
    assert cause.message.endswith(f"whose {part} its data gives")


def test_a_swizzle_is_not_taken_for_longer_rows(causes):
    (cause,) = causes("swizzled")
    assert "528" not in cause.message + cause.help


def test_a_padding_that_does_not_fit_gives_way_to_a_swizzle(causes):
    assert causes("small_tile")[0].help.startswith("pad each row")
    assert "column ^" in causes("largest_tile")[0].help


def test_a_tile_that_is_seldom_read_is_a_note_beside_a_costly_one(causes):
    often, seldom = causes("two_tiles")
    assert seldom.cost < 0.05 < often.cost
    assert (often.severity, seldom.severity) == ("warning", "note")


def test_a_padding_that_undoes_merged_loads_saves_nothing(causes):
    (cause,) = causes("merged_rows")
    assert (cause.remedy, cause.severity) == (PadArray("tile", 32, 1), "note")
    assert cause.cost < 0.05
