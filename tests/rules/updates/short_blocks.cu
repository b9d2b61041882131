// Shuffles in blocks whose last warp is short.
#define GRID_INDEX int i = blockIdx.x * blockDim.x + threadIdx.x

__global__ void sum_of_16(const float* x, float* o) {
    GRID_INDEX;
    float v = x[i];
    for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (threadIdx.x == 0) o[blockIdx.x] = v;
}
__global__ void sum_of_48(const float* x, float* o) {
    GRID_INDEX;
    float v = x[i];
    for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (threadIdx.x % 32 == 0) atomicAdd(o, v);
}
__global__ void rolled_sum_of_24(const float* x, float* o) {
    int t = threadIdx.y * 8 + threadIdx.x;
    float v = x[t];
    #pragma unroll 1
    for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (t == 0) *o = v;
}
__global__ void total_of_a_scan(const int* x, int* o) {
    GRID_INDEX;
    int v = x[i];
    for (int d = 1; d < 32; d *= 2) { int u = __shfl_up_sync(~0u, v, d); if (threadIdx.x >= d) v += u; }
    o[i] = __shfl_sync(~0u, v, 31) - v;
}
__global__ void decides_a_store(const int* x, int* o) {
    GRID_INDEX;
    int v = x[i];
    for (int d = 16; d; d /= 2) v |= __shfl_xor_sync(~0u, v, d);
    if (v) o[i] = 1;
}
__global__ void softmax(const float* x, float* o, int n) {
    int t = threadIdx.x;
    float v = t < n ? x[blockIdx.x * n + t] : -1e30f, m = v;
    for (int d = 16; d; d /= 2) m = fmaxf(m, __shfl_xor_sync(~0u, m, d));
    if (t < n) o[blockIdx.x * n + t] = __expf(v - m);
}
__global__ void sum_and_maximum(const float* x, float* o) {
    GRID_INDEX;
    float sum = x[i], top = x[i];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    for (int d = 16; d; d /= 2) top = fmaxf(top, __shfl_down_sync(~0u, top, d));
    if (threadIdx.x == 0) o[blockIdx.x] = sum / top;
}
__global__ void scan(const int* x, int* o) {
    GRID_INDEX;
    int v = x[i];
    for (int d = 1; d < 32; d *= 2) { int u = __shfl_up_sync(~0u, v, d); if (threadIdx.x >= d) v += u; }
    o[i] = v;
}
__global__ void short_offsets(const float* x, float* o) {
    GRID_INDEX;
    float v = x[i];
    #pragma unroll 1
    for (int d = 8; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (threadIdx.x == 0) o[blockIdx.x] = v;
}
__global__ void within_a_width(const float* x, float* o) {
    GRID_INDEX;
    float v = x[i];
    for (int d = 8; d; d /= 2) v += __shfl_down_sync(~0u, v, d, 16);
    o[i] = v;
}
__global__ void tests_its_source(const float* x, float* o) {
    GRID_INDEX;
    float v = x[i];
    for (int d = 16; d; d /= 2) { float u = __shfl_down_sync(~0u, v, d); if (threadIdx.x + d < blockDim.x) v += u;
        }
    o[i] = v;
}
__global__ void tests_against_a_size(const float* x, float* o, int n) {
    GRID_INDEX;
    float v = x[i];
    #pragma unroll 1
    for (int d = 16; d; d /= 2) { float u = __shfl_xor_sync(~0u, v, d); if ((threadIdx.x ^ d) < n) v += u; }
    o[i] = v;
}
__global__ void uses_the_whole_warp(const float* x, float* o) {
    GRID_INDEX;
    float v = x[i];
    for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (threadIdx.x == 0) o[blockIdx.x] = v;
}
__global__ void uses_the_first_slot(const float* x, float* o) {
    __shared__ float s[16];
    GRID_INDEX;
    float v = x[i];
    for (int d = 8; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    s[threadIdx.x] = v;
    __syncthreads();
    o[i] = s[0];
}

void launch(float* x, int* j, int n) {
    sum_of_16<<<4, 16>>>(x, x);
    sum_of_48<<<n, 48>>>(x, x);
    rolled_sum_of_24<<<1, dim3(8, 3)>>>(x, x);
    total_of_a_scan<<<4, 10>>>(j, j);
    decides_a_store<<<4, 10>>>(j, j);
    softmax<<<4, 10>>>(x, x, n);
    sum_and_maximum<<<4, 10>>>(x, x);
    scan<<<4, 10>>>(j, j);
    short_offsets<<<4, 16>>>(x, x);
    within_a_width<<<4, 48>>>(x, x);
    tests_its_source<<<4, 10>>>(x, x);
    tests_against_a_size<<<4, 10>>>(x, x, n);
    uses_the_whole_warp<<<4, 48>>>(x, x);
    uses_the_first_slot<<<4, 16>>>(x, x);
}
