// The first 32 power sums of n series. With no demand for 8 blocks on each SM, all the sums fit in registers.
constexpr int ORDERS = 32;

extern "C" __global__ void __launch_bounds__(256)
power_sums(const float* series, float* sums, int steps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum[ORDERS] = {};
    for (int t = 0; t < steps; ++t) {
        float x = series[t * n + i], power = 1.0f;
#pragma unroll
        for (int k = 0; k < ORDERS; ++k) {
            power *= x;
            sum[k] += power;
        }
    }
#pragma unroll
    for (int k = 0; k < ORDERS; ++k) sums[k * n + i] = sum[k];
}
