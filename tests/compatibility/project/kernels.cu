#include <step.h>

__global__ void spread(float* out, const float* in)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    put(out, i, in[i]);
}

__global__ void copy(float* out, const float* in)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float value = in[x * WIDTH + y];
    out[x * WIDTH + y] = value * 0.1 + 0.3;
}

__global__ void stuck(float* out)
{
    if (threadIdx.x % 2) {
        out[threadIdx.x] = 1;
        __syncthreads();
    }
}

__global__ void excused_line(float* out)
{
    out[threadIdx.x * STEP] = 1;  // ptxlint: ignore[uncoalesced-access] one sample a row
}

// ptxlint: ignore-kernel[memory, branch] runs once
__global__ void excused_kernel(float* out)
{
    put(out, threadIdx.x, 1);
}
