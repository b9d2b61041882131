"""Grids, atomics, local arrays, spills and reloads are warnings only where the edit that is advised would save time."""

import json

import pytest
from click.testing import CliRunner

import ptxlint
from ptxlint.cli.main import main
from ptxlint.core.remedy import MakeStatic

pytestmark = pytest.mark.system

PRELUDE = """#define KERNEL(name) \\
    extern "C" __global__ void name(const float* __restrict__ in, float* __restrict__ out, int n)
#define I (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define SUM_ROW(row) float s = 0; for (int t = 0; t < n; ++t) s += in[(row) * n + t];
#define UNROLL _Pragma("unroll")
#define TEN(x) x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9
#define VALUES TEN(.1f), TEN(.2f), TEN(.3f), TEN(.4f)
"""
GRIDS = """
KERNEL(rows) { SUM_ROW(I) out[I] = s; }
KERNEL(short_rows) { SUM_ROW(I) out[I] = s; }
KERNEL(open_rows) { SUM_ROW(I) out[I] = s; }
KERNEL(many_rows) { SUM_ROW(I) out[I] = s; }
KERNEL(nearly_enough) { SUM_ROW(I) out[I] = s; }
KERNEL(by_a_constant) { int i = blockIdx.x * 512 + threadIdx.x; SUM_ROW(i) out[i] = s; }
KERNEL(along_y) { int i = blockIdx.y * blockDim.x + threadIdx.x; SUM_ROW(i) out[i] = s; }
KERNEL(planar) { int i = I * 32 + blockIdx.y * blockDim.y + threadIdx.y; SUM_ROW(i) out[i] = s; }
KERNEL(chain) { float x = in[I]; for (int t = 0; t < n; ++t) x = x * x + 0.1f; out[I] = x; }
KERNEL(open_chain) { float x = in[I]; for (int t = 0; t < n; ++t) x = x * x + 0.1f; out[I] = x; }
KERNEL(crowded_chain) { float x = in[I]; for (int t = 0; t < n; ++t) x = x * x + 0.1f; out[I] = x; }
KERNEL(strided) { for (int i = I; i < n; i += gridDim.x * blockDim.x) out[i] = 2 * in[i]; }
KERNEL(with_a_barrier) {
    __shared__ float sums[256];
    SUM_ROW(I) sums[threadIdx.x] = s; __syncthreads(); out[I] = sums[threadIdx.x ^ 32];
}
KERNEL(block_for_a_row) {
    for (int t = threadIdx.x; t < n; t += blockDim.x) out[blockIdx.x * n + t] = sqrtf(in[blockIdx.x * n + t]);
}
KERNEL(one_block) { SUM_ROW(threadIdx.x) out[threadIdx.x] = s; }
KERNEL(tiny) { out[I] = in[I]; }
KERNEL(narrow_rows) { SUM_ROW(I) out[I] = s; }
void launch(const float* in, float* out, int n) {
    rows<<<8, 256>>>(in, out, 1024);
    short_rows<<<8, 256>>>(in, out, 4);
    open_rows<<<8, 256>>>(in, out, n);
    many_rows<<<132, 256>>>(in, out, 1024);
    nearly_enough<<<128, 128>>>(in, out, 1024);
    by_a_constant<<<16, 512>>>(in, out, 1024);
    along_y<<<dim3(1, 8), 256>>>(in, out, 1024);
    planar<<<dim3(2, 2), dim3(16, 16)>>>(in, out, 1024);
    chain<<<16, 128>>>(in, out, 20000);
    open_chain<<<8, 256>>>(in, out, n);
    crowded_chain<<<4, 1024>>>(in, out, 20000);
    strided<<<8, 256>>>(in, out, 1 << 22);
    with_a_barrier<<<8, 256>>>(in, out, 1024);
    block_for_a_row<<<8, 1024>>>(in, out, 1 << 20);
    one_block<<<1, 256>>>(in, out, 1024);
    tiny<<<8, 256>>>(in, out, 0);
    narrow_rows<<<4096, 8>>>(in, out, 512);
}
"""
ATOMICS = """
KERNEL(moments) {
    float x = in[I];
    atomicAdd(out, x);
    atomicAdd(out + 64, x * x);
    for (int t = 0; t < (int)(4 * x); ++t) atomicAdd((unsigned long long*)out + 64, (unsigned long long)(t + I));
}
KERNEL(after_long_work) { float x = in[I]; for (int t = 0; t < n; ++t) x = x * x + 0.1f; atomicAdd(out, x); }
KERNEL(offsets) { out[64 + I] = atomicAdd(out, in[I]); }
KERNEL(of_each_warp) { if (threadIdx.x % 32 == 0) atomicAdd(out, in[I]); }
KERNEL(of_few_warps) { if (threadIdx.x % 32 == 0) atomicAdd(out, in[I]); }
KERNEL(integers) {
    for (int t = 0; t < n; ++t) {
        atomicMax((int*)out, I + t);
        atomicMin((int*)out + 1, I + t);
        atomicOr((int*)out + 2, I + t);
    }
}
void launch(const float* in, float* out, int n) {
    after_long_work<<<4096, 256>>>(in, out, 1000000);
    of_each_warp<<<16384, 256>>>(in, out, n);
    of_few_warps<<<16, 256>>>(in, out, n);
}
"""
ARRAYS = """
KERNEL(table) {
    const float weights[] = {VALUES};
    out[I] = weights[I % 40];
}
KERNEL(two_tables) {
    float a[40] = {VALUES}, b[41] = {1, VALUES};
    out[I] = a[I % 40] * b[I % 41];
}
KERNEL(table_beside_counts) {
    const float steps[] = {VALUES};
    float counts[32] = {};
    for (int t = 0; t < 8; ++t) counts[(int)in[t * n + I] & 31] += steps[(I + t) % 40];
    out[I] = counts[n];
}
KERNEL(written_table) {
    float seen[40] = {VALUES};
    seen[(int)in[I] % 40] = 0;
    out[I] = seen[I % 40];
}
KERNEL(table_by_mode) {
    float modes[40] = {VALUES};
    if (n > 3) modes[2] = 7;
    out[I] = modes[I % 40];
}
KERNEL(often_read) {
    float row[64], s = 0;
    UNROLL for (int k = 0; k < 64; ++k) row[k] = in[I] * k;
    for (int t = 0; t < 4096; ++t) s += row[(t * t + n) & 63];
    out[I] = s;
}
KERNEL(at_the_limit) {
    float sums[320] = {};
    for (int t = 0; t < n; ++t) {
        float x = in[t * n + I], power = 1;
        UNROLL for (int k = 0; k < 320; ++k) sums[k] += power *= x;
    }
    UNROLL for (int k = 0; k < 320; ++k) out[k * n + I] = sums[k];
}
#define DISTANCES(axes) for (int c = 0; c < n; ++c) { float s = 0; \\
    for (int a = 0; a < axes; ++a) { float gap = in[a * n + I] - in[c * axes + a]; s += gap * gap; } \\
    out[c * n + I] = s; }
extern "C" __global__ void many_reloads(const float* in, float* out, int n) { DISTANCES(16) }
extern "C" __global__ void one_reload(const float* in, float* out, int n) { DISTANCES(1) }
"""
NUMBA = """import numpy as np
from numba import cuda, float32

@cuda.jit
def rows(table, sums):
    i = cuda.grid(1)
    total = float32(0)
    for column in range(table.shape[1]):
        total += table[i, column]
    sums[i] = total

@cuda.jit("void(int32[::1], float32[::1])")
def table(kinds, out):
    weights = cuda.local.array(64, float32)
    for k in range(64):
        weights[k] = 1 / (k + 1)
    i = cuda.grid(1)
    out[i] = weights[kinds[i]]

def main():
    rows[8, 256](cuda.to_device(np.zeros((2048, 1024), np.float32)), cuda.device_array(2048, np.float32))
"""


def causes_by_kernel(path, text, select):
    path.write_text(text)
    report = ptxlint.check(path, select=select, min_severity="note", cache=False)
    assert not report.errors
    found = {}
    for cause in report.causes:
        for kernel in {kernel for site in cause.sites for kernel in site.kernels}:
            found.setdefault(kernel, []).append(cause)
    return found


def sites_in(causes, kernel):
    """Kernels that read alike share a cause."""
    return [site for cause in causes[kernel] for site in cause.sites if kernel in site.kernels]


@pytest.fixture(scope="module")
def grids(tmp_path_factory):
    return causes_by_kernel(tmp_path_factory.mktemp("grids") / "k.cu", PRELUDE + GRIDS, "block-size")


@pytest.fixture(scope="module")
def atomics(tmp_path_factory):
    return causes_by_kernel(tmp_path_factory.mktemp("atomics") / "k.cu", PRELUDE + ATOMICS, "atomic-contention")


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    rules = ["local-memory", "register-spill", "redundant-load"]
    return causes_by_kernel(tmp_path_factory.mktemp("arrays") / "k.cu", PRELUDE + ARRAYS, rules)


@pytest.mark.parametrize(
    ("kernel", "severity", "advice"),
    [
        ("rows", "warning", "64 blocks of 32 threads in place of 8 of 256"),
        ("by_a_constant", "warning", "128 blocks of 64 threads in place of 16 of 512"),
        ("along_y", "warning", "64 blocks of 32 threads"),
        ("planar", "warning", "shorten the block's last axis first"),
        ("crowded_chain", "warning", "128 blocks of 32 threads"),
        ("strided", "warning", "528 blocks in place of 8"),
        ("open_rows", "note", "64 blocks of 32 threads"),
        ("open_chain", "note", "64 blocks of 32 threads"),
        ("chain", "note", "split the work"),
        ("with_a_barrier", "note", "split the work"),
        ("block_for_a_row", "note", "split the work"),
        ("narrow_rows", "note", "split each thread's work"),
    ],
)
def test_a_grid_is_a_warning_if_another_launch_would_be_faster(grids, kernel, severity, advice):
    (site,) = sites_in(grids, kernel)
    assert (site.severity, advice in site.help) == (severity, True)


@pytest.mark.parametrize("kernel", ["short_rows", "many_rows", "nearly_enough", "one_block", "tiny"])
def test_a_grid_that_is_short_full_or_one_block_on_purpose_is_left_alone(grids, kernel):
    assert kernel not in grids


def test_the_architecture_says_how_many_multiprocessors_there_are(tmp_path):
    rows = GRIDS.splitlines()[1]
    (tmp_path / "k.cu").write_text(f"{PRELUDE}{rows}\nvoid f(float* a) {{ rows<<<48, 512>>>(a, a + 1, 1024); }}\n")
    (cause,) = ptxlint.check(tmp_path / "k.cu", select="block-size", arch="sm_80", cache=False).causes
    assert "60 of the A100's 108 multiprocessors" in cause.message
    assert not ptxlint.check(tmp_path / "k.cu", select="block-size", arch="sm_75", cache=False).causes


def test_contended_atomics_are_one_cause_with_the_one_that_data_repeats(atomics):
    (cause,) = atomics["moments"]
    assert [site.severity for site in cause.sites] == ["warning"] * 3
    assert 0.9 < sum(site.cost for site in cause.sites) <= 1
    assert "until any loop ends" in cause.help


def test_an_atomic_whose_result_is_used_needs_a_prefix_sum(atomics):
    assert ["prefix sum" in site.help for site in sites_in(atomics, "offsets")] == [True]


def test_an_atomic_that_other_work_hides_is_a_note(atomics):
    assert [cause.severity for cause in atomics["after_long_work"]] == ["note"]


def test_one_atomic_for_each_warp_is_a_note_only_in_a_large_grid(atomics):
    (cause,) = atomics["of_each_warp"]
    assert (cause.severity, "of_few_warps" in atomics) == ("note", False)


def test_integer_atomics_that_share_a_vote_are_combined(atomics):
    assert "integers" not in atomics


@pytest.mark.parametrize(("kernel", "names"), [("table", ("weights",)), ("two_tables", ("a", "b"))])
def test_a_table_of_constants_is_to_be_static(arrays, kernel, names):
    (cause,) = arrays[kernel]
    assert (cause.severity, sorted(cause.remedy.arrays)) == ("warning", list(names))
    assert "`static const`" in cause.help


def test_a_table_is_told_from_the_array_beside_it(arrays):
    table, counts = sorted(arrays["table_beside_counts"], key=lambda cause: cause.remedy is None)
    assert (table.remedy, "`__shared__`" in counts.help) == (MakeStatic(("steps",)), True)


@pytest.mark.parametrize("kernel", ["written_table", "table_by_mode"])
def test_an_array_that_is_written_is_no_table(arrays, kernel):
    (cause,) = arrays[kernel]
    assert (cause.remedy, "static" in cause.help) == (None, False)


@pytest.mark.parametrize(
    ("kernel", "severity"),
    [("often_read", "note"), ("at_the_limit", "note"), ("one_reload", "note"), ("many_reloads", "warning")],
)
def test_an_edit_that_would_not_pay_is_a_note(arrays, kernel, severity):
    assert [site.severity for site in sites_in(arrays, kernel)] == [severity]


def test_a_heavy_spill_with_no_limit_to_lift_keeps_its_cost(arrays):
    assert arrays["at_the_limit"][0].cost > 0.5


def test_numba_gets_advice_in_its_own_words(tmp_path):
    (tmp_path / "k.py").write_text(NUMBA)
    causes = ptxlint.check(tmp_path / "k.py", select=["block-size", "local-memory"], cache=False).causes
    advice = {cause.rule: cause.help for cause in causes}
    assert "64 blocks of 32 threads" in advice["block-size"]
    assert "pass it as a device array" in advice["local-memory"]


SIZED = """int main(int, char** arguments) {
    int count = atoi(arguments[1]), n = atoi(arguments[2]);
    float *in, *out;
    cudaMalloc(&in, sizeof(float) * count * n);
    cudaMemset(in, 0, sizeof(float) * count * n);
    cudaMalloc(&out, sizeof(float) * count);
    rows<<<count / 256, 256>>>(in, out, n);
    return cudaDeviceSynchronize();
}
"""


@pytest.mark.parametrize(("length", "severity"), [(512, "note"), (8192, "warning")])
def test_the_sizes_of_a_test_give_no_warning_in_a_run_or_from_its_record(tmp_path, monkeypatch, length, severity):
    def severities(*arguments):
        options = ["--select=block-size", "--min-severity=note", "--format=json", "--output=report.json"]
        CliRunner().invoke(main, [arguments[0], *options, *arguments[1:]])
        return [cause["severity"] for cause in json.loads((tmp_path / "report.json").read_text())["causes"]]

    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cu").write_text(f"{PRELUDE}{GRIDS.splitlines()[1]}\n{SIZED}")
    assert severities("run", "--record", "k.cu", "512", str(length)) == [severity]
    assert severities("check", "--no-cache", "k.cu") == [severity]
