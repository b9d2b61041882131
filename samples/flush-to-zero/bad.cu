// nvcc-flags: -ftz=true
// The cosine of a gradient's direction. The guard is subnormal, so it is flushed and a flat spot gives NaN.
extern "C" __global__ void direction(const float* dx, const float* dy, float* cosine, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = dx[i], y = dy[i];
    cosine[i] = x * rsqrtf(x * x + y * y + 1e-40f);  // expect: flush-to-zero
}
