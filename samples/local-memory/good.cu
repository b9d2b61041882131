// A weighted moving average of n series. The window is shifted, so every index is a constant once loops are unrolled.
constexpr int WINDOW = 32;

extern "C" __global__ void moving_average(const float* series, float* average, int steps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float recent[WINDOW] = {};
    for (unsigned t = 0; t < steps; ++t) {
        for (unsigned age = WINDOW - 1; age > 0; --age) recent[age] = recent[age - 1];
        recent[0] = series[t * n + i];
        float sum = 0.0f;
        for (unsigned age = 0; age < WINDOW; ++age) sum += (WINDOW - age) * recent[age];
        average[t * n + i] = sum * (2.0f / (WINDOW * (WINDOW + 1)));
    }
}
