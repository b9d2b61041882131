// A dot product in which every thread adds its own term to the total.
extern "C" __global__ void dot(const float* a, const float* b, float* total, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float term = i < n ? a[i] * b[i] : 0.0f;
    atomicAdd(total, term);  // expect: atomic-contention
}

void launch(const float* a, const float* b, float* total, int n) { dot<<<(n + 255) / 256, 256>>>(a, b, total, n); }
