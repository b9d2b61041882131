// Planar RGB to YUV. Each store might overwrite the inputs, so the compiler loads them again for the next line.
extern "C" __global__ void to_yuv(const float* r, const float* g, const float* b, float* y, float* u, float* v, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    y[i] = 0.299f * r[i] + 0.587f * g[i] + 0.114f * b[i];
    u[i] = -0.147f * r[i] - 0.289f * g[i] + 0.436f * b[i];  // expect: redundant-load
    v[i] = 0.615f * r[i] - 0.515f * g[i] - 0.100f * b[i];   // expect: redundant-load
}
