// A Hill curve of order 4 over molecule counts. Above 3.04e9 the divisor passes 2^126, and the result drops to 0.
extern "C" __global__ void saturation(const unsigned* count, float* bound, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = count[i];
    float fourth = (x * x) * (x * x);
    bound[i] = __fdividef(fourth, 1e32f + fourth);  // expect: fast-div-range
}
