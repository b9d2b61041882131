"""What `out-of-bounds` makes of a contradicted guard, once the compiled code and the host's launch are known."""

import pytest

import ptxlint
from tests.engine.test_numba import checked

HEADER = """template <int Kind> __device__ float fetch(const float* p, int at);
template <> __device__ float fetch<0>(const float* p, int at) { return p[at]; }
template <> __device__ float fetch<1>(const float* p, int at) { return p[0]; }
"""
FILLS = "if (i < n) out[i] = a[i]; else out[i] = 0;"
COPIES = "if (i < n) out[i] = 1; else out[i] = i;"
KEEPS_BORDER = "if (i > 0 && i < n - 1) out[i] = a[i - 1] + a[i + 1]; else out[i] = 0;"
READS_FIRST = "float v = a[i]; __syncthreads(); if (i < n) out[i] = v;"
FORGETS = "float v = 0; if (i < n) v = a[i]; out[i] = v;"
FIXES_UP = "if (i >= n) return; float v = a[i - 1]; __syncthreads(); if (i == 0) v = 0; out[i] = v;"
# Each has its body, its launch, and the severities. In a body, a semicolon ends a line.
KERNELS = {
    "unlaunched": (READS_FIRST, "", ["warning"]),
    "unrelated_grid": (FORGETS, "<<<rand(), 256>>>(exact, exact, n)", ["note"]),
    "exact_grid": (READS_FIRST, "<<<4, 256>>>(some, other, 1024)", ["note"]),
    "padded_input": (READS_FIRST, "<<<blocks, 256>>>(padded, exact, n)", []),
    "exact_output": (FILLS, "<<<blocks, 256>>>(exact, exact, n)", ["warning"]),
    "padded_output": (FILLS, "<<<blocks, 256>>>(exact, padded, n)", []),
    "cutoff_in_a_fixed_grid": (FILLS, "<<<4, 256>>>(some, other, n)", ["note"]),
    "cutoff_in_a_longer_array": (FILLS, "<<<blocks, 256>>>(exact, other, cutoff)", ["note"]),
    "grid_from_a_caller": (FILLS, "<<<rand(), 256>>>(some, other, n)", ["warning"]),
    "grid_for_a_padded_size": (FILLS, "<<<(n + 255) / 256 * 256 / 256, 256>>>(some, other, n)", ["note"]),
    "else_of_spare_threads": (COPIES, "<<<blocks, 256>>>(some, other, n)", ["warning"]),
    "else_of_a_second_part": (COPIES, "<<<blocks, 256>>>(some, other, cutoff)", []),
    "border": (KEEPS_BORDER, "<<<blocks, 256>>>(some, other, n)", ["warning"]),
    "border_of_any_array": (KEEPS_BORDER, "<<<blocks, 256>>>(some, unrelated, n)", ["warning"]),
    "last_alone": ("if (i == n - 1) out[i] = 0; if (i < n - 1) out[i] = 1;", "<<<blocks, 256>>>(some, other, n)", []),
    "border_unlaunched": (KEEPS_BORDER, "", []),
    "border_guarded": (f"if (i >= n) return; {KEEPS_BORDER}", "<<<blocks, 256>>>(some, other, n)", []),
    "inverted": ("if (i < n) return; out[i] = 1;", "<<<blocks, 256>>>(some, other, n)", ["warning"]),
    "forgotten": (FORGETS, "", ["note"]),
    "forgotten_and_rounded": (FORGETS, "<<<blocks, 256>>>(some, other, n)", ["warning"]),
    "neighbour": (FIXES_UP, "", ["warning"]),
    "neighbour_with_halo": (FIXES_UP, "<<<blocks, 256>>>(padded + 1, exact, n)", []),
    "specialised": ("float v = fetch<0>(a, i); if (i < n) out[i] = v;", "", ["warning"]),
    "specialised_otherwise": ("float v = fetch<1>(a, i); if (i < n) out[i] = v;", "", []),
    "not_compiled": ("float v = 0; if (sizeof(int) == 2) v = a[i]; if (i < n) out[i] = v;", "", []),
    "either": (
        "int y = blockIdx.y; if (i >= n && y >= n) return; out[y * n + i] = 1; a[y * n + i] = 2;",
        "",
        ["warning"] * 2,
    ),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, text = tmp_path_factory.mktemp("guards"), '#include "fetch.h"\n'
    for name, (body, launch, _) in KERNELS.items():
        lines = f"int i = blockIdx.x * blockDim.x + threadIdx.x; {body}".replace("; ", ";\n")
        text += f'extern "C" __global__ void {name}(float* a, float* out, int n) {{\n{lines}\n}}\n'
        if launch:
            text += f"""void launch_{name}(float* some, float* other, int n, int cutoff) {{
                int blocks = (n + 255) / 256;
                float *exact, *padded, *unrelated;
                cudaMalloc(&unrelated, cutoff * sizeof(float));
                cudaMalloc(&exact, n * sizeof(float));
                cudaMalloc(&padded, (blocks * 256 + 1) * sizeof(float));
                {name}{launch};
            }}\n"""
    (folder / "fetch.h").write_text(HEADER)
    (folder / "k.cu").write_text(text)
    report = ptxlint.check(folder / "k.cu", select=["out-of-bounds"], ptxas="off", min_severity="note", all_sites=True)
    assert len(report.kernels) == len(KERNELS) and not report.errors
    return report


def findings_in(report, name):
    return [finding for finding in report.findings if name in finding.kernels]


@pytest.mark.parametrize("name", KERNELS)
def test_the_launch_and_the_build_weigh_a_contradiction(report, name):
    assert [finding.severity for finding in findings_in(report, name)] == KERNELS[name][2]


def test_a_finding_quotes_the_access_and_points_to_the_guard(report):
    (finding,) = findings_in(report, "unlaunched")
    assert finding.message == "`a[i]` is read before `i < n` tests its index"
    assert [label.frame.line for label in finding.related] == [finding.line + 2]


def test_a_case_that_shows_the_same_fault_adds_its_thread(report):
    (finding,) = findings_in(report, "exact_output")
    assert "only where `i < n`" in finding.message
    assert "writes `out[" in finding.evidence[0].text


def test_an_access_in_a_header_is_shown_with_its_call(report):
    (finding,) = findings_in(report, "specialised")
    assert finding.path.endswith("fetch.h") and finding.line == 2
    assert finding.inlined_at[0].path.endswith("k.cu")


def test_the_accesses_of_one_guard_have_one_cause(report):
    first, second = findings_in(report, "either")
    assert first.cause == second.cause


def test_a_kernel_that_a_macro_defines_is_read_in_the_function_that_it_calls(tmp_path):
    (tmp_path / "k.cu").write_text(
        f"""template <class T> __device__ void copy(const T* a, T* out, int n) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            {READS_FIRST}
        }}
        #define COPY(T) __global__ void copy_##T(const T* a, T* out, int n) {{ copy(a, out, n); }}
        COPY(float)
        """
    )
    (finding,) = ptxlint.check(tmp_path / "k.cu", select=["out-of-bounds"], ptxas="off").findings
    assert (finding.line, finding.severity) == (3, "warning")


def test_a_shared_overrun_on_the_same_line_does_not_prove_a_contradiction(tmp_path):
    (tmp_path / "k.cu").write_text(
        """__global__ void k(const float* a, float* out, int n) {
            __shared__ float tile[256];
            int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
            tile[t + 1] = a[i];
            __syncthreads();
            if (i >= n) return;
            out[i] = tile[t] + a[i];
        }
        void run(const float* a, float* out, int n) { k<<<(n + 255) / 256, 256>>>(a, out, n); }
        """
    )
    findings = ptxlint.check(tmp_path / "k.cu", select=["out-of-bounds"], ptxas="off").findings
    messages = {finding.severity: finding.message for finding in findings}
    assert "past the end of `tile`" in messages["error"]
    assert messages["warning"].startswith("`a[i]` is read before")


def test_a_function_that_cannot_be_read_is_named_as_skipped(tmp_path):
    body = "int i = threadIdx.x; again: a[i] += 1; if (a[i] < n) goto again;"
    (tmp_path / "k.cu").write_text(f"__global__ void k(float* a, int n) {{ {body} }}")
    (skipped,) = ptxlint.check(tmp_path / "k.cu", select=["out-of-bounds"], ptxas="off").skipped
    assert "not compared with guards in a function that has a label" in skipped.reason


def test_a_view_of_a_numba_row_is_no_access(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
        @cuda.jit("void(float32[:, :], float32[:])")
        def k(rows, sums):
            i = cuda.grid(1)
            row = rows[i]
            if i < rows.shape[0]:
                for value in row:
                    sums[i] += value
    """
    report = checked(source, select=["out-of-bounds"], min_severity="note")
    assert (len(report.kernels), report.findings) == (1, [])
    (finding,) = checked(source.replace("= rows[i]", "= rows[i, 0], rows[0, 0]"), select=["out-of-bounds"]).findings
    assert finding.message.startswith("`rows[i, 0]` is read before")


def test_a_numba_guard_that_is_always_true(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
        @cuda.jit("void(int32[:], int32[:])")
        def k(keys, counts):
            for n in range(cuda.grid(1), keys.size, cuda.gridsize(1)):
                if keys[n] >= 0 or keys[n] < counts.size:
                    cuda.atomic.add(counts, keys[n], 1)
    """
    (finding,) = checked(source, select=["out-of-bounds"]).findings
    assert finding.severity == "warning"
    assert "the same result for every index" in finding.message and "`and`" in finding.help
