// A weighted moving average of n series. The ring buffer is indexed at run time, so it cannot live in registers.
constexpr int WINDOW = 32;

extern "C" __global__ void moving_average(const float* series, float* average, int steps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float recent[WINDOW] = {};
    for (unsigned t = 0; t < steps; ++t) {
        recent[t % WINDOW] = series[t * n + i];  // expect: local-memory
        float sum = 0.0f;
        for (unsigned age = 0; age < WINDOW; ++age) sum += (WINDOW - age) * recent[(t - age) % WINDOW];
        average[t * n + i] = sum * (2.0f / (WINDOW * (WINDOW + 1)));
    }
}
