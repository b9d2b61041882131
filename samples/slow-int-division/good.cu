// Filters a periodic signal. With no more taps than samples an index wraps at most once, so a subtraction does it.
extern "C" __global__ void circular_filter(const float* signal, const float* weight, float* filtered, int taps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0.0f;
    for (int k = 0; k < taps; ++k) {
        int j = i + k < n ? i + k : i + k - n;
        sum += weight[k] * signal[j];
    }
    filtered[i] = sum;
}
