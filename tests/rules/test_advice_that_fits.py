"""Advice must describe the array as it is laid out, and name an edit that is right for the operation."""

import pytest

import ptxlint
from ptxlint.analysis.patterns.speculation import short_choice_at
from tests.support import kernel

SOURCE = """extern "C" {
__global__ void diagonal(const int* a, int* out, int n) {
    __shared__ int cells[17 * 17];
    int t = threadIdx.x;
    cells[(t + 1) * 17] = a[blockIdx.x * 16 + t];
    cells[t + 1] = t;
    __syncthreads();
    for (int round = 0; round < n; round++)
        for (int wave = 0; wave < 16; wave++) {
            int at = (wave - t + 1) * 17 + t + 1;
            if (t <= wave) cells[at] = max(cells[at - 1], cells[at - 17]) + 1;
            __syncthreads();
        }
    out[blockIdx.x * 16 + t] = cells[17 + t];
}
__global__ void unrolled_tree(const double* a, double* out) {
    __shared__ double sums[1024];
    int t = threadIdx.x;
    sums[t] = a[blockIdx.x * 1024 + t];
    sums[t + 512] = a[blockIdx.x * 1024 + t + 512];
#pragma unroll
    for (int gap = 1; gap < 1024; gap *= 2) {
        __syncthreads();
        if (t < 512 / gap) sums[2 * gap * t] += sums[2 * gap * t + gap];
    }
    if (t == 0) out[blockIdx.x] = sums[0];
}
__global__ void small_transpose(const float* a, float* out, int n) {
    __shared__ float tile[16][16];
    tile[threadIdx.y][threadIdx.x] = a[(blockIdx.y * 16 + threadIdx.y) * n + blockIdx.x * 16 + threadIdx.x];
    __syncthreads();
    out[(blockIdx.x * 16 + threadIdx.y) * n + blockIdx.y * 16 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
__global__ void counts(unsigned* count, unsigned limit) { atomicInc(count, limit); }
__global__ void cycles(unsigned* count) { atomicInc(count, 12); }
}
void launch(int* numbers, float* a, double* b, int n) {
    diagonal<<<n, 16>>>(numbers, numbers, n);
    unrolled_tree<<<n, 512>>>(b, b);
    small_transpose<<<dim3(n, n), dim3(16, 16)>>>(a, a, n);
    counts<<<n, 256>>>((unsigned*)numbers, n);
    cycles<<<n, 256>>>((unsigned*)numbers);
}
"""


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    path = tmp_path_factory.mktemp("advice") / "k.cu"
    path.write_text(SOURCE)
    report = ptxlint.check(path, min_severity="note", cache=False)
    assert not report.errors
    return lambda name, rule: [cause for cause in report.causes if cause.rule == rule and name in cause.kernels]


def test_lanes_on_a_diagonal_do_not_give_the_length_of_a_row(causes):
    assert "from 17 to 18" in causes("diagonal", "bank-conflict")[0].help


def test_an_unrolled_tree_has_no_rows(causes):
    found = causes("unrolled_tree", "bank-conflict")[0]
    assert "row" not in found.message + found.help


def test_a_tile_with_rows_is_padded_though_a_small_conflict_remains(causes):
    assert causes("small_transpose", "bank-conflict")[0].help.startswith("pad each row of `tile`")


@pytest.mark.parametrize(("tested", "is_guard"), [("%t", True), ("%r1", True), ("%m", False)])
def test_a_load_is_guarded_though_its_pointer_steps_with_the_loop(tested, is_guard):
    body = f"""
        mul.wide.u32 %rd1, %t, 4; add.s64 %rd2, %a, %rd1; add.s64 %rd3, %b, %rd1; mov.u32 %r1, 0; mov.f32 %f1, %x;
        LOOP: setp.lt.u32 %p1, {tested}, 20;
        @%p1 bra NEAR;
        ld.global.f32 %f2, [%rd2]; add.f32 %f1, %f1, %f2; bra.uni NEXT;
        NEAR: ld.global.f32 %f3, [%rd3]; mul.f32 %f1, %f1, %f3;
        NEXT: add.s64 %rd2, %rd2, 4; add.s64 %rd3, %rd3, 4; add.s32 %r1, %r1, 1; setp.lt.s32 %p2, %r1, %n;
        @%p2 bra LOOP;
        st.global.f32 [%c], %f1;
    """
    looping = kernel(body)
    head = next(block for block in looping.graph.blocks if block.condition is not None)
    assert (short_choice_at(looping, head) is None) is is_guard


def test_a_wrapping_counter_is_not_told_to_shuffle(causes):
    assert "use `atomicAdd`" in causes("counts", "atomic-contention")[0].help
    assert not causes("cycles", "atomic-contention")
