// nvcc-flags: -ftz=true
// The cosine of a gradient's direction. The guard is a normal number (at least 1.18e-38), so a flat spot gives 0.
extern "C" __global__ void direction(const float* dx, const float* dy, float* cosine, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = dx[i], y = dy[i];
    cosine[i] = x * rsqrtf(x * x + y * y + 1e-30f);
}
