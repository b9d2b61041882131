// Logistic growth by two methods, whose difference estimates the error. Each thread runs both, so no lane waits.
extern "C" __global__ void grow(const float* start, float* euler, float* midpoint, float dt, int steps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float first = start[i];
    float y = first;
    for (int s = 0; s < 2 * steps; ++s) y += 0.5f * dt * y * (1.0f - y);
    euler[i] = y;
    y = first;
    for (int s = 0; s < steps; ++s) {
        float half = y + 0.5f * dt * y * (1.0f - y);
        y += dt * half * (1.0f - half);
    }
    midpoint[i] = y;
}
