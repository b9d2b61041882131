// A Hill curve of order 4 over molecule counts. The counts are scaled first, which keeps the divisor small.
extern "C" __global__ void saturation(const unsigned* count, float* bound, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = count[i] * 1e-8f;
    float fourth = (x * x) * (x * x);
    bound[i] = __fdividef(fourth, 1.0f + fourth);
}
