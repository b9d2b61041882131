// Lets each temperature relax towards 20 degrees. With an f on each literal, a step is one float instruction.
extern "C" __global__ void cool(const float* before, float* after, int steps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float temperature = before[i];
    for (int s = 0; s < steps; ++s)
        temperature = 0.999f * temperature + 0.02f;
    after[i] = temperature;
}
