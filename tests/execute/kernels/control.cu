#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

KERNEL indices(int* out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] = 1000 * block + thread;
}

KERNEL collatz(const int* in, int* steps, unsigned* together) {
    int value = in[threadIdx.x], count = 0;
    while (value != 1) {
        ++count;
        if (value % 2 == 0) {
            value /= 2;
            continue;
        }
        if (count > 100) break;
        value = 3 * value + 1;
    }
    steps[threadIdx.x] = count;
    together[threadIdx.x] = __activemask();
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL recursion(int* out) { out[threadIdx.x] = fibonacci(threadIdx.x % 13); }

__device__ __noinline__ int descend(volatile int* depth) { return ++*depth > 0 ? descend(depth) * *depth : 0; }

KERNEL endless_recursion(int* depth) { depth[1] = descend(depth); }

struct Wide {
    double scale;
    char tag;
    int values[5];
};

__device__ __noinline__ Wide doubled(Wide wide, int at, int* callers_own) {
    wide.values[at] *= 2;
    wide.scale += *callers_own;
    *callers_own = wide.tag;
    return wide;
}

KERNEL structs(Wide wide, int* out) {
    int own = 3;
    Wide result = doubled(wide, threadIdx.x % 5, &own);
    out[threadIdx.x] = result.values[threadIdx.x % 5] + result.scale + own + wide.values[threadIdx.x % 2];
}

__device__ int twice(int x) { return 2 * x; }
__device__ int squared(int x) { return x * x; }
__device__ int (*table[2])(int) = {twice, squared};

struct Shape {
    __device__ virtual int sides() const = 0;
};
struct Triangle : Shape {
    __device__ int sides() const override { return 3; }
};
struct Square : Shape {
    __device__ int sides() const override { return 4; }
};

KERNEL pointers(int* out) {
    Shape* shape = threadIdx.x % 3 ? static_cast<Shape*>(new Triangle) : new Square;
    out[threadIdx.x] = table[threadIdx.x % 2](threadIdx.x) + 1000 * shape->sides();
    free(shape);
}

__constant__ float weights[2][3] = {{1.5f, 2}, {-4}};
__device__ const char* words[] = {"even", "odd"};

KERNEL prints(long long big) {
    printf("%2u %-5s|%+.2f %lld %#x %c %5.1e %%\n", threadIdx.x, words[threadIdx.x], weights[threadIdx.x][0], big, 255,
           'a' + threadIdx.x, 1234.5);
}

KERNEL asserts(int limit) { assert(threadIdx.x < limit); }
