import pytest

from ptxlint.source.kernels import parameter_names


@pytest.mark.parametrize(
    ("source", "line", "names"),
    [
        ("__global__ void k(const float* __restrict__ in, float *out, unsigned int n) {}", 1, "in out n"),
        (
            "template <class T, int N>\n__global__ void\nk(Pair<T, N> p, // a, b\n  T& /* x, */ r = {1, 2})\n{}",
            1,
            "p r",
        ),
        ('extern "C" __global__ __launch_bounds__(256, 2) void k(int ld) {\n  int i = f(ld);\n}', 2, "ld"),
        ("__global__ void BOUNDS(128) k(float (*rows)[8], int sizes[2][3]) {}", 1, "rows sizes"),
        ("template <> __global__ void k<float>(float const* const a) {}", 1, "a"),
        ("__kernel __attribute__((reqd_work_group_size(8, 8, 1)))\nvoid k(__global uint4* restrict a) {}", 2, "a"),
        ("kernel void k(global float* a, local float* global_tile) {}", 1, "a global_tile"),
        ("__global__ void a(int x) {}\n__global__ void b(int y) {}", 2, "y"),
        ("__global__ void a(int x);\n#define N 4\n__global__ void b(int y)\n{}", 4, "y"),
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
    assert parameter_names(source, ".cu", line) == tuple(names.split())
