// Turns growth in parts per million into a continuous rate. Near 1, fast log's error is as large as a small result.
extern "C" __global__ void continuous_rate(const unsigned char* ppm, float* rate, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float growth = ppm[i] * 1e-6f;
    rate[i] = __logf(1.0f + growth);  // expect: fast-log-accuracy
}
