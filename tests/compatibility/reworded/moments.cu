__global__ void moments(const float* __restrict__ x, float* __restrict__ out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
    out[4 * i] = 1;
    out[4 * i + 1] = value;
    out[4 * i + 2] = value * value;
    out[4 * i + 3] = value * value * value;
}
