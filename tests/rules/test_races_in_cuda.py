"""Races in code that only a compiler's output shows well: libcu++'s pipelines, and operators in headers."""

import pytest

import ptxlint
from tests.rules.snippets import SHARED, address, loop, shared
from tests.support import HEAD, severities

PIPELINE = """#include <cuda/pipeline>
__global__ void sums(const float* in, float* out, int tiles) {
    __shared__ float ring[BUFFERS][128];
    auto pipe = cuda::make_pipeline();
    float total = 0;
    for (int tile = 0, ahead = 0; tile < tiles; tile++) {
        for (; ahead < tile + AHEAD && ahead < tiles; ahead++) {
            pipe.producer_acquire();
            cuda::memcpy_async(&ring[ahead % BUFFERS][threadIdx.x], &in[ahead * 128 + threadIdx.x], 4, pipe);
            pipe.producer_commit();
        }
        pipe.consumer_wait();
        __syncthreads();
        total += ring[tile % BUFFERS][127 - threadIdx.x];
        __syncthreads();
        pipe.consumer_release();
    }
    out[threadIdx.x] = total;
}
"""
HEADER = "__device__ inline void operator+=(float2& a, const float2& b) {\n    a.x += b.x;\n    a.y += b.y;\n}\n"
CALLER = """#include "pairs.h"
__global__ void fold(float2* values) {
    __shared__ float2 sums[128];
    sums[threadIdx.x] = values[threadIdx.x];
    if (threadIdx.x < 64) sums[threadIdx.x] += sums[threadIdx.x + 64];
    __syncthreads();
    values[threadIdx.x] = sums[threadIdx.x];
}
"""


def races(folder, text):
    (folder / "k.cu").write_text(text)
    report = ptxlint.check(folder / "k.cu", select=["shared-race"], block=128, ptxas="off", min_severity="note")
    assert not report.errors
    return report.findings


@pytest.mark.parametrize(("buffers", "ahead", "lines"), [(1, 1, set()), (4, 4, set()), (4, 5, {9})])
def test_a_pipeline_races_only_if_it_runs_further_ahead_than_its_buffers(tmp_path, buffers, ahead, lines):
    text = PIPELINE.replace("BUFFERS", str(buffers)).replace("AHEAD", str(ahead))
    assert {finding.line for finding in races(tmp_path, text)} == lines


def test_a_pipeline_deeper_than_the_small_sizes_still_gets_a_warning(tmp_path):
    text = (
        PIPELINE.replace("BUFFERS", "4")
        .replace("AHEAD", "5")
        .replace("int tiles) {", "int n) { int tiles = (n + 127) / 128;")
    )
    assert {finding.severity.value for finding in races(tmp_path, text)} == {"warning"}


def test_a_race_in_a_headers_operator_stands_at_the_call(tmp_path):
    (tmp_path / "pairs.h").write_text(HEADER)
    (finding,) = races(tmp_path, CALLER)
    assert finding.path.endswith("k.cu") and finding.line == 5
    assert "on line 4" in finding.evidence[0].text


@pytest.mark.parametrize(
    ("update", "message", "advice"),
    [
        ("s[t] += s[t - 1]", "`s` is overwritten while", "read into a local variable"),
        ("s[t / 2] += a[t]", "several threads update one element of `s`", "use `atomicAdd(&s[index], value)`"),
    ],
)
def test_an_atomic_is_advised_only_where_threads_update_one_element(tmp_path, update, message, advice):
    lines = ["__global__ void k(int* a) {", "__shared__ int s[128];", "int t = threadIdx.x;", "s[t] = a[t];"]
    lines += ["__syncthreads();", f"if (t > 0) {update};", "__syncthreads();", "a[t] = s[t];", "}"]
    (finding,) = races(tmp_path, "\n".join(lines))
    assert finding.message.startswith(message) and finding.help.startswith(advice)


def test_the_pointers_of_a_struct_that_is_read_through_its_address_do_not_alias():
    text = f"""{HEAD}.visible .entry k(.param .align 8 .b8 arrays[16]) {{
        .reg .b32 %t; .reg .b64 %struct, %own, %source, %target; .reg .f32 %x, %y;
        mov.b64 %struct, arrays; ld.param.u64 %source, [%struct]; ld.param.u64 %target, [%struct+8];
        mov.u32 %t, %tid.x; mul.wide.u32 %own, %t, 4; add.s64 %source, %source, %own; add.s64 %target, %target, %own;
        ld.global.f32 %x, [%source+256]; ld.global.f32 %y, [%target]; add.f32 %y, %y, %x; st.global.f32 [%target], %y;
        ret; }}"""
    report = ptxlint.check_ptx(text, select=["global-race"], block=128, ptxas="off")
    assert report.kernels and not (report.errors or report.findings)


def test_a_race_that_needs_a_null_pointer_is_no_error(tmp_path):
    lines = ["__global__ void k(int* a, int* mask) {", "__shared__ int s[128];", "int t = threadIdx.x;"]
    lines += ["if (mask) { a[t] = mask[t]; return; }", "s[t] = t + 1;", "a[t] = s[127 - t];", "}"]
    (finding,) = races(tmp_path, "\n".join(lines))
    assert finding.severity == "warning"


def test_a_maximum_that_is_read_before_its_last_step_is_found(tmp_path):
    lines = ["__global__ void k(float* a, int n) {", "__shared__ float s[128];", "int t = threadIdx.x;"]
    lines += ["s[t] = a[blockIdx.x * n + t];", "for (int reach = 64; reach > 0; reach /= 2) {", "__syncthreads();"]
    lines += ["if (t < reach) s[t] = fmaxf(s[t], s[t + reach]);", "}", "a[blockIdx.x * n + t] -= s[0];", "}"]
    (finding,) = races(tmp_path, "\n".join(lines))
    assert finding.line == 9 and finding.severity != "note"


PREFETCH = """#include <cuda_pipeline.h>
__global__ void k(const float* a, float* out, int count) {
    __shared__ float s[2][128];
    const int t = threadIdx.x, tiles = %s;
    float sum = 0;
    s[0][t] = a[t];
    for (int k = 0; k < tiles; ++k) {
        __pipeline_wait_prior(0);
        __syncthreads();
        if (%s) { %s; __pipeline_commit(); }
        sum += s[k & 1][127 - t];
    }
    out[t] = sum + s[0][t ^ 64] + s[1][t ^ 64];
}
"""
STORE = "s[~k & 1][t] = a[(k + 1) * 128 + t]"
COPY = "__pipeline_memcpy_async(&s[~k & 1][t], &a[(k + 1) * 128 + t], 4)"


@pytest.mark.parametrize("fetch", [STORE, COPY], ids=["store", "copy"])
@pytest.mark.parametrize(("test", "is_racy"), [("k + 1 < tiles", False), ("k < tiles", True)])
def test_a_prefetch_that_the_last_iteration_skips_races_with_nothing_after_the_loop(tmp_path, fetch, test, is_racy):
    assert bool(races(tmp_path, PREFETCH % ("count", test, fetch))) == is_racy


def test_a_loop_too_long_to_reach_that_iteration_is_named(tmp_path):
    (tmp_path / "k.cu").write_text(PREFETCH % ("100000", "k + 1 < tiles", STORE))
    report = ptxlint.check(tmp_path / "k.cu", select=["shared-race"], block=128, ptxas="off", min_severity="note")
    assert not report.findings
    assert ["last iteration" in skipped.reason for skipped in report.skipped] == [True]


@pytest.mark.parametrize(("stage", "is_racy"), [("tiles % 3", False), ("(tiles + 2) % 3", True)])
def test_the_stage_after_a_loop_is_that_of_its_whole_count(tmp_path, stage, is_racy):
    lines = ["__global__ void k(float* a, int tiles) {", "__shared__ float s[3][128];", "int t = threadIdx.x;"]
    lines += [
        "float sum = 0;",
        "#pragma unroll 1",
        "for (int k = 0; k < tiles; ++k) {",
        "s[k % 3][t] = a[k * 128 + t];",
    ]
    lines += ["__syncthreads();", "sum += s[k % 3][127 - t];", "}", f"s[{stage}][t] = sum;", "__syncthreads();"]
    lines += [f"a[t] = s[{stage}][127 - t];", "}"]
    assert [finding.severity.value for finding in races(tmp_path, "\n".join(lines))] == ["warning"] * is_racy


EXCHANGE = "st.shared.u32 [%r2], %r9; ld.shared.u32 %r5, [%r4]; st.global.u32 [%rd1], %r5; bar.sync 0;"


@pytest.mark.parametrize(
    ("inside", "after", "severity"), [(EXCHANGE, "", "error"), ("bar.sync 0;", EXCHANGE, "warning")]
)
def test_a_race_is_proven_inside_a_loop_that_is_cut_but_not_after_it(inside, after, severity):
    addresses = address(1) + shared(2, "%t") + "xor.b32 %r3, %t, 32;" + shared(4, "%r3")
    body = addresses + loop(inside, test="setp.lt.s32 %p9, %r9, 5000;") + after
    assert set(severities(body, "shared-race", before=SHARED, directives=".reqntid 64")) == {severity}


def test_a_reduction_races_even_where_the_invented_data_underflows(tmp_path):
    lines = ["__global__ void k(float* a) {", "__shared__ float s[128];", "int t = threadIdx.x;"]
    lines += ["s[t] = expf(a[t] - 300);", "__syncthreads();", "for (int reach = 64; reach > 0; reach /= 2)"]
    lines += ["if (t < reach) s[t] += s[t + reach];", "if (t == 0) a[0] = s[0];", "}"]
    assert any(finding.severity != "note" for finding in races(tmp_path, "\n".join(lines)))
