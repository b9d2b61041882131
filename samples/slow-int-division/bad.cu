// Filters a periodic signal. Each tap wraps its index with a remainder, which the GPU has no instruction for.
extern "C" __global__ void circular_filter(const float* signal, const float* weight, float* filtered, int taps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0.0f;
    for (int k = 0; k < taps; ++k) {
        int j = (i + k) % n;  // expect: slow-int-division
        sum += weight[k] * signal[j];
    }
    filtered[i] = sum;
}
