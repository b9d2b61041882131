#include "third_party/vec.h"

__global__ void fill(float* a, float* b, float* c) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    put(a + i * 32, 1);
    put(b + i * 64, 2);
    c[i * 32] = 3;
}
