// Planar RGB to YUV. The inputs are read once, before the first store.
extern "C" __global__ void to_yuv(const float* r, const float* g, const float* b, float* y, float* u, float* v, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float red = r[i], green = g[i], blue = b[i];
    y[i] = 0.299f * red + 0.587f * green + 0.114f * blue;
    u[i] = -0.147f * red - 0.289f * green + 0.436f * blue;
    v[i] = 0.615f * red - 0.515f * green - 0.100f * blue;
}
