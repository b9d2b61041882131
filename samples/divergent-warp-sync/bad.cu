// Running sums over each run of 32 values. The shuffle's mask names all lanes, but the lowest ones skip it.
extern "C" __global__ void warp_scan(const float* value, float* running)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int lane = threadIdx.x % 32;
    float sum = value[i];
    for (int offset = 1; offset < 32; offset *= 2) {
        if (lane >= offset)
            sum += __shfl_up_sync(0xffffffffu, sum, offset);  // expect: divergent-warp-sync
    }
    running[i] = sum;
}
