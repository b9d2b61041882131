// Scales each run of 256 weights so that it sums to 1. Only the threads that add reach the barrier.
constexpr int BLOCK = 256;

extern "C" __global__ void __launch_bounds__(BLOCK) normalise(const float* weight, float* share)
{
    __shared__ float partial[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    float own = weight[i];
    partial[t] = own;
    __syncthreads();
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        if (t < half) {
            partial[t] += partial[t + half];
            __syncthreads();  // expect: divergent-barrier
        }
    }
    share[i] = own / partial[0];
}
