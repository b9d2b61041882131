// RMS normalisation of half-precision rows, a block to a row.
#include <cuda_fp16.h>

__device__ float warpSum(float v)
{
    for (int mask = 16; mask > 0; mask >>= 1)
        v += __shfl_xor_sync(0xffffffff, v, mask);
    return v;
}

extern "C" __global__ void rms_norm_half(const __half2* x, const __half2* gain, __half2* y, int pairs)
{
    __shared__ float partial[32];
    const __half2* row = x + (size_t)blockIdx.x * pairs;
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    float squares = 0.0f;
    for (int c = threadIdx.x; c < pairs; c += blockDim.x) {
        float2 v = __half22float2(row[c]);
        squares += v.x * v.x + v.y * v.y;
    }
    squares = warpSum(squares);
    if (lane == 0)
        partial[warp] = squares;
    __syncthreads();
    squares = warpSum(lane < blockDim.x / warpSize ? partial[lane] : 0.0f);
    __half2 scale = __float2half2_rn(rsqrtf(squares / (2 * pairs) + 1e-6f));
    for (int c = threadIdx.x; c < pairs; c += blockDim.x)
        y[(size_t)blockIdx.x * pairs + c] = __hmul2(__hmul2(row[c], scale), gain[c]);
}
