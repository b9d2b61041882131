// Arc length of the parabola y = x * x / 2. Each thread takes one arc, and each arc has its own number of panels.
extern "C" __global__ void arc_length(const int* panels, float* length, float width, int n)
{
    int arc = blockIdx.x * blockDim.x + threadIdx.x;
    if (arc >= n) return;
    int count = panels[arc];
    float sum = 0.0f;
    for (int k = 0; k < count; ++k) {  // expect: divergent-loop
        float x = (k + 0.5f) * width;
        sum += sqrtf(1.0f + x * x);
    }
    length[arc] = sum * width;
}
