// Running sums over each run of 32 values. All lanes shuffle, and only the addition is conditional.
extern "C" __global__ void warp_scan(const float* value, float* running)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int lane = threadIdx.x % 32;
    float sum = value[i];
    for (int offset = 1; offset < 32; offset *= 2) {
        float below = __shfl_up_sync(0xffffffffu, sum, offset);
        if (lane >= offset) sum += below;
    }
    running[i] = sum;
}
