"""The math and pattern rules name the edit, give one cause for it, and are silent once it is made."""

import pytest

import ptxlint
from ptxlint.core.remedy import AddRestrict, AlignStruct, ExpandPower, SelectSign, StoreUnderIf, UseFloat32
from samples.regenerate import SAMPLES
from tests.rules.cases_math import NARROW, SCALE, WIDEN
from tests.rules.snippets import around, loop, when, work
from tests.support import findings

RULES = ["math", "split-access", "select-store", "redundant-load", "local-memory"]
HEADER = "// Colours.\nstruct Pixel { float r, g, b, a; };\n"
CUDA = """#include "pixel.h"
// One fault in each kernel.
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void fade(Pixel* p) { Pixel q = p[int(I)]; p[int(I)] = {q.g, q.b, q.a, q.r}; }
extern "C" __global__ void sum(const Pixel *__restrict__ in, float* out) {
    Pixel q = in[int(I)]; out[I] = q.r + q.g + q.b + q.a; }
__global__ void soften(float* a) {
    float x = a[I];
    a[I] = 1.0 / (x + 0.3f)
           + 2.5 * x;
}
__global__ void step(float* a, float* b, double dt) {
    a[I] = a[I] * dt + dt;
    b[I] = b[I] / dt;
}
__global__ void mask(float* a, const int* keep, float x) { a[I] = (keep[I] > 0) ? a[I] : x; }
__global__ void twice(const float* in, float* one, float* two, int n) {
    one[I] = in[I];
    two[I] = 2 * in[I];
}
__global__ void cube(float* a, float m) { a[I] = __powf(a[I] - m, 3.0f); }
__global__ void sign(float* a, int n) { a[I] *= __powf(-1.0f, n); }
"""
CUDA_EDITS = {
    "1.0 /": "1.0f /",
    "2.5 *": "2.5f *",
    "double dt": "float dt",
    "a[I] = (keep[I] > 0) ? a[I] : x;": "if (!(keep[I] > 0)) a[I] = x;",
    "float* in, float* one": "float* __restrict__ in, float* __restrict__ one",
    "__powf(a[I] - m, 3.0f)": "(a[I] - m) * (a[I] - m) * (a[I] - m)",
    "__powf(-1.0f, n)": "n & 1 ? -1.0f : 1.0f",
}
CUBE = "write the power as `x * x * x` for its base `x`, which is right for either sign"
NUMBA = """from numba import cuda, float32
GAIN = 0.37
@cuda.jit("void(float32[::1], float32[::1], int64, float64)")
def k(a, b, n, rate):
    i = cuda.grid(1)
    total = 0.0
    for j in range(8):
        total += a[i + 32 * j] ** 2
    b[i] = total
    x = a[i + 1]
    b[i + n] = (x * 3
                + float32(0.5)) / n
    b[i + 2 * n] = x / (x + GAIN)
    b[i + 3 * n] = x / (x + rate)
"""
NUMBA_EDITS = {
    "total = 0.0": "total = float32(0.0)",
    "x * 3": "x * float32(3)",
    ") / n": ") / float32(n)",
    "x + GAIN": "x + float32(GAIN)",
    "float64": "float32",
}


def causes(path, text, edits=()):
    for before in edits:
        text = text.replace(before, edits[before])
    path.write_text(text)
    report = ptxlint.check(path, select=RULES, min_severity="note", cache=False, jobs=1)
    assert not report.errors
    return sorted(report.causes, key=lambda cause: (cause.path, cause.line))


def test_cuda(tmp_path):
    (tmp_path / "pixel.h").write_text(HEADER)
    found = causes(tmp_path / "k.cu", CUDA)
    said = [(it.line, len(it.sites), it.remedy, it.help.split(", and")[0].split(";")[0]) for it in found]
    assert said == [
        (9, 1, UseFloat32(), "write `1.0f` and `2.5f`"),
        (13, 2, None, "declare `dt` `float`"),
        (16, 1, StoreUnderIf(), "write `if (!(keep[I] > 0)) a[I] = x"),
        (17, 1, AddRestrict(("in", "one")), "if the arrays never overlap, declare `in` and `one` `__restrict__`"),
        (21, 1, ExpandPower(is_approximate=True), CUBE),
        (22, 1, SelectSign(), "write the sign as `n & 1 ? -1.0f : 1.0f`"),
        (2, 2, AlignStruct(16), "write `struct alignas(16) Pixel`"),
    ]
    assert found[-1].path.endswith("pixel.h")
    (tmp_path / "pixel.h").write_text(HEADER.replace("struct", "struct alignas(16)"))
    assert causes(tmp_path / "k.cu", CUDA, CUDA_EDITS) == []


def test_an_array_of_numbers_has_no_type_to_align(tmp_path):
    text = "__global__ void k(const float* a, float* b) {\nint i = threadIdx.x; const float* p = a + 4 * (long)i;\n"
    (cause,) = causes(tmp_path / "k.cu", text + "b[i] = p[0] * p[1] + p[2] * p[3]; }")
    assert "a pointer to `float4`" in cause.help


def test_numba(tmp_path):
    assert [cause.help for cause in causes(tmp_path / "k.py", NUMBA)] == [
        "wrap the first value of `total` in `float32(...)`",
        "wrap `3` and the integer `n` in `float32(...)`",
        "wrap the constant 0.37 in `float32(...)`",
        "pass `rate` as float32",
    ]
    assert causes(tmp_path / "k.py", NUMBA, NUMBA_EDITS) == []


@pytest.mark.parametrize(("steps", "expected"), [(0, "warning"), (400, "note")])
def test_a_fault_that_is_a_small_part_of_its_kernel_is_a_note(steps, expected):
    cold = when("setp.gt.s32 %p1, %n, %m;", WIDEN + SCALE * 30 + NARROW + "st.global.f32 [%b], %f1;")
    (finding,) = findings(around(cold, loop(work(steps)) * bool(steps)), "fp64-promotion")
    assert (finding.severity, finding.cost >= 0.05) == (expected, expected == "warning")


@pytest.mark.parametrize("suffix", ["cu", "py"])
def test_a_local_array_is_named(suffix):
    (cause,) = ptxlint.check(SAMPLES / f"local-memory/bad.{suffix}.ptx", select="local-memory", cache=False).causes
    assert cause.message.startswith("`recent` stays in local memory")


def test_the_quotes_of_a_python_string_hide_no_literal(tmp_path):
    text = 'import cupy\nk = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x * x * 0.3 + 0.1 * x", "k")\n'
    (cause,) = causes(tmp_path / "k.py", text)
    assert cause.help.startswith("write `0.3f` and `0.1f`")
