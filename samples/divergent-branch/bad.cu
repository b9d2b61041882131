// Logistic growth by two methods, whose difference estimates the error. Two threads share each start value.
extern "C" __global__ void grow(const float* start, float* euler, float* midpoint, float dt, int steps, int n)
{
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    int i = thread / 2;
    if (i >= n) return;
    float y = start[i];
    if (thread % 2 == 0) {  // expect: divergent-branch
        for (int s = 0; s < 2 * steps; ++s) y += 0.5f * dt * y * (1.0f - y);
        euler[i] = y;
    } else {
        for (int s = 0; s < steps; ++s) {
            float half = y + 0.5f * dt * y * (1.0f - y);
            y += dt * half * (1.0f - half);
        }
        midpoint[i] = y;
    }
}
