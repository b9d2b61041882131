"""`index-overflow` where a 64-bit count, or the host's allocation, shows that large arrays are meant."""

import pytest

import ptxlint

HEAD = """#include <cstdlib>
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define STEP (blockDim.x * gridDim.x)
struct Span { float* data; size_t size; };
"""
PARAMETERS = "float* a, size_t n, int w, Span span"
WARNING, NOTE, SILENT = ["warning"], ["note"], []
GUARDED = "int i = I; if (i < n) a[i] = 1;"
ROW = "a[blockIdx.x * w + threadIdx.x] = 1;"
KERNELS = {
    "int_index": (WARNING, GUARDED),
    "widened_too_late": (WARNING, "size_t i = I; if (i >= n) return; a[i] = 1;"),
    "int_counter": (WARNING, "for (int i = I; i < n; i += STEP) a[i] = 1;"),
    "unsigned_counter": (WARNING, "unsigned i = I; while (i < n) { a[i] = 1; i += STEP; }"),
    "count_cut": (WARNING, "int count = n, i = I; if (i < count) a[i] = 1;"),
    "four_a_thread": (WARNING, "size_t i = I * 4; for (int k = 0; k < 4; k++) if (i + k < n) a[i + k] = 1;"),
    "count_in_a_struct": (WARNING, "int i = I; if (i < span.size) span.data[i] = 1;"),
    "count_is_a_wide_product": (WARNING, "int i = I; if (i < size_t(w) * w) a[i] = 1;"),
    "end_of_a_tile": (
        WARNING,
        "size_t i = blockIdx.x * 4096, end = min(i + 4096, n); for (i += threadIdx.x; i < end; i += 64) a[i] = 1;",
    ),
    "rest_of_the_array": (WARNING, "size_t at = blockIdx.x * 256; if (threadIdx.x < n - at) a[at + threadIdx.x] = 1;"),
    "vector_a_thread": (WARNING, "unsigned i = I; if (i * 4 < n) ((float4*)a)[i] = {};"),
    "count_with_a_lower_bound": (WARNING, GUARDED),
    "count_from_atoll": (WARNING, GUARDED),
    "large_count": (WARNING, "for (int i = threadIdx.x; i < n; i += blockDim.x) a[i] = 1;"),
    "large_allocation": (WARNING, "int at = blockIdx.x * w; a[at] = 1;"),
    "widened_elsewhere": (WARNING, "int row = blockIdx.x; a[row * w + threadIdx.x] = span.data[size_t(row) * w];"),
    "stride_cut": (NOTE, "int at = blockIdx.x * n; a[at + threadIdx.x] = 1;"),
    "coordinate_widened_elsewhere": (NOTE, "int row = I / w; a[row * (w + 1)] = span.data[size_t(row) * w];"),
    "allocation_in_reach": (NOTE, ROW),
    "widened_first": (SILENT, "size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; if (i < n) a[i] = 1;"),
    "wide_counter": (SILENT, "for (size_t i = I; i < n; i += STEP) a[i] = 1;"),
    "int_count": (SILENT, "size_t i = I; if (i < w) a[i] = 1;"),
    "count_from_an_int": (SILENT, GUARDED),
    "clamped_count": (SILENT, GUARDED),
    "checked_count": (SILENT, GUARDED),
    "count_checked_in_the_kernel": (SILENT, "if (n > 1 << 30) __trap(); " + GUARDED),
    "small_count": (SILENT, GUARDED),
    "small_grid": (SILENT, GUARDED),
    "one_of_two_axes": (SILENT, "size_t x = I; if (x < n) a[blockIdx.y * span.size + x] = 1;"),
    "row_a_thread": (SILENT, "size_t row = I; if (row < n) a[row * span.size] = 1;"),
    "list_a_thread": (SILENT, "int i = I; if (i < n) for (int k = 0; k < w; k++) a[i] += span.data[k];"),
    "along_a_row": (SILENT, "for (int x = threadIdx.x; x < n; x += blockDim.x) a[blockIdx.x * n + x] = 1;"),
    "split_from_a_wide_index": (
        SILENT,
        "size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; a[i / n] = i % n < span.size;",
    ),
    "into_a_surface": (SILENT, "int i = I; if (i < n) surf1Dwrite(1.0f, span.size, i * 4);"),
    "in_chunks": (SILENT, "size_t i = span.size + I; if (i < n) a[i] = 1;"),
}
HOST = """int main(int, char** argv) {
    float *a, *large;
    cudaMalloc(&a, size_t(8) << 30);
    cudaMalloc(&large, size_t(12) << 30);
    int w = atoi(argv[1]);
    size_t n = atoll(argv[2]), widened = w;
    count_from_atoll<<<(n + 255) / 256, 256>>>(a, n, w, {});
    count_from_an_int<<<(widened + 255) / 256, 256>>>(a, widened, w, {});
    small_count<<<w, 256>>>(a, 1 << 20, w, {});
    if (n > 1) count_with_a_lower_bound<<<w, 256>>>(a, n, w, {});
    if (n < 1 << 30) checked_count<<<w, 256>>>(a, n, w, {});
    clamped_count<<<w, 256>>>(a, n < 1 << 28 ? n : 1 << 28, w, {});
    small_grid<<<64, 256>>>(a, n, w, {});
    large_count<<<1, w>>>(large, size_t(3) << 30, w, {});
    large_allocation<<<w, 256>>>(large, n, w, {});
    allocation_in_reach<<<w, 256>>>(a, n, w, {});
}
"""


def check(path, source):
    path.write_text(source)
    report = ptxlint.check(path, select="index-overflow", min_severity="note", cache=False, ptxas="off")
    assert not report.errors
    return report.findings


@pytest.fixture(scope="module")
def findings_in(tmp_path_factory):
    kernels = (
        f'extern "C" __global__ void {name}({PARAMETERS}) {{\n{body}\n}}\n' for name, (_, body) in KERNELS.items()
    )
    findings = check(tmp_path_factory.mktemp("counts") / "k.cu", HEAD + "".join(kernels) + HOST)
    return lambda name: [finding for finding in findings if name in finding.kernels]


@pytest.mark.parametrize("name", KERNELS)
def test_severity(findings_in, name):
    assert [finding.severity.value for finding in findings_in(name)] == KERNELS[name][0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("int_index", "once `n` passes 2,147,483,647"),
        ("widened_too_late", "once `n` passes 4,294,967,295"),
        ("large_count", "makes `n` 3,221,225,472"),
        ("large_allocation", "allocates 3,221,225,472 elements of `a`"),
    ],
)
def test_evidence(findings_in, name, words):
    [finding] = findings_in(name)
    assert words in finding.evidence[0].text


OPENCL = """\
__kernel void signed_id(__global float* a, ulong n) { int i = get_global_id(0); if (i < n) a[i] = 1; }
__kernel void unsigned_id(__global float* a, long n) { uint i = get_global_id(0); if (i < n) a[i] = 1; }
__kernel void wide_id(__global float* a, ulong n) { size_t i = get_global_id(0); if (i < n) a[i] = 1; }
"""


def test_opencl(tmp_path):
    assert [finding.line for finding in check(tmp_path / "k.cl", OPENCL)] == [1, 2]


NUMBA = """\
import numpy as np
from numba import cuda, int32

@cuda.jit
def large(x):
    i = int32(cuda.grid(1))
    if i < x.size:
        x[i] = 1

@cuda.jit("void(uint8[::1])")
def any_size(x):
    i = int32(cuda.grid(1))
    if i < x.size:
        x[i] = 1

def main():
    large[3 << 22, 256](cuda.device_array(3 << 30, np.uint8))
"""


def test_numba_needs_a_launch_that_is_large(tmp_path):
    assert [(finding.line, finding.severity) for finding in check(tmp_path / "k.py", NUMBA)] == [(6, "warning")]
