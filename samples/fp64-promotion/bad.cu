// Lets each temperature relax towards 20 degrees. The literals are doubles, so every step is computed in double.
extern "C" __global__ void cool(const float* before, float* after, int steps, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float temperature = before[i];
    for (int s = 0; s < steps; ++s)
        temperature = 0.999 * temperature + 0.02;  // expect: fp64-promotion
    after[i] = temperature;
}
