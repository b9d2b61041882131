// Arc length of the parabola y = x * x / 2. A warp shares the panels of one arc, so its lanes finish together.
extern "C" __global__ void arc_length(const int* panels, float* length, float width, int n)
{
    int arc = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    int lane = threadIdx.x % 32;
    if (arc >= n) return;
    int count = panels[arc];
    float sum = 0.0f;
    for (int k = lane; k < count; k += 32) {
        float x = (k + 0.5f) * width;
        sum += sqrtf(1.0f + x * x);
    }
    for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffffu, sum, offset);
    if (lane == 0) length[arc] = sum * width;
}
