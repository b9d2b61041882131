"""What is read from source text with no compiler: parameter names and launches."""

import pytest

from ptxlint.inputs.c_text import blank_comments
from ptxlint.inputs.cuda.launches import launch_shapes
from ptxlint.inputs.parameter_names import parameter_names


@pytest.mark.parametrize(
    ("source", "line", "names"),
    [
        ("__global__ void k(const float* __restrict__ in, float *out, unsigned int n) {}", 1, "in out n"),
        ("template <class T, int N>\n__global__ void\nk(Pair<T, N> p, // a, b\n  T& /* x, */ r = {1, 2})\n{", 1, "p r"),
        ('extern "C" __global__ __launch_bounds__(256, 2) void k(int ld) {\n  int i = f(ld);\n}', 2, "ld"),
        ("__global__ void BOUNDS(128) k(float (*rows)[8], int sizes[2][3]) {}", 1, "rows sizes"),
        ("template <> __global__ void k<float>(float const* const a) {}", 1, "a"),
        ("__kernel __attribute__((reqd_work_group_size(8, 8, 1)))\nvoid k(__global uint4* restrict a) {}", 2, "a"),
        ("kernel void k(global float* a, local float* global_tile) {}", 1, "a global_tile"),
        ("__global__ void a(int x) {}\n__global__ void b(int y) {}", 2, "y"),
        ("__global__ void a(int x);\n#define N 4\n__global__ void b(int y)\n{", 4, "y"),
        ("__global__ void k() {}", 1, ""),
        ("__global__ void k(void) {}", 1, ""),
        ("__global__ void k(float*, int n) {}", 1, ""),
        ("__global__ void k(const Params, int n) {}", 1, ""),
        ("__global__ void k(unsigned int, std::size_t) {}", 1, ""),
        ("__global__ void k(float* __restrict__) {}", 1, ""),
        ("__global__ void k(Args... args) {}", 1, ""),
        ("__global__ void k(ARGUMENTS(float), int n) {}", 1, ""),
        ("__global__ void k(int a,\n#ifdef B\nint b,\n#endif\nint c) {}", 1, ""),
        ("__global__ void a(int x) {} __global__ void b(int y) {}", 1, ""),
        ("__global__ void a(int x) {}\nMAKE_KERNEL(b)", 2, ""),
        ("__global__ void k(int x", 1, ""),
        ("__global__ void k(int x) {}", 9, ""),
    ],
)
def test_parameter_names(source, line, names):
    assert parameter_names(source.split("\n"), line) == tuple(names.split())


@pytest.mark.parametrize(
    ("source", "shape"),
    [
        ("void f() { k<<<(n + 255) / 256, 256, 0, stream>>>(a); }", (256, 1, 1)),
        ("void f() { ns::k<float, 4><<<dim3(a, b), dim3(32, 8u)>>>(a); }", (32, 8, 1)),
        ("#define TILE 16\nvoid f() { dim3 block(TILE, TILE / 2); k<<<grid, block>>>(a); }", (16, 8, 1)),
        ("constexpr int W = 32;\nvoid f() { const int n = 4 * W; k<<<m / n, n>>>(a); }", (128, 1, 1)),
        ("void f() { auto block = dim3{8, 8, 4}; k<<<grid, block>>>(a); }", (8, 8, 4)),
        ("#define N 16 + 16\nvoid f() { k<<<1, 2 * N>>>(a); }", (48, 1, 1)),
        ("void g(int n) { n = 1; }\nvoid h() { int n = 2; }\nvoid f() { int n = 64; k<<<1, n>>>(a); }", (64, 1, 1)),
        ("void f() { /* k<<<1, 1>>>(a); */ k<<<1, 64>>>(a); k<<<2, 64>>>(b); }", (64, 1, 1)),
        ("void f() { k<<<1, 64>>>(a); k<<<1, 128>>>(a); }", None),
        ("void f(int n) { k<<<1, 64>>>(a); k<<<1, n>>>(a); }", None),
        ("const int n = 64;\nvoid f(int n) { k<<<1, n>>>(a); }", None),
        ("void f(int n = 64) { g(); k<<<1, n>>>(a); }", None),
        ("void f() { int n = 64; if (big) { n *= 2; } k<<<1, n>>>(a); }", None),
        ("void f() { for (int n = 32; n < 512; n += 32) k<<<1, n>>>(a); }", None),
        ("void f() { int n = 64; best_size(&n); k<<<1, n>>>(a); }", None),
        ("void f() { dim3 block(32); block.y = 8; k<<<1, block>>>(a); }", None),
        ("void f() { dim3 block; k<<<1, block>>>(a); }", None),
        ("#if A\n#define N 64\n#else\n#define N 128\n#endif\nvoid f() { k<<<1, N>>>(a); }", None),
        ("#ifndef OVERRIDDEN\n#define OVERRIDDEN 64\n#endif\nvoid f() { k<<<1, OVERRIDDEN>>>(a); }", None),
        ("#define N N * N * N\nvoid f() { k<<<1, N>>>(a); }", None),
        ("void f() { k<<<1, 2048>>>(a); }", None),
        ("void f() { k<<<1, 1 / 0>>>(a); k<<<1>>>(a); }", None),
    ],
)
def test_launch_shapes(source, shape):
    assert launch_shapes(blank_comments(source), {"OVERRIDDEN"}) == ({"k": shape} if shape else {})
