"""Overruns of the arrays that the host allocates, and tail guards that are missing or off by one."""

import pytest

import ptxlint
from tests.engine.test_numba import checked

PRELUDE = """#include <cassert>
#include <cstdlib>
#define I int(blockIdx.x * blockDim.x + threadIdx.x)
#define Y int(blockIdx.y * blockDim.y + threadIdx.y)
#define STRIDE int(gridDim.x * blockDim.x)
struct Packed { float scale; char bits[128]; };
__device__ bool inside(int index, int size) { return index <= size; }
"""
LINE = "(n + 255) / 256, 256"
TILES = "dim3((n + 15) / 16, (m + 15) / 16), dim3(16, 16)"
ROWS = "(m + 127) / 128, 128"
# A kernel's body, the elements of `a`, the launch, and whether it overruns. `b` has m elements.
ALLOCATED = {
    "no_guard": ("a[I] = 1;", "n", LINE, True),
    "padded": ("a[I] = 1;", "(n + 255) / 256 * 256", LINE, False),
    "rounded_down": ("a[I] = 1;", "n", "n / 256, 256", False),
    "inclusive": ("if (I <= n) a[I] = 1;", "n", LINE, True),
    "fence_posts": ("if (I <= n) a[I] = 1;", "(n + 1)", "(n + 256) / 256, 256", False),
    "next": ("if (I < n) a[I + 1] = 1;", "n", LINE, True),
    "next_guarded": ("if (I < n - 1) a[I + 1] = 1;", "n", LINE, False),
    "previous": ("if (I < n) a[I - 1] = 1;", "n", LINE, True),
    "inclusive_stride": ("for (int i = I; i <= n; i += STRIDE) a[i] = 1;", "n", "64, 128", True),
    "stride": ("for (int i = I; i < n; i += STRIDE) a[i] = 1;", "n", "64, 128", False),
    "vector_tail": ("if (4 * I < n) ((float4*)a)[I] = float4();", "n", "(n + 1023) / 1024, 256", True),
    "whole_vectors": ("if (I < n / 4) ((float4*)a)[I] = float4();", "n", "(n / 4 + 255) / 256, 256", False),
    "too_few_blocks": ("if (threadIdx.x == 0) a[blockIdx.x] = 1;", "(n / 256)", LINE, True),
    "one_for_each_block": ("if (threadIdx.x == 0) a[blockIdx.x] = 1;", "((n + 255) / 256)", LINE, False),
    "one_axis": ("if (I < n) a[Y * n + I] = 1;", "n * m", TILES, True),
    "both_axes": ("if (I < n && Y < m) a[Y * n + I] = 1;", "n * m", TILES, False),
    "swapped": ("if (I < n && Y < m) a[I * n + Y] = 1;", "n * m", TILES, True),
    "wrong_bound": ("if (I < n) b[I] = 1;", "n", ROWS, True),
    "last_iteration": ("if (I < m) for (int k = 0; k <= n; k++) a[I * n + k] = k;", "n * m", ROWS, True),
    "whole_row": ("if (I < m) for (int k = 0; k < n; k++) a[I * n + k] = k;", "n * m", ROWS, False),
}
# A kernel's parameters and body, the host's code if there is any, and the severity.
FLOATS = "float* a, const float* b, int n"
MATRIX = "float* a, int rows, int cols"
RECORD = "const Packed& record = ((const Packed*)b)[blockIdx.x]; a[I] = record.bits[threadIdx.x / 2]"
UNALLOCATED = {
    "rows_by_length": (MATRIX, "if (I < cols) a[I * cols] = 1;", f"K<<<{LINE}>>>(a, n, m);", "warning"),
    "swapped": (MATRIX, "if (I < rows && Y < cols) a[Y * cols + I] = 1;", f"K<<<{TILES}>>>(a, m, n);", "warning"),
    "square": (MATRIX, "if (I < cols) a[I * cols] = 1;", f"K<<<{LINE}>>>(a, n, n);", None),
    "both_sizes": (MATRIX, "if (I < cols && I < rows) a[I * cols + I] = 1;", f"K<<<{LINE}>>>(a, n, m);", None),
    "padded_square": (MATRIX, "if (I < cols) a[I * rows] = a[I * cols];", f"K<<<{LINE}>>>(a, n, m);", None),
    "below_a_capacity": (MATRIX, "if (I < cols) a[I] = rows;", f"K<<<{LINE}>>>(a, n, m);", None),
    "whole_records": (FLOATS, f"{RECORD} * record.scale;", f"K<<<{LINE}>>>(a, a, n);", "note"),
    "no_header": (FLOATS, f"{RECORD};", f"K<<<{LINE}>>>(a, a, n);", "warning"),
    "less_the_first": (FLOATS, "a[I] = b[I] - b[blockIdx.x * 256];", f"K<<<{LINE}>>>(a, a, n);", "warning"),
    "no_guard": (FLOATS, "a[I] = b[I];", f"K<<<{LINE}>>>(a, a, n);", "warning"),
    "first_apart": (FLOATS, "a[I] = I > 0 ? b[I] : 0;", f"K<<<{LINE}>>>(a, a, n);", "warning"),
    "one_apart": (FLOATS, "a[I] = I == n;", f"K<<<{LINE}>>>(a, a, m);", "warning"),
    "last_block_apart": (FLOATS, "if (blockIdx.x != n) a[I] = 1;", f"K<<<{LINE}>>>(a, a, n / 256);", None),
    "constant": (FLOATS, "a[I] = b[I];", f"n = 1000; K<<<{LINE}>>>(a, a, n);", "warning"),
    "constant_that_fits": (FLOATS, "a[I] = b[I];", f"n = 1024; K<<<{LINE}>>>(a, a, n);", None),
    "asserted": (FLOATS, "a[I] = b[I];", f"assert(n % 256 == 0); K<<<{LINE}>>>(a, a, n);", None),
    "padded": (FLOATS, "a[I] = b[I];", "n = (n + 255) / 256 * 256; K<<<n / 256, 256>>>(a, a, n);", None),
    "clamped": (FLOATS, "a[min(I, n - 1)] = 1;", f"K<<<{LINE}>>>(a, a, n);", None),
    "one_axis": (FLOATS, "if (I < n) a[Y * n + I] = 1;", f"K<<<{TILES}>>>(a, a, n);", "warning"),
    "inclusive_under_its_grid": ("int* a, int k", "if (I <= k) a[I] = 1;", f"K<<<{LINE}>>>((int*)a, n);", "warning"),
    "grid_for_one_more": (FLOATS, "if (I <= n) a[I] = b[I];", "K<<<(n + 1 + 255) / 256, 256>>>(a, a, n);", None),
    "inclusive": (FLOATS, "if (I > n) return; a[I] = b[I];", "", "warning"),
    "in_a_helper": (FLOATS, "if (inside(I, n)) a[I] = b[I];", "", "warning"),
    "pitch": ("int* a, int k", "if (I <= k) a[Y * k + I] = 1;", "", "warning"),
    "table": ("int* a, int n", "if (I <= n) a[I] = 1;", "", "note"),
    "below_one_more": (FLOATS, "if (I < n + 1) a[I] = b[I];", "", None),
    "below_a_variable": (FLOATS, "int posts = n + 1; if (I < posts) a[I] = b[I];", "", None),
    "last_index": ("float* a, int last", "if (I <= last) a[I] *= 2;", "", None),
    "from_one": (FLOATS, "if (I >= 1 && I <= n) a[I] = b[I];", "", None),
    "row_starts": ("int* row_ptr, const int* b, int n", "if (I <= n) row_ptr[I] = b[I];", "", None),
    "longer_rows": ("float* a, int w, int h", "if (I <= w && Y <= h) a[Y * (w + 1) + I] *= 2;", "", None),
}


def report_of(path, text):
    path.write_text(PRELUDE + text)
    report = ptxlint.check(path, select=["out-of-bounds"], ptxas="off", min_severity="note", all_sites=True)
    assert not report.errors
    return report


def kernel(name, parameters, body):
    lines = body.replace("; ", ";\n")
    return f'extern "C" __global__ void {name}({parameters}) {{\n{lines}\n}}\n'


def program(name, body, elements, launch, sizes):
    return f"""{kernel(name, "float* a, float* b, int n, int m", body)}
    void run_{name}(char** text) {{
        int {sizes};
        float *a, *b;
        cudaMalloc(&a, {elements} * sizeof(float));
        cudaMalloc(&b, m * sizeof(float));
        {name}<<<{launch}>>>(a, b, n, m);
    }}
    """


def severities(report, name):
    return {finding.severity for finding in report.findings if name in finding.kernels}


@pytest.fixture(scope="module", params=["n = 1001, m = 300", "n = atoi(text[1]), m = atoi(text[2])"])
def allocated(request, tmp_path_factory):
    """Constants prove an overrun. Sizes that were chosen for the kernel only make it likely."""
    text = "".join(program(name, *case[:3], request.param) for name, case in ALLOCATED.items())
    return report_of(tmp_path_factory.mktemp("sized") / "k.cu", text), "warning" if "atoi" in request.param else "error"


@pytest.fixture(scope="module")
def unallocated(tmp_path_factory):
    text = "".join(
        f"{kernel(name, parameters, body)}void run_{name}(float* a, int n, int m) {{ {host.replace('K', name)} }}\n"
        for name, (parameters, body, host, _) in UNALLOCATED.items()
    )
    return report_of(tmp_path_factory.mktemp("guards") / "k.cu", text)


@pytest.mark.parametrize("name", ALLOCATED)
def test_an_array_whose_allocation_is_in_view(allocated, name):
    report, severity = allocated
    assert severities(report, name) == ({severity} if ALLOCATED[name][3] else set())


@pytest.mark.parametrize("name", UNALLOCATED)
def test_a_tail_guard_with_no_allocation_in_view(unallocated, name):
    assert severities(unallocated, name) == {UNALLOCATED[name][3]} - {None}


def test_the_finding_gives_numbers_to_check_and_one_cause(tmp_path):
    text = program("k", "if (I <= n) { a[I] = 1; b[I] = 2; }", "n", LINE, "n = atoi(text[1]), m = n")
    report = report_of(tmp_path / "k.cu", text)
    (cause,) = report.causes
    assert cause.message == "this guard lets through the thread whose index equals `n`"
    assert [finding.assumes for finding in report.findings] == [("`n` is 1,001",)] * 2
    assert report.findings[0].evidence[0].text.startswith("thread 233 of block 3 writes `a[1001]`, and `a` has 1,001")


def test_an_allocation_that_is_counted_in_elements_is_the_cause(tmp_path):
    text = program("k", "if (I < n) a[I] = 1;", "n", LINE, "n = 1000, m = 1").replace("n * sizeof(float)", "n")
    (cause,) = report_of(tmp_path / "k.cu", text).causes
    assert cause.message == "`a` is given 1,000 bytes, which is its count of elements"


def test_a_bound_that_may_be_the_smaller_of_two_sizes_is_a_note(tmp_path):
    body = "if (I < 100) for (int k = 0; k < m; k++) a[I * n + k] = b[k];"
    report = report_of(
        tmp_path / "k.cu", program("k", body, "100 * n", "1, 128", "n = atoi(text[1]), m = atoi(text[2])")
    )
    assert severities(report, "k") == {"note"}


def test_a_loop_that_is_too_long_to_finish_is_named_as_skipped(tmp_path):
    body = "for (int k = 0; k <= n; k++) b[I] += a[k];"
    report = report_of(tmp_path / "k.cu", program("k", body, "n", "1, 128", "n = 50000000, m = 128"))
    assert ["first iterations of a long loop" in skipped.reason for skipped in report.skipped] == [True]


def test_a_64_bit_size_in_an_address_is_not_taken_for_the_array(tmp_path):
    text = program("k", "if (I < n) ((char*)a)[n + I] = 1;", "n / 4", LINE, "n = 1000, m = 1")
    text = text.replace("int n, int m)", "size_t n, int m)")
    assert severities(report_of(tmp_path / "k.cu", text), "k") == {"error"}


def test_a_bound_in_a_struct_is_named(tmp_path):
    text = "struct Span { float* a; int n; };\n__global__ void k(Span s) { if (I <= s.n) s.a[I] *= 2; }"
    (cause,) = report_of(tmp_path / "k.cu", text).causes
    assert cause.message == "this guard lets through the thread whose index equals `s.n`"


NUMBA_HOST = "a = cuda.device_array(n, np.float32)\n    k[(n + 255) // 256, 256](cuda.device_array_like(a), n)"


@pytest.mark.parametrize(
    ("body", "host", "expected"),
    [
        ("if i < n: a[i + 1] = 1", NUMBA_HOST, ["warning"]),
        ("if i < n - 1: a[i + 1] = 1", NUMBA_HOST, []),
        ("if i <= n: a[i] = 1", NUMBA_HOST.replace("array(n,", "array(n + 1,"), []),
        ("a[i] = 1", "k[int(n / 256 + 1), 256](a, 0)", ["warning"]),
        ("if i < n: a[i] = 1", "k[int(n / 256 + 1), 256](a, n)", []),
    ],
)
def test_a_numba_array_whose_size_is_a_scalar(tmp_path, monkeypatch, body, host, expected):
    monkeypatch.chdir(tmp_path)
    source = f"@cuda.jit\ndef k(a, n):\n    i = cuda.grid(1)\n    {body}\ndef run(a, n):\n    {host}\n"
    report = checked(source, select="out-of-bounds")
    assert (len(report.kernels), [finding.severity for finding in report.findings]) == (1, expected)


def test_a_size_that_is_guessed_for_the_kernel_is_not_chosen_again_for_the_host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
    def run(x):
        rows, columns = x.shape

        @cuda.jit
        def k(out):
            cell = cuda.blockIdx.x
            out[cell // columns, cell % columns] = 1

        k[rows * columns, 1](cuda.device_array((rows, columns), np.float32))
    """
    report = checked(source, select="out-of-bounds", min_severity="note")
    assert (len(report.kernels), report.findings) == (1, [])
