// Turns growth in parts per million into a continuous rate. log1pf never forms 1 + growth, so no digit is lost.
extern "C" __global__ void continuous_rate(const unsigned char* ppm, float* rate, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float growth = ppm[i] * 1e-6f;
    rate[i] = log1pf(growth);
}
