"""`index-overflow` gives a kernel one note, at the product that the source writes."""

import json
from pathlib import Path

import pytest

import ptxlint
from tests.engine.project import write

SOURCE = """#define AT(r, c) ((r) * pitch + (c))
__global__ void remainder(float* out, int across, int height) {
    int x = blockIdx.x % across;  // remainder
    int y = blockIdx.x / across;
    out[x * height + y + threadIdx.x] = 0;  // tile
}
__global__ void only_remainder(float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int x = i % n;  // harmless
    out[x + i / n] = 0;
}
__global__ void volume(float* out, const float* bias, int h, int w) {
    float b = bias[blockIdx.y * h + threadIdx.x];  // plane
    out[(blockIdx.z * h + blockIdx.y) * w + threadIdx.x] = b;  // volume
}
__global__ void hoisted(float* out, const float* in, int width, int rows) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    float sum = 0;
    for (int k = 0; k < rows; k++) {
        if (x + k >= 0 && x + k < width)
            sum += 2 * sum * in[y * width + x + k];
    }
    out[x] = sum;
}
__global__ void by_macro(float* out, int pitch) { out[AT(blockIdx.x, threadIdx.x)] = 0; }
template <bool DEEP> __global__ void either(float* out, int h, int w) {
    if (DEEP) out[blockIdx.x * h * w + threadIdx.x] = 1;
    else out[blockIdx.x * w + threadIdx.x] = 0;
}
template __global__ void either<true>(float*, int, int);
template __global__ void either<false>(float*, int, int);
__global__ void beside_a_warning(float* out, const float* bias, int h, int w) {
    float b = bias[blockIdx.y * h + threadIdx.x];
    size_t start = blockIdx.x * w;
    out[start + threadIdx.x] = b;
}
"""


@pytest.fixture(autouse=True)
def _in_an_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(source=SOURCE, **options):
    write("k.cu", source)
    report = ptxlint.check("k.cu", min_severity="note", select=["index-overflow"], ptxas="off", **options)
    assert not report.errors
    return report


def marked(report, kernel):
    """The code from the column of each of the kernel's findings on."""
    findings = [finding for finding in report.findings if f"{len(kernel)}{kernel}" in finding.kernels[0]]
    return [SOURCE.splitlines()[finding.line - 1][finding.column - 1 :] for finding in findings]


def test_each_kernel_has_one_note_at_its_largest_product():
    report = check()
    expected = {
        "remainder": "x * height",
        "volume": "(blockIdx.z * h + blockIdx.y) * w",
        "hoisted": "y * width",
        "by_macro": "AT(",
        "either": "blockIdx.x * h * w",
        "beside_a_warning": "size_t start",
    }
    for kernel, product in expected.items():
        (code,) = marked(report, kernel)
        assert code.startswith(product), kernel
    assert marked(report, "only_remainder") == []
    assert sum("1 more line like it" in finding.evidence[-1].text for finding in report.findings) == 2


def test_a_comment_on_any_product_covers_its_kernel_and_is_never_unused():
    source = SOURCE
    for comment in ("// remainder", "// harmless", "// plane"):
        source = source.replace(comment, "// ptxlint: ignore[index-overflow]")
    report = check(source)
    assert {finding.rule for finding in report.findings} == {"index-overflow"}
    assert (marked(report, "remainder"), marked(report, "volume"), report.suppressed) == ([], [], 2)
    assert marked(report, "hoisted")


def test_a_baseline_entry_on_another_line_of_the_kernel_excuses_the_note():
    check(write_baseline="known.json")
    widened = SOURCE.replace("(blockIdx.z * h", "(size_t(blockIdx.z) * h")
    assert check(widened, baseline="known.json", fail_on="note").exit_code == 0
    baseline = json.loads(Path("known.json").read_text())
    baseline["entries"] = [entry for entry in baseline["entries"] if entry["function"] != "volume"]
    Path("known.json").write_text(json.dumps(baseline))
    assert [finding.line for finding in check(widened, baseline="known.json").findings] == [13]
