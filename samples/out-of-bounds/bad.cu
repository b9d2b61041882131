// Filters a signal with 15 taps. The loop takes one tap too many.
constexpr int TAPS = 15;

extern "C" __global__ void filter(const float* __restrict__ padded, const float* __restrict__ weight, float* out)
{
    __shared__ float taps[TAPS];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < TAPS) taps[threadIdx.x] = weight[threadIdx.x];
    __syncthreads();
    float sum = 0.0f;
#pragma unroll 1
    for (int k = 0; k <= TAPS; ++k) sum += taps[k] * padded[i + k];  // expect: out-of-bounds
    out[i] = sum;
}

void launch(const float* padded, const float* weight, float* out, int n) { filter<<<n / 256, 256>>>(padded, weight, out); }
