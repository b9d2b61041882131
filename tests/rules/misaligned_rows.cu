// A kernel named bad_* has a misaligned row, and one named ok_* is a near miss.
#include <cuda_fp16.h>
#include <cassert>
#include <cstdint>

__global__ void bad_pitch_float(const float* a, float* o) {
    float4 v = ((const float4*)(a + blockIdx.x * 258))[threadIdx.x];
    o[blockIdx.x * 256 + threadIdx.x] = v.x + v.y + v.z + v.w;
}

__global__ void bad_pitch_y(const char* a, int* o) {
    o[threadIdx.x] = ((const int*)(a + blockIdx.y * 1003))[blockIdx.x * blockDim.x + threadIdx.x];
}

__global__ void bad_pitch_loop(const float* a, float* o, int rows) {
    float s = 0;
#pragma unroll 1
    for (int r = 0; r < rows; r++) {
        float2 v = ((const float2*)(a + r * 513))[threadIdx.x];
        s += v.x + v.y;
    }
    o[threadIdx.x] = s;
}

__global__ void bad_pitch_warp(const float* a, float* o) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 v = ((const float4*)(a + (i / 32) * 130))[i % 32];
    o[i] = v.x + v.y + v.z + v.w;
}

__global__ void bad_pitch_half(__half* a, int n) {
    if (blockIdx.x < n) {
        __half2* p = (__half2*)(a + blockIdx.x * 77);
        if (threadIdx.x < 38)
            p[threadIdx.x] = __hadd2(p[threadIdx.x], p[threadIdx.x]);
    }
}

__global__ void ok_pitch(const float* a, float* o) {
    float4 v = ((const float4*)(a + blockIdx.x * 260))[threadIdx.x];
    o[blockIdx.x * 256 + threadIdx.x] = v.x + v.y + v.z + v.w;
}

__global__ void ok_tested(const char* a, int* o) {
    const char* p = a + blockIdx.x * 1001;
    if ((uintptr_t)p % 4 == 0)
        o[threadIdx.x] = ((const int*)p)[threadIdx.x];
    else
        o[threadIdx.x] = p[threadIdx.x];
}

__global__ void ok_peeled(const char* a, int* o) {
    const char* p = a + blockIdx.x * 1001;
    int head = (4 - (uintptr_t)p % 4) % 4;
    o[threadIdx.x] = ((const int*)(p + head))[threadIdx.x];
}

__global__ void ok_even_blocks(const char* a, int* o) {
    if (blockIdx.x % 2 == 0)
        o[threadIdx.x] = ((const int*)(a + blockIdx.x * 1002))[threadIdx.x];
}

__global__ void bad_tail_loop(const float* x, float* o, int cols) {
    const float* r = x + (size_t)blockIdx.x * cols;
    float s = 0;
    for (int q = threadIdx.x; q < cols / 4; q += blockDim.x) {
        float4 v = ((const float4*)r)[q];
        s += v.x + v.y + v.z + v.w;
    }
    for (int j = cols / 4 * 4 + threadIdx.x; j < cols; j += blockDim.x)
        s += r[j];
    atomicAdd(o + blockIdx.x, s);
}

__global__ void bad_tail_else(float* x, int rows, int cols) {
    int c = 4 * (blockIdx.x * blockDim.x + threadIdx.x), r = blockIdx.y;
    if (r >= rows)
        return;
    if (c + 3 < cols)
        *(float4*)&x[r * cols + c] = make_float4(1, 2, 3, 4);
    else
        for (; c < cols; c++)
            x[r * cols + c] = 1;
}

__global__ void bad_tail_half(const __half* x, float* o, long cols) {
    const __half* r = x + blockIdx.x * cols;
    float s = 0;
    for (int q = threadIdx.x; q < cols / 2; q += blockDim.x) {
        float2 v = __half22float2(((const __half2*)r)[q]);
        s += v.x + v.y;
    }
    if (threadIdx.x == 0 && (cols & 1))
        s += __half2float(r[cols - 1]);
    o[blockIdx.x * blockDim.x + threadIdx.x] = s;
}

__global__ void bad_tail_thread_rows(const float* x, const float* w, float* o, int m, int k) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= m)
        return;
    float s = 0;
    int j = 0;
    for (; j + 4 <= k; j += 4) {
        float4 v = *(const float4*)(x + r * k + j);
        s += v.x + v.y + v.z + v.w;
    }
    for (; j < k; j++)
        s += x[r * k + j];
    o[r] = s;
}

__global__ void bad_tail_bytes(unsigned char* d, const unsigned char* s, int w) {
    size_t o = (size_t)blockIdx.x * w;
    for (int q = threadIdx.x; q < w / 16; q += blockDim.x)
        ((uint4*)(d + o))[q] = ((const uint4*)(s + o))[q];
    for (int j = (w & ~15) + threadIdx.x; j < w; j += blockDim.x)
        d[o + j] = s[o + j];
}

__global__ void bad_csr(const float* x, const int* starts, float* o) {
    int a = starts[blockIdx.x], n = starts[blockIdx.x + 1] - a;
    const float* r = x + a;
    float s = 0;
    for (int q = threadIdx.x; q < n / 4; q += blockDim.x) {
        float4 v = ((const float4*)r)[q];
        s += v.x + v.y + v.z + v.w;
    }
    if (threadIdx.x < n % 4)
        s += r[n / 4 * 4 + threadIdx.x];
    o[blockIdx.x * blockDim.x + threadIdx.x] = s;
}

__global__ void ok_padded_starts(const float* x, const int* starts, const int* len, float* o) {
    int a = starts[blockIdx.x], n = len[blockIdx.x];
    const float* r = x + a;
    float s = 0;
    for (int q = threadIdx.x; q < n / 4; q += blockDim.x) {
        float4 v = ((const float4*)r)[q];
        s += v.x + v.y + v.z + v.w;
    }
    if (threadIdx.x < n % 4)
        s += r[n / 4 * 4 + threadIdx.x];
    o[blockIdx.x * blockDim.x + threadIdx.x] = s;
}

__global__ void ok_own_pitch(const float* x, float* o, int cols, int ld) {
    const float* r = x + (size_t)blockIdx.x * ld;
    float s = 0;
    for (int q = threadIdx.x; q < cols / 4; q += blockDim.x) {
        float4 v = ((const float4*)r)[q];
        s += v.x + v.y + v.z + v.w;
    }
    for (int j = cols / 4 * 4 + threadIdx.x; j < cols; j += blockDim.x)
        s += r[j];
    atomicAdd(o + blockIdx.x, s);
}

__global__ void ok_no_tail(float* x, int cols) {
    float* r = x + (size_t)blockIdx.x * cols;
    for (int q = threadIdx.x; q < cols / 4; q += blockDim.x)
        ((float4*)r)[q] = make_float4(1, 2, 3, 4);
    __syncthreads();
    for (int j = threadIdx.x; j < cols; j += blockDim.x)
        r[j] *= j;
}

__global__ void ok_fallback(float* x, int cols) {
    float* r = x + (size_t)blockIdx.x * cols;
    if (cols % 4 == 0)
        for (int q = threadIdx.x; q < cols / 4; q += blockDim.x)
            ((float4*)r)[q] = make_float4(1, 2, 3, 4);
    else
        for (int j = threadIdx.x; j < cols; j += blockDim.x)
            r[j] = j;
}

__global__ void ok_flag(float* x, int cols, bool vec) {
    float* r = x + (size_t)blockIdx.x * cols;
    int done = 0;
    if (vec) {
        for (int q = threadIdx.x; q < cols / 4; q += blockDim.x)
            ((float4*)r)[q] = make_float4(1, 2, 3, 4);
        done = cols / 4 * 4;
    }
    for (int j = done + threadIdx.x; j < cols; j += blockDim.x)
        r[j] = j;
}

__global__ void ok_tile_tail(float* x, int cols) {
    float* r = x + (size_t)blockIdx.x * cols;
    for (int q = threadIdx.x; q < cols / 128 * 32; q += blockDim.x)
        ((float4*)r)[q] = make_float4(1, 2, 3, 4);
    for (int j = cols / 128 * 128 + threadIdx.x; j < cols; j += blockDim.x)
        r[j] = j;
}

__global__ void ok_flat(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n / 4)
        ((float4*)x)[i] = make_float4(1, 2, 3, 4);
    if (i < n % 4)
        x[n / 4 * 4 + i] = 1;
}

__global__ void ok_asserted(float* x, int cols) {
    assert(cols % 4 == 0);
    float* r = x + (size_t)blockIdx.x * cols;
    for (int q = threadIdx.x; q < cols / 4; q += blockDim.x)
        ((float4*)r)[q] = make_float4(1, 2, 3, 4);
    if (threadIdx.x < cols % 4)
        r[cols / 4 * 4 + threadIdx.x] = 1;
}

__global__ void bad_given(float* x, int cols) {
    float* r = x + (size_t)blockIdx.x * cols;
    for (int q = threadIdx.x; q < cols / 4; q += blockDim.x)
        ((float4*)r)[q] = make_float4(1, 2, 3, 4);
}

__global__ void ok_one_block(float* x, int cols) {
    float* r = x + (size_t)blockIdx.x * cols;
    for (int q = threadIdx.x; q < cols / 4; q += blockDim.x)
        ((float4*)r)[q] = make_float4(1, 2, 3, 4);
}

void go(float* x) {
    bad_given<<<8, 128>>>(x, 1001);
    ok_one_block<<<1, 128>>>(x, 1001);
}

__global__ void bad_tail_of_a_64_bit_length(char* records, size_t length) {
    char* record = records + blockIdx.x * length;
    for (size_t i = threadIdx.x; i < length / 16; i += blockDim.x) ((uint4*)record)[i] = uint4();
    for (size_t i = length / 16 * 16 + threadIdx.x; i < length; i += blockDim.x) record[i] = 0;
}

__global__ void bad_tail_of_a_product(float* planes, int height, int width) {
    int area = height * width;
    float* plane = planes + blockIdx.x * area;
    for (int i = threadIdx.x; i < area / 4; i += blockDim.x) ((float4*)plane)[i] = float4();
    for (int i = area / 4 * 4 + threadIdx.x; i < area; i += blockDim.x) plane[i] = 0;
}
