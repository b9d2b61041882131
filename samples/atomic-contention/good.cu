// A dot product in which each warp sums its terms, and one lane adds that to the total.
extern "C" __global__ void dot(const float* a, const float* b, float* total, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float term = i < n ? a[i] * b[i] : 0.0f;
    for (int step = 16; step > 0; step /= 2) term += __shfl_down_sync(0xffffffff, term, step);
    if (threadIdx.x % 32 == 0) atomicAdd(total, term);
}

void launch(const float* a, const float* b, float* total, int n) { dot<<<(n + 255) / 256, 256>>>(a, b, total, n); }
