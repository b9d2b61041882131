"""A finding points at code that the user wrote and can change."""

import pytest

import ptxlint
from tests.engine.project import write

MERGED_TESTS = """
__device__ void observe(int* seen, int me, int count) {
    if (me < count) for (int k = 0; k < count; k++) seen[k * 256 + me] = k;
}
__device__ void score(int* points, int t, int n) {
    if (t < n) {  // blamed
        points[t] = 1;
        __syncthreads();
        points[n + t] = points[0];
    }
    __syncthreads();
}
__global__ void two_functions(int* seen, int* points, int count) {
    observe(seen, threadIdx.x, count);
    score(points, threadIdx.x, count);
}
__global__ void one_function(int* a, int* b, int n) {
    int t = threadIdx.x;
    if (t < n) a[t] = 0;
    if (sizeof(int) == 4) {
        if (t < n) {  // blamed
            __syncthreads();
            b[t] = a[0];
        }
    }
    __syncthreads();
}
__device__ void leaves(int* a, int t, int n) {
    if (t >= n) return;  // blamed
    __syncthreads();
    a[t] = a[0];
}
__global__ void after_a_guard(int* a, int* b, int n) {
    observe(b, threadIdx.x, n);
    leaves(a, threadIdx.x, n);
    __syncthreads();
}
#define STOP_IF(c) if (c) return
__global__ void by_macro(int* a, int n) {
    STOP_IF(threadIdx.x >= n);  // blamed
    for (int k = 0; k < 2; k++) {
        __syncthreads();
        a[threadIdx.x] += a[k];
    }
}
"""

# The layout of CUB's headers makes this folder a library's.
LIBRARY = """
template <typename T, typename F> __global__ void blocked(const T* in, float* out, F f) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    out[thread] = f(in[thread * 11]);
}
template <typename T, typename F> __global__ void striped(const T* in, float* out, F f) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    out[thread] = f(in[thread]);
}
template <typename F> __global__ void counted(float* out, size_t first, F f) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    out[thread] = f(first + thread * 11);
}
template <typename F> __global__ void each(float* out, F f) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    out[thread] = f(thread);
}
"""
FUNCTORS = """#include "cub/cub.cuh"
struct Twice { __device__ float operator()(const float& x) const { return 2 * x; } };
struct Lookup { float* table; __device__ float operator()(size_t i) const { return table[i]; } };
struct Body { float mass, rest[15]; };
struct Mass { __device__ float operator()(const Body& body) const { return body.mass; } };  // blamed
struct Column { float* table; __device__ float operator()(size_t i) const { return table[i << 6]; } };  // blamed
struct Row {
    float* table;
    size_t n;
    __device__ float operator()(size_t i) const {
        float sum = 0, *row = table + i * n;
        for (size_t k = 0; k < n; k++) sum += row[k];  // blamed
        return sum;
    }
};
template __global__ void blocked(const float*, float*, Twice);
template __global__ void counted(float*, size_t, Lookup);
template __global__ void striped(const Body*, float*, Mass);
template __global__ void each(float*, Column);
template __global__ void each(float*, Row);
"""


@pytest.fixture(autouse=True)
def _in_an_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def findings(source, rule, **options):
    write("k.cu", source)
    report = ptxlint.check("k.cu", select=[rule], min_severity="note", ptxas="off", **options)
    assert not report.errors
    return report.findings


def blamed(source):
    return {number for number, line in enumerate(source.splitlines(), 1) if "// blamed" in line}


def test_a_barrier_is_blamed_on_the_test_that_guards_it():
    labels = [label for finding in findings(MERGED_TESTS, "divergent-barrier") for label in finding.related]
    assert {label.frame.line for label in labels if "branch away" in label.text} == blamed(MERGED_TESTS)


def test_a_functor_is_blamed_only_for_addresses_that_it_or_its_type_decides():
    write("cub/cub.cuh", LIBRARY)
    write("cub/util_arch.cuh", "")
    assert {finding.line for finding in findings(FUNCTORS, "uncoalesced-access")} == blamed(FUNCTORS)
    assert {2, 3} <= {finding.line for finding in findings(FUNCTORS, "uncoalesced-access", include_libraries=True)}
